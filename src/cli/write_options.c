#include "cli/write_options.h"

#include "base/fd.h"
#include "base/mode.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/options.h"
#include "write/content/sections.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_JOBS = 1024,
    MOST_PERCENT = 1000 * 1000
};

/* Where the rows of the table store their values. */
struct values {
    struct write_request request;
    struct write_order order;
    struct write_output output;
    const char *root, *owner; /* the owner is looked up last, since --root may come after it */
    const char *pattern, *block, *marker, *place;
    bool help, version;
};

#define VALUES_INIT \
    ((struct values){.request = WRITE_REQUEST_INIT, .order = WRITE_ORDER_INIT, .marker = "# {}"})

static const char *const recoveries[] = {"force", "discard", NULL};
static const char *const symlink_policies[] = {"safe", "follow", "refuse", "replace", NULL};
static const char *const special_policies[] = {"refuse", "replace", "write", NULL};
static const char *const strategies[] = {"auto", "atomic", "inplace", "rename", NULL};

static bool read_string(struct argument argument, void *field, UNUSED struct error *error)
{
    *(const char **)field = argument.value;
    return true;
}

/* Refuses an empty value, so that an unset variable in a script cannot turn a check off. */
static bool read_text(struct argument argument, void *field, struct error *error)
{
    return argument.value[0] != '\0' ? read_string(argument, field, error)
                                     : option_reject(argument, "a value that is not empty", error);
}

static bool is_one_line(const char *text)
{
    return text[0] != '\0' && strpbrk(text, "\r\n") == NULL;
}

static bool read_line(struct argument argument, void *field, struct error *error)
{
    return argument.value == NULL || is_one_line(argument.value)
               ? read_string(argument, field, error)
               : option_reject(argument, "one line that is not empty", error);
}

static bool read_marker(struct argument argument, void *field, struct error *error)
{
    return is_one_line(argument.value) && strstr(argument.value, "{}") != NULL
               ? read_string(argument, field, error)
               : option_reject(argument, "one line with {} in it, such as '<!-- {} -->'", error);
}

static bool read_section(struct argument argument, void *field, struct error *error)
{
    return argument.value[0] == '\0' || section_name_is_valid(argument.value)
               ? read_string(argument, field, error)
               : option_reject(argument,
                               "the name of a section, without brackets or spaces around it",
                               error);
}

/* Keeps the text, since what a symbolic mode means depends on each target's old mode. */
static bool read_mode(struct argument argument, void *field, struct error *error)
{
    mode_t mode = 0;
    if (strcmp(argument.value, "source") == 0)
        return read_string(argument, field, error);
    if (mode_departs_from_chmod(argument.value))
        return option_reject(argument,
                             "a comma between its clauses, and either rights or one class after "
                             "each operator, as in u=rw,go=u",
                             error);
    return parse_mode(argument.value, 0, 0, &mode)
               ? read_string(argument, field, error)
               : option_reject(argument, "a mode such as 0640 or u+x,go-w", error);
}

static bool read_digest(struct argument argument, void *field, struct error *error)
{
    return digest_parse(argument.value, field) ||
           option_reject(argument, "64 hexadecimal digits", error);
}

static bool read_seconds(struct argument argument, void *field, struct error *error)
{
    return parse_seconds(argument.value, field) ||
           option_reject(argument, "seconds, such as 10 or 0.5", error);
}

static bool read_size(struct argument argument, void *field, struct error *error)
{
    return parse_size(argument.value, field) ||
           option_reject(argument, "a size such as 4096, 64K or 10MiB", error);
}

static bool read_min_size(struct argument argument, void *field, struct error *error)
{
    struct min_size *least = field;
    const size_t length = strcspn(argument.value, "%");
    AUTO_FREE char *digits = text_format("%.*s", (int)length, argument.value);
    long long percent = 0;
    const bool valid = strcmp(argument.value + length, "%") == 0
                           ? parse_number(digits, MOST_PERCENT, &percent)
                           : parse_size(argument.value, &least->bytes);
    least->percent = (unsigned)percent;
    return valid || option_reject(argument, "a size such as 100, 4K or 50%", error);
}

