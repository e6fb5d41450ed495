#include "cli/check_options.h"

#include "base/mode.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/options.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    OPTION_NEED,
    OPTION_DENY,
    OPTION_ALL_BUT,
    OPTION_USER,
    OPTION_GROUPS,
    OPTION_ROOT,
    OPTION_PID,
    OPTION_TYPE,
    OPTION_OWNER,
    OPTION_KNOWN_OWNER,
    OPTION_MODE,
    OPTION_MAX_MODE,
    OPTION_MIN_MODE,
    OPTION_STICKY,
    OPTION_SECURE,
    OPTION_ABSENT,
    OPTION_OPTIONAL,
    OPTION_REQUIRE_MATCH,
    OPTION_LABEL,
    OPTION_RECURSIVE,
    OPTION_ONE_FILE_SYSTEM,
    OPTION_INCLUDE,
    OPTION_EXCLUDE,
    OPTION_ONLY_TYPE,
    KEYWORD_COUNT, /* those above are also the keywords of a policy */
    OPTION_ALL = KEYWORD_COUNT,
    OPTION_PATHS_FROM,
    OPTION_NULL,
    OPTION_POLICY,
    OPTION_FORMAT,
    OPTION_JSON,
    OPTION_REPORT,
    OPTION_STRICT,
    OPTION_HELP,
    OPTION_VERSION,
};

static const struct option_spec specs[] = {
    [OPTION_NEED] = {"need", 0, "LIST", "what the user must be able to do", "Access"},
    [OPTION_DENY] = {"deny", 0, "LIST", "what the user must not be able to do", NULL},
    [OPTION_ALL_BUT] = {"all-but", 0, "WHO", "deny it to all but root and these users and :groups",
                        NULL},
    [OPTION_USER] = {"user", 'u', "USER[:GROUP]", "whom to ask about (default: you)", NULL},
    [OPTION_GROUPS] = {"groups", 0, "LIST", "that user's supplementary groups", NULL},
    [OPTION_ROOT] = {"root", 0, "DIR", "judge an unpacked image from inside", NULL},
    [OPTION_PID] = {"pid", 0, "PID", "ask about a running process, with its mounts", NULL},
    [OPTION_TYPE] = {"type", 0, "TYPE", "file, directory, symlink, fifo, socket or device",
                     "Assertions"},
    [OPTION_OWNER] = {"owner", 0, "USER[:GROUP]", "it has this owner, or one in a list", NULL},
    [OPTION_KNOWN_OWNER] = {"known-owner", 0, NULL, "its uid and gid are in the user database",
                            NULL},
    [OPTION_MODE] = {"mode", 0, "MODE", "it has exactly this mode", NULL},
    [OPTION_MAX_MODE] = {"max-mode", 0, "MODE", "it has no bit beyond these (0640, o-w)", NULL},
    [OPTION_MIN_MODE] = {"min-mode", 0, "MODE", "it has all these bits (0400, u+x)", NULL},
    [OPTION_STICKY] = {"sticky", 0, NULL, "a directory that all can write is sticky", NULL},
    [OPTION_SECURE] = {"secure", 0, NULL, "only root, the user and --owner can change it", NULL},
    [OPTION_ABSENT] = {"absent", 0, NULL, "nothing has this name", NULL},
    [OPTION_OPTIONAL] = {"optional", 0, NULL, "a missing path is ok", "Rules"},
    [OPTION_REQUIRE_MATCH] = {"require-match", 0, NULL, "to select nothing is an error", NULL},
    [OPTION_LABEL] = {"label", 0, "TEXT", "name the rule in every format", NULL},
    [OPTION_RECURSIVE] = {"recursive", 'R', NULL, "also all that lies below, but for links",
                          "Trees"},
    [OPTION_ONE_FILE_SYSTEM] = {"one-file-system", 0, NULL, "enter no other file system", NULL},
    [OPTION_INCLUDE] = {"include", 0, "GLOB", "check only what matches", NULL},
    [OPTION_EXCLUDE] = {"exclude", 0, "GLOB", "neither check nor enter what matches", NULL},
    [OPTION_ONLY_TYPE] = {"only-type", 0, "TYPE", "check only this type", NULL},
    [OPTION_ALL] = {"all", 0, NULL, "list what is ok too", NULL},
    [OPTION_PATHS_FROM] = {"paths-from", 0, "FILE", "read paths, one a line; - is stdin", "Input"},
    [OPTION_NULL] = {"null", '0', NULL, "those paths end in NUL instead", NULL},
    [OPTION_POLICY] = {"policy", 0, "FILE", "read lines of PATH KEYWORD[=VALUE]...", NULL},
    [OPTION_FORMAT] = {"format", 0, "FORMAT", "json (default), jsonl, text, github, junit or sh",
                       "Output"},
    [OPTION_JSON] = {"json", 0, NULL, "the same as --format=json", NULL},
    [OPTION_REPORT] = {"report", 0, "FORMAT:FILE", "also write this format to FILE", NULL},
    [OPTION_STRICT] = {"strict", 0, NULL, "warnings fail too", NULL},
    [OPTION_HELP] = {"help", 'h', NULL, "show this help", NULL},
    [OPTION_VERSION] = {"version", 'V', NULL, "show the version", NULL},
};

