#include "cli/check_options.h"

#include "base/mode.h"
#include "base/parse.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

static bool read_source(struct argument argument, void *options, UNUSED struct error *error)
{
    add_source(options, (enum source_kind)argument.option->constant, argument.value);
    return true;
}

static bool read_report(struct argument argument, void *options, struct error *error)
{
    const char *path = strchrnul(argument.value, ':');
    AUTO_FREE char *name = text_format("%.*s", (int)(path - argument.value), argument.value);
    if (*path++ == '\0' || *path == '\0' || strcmp(path, "-") == 0)
        return option_reject(argument, "FORMAT:FILE, such as junit:checks.xml", error);
    enum format format = FORMAT_JSON;
    if (!read_choice((struct argument){argument.option, name}, &format, error))
        return false;
    add_destination(options, (struct destination){format, path});
    return true;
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

static struct question question_of(const struct option_spec *option)
{
    return question_for((enum question_kind)option->constant, option->name);
}

/* Takes the next word of a comma-separated list, and finds it among the choices in any case. */
static bool next_choice(const struct option_spec *option, char **rest, unsigned *index,
                        struct error *error)
{
    char *word = strsep(rest, ",");
    text_lower(word);
    return read_choice((struct argument){option, word}, index, error);
}

static bool ask(struct argument argument, void *request, UNUSED struct error *error)
{
    request_ask(request, question_of(argument.option));
    return true;
}

static bool ask_needs(struct argument argument, void *request, struct error *error)
{
    AUTO_FREE char *list = copy_string(argument.value);
    for (char *rest = list; rest != NULL;) {
        unsigned need = 0;
        if (!next_choice(argument.option, &rest, &need, error))
            return false;
        ask_need(request, (enum question_kind)argument.option->constant, (enum need)need);
    }
    return true;
}

static bool ask_type(struct argument argument, void *request, struct error *error)
{
    struct question question = question_of(argument.option);
    AUTO_FREE char *word = copy_string(argument.value);
    text_lower(word);
    if (!read_choice((struct argument){argument.option, word}, &question.type, error))
        return false;
    request_ask(request, question);
    return true;
}

static bool read_types(struct argument argument, void *field, struct error *error)
{
    AUTO_FREE char *list = copy_string(argument.value);
    for (char *rest = list; rest != NULL;) {
        unsigned type = 0;
        if (!next_choice(argument.option, &rest, &type, error))
            return false;
        if (type == TYPE_SYMLINK)
            return fail(error, ERROR_USAGE, 0, "bad --%s 'symlink': --recursive skips links",
                        argument.option->name);
        *(unsigned *)field |= 1U << type;
    }
    return true;
}

static bool ask_mode(struct argument argument, void *request, struct error *error)
{
    struct question question = question_of(argument.option);
    const mode_t base = question.kind == ASK_MAX_MODE ? ALLPERMS : 0;
    /* Try the form of ls(1) first: "-rwxr-xr-x" is also a valid symbolic mode, but is never meant
     * as one. */
    if (parse_ls_mode(argument.value, &question.file_mode))
        question.directory_mode = question.file_mode;
    else if (!parse_mode(argument.value, S_IFREG | base, 0, &question.file_mode) ||
             !parse_mode(argument.value, S_IFDIR | base, 0, &question.directory_mode))
        return option_reject(argument, "a mode such as 0640, rw-r----- or u=rw,g=r,o=", error);
    request_ask(request, question);
    return true;
}

static bool parse_owners(const struct accounts *accounts, const char *value, struct owners *owners,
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

static bool read_exempt(struct argument argument, void *field, struct error *error)
{
    struct check_request *request = field;
    const char *value = request->all_but = argument.value;
    if (value[0] != '\0' && !parse_owners(request->user.accounts, value, &request->exempt, error))
        return false;
    for (size_t i = 0; i < request->exempt.count; i++)
        if (request->exempt.items[i].uid != NO_UID && request->exempt.items[i].gid != NO_GID)
            return fail(error, ERROR_USAGE, 0,
                        "bad --all-but '%s': name users and groups apart, as in app,:staff", value);
    return true;
}

static bool ask_owner(struct argument argument, void *field, struct error *error)
{
    struct check_request *request = field;
    struct question question = question_of(argument.option);
    const bool valid =
        parse_owners(request->user.accounts, argument.value, &question.owners, error);
    request_ask(request, question);
    return valid;
}

static bool read_label(struct argument argument, void *field, UNUSED struct error *error)
{
    *(const char **)field = argument.value[0] != '\0' ? argument.value : NULL;
    return true;
}

/*
 * An option that is PER_PART is also a keyword of policies, and is read into each check_request,
 * after the request's --root or --pid has decided what names mean. The others are read into
 * check_options.
 */
#define ASK(reader, kind) .read = (reader), .constant = (kind), .flags = PER_PART | REPEATABLE
#define RULE(reader, member) OPTION_FIELD(reader, struct check_request, member)
#define RUN(reader, member) OPTION_FIELD(reader, struct check_options, member)

static const struct option_spec specs[] = {
    {"need", 0, "LIST", "what the user must be able to do", .heading = "Access",
     ASK(ask_needs, ASK_NEED), .words = need_names},
    {"deny", 0, "LIST", "what the user must not be able to do", ASK(ask_needs, ASK_DENY),
     .words = need_names},
    {"all-but", 0, "WHO", "deny it to all but root and these users and :groups",
     .read = read_exempt, .flags = PER_PART | ONCE, .needs = "deny"},
    {"user", 'u', "USER[:GROUP]", "whom to ask about (default: you)", .flags = PER_PART | ONCE},
    {"groups", 0, "LIST", "that user's supplementary groups", .flags = PER_PART | ONCE},
    {"root", 0, "DIR", "judge an unpacked image from inside", .flags = PER_PART | ONCE},
    {"pid", 0, "PID", "ask about a running process, with its mounts", .flags = PER_PART | ONCE},

    {"type", 0, "TYPE", "file, directory, symlink, fifo, socket or device", .heading = "Assertions",
     ASK(ask_type, ASK_TYPE), .words = file_type_names},
    {"owner", 0, "USER[:GROUP]", "it has this owner, or one in a list", ASK(ask_owner, ASK_OWNER),
     .guesses = "chown group uid gid"},
    {"known-owner", 0, NULL, "its uid and gid are in the user database", ASK(ask, ASK_KNOWN_OWNER)},
    {"mode", 0, "MODE", "it has exactly this mode", ASK(ask_mode, ASK_MODE),
     .guesses = "chmod perm perms permissions"},
    {"max-mode", 0, "MODE", "it has no bit beyond these (0640, o-w)", ASK(ask_mode, ASK_MAX_MODE)},
    {"min-mode", 0, "MODE", "it has all these bits (0400, u+x)", ASK(ask_mode, ASK_MIN_MODE)},
    {"sticky", 0, NULL, "a directory that all can write is sticky", ASK(ask, ASK_STICKY)},
    {"no-capabilities", 0, NULL, "it has no file capabilities", ASK(ask, ASK_NO_CAPABILITIES),
     .guesses = "caps nocaps no-caps"},
    {"secure", 0, NULL, "only root, the user and --owner can change it", ASK(ask, ASK_SECURE)},
    {"absent", 0, NULL, "nothing has this name", ASK(ask, ASK_ABSENT)},

    {"optional", 0, NULL, "a missing path is ok", .heading = "Rules", RULE(read_flag, optional),
     .flags = PER_PART},
    {"require-match", 0, NULL, "to select nothing is an error", RULE(read_flag, require_match),
     .flags = PER_PART},
    {"label", 0, "TEXT", "name the rule in every format", RULE(read_label, label),
     .flags = PER_PART},

    {"recursive", 'R', NULL, "also all that lies below, but for links", .heading = "Trees",
     RULE(read_flag, recursive), .flags = PER_PART},
    {"one-file-system", 0, NULL, "enter no other file system", RULE(read_flag, one_file_system),
     .flags = PER_PART, .needs = "recursive"},
    {"include", 0, "GLOB", "check only what matches", RULE(read_pattern, include),
     .flags = PER_PART | REPEATABLE, .needs = "recursive"},
    {"exclude", 0, "GLOB", "neither check nor enter what matches", RULE(read_pattern, exclude),
     .flags = PER_PART | REPEATABLE, .needs = "recursive"},
    {"only-type", 0, "TYPE", "check only this type", RULE(read_types, only_types),
     .words = file_type_names, .flags = PER_PART | REPEATABLE, .needs = "recursive"},
    {"all", 0, NULL, "list what is ok too", RUN(read_flag, all)},

    {"paths-from", 0, "FILE", "read paths, one a line; - is stdin", .heading = "Input",
     .read = read_source, .constant = SOURCE_LIST, .flags = REPEATABLE},
    {"null", '0', NULL, "those paths end in NUL instead", RUN(read_flag, null_separated)},
    {"policy", 0, "FILE", "read lines of PATH KEYWORD[=VALUE]...", .read = read_source,
     .constant = SOURCE_POLICY, .flags = REPEATABLE},

    {"format", 0, "FORMAT", "json (default), jsonl, text, github, junit or sh", .heading = "Output",
     RUN(read_choice, format), .words = format_names},
    {"json", 0, NULL, "the same as --format=json", RUN(read_constant, format),
     .constant = FORMAT_JSON},
    {"report", 0, "FORMAT:FILE", "also write this format to FILE", .read = read_report,
     .words = format_names, .flags = REPEATABLE},
    {"quiet", 'q', NULL, "in text, leave out what is ok", RUN(read_flag, quiet)},
    {"strict", 0, NULL, "warnings fail too", RUN(read_flag, strict)},
    {"help", 'h', NULL, "show this help", RUN(read_flag, help)},
    {"version", 'V', NULL, "show the version", RUN(read_flag, version)},
};
OPTION_TABLE(table, specs);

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
                "mkdir (-p, and write there), chmod, connect, save (safewrite PATH would succeed)\n"
                "and sqlite. If nothing is asked, they are read and write.\n"
                "Exit status: 0 no error, 1 a check failed, 2 bad usage or policy, or no memory.\n",
                stream);
}

