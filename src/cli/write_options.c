#include "cli/write_options.h"

#include "base/mode.h"
#include "base/parse.h"
#include "cli/options.h"

#include <string.h>

enum option {
    OPT_EXEC,
    OPT_FILTER,
    OPT_APPEND,
    OPT_RECOVER,
    OPT_IF_CHANGED,
    OPT_IF_MISSING,
    OPT_NO_CLOBBER,
    OPT_MUST_EXIST,
    OPT_IF_MATCH,
    OPT_ALLOW_EMPTY,
    OPT_MAX_SIZE,
    OPT_INPUT_SHA256,
    OPT_VALIDATE,
    OPT_VERIFY,
    OPT_MODE,
    OPT_OWNER,
    OPT_PARENTS,
    OPT_BACKUP,
    OPT_BACKUP_FILE,
    OPT_FORCE,
    OPT_SYMLINKS,
    OPT_SPECIAL,
    OPT_BENEATH,
    OPT_STRATEGY,
    OPT_LOCK_TIMEOUT,
    OPT_NO_LOCK,
    OPT_NO_SYNC,
    OPT_DRY_RUN,
    OPT_JSON,
    OPT_VERBOSE,
    OPT_QUIET,
    OPT_PROGRESS,
    OPT_HELP,
    OPT_VERSION,
    OPT_COUNT,
};

static const struct option_spec specs[OPT_COUNT] = {
    [OPT_EXEC] = {"exec", 0, NULL, "write COMMAND's output, if it exits 0", "What to write"},
    [OPT_FILTER] = {"filter", 0, NULL, "pass TARGET through COMMAND, under the lock", NULL},
    [OPT_APPEND] = {"append", 'a', NULL, "add to the end, all or nothing", NULL},
    [OPT_RECOVER] = {"recover", 0, "[force|discard]", "only undo an interrupted in-place write",
                     NULL},

    [OPT_IF_CHANGED] = {"if-changed", 'C', NULL, "leave an identical file alone",
                        "Conditions on the target"},
    [OPT_IF_MISSING] = {"if-missing", 0, NULL, "leave an existing file alone", NULL},
    [OPT_NO_CLOBBER] = {"no-clobber", 'n', NULL, "fail if it exists", NULL},
    [OPT_MUST_EXIST] = {"must-exist", 0, NULL, "fail if it does not exist", NULL},
    [OPT_IF_MATCH] = {"if-match", 0, "SHA256", "fail unless its content has this digest", NULL},

    [OPT_ALLOW_EMPTY] = {"allow-empty", 0, NULL, "accept empty input", "Checks on the new content"},
    [OPT_MAX_SIZE] = {"max-size", 0, "SIZE", "refuse more input than this: 4096, 64K, 10MiB", NULL},
    [OPT_INPUT_SHA256] = {"input-sha256", 0, "SHA256", "refuse input that lacks this digest", NULL},
    [OPT_VALIDATE] = {"validate", 0, "SCRIPT", "must pass before the write; $1 is a copy", NULL},
    [OPT_VERIFY] = {"verify", 0, "SCRIPT", "must pass after it, or the old file comes back", NULL},

    [OPT_MODE] = {"mode", 'm', "MODE", "set the mode, octal or symbolic", "The file"},
    [OPT_OWNER] = {"owner", 'o', "USER[:GROUP]", "set the owner", NULL},
    [OPT_PARENTS] = {"parents", 'p', NULL, "make missing directories", NULL},
    [OPT_BACKUP] = {"backup", 'b', NULL, "keep the old content as TARGET~", NULL},
    [OPT_BACKUP_FILE] = {"backup-file", 0, "PATH", "keep the old content as PATH", NULL},
    [OPT_FORCE] = {"force", 'f', NULL, "replace a file that you may not write", NULL},

    [OPT_SYMLINKS] = {"symlinks", 0, "POLICY", "safe (default), follow, refuse or replace",
                      "The path"},
    [OPT_SPECIAL] = {"special", 0, "POLICY", "FIFOs, devices: refuse (default), replace, write",
                     NULL},
    [OPT_BENEATH] = {"beneath", 0, "DIR", "fail unless the path ends under DIR", NULL},

    [OPT_STRATEGY] = {"strategy", 0, "NAME", "auto (default), atomic, inplace or rename",
                      "How to write"},
    [OPT_LOCK_TIMEOUT] = {"lock-timeout", 'w', "SECONDS",
                          "how long to wait for the lock (default 60)", NULL},
    [OPT_NO_LOCK] = {"no-lock", 0, NULL, "do not lock; a racing update may be lost", NULL},
    [OPT_NO_SYNC] = {"no-sync", 0, NULL, "do not sync; a power cut may lose the file", NULL},

    [OPT_DRY_RUN] = {"dry-run", 0, NULL, "say what would happen, and change nothing", "Output"},
    [OPT_JSON] = {"json", 0, NULL, "report the outcome as one line of JSON", NULL},
    [OPT_VERBOSE] = {"verbose", 'v', NULL, "explain each decision", NULL},
    [OPT_QUIET] = {"quiet", 'q', NULL, "hide warnings and progress", NULL},
    [OPT_PROGRESS] = {"progress", 0, NULL, "show bytes read and the rate", NULL},
    [OPT_HELP] = {"help", 'h', NULL, "show this help", NULL},
    [OPT_VERSION] = {"version", 'V', NULL, "show the version", NULL},
};
static const struct option_table table = {specs, OPT_COUNT};

