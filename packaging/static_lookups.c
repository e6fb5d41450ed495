/*
 * Linked only with a static glibc: users and groups come from /etc/passwd and /etc/group alone.
 *
 * A static glibc would otherwise load the modules that /etc/nsswitch.conf names, which were built
 * for a dynamic one. libnss_systemd then crashes the process.
 */
#include <nss.h>

__attribute__((constructor)) static void look_up_in_files_only(void)
{
    /* These fail only for a database that this glibc does not have, and so never consults. */
    (void)__nss_configure_lookup("passwd", "files");
    (void)__nss_configure_lookup("group", "files");
    (void)__nss_configure_lookup("initgroups", "files");
}
