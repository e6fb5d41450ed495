/*
 * statmount(2), listmount(2) and the ioctls of a mount namespace, which are newer than the headers
 * of many systems. A kernel without them fails with ENOSYS or ENOTTY.
 */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

enum {
    CALL_STATMOUNT = SYS_pidfd_open + 23, /* calls this new are numbered alike everywhere */
    CALL_LISTMOUNT = CALL_STATMOUNT + 1,
    WANT_UNIQUE_MOUNT_ID = 0x4000, /* of statx(2) */
    WANT_BASICS = 0x3,
    WANT_ROOT = 0x8,
    WANT_ID_MAPS = 0x6000,
    FILE_SYSTEM_READ_ONLY = 0x1,
    ATTRIBUTE_IDMAPPED = 0x100000,
    STATMOUNT_REPLY_SIZE = 32 * 1024, /* two maps have 680 lines of 33 bytes at most */
};
#define ROOT_MOUNT_ID UINT64_MAX

struct mount_request {
    uint32_t size, unused;
    uint64_t mount_id, wanted, namespace_id;
};

struct statmount_reply {
    uint64_t unused_1, given, unused_2[2];
    uint32_t file_system_flags, unused_3[7];
    uint64_t attributes, unused_4[4];
    uint32_t root_offset, unused_5[11];
    struct stored_map {
        uint32_t line_count, offset;
    } uids, gids;
    uint64_t unused_6[43];
    char strings[];
};
_Static_assert(sizeof(struct statmount_reply) == 512, "the kernel's struct statmount");

struct mount_namespace {
    uint32_t size, mount_count;
    uint64_t id;
};

#define GET_MOUNT_NAMESPACE_ID _IOR(0xb7, 5, uint64_t)
#define GET_MOUNT_NAMESPACE _IOR(0xb7, 10, struct mount_namespace)
#define OPEN_NEXT_MOUNT_NAMESPACE _IOR(0xb7, 11, struct mount_namespace)
#define OPEN_PREVIOUS_MOUNT_NAMESPACE _IOR(0xb7, 12, struct mount_namespace)
