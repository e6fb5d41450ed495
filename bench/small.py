"""One small write."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness import GIB, KIB, Command, Contest, Contestant, make_file, make_files, safewrite
from harness import shell, size_text

ROUNDS = 501
PROCESSES, NAMESPACES, USER = 400, 24, 1000
RENAME_LABEL = "temp, `sync`, `mv`, `sync`"
SHELL_RENAME = "cat >t && sync t && mv t f && sync ."


def make_targets() -> Path:
    for name in "f", "ours", "floor", "sponged", "saved":
        make_file(name, 4 * KIB)
    return make_file("data", 4 * KIB)


def from_a_pipe(floor_work: str) -> list[Command]:
    """safewrite and its peers, each fed by the program that starts it."""
    commands = (
        safewrite("ours"),
        Command(RENAME_LABEL, ("sh", "-c", SHELL_RENAME)),
        Command("the floor", ("floor", floor_work, "floor")),
    )
    return [replace(command, piped=Path("data").read_bytes()) for command in commands]


def small_writes(_scale: int, _rounds: int) -> Iterator[Contest]:
    data = make_targets()
    ours, *peers = from_a_pipe("replace")
    gio = Command("`gio save`", ("gio", "save", "saved"), piped=ours.piped)
    yield Contest("4 KiB from a pipe", ours, [*peers, gio], ROUNDS)
    yield Contest(
        "the same from `cat`, under `sh`",
        shell("safewrite", "cat data | safewrite ours"),
        [
            shell(RENAME_LABEL, f"cat data | {SHELL_RENAME}"),
            shell("the floor", "cat data | floor replace floor"),
        ],
        ROUNDS,
    )

    rename = Command(RENAME_LABEL, ("sh", "-c", SHELL_RENAME), data)
    sponge = Command("`sponge`", ("sponge", "sponged"), data)
    static = Command("safewrite", ("safewrite-static", "--no-sync", "ours"), data)
    for work, command, peer in (
        ("4 KiB in place", safewrite("--strategy=inplace", "ours", stdin=data), rename),
        ("4 KiB with `--no-sync`", safewrite("--no-sync", "ours", stdin=data), sponge),
        ("the same, static build", static, sponge),
    ):
        yield Contest(work, command, [peer], ROUNDS)


@contextmanager
def other_processes() -> Iterator[None]:
    """Sleeping processes of root's, spread evenly over mount namespaces."""
    groups = []
    try:
        for number in range(NAMESPACES):
            children = len(range(number, PROCESSES, NAMESPACES)) - 1
            script = f"{'sleep inf & ' * children} echo; exec sleep inf"
            words = ["unshare", "--mount", "sh", "-c", script]
            groups.append(subprocess.Popen(words, stdout=subprocess.PIPE, start_new_session=True))
        for group in groups:
            assert group.stdout is not None and group.stdout.readline(), "unshare has failed"
        yield
    finally:
        for group in groups:
            os.killpg(group.pid, signal.SIGKILL)
            group.communicate()


@dataclass(frozen=True)
class AsUser:
    """The ids change before the clock starts, since su or setpriv would add to both sides."""

    command: Command

    @property
    def label(self) -> str:
        return self.command.label

    def seconds(self) -> float:
        os.setresuid(USER, USER, 0)
        try:
            return self.command.seconds()
        finally:
            os.setresuid(0, 0, 0)


def busy_machine(_scale: int, _rounds: int) -> Iterator[Contest]:
    if os.geteuid() != 0:
        return
    make_targets()
    commands = from_a_pipe("replace-unless-mounted")
    with other_processes():
        work = f"4 KiB from a pipe, among {PROCESSES} processes in {NAMESPACES} mount namespaces"
        yield Contest(work, commands[0], commands[1:2], ROUNDS)

        # The build directory may be closed to the user.
        os.mkdir("bin")
        theirs: list[Contestant] = []
        for command in commands:
            program = shutil.copy(shutil.which(command.words[0]) or command.words[0], "bin")
            theirs.append(AsUser(replace(command, words=(program, *command.words[1:]))))
        for name in ".", *os.listdir():
            os.chown(name, USER, -1)
        yield Contest("the same as a user", theirs[0], theirs[1:], ROUNDS)


def append(scale: int, _rounds: int) -> Iterator[Contest]:
    line = make_file("line", 100)
    make_file("large", GIB * scale)
    make_file("small", KIB)
    small = Command("the same to 1 KiB", ("safewrite", "-a", "small"), line)
    work = f"100 bytes appended to {size_text(GIB * scale)}"
    yield Contest(work, safewrite("-a", "large", stdin=line), [small], ROUNDS)


def crowded_write(scale: int, _rounds: int) -> Iterator[Contest]:
    data = make_file("data", 4 * KIB)
    make_files(Path("crowded"), 100_000 * scale)
    make_files(Path("empty"), 0)
    os.sync()
    empty = Command("the same in an empty one", ("safewrite", "empty/f"), data)
    work = f"a write in a directory of {100_000 * scale:,} files"
    yield Contest(work, safewrite("crowded/f", stdin=data), [empty], ROUNDS)
