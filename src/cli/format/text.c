/* Results for a person: what is wrong, where on the path, and what to type. */
#include "cli/format/output.h"

#include "access/explain.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define BOLD "\033[1m"
#define RED "\033[1;31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define PLAIN "\033[0m"

static const char *paint(const struct output *output, const char *colour)
{
    return output->colour ? colour : "";
}

/* The path, one component a row. */
struct row {
    const struct object *object;
    char *facts; /* mode and owner */
    char *name;
    char *fault; /* or NULL */
};

struct path_table {
    struct row *rows;
    size_t count;
    const char *directory; /* the last one among the rows */
};

static struct row *find_row(const struct path_table *table, const struct object *object)
{
    for (size_t i = 0; i < table->count; i++)
        if (node_same(&table->rows[i].object->node, &object->node) &&
            strcmp(table->rows[i].object->path, object->path) == 0)
            return &table->rows[i];
    return NULL;
}

/* A row shows only its name if it lies in the directory above it. */
static struct row *add_row(struct path_table *table, const struct object *object)
{
    struct row *known = find_row(table, object);
    if (known != NULL)
        return known;
    const char *slash = strrchr(object->path, '/');
    const char *name = slash != NULL ? slash + 1 : object->path;
    AUTO_FREE char *inside = table->directory != NULL ? path_join(table->directory, name) : NULL;
    const bool is_inside = inside != NULL && strcmp(inside, object->path) == 0;

    AUTO_FREE char *facts = object->node.mode != 0 ? explain_object(object) : copy_string("?");
    struct row row = {object, text_escape(facts), text_escape(is_inside ? name : object->path),
                      NULL};
    if (S_ISDIR(object->node.mode)) {
        table->directory = object->path;
        text_append(&row.name, "%s", name[0] != '\0' ? "/" : "");
    } else if (S_ISLNK(object->node.mode)) {
        text_append(&row.name, " ->");
    }
    table->rows = resize(table->rows, table->count + 1, sizeof row);
    table->rows[table->count] = row;
    return &table->rows[table->count++];
}

static void add_walk(struct path_table *table, const struct walk *walk)
{
    for (size_t i = 0; i < walk->step_count; i++)
        add_row(table, &walk->steps[i].object);
    add_row(table, &walk->target);
}

static void mark_fault(struct row *row, const struct check_result *result,
                       const struct blocker *blocker)
{
    AUTO_FREE char *fault = NULL;
    if (result->question->kind == ASK_SECURE)
        fault = copy_string(describe_weakness(blocker->rule));
    else if (rule_is_permission(blocker->rule))
        fault =
            text_format("lacks %s (%s)", explain_rights(blocker->lacks), rule_name(blocker->rule));
    else
        fault = text_format("cannot %s it (%s)", explain_action(blocker), rule_name(blocker->rule));
    if (row->fault == NULL || strstr(row->fault, fault) == NULL)
        text_append(&row->fault, "%s%s", row->fault != NULL ? ", " : "", fault);
}

static bool has_faults(const struct check_result *result)
{
    return result->status != STATUS_OK && result->verdict.blocker_count > 0 &&
           result->code != CODE_NEEDS_RECOVERY;
}

static void print_path_table(const struct output *output, const struct report *report)
{
    struct path_table table = {0};
    if (report->subject->cwd_walk != NULL)
        add_walk(&table, report->subject->cwd_walk);
    add_walk(&table, report->subject->walk);
    for (size_t i = 0; i < report->count; i++) {
        const struct check_result *result = &report->results[i];
        for (size_t j = 0; has_faults(result) && j < result->verdict.blocker_count; j++) {
            const struct blocker *blocker = &result->verdict.blockers[j];
            mark_fault(add_row(&table, blocker->object), result, blocker);
        }
    }

    /* Lines up the owners, whether or not a + follows the mode. */
    const int mode_width = sizeof "drwxrwxrwx+" - 1;
    int owner_width = 0;
    for (size_t i = 0; i < table.count; i++)
        owner_width = MAX(owner_width, (int)strlen(strchrnul(table.rows[i].facts, ' ')));
    (void)fputc('\n', output->stream);
    for (size_t i = 0; i < table.count; i++) {
        const struct row *row = &table.rows[i];
        const char *owner = strchrnul(row->facts, ' ');
        (void)fprintf(output->stream, "  %s%s %-*.*s%-*s  %s",
                      paint(output, row->fault != NULL ? RED : ""), row->fault != NULL ? ">" : " ",
                      mode_width, (int)(owner - row->facts), row->facts, owner_width, owner,
                      row->name);
        if (row->fault != NULL)
            (void)fprintf(output->stream, "  <- %s%s", row->fault, paint(output, PLAIN));
        (void)fputc('\n', output->stream);
        free(row->facts);
        free(row->name);
        free(row->fault);
    }
    (void)fputc('\n', output->stream);
    free(table.rows);
}

