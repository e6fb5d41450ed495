"""Random trees on a real file system: owners, modes, ACLs, links, inode flags and mounts."""

import ctypes
import errno
import fcntl
import os
import shutil
import sqlite3
import stat
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from random import Random
from tempfile import TemporaryDirectory

UIDS = (0, 4101, 4102, 4103)
GIDS = (0, 4101, 4102, 4200, 4201)

ACL = "system.posix_acl_access"
USER_OBJ, USER, GROUP_OBJ, GROUP, MASK, OTHER = 1, 2, 4, 8, 16, 32
FS_IOC_GETFLAGS, FS_IOC_SETFLAGS = 0x80086601, 0x40086602
IMMUTABLE, APPEND_ONLY = 0x10, 0x20
MS_RDONLY, MS_NODEV, MS_NOEXEC, MS_REMOUNT, MS_BIND, MNT_DETACH = 1, 4, 8, 32, 4096, 2

SCRIPT, DATA = b"#!/bin/sh\nexit 0\n", b"plain data\n"
libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount(source: str, target: str, flags: int, kind: bytes | None = None) -> None:
    checked(libc.mount(source.encode(), target.encode(), kind, ctypes.c_ulong(flags), None))


def set_flags(path: str, flags: int) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        (old,) = struct.unpack("i", fcntl.ioctl(fd, FS_IOC_GETFLAGS, bytes(4)))
        fcntl.ioctl(fd, FS_IOC_SETFLAGS, struct.pack("i", old & ~(IMMUTABLE | APPEND_ONLY) | flags))
    finally:
        os.close(fd)


def random_rights(random: Random, kind: int) -> int:
    """Mostly open, or little would lie within anybody's reach."""
    usual = (7, 7, 5) if kind == stat.S_IFDIR else (7, 6, 4)
    return random.choice(usual) if random.random() < 0.65 else random.randrange(8)


