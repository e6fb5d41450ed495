/* Any bytes give a request or a message for each line, and the same when saved the Windows way. */
#include "check/policy.h"
#include "base/text.h"
#include "cli/check_options.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void make_request(const struct policy_line *line)
{
    static struct user_caches caches;
    /* These would look at whatever directory or process the bytes happen to name. */
    for (size_t i = 0; i < line->keyword_count; i++)
        if (strcmp(line->keywords[i].name, "root") == 0 ||
            strcmp(line->keywords[i].name, "pid") == 0)
            return;
    const struct check_options options = {0};
    AUTO(check_request_release) struct check_request request = {0};
    AUTO(error_clear) struct error error = {0};
    const bool made = check_options_request(&options, line, &caches, &request, &error);
    require(made ? request.question_count > 0 : error.message != NULL);
}

/* All that the parser makes of the text, as one string. */
static char *digest_policy(const char *text, size_t size, bool with_requests)
{
    struct policy_reader reader = {.rest = text, .size = size};
    AUTO(error_clear) struct error error = {0};
    char *summary = copy_string("");
    for (;;) {
        AUTO(policy_line_release) struct policy_line line = {0};
        if (!policy_next(&reader, &line, &error))
            text_append(&summary, "%zu: %s", reader.line, error.message);
        if (error.code != ERROR_NONE || line.path == NULL)
            return summary;

        require(line.path[0] != '\0');
        text_append(&summary, "%zu [%s]", reader.line, line.path);
        for (size_t i = 0; i < line.keyword_count; i++)
            text_append(&summary, " [%s=%s]", line.keywords[i].name,
                        line.keywords[i].value != NULL ? line.keywords[i].value : "");
        if (with_requests)
            make_request(&line);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *windows = resize(NULL, size, 2);
    size_t length = 0;
    for (size_t i = 0; i < size; i++) {
        if (data[i] == '\n')
            windows[length++] = '\r';
        windows[length++] = (char)data[i];
    }
    AUTO_FREE char *plain = digest_policy((const char *)data, size, true);
    AUTO_FREE char *converted = digest_policy(windows, length, false);
    require(strcmp(plain, converted) == 0);
    return 0;
}