static const struct option_table table = {specs, COUNT_OF(specs)};

void check_options_print_help(FILE *stream)
{
    (void)fputs("Usage: safewrite checkperm [OPTION]... PATH...\n"
                "       safewrite checkperm [OPTION]... --policy=FILE\n"
                "Say whether a user can use a path, why not, and how to mend it.\n"
                "\n"
                "  safewrite checkperm --format=text -u www-data --need=write /srv/app/data\n"
                "  safewrite checkperm -u app --need=sqlite /var/lib/app/app.db\n"
                "  safewrite checkperm --secure --max-mode=0600 /etc/app/tls.key\n"
                "  safewrite checkperm -R --max-mode=o-w --exclude=.git .\n"
                "  safewrite checkperm --root=rootfs --deny=read --all-but=:shadow /etc/shadow\n",
                stream);
    options_print(table, stream);
    (void)fputs("\n"
                "Needs are read, write, append, exec, run (with its interpreter), create, delete,\n"
                "connect, save (safewrite PATH would succeed) and sqlite. If nothing is asked,\n"
                "they are read and write.\n"
                "Exit status: 0 no error, 1 a check failed, 2 bad usage or policy, or no memory.\n",
                stream);
}

static void add_setting(struct settings *settings, struct setting setting)
{
    settings->items = resize(settings->items, settings->count + 1, sizeof setting);
    settings->items[settings->count++] = setting;
}

static void settings_release(struct settings *settings)
{
    free(settings->items);
}

/* The last of that option, or NULL. */
static const struct setting *find_setting(const struct settings *settings, size_t option)
{
    for (size_t i = settings->count; i > 0; i--)
        if (settings->items[i - 1].option == option)
            return &settings->items[i - 1];
    return NULL;
}

static void add_source(struct check_options *options, enum source_kind kind, const char *name)
{
    options->sources =
        resize(options->sources, options->source_count + 1, sizeof *options->sources);
    options->sources[options->source_count++] = (struct source){kind, name};
}

static void add_destination(struct check_options *options, struct destination destination)
{
    options->destinations =
        resize(options->destinations, options->destination_count + 1, sizeof destination);
    options->destinations[options->destination_count++] = destination;
}

static bool add_report(struct check_options *options, const char *value, struct error *error)
{
    const char *path = strchrnul(value, ':');
    AUTO_FREE char *name = text_format("%.*s", (int)(path - value), value);
    if (*path++ == '\0' || *path == '\0' || strcmp(path, "-") == 0)
        return fail(error, ERROR_USAGE, 0,
                    "bad --report '%s': use FORMAT:FILE, such as junit:checks.xml", value);
    size_t format = 0;
    if (!options_choose("report", name, format_names, &format, error))
        return false;
    add_destination(options, (struct destination){(enum format)format, path});
    return true;
}

