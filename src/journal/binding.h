/*
 * Knowing a file again after a crash. A stamp does it by content. A binding does it by inode, which
 * is only a short cut: it is lost when a tree is copied, and a snapshot shares it.
 */
#pragma once

#include "fs/abilities.h"

/* Inode numbers are reused, so they are not enough. All is zero where they do not last. */
struct binding {
    uint64_t inode;
    uint64_t born_seconds; /* with the next: zero if unknown */
    uint32_t born_nanoseconds;
    uint32_t generation; /* zero if unknown */
};

/* `fd` gives the generation, and may be -1. */
struct binding binding_of(int fd, const struct node *node);
/* The same, or all zeros on a file system whose inode numbers do not last. */
struct binding binding_if_lasting(const struct node *node, const struct abilities *can);
bool binding_matches(struct binding recorded, struct binding actual);
/* Whether `node` is what binding_if_lasting() recorded. */
bool binding_holds(struct binding recorded, const struct node *node, const struct abilities *can);

/* A file as it was at one moment: enough to know it again, even in a copy of its tree. */
struct stamp {
    struct binding binding;
    off_t size;
    struct timespec modified;
    uint64_t checksum; /* of the content; zero if it was not taken */
    mode_t mode;       /* with the type; zero, like the next two, if it is not known */
    uid_t uid;
    gid_t gid;
};

/* The checksum is taken through `reader`, unless that is -1. */
MUST_USE int stamp_take(struct stamp *stamp, const struct node *node, const struct abilities *can,
                        int reader);
/* The content of a symbolic link is its text. */
struct stamp stamp_of_link(const struct node *node, const struct abilities *can, const char *text);
/*
 * Whether the file has the stamp's content, whatever its inode. That is judged by the checksum if
 * there is one and `reader` is not -1, and otherwise by the time.
 */
MUST_USE int stamp_matches(const struct stamp *stamp, const struct node *node, int reader);
/* The same for a name in a directory. A missing name matches nothing. */
MUST_USE int stamp_matches_at(const struct stamp *stamp, int directory, const char *name);
/* Whether it is known to be the very inode, whatever it holds now. */
bool stamp_is_inode(const struct stamp *stamp, const struct node *node);
