#include "cli/write_table.h"

#define RANGE(first, last) (SET((last) + 1) - SET(first))

static const struct option_spec specs[OPT_COUNT] = {
    [OPT_FROM] = {"from", 0, "FILE|DIR", "read FILE, or every file under DIR",
                  "Take the content from elsewhere than stdin"},
    [OPT_EXEC] = {"exec", 0, NULL, "write COMMAND's output, if it exits 0", NULL},
    [OPT_FILTER] = {"filter", 0, NULL, "pass each TARGET through COMMAND, under the lock", NULL},

    [OPT_APPEND] = {"append", 'a', NULL, "add to the end, all or nothing", "Change part of a file"},
    [OPT_LINE] = {"line", 0, "[ERE]", "add one line once, or replace the one that matches", NULL},
    [OPT_BLOCK] = {"block", 0, "NAME", "add or replace the block of this name", NULL},
    [OPT_MARKER] = {"marker", 0, "TEMPLATE", "the lines around a block (default '# {}')", NULL},

    [OPT_AND] = {"and", 0, NULL, "begin another TARGET, with options of its own",
                 "Change several files, all or nothing"},
    [OPT_TARGETS_FROM] = {"targets-from", 0, "LIST", "take more TARGETs from LIST; - is stdin",
                          NULL},
    [OPT_NULL] = {"null", '0', NULL, "the names in LIST end in NUL, not in a newline", NULL},
    [OPT_JOBS] = {"jobs", 'j', "N", "run up to N commands or validators at once", NULL},
    [OPT_KEEP_GOING] = {"keep-going", 0, NULL, "leave out a file that fails, and write the rest",
                        NULL},

    [OPT_IF_CHANGED] = {"if-changed", 'C', NULL, "leave an identical file alone", "Write only if"},
    [OPT_IF_MISSING] = {"if-missing", 0, NULL, "leave an existing file alone", NULL},
    [OPT_NO_CLOBBER] = {"no-clobber", 'n', NULL, "fail if the file exists", NULL},
    [OPT_MUST_EXIST] = {"must-exist", 0, NULL, "fail if the file does not exist", NULL},
    [OPT_IF_MATCH] = {"if-match", 0, "SHA256", "fail unless the file has this digest", NULL},

    [OPT_ALLOW_EMPTY] = {"allow-empty", 0, NULL, "accept empty input, or one newline",
                         "Check the new content"},
    [OPT_NO_PIPEFAIL] = {"no-pipefail", 0, NULL, "accept input from a program that fails", NULL},
    [OPT_MIN_SIZE] = {"min-size", 0, "SIZE|N%", "refuse a smaller result: 100, 4K, 50%", NULL},
    [OPT_MAX_SIZE] = {"max-size", 0, "SIZE", "refuse more input than this: 4096, 64K, 10MiB", NULL},
    [OPT_INPUT_SHA256] = {"input-sha256", 0, "SHA256", "refuse input that lacks this digest", NULL},
    [OPT_MUST_CHANGE] = {"must-change", 0, NULL, "fail if the result is what was there", NULL},
    [OPT_VALIDATE] = {"validate", 0, "SCRIPT", "must pass before the write; $1 is a copy", NULL},
    [OPT_VERIFY] = {"verify", 0, "SCRIPT", "must pass after the write, or it is undone", NULL},
    [OPT_ON_ROLLBACK] = {"on-rollback", 0, "SCRIPT", "run this after --verify undoes a write",
                         NULL},

    [OPT_MODE] = {"mode", 'm', "MODE", "set the mode, octal or symbolic", "Set up the file"},
    [OPT_OWNER] = {"owner", 'o', "USER[:GROUP]", "set the owner", NULL},
    [OPT_PARENTS] = {"parents", 'p', NULL, "make missing directories", NULL},
    [OPT_BACKUP] = {"backup", 'b', NULL, "keep the old content as TARGET~", NULL},
    [OPT_BACKUP_FILE] = {"backup-file", 0, "PATH", "keep the old content as PATH", NULL},
    [OPT_FORCE] = {"force", 'f', NULL, "replace a file that you may not write", NULL},

    [OPT_SYMLINKS] = {"symlinks", 0, "POLICY", "safe (default), follow, refuse or replace",
                      "Say where the path may lead"},
    [OPT_SPECIAL] = {"special", 0, "POLICY", "FIFOs, devices: refuse (default), replace, write",
                     NULL},
    [OPT_BENEATH] = {"beneath", 0, "DIR", "fail unless the path ends under DIR", NULL},
    [OPT_ROOT] = {"root", 0, "DIR", "take DIR for /, as in an unpacked image", NULL},

    [OPT_STRATEGY] = {"strategy", 0, "NAME", "auto (default), atomic, inplace or rename",
                      "Choose how to write, or recover"},
    [OPT_LOCK_TIMEOUT] = {"lock-timeout", 'w', "SECONDS",
                          "how long to wait for the lock (default 60)", NULL},
    [OPT_NO_LOCK] = {"no-lock", 0, NULL, "do not lock; a racing update may be lost", NULL},
    [OPT_NO_SYNC] = {"no-sync", 0, NULL, "do not sync; a power cut may lose the file", NULL},
    [OPT_RECOVER] = {"recover", 0, "[force|discard]", "only deal with an interrupted write", NULL},

    [OPT_DRY_RUN] = {"dry-run", 0, NULL, "say what would happen, and change nothing",
                     "See what happens"},
    [OPT_DIFF] = {"diff", 0, NULL, "print the change as a unified diff", NULL},
    [OPT_EXIT_CODE] = {"exit-code", 0, NULL, "imply -C, and exit 7 if anything changed", NULL},
    [OPT_JSON] = {"json", 0, NULL, "report the outcome as a line of JSON for each file", NULL},
    [OPT_VERBOSE] = {"verbose", 'v', NULL, "explain each decision", NULL},
    [OPT_QUIET] = {"quiet", 'q', NULL, "hide warnings and progress", NULL},
    [OPT_PROGRESS] = {"progress", 0, NULL, "show bytes read and the rate, or files done", NULL},
    [OPT_HELP] = {"help", 'h', NULL, "show this help", NULL},
    [OPT_VERSION] = {"version", 'V', NULL, "show the version", NULL},
};