static void take_option(struct check_options *options, struct argument argument,
                        struct error *error)
{
    size_t format = FORMAT_JSON;
    switch (argument.option) {
    case OPTION_ALL:
        options->all = true;
        break;
    case OPTION_PATHS_FROM:
        add_source(options, SOURCE_LIST, argument.value);
        break;
    case OPTION_NULL:
        options->null_separated = true;
        break;
    case OPTION_POLICY:
        add_source(options, SOURCE_POLICY, argument.value);
        break;
    case OPTION_FORMAT:
    case OPTION_JSON:
        if (argument.value == NULL ||
            options_choose("format", argument.value, format_names, &format, error))
            options->destinations[0].format = (enum format)format;
        break;
    case OPTION_REPORT:
        (void)add_report(options, argument.value, error);
        break;
    case OPTION_STRICT:
        options->strict = true;
        break;
    case OPTION_HELP:
        options->help = true;
        break;
    case OPTION_VERSION:
        options->version = true;
        break;
    default:
        add_setting(&options->settings, (struct setting){argument.option, argument.value});
    }
}

/* An option with nothing to act on is a mistake, and ignoring it would check the wrong thing. */
static bool refuse_idle(const struct settings *settings, const struct settings *all,
                        struct error *error)
{
    const bool recursive = find_setting(all, OPTION_RECURSIVE) != NULL;
    if (find_setting(settings, OPTION_ALL_BUT) != NULL && find_setting(all, OPTION_DENY) == NULL)
        return fail(error, ERROR_USAGE, 0, "--all-but needs --deny");
    for (size_t option = OPTION_ONE_FILE_SYSTEM; option <= OPTION_ONLY_TYPE; option++)
        if (!recursive && find_setting(settings, option) != NULL)
            return fail(error, ERROR_USAGE, 0, "--%s needs --recursive", specs[option].name);
    return true;
}

bool check_options_parse(char **arguments, struct check_options *options, struct error *error)
{
    struct scanner scanner = {.table = table, .next = arguments};
    add_destination(options, (struct destination){FORMAT_JSON, NULL});
    for (struct argument next; (next = scanner_next(&scanner, error)).kind != ARGUMENT_END;) {
        if (next.kind == ARGUMENT_OPTION)
            take_option(options, next, error);
        else if (next.kind == ARGUMENT_OPERAND)
            add_source(options, SOURCE_PATH, next.value);
        while (next.kind == ARGUMENT_SEPARATOR && *scanner.next != NULL)
            add_source(options, SOURCE_PATH, *scanner.next++);
    }
    if (error->code != ERROR_NONE || options->help || options->version)
        return error->code == ERROR_NONE;

    size_t counts[SOURCE_POLICY + 1] = {0};
    size_t stdin_readers = 0;
    for (size_t i = 0; i < options->source_count; i++) {
        const struct source *source = &options->sources[i];
        counts[source->kind]++;
        stdin_readers += source->kind != SOURCE_PATH && strcmp(source->name, "-") == 0;
    }
    if (options->source_count == 0)
        return fail(error, ERROR_USAGE, 0, "no path to check; see 'safewrite checkperm --help'");
    if (stdin_readers > 1)
        return fail(error, ERROR_USAGE, 0, "stdin can be read only once");
    if (options->null_separated && counts[SOURCE_LIST] == 0)
        return fail(error, ERROR_USAGE, 0, "-0 needs --paths-from");
    return counts[SOURCE_POLICY] > 0 || refuse_idle(&options->settings, &options->settings, error);
}

void check_options_release(struct check_options *options)
{
    settings_release(&options->settings);
    free(options->sources);
    free(options->destinations);
}