static bool read_jobs(struct argument argument, void *field, struct error *error)
{
    long long jobs = 0;
    if (!parse_number(argument.value, MOST_JOBS, &jobs) || jobs == 0)
        return option_reject(argument, "a number from 1 to 1024", error);
    *(size_t *)field = (size_t)jobs;
    return true;
}

static bool read_recovery(struct argument argument, void *field, struct error *error)
{
    unsigned index = 0;
    if (argument.value != NULL && !read_choice(argument, &index, error))
        return false;
    *(enum recovery *)field = argument.value != NULL ? RECOVERY_FORCE + index : RECOVERY_ONLY;
    return true;
}

#define VALUE(reader, member) OPTION_FIELD(reader, struct values, member)
#define FLAG(member) VALUE(read_flag, member)
#define ABOUT_CONTENT "from exec filter append line block mode min-size input-sha256 validate"

static const struct option_spec specs[] = {
    {"from", 0, "FILE|DIR", "read FILE, or everything under DIR",
     .heading = "Take the content from elsewhere than stdin", VALUE(read_text, request.from),
     .flags = PER_PART | ONCE, .conflicts = "exec filter"},
    {"exec", 0, NULL, "write COMMAND's output, if it exits 0", .conflicts = "filter"},
    {"filter", 0, NULL, "pass each TARGET through COMMAND, under the lock",
     .conflicts = "append line block marker and if-missing no-clobber"},

    {"batch", 0, NULL, "read several paths and their changes, as JSON",
     .conflicts = "from exec filter and append line block remove link targets-from if-missing "
                  "no-clobber must-exist if-match input-sha256 backup-file"},

    {"remove", 0, NULL, "remove TARGET; a link is not followed",
     .heading = "Remove or link instead, and read no input", VALUE(read_constant, request.change),
     .constant = CHANGE_REMOVE, .guesses = "rm unlink", .flags = PER_PART,
     .conflicts = "link owner if-missing no-clobber " ABOUT_CONTENT},
    {"link", 0, "DEST", "make TARGET a symbolic link to DEST", VALUE(read_text, request.link),
     .guesses = "ln symlink", .flags = PER_PART | ONCE, .conflicts = ABOUT_CONTENT},

    {"delete", 0, NULL, "remove what TARGET has and DIR lacks", .heading = "With --from=DIR",
     FLAG(request.mirrors), .guesses = "mirror prune", .flags = PER_PART,
     .conflicts = "keep-going"},
    {"exclude", 0, "GLOB", "neither copy nor remove what matches",
     VALUE(read_pattern, request.exclude), .flags = PER_PART | REPEATABLE},
    {"dereference", 'L', NULL, "copy what links lead to, not the links", FLAG(request.dereferences),
     .guesses = "copy-links follow", .flags = PER_PART, .needs = "from"},

    {"append", 'a', NULL, "add to the end, all or nothing", .heading = "Change part of a file",
     FLAG(request.append), .flags = PER_PART,
     .conflicts = "line block if-changed if-missing no-clobber"},
    {"line", 0, "[ERE]", "add one line once, or replace the one that matches",
     VALUE(read_line, pattern), .flags = PER_PART | ONCE, .conflicts = "block"},
    {"block", 0, "NAME", "add or replace the block of this name", VALUE(read_line, block),
     .flags = PER_PART | ONCE},
    {"marker", 0, "TEMPLATE", "the lines around a block (default '# {}')",
     VALUE(read_marker, marker), .flags = PER_PART, .needs = "block"},

    {"section", 0, "NAME", "edit under [NAME]; if empty, before any header",
     VALUE(read_section, request.edit.section), .flags = PER_PART | ONCE, .needs = "line block"},
    {"before", 0, "ERE", "add before the first line that matches", VALUE(read_line, place),
     .guesses = "insertbefore", .flags = PER_PART | ONCE, .needs = "line block",
     .conflicts = "after"},
    {"after", 0, "ERE", "add after the last line that matches", VALUE(read_line, place),
     .guesses = "insertafter", .flags = PER_PART | ONCE, .needs = "line block"},
    {"and", 0, NULL, "begin another TARGET, with options of its own",
     .heading = "Change several files, all or nothing"},
    {"targets-from", 0, "LIST", "take more TARGETs from LIST; - is stdin",
     VALUE(read_text, order.targets_from), .flags = ONCE, .needs = "filter recover"},
    {"null", '0', NULL, "the names in LIST end in NUL, not in a newline",
     FLAG(order.null_separated), .needs = "targets-from"},
    {"jobs", 'j', "N", "run up to N commands or validators at once", VALUE(read_jobs, order.jobs)},
    {"keep-going", 0, NULL, "leave out a file that fails, and write the rest",
     FLAG(order.keep_going)},

    {"if-changed", 'C', NULL, "leave an identical file alone", .heading = "Write only if",
     FLAG(request.if_changed)},
    {"if-missing", 0, NULL, "leave an existing file alone", VALUE(read_constant, request.existence),
     .constant = EXISTENCE_IF_MISSING, .flags = PER_PART,
     .conflicts = "no-clobber must-exist if-match"},
    {"no-clobber", 'n', NULL, "fail if the file exists", VALUE(read_constant, request.existence),
     .constant = EXISTENCE_NO_CLOBBER, .flags = PER_PART, .conflicts = "must-exist if-match"},
    {"must-exist", 0, NULL, "fail if the file does not exist",
     VALUE(read_constant, request.existence), .constant = EXISTENCE_REQUIRED, .flags = PER_PART},
    {"if-match", 0, "SHA256", "fail unless the file has this digest",
     VALUE(read_digest, request.if_match), .flags = PER_PART | ONCE},

    {"allow-empty", 0, NULL, "accept empty input, or one newline",
     .heading = "Check the new content", FLAG(request.allow_empty), .flags = PER_PART},
    {"no-pipefail", 0, NULL, "accept input from a program that fails", FLAG(request.no_pipefail)},
    {"min-size", 0, "SIZE|N%", "refuse a smaller result: 100, 4K, 50%",
     VALUE(read_min_size, request.min_size), .flags = PER_PART | ONCE},
    {"max-size", 0, "SIZE", "refuse more input than this: 4096, 64K, 10MiB",
     VALUE(read_size, request.max_size)},
    {"input-sha256", 0, "SHA256", "refuse input that lacks this digest",
     VALUE(read_digest, request.input_sha256), .flags = PER_PART | ONCE},
    {"must-change", 0, NULL, "fail if the result is what was there", FLAG(order.must_change)},
    {"validate", 0, "SCRIPT", "must pass before the write; $1 is a copy",
     VALUE(read_text, request.validate), .flags = PER_PART | ONCE},
    {"verify", 0, "SCRIPT", "must pass after the write, or it is undone",
     VALUE(read_text, order.verify), .flags = ONCE},
    {"on-rollback", 0, "SCRIPT", "run this after --verify undoes a write",
     VALUE(read_text, order.on_rollback), .flags = ONCE, .needs = "verify"},

    {"mode", 'm', "MODE", "set the mode: octal, symbolic or 'source'", .heading = "Set up the file",
     VALUE(read_mode, request.mode), .flags = PER_PART},
    {"owner", 'o', "USER[:GROUP]", "set the owner", VALUE(read_string, owner), .flags = PER_PART},
    {"parents", 'p', NULL, "make missing directories", FLAG(request.parents)},
    {"backup", 'b', NULL, "keep the old content as TARGET~", FLAG(request.backup)},
    {"backup-file", 0, "PATH", "keep the old content as PATH",
     VALUE(read_text, request.backup_path), .flags = PER_PART},
    {"force", 'f', NULL, "replace a file that you may not write", FLAG(request.force)},

    {"symlinks", 0, "POLICY", "safe (default), follow, refuse or replace",
     .heading = "Say where the path may lead", VALUE(read_choice, request.symlinks),
     .words = symlink_policies},
    {"special", 0, "POLICY", "FIFOs, devices: refuse (default), replace, write",
     VALUE(read_choice, request.special), .words = special_policies},
    {"beneath", 0, "DIR", "fail unless the path ends under DIR", VALUE(read_text, request.beneath),
     .flags = ONCE},
    {"root", 0, "DIR", "take DIR for /, as in an unpacked image", VALUE(read_text, root),
     .flags = ONCE},

    {"strategy", 0, "NAME", "auto (default), atomic, inplace or rename",
     .heading = "Choose how to write, or recover", VALUE(read_choice, request.strategy),
     .words = strategies},
    {"lock-timeout", 'w', "SECONDS", "how long to wait for the lock (default 60)",
     VALUE(read_seconds, order.lock_timeout), .conflicts = "no-lock"},
    {"no-lock", 0, NULL, "do not lock; a racing update may be lost", FLAG(request.no_lock)},
    {"no-sync", 0, NULL, "do not sync; a power cut may lose the file", FLAG(order.no_sync)},
    {"recover", 0, "[force|discard]", "only deal with an interrupted write",
     VALUE(read_recovery, request.recovery), .words = recoveries,
     .only_with = "targets-from null jobs keep-going no-pipefail symlinks special beneath root "
                  "lock-timeout no-lock no-sync dry-run exit-code json verbose quiet progress"},

    {"dry-run", 0, NULL, "say what would happen, and change nothing", .heading = "See what happens",
     FLAG(order.dry_run)},
    {"diff", 0, NULL, "print the change as a unified diff", FLAG(output.diff)},
    {"exit-code", 0, NULL, "imply -C, and exit 7 if anything changed", FLAG(output.exit_code)},
    {"json", 0, NULL, "report the outcome as a line of JSON for each file", FLAG(output.json)},
    {"verbose", 'v', NULL, "explain each decision", FLAG(output.verbose)},
    {"quiet", 'q', NULL, "hide warnings and progress", FLAG(output.quiet)},
    {"progress", 0, NULL, "show bytes read and the rate, or files done", FLAG(output.progress)},
    {"help", 'h', NULL, "show this help", FLAG(help)},
    {"version", 'V', NULL, "show the version", FLAG(version)},
};
OPTION_TABLE(table, specs);

