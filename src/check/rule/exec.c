#include "check/rule/rules.h"

#include "access/explain.h"
#include "base/fd.h"
#include "base/text.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum program_kind {
    PROGRAM_UNREADABLE,
    PROGRAM_NONE, /* the kernel has no way to start it */
    PROGRAM_SCRIPT,
    PROGRAM_ELF,
};

/* What execve(2) finds at the start of a file. Whether it suits this processor is not asked. */
struct program {
    enum program_kind kind;
    char *interpreter;    /* or NULL: a static program has none */
    bool carriage_return; /* the #! line has one at its end, or in the interpreter's name */
    const char *flaw;     /* for PROGRAM_NONE, what follows the file's name in a sentence */
};

enum {
    START_SIZE = 256, /* as much as the kernel reads */
    LARGEST_TABLE = 64 * 1024,
};

static struct program flawed(const char *flaw)
{
    return (struct program){.kind = PROGRAM_NONE, .flaw = flaw};
}

static struct program read_script(const char *start)
{
    const char *name = start + 2 + strspn(start + 2, " \t");
    const size_t length = strcspn(name, " \t\n");
    if (length == 0)
        return flawed("has a #! line that names no interpreter");
    if (name + length == start + START_SIZE)
        return flawed("has a #! line that is too long");
    const char *end = strchrnul(name, '\n');
    while (end[-1] == ' ' || end[-1] == '\t')
        end--;
    return (struct program){
        .kind = PROGRAM_SCRIPT,
        .interpreter = text_format("%.*s", (int)length, name),
        .carriage_return = end[-1] == '\r' || memchr(name, '\r', length) != NULL,
    };
}

/* An image may be for a machine with another width and byte order. */
struct layout {
    bool wide, big_endian;
};

static uint64_t number_at(struct layout layout, const char *bytes, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << CHAR_BIT | (unsigned char)bytes[layout.big_endian ? i : size - 1 - i];
    return number;
}

#define FIELD_AS(layout, bytes, type, field) \
    number_at(layout, (bytes) + offsetof(type, field), sizeof((type){0}.field))
