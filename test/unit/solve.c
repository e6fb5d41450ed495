/* The fix solver, against the sections on fixes, repairs and scripts in docs/checkperm.md. */
#include "inode.h"

#include "check/fix/solve.h"

#include <errno.h>

/* Each user is in the group of the same number, and in no other. */
#define USER(id) .user = {.uid = (id), .gid = (id)}
#define OWNERS(...) \
    .owners = {(struct owner[]){__VA_ARGS__}, COUNT_OF(((struct owner[]){__VA_ARGS__}))}

#define GRANT(id, wanted) CONSTRAINT_GRANT, USER(id), .rights = (wanted)
#define DENY(id, right) CONSTRAINT_DENY, USER(id), .rights = (right)
#define MIN_MODE(mode) CONSTRAINT_MODE, .required = (mode)
#define MAX_MODE(mode) CONSTRAINT_MODE, .forbidden = ALLPERMS & ~(mode)
#define OWNER(...) CONSTRAINT_OWNER, OWNERS(__VA_ARGS__), .asserted = true
#define TRUSTED(...) CONSTRAINT_OWNER, OWNERS(__VA_ARGS__)
#define NO_WRITERS_BUT(id) CONSTRAINT_NO_WRITERS, OWNERS({id, NO_GID})
#define STICKY .kind = CONSTRAINT_STICKY
#define CONSTRAINTS(...)                                \
    .constraints = {(struct constraint[]){__VA_ARGS__}, \
                    COUNT_OF(((struct constraint[]){__VA_ARGS__}))}

static const char none[] = "no change was found";

struct row {
    const char *name, *from, *to;
    struct constraints constraints;
    struct protections protections;
};

static const struct row grants[] = {
    {"already met", "file 644 0:0", "file 644 0:0", CONSTRAINTS({GRANT(10, R_OK)})},
    {"the owner gets a chmod", "file 044 10:0", "file 644 10:0",
     CONSTRAINTS({GRANT(10, R_OK | W_OK)})},
    {"others get an entry", "dir 700 0:0", "dir 710 0:0 u:10:x g::-",
     CONSTRAINTS({GRANT(10, X_OK)})},
    {"the entry keeps old rights", "file 640 0:10", "file 660 0:10 u:10:rw g::r",
     CONSTRAINTS({GRANT(10, W_OK)})},
    {"an entry is replaced", "file 640 0:0 u:10:r g::-", "file 660 0:0 u:10:rw g::-",
     CONSTRAINTS({GRANT(10, W_OK)})},
    {"entries are sorted", "file 600 0:0", "file 660 0:0 u:10:r u:20:w g::-",
     CONSTRAINTS({GRANT(20, W_OK)}, {GRANT(10, R_OK)})},
    {"a wider mask gives others nothing", "file 640 0:0 u:20:rw g::rwx g:30:rx",
     "file 660 0:0 u:10:w u:20:r g::r g:30:rx", CONSTRAINTS({GRANT(10, W_OK)})},
    {"names under an empty mask keep other's rights", "file 604 0:0 u:20:- g::- g:30:r",
     "file 664 0:0 u:10:rw g::-", CONSTRAINTS({GRANT(10, W_OK)})},
    {"they stay if other has none", "file 600 0:0 u:20:r g::-", "file 640 0:0 u:10:r u:20:- g::-",
     CONSTRAINTS({GRANT(10, R_OK)})},
    {"no ACLs there", "file 600 0:0 noacl", none, CONSTRAINTS({GRANT(10, R_OK)})},
    {"unreadable ACL", "file 600 0:0 acl?", none, CONSTRAINTS({GRANT(10, R_OK)})},
    {"ACL with an unmapped id", "file 640 0:0 u:-1:r g::-", none, CONSTRAINTS({GRANT(10, R_OK)})},
    {"a uid that the mount cannot store", "file 600 0:0 idmap", none,
     CONSTRAINTS({GRANT(20, R_OK)})},
    {"x in the mask would enable setgid", "file 2740 0:0", none, CONSTRAINTS({GRANT(10, X_OK)})},
    {"w in the mask would enable protected_regular", "dir 1755 0:0", none,
     CONSTRAINTS({GRANT(10, W_OK)}), .protections.regular = 2},
    {"but not at level 1", "dir 1755 0:0", "dir 1775 0:0 u:10:rwx g::rx",
     CONSTRAINTS({GRANT(10, W_OK)}), .protections.regular = 1},
    {"nor where anyone writes", "dir 1752 0:10", "dir 1772 0:10 u:10:rwx g::rx",
     CONSTRAINTS({GRANT(10, W_OK)}), .protections.regular = 2},
    {"w in the mask would enable protected_fifos", "dir 1755 0:0", none,
     CONSTRAINTS({GRANT(10, W_OK)}), .protections.fifos = 2},
};

