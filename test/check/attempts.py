"""Real attempts, by this process after it has become somebody else. Each gives an errno, or 0."""

import ctypes
import errno
import itertools
import json
import os
import socket
import stat
import struct
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from trees import DATA, Tree, checked, libc

CAPABILITIES = {"chown": 0, "dac_override": 1, "dac_read_search": 2, "fowner": 3}
CAPABILITY_VERSION_3 = 0x20080522
serial = itertools.count()


@dataclass(frozen=True)
class Actor:
    uid: int
    gid: int
    groups: tuple[int, ...] = ()
    # If given, the actor has just these, and runs checkperm itself instead of being asked about.
    capabilities: tuple[str, ...] | None = None

    @contextmanager
    def impersonated(self) -> Iterator[None]:
        """Root's id stays as the saved one, which no permission check looks at."""
        os.setgroups(self.groups)
        os.setresgid(self.gid, self.gid, 0)
        os.setresuid(self.uid, self.uid, 0)
        if self.capabilities is not None:
            set_effective(sum(1 << CAPABILITIES[name] for name in self.capabilities))
        try:
            yield
        finally:
            os.setresuid(0, 0, 0)
            set_effective(0xFFFFFFFF)
            os.setresgid(0, 0, 0)

    def prefix(self) -> list[str]:
        """Runs a command as the actor."""
        groups = f"--groups={self.group_list()}" if self.groups else "--clear-groups"
        words = ["setpriv", f"--reuid={self.uid}", f"--regid={self.gid}", groups]
        if self.capabilities is not None:
            names = ",".join(["-all", *(f"+{name}" for name in self.capabilities)])
            words += [
                f"--{which}={names}" for which in ("bounding-set", "inh-caps", "ambient-caps")
            ]
        return words

    def group_list(self) -> str:
        return ",".join(map(str, self.groups))


def set_effective(mask: int) -> None:
    header = struct.pack("Ii", CAPABILITY_VERSION_3, 0)
    sets = ctypes.create_string_buffer(24)
    checked(libc.capget(header, sets))
    _, permitted, *rest = struct.unpack("6I", sets.raw)
    checked(libc.capset(header, struct.pack("6I", mask & permitted, permitted, *rest)))


def errno_of(actor: Actor, action: Callable[[], object], *as_good: int) -> int:
    """`as_good` are the errors that only come after every permission check has passed."""
    with actor.impersonated():
        try:
            action()
        except OSError as error:
            assert error.errno is not None
            return 0 if error.errno in as_good else error.errno
    return 0


def kind_of(path: str, follow: bool = True) -> int:
    try:
        return stat.S_IFMT(os.stat(path, follow_symlinks=follow).st_mode)
    except OSError:
        return 0


def open_and_close(path: str, flags: int) -> None:
    os.close(os.open(path, flags | os.O_NONBLOCK))


def connect(path: str, kind: int) -> None:
    """A socket to which nobody listens is refused only after every permission check."""
    with socket.socket(socket.AF_UNIX) as client:
        try:
            client.connect(path)
        except ConnectionRefusedError:
            if kind != stat.S_IFSOCK or os.path.basename(path).startswith("listener"):
                raise


def execute(path: str) -> None:
    quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
    _, status = os.waitpid(os.posix_spawn(path, [path], os.environ, file_actions=quiet), 0)
    if status != 0:
        raise OSError(errno.EACCES, "the interpreter could not read it")


def make_entry(actor: Actor, directory: str) -> int:
    path = os.path.join(directory, f"new-{next(serial)}")
    result = errno_of(actor, lambda: open_and_close(path, os.O_CREAT | os.O_EXCL))
    if result == 0:
        with suppress(PermissionError):  # an append-only directory keeps it
            os.unlink(path)
    return result


