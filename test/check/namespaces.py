#!/usr/bin/env python3
"""User namespaces and idmapped mounts. As a program: mount SOURCE on TARGET with the id MAP."""

import ctypes
import os
import struct
import sys

from trees import checked, libc

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
OPEN_TREE, MOVE_MOUNT, MOUNT_SETATTR = 428, 429, 442
AT_FDCWD, AT_EMPTY_PATH, AT_RECURSIVE = -100, 0x1000, 0x8000
OPEN_TREE_CLONE, MOVE_MOUNT_F_EMPTY_PATH = 1, 4
READ_ONLY, NO_DEV, NO_EXEC, IDMAP = 1, 4, 8, 0x100000


def write_maps(pid: int, uids: str, gids: str) -> None:
    for name, lines in ("uid_map", uids), ("gid_map", gids):
        with open(f"/proc/{pid}/{name}", "w", encoding="ascii") as file:
            file.write(lines)


def open_user_namespace(uids: str, gids: str) -> int:
    ready, done = os.pipe(), os.pipe()
    pid = os.fork()
    if pid == 0:
        libc.unshare(CLONE_NEWUSER)
        os.write(ready[1], b".")
        os.read(done[0], 1)
        os._exit(0)
    try:
        os.read(ready[0], 1)
        write_maps(pid, uids, gids)
        return os.open(f"/proc/{pid}/ns/user", os.O_RDONLY)
    finally:
        os.write(done[1], b".")
        os.waitpid(pid, 0)
        for fd in (*ready, *done):
            os.close(fd)


def bind(source: str, target: str, attributes: int, namespace: int = 0) -> None:
    """Binds `source` and all the mounts below it, with these attributes added."""
    tree = libc.syscall(OPEN_TREE, AT_FDCWD, source.encode(), OPEN_TREE_CLONE | AT_RECURSIVE)
    checked(min(tree, 0))
    change = struct.pack("4Q", attributes, 0, 0, namespace)
    size = ctypes.c_size_t(len(change))
    checked(libc.syscall(MOUNT_SETATTR, tree, b"", AT_EMPTY_PATH | AT_RECURSIVE, change, size))
    checked(libc.syscall(MOVE_MOUNT, tree, b"", AT_FDCWD, target.encode(), MOVE_MOUNT_F_EMPTY_PATH))
    os.close(tree)


def bind_idmapped(source: str, target: str, uids: str, gids: str) -> None:
    """A line of a map is "STORED SHOWN COUNT"."""
    namespace = open_user_namespace(uids, gids)
    bind(source, target, IDMAP, namespace)
    os.close(namespace)


if __name__ == "__main__":
    bind_idmapped(sys.argv[1], sys.argv[2], sys.argv[3], sys.argv[3])
