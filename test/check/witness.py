"""A real process that makes real attempts wherever it has been put, and changes nothing that counts."""

import errno
import os
import pickle
import stat
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from attempts import connect, kind_of, make_directories, open_and_close, set_same_mode

SHELL_CANNOT_OPEN = 2


@dataclass(frozen=True)
class Place:
    """What root finds at a path."""

    path: str
    kind: int
    own_kind: int  # without following a link
    is_mounted_file: bool
    has_other_names: bool


def execute(path: str, null: int) -> None:
    quiet = [(os.POSIX_SPAWN_DUP2, null, fd) for fd in range(3)]
    _, status = os.waitpid(os.posix_spawn(path, [path], {"LC_ALL": "C"}, file_actions=quiet), 0)
    if os.waitstatus_to_exitcode(status) == SHELL_CANNOT_OPEN:
        raise OSError(errno.EACCES, "the interpreter could not read its script")


def make_entry(directory: str) -> None:
    path = os.path.join(directory, f"new-{os.urandom(8).hex()}")
    open_and_close(path, os.O_CREAT | os.O_EXCL)
    with suppress(PermissionError):  # an append-only directory keeps it
        os.unlink(path)


def delete(place: Place) -> None:
    """rmdir makes every check that unlink makes before it looks at the type."""
    if place.own_kind == 0:
        os.lstat(place.path)
    elif place.is_mounted_file:
        os.unlink(place.path)
    try:
        os.rmdir(place.path)
    except OSError as error:
        if place.path.endswith("..") or error.errno not in (errno.ENOTDIR, errno.ENOTEMPTY):
            raise


def try_need(need: str, place: Place, null: int, creating: bool) -> None:
    path, kind = place.path, place.kind
    if need == "delete":
        delete(place)
    elif need == "create" and os.path.basename(path) in (".", ".."):
        os.mkdir(path)
    elif need == "create":
        make_entry(os.path.dirname(path))
    elif need == "mkdir":
        make_directories(path)
    elif need == "chmod":
        set_same_mode(path)
    elif need == "run":
        execute(path, null)
    elif need == "connect" or (need == "write" and kind == stat.S_IFSOCK):
        connect(path, kind)
    elif kind == stat.S_IFDIR and need == "read":
        os.listdir(path)
        os.stat(f"{path}/.")
    elif kind == stat.S_IFDIR:
        make_entry(path)
    else:
        flags = {"read": os.O_RDONLY, "write": os.O_WRONLY, "append": os.O_WRONLY | os.O_APPEND}
        try:
            create = os.O_CREAT if creating and need != "read" and kind != 0 else 0
            open_and_close(path, flags[need] | create)
        except OSError as error:
            if (kind, error.errno) != (stat.S_IFIFO, errno.ENXIO):
                raise


def attempt_all(asked: Sequence[tuple[str, Place]], null: int, creating: bool) -> list[int]:
    results = []
    for need, place in asked:
        try:
            try_need(need, place, null, creating)
            results.append(0)
        except OSError as error:
            results.append(error.errno or -1)
    return results


def survey(paths: Sequence[str], mounted_files: set[str]) -> list[Place]:
    def place(path: str) -> Place:
        kind = kind_of(path, follow=False)
        mounted = kind == stat.S_IFREG and os.path.realpath(path) in mounted_files
        linked = os.path.isfile(path) and os.stat(path).st_nlink > 1
        return Place(path, kind_of(path), kind, mounted, linked)

    return [place(path) for path in paths]


def without_detours(need: str, place: Place) -> Place:
    """The same place by its resolved path, or for a need about its name, by its directory's."""
    directory, name = os.path.split(place.path) if need in ("create", "delete") else ("", "")
    if os.path.isdir(directory):
        return replace(place, path=os.path.join(os.path.realpath(directory), name))
    if need == "mkdir" and place.kind == 0:
        existing = place.path
        while existing and not os.path.exists(existing):
            existing = os.path.dirname(existing)
        return replace(place, path=f"{os.path.realpath(existing)}/{place.path[len(existing):]}")
    if not directory and place.kind != 0:
        return replace(place, path=os.path.realpath(place.path))
    return place


class Child:
    """Runs `work` in a new process, which can `pause` until the parent says `resume`."""

    def __init__(self, work: Callable[[Callable[[], None]], object]) -> None:
        (up, child_up), (child_down, self.down) = os.pipe(), os.pipe()
        self.pid = os.fork()
        if self.pid == 0:

            def pause() -> None:
                os.write(child_up, b".")
                if not os.read(child_down, 1):
                    os._exit(1)

            try:
                os.close(self.down)
                with os.fdopen(child_up, "wb") as pipe:
                    pickle.dump(work(pause), pipe)
            except BaseException:
                traceback.print_exc()
            os._exit(0)
        os.close(child_up)
        os.close(child_down)
        self.up = up

    @contextmanager
    def paused(self) -> Iterator[int]:
        os.read(self.up, 1)
        yield self.pid
        os.write(self.down, b".")

    def result(self) -> Any:
        with os.fdopen(self.up, "rb") as pipe:
            value = pickle.load(pipe)
        os.close(self.down)
        os.waitpid(self.pid, 0)
        return value
