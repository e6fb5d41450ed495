/* refuse ERRNO CALL[,CALL]... COMMAND [ARG]...
 *
 * Runs COMMAND with the named system calls failing, as an old kernel (ENOSYS) or a container's
 * seccomp profile (EPERM) makes them fail. The name O_TMPFILE stands for openat with that flag.
 */
#include <err.h>
#include <fcntl.h>
#include <seccomp.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_TROUBLE = 125,
    LAST_ERRNO = 255,
};

static uint32_t errno_named(const char *name)
{
    for (int number = 1; number <= LAST_ERRNO; number++) {
        const char *known = strerrorname_np(number);
        if (known && strcmp(known, name) == 0)
            return (uint32_t)number;
    }
    errx(EXIT_TROUBLE, "unknown errno %s", name);
}

static int add_refusal(scmp_filter_ctx filter, uint32_t action, const char *call)
{
    if (strcmp(call, "O_TMPFILE") == 0)
        return seccomp_rule_add(filter, action, SCMP_SYS(openat), 1,
                                SCMP_A2(SCMP_CMP_MASKED_EQ, O_TMPFILE, O_TMPFILE));
    return seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(call), 0);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(EXIT_TROUBLE, "usage: refuse ERRNO CALL[,CALL]... COMMAND [ARG]...");

    const uint32_t action = SCMP_ACT_ERRNO(errno_named(argv[1]));
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        errx(EXIT_TROUBLE, "cannot make a seccomp filter");

    for (char *rest = argv[2]; rest;) {
        const char *call = strsep(&rest, ",");
        if (add_refusal(filter, action, call) != 0)
            errx(EXIT_TROUBLE, "cannot refuse %s", call);
    }
    if (seccomp_load(filter) != 0)
        errx(EXIT_TROUBLE, "cannot load the seccomp filter");

    execvp(argv[3], &argv[3]);
    err(EXIT_TROUBLE, "%s", argv[3]);
}