def random_acl(random: Random, kind: int, mode: int) -> bytes:
    entries = [(USER_OBJ, mode >> 6 & 7, -1)]
    entries += [(USER, random_rights(random, kind), uid) for uid in UIDS if random.random() < 0.3]
    entries += [(GROUP_OBJ, random_rights(random, kind), -1)]
    entries += [(GROUP, random.randrange(8), gid) for gid in GIDS if random.random() < 0.4]
    entries += [(MASK, mode >> 3 & 7, -1), (OTHER, mode & 7, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@cache
def database(journal_mode: str) -> bytes:
    with TemporaryDirectory() as folder:
        with closing(sqlite3.connect(f"{folder}/db")) as connection:
            connection.executescript(f"pragma journal_mode={journal_mode}; create table t(x);")
        with open(f"{folder}/db", "rb") as file:
            return file.read()


@dataclass
class Node:
    """One object, with all that it takes to make it again after an attempt has changed it."""

    path: str
    kind: int
    uid: int
    gid: int
    mode: int
    acl: bytes = b""
    content: bytes = b""
    flags: int = 0
    mount_flags: int | None = None
    own_file_system: bool = False
    xattr: str = ""
    children: list["Node"] = field(default_factory=list)

    def make(self) -> None:
        if not os.path.lexists(self.path):
            if self.kind == stat.S_IFDIR:
                os.mkdir(self.path)
            elif self.kind == stat.S_IFLNK:
                os.symlink(self.content, self.path)
            else:
                os.mknod(self.path, self.kind, os.makedev(1, 3))  # as /dev/null
        if self.kind == stat.S_IFREG:
            with open(self.path, "r+b") as file:
                file.write(self.content)
                file.truncate()
            if self.xattr:
                os.setxattr(self.path, self.xattr, b"value")
        self.set_permissions()

    def set_permissions(self) -> None:
        os.lchown(self.path, self.uid, self.gid)
        if self.kind == stat.S_IFLNK:
            return
        if self.acl:
            os.setxattr(self.path, ACL, self.acl)
        elif ACL in os.listxattr(self.path):
            os.removexattr(self.path, ACL)
        os.chmod(self.path, self.mode)

    def restore_entries(self) -> None:
        """Undoes whatever an attempt did in this directory."""
        if os.statvfs(self.path).f_flag & os.ST_RDONLY:
            return
        known = {os.path.basename(child.path) for child in self.children}
        if self.flags:
            set_flags(self.path, 0)
        for name in set(os.listdir(self.path)) - known:
            if not name.startswith("keep"):
                os.unlink(f"{self.path}/{name}")
        for child in self.children:
            if child.kind == stat.S_IFREG and not child.flags:
                with unless_read_only():
                    child.make()
        if self.flags:
            set_flags(self.path, self.flags)


@contextmanager
def unless_read_only() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno != errno.EROFS:
            raise


class Tree:
    """Made in the new directory `top`, and taken away at the end of a `with` block."""

    def __init__(self, top: str, random: Random) -> None:
        self.random = random
        self.top = Node(top, stat.S_IFDIR, 0, 0, 0o755)
        self.nodes = {top: self.top}
        self.databases: list[str] = []
        self.top.make()
        self.fill(self.top, depth=0, plain=False)
        self.add_links()
        for node in self.nodes.values():
            if node.flags:
                set_flags(node.path, node.flags)
        for node in self.nodes.values():
            if node.own_file_system:
                mount("", node.path, MS_REMOUNT | MS_RDONLY)
            elif node.mount_flags is not None and not self.hides_file_system(node):
                mount(node.path, node.path, MS_BIND)
                mount("", node.path, MS_REMOUNT | MS_BIND | node.mount_flags)

    def __enter__(self) -> "Tree":
        return self

    def __exit__(self, *_: object) -> None:
        for node in reversed(self.nodes.values()):
            if node.own_file_system or node.mount_flags is not None:
                libc.umount2(node.path.encode(), MNT_DETACH)
        for node in self.nodes.values():
            if node.flags:
                set_flags(node.path, 0)
        shutil.rmtree(self.top.path)

    def hides_file_system(self, node: Node) -> bool:
        return any(
            child.own_file_system or self.hides_file_system(child) for child in node.children
        )

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def rights(self, kind: int) -> int:
        return random_rights(self.random, kind)

    def add(self, parent: Node, name: str, kind: int, plain: bool, content: bytes = b"") -> Node:
        """A `plain` node has no flags, mounts or attributes."""
        choice = self.random.choice
        group_rights = 0 if self.chance(0.1) else self.rights(kind)
        mode = self.rights(kind) << 6 | group_rights << 3 | self.rights(kind)
        if kind == stat.S_IFDIR:
            mode |= choice((0, 0, stat.S_ISVTX, stat.S_ISVTX, stat.S_ISGID))
        node = Node(f"{parent.path}/{name}", kind, choice(UIDS), choice(GIDS), mode)
        node.content = content
        if kind != stat.S_IFLNK and self.chance(0.4):
            node.acl = random_acl(self.random, kind, mode)
        if kind in (stat.S_IFDIR, stat.S_IFREG) and not plain:
            if self.chance(0.12):
                node.flags = choice((IMMUTABLE, APPEND_ONLY))
            elif self.chance(0.15):
                node.mount_flags = choice((0, MS_RDONLY, MS_RDONLY, MS_NOEXEC, MS_NODEV))
            elif kind == stat.S_IFDIR:
                node.own_file_system = self.chance(0.08)
            elif self.chance(0.2):
                node.xattr = choice(("user.note", "trusted.note", "security.note"))
        node.make()
        if node.own_file_system:
            mount("tree", node.path, 0, b"tmpfs")
            node.set_permissions()
        parent.children.append(node)
        self.nodes[node.path] = node
        return node

    def add_database(self, directory: Node, plain: bool) -> None:
        # In WAL mode SQLite gets by where it cannot delete; checkperm asks for that all the same.
        wal = self.chance(0.6) and directory.flags != APPEND_ONLY
        content = database("wal" if wal else "delete")
        self.databases.append(self.add(directory, "db", stat.S_IFREG, plain, content).path)
        for suffix in ("-wal", "-shm") if wal else ("-journal",):
            if self.chance(0.7 if wal else 0.4):
                self.add(directory, "db" + suffix, stat.S_IFREG, plain=True)

    def fill(self, directory: Node, depth: int, plain: bool) -> None:
        os.mknod(f"{directory.path}/keep")  # so that no rmdir goes through
        for number in range(self.random.randint(1, 2)):
            file = self.add(
                directory, f"f{number}", stat.S_IFREG, plain, self.random.choice((SCRIPT, DATA))
            )
            if self.chance(0.1) and not plain:
                os.link(file.path, f"{self.top.path}/keep-{len(self.nodes)}")
        if self.chance(0.5):
            kind = self.random.choice((stat.S_IFIFO, stat.S_IFCHR, stat.S_IFCHR, stat.S_IFSOCK))
            self.add(directory, "special", kind, plain)
        if self.chance(0.4):
            self.add_database(directory, plain)
        for number in range((4, self.random.randint(0, 2), self.random.randint(0, 1), 0)[depth]):
            child = self.add(directory, f"d{number}", stat.S_IFDIR, plain)
            self.fill(child, depth + 1, plain or child.own_file_system)

    def directories(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.kind == stat.S_IFDIR]

    def add_links(self) -> None:
        for number in range(10):
            parent = self.random.choice(self.directories())
            target = self.random.choice(list(self.nodes))
            if self.chance(0.15):
                target = self.random.choice((f"{target}/absent", f"{parent.path}/l{number}"))
            if self.chance(0.6):
                target = os.path.relpath(target, parent.path)
            self.add(parent, f"l{number}", stat.S_IFLNK, True, target.encode())

    def paths(self) -> list[str]:
        """Every object, and ways to miss one or to get there by a detour."""
        paths = list(self.nodes)[1:]
        for path in self.random.sample(paths, 20):
            suffixes = ("absent", "absent", "absent/below", "f0", "../f0", "./f0", ".", "..", "")
            paths.append(f"{path}/{self.random.choice(suffixes)}")
        paths = [path for path in paths if self.contains(path)]
        return [path[len(self.top.path) + 1 :] if self.chance(0.5) else path for path in paths]

    def contains(self, path: str) -> bool:
        return f"{os.path.realpath(path)}/".startswith(f"{self.top.path}/")

    def restore_beside(self, path: str) -> None:
        """Undoes an attempt on the file that `path` leads to."""
        with suppress(KeyError):
            directory = self.nodes[os.path.dirname(os.path.realpath(path))]
            if directory.kind == stat.S_IFDIR:
                directory.restore_entries()