static const struct row denials[] = {
    {"already met", "file 640 0:0", "file 640 0:0", CONSTRAINTS({DENY(10, R_OK)})},
    {"by other", "file 666 0:0", "file 664 0:0", CONSTRAINTS({DENY(10, W_OK)})},
    {"by group", "file 666 0:10", "file 646 0:10", CONSTRAINTS({DENY(10, W_OK)})},
    {"by two entries", "file 660 0:10 g::rw g:10:rw", "file 660 0:10 g::r g:10:r",
     CONSTRAINTS({DENY(10, W_OK)})},
    {"an owner could chmod", "file 000 10:20", "file 000 0:20", CONSTRAINTS({DENY(10, R_OK)})},
    {"root stays the owner", "file 600 0:0", none, CONSTRAINTS({DENY(0, R_OK)})},
    {"by a capability", "file 600 0:0", none,
     CONSTRAINTS({CONSTRAINT_DENY, .user = {.uid = 10, .capabilities = CAPABILITY(DAC_OVERRIDE)},
                  .rights = R_OK})},
    {"a required bit is overruled", "file 666 0:0", "file 666 0:0 u:10:r g::rw",
     CONSTRAINTS({DENY(10, W_OK)}, {MIN_MODE(0002)})},
    {"no entry names a stranger", "file 644 0:0", none,
     CONSTRAINTS({DENY(ANY_ID, R_OK)}, {MIN_MODE(0004)})},
};

static const struct row modes[] = {
    {"only the wrong bits", "file 4466 0:0", "file 644 0:0",
     CONSTRAINTS({MIN_MODE(0600)}, {MAX_MODE(0755)})},
    {"chmod changes the mask", "file 660 0:0 u:10:rw g::rw", "file 640 0:0 u:10:rw g::rw",
     CONSTRAINTS({MAX_MODE(0640)})},
    {"an empty mask would let a user in", "file 644 0:0 u:10:- g::r", none,
     CONSTRAINTS({MAX_MODE(0604)})},
    {"an empty mask that lets nobody in", "file 644 0:0 u:10:r g::-", "file 604 0:0 u:10:r g::-",
     CONSTRAINTS({MAX_MODE(0604)})},
    {"sticky", "dir 777 0:0", "dir 1777 0:0", CONSTRAINTS({STICKY})},
    {"sticky is not needed", "dir 775 0:0", "dir 775 0:0", CONSTRAINTS({STICKY})},
    {"sticky is forbidden", "dir 777 0:0", "dir 775 0:0", CONSTRAINTS({STICKY}, {MAX_MODE(0777)})},
    {"no writers", "dir 777 0:0", "dir 755 0:0", CONSTRAINTS({NO_WRITERS_BUT(10)})},
    {"a trusted writer stays", "file 666 0:0 u:10:rw u:20:rw g::rw g:10:w",
     "file 664 0:0 u:10:rw u:20:r g::r g:10:-", CONSTRAINTS({NO_WRITERS_BUT(10)})},
    {"the mask already stops writers", "file 644 0:0 u:20:rw g::r", "file 644 0:0 u:20:rw g::r",
     CONSTRAINTS({NO_WRITERS_BUT(10)})},
    {"chmod despite an unmapped id", "file 644 0:0 u:-1:r g::-", "file 640 0:0 u:-1:r g::-",
     CONSTRAINTS({MAX_MODE(0640)})},
};

static const struct row owners[] = {
    {"any listed one will do", "file 4755 20:20", "file 4755 20:20",
     CONSTRAINTS({OWNER({10, 10}, {20, 20})})},
    {"the first that keeps the user", "file 644 20:5", "file 644 20:30",
     CONSTRAINTS({OWNER({10, 10}, {20, 30})})},
    {"or else the first", "file 644 5:5", "file 644 10:10",
     CONSTRAINTS({OWNER({10, 10}, {20, 30})})},
    {"group alone", "file 644 5:5", "file 644 5:30", CONSTRAINTS({OWNER({NO_UID, 30})})},
    {"chown clears set-id", "file 6755 5:5", "file 755 10:5", CONSTRAINTS({OWNER({10, NO_GID})})},
    {"but not of a directory", "dir 2755 5:5", "dir 2755 5:10", CONSTRAINTS({OWNER({NO_UID, 10})})},
    {"set-id to asserted ids", "file 6755 5:5", "file 6755 10:20",
     CONSTRAINTS({OWNER({10, 20})}, {MIN_MODE(06000)})},
    {"setuid to a trusted id", "file 4755 5:5", none,
     CONSTRAINTS({TRUSTED({0, NO_GID})}, {MIN_MODE(04000)})},
    {"one that the mount cannot store", "file 644 5:5 idmap", none, CONSTRAINTS({OWNER({20, 5})})},
    {"setgid to a trusted id", "file 2755 5:5", none,
     CONSTRAINTS({TRUSTED({NO_UID, 0})}, {MIN_MODE(02000)})},
    {"a directory is no program", "dir 2755 5:5", "dir 2755 5:0",
     CONSTRAINTS({TRUSTED({NO_UID, 0})})},
};