const struct option_table write_options = {specs, OPT_COUNT};

const option_set options_of_a_part = SET(OPT_FROM) | RANGE(OPT_APPEND, OPT_MARKER) |
                                     RANGE(OPT_IF_MISSING, OPT_IF_MATCH) | SET(OPT_ALLOW_EMPTY) |
                                     SET(OPT_MIN_SIZE) | SET(OPT_INPUT_SHA256) | SET(OPT_VALIDATE) |
                                     SET(OPT_MODE) | SET(OPT_OWNER) | SET(OPT_BACKUP_FILE);

const option_set safeguards = SET(OPT_VALIDATE) | SET(OPT_VERIFY) | SET(OPT_ON_ROLLBACK) |
                              SET(OPT_IF_MATCH) | SET(OPT_INPUT_SHA256) | SET(OPT_BENEATH) |
                              SET(OPT_ROOT) | SET(OPT_MIN_SIZE) | SET(OPT_FROM) |
                              SET(OPT_TARGETS_FROM) | SET(OPT_LINE) | SET(OPT_BLOCK);

/* What each option makes no sense with. A pair need only be listed once. */
static const option_set conflicts[OPT_COUNT] = {
    [OPT_FROM] = SET(OPT_EXEC) | SET(OPT_FILTER),
    [OPT_EXEC] = SET(OPT_FILTER),
    [OPT_FILTER] = RANGE(OPT_APPEND, OPT_AND) | SET(OPT_IF_MISSING) | SET(OPT_NO_CLOBBER),
    [OPT_APPEND] = SET(OPT_LINE) | SET(OPT_BLOCK) | SET(OPT_IF_CHANGED) | SET(OPT_IF_MISSING) |
                   SET(OPT_NO_CLOBBER),
    [OPT_LINE] = SET(OPT_BLOCK),
    [OPT_RECOVER] = RANGE(OPT_FROM, OPT_AND) |
                    (RANGE(OPT_IF_CHANGED, OPT_FORCE) & ~SET(OPT_NO_PIPEFAIL)) | SET(OPT_STRATEGY) |
                    SET(OPT_DIFF) | SET(OPT_EXIT_CODE),
    [OPT_IF_MISSING] = SET(OPT_NO_CLOBBER) | SET(OPT_MUST_EXIST) | SET(OPT_IF_MATCH),
    [OPT_NO_CLOBBER] = SET(OPT_MUST_EXIST) | SET(OPT_IF_MATCH),
    [OPT_LOCK_TIMEOUT] = SET(OPT_NO_LOCK),
};

/* Each needs one of these beside it. */
static const option_set needs[OPT_COUNT] = {
    [OPT_MARKER] = SET(OPT_BLOCK),
    [OPT_TARGETS_FROM] = SET(OPT_FILTER) | SET(OPT_RECOVER),
    [OPT_NULL] = SET(OPT_TARGETS_FROM),
    [OPT_ON_ROLLBACK] = SET(OPT_VERIFY),
};

bool write_options_agree(option_set given, struct error *error)
{
    for (enum write_option option = 0; option < OPT_COUNT; option++) {
        if (!(given & SET(option)))
            continue;
        if (given & conflicts[option])
            return fail(error, ERROR_USAGE, 0, "--%s and --%s cannot be used together",
                        specs[option].name, specs[__builtin_ctzll(given & conflicts[option])].name);
        if (needs[option] != 0 && !(given & needs[option]))
            return fail(error, ERROR_USAGE, 0, "--%s needs --%s", specs[option].name,
                        specs[__builtin_ctzll(needs[option])].name);
    }
    return true;
}

void write_print_help(FILE *stream)
{
    (void)fputs("Write files without losing their content or their owner, mode, ACL and links.\n"
                "\n"
                "  sort -u list | safewrite list                       a pipeline may read it too\n"
                "  echo 'x = 1' | sudo safewrite --line='^x =' a.conf  set one line\n"
                "  safewrite --exec page.html -- curl -fsS \"$url\"      only if curl succeeds\n"
                "  safewrite --filter *.json -- jq '.port = 80'        edit all or none\n"
                "  safewrite checkperm --format=text -u app /srv/db    why is it denied?\n"
                "\n"
                "Usage: safewrite [OPTION]... [--] TARGET\n"
                "       safewrite [OPTION]... --from=FILE TARGET [--and [OPTION]... TARGET]...\n"
                "       safewrite [OPTION]... --exec [--] TARGET -- COMMAND [ARG]...\n"
                "       safewrite [OPTION]... --filter [--] TARGET... -- COMMAND [ARG]...\n"
                "       safewrite [OPTION]... --recover[=force|discard] [--] TARGET...\n"
                "       safewrite checkperm [OPTION]... PATH...       see checkperm --help\n",
                stream);
    options_print(write_options, stream);
    (void)fputs("\n"
                "Exit status, and what each TARGET then holds:\n"
                "  0 done: new        1 failed: old       2 bad usage: old\n"
                "  3 not as expected  4 rejected: old     5 new, but not known to be on disk\n"
                "  6 perhaps a mix: see --recover         7 changed, under --exit-code\n",
                stream);
}