def make_directories(path: str) -> None:
    """As mkdir -p and then a new file, but what is missing is made under a name of its own."""
    reached = "/" if path.startswith("/") else "."
    for name in filter(None, path.split("/")):
        parent, reached = reached, os.path.join(reached, name)
        try:
            os.stat(reached)
        except FileNotFoundError:
            if not os.path.islink(reached):
                reached = os.path.join(parent, f"keep-{os.urandom(8).hex()}")
            os.mkdir(reached)
            break
    if not os.path.isdir(reached):
        os.stat(path)
        os.mkdir(reached)
    entry = os.path.join(reached, f"new-{os.urandom(8).hex()}")
    open_and_close(entry, os.O_CREAT | os.O_EXCL)
    with suppress(PermissionError):  # an append-only directory keeps them
        os.unlink(entry)
        if os.path.basename(reached).startswith("keep-"):
            os.rmdir(reached)


def set_same_mode(path: str) -> None:
    os.chmod(path, stat.S_IMODE(os.stat(path).st_mode))


def delete(actor: Actor, tree: Tree, path: str) -> int:
    kind = kind_of(path, follow=False)
    if kind == 0:
        return errno_of(actor, lambda: os.lstat(path))
    if kind == stat.S_IFDIR:
        dotted = os.path.basename(path) == ".."
        return errno_of(actor, lambda: os.rmdir(path), 0 if dotted else errno.ENOTEMPTY)
    directory, name = os.path.split(path)
    node = tree.nodes[os.path.join(os.path.realpath(directory), name)]
    result = errno_of(actor, lambda: os.unlink(path))
    if result == 0:
        node.make()
    return result


def attempt(actor: Actor, tree: Tree, need: str, path: str) -> int:
    kind = kind_of(path)
    if need == "delete":
        return delete(actor, tree, path)
    if need in ("mkdir", "chmod"):
        return errno_of(
            actor, lambda: (make_directories if need == "mkdir" else set_same_mode)(path)
        )
    if need == "create":
        if os.path.basename(path) in (".", ".."):
            return errno_of(actor, lambda: os.mkdir(path))
        return make_entry(actor, os.path.dirname(path))
    if kind == stat.S_IFDIR:
        if need in ("write", "append"):
            return make_entry(actor, path)
        listing = errno_of(actor, lambda: os.listdir(path)) if need == "read" else 0
        return listing or errno_of(actor, lambda: os.stat(f"{path}/keep"))
    if need == "write" and kind == stat.S_IFSOCK:
        return errno_of(actor, lambda: connect(path, kind))
    if need == "exec":
        return errno_of(actor, lambda: execute(path), errno.ENOEXEC)

    flags = {"read": os.O_RDONLY, "write": os.O_WRONLY, "append": os.O_WRONLY | os.O_APPEND}[need]
    if need != "read" and kind != 0:
        flags |= os.O_CREAT
    no_reader = errno.ENXIO if kind == stat.S_IFIFO else 0
    return errno_of(actor, lambda: open_and_close(path, flags), no_reader)


def run_sqlite(actor: Actor, tree: Tree, path: str) -> bool:
    statements = "create table if not exists t(x); insert into t values (1); select * from t"
    command = ["sqlite3", "-init", os.devnull, path, statements]
    done = subprocess.run(actor.prefix() + command, capture_output=True, check=False)
    tree.restore_beside(path)
    return done.returncode == 0 and done.stdout == b"1\n"


def run_save(actor: Actor, tree: Tree, path: str) -> Any:
    """Gives what the write printed."""
    command = ["safewrite", "--json", "--no-sync", path]
    done = subprocess.run(actor.prefix() + command, input=DATA, capture_output=True, check=False)
    tree.restore_beside(path)
    return json.loads(done.stdout)


def rights_on(actor: Actor, fd: int) -> set[int]:
    """Each combination of r, w and x that the kernel grants on the object itself."""
    with actor.impersonated():
        return {rights for rights in range(1, 8) if os.access(f"/proc/self/fd/{fd}", rights)}
