/* The ACL of NFS 4, which every file there has, and which holds the mode too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define NFS4_ACL_ATTRIBUTE "system.nfs4_acl"

/* Whether it speaks of anybody but the three classes of a mode, or cannot be understood. */
bool nfs4_acl_names_others(const void *value, size_t size);