typedef uint64_t option_set;
#define SET(option) ((option_set)1 << (option))
#define RANGE(first, last) (SET((last) + 1) - SET(first))

/* What each option makes no sense with. A pair need only be listed once. */
static const option_set conflicts[OPT_COUNT] = {
    [OPT_EXEC] = SET(OPT_FILTER),
    [OPT_FILTER] = SET(OPT_APPEND) | SET(OPT_IF_MISSING) | SET(OPT_NO_CLOBBER),
    [OPT_APPEND] = SET(OPT_IF_CHANGED) | SET(OPT_IF_MISSING) | SET(OPT_NO_CLOBBER),
    [OPT_RECOVER] =
        RANGE(OPT_EXEC, OPT_APPEND) | RANGE(OPT_IF_CHANGED, OPT_FORCE) | SET(OPT_STRATEGY),
    [OPT_IF_MISSING] = SET(OPT_NO_CLOBBER) | SET(OPT_MUST_EXIST) | SET(OPT_IF_MATCH),
    [OPT_NO_CLOBBER] = SET(OPT_MUST_EXIST) | SET(OPT_IF_MATCH),
    [OPT_LOCK_TIMEOUT] = SET(OPT_NO_LOCK),
};

static const char *const recoveries[] = {"force", "discard", NULL};
static const char *const symlink_policies[] = {"safe", "follow", "refuse", "replace", NULL};
static const char *const special_policies[] = {"refuse", "replace", "write", NULL};
static const char *const strategies[] = {"auto", "atomic", "inplace", "rename", NULL};

/* Returns what a good value looks like; NULL if this is one, or the error says so already. */
static const char *take_value(enum option option, const char *value, struct write_request *request,
                              struct error *error)
{
    const char *name = specs[option].name;
    size_t index = 0;
    mode_t mode = 0;
    switch (option) {
    case OPT_RECOVER:
        (void)options_choose(name, value, recoveries, &index, error);
        request->recovery = (enum recovery)(RECOVERY_FORCE + index);
        return NULL;
    case OPT_SYMLINKS:
        (void)options_choose(name, value, symlink_policies, &index, error);
        request->symlinks = (enum symlink_policy)index;
        return NULL;
    case OPT_SPECIAL:
        (void)options_choose(name, value, special_policies, &index, error);
        request->special = (enum special_policy)index;
        return NULL;
    case OPT_STRATEGY:
        (void)options_choose(name, value, strategies, &index, error);
        request->strategy = (enum strategy)index;
        return NULL;
    case OPT_OWNER:
        (void)owner_parse(value, &request->owner, error);
        return NULL;
    case OPT_IF_MATCH:
    case OPT_INPUT_SHA256:
        return digest_parse(value,
                            option == OPT_IF_MATCH ? &request->if_match : &request->input_sha256)
                   ? NULL
                   : "64 hexadecimal digits";
    case OPT_MAX_SIZE:
        return parse_size(value, &request->max_size) ? NULL : "a size such as 4096, 64K or 10MiB";
    case OPT_LOCK_TIMEOUT:
        return parse_seconds(value, &request->lock_timeout) ? NULL : "seconds, such as 10 or 0.5";
    case OPT_MODE:
        return parse_mode(value, 0, 0, &mode) ? NULL : "a mode such as 0640 or u+x,go-w";
    default:
        /* An unset variable in a script must not turn a check off. */
        return value[0] != '\0' ? NULL : "a value that is not empty";
    }
}