static void print_help(FILE *stream)
{
    (void)fputs("Write files without losing their content or their owner, mode, ACL and links.\n"
                "\n"
                "  sort -u list | safewrite list                       a pipeline may read it too\n"
                "  echo 'x = 1' | sudo safewrite --line='^x =' a.conf  set one line\n"
                "  safewrite --exec page.html -- curl -fsS \"$url\"      only if curl succeeds\n"
                "  safewrite --filter *.json -- jq '.port = 80'        edit all or none\n"
                "  safewrite -C --from=new --delete conf --verify=./ok mirror, or roll back\n"
                "  safewrite checkperm --format=text -u app /srv/db    why is it denied?\n"
                "\n"
                "Usage: safewrite [OPTION]... [--] TARGET\n"
                "       safewrite [OPTION]... --from=FILE TARGET [--and [OPTION]... TARGET]...\n"
                "       safewrite [OPTION]... --exec [--] TARGET -- COMMAND [ARG]...\n"
                "       safewrite [OPTION]... --filter [--] TARGET... -- COMMAND [ARG]...\n"
                "       safewrite [OPTION]... --remove|--link=DEST [--] TARGET\n"
                "       safewrite [OPTION]... --batch\n"
                "       safewrite [OPTION]... --recover[=force|discard] [--] TARGET...\n"
                "       safewrite checkperm [OPTION]... PATH...       see checkperm --help\n",
                stream);
    options_print(table, stream);
    (void)fputs("\n"
                "Exit status, and what each TARGET then holds:\n"
                "  0 done: new        1 failed: old       2 bad usage: old\n"
                "  3 not as expected  4 rejected: old     5 new, but not known to be on disk\n"
                "  6 perhaps a mix: see --recover         7 changed, under --exit-code\n",
                stream);
}