static struct question question_for(enum question_kind kind, const char *name)
{
    struct question question = {.kind = kind};
    (void)snprintf(question.name, sizeof question.name, "%s%s", kind == ASK_DENY ? "deny:" : "",
                   name);
    return question;
}

static void ask_need(struct check_request *request, enum question_kind kind, enum need need)
{
    struct question question = question_for(kind, need_names[need]);
    question.need = need;
    request_ask(request, question);
}

/* Reads a word, or for all but --type a list of them, in any letter case. */
static bool apply_words(struct setting setting, struct check_request *request, struct error *error)
{
    const char *name = specs[setting.option].name;
    const bool of_needs = setting.option == OPTION_NEED || setting.option == OPTION_DENY;
    AUTO_FREE char *list = copy_string(setting.value);
    text_lower(list);
    for (char *rest = list; rest != NULL;) {
        const char *word = strsep(&rest, setting.option == OPTION_TYPE ? "" : ",");
        size_t index = 0;
        if (!options_choose(name, word, of_needs ? need_names : file_type_names, &index, error))
            return false;

        if (of_needs) {
            ask_need(request, setting.option == OPTION_NEED ? ASK_NEED : ASK_DENY,
                     (enum need)index);
        } else if (setting.option == OPTION_TYPE) {
            struct question question = question_for(ASK_TYPE, name);
            question.type = (enum file_type)index;
            request_ask(request, question);
        } else if (index == TYPE_SYMLINK) {
            return fail(error, ERROR_USAGE, 0, "bad --%s '%s': --recursive skips links", name,
                        word);
        } else {
            request->only_types |= 1U << index;
        }
    }
    return true;
}

static bool ask_mode(enum question_kind kind, struct setting setting, struct check_request *request,
                     struct error *error)
{
    struct question question = question_for(kind, specs[setting.option].name);
    const mode_t base = kind == ASK_MAX_MODE ? ALLPERMS : 0;
    /* First, since "-rwxr-xr-x" is also a symbolic change, which nobody means. */
    if (parse_ls_mode(setting.value, &question.file_mode))
        question.directory_mode = question.file_mode;
    else if (!parse_mode(setting.value, S_IFREG | base, 0, &question.file_mode) ||
             !parse_mode(setting.value, S_IFDIR | base, 0, &question.directory_mode))
        return fail(error, ERROR_USAGE, 0,
                    "bad --%s '%s': use a mode such as 0640, rw-r----- or u=rw,g=r,o=",
                    question.name, setting.value);
    request_ask(request, question);
    return true;
}

static bool read_owners(const struct accounts *accounts, const char *value, struct owners *owners,
                        struct error *error)
{
    AUTO_FREE char *list = copy_string(value);
    for (char *rest = list; rest != NULL;) {
        struct owner owner;
        if (!owner_parse_in(accounts, strsep(&rest, ","), &owner, error))
            return false;
        owners_add(owners, owner);
    }
    return true;
}

static bool add_exempt(const char *value, struct check_request *request, struct error *error)
{
    request->all_but = value;
    if (value[0] != '\0' && !read_owners(request->user.accounts, value, &request->exempt, error))
        return false;
    for (size_t i = 0; i < request->exempt.count; i++)
        if (request->exempt.items[i].uid != NO_UID && request->exempt.items[i].gid != NO_GID)
            return fail(error, ERROR_USAGE, 0,
                        "bad --all-but '%s': name users and groups apart, as in app,:staff", value);
    return true;
}

static bool ask_owner(const char *value, struct check_request *request, struct error *error)
{
    struct question question = question_for(ASK_OWNER, specs[OPTION_OWNER].name);
    const bool understood = read_owners(request->user.accounts, value, &question.owners, error);
    request_ask(request, question);
    return understood;
}

