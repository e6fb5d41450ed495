/* POSIX ACLs, in the form in which the kernel stores them as extended attributes. */
#pragma once

#include "base/memory.h"

#include <linux/posix_acl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define ACL_ACCESS_ATTRIBUTE "system.posix_acl_access"
#define ACL_DEFAULT_ATTRIBUTE "system.posix_acl_default"

struct acl_entry {
    uint16_t tag;    /* ACL_USER_OBJ, ACL_USER, ACL_GROUP_OBJ, ACL_GROUP, ACL_MASK or ACL_OTHER */
    uint16_t rights; /* R_OK | W_OK | X_OK */
    uint32_t id;     /* for ACL_USER and ACL_GROUP; -1 if unmapped in our user namespace */
};

/* No entries means no ACL. Entries are in the kernel's order, which is that of the tags above. */
struct acl {
    struct acl_entry *entries;
    size_t count;
    bool unreadable;  /* there may be one */
    bool unsupported; /* the file system keeps none */
};

/* fgetxattr(2) for any descriptor, O_PATH too. */
MUST_USE ssize_t attribute_read(int fd, const char *attribute, void *value, size_t size);
/* Reads one of the two attributes from any descriptor, O_PATH too. Failure sets `unreadable`. */
struct acl acl_read(int fd, const char *attribute);
/* Decodes an attribute's value. */
struct acl acl_decode(const void *value, size_t size);
/* Sets the access ACL of an open file, or removes it if `acl` has no entries. */
MUST_USE int acl_write(int fd, const struct acl *acl);

struct acl acl_copy(const struct acl *acl);
bool acl_equal(const struct acl *a, const struct acl *b);
void acl_release(struct acl *acl);

/* The permission bits that go with a non-empty ACL. */
mode_t acl_mode(const struct acl *acl);
/* Changes the ACL as chmod(2) would. */
void acl_set_mode(struct acl *acl, mode_t mode);