/* The options of one part, with its targets; or those of the whole run. */
struct scope {
    option_set given;
    struct values values;
    const char *texts[COUNT_OF(specs)]; /* the last value of each option that stood here */
    const char **targets;
    size_t target_count;
};

struct command_line {
    struct scope run;
    struct scope *parts;
    size_t part_count;
    char **command; /* NULL if there was no -- after the targets */
};

/* Whether any of these options was given. */
static bool has(const struct scope *scope, const char *names)
{
    return (scope->given & options_named(table, names)) != 0;
}

static void begin_part(struct command_line *line)
{
    line->parts = grow(line->parts, line->part_count, sizeof *line->parts);
    line->parts[line->part_count++] = (struct scope){.values = VALUES_INIT};
}

static void take_option(struct command_line *line, struct argument argument, struct error *error)
{
    const struct option_spec *option = argument.option;
    struct scope *part = &line->parts[line->part_count - 1];
    struct scope *scope = option->flags & PER_PART ? part : &line->run;
    if ((option->flags & ONCE) && (scope->given & option_bit(table, option)))
        error_set(error, ERROR_USAGE, 0, "--%s can be given only once%s", option->name,
                  strcmp(option->name, "from") == 0 ? " for a target; put --and before the next"
                                                    : "");
    scope->given |= option_bit(table, option);
    scope->texts[option - specs] = part->texts[option - specs] = argument.value;
    (void)option_read(argument, &scope->values, error);
    if (strcmp(option->name, "and") == 0)
        begin_part(line);
}