static const struct row merges[] = {
    {"a grant makes up for a mode", "file 644 0:0", "file 640 0:0 u:10:r g::r",
     CONSTRAINTS({GRANT(10, R_OK)}, {MAX_MODE(0640)})},
    {"a grant makes up for a denial", "file 644 0:0", "file 640 0:0 u:10:r g::r",
     CONSTRAINTS({GRANT(10, R_OK)}, {DENY(20, R_OK)})},
    {"a grant sees the new owner", "file 400 0:0", "file 600 10:0",
     CONSTRAINTS({GRANT(10, W_OK)}, {OWNER({10, 0})})},
    {"the mask would break a mode", "file 600 0:0", none,
     CONSTRAINTS({GRANT(10, R_OK)}, {MAX_MODE(0600)})},
    {"opposite modes", "file 644 0:0", none, CONSTRAINTS({MIN_MODE(0040)}, {MAX_MODE(0600)})},
    {"opposite rights", "file 600 0:0", none, CONSTRAINTS({GRANT(10, R_OK)}, {DENY(10, R_OK)})},
    {"opposite owners", "file 600 0:0", none, CONSTRAINTS({OWNER({10, 10})}, {OWNER({20, 20})})},
    {"a later constraint undoes an earlier one", "dir 777 0:0", "dir 775 0:0 u:10:rwx g::rwx",
     CONSTRAINTS({GRANT(10, W_OK)}, {STICKY}, {MAX_MODE(0777)})},
};

/* A solution must also be stable: solving it again changes nothing. */
static void check(const void *data)
{
    const struct row *row = data;
    AUTO(object_release) struct object object = parse_inode(row->from);
    for (int round = 0; round < 2; round++) {
        struct object solution;
        if (!solve_inode(&object, &row->constraints, &row->protections, &solution)) {
            assert_string_equal(none, row->to);
            return;
        }
        object_release(&object);
        object = solution;
        AUTO_FREE char *text = format_inode(&object);
        assert_string_equal(text, row->to);
    }
}

#define NEED(rule) .question.kind = ASK_NEED, .code = CODE_DENIED, .blocker = (rule)
#define DENY_READ .question = {ASK_DENY, .need = NEED_READ}, .code = CODE_ALLOWED
#define INSECURE(rule) .question.kind = ASK_SECURE, .code = CODE_INSECURE, .blocker = (rule)
#define MISMATCH(...) .question = {__VA_ARGS__}, .code = CODE_MISMATCH

