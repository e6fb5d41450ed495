#include "fs/nfs4_acl.h"

#include "base/memory.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>

/* RFC 7530, 6.2.1: a count, then these, each followed by its name padded to whole words. */
struct entry_head {
    uint32_t type, flags, rights, name_length;
};

static bool is_class(const char *name, size_t length)
{
    static const char *const classes[] = {"OWNER@", "GROUP@", "EVERYONE@"};
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (length == strlen(classes[i]) && memcmp(name, classes[i], length) == 0)
            return true;
    return false;
}

bool nfs4_acl_names_others(const void *value, size_t size)
{
    const char *bytes = value;
    const size_t word = sizeof(uint32_t);
    for (size_t at = word; at < size;) {
        struct entry_head head;
        if (size - at < sizeof head)
            return true;
        memcpy(&head, bytes + at, sizeof head);
        at += sizeof head;
        const size_t length = be32toh(head.name_length);
        if (length > size - at || !is_class(bytes + at, length))
            return true;
        at += (length + word - 1) / word * word;
    }
    return false;
}
