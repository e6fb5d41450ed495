#include "check/paths.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* If the text looks like shell syntax that we take literally, a hint that says so; or NULL. */
static const char *unexpanded_syntax(const char *text)
{
    if (text[0] == '~' || strstr(text, "/~") != NULL)
        return "~ is not expanded";
    for (const char *dollar = text; (dollar = strchr(dollar, '$')) != NULL; dollar++)
        if (isalnum((unsigned char)dollar[1]) ||
            (dollar[1] != '\0' && strchr("_{(", dollar[1]) != NULL))
            return "variables are not expanded";
    if (strpbrk(text, "{}") != NULL)
        return "braces are not expanded: give each name by itself";
    return strchr(text, ',') != NULL ? "a comma does not make a list: give each name by itself"
                                     : NULL;
}

/* The shell expands a glob among the host's files, which are not those of an image or a process. */
static const char *unexpanded_in_path(const struct check_request *request, const char *path)
{
    if (request->policy == NULL && request->user_cache->view.root != NULL &&
        strpbrk(path, "*?[") != NULL)
        return "a glob is expanded only in a policy, so give it to --policy";
    return unexpanded_syntax(path);
}

struct selection selection_begin(const struct check_request *request)
{
    const struct patterns *include = &request->include;
    bool *unmatched = resize(NULL, include->count, sizeof *unmatched);
    for (size_t i = 0; i < include->count; i++)
        unmatched[i] = request->recursive && unexpanded_syntax(include->items[i].glob) != NULL;
    return (struct selection){.request = request, .include_unmatched = unmatched};
}

bool selection_takes(struct selection *selection, mode_t mode, struct candidate candidate)
{
    const struct check_request *request = selection->request;
    selection->any_found = true;
    if (request->recursive && !request_selects(request, mode, candidate))
        return false;
    for (size_t i = 0; i < request->include.count; i++)
        if (selection->include_unmatched[i] &&
            pattern_matches(&request->include.items[i], candidate))
            selection->include_unmatched[i] = false;
    selection->taken++;
    return true;
}

void selection_note_missing(struct selection *selection, struct reporter *reporter,
                            const struct subject *subject)
{
    const struct check_request *request = selection->request;
    const struct walk *walk = subject->entry;
    const bool about_new_name = request_names_need(request, NEED_CREATE) ||
                                request_names_need(request, NEED_SAVE) ||
                                request_names_need(request, NEED_SQLITE);
    const bool is_missing = walk->end == WALK_MISSING || walk->end == WALK_PARENT_MISSING;
    if (!is_missing || (walk->end == WALK_MISSING && about_new_name) ||
        (request_names_need(request, NEED_MKDIR) && !subject->is_unmatched_glob))
        selection->taken++;
    if (!is_missing)
        return;

    /* Only the missing part can be unexpanded syntax: the rest names real directories. */
    const char *missing = path_below(walk_directory(walk)->path, walk->target.path);
    const char *syntax = unexpanded_in_path(request, missing != NULL ? missing : subject->path);
    if (syntax != NULL && unexpanded_in_path(request, subject->path) != NULL) {
        report_nothing_checked(reporter, subject, 0,
                               text_format("%s matches nothing: %s", subject->path, syntax));
        selection->reported = true;
    }
}

void selection_end(const struct selection *selection, struct reporter *reporter,
                   const struct subject *rule)
{
    const struct check_request *request = selection->request;
    unsigned reports = 0;
    for (size_t i = 0; selection->any_found && i < request->include.count; i++) {
        const char *glob = request->include.items[i].glob;
        if (selection->include_unmatched[i])
            report_nothing_checked(reporter, rule, reports++,
                                   text_format("--include=%s matches nothing in %s: %s", glob,
                                               rule->path, unexpanded_syntax(glob)));
    }
    /* To find nothing is all that --absent asks. */
    if (request->require_match && selection->taken == 0 && reports == 0 && !selection->reported &&
        !request_asks(request, ASK_ABSENT))
        report_nothing_checked(reporter, rule, 0,
                               selection->any_found
                                   ? text_format("the filters select nothing in %s", rule->path)
                                   : text_format("%s matches nothing", rule->path));
}

void selection_release(struct selection *selection)
{
    free(selection->include_unmatched);
}
