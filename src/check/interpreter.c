#include "check/interpreter.h"

#include "access/explain.h"
#include "base/fd.h"
#include "base/text.h"
#include "check/overhaul.h"
#include "check/program.h"

#include <errno.h>
#include <string.h>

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

/* Takes over `cause`. The first one stands. */
static void blame(struct chain *chain, struct blocker blocker, char *cause)
{
    AUTO_FREE char *text = cause;
    verdict_block(&chain->result->verdict, blocker);
    if (chain->result->cause == NULL)
        chain->result->cause = TAKE(text);
}

static void refuse(struct chain *chain, const struct object *object, int errnum, char *cause)
{
    blame(chain, (struct blocker){object, RULE_INTERPRETER, 0, 0, errnum, false}, cause);
}

/* Adds what is known about one file of the chain. */
static void absorb(struct chain *chain, const struct object *file, const struct verdict *own)
{
    if (own->blocker_count > 0 && file != &chain->subject->walk->target) {
        AUTO_FREE char *why = explain_blocker(&own->blockers[0]);
        blame(chain, (struct blocker){file, RULE_INTERPRETER, 0, 0, own->blockers[0].errnum, true},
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
    overhaul_pretend_walk(chain->subject->overhaul, walk);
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
    absorb(chain, &walk->target, &own);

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

/* In an argument, the carriage return is left for the interpreter to fail on. */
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

    /* Only now does the program that was started open its script. */
    for (size_t i = 0; i < chain.script_count; i++) {
        AUTO(verdict_release) struct verdict own = {0};
        may_access(subject->user, chain.scripts[i], R_OK, &own);
        absorb(&chain, chain.scripts[i], &own);
    }
    return chain.stopped_by;
}