static void take_target(struct command_line *line, const char *target)
{
    struct scope *part = &line->parts[line->part_count - 1];
    part->targets = grow(part->targets, part->target_count, sizeof *part->targets);
    part->targets[part->target_count++] = target;
}

static void scan(char **arguments, struct command_line *line, struct error *error)
{
    struct scanner scanner = {table, arguments, .stops_at_separator = true};
    begin_part(line);
    for (struct argument argument; scanner_next(&scanner, &argument, error);) {
        if (argument.option != NULL)
            take_option(line, argument, error);
        else
            take_target(line, argument.value);
    }
    if (*scanner.next == NULL)
        return;

    /* A -- before the targets only ends the options; one after them starts the command. */
    char **rest = scanner.next + 1;
    if (line->parts[line->part_count - 1].target_count > 0 || has(&line->run, "targets-from")) {
        line->command = rest;
        return;
    }
    for (char **first = rest; *rest != NULL && (rest == first || strcmp(*rest, "--") != 0); rest++)
        take_target(line, *rest);
    if (*rest != NULL)
        line->command = rest + 1;
}

/* Gives a part the options of the run, except those that are meant for the other parts. */
static void inherit(const struct command_line *line, struct scope *part)
{
    option_set shared = line->run.given;
    if (line->part_count > 1 && has(part, "from remove link"))
        shared &= ~options_named(table, "exec");
    if (line->part_count > 1 && has(part, "append"))
        shared &= ~options_named(table, "if-changed");
    part->given |= shared;
    for (const struct option_spec *option = specs; option < specs + table.count; option++)
        if (shared & option_bit(table, option))
            memcpy((char *)&part->values + option->offset,
                   (const char *)&line->run.values + option->offset, option->size);
}

#define AFTER_SEPARATOR \
    "options end at --, so leave that out, and write a TARGET such as -x as ./-x"

static bool check_targets(const struct scope *part, struct error *error)
{
    if (has(part, "batch"))
        return part->target_count == 0 ||
               fail(error, ERROR_USAGE, 0,
                    "extra argument '%s': --batch reads its targets from stdin", part->targets[0]);
    if (part->target_count == 0 && !has(part, "targets-from"))
        return fail(error, ERROR_USAGE, 0, "missing TARGET%s",
                    has(part, "and") ? ": each side of --and needs one" : "");
    for (size_t i = 0; i < part->target_count; i++) {
        const char *target = part->targets[i];
        if (target[0] == '\0')
            return fail(error, ERROR_USAGE, 0, "TARGET is empty");
        if (has(part, "recover") && part->target_count > 1 &&
            (strcmp(target, "force") == 0 || strcmp(target, "discard") == 0))
            return fail(error, ERROR_USAGE, 0,
                        "write --recover=%s, or ./%s for a file of that name", target, target);
    }
    if (part->target_count <= 1 || has(part, "filter recover"))
        return true;
    for (size_t i = 1; i < part->target_count; i++)
        if (looks_like_option(part->targets[i]))
            return fail(error, ERROR_USAGE, 0, "extra argument '%s': " AFTER_SEPARATOR,
                        part->targets[i]);
    return fail(error, ERROR_USAGE, 0, "extra argument '%s': %s", part->targets[1],
                has(part, "exec")     ? "the order is TARGET -- COMMAND"
                : has(part, "remove") ? "for several, use --remove A --and --remove B"
                : has(part, "link")   ? "the order is --link=DEST TARGET"
                : has(part, "line") && part->values.pattern == NULL
                    ? "--line takes one TARGET, the line on stdin, and a pattern only as --line=ERE"
                    : "there can be only one TARGET here; for several, use --from=FILE A --and "
                      "--from=FILE B, --from=DIR TARGET, or --filter A B -- COMMAND");
}

