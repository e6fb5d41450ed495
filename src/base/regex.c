#include "base/regex.h"

#include "base/ere.h"
#include "base/signals.h"
#include "base/text.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    FIRST_STACK = 32 * 1024,
    LARGEST_STACK = 8 * 1024 * 1024,
    LARGEST_HEAP_KIB = 64 * 1024,      /* the interpreter's frames are larger than the JIT's */
    CLOCK_INTERVAL = 64 * 1024 * 1024, /* in bytes that may have been scanned */
    LEAST_SCAN = 128 * 1024, /* or the search of a short line would never look at the clock */
};

/*
 * The allowance of processor time. It is refilled as the file is read, so a large file does not use
 * it up, and a costly pattern does so soon wherever it begins to be costly.
 */
static const double most_seconds = 1, seconds_per_byte = 250e-9;

struct regex {
    const char *option;
    pcre2_code *code;
};

struct line_matcher {
    const struct regex *regex;
    pcre2_match_data *data;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;

    const char *run;
    size_t run_size;
    const char *next_match; /* where it starts; past the run if there is none; NULL if unknown */

    double seconds_left;
    double last_clock; /* in this search, or 0 */
    size_t scanned;    /* since then, at most */
};

struct regex *regex_compile(const char *option, const char *pattern, struct error *error)
{
    const char *why = NULL;
    PCRE2_UCHAR message[128] = {0};
    AUTO_FREE char *translated = ere_translate(pattern, &why);
    if (translated != NULL) {
        /* The library's default for a newline depends on how it was built. */
        AUTO_FREE char *text = text_format("(*LF)%s", translated);
        int fault = 0;
        PCRE2_SIZE offset = 0;
        pcre2_code *code =
            pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                          PCRE2_MULTILINE | PCRE2_ALLOW_EMPTY_CLASS, &fault, &offset, NULL);
        if (code != NULL) {
            /* Where executable memory is refused, pcre2_match() interprets the pattern instead. */
            (void)pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
            return copy_bytes(&(struct regex){option, code}, sizeof(struct regex));
        }
        if (fault == PCRE2_ERROR_HEAP_FAILED)
            memory_exhausted();
        (void)pcre2_get_error_message(fault, message, sizeof message);
        why = (const char *)message;
    }
    error_set(error, ERROR_USAGE, 0, "bad --%s '%s': %s", option, pattern, why);
    return NULL;
}

void regex_free(struct regex *regex)
{
    if (regex != NULL)
        pcre2_code_free(regex->code);
    free(regex);
}

/*
 * Runs at each callout. PCRE2's own match limit is not enough: it starts again at each position in
 * the text, and counts the scan of a whole line as one step.
 */
static int check_cost(pcre2_callout_block *block, void *context)
{
    struct line_matcher *matcher = context;
    matcher->scanned += MAX(block->subject_length, LEAST_SCAN);
    if (matcher->scanned < CLOCK_INTERVAL)
        return 0;
    matcher->scanned = 0;
    struct timespec time;
    if (signals_pending() != 0 || clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) < 0)
        return PCRE2_ERROR_CALLOUT;
    const double now = (double)time.tv_sec + (double)time.tv_nsec / 1e9;
    if (matcher->last_clock > 0)
        matcher->seconds_left -= now - matcher->last_clock;
    matcher->last_clock = now;
    return matcher->seconds_left > 0 ? 0 : PCRE2_ERROR_CALLOUT;
}

struct line_matcher *line_matcher_new(const struct regex *regex)
{
    if (regex == NULL)
        return NULL;
    const struct line_matcher start = {
        .regex = regex,
        .data = pcre2_match_data_create(1, NULL),
        .context = pcre2_match_context_create(NULL),
        /* Without this stack, the JIT has a small one of its own. */
        .stack = pcre2_jit_stack_create(FIRST_STACK, LARGEST_STACK, NULL),
        .seconds_left = most_seconds,
    };
    if (start.data == NULL || start.context == NULL)
        memory_exhausted();
    struct line_matcher *matcher = copy_bytes(&start, sizeof start);
    pcre2_jit_stack_assign(matcher->context, NULL, matcher->stack);
    /* These three always return 0. The match limit is lifted, since a long line would reach it. */
    (void)pcre2_set_callout(matcher->context, check_cost, matcher);
    (void)pcre2_set_heap_limit(matcher->context, LARGEST_HEAP_KIB);
    (void)pcre2_set_match_limit(matcher->context, UINT32_MAX);
    return matcher;
}

void line_matcher_start_run(struct line_matcher *matcher, const char *text, size_t size)
{
    if (matcher == NULL)
        return;
    matcher->run = text;
    matcher->run_size = size;
    matcher->next_match = NULL;
    matcher->seconds_left =
        MIN(matcher->seconds_left + (double)size * seconds_per_byte, most_seconds);
}

void line_matcher_free(struct line_matcher *matcher)
{
    if (matcher != NULL) {
        pcre2_match_data_free(matcher->data);
        pcre2_match_context_free(matcher->context);
        pcre2_jit_stack_free(matcher->stack);
    }
    free(matcher);
}

int line_matcher_test_alone(struct line_matcher *matcher, const char *text, size_t size,
                            struct error *error)
{
    matcher->last_clock = 0;
    matcher->scanned = 0;
    const int result = pcre2_match(matcher->regex->code, (PCRE2_SPTR)text, size, 0, 0,
                                   matcher->data, matcher->context);
    if (result >= 0 || result == PCRE2_ERROR_NOMATCH)
        return result >= 0;
    if (result == PCRE2_ERROR_NOMEMORY)
        memory_exhausted();
    if (!check_not_stopped(error))
        return -1;
    error_set(error, ERROR_USAGE, 0, "the pattern of --%s is too costly to match in this file",
              matcher->regex->option);
    error_hint(error, "start it with ^, and repeat no group that holds a repetition");
    return -1;
}

int line_matcher_test(struct line_matcher *matcher, const char *line, size_t length,
                      struct error *error)
{
    if (matcher == NULL)
        return false;
    const char *run_end = matcher->run + matcher->run_size;
    if (matcher->next_match == NULL || matcher->next_match < line) {
        const int found = line_matcher_test_alone(matcher, line, (size_t)(run_end - line), error);
        if (found < 0)
            return -1;
        matcher->next_match =
            found ? line + pcre2_get_ovector_pointer(matcher->data)[0] : run_end + 1;
    }
    if (matcher->next_match > line + length)
        return false;
    /* That match may have taken in the CR of the line's end. */
    return line + length < run_end && line[length] == '\r'
               ? line_matcher_test_alone(matcher, line, length, error)
               : true;
}