static bool add_pattern(struct setting setting, struct patterns *patterns, struct error *error)
{
    if (setting.value[0] == '\0' || setting.value[0] == '/')
        return fail(error, ERROR_USAGE, 0,
                    "bad --%s '%s': use a name, or a path relative to the top of the tree",
                    specs[setting.option].name, setting.value);
    patterns_add(patterns, setting.value);
    return true;
}

static bool ask_plainly(enum question_kind kind, struct setting setting,
                        struct check_request *request)
{
    request_ask(request, question_for(kind, specs[setting.option].name));
    return true;
}

static bool apply(struct setting setting, struct check_request *request, struct error *error)
{
    switch (setting.option) {
    case OPTION_NEED:
    case OPTION_DENY:
    case OPTION_TYPE:
    case OPTION_ONLY_TYPE:
        return apply_words(setting, request, error);
    case OPTION_OWNER:
        return ask_owner(setting.value, request, error);
    case OPTION_MODE:
        return ask_mode(ASK_MODE, setting, request, error);
    case OPTION_MAX_MODE:
        return ask_mode(ASK_MAX_MODE, setting, request, error);
    case OPTION_MIN_MODE:
        return ask_mode(ASK_MIN_MODE, setting, request, error);
    case OPTION_INCLUDE:
        return add_pattern(setting, &request->include, error);
    case OPTION_EXCLUDE:
        return add_pattern(setting, &request->exclude, error);
    case OPTION_SECURE:
        return ask_plainly(ASK_SECURE, setting, request);
    case OPTION_KNOWN_OWNER:
        return ask_plainly(ASK_KNOWN_OWNER, setting, request);
    case OPTION_STICKY:
        return ask_plainly(ASK_STICKY, setting, request);
    case OPTION_ABSENT:
        return ask_plainly(ASK_ABSENT, setting, request);
    case OPTION_ALL_BUT:
        return add_exempt(setting.value, request, error);
    case OPTION_LABEL:
        request->label = setting.value[0] != '\0' ? setting.value : NULL;
        return true;
    default:
        request->require_match |= setting.option == OPTION_REQUIRE_MATCH;
        request->optional |= setting.option == OPTION_OPTIONAL;
        request->recursive |= setting.option == OPTION_RECURSIVE;
        request->one_file_system |= setting.option == OPTION_ONE_FILE_SYSTEM;
        return true;
    }
}

static bool replace_groups(const char *value, struct user *user, struct error *error)
{
    AUTO_FREE char *list = copy_string(value);
    user->group_count = 0;
    for (char *rest = list[0] != '\0' ? list : NULL; rest != NULL; user->group_count++) {
        user->groups = resize(user->groups, user->group_count + 1, sizeof *user->groups);
        if (!group_parse_in(user->accounts, strsep(&rest, ","), &user->groups[user->group_count],
                            error))
            return false;
    }
    return true;
}

static bool choose_viewpoint(const struct settings *settings, struct user_caches *caches,
                             struct check_request *request, struct error *error)
{
    const struct setting *root = find_setting(settings, OPTION_ROOT);
    const struct setting *process = find_setting(settings, OPTION_PID);
    for (size_t i = 0; i < settings->count; i++) {
        const size_t option = settings->items[i].option;
        if (option < OPTION_ALL_BUT || option > OPTION_PID)
            continue;
        /* Letting the last one win would leave a user or a place unchecked without a word. */
        if (find_setting(settings, option) != &settings->items[i])
            return fail(error, ERROR_USAGE, 0, "--%s can be given only once", specs[option].name);
        if (process != NULL && option != OPTION_PID && option != OPTION_ALL_BUT)
            return fail(error, ERROR_USAGE, 0, "--pid excludes --%s: the process has its own",
                        specs[option].name);
    }
    long long pid = 0;
    if (process != NULL && (!parse_number(process->value, INT_MAX, &pid) || pid == 0))
        return fail(error, ERROR_USAGE, 0, "bad --pid '%s': use the number of one process",
                    process->value);
    request->user_cache =
        user_cache_open(caches, root != NULL ? root->value : NULL, (pid_t)pid, error);
    return request->user_cache != NULL;
}