static void print_fix(const struct output *output, const struct report *report)
{
    const struct fix *fix = &report->fix;
    (void)fputs(fix->partial ? "  To get past this, run as root:\n" : "  To fix it, run as root:\n",
                output->stream);
    for (size_t i = 0; i < fix->count; i++) {
        AUTO_FREE char *command = command_for_terminal(&fix->commands[i]);
        (void)fprintf(output->stream, "    %s%s%s\n", paint(output, BOLD), command,
                      paint(output, PLAIN));
    }
    if (fix->swappable)
        (void)fputs("  Not only root can change this path: be sure that it is still as shown.\n",
                    output->stream);
    if (fix->partial)
        (void)fprintf(output->stream,
                      "  More may be in the way: root can see it all, with --user=%u.\n",
                      report->subject->request->user.uid);
    (void)fputc('\n', output->stream);
}

static void print_remedies(const struct output *output, const struct report *report,
                           const struct check_result *result)
{
    for (size_t i = 0; i < result->grant_source_count; i++) {
        const struct grant_source *source = &result->grant_sources[i];
        AUTO_FREE char *who = describe_grantee(report->subject->user->accounts, source);
        AUTO_FREE char *text = text_format("%s lets in %s (%s)", source->path,
                                           user_in_sentence(who), rule_name(source->rule));
        AUTO_FREE char *line = text_escape(text);
        (void)fprintf(output->stream, "      %s\n", line);
    }
    const struct fix *repair = repair_for(report, result);
    for (size_t i = 0; i < repair->count; i++) {
        AUTO_FREE char *command = command_for_terminal(&repair->commands[i]);
        (void)fprintf(output->stream, "      repair: %s%s%s%s\n", paint(output, BOLD), command,
                      paint(output, PLAIN),
                      repair->swappable ? "  # not only root can change this path" : "");
    }
}

static void print_report(struct output *output, const struct report *report)
{
    static const char *const colours[] = {GREEN, YELLOW, RED};
    bool any_faults = false;
    for (size_t i = 0; i < report->count; i++) {
        const struct check_result *result = &report->results[i];
        if (output->quiet && result->status == STATUS_OK)
            continue;
        AUTO_FREE char *path = text_escape(report->subject->path);
        AUTO_FREE char *details = text_escape(result->details);
        (void)fprintf(output->stream, "%s%-5s%s ", paint(output, colours[result->status]),
                      status_name(result->status), paint(output, PLAIN));
        if (report->subject->request->label != NULL) {
            AUTO_FREE char *label = text_escape(report->subject->request->label);
            (void)fprintf(output->stream, "[%s] ", label);
        }
        (void)fputs(result->question->name, output->stream);
        if (strstr(details, path) != NULL && !has_faults(result))
            (void)fprintf(output->stream, ": %s\n", details);
        else
            (void)fprintf(output->stream, " %s\n      %s\n", path, details);
        print_remedies(output, report, result);
        any_faults |= has_faults(result);
    }
    if (any_faults)
        print_path_table(output, report);
    if (report->fix.count > 0)
        print_fix(output, report);
    output->fixes += report->fix.count > 0;
}

static int print_summary(struct output *output, struct run_summary summary)
{
    const size_t *totals = summary.totals;
    if (output->fixes > 1)
        (void)fputs(
            "Each fix is for the present state: if two name one file, run one and check again,\n"
            "or let --format=sh merge them.\n",
            output->stream);
    (void)fprintf(output->stream, "%zu ok, %zu warning%s, %zu error%s\n", totals[STATUS_OK],
                  totals[STATUS_WARN], totals[STATUS_WARN] == 1 ? "" : "s", totals[STATUS_ERROR],
                  totals[STATUS_ERROR] == 1 ? "" : "s");
    return 0;
}

const struct formatter text_formatter = {.report = print_report, .end = print_summary};