static bool reads_stdin(const struct scope *part)
{
    return has(part, "from") ? strcmp(part->values.request.from, "-") == 0
                             : !has(part, "remove link");
}

/* The descriptor that a part reads to its end, which would leave nothing for another; or -1. */
static int descriptor_of(const struct scope *part)
{
    return reads_stdin(part) && !has(part, "exec") ? STDIN_FILENO
           : has(part, "from")                     ? fd_named(part->values.request.from)
                                                   : -1;
}

static bool check_source(const struct command_line *line, const struct scope *part,
                         struct error *error)
{
    const char *mode = part->values.request.mode;
    const bool has_source = has(part, "from") && !reads_stdin(part);
    if (!has_source && has(part, "delete"))
        return fail(error, ERROR_USAGE, 0, "--delete needs --from=DIR; --remove removes one file");
    if (!has_source && has(part, "exclude"))
        return fail(error, ERROR_USAGE, 0, "--exclude needs --from=DIR");
    if (!has_source && mode != NULL && strcmp(mode, "source") == 0)
        return fail(error, ERROR_USAGE, 0, "--mode=source needs --from=FILE or --from=DIR");
    const int fd = has_source ? descriptor_of(part) : -1;
    for (size_t i = 0; fd >= 0 && i < line->part_count; i++)
        if (&line->parts[i] != part && descriptor_of(&line->parts[i]) == fd)
            return fail(error, ERROR_USAGE, 0, "only one target can read %s",
                        part->values.request.from);
    return true;
}

/*
 * Refuses a run-wide option that has different values in two parts. The last value would hold for
 * every part, and so could lift the guard of another.
 */
static bool check_parts_agree(const struct command_line *line, struct error *error)
{
    for (size_t i = 0; i < line->part_count; i++) {
        for (size_t row = 0; row < table.count; row++) {
            const char *own = line->parts[i].texts[row];
            const char *last = line->run.texts[row];
            if (own != NULL && last != NULL && strcmp(own, last) != 0 &&
                !(specs[row].flags & REPEATABLE))
                return fail(error, ERROR_USAGE, 0,
                            "--%s covers the whole run, so it cannot be both '%s' and '%s'",
                            specs[row].name, own, last);
        }
    }
    return true;
}

static bool check_combination(const struct command_line *line, struct error *error)
{
    size_t readers = 0;
    size_t without_source = 0;
    for (size_t i = 0; i < line->part_count; i++) {
        const struct scope *part = &line->parts[i];
        if (!options_agree(table, part->given, part->given, error) || !check_targets(part, error) ||
            !check_source(line, part, error))
            return false;
        readers += reads_stdin(part);
        without_source += !has(part, "from remove link");
    }
    if (readers > 1)
        return fail(
            error, ERROR_USAGE, 0,
            "only one target can take stdin or the output of --exec; give the others --from");

    const bool has_command = line->command != NULL && line->command[0] != NULL;
    const option_set runner = line->run.given & options_named(table, "exec filter");
    if (runner != 0 && without_source == 0)
        return fail(error, ERROR_USAGE, 0, "--exec needs a target that has no --from");
    if (runner != 0 && !has_command)
        return fail(error, ERROR_USAGE, 0,
                    "--%s needs a command: the order is TARGET -- COMMAND [ARG]...",
                    specs[__builtin_ctzll(runner)].name);
    if (runner == 0 && has_command && looks_like_option(line->command[0]))
        return fail(error, ERROR_USAGE, 0, "extra argument '%s': " AFTER_SEPARATOR,
                    line->command[0]);
    return runner != 0 || !has_command ||
           fail(error, ERROR_USAGE, 0, "the command '%s' needs --exec or --filter",
                line->command[0]);
}