static bool choose_user(const struct settings *settings, struct check_request *request,
                        struct error *error)
{
    const struct user *caller = &request->user_cache->view.user;
    const struct setting *user = find_setting(settings, OPTION_USER);
    const struct setting *groups = find_setting(settings, OPTION_GROUPS);
    if (user == NULL) {
        request->user = user_copy(caller);
        request->user_name = user_name_in(caller->accounts, caller->uid);
    } else if (!user_parse(caller, user->value, &request->user, &request->user_name, error)) {
        return false;
    }
    request->user_is_caller = user == NULL && groups == NULL && request->user_cache->view.pid == 0;
    return groups == NULL || replace_groups(groups->value, &request->user, error);
}

/* Its index, or KEYWORD_COUNT. */
static size_t find_keyword(const char *name, size_t length)
{
    size_t option = 0;
    while (option < KEYWORD_COUNT && (strncasecmp(specs[option].name, name, length) != 0 ||
                                      specs[option].name[length] != '\0'))
        option++;
    return option;
}

static bool read_keyword(struct policy_keyword keyword, struct settings *settings,
                         struct error *error)
{
    const size_t option = find_keyword(keyword.name, strlen(keyword.name));
    if (option == KEYWORD_COUNT) {
        const struct option_spec *nearest =
            options_nearest((struct option_table){specs, KEYWORD_COUNT}, keyword.name);
        if (nearest != NULL)
            return fail(error, ERROR_USAGE, 0, "unknown keyword '%s'; did you mean '%s'?",
                        keyword.name, nearest->name);
        return fail(error, ERROR_USAGE, 0, "unknown keyword '%s'%s", keyword.name,
                    settings->count == 0 ? "; a path with spaces needs double quotes" : "");
    }
    const struct option_spec *spec = &specs[option];
    if (keyword.value == NULL && spec->value != NULL)
        return fail(error, ERROR_USAGE, 0, "'%s' needs a value: %s=%s", spec->name, spec->name,
                    spec->value);
    if (keyword.value != NULL && spec->value == NULL)
        return fail(error, ERROR_USAGE, 0, "'%s' takes no value", spec->name);
    add_setting(settings, (struct setting){option, keyword.value});
    return true;
}

static bool read_keywords(const struct policy_line *line, struct settings *settings,
                          struct error *error)
{
    const size_t length = strcspn(line->path, "=");
    if (!line->quoted && line->path[length] == '=' &&
        find_keyword(line->path, length) < KEYWORD_COUNT)
        return fail(error, ERROR_USAGE, 0, "the line must start with a path, not '%s'", line->path);
    for (size_t i = 0; i < line->keyword_count; i++)
        if (!read_keyword(line->keywords[i], settings, error))
            return false;
    return true;
}

bool check_options_request(const struct check_options *options, const struct policy_line *line,
                           struct user_caches *caches, struct check_request *request,
                           struct error *error)
{
    AUTO(settings_release) struct settings own = {0};
    if (line != NULL && !read_keywords(line, &own, error))
        return false;

    AUTO(settings_release) struct settings all = {0};
    for (size_t i = 0; i < options->settings.count; i++)
        if (find_setting(&own, options->settings.items[i].option) == NULL)
            add_setting(&all, options->settings.items[i]);
    for (size_t i = 0; i < own.count; i++)
        add_setting(&all, own.items[i]);

    if (!choose_viewpoint(&all, caches, request, error) || !choose_user(&all, request, error))
        return false;
    for (size_t i = 0; i < all.count; i++)
        if (!apply(all.items[i], request, error))
            return false;
    request->implied = request->question_count == 0;
    if (request->implied) {
        ask_need(request, ASK_NEED, NEED_READ);
        ask_need(request, ASK_NEED, NEED_WRITE);
    }
    return refuse_idle(&own, &all, error);
}