struct words {
    option_set given;
    const char *values[OPT_COUNT];
    const char *target;
    char **command; /* NULL if there was no -- after the target */
};

static void take_option(struct words *words, struct argument argument,
                        struct write_request *request, struct error *error)
{
    const enum option option = (enum option)argument.option;
    const char *name = specs[option].name;
    /* Letting the last one win would drop a safeguard without a word. */
    const option_set safeguards = SET(OPT_VALIDATE) | SET(OPT_VERIFY) | SET(OPT_IF_MATCH) |
                                  SET(OPT_INPUT_SHA256) | SET(OPT_BENEATH);
    if (words->given & safeguards & SET(option))
        error_set(error, ERROR_USAGE, 0, "--%s can be given only once", name);
    words->given |= SET(option);
    words->values[option] = argument.value;

    const char *expected =
        argument.value != NULL ? take_value(option, argument.value, request, error) : NULL;
    if (expected != NULL)
        error_set(error, ERROR_USAGE, 0, "bad --%s '%s': use %s", name, argument.value, expected);
}

static void take_operand(struct words *words, const char *operand, struct error *error)
{
    if (words->target == NULL) {
        words->target = operand;
        return;
    }
    const bool runs_command = words->given & (SET(OPT_EXEC) | SET(OPT_FILTER));
    error_set(error, ERROR_USAGE, 0, "extra argument '%s': %s", operand,
              runs_command ? "the order is TARGET -- COMMAND" : "there can be only one TARGET");
}

static void scan(char **arguments, struct words *words, struct write_request *request,
                 struct error *error)
{
    struct scanner scanner = {table, arguments, NULL};
    struct argument argument;
    do {
        argument = scanner_next(&scanner, error);
        if (argument.kind == ARGUMENT_OPTION)
            take_option(words, argument, request, error);
        else if (argument.kind == ARGUMENT_OPERAND)
            take_operand(words, argument.value, error);
    } while (argument.kind != ARGUMENT_END && argument.kind != ARGUMENT_SEPARATOR);
    if (argument.kind == ARGUMENT_END)
        return;

    /* A -- before the target only ends the options; one after it starts the command. */
    char **rest = scanner.next;
    if (words->target != NULL) {
        words->command = rest;
    } else if (rest[0] != NULL) {
        words->target = rest[0];
        if (rest[1] != NULL && strcmp(rest[1], "--") == 0)
            words->command = rest + 2;
        else if (rest[1] != NULL)
            take_operand(words, rest[1], error);
    }
}

static bool check_combination(const struct words *words, struct error *error)
{
    for (enum option option = 0; option < OPT_COUNT; option++) {
        const option_set clash = words->given & SET(option) ? words->given & conflicts[option] : 0;
        if (clash != 0)
            return fail(error, ERROR_USAGE, 0, "--%s and --%s cannot be used together",
                        specs[option].name, specs[__builtin_ctzll(clash)].name);
    }
    if (words->target == NULL || words->target[0] == '\0')
        return fail(error, ERROR_USAGE, 0,
                    words->target == NULL ? "missing TARGET" : "TARGET is empty");

    const bool has_command = words->command != NULL && words->command[0] != NULL;
    const option_set runner = words->given & (SET(OPT_EXEC) | SET(OPT_FILTER));
    if (runner != 0 && !has_command)
        return fail(error, ERROR_USAGE, 0, "--%s needs a command: TARGET -- COMMAND [ARG]...",
                    specs[__builtin_ctzll(runner)].name);
    return runner != 0 || !has_command ||
           fail(error, ERROR_USAGE, 0, "the command '%s' needs --exec or --filter",
                words->command[0]);
}