static void add_setting(struct settings *settings, struct argument setting)
{
    settings->items = grow(settings->items, settings->count, sizeof setting);
    settings->items[settings->count++] = setting;
    settings->given |= option_bit(table, setting.option);
}

static void settings_release(struct settings *settings)
{
    free(settings->items);
}

/* The last setting of that option; its value is NULL if there is none. */
static struct argument find_setting(const struct settings *settings, const char *name)
{
    for (size_t i = settings->count; i > 0; i--)
        if (strcmp(settings->items[i - 1].option->name, name) == 0)
            return settings->items[i - 1];
    return (struct argument){0};
}

bool check_options_parse(char **arguments, struct check_options *options, struct error *error)
{
    struct scanner scanner = {.table = table, .next = arguments};
    add_destination(options, (struct destination){FORMAT_JSON, NULL});
    for (struct argument argument; scanner_next(&scanner, &argument, error);) {
        if (argument.option == NULL)
            add_source(options, SOURCE_PATH, argument.value);
        else if (argument.option->flags & PER_PART)
            add_setting(&options->settings, argument);
        else
            (void)option_read(argument, options, error);
    }
    options->destinations[0].format = options->format;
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
    /* A line of a policy may supply what an option needs. */
    const option_set given = options->settings.given;
    return counts[SOURCE_POLICY] > 0 || options_agree(table, given, given, error);
}