#define FIELD(layout, bytes, type, field)                         \
    ((layout).wide ? FIELD_AS(layout, bytes, Elf64_##type, field) \
                   : FIELD_AS(layout, bytes, Elf32_##type, field))

/* NULL if the part is empty, larger than `largest`, or unreadable. */
static char *read_part(int fd, uint64_t offset, uint64_t size, size_t largest)
{
    if (size == 0 || size > largest || offset > (uint64_t)INT64_MAX - largest)
        return NULL;
    AUTO_FREE char *part = resize(NULL, (size_t)size, 1);
    return fd_read_exactly(fd, part, (size_t)size, (off_t)offset) == 0 ? TAKE(part) : NULL;
}

static struct program read_elf(int fd, const char *header)
{
    static const char damaged[] = "is a damaged ELF file";
    const struct layout layout = {header[EI_CLASS] == ELFCLASS64, header[EI_DATA] == ELFDATA2MSB};
    const uint64_t type = FIELD(layout, header, Ehdr, e_type);
    if (type != ET_EXEC && type != ET_DYN)
        return flawed("is an ELF file, but not a program");

    const size_t entry_size = layout.wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    const size_t count = (size_t)FIELD(layout, header, Ehdr, e_phnum);
    AUTO_FREE char *table =
        read_part(fd, FIELD(layout, header, Ehdr, e_phoff), count * entry_size, LARGEST_TABLE);
    if (table == NULL || FIELD(layout, header, Ehdr, e_phentsize) != entry_size)
        return flawed(damaged);
    for (const char *entry = table; entry < table + count * entry_size; entry += entry_size) {
        if (FIELD(layout, entry, Phdr, p_type) != PT_INTERP)
            continue;
        const uint64_t size = FIELD(layout, entry, Phdr, p_filesz);
        AUTO_FREE char *path = read_part(fd, FIELD(layout, entry, Phdr, p_offset), size, PATH_MAX);
        if (path == NULL || size < 2 || path[size - 1] != '\0')
            return flawed(damaged);
        return (struct program){.kind = PROGRAM_ELF, .interpreter = TAKE(path)};
    }
    return (struct program){.kind = PROGRAM_ELF};
}

/* `fd` is open for reading, or negative. */
static struct program program_read(int fd)
{
    char start[START_SIZE + 1] = {0};
    if (fd < 0 || fd_read_at(fd, start, START_SIZE, 0) < 0)
        return (struct program){.kind = PROGRAM_UNREADABLE};
    if (text_starts_with(start, "#!"))
        return read_script(start);
    if (text_starts_with(start, ELFMAG))
        return read_elf(fd, start);
    if (text_starts_with(start, BYTE_ORDER_MARK "#!"))
        return flawed("has a byte order mark before its #!");
    if (text_starts_with(start, "\xff\xfe#") || memcmp(start, "\xfe\xff\0#", 4) == 0)
        return flawed("is in UTF-16, which hides its #!");
    return flawed("does not start with #!, and is no ELF program");
}

static void program_release(struct program *program)
{
    free(program->interpreter);
}

/* The way from a file to the program that the kernel really starts. */
struct chain {
    const struct subject *subject;
    struct check_result *result;
    const struct walk *file; /* the one reached so far */
    size_t length;           /* the interpreters among them */
    const struct object *scripts[MAX_INTERPRETERS];
    size_t script_count;
    int stopped_by;
};

/* Takes over `cause`, and keeps it if the result has none yet. */
static void add_blocker(struct chain *chain, struct blocker blocker, char *cause)
{
    AUTO_FREE char *text = cause;
    verdict_block(&chain->result->verdict, blocker);
    if (chain->result->cause == NULL)
        chain->result->cause = TAKE(text);
}

static void refuse(struct chain *chain, const struct object *object, int errnum, char *cause)
{
    add_blocker(chain, (struct blocker){object, RULE_INTERPRETER, 0, 0, errnum, false}, cause);
}

/* Adds what is known about one file of the chain. */
static void merge_verdict(struct chain *chain, const struct object *file, const struct verdict *own)
{
    if (own->blocker_count > 0 && file != &chain->subject->walk->target) {
        AUTO_FREE char *why = explain_blocker(&own->blockers[0]);
        add_blocker(chain,
                    (struct blocker){file, RULE_INTERPRETER, 0, 0, own->blockers[0].errnum, true},
                    text_format("its interpreter %s is refused: the user %s", file->path, why));
    }
    for (size_t i = 0; i < own->blocker_count; i++)
        verdict_block(&chain->result->verdict, own->blockers[i]);
    if (own->doubt != DOUBT_NONE)
        verdict_doubt(&chain->result->verdict, own->doubt, own->doubted);
}

static struct program read_current(struct chain *chain)
{
    const struct object *file = &chain->file->target;
    const bool stored = file->mount.kind == MOUNT_LOCAL || file->mount.kind == MOUNT_REMOTE;
    AUTO_CLOSE int fd = stored ? reopen_file(chain->file->fd) : -1;
    const struct program program = program_read(fd);
    if (program.kind == PROGRAM_UNREADABLE)
        verdict_doubt(&chain->result->verdict, DOUBT_PROGRAM, file);
    return program;
}

static struct walk *add_walk(struct chain *chain, const char *path)
{
    struct check_result *result = chain->result;
    if (result->interpreters == NULL) {
        result->interpreters = resize(NULL, MAX_INTERPRETERS, sizeof *result->interpreters);
        for (size_t i = 0; i < MAX_INTERPRETERS; i++)
            result->interpreters[i] = WALK_INIT;
    }
    struct walk *walk = &result->interpreters[chain->length++];
    *walk =
        walk_path(path, (struct walk_options){.read_acls = true, .root = chain->file->target.root});
    overlay_apply_walk(chain->subject->overlay, walk);
    return walk;
}

/* Goes on to an interpreter. Returns whether it is a file that can be looked into. */
static bool advance(struct chain *chain, const char *path)
{
    const struct subject *subject = chain->subject;
    const struct walk *walk = chain->file = add_walk(chain, path);
    AUTO(verdict_release) struct verdict own = {0};
    may_reach(subject->user, walk, 0, subject->protections, &own);
    if (walk->end == WALK_FOUND)
        may_execute(subject->user, &walk->target, &own);
    merge_verdict(chain, &walk->target, &own);

    if (walk->errnum == EACCES) {
        result_note_hidden(chain->result, walk);
        chain->stopped_by = EACCES;
    } else if (walk->errnum == ENOENT) {
        refuse(chain, &walk->target, ENOENT,
               text_format("its interpreter %s does not exist", path));
    } else if (walk->errnum != 0) {
        refuse(chain, &walk->target, walk->errnum,
               text_format("its interpreter %s is not found: %s", path, strerror(walk->errnum)));
    }
    return walk->end == WALK_FOUND && S_ISREG(walk->target.node.mode);
}

/* The loader of an ELF program must be ELF itself, and gets no interpreter of its own. */
static void add_loader(struct chain *chain, const char *path)
{
    if (!advance(chain, path))
        return;
    AUTO(program_release) struct program loader = read_current(chain);
    const struct object *file = &chain->file->target;
    enum {
        HEADER_SIZE = 64
    };
    if (loader.kind != PROGRAM_ELF && loader.kind != PROGRAM_UNREADABLE)
        refuse(chain, file, file->node.size < HEADER_SIZE ? EIO : ELIBBAD,
               text_format("its interpreter %s is no ELF program", path));
}

/* If the carriage return ends an argument, execve(2) succeeds and the interpreter fails. */
static void refuse_carriage_return(struct chain *chain, const char *interpreter)
{
    const struct subject *subject = chain->subject;
    const struct object *file = &chain->file->target;
    const struct walk *walk = add_walk(chain, interpreter);
    AUTO(verdict_release) struct verdict way = {0};
    may_reach(subject->user, walk, 0, subject->protections, &way);
    const char *slash = strrchr(interpreter, '/');
    const bool is_env = strcmp(slash != NULL ? slash + 1 : interpreter, "env") == 0;
    const int errnum = way.blocker_count > 0 ? way.blockers[0].errnum
                       : is_env              ? ENOENT
                                             : walk->errnum;
    refuse(chain, file, errnum,
           text_format(
               "the #! line of %s ends in a carriage return: save it with LF line ends, not CRLF",
               file->path));
}

/* Returns whether the chain goes on. */
static bool follow(struct chain *chain)
{
    const struct object *file = &chain->file->target;
    if (chain->length == MAX_INTERPRETERS) {
        refuse(chain, file, ELOOP, copy_string("too many of its interpreters are scripts"));
        return false;
    }
    AUTO(program_release) struct program program = read_current(chain);
    if (program.kind == PROGRAM_NONE)
        refuse(chain, file, ENOEXEC, text_format("%s %s", file->path, program.flaw));
    if (program.interpreter == NULL)
        return false;
    if (program.kind == PROGRAM_ELF)
        add_loader(chain, program.interpreter);
    else if (program.carriage_return)
        refuse_carriage_return(chain, program.interpreter);
    if (program.kind != PROGRAM_SCRIPT || program.carriage_return)
        return false;
    chain->scripts[chain->script_count++] = file;
    return advance(chain, program.interpreter);
}

int may_run(const struct subject *subject, struct check_result *result)
{
    struct chain chain = {.subject = subject, .result = result, .file = subject->walk};
    may_execute(subject->user, &subject->walk->target, &result->verdict);
    if (!S_ISREG(subject->walk->target.node.mode))
        return 0;
    while (follow(&chain))
        continue;

    /* The interpreter opens its script after execve(2), so these blockers come last. */
    for (size_t i = 0; i < chain.script_count; i++) {
        AUTO(verdict_release) struct verdict own = {0};
        may_access(subject->user, chain.scripts[i], R_OK, &own);
        merge_verdict(&chain, chain.scripts[i], &own);
    }
    return chain.stopped_by;
}

/* The interpreter of a script opens it with the user's own rights. */
void may_exec(const struct user *user, const struct walk *walk, struct verdict *verdict)
{
    const struct object *file = &walk->target;
    may_execute(user, file, verdict);
    AUTO(verdict_release) struct verdict reading = {0};
    may_access(user, file, R_OK, &reading);
    if (!S_ISREG(file->node.mode) || verdict_allows(&reading))
        return;

    char start[2] = {0};
    AUTO_CLOSE int fd = file->mount.kind == MOUNT_LOCAL ? reopen_file(walk->fd) : -1;
    if (fd < 0 || fd_read_at(fd, start, sizeof start, 0) < 0)
        verdict_doubt(verdict, DOUBT_SCRIPT, file);
    else if (memcmp(start, "#!", sizeof start) == 0)
        may_access(user, file, R_OK, verdict);
}