static void print_help(FILE *stream)
{
    (void)fputs("Write a file without losing its content or its owner, mode, ACL and links.\n"
                "\n"
                "  sort -u list | safewrite list                       a pipeline may read it too\n"
                "  echo 'x = 1' | sudo safewrite /etc/app.conf         in place of sudo tee\n"
                "  safewrite --exec page.html -- curl -fsS \"$url\"      only if curl succeeds\n"
                "  safewrite --filter app.json -- jq '.port = 80'      edit it under a lock\n"
                "  safewrite checkperm --format=text -u app /srv/db    why is it denied?\n"
                "\n"
                "Usage: safewrite [OPTION]... [--] TARGET\n"
                "       safewrite [OPTION]... --exec|--filter [--] TARGET -- COMMAND [ARG]...\n"
                "       safewrite [OPTION]... --recover[=force|discard] [--] TARGET\n"
                "       safewrite checkperm [OPTION]... PATH...       see checkperm --help\n",
                stream);
    options_print(table, stream);
    (void)fputs("\n"
                "Exit status, and what TARGET then holds:\n"
                "  0 done: new        1 failed: old       2 bad usage: old\n"
                "  3 not as expected  4 rejected: old     5 new, but not known to be on disk\n"
                "  6 perhaps a mix: see --recover in safewrite(1)\n",
                stream);
}

void write_options_parse(char **arguments, struct write_invocation *invocation, struct error *error)
{
    struct write_request *request = &invocation->request;
    struct words words = {0};
    *request = WRITE_REQUEST_INIT;
    scan(arguments, &words, request, error);

#define GIVEN(option) ((words.given & SET(option)) != 0)
    invocation->task = GIVEN(OPT_HELP) ? TASK_HELP : GIVEN(OPT_VERSION) ? TASK_VERSION : TASK_WRITE;
    invocation->help = print_help;
    invocation->output = (struct write_output){
        .json = GIVEN(OPT_JSON),
        .verbose = GIVEN(OPT_VERBOSE),
        .quiet = GIVEN(OPT_QUIET),
        .progress = GIVEN(OPT_PROGRESS),
    };

    request->path = words.target;
    request->command = words.command;
    request->source = GIVEN(OPT_FILTER) ? SOURCE_FILTER
                      : GIVEN(OPT_EXEC) ? SOURCE_EXEC
                                        : SOURCE_STDIN;
    if (GIVEN(OPT_RECOVER) && words.values[OPT_RECOVER] == NULL)
        request->recovery = RECOVERY_ONLY;
    request->existence = GIVEN(OPT_IF_MISSING)   ? EXISTENCE_IF_MISSING
                         : GIVEN(OPT_NO_CLOBBER) ? EXISTENCE_NO_CLOBBER
                         : GIVEN(OPT_MUST_EXIST) ? EXISTENCE_REQUIRED
                                                 : EXISTENCE_ANY;
    request->append = GIVEN(OPT_APPEND);
    request->if_changed = GIVEN(OPT_IF_CHANGED);
    request->allow_empty = GIVEN(OPT_ALLOW_EMPTY);
    request->validate = words.values[OPT_VALIDATE];
    request->verify = words.values[OPT_VERIFY];
    request->mode = words.values[OPT_MODE];
    request->parents = GIVEN(OPT_PARENTS);
    request->force = GIVEN(OPT_FORCE);
    request->backup = GIVEN(OPT_BACKUP) || GIVEN(OPT_BACKUP_FILE);
    request->backup_path = words.values[OPT_BACKUP_FILE];
    request->beneath = words.values[OPT_BENEATH];
    request->no_lock = GIVEN(OPT_NO_LOCK);
    request->no_sync = GIVEN(OPT_NO_SYNC);
    request->dry_run = GIVEN(OPT_DRY_RUN);
    request->stdout_is_taken = GIVEN(OPT_JSON);
#undef GIVEN

    if (invocation->task == TASK_WRITE)
        (void)check_combination(&words, error);
}
