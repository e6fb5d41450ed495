#include "check/request.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *const need_names[] = {"read",   "write", "append", "exec",    "create",
                                  "delete", "save",  "sqlite", "connect", "run",
                                  "mkdir",  "chmod", NULL};
const char *const file_type_names[] = {"file",   "directory", "symlink", "fifo",
                                       "socket", "device",    NULL};

void request_ask(struct check_request *request, struct question question)
{
    for (size_t i = 0; i < request->question_count; i++)
        question.repeat += strcmp(request->questions[i].name, question.name) == 0;
    if (question.repeat > 0 && (question.kind == ASK_NEED || question.kind == ASK_DENY))
        return;
    request->questions = resize(request->questions, request->question_count + 1, sizeof question);
    request->questions[request->question_count++] = question;
}

bool request_asks(const struct check_request *request, enum question_kind kind)
{
    for (size_t i = 0; i < request->question_count; i++)
        if (request->questions[i].kind == kind)
            return true;
    return false;
}

bool request_names_need(const struct check_request *request, enum need need)
{
    for (size_t i = 0; i < request->question_count; i++) {
        const struct question *question = &request->questions[i];
        if ((question->kind == ASK_NEED || question->kind == ASK_DENY) && question->need == need)
            return true;
    }
    return false;
}

bool request_is_about_access(const struct check_request *request)
{
    return request_asks(request, ASK_NEED) || request_asks(request, ASK_DENY) ||
           request_asks(request, ASK_SECURE);
}

bool request_starts_at_root(const struct check_request *request)
{
    return request_asks(request, ASK_SECURE) || request_names_need(request, NEED_SQLITE) ||
           request->all_but != NULL;
}

char *request_title(const struct check_request *request, const struct question *question,
                    const char *path)
{
    char *title = request->label != NULL ? text_format("%s: ", request->label) : NULL;
    text_append(&title, "%s", question->name);
    if (question->repeat > 0)
        text_append(&title, "#%u", question->repeat + 1);
    if (path != NULL)
        text_append(&title, " %s", path);
    if (request->policy != NULL)
        text_append(&title, " (%s:%zu)", request->policy, request->line);
    return title;
}

void check_request_release(struct check_request *request)
{
    for (size_t i = 0; i < request->question_count; i++)
        owners_release(&request->questions[i].owners);
    free(request->questions);
    owners_release(&request->exempt);
    user_release(&request->user);
    free(request->user_name);
    patterns_release(&request->include);
    patterns_release(&request->exclude);
    *request = (struct check_request){0};
}

bool request_selects(const struct check_request *request, mode_t mode, struct candidate candidate)
{
    return (request->only_types == 0 || (request->only_types >> file_type_of(mode)) & 1) &&
           (request->include.count == 0 || patterns_match(&request->include, candidate));
}

void owners_add(struct owners *owners, struct owner owner)
{
    owners->items = resize(owners->items, owners->count + 1, sizeof owner);
    owners->items[owners->count++] = owner;
}

bool owners_match(const struct owners *owners, uid_t uid, gid_t gid)
{
    for (size_t i = 0; i < owners->count; i++) {
        const struct owner owner = owners->items[i];
        if ((owner.uid == NO_UID || owner.uid == uid) && (owner.gid == NO_GID || owner.gid == gid))
            return true;
    }
    return false;
}

void owners_release(struct owners *owners)
{
    free(owners->items);
    *owners = (struct owners){0};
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
