#include "check/request.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *const need_names[] = {"read",   "write", "append", "exec", "create",
                                  "delete", "save",  "sqlite", NULL};
const char *const file_type_names[] = {"file",   "directory", "symlink", "fifo",
                                       "socket", "device",    NULL};

void request_ask(struct check_request *request, struct question question)
{
    for (size_t i = 0; i < request->question_count; i++)
        if ((question.kind == ASK_NEED || question.kind == ASK_DENY) &&
            strcmp(request->questions[i].name, question.name) == 0)
            return;
    request->questions = resize(request->questions, request->question_count + 1, sizeof question);
    request->questions[request->question_count++] = question;
}

bool request_is_about_access(const struct check_request *request)
{
    for (size_t i = 0; i < request->question_count; i++) {
        const enum question_kind kind = request->questions[i].kind;
        if (kind == ASK_NEED || kind == ASK_DENY || kind == ASK_SECURE)
            return true;
    }
    return false;
}

bool request_starts_at_root(const struct check_request *request)
{
    for (size_t i = 0; i < request->question_count; i++)
        if (request->questions[i].kind == ASK_SECURE || request->questions[i].need == NEED_SQLITE)
            return true;
    return false;
}

static void patterns_release(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        free(patterns->items[i].glob);
    free(patterns->items);
}

void check_request_release(struct check_request *request)
{
    free(request->questions);
    user_release(&request->user);
    free(request->user_name);
    patterns_release(&request->include);
    patterns_release(&request->exclude);
    *request = (struct check_request){0};
}

void patterns_add(struct patterns *patterns, const char *glob)
{
    /* No relative path looks like "./build" or "build/", yet both plainly mean "build". */
    char *bare = copy_string(strncmp(glob, "./", 2) == 0 ? glob + 2 : glob);
    for (char *end = strchr(bare, '\0'); end > bare && end[-1] == '/';)
        *--end = '\0';
    patterns->items = resize(patterns->items, patterns->count + 1, sizeof *patterns->items);
    patterns->items[patterns->count++] = (struct pattern){bare, strchr(glob, '/') != NULL};
}

bool patterns_match(const struct patterns *patterns, const char *name, const char *relative_path)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const struct pattern *pattern = &patterns->items[i];
        if (fnmatch(pattern->glob, pattern->matches_path ? relative_path : name, FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

enum file_type file_type_of(mode_t mode)
{
    return S_ISREG(mode)    ? TYPE_FILE
           : S_ISDIR(mode)  ? TYPE_DIRECTORY
           : S_ISLNK(mode)  ? TYPE_SYMLINK
           : S_ISFIFO(mode) ? TYPE_FIFO
           : S_ISSOCK(mode) ? TYPE_SOCKET
                            : TYPE_DEVICE;
}