static char *marker_line(const char *template, const char *word, const char *name)
{
    const char *place = strstr(template, "{}");
    return text_format("%.*s%s %s%s", (int)(place - template), template, word, name,
                       place + strlen("{}"));
}

static void build_edit(const struct scope *part, struct edit_request *edit, struct error *error)
{
    const char *pattern = part->values.pattern;
    const char *name = part->values.block;
    edit->kind = has(part, "line") ? EDIT_LINE : name != NULL ? EDIT_BLOCK : EDIT_NONE;
    if (name != NULL) {
        edit->begin = marker_line(part->values.marker, "BEGIN", name);
        edit->end = marker_line(part->values.marker, "END", name);
    }
    edit->places_after = has(part, "after");
    if (pattern != NULL)
        edit->pattern = regex_compile("line", pattern, error);
    if (part->values.place != NULL)
        edit->place =
            regex_compile(edit->places_after ? "after" : "before", part->values.place, error);
}

/* Adds what follows from several options together. */
static void build_request(const struct scope *part, const struct accounts *accounts,
                          struct write_request *request, struct error *error)
{
    const struct values *values = &part->values;
    *request = values->request;
    if (values->owner != NULL)
        (void)owner_parse_in(accounts, values->owner, &request->owner, error);
    build_edit(part, &request->edit, error);

    request->input = has(part, "filter")                       ? INPUT_FILTER
                     : has(part, "exec")                       ? INPUT_EXEC
                     : has(part, "batch")                      ? INPUT_BATCH
                     : has(part, "from") && !reads_stdin(part) ? INPUT_FILE
                                                               : INPUT_STDIN;
    if (request->link != NULL)
        request->change = CHANGE_LINK;
    request->mode_of_source = request->mode != NULL && strcmp(request->mode, "source") == 0;
    if (request->mode_of_source)
        request->mode = NULL;
    request->if_changed =
        !request->append && (request->if_changed || has(part, "exit-code line block"));
    request->backup |= request->backup_path != NULL;
    request->compares = values->order.must_change;
    request->diff = values->output.diff;
    request->stdout_is_taken = values->output.json;
}

void write_options_parse(char **arguments, struct write_invocation *invocation, struct error *error)
{
    struct command_line line = {.run.values = VALUES_INIT};
    scan(arguments, &line, error);
    for (size_t i = 0; i < line.part_count; i++)
        inherit(&line, &line.parts[i]);

    const struct values *run = &line.run.values;
    *invocation = (struct write_invocation){
        .task = run->help      ? TASK_HELP
                : run->version ? TASK_VERSION
                               : TASK_WRITE,
        .help = print_help,
        .order = run->order,
        .output = run->output,
    };
    struct viewpoint *viewpoint = invocation->order.viewpoint = &invocation->viewpoint;
    const bool builds = invocation->task == TASK_WRITE && error->code == ERROR_NONE &&
                        check_combination(&line, error) && check_parts_agree(&line, error) &&
                        (run->root != NULL ? viewpoint_in_image(viewpoint, run->root, error)
                                           : viewpoint_of_writer(viewpoint, error));
    struct write_order *order = &invocation->order;
    order->parts = resize(NULL, line.part_count, sizeof *order->parts);
    for (size_t i = 0; i < line.part_count; i++) {
        const struct scope *scope = &line.parts[i];
        struct write_part *part = &order->parts[order->part_count++];
        *part = (struct write_part){WRITE_REQUEST_INIT, scope->targets, scope->target_count};
        part->request.exclude = scope->values.request.exclude;
        if (builds)
            build_request(scope, viewpoint->user.accounts, &part->request, error);
        part->request.command = line.command;
    }
    free(line.parts);
}

void write_invocation_release(struct write_invocation *invocation)
{
    struct write_order *order = &invocation->order;
    for (size_t i = 0; i < order->part_count; i++) {
        struct edit_request *edit = &order->parts[i].request.edit;
        regex_free(edit->pattern);
        regex_free(edit->place);
        patterns_release(&order->parts[i].request.exclude);
        free(edit->begin);
        free(edit->end);
        free(order->parts[i].targets);
    }
    free(order->parts);
    viewpoint_release(&invocation->viewpoint);
}