void check_options_release(struct check_options *options)
{
    settings_release(&options->settings);
    free(options->sources);
    free(options->destinations);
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

/* Refuses a repeated option that may come only ONCE, and any that --pid overrules. */
static bool check_settings(const struct settings *settings, struct error *error)
{
    const bool has_pid = settings->given & options_named(table, "pid");
    const option_set overruled = has_pid ? options_named(table, "user groups root") : 0;
    for (size_t i = 0; i < settings->count; i++) {
        const struct option_spec *option = settings->items[i].option;
        for (size_t j = i + 1; j < settings->count && (option->flags & ONCE); j++)
            if (settings->items[j].option == option)
                return fail(error, ERROR_USAGE, 0, "--%s can be given only once", option->name);
        if (overruled & option_bit(table, option))
            return fail(error, ERROR_USAGE, 0, "--pid excludes --%s: the process has its own",
                        option->name);
    }
    return true;
}

static bool choose_viewpoint(const struct settings *settings, struct user_caches *caches,
                             struct check_request *request, struct error *error)
{
    const struct argument process = find_setting(settings, "pid");
    long long pid = 0;
    if (process.value != NULL && (!parse_number(process.value, INT_MAX, &pid) || pid == 0))
        return option_reject(process, "the number of one process", error);
    request->user_cache =
        user_cache_open(caches, find_setting(settings, "root").value, (pid_t)pid, error);
    return request->user_cache != NULL;
}

static bool choose_user(const struct settings *settings, struct check_request *request,
                        struct error *error)
{
    const struct user *caller = &request->user_cache->view.user;
    const char *user = find_setting(settings, "user").value;
    const char *groups = find_setting(settings, "groups").value;
    if (user == NULL) {
        request->user = user_copy(caller);
        request->user_name = user_name_in(caller->accounts, caller->uid);
    } else if (!user_parse(caller, user, &request->user, &request->user_name, error)) {
        return false;
    }
    request->user_is_caller = user == NULL && groups == NULL && request->user_cache->view.pid == 0;
    return groups == NULL || replace_groups(groups, &request->user, error);
}

/* In any letter case. NULL if there is none. */
static const struct option_spec *find_keyword(const char *name, size_t length)
{
    for (const struct option_spec *spec = specs; spec < specs + table.count; spec++)
        if ((spec->flags & PER_PART) && strncasecmp(spec->name, name, length) == 0 &&
            spec->name[length] == '\0')
            return spec;
    return NULL;
}

/* Whether the first keyword looks like the rest of a path that has a space in it. */
static bool may_continue_path(const struct policy_line *line, bool is_like_keyword)
{
    const struct policy_keyword *first = &line->keywords[0];
    struct node node;
    return !line->quoted && first->value == NULL &&
           (strpbrk(first->name, "/.") != NULL || (!is_like_keyword && line->pattern == NULL &&
                                                   node_at(AT_FDCWD, line->path, &node) < 0));
}

static bool fail_unknown_keyword(const struct policy_line *line, size_t index, struct error *error)
{
    const char *name = line->keywords[index].name;
    const bool is_close = options_nearest(table, PER_PART, name, NEAREST_IF_CLOSE) != NULL;
    if (index == 0 && may_continue_path(line, is_close))
        return fail(error, ERROR_USAGE, 0,
                    "unknown keyword '%s'; a path with spaces needs double quotes", name);
    return fail(
        error, ERROR_USAGE, 0, "unknown keyword '%s'; did you mean '%s'?", name,
        options_nearest(table, PER_PART, name, is_close ? NEAREST_IF_CLOSE : NEAREST_OF_ALL)->name);
}

static bool read_keyword(const struct policy_line *line, size_t index, struct settings *settings,
                         struct error *error)
{
    const struct policy_keyword keyword = line->keywords[index];
    const struct option_spec *spec = find_keyword(keyword.name, strlen(keyword.name));
    if (spec == NULL)
        return fail_unknown_keyword(line, index, error);
    if (keyword.value == NULL && spec->value != NULL)
        return fail(error, ERROR_USAGE, 0, "'%s' needs a value: %s=%s", spec->name, spec->name,
                    spec->value);
    if (keyword.value != NULL && spec->value == NULL)
        return fail(error, ERROR_USAGE, 0, "'%s' takes no value", spec->name);
    add_setting(settings, (struct argument){spec, keyword.value});
    return true;
}

static bool read_keywords(const struct policy_line *line, struct settings *settings,
                          struct error *error)
{
    const size_t length = strcspn(line->path, "=");
    if (!line->quoted && line->path[length] == '=' && find_keyword(line->path, length) != NULL)
        return fail(error, ERROR_USAGE, 0, "the line must start with a path, not '%s'", line->path);
    for (size_t i = 0; i < line->keyword_count; i++)
        if (!read_keyword(line, i, settings, error))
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
        if (!(own.given & option_bit(table, options->settings.items[i].option)))
            add_setting(&all, options->settings.items[i]);
    for (size_t i = 0; i < own.count; i++)
        add_setting(&all, own.items[i]);

    if (!check_settings(&all, error) || !choose_viewpoint(&all, caches, request, error) ||
        !choose_user(&all, request, error))
        return false;
    for (size_t i = 0; i < all.count; i++)
        if (!option_read(all.items[i], request, error))
            return false;
    request->implied = request->question_count == 0;
    if (request->implied) {
        ask_need(request, ASK_NEED, NEED_READ);
        ask_need(request, ASK_NEED, NEED_WRITE);
    }
    return options_agree(table, own.given, all.given, error);
}
