/* Modes as users type them, against chmod(1), and as ls(1) prints them. */
#include "table.h"

#include "base/mode.h"

#include <sys/stat.h>

/* No mode has this value. The parsers leave their result alone when they refuse a text. */
#define REFUSED ((mode_t)(-1))

static const struct chmod_row {
    const char *name, *text;
    mode_t from, umask, to;
    bool directory;
} chmod_modes[] = {
    {"octal replaces every bit", "640", .from = 07777, .to = 0640},
    {"octal is padded on the left", "7", .from = 0644, .to = 0007},
    {"octal with leading zeros", "0004755", .to = 04755},
    {"largest octal", "7777", .to = 07777},
    {"octal ignores the umask", "666", .umask = 077, .to = 0666},
    {"octal added", "+111", .from = 0644, .umask = 077, .to = 0755},
    {"octal removed", "-6022", .from = 06777, .to = 0755},
    {"octal assigned, then a clause", "=600,g+r", .from = 07777, .to = 0640},

    {"add", "u+x", .from = 0644, .to = 0744},
    {"remove from two classes", "go-w", .from = 0666, .to = 0644},
    {"remove what is not there", "o-wx", .from = 0644, .to = 0644},
    {"assign", "g=w", .from = 0755, .to = 0725},
    {"assign nothing", "go=", .from = 0755, .to = 0700},
    {"add nothing", "u+", .from = 0644, .to = 0644},
    {"clauses apply in order", "a=rwx,o-rwx,o+r", .to = 0774},
    {"operators apply in order", "u=rwx-w+s", .to = 04500},

    {"no class adds outside the umask", "+w", .from = 0444, .umask = 022, .to = 0644},
    {"no class removes outside the umask", "-w", .from = 0666, .umask = 022, .to = 0466},
    {"no class with = clears every bit", "=rw", .from = 07777, .umask = 027, .to = 0640},
    {"a ignores the umask", "a+w", .from = 0444, .umask = 022, .to = 0666},

    {"X on a plain file", "a+X", .from = 0644, .to = 0644},
    {"X on a file that anyone executes", "a+X", .from = 0641, .to = 0751},
    {"X on a directory", "a+X", .from = 0600, .directory = true, .to = 0711},
    {"X sees an earlier clause", "u+x,g+X", .from = 0600, .to = 0710},
    {"X sees the mode before = clears it", "a=rX", .from = 0700, .to = 0555},

    {"setuid", "u+s", .from = 0755, .to = 04755},
    {"setgid", "g+s", .from = 0755, .to = 02755},
    {"s without a class", "+s", .from = 0755, .umask = 077, .to = 06755},
    {"s means nothing for others", "o+s", .from = 0755, .to = 0755},
    {"sticky", "+t", .from = 0777, .to = 01777},
    {"t means nothing for owner and group", "ug+t", .from = 0777, .to = 0777},
    {"u= clears setuid", "u=rwx", .from = 07755, .to = 03755},
    {"o= clears sticky", "o=rx", .from = 07755, .to = 06755},
    /* chmod would keep the bit in these two; base/mode.h departs from it. */
    {"octal clears a directory's setgid", "755", .from = 02755, .directory = true, .to = 0755},
    {"g= clears a directory's setgid", "g=rx", .from = 02755, .directory = true, .to = 0755},

    {"copy the owner", "go=u", .from = 0601, .to = 0666},
    {"copy the group", "o+g", .from = 0650, .to = 0655},
    {"remove what others have", "u-o", .from = 0705, .to = 0205},
    {"copy, then remove", "g=u-w", .from = 0700, .to = 0750},
    {"a copy leaves set-id behind", "g=u", .from = 04700, .to = 04770},

    {"empty", "", .to = REFUSED},
    {"octal too large", "10000", .to = REFUSED},
    {"octal that is 644 in 32 bits", "40000000644", .to = REFUSED},
    {"added octal too large", "+10000", .to = REFUSED},
    {"digit 8", "648", .to = REFUSED},
    {"leading space", " 644", .to = REFUSED},
    {"octal for a class", "u+7", .to = REFUSED},
    {"operator after octal", "+111-w", .to = REFUSED},
    {"clause after bare octal", "644,u+x", .to = REFUSED},
    {"no operator", "u", .to = REFUSED},
    {"unknown class", "z+r", .to = REFUSED},
    {"unknown permission", "u+rz", .to = REFUSED},
    {"trailing comma", "u+r,", .to = REFUSED},
    {"empty clause", "u+r,,g+r", .to = REFUSED},
};

static void check_chmod(const void *data)
{
    const struct chmod_row *row = data;
    const mode_t base = (row->directory ? S_IFDIR : S_IFREG) | row->from;
    mode_t mode = REFUSED;
    assert_int_equal(parse_mode(row->text, base, row->umask, &mode), row->to != REFUSED);
    assert_int_equal(mode, row->to);
}

static const struct departure_row {
    const char *name, *text;
    bool departs;
} departures[] = {
    {"two classes run on", "u=rwgo=", .departs = true},
    {"one class runs on", "u+xg-w", .departs = true},
    {"in a later clause", "u=rw,g=ro=", .departs = true},
    {"two classes to copy", "g=uo", .departs = true},
    {"a class among permissions", "g+ur", .departs = true},
    {"comma in place", "u=rw,go=", .departs = false},
    {"copy, then an operator", "g=u-w", .departs = false},
    {"permissions, then an operator", "u+rw-x", .departs = false},
};

static void check_departure(const void *data)
{
    const struct departure_row *row = data;
    assert_int_equal(mode_departs_from_chmod(row->text), row->departs);
}

static const struct ls_row {
    const char *name, *text;
    mode_t mode;
} ls_modes[] = {
    {"nine letters", "rw-r---wx", .mode = 0643},
    {"no rights", "---------", .mode = 0},
    {"the type is ignored", "drwxr-xr-x", .mode = 0755},
    {"type and ACL mark", "-rw-r-----+", .mode = 0640},
    {"SELinux mark alone", "rw-r-----.", .mode = 0640},
    {"setuid with x", "rwsr-xr-x", .mode = 04755},
    {"setgid without x", "rw-r-Sr--", .mode = 02644},
    {"sticky with x", "drwxrwxrwt", .mode = 01777},
    {"sticky without x", "rwxrwx--T", .mode = 01770},
    {"empty", "", .mode = REFUSED},
    {"too short", "rw-r--r-", .mode = REFUSED},
    {"too long", "rw-r--r---", .mode = REFUSED},
    {"unknown type", "?rw-r--r--", .mode = REFUSED},
    {"letters out of order", "wr-r--r--", .mode = REFUSED},
    {"s in place of w", "rsxr-xr-x", .mode = REFUSED},
    {"s for others", "rwxr-xr-s", .mode = REFUSED},
    {"t for the owner", "rwtr-xr-x", .mode = REFUSED},
};

static void check_ls(const void *data)
{
    const struct ls_row *row = data;
    mode_t mode = REFUSED;
    assert_int_equal(parse_ls_mode(row->text, &mode), row->mode != REFUSED);
    assert_int_equal(mode, row->mode);
}

int main(void)
{
    const struct table tables[] = {
        TABLE(chmod_modes, check_chmod),
        TABLE(departures, check_departure),
        TABLE(ls_modes, check_ls),
    };
    return run_tables("modes", tables, COUNT_OF(tables));
}