/* From a failed check of user 10 to its constraints, and on to their solution. */
static const struct failure_row {
    const char *name, *from, *to;
    struct question question;
    enum code code;
    enum rule blocker; /* refuses the w of a need for wx, or is the weak point of --secure */
    enum doubt doubt;
    int stopped_by;
    struct users allowed_users;
} failures[] = {
    {"need", "file 601 0:0", "file 631 0:0 u:10:wx g::-", NEED(RULE_MODE_OTHER)},
    {"need that two groups share", "dir 730 0:10 g::w g:10:x", "dir 730 0:10 u:10:wx g::w g:10:x",
     NEED(RULE_ACL_GROUP)},
    {"need that no mode can meet", "file 601 0:0", none, NEED(RULE_IMMUTABLE)},
    {"need in doubt", "file 601 0:0", none, NEED(RULE_MODE_OTHER), .doubt = DOUBT_FILE_SYSTEM},
    {"need that fails anyway", "dir 701 0:0", none, NEED(RULE_MODE_OTHER), .stopped_by = ENOENT},
    {"need, up to the first obstacle", "dir 501 10:0", "dir 701 10:0", NEED(RULE_MODE_OWNER),
     .doubt = DOUBT_HIDDEN, .stopped_by = EACCES},
    {"need of a possible script", "file 601 0:0", "file 671 0:0 u:10:rwx g::-",
     NEED(RULE_MODE_OTHER), .doubt = DOUBT_SCRIPT},
    {"deny to all but some", "file 644 0:20", "file 604 0:20", DENY_READ,
     .allowed_users = {&(struct user){.uid = 20, .gid = 20}, 1}},
    {"deny", "file 666 0:0", "file 662 0:0", DENY_READ},
    {"mode", "file 604 0:0", "file 640 0:0", MISMATCH(ASK_MODE, .file_mode = 0640)},
    {"max-mode", "file 604 0:0", "file 600 0:0", MISMATCH(ASK_MAX_MODE, .file_mode = 0640)},
    {"min-mode", "dir 604 0:0", "dir 754 0:0", MISMATCH(ASK_MIN_MODE, .directory_mode = 0750)},
    {"owner", "file 600 0:0", "file 600 5:6", MISMATCH(ASK_OWNER, OWNERS({5, 6}))},
    {"unknown user", "file 600 3999999999:0", "file 600 0:0", MISMATCH(.kind = ASK_KNOWN_OWNER)},
    {"unknown group", "file 600 0:3999999999", "file 600 0:0", MISMATCH(.kind = ASK_KNOWN_OWNER)},
    {"sticky", "dir 777 0:0", "dir 1777 0:0", MISMATCH(.kind = ASK_STICKY)},
    {"type", "dir 777 0:0", none, MISMATCH(.kind = ASK_TYPE)},
    {"secure, owner", "dir 755 20:20", "dir 755 0:20", INSECURE(RULE_MODE_OWNER)},
    {"secure, writers", "dir 775 0:20", "dir 755 0:20", INSECURE(RULE_MODE_GROUP)},
    {"secure in doubt", "dir 775 0:20", none, INSECURE(RULE_MODE_GROUP), .doubt = DOUBT_ACL},
};

static void check_failure(const void *data)
{
    const struct failure_row *row = data;
    AUTO(object_release) struct object object = parse_inode(row->from);
    struct user_cache host = {0};
    const struct check_request request = {.user_cache = &host, USER(10)};
    const struct subject subject = {.request = &request, .user = &request.user};
    struct blocker blocker = {&object, row->blocker, .wanted = W_OK | X_OK, .lacks = W_OK};
    const struct check_result result = {
        .question = &row->question,
        .walk = &(struct walk){.end = WALK_FOUND, .target = object},
        .code = row->code,
        .stopped_by = row->stopped_by,
        .allowed_users = row->allowed_users,
        .verdict = {&blocker, 1, row->doubt, &object},
    };
    AUTO(constraints_release) struct constraints constraints = {0};
    assert_int_equal(constraints_gather(&constraints, &subject, &result), row->to != none);
    for (size_t i = 0; i < constraints.count; i++)
        assert_int_equal(constraints.items[i].asserted, row->question.kind == ASK_OWNER);
    if (row->to != none)
        check(&(struct row){.from = row->from, .to = row->to, .constraints = constraints});
}

static const struct pair_row {
    const char *name;
    struct constraint known, other;
    bool same;
} pairs[] = {
    {"equal", {OWNER({10, 10})}, {OWNER({10, 10})}, .same = true},
    {"kind", {GRANT(10, R_OK)}, {DENY(10, R_OK)}, .same = false},
    {"user", {GRANT(10, R_OK)}, {GRANT(20, R_OK)}, .same = false},
    {"rights", {GRANT(10, R_OK)}, {GRANT(10, W_OK)}, .same = false},
    {"required bits", {MIN_MODE(0600)}, {MIN_MODE(0640)}, .same = false},
    {"forbidden bits", {MAX_MODE(0600)}, {MAX_MODE(0640)}, .same = false},
    {"owners", {OWNER({10, 10})}, {OWNER({10, 20})}, .same = false},
    {"asserted or trusted", {OWNER({10, NO_GID})}, {TRUSTED({10, NO_GID})}, .same = false},
    {"capabilities",
     {GRANT(10, R_OK)},
     {CONSTRAINT_GRANT, .user = {10, 10, .capabilities = 1}, .rights = R_OK},
     .same = false},
};

static void check_pair(const void *data)
{
    const struct pair_row *row = data;
    AUTO(constraints_release) struct constraints constraints = {0};
    constraints_add(&constraints, row->known);
    assert_int_equal(constraints_include(&constraints, &row->other), row->same);
}

int main(void)
{
    const struct table tables[] = {
        TABLE(grants, check),     TABLE(denials, check), TABLE(modes, check),
        TABLE(owners, check),     TABLE(merges, check),  TABLE(failures, check_failure),
        TABLE(pairs, check_pair),
    };
    return run_tables("solve", tables, COUNT_OF(tables));
}
