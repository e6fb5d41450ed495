/*
 * Where, and as whom, a question is asked: on the host, inside an image, or by another process.
 *
 * The walk takes its `root` and the rules take its `user`, and neither needs to know which of the
 * three it is. What was walked or copied from a viewpoint must not outlive it.
 */
#pragma once

#include "access/user.h"

struct viewpoint {
    struct root *root; /* NULL on the host */
    struct user user;  /* the caller or the process; `user.accounts` is the user database there */
    pid_t pid;         /* of that process, or 0 */

    struct accounts *own_accounts;
    struct id_scope *own_scope;
};

/* Each fills a viewpoint that starts as zeros. Release it in any case. */
bool viewpoint_of_host(struct viewpoint *viewpoint, struct error *error);
/* The same without reading the user namespace. Call user_meet() for each file before judging it. */
bool viewpoint_of_writer(struct viewpoint *viewpoint, struct error *error);
/* The caller, with `directory` for a root and for a current directory. */
bool viewpoint_in_image(struct viewpoint *viewpoint, const char *directory, struct error *error);
/* Holds the process's directory in /proc open, so a reused pid is never mistaken for it. */
bool viewpoint_of_process(struct viewpoint *viewpoint, pid_t pid, struct error *error);
void viewpoint_release(struct viewpoint *viewpoint);

/* Whether it is that of a process which has ended, and so may have lost its mounts. */
bool viewpoint_has_ended(const struct viewpoint *viewpoint);
/* Whether the user database is the one from which its user would get groups at the next start. */
bool viewpoint_shares_accounts(const struct viewpoint *viewpoint);
