"""The means to time safewrite and its peers in turn, and to print medians and ratios."""

import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


class Contestant(Protocol):
    @property
    def label(self) -> str:
        """Its name in the table."""

    def seconds(self) -> float:
        """Runs it once, and returns how long that took."""


@dataclass(frozen=True)
class Command:
    """One contestant. `prepare` runs before each timed run, outside the clock.

    `piped` is written to its stdin through a pipe, as a program that shells out would do.
    """

    label: str
    words: Sequence[str]
    stdin: Path = Path(os.devnull)
    prepare: Callable[[], object] = lambda: None
    piped: bytes = b""
    status: int = 0

    def seconds(self) -> float:
        program = shutil.which(self.words[0]) or self.words[0]
        self.prepare()
        reader, writer = os.pipe() if self.piped else (os.open(self.stdin, os.O_RDONLY), -1)
        discard = os.open(os.devnull, os.O_WRONLY)
        messages = os.memfd_create("stderr")
        streams = reader, discard, messages
        actions = [(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate(streams)]
        environment = dict(os.environ)
        start = time.perf_counter()
        pid = os.posix_spawn(program, list(self.words), environment, file_actions=actions)
        if self.piped:
            os.write(writer, self.piped)
            os.close(writer)
        _, status = os.waitpid(pid, 0)
        elapsed = time.perf_counter() - start
        said = os.pread(messages, KIB, 0).decode(errors="replace")
        for fd in streams:
            os.close(fd)
        if os.waitstatus_to_exitcode(status) != self.status:
            raise SystemExit(f"failed: {' '.join(self.words)}\n{said}")
        return elapsed


@dataclass(frozen=True)
class Contest:
    """safewrite on some work, and its peers."""

    work: str
    ours: Contestant
    peers: Sequence[Contestant]
    rounds: int
    warm_ups: int = 1

    def report(self) -> None:
        commands = [self.ours, *self.peers]
        samples: dict[Contestant, list[float]] = {command: [] for command in commands}
        # A new order each round, so that nobody always inherits the same neighbour's dirty pages.
        order = random.Random(1)
        for _ in range(self.warm_ups + self.rounds):
            for command in order.sample(commands, len(commands)):
                samples[command].append(command.seconds())
        median = {
            command: statistics.median(times[self.warm_ups :]) for command, times in samples.items()
        }

        for peer in self.peers:
            ratio = median[self.ours] / median[peer]
            times = milliseconds(median[self.ours]), milliseconds(median[peer])
            row(self.work, times[0], peer.label, times[1], f"{ratio:.2f}")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{2 if seconds < 0.1 else 0}f}"


def size_text(size: int) -> str:
    return f"{size // GIB} GiB" if size >= GIB else f"{size // MIB} MiB"


def shell(label: str, script: str, prepare: Callable[[], object] = lambda: None) -> Command:
    return Command(label, ("sh", "-c", script), prepare=prepare)


def safewrite(*words: str, stdin: Path = Path(os.devnull)) -> Command:
    return Command("safewrite", ("safewrite", *words), stdin)


def make_file(name: str, size: int, seed: int = 0) -> Path:
    block = random.Random(size + seed).randbytes(min(size, MIB))
    with open(name, "wb") as file:
        for _ in range(size // len(block)):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())
    return Path(name)


def make_files(directory: Path, count: int) -> None:
    directory.mkdir(parents=True)
    for number in range(count):
        os.mknod(directory / str(number), 0o644)


def make_tree(count: int) -> str:
    """Empty files, a hundred to a directory."""
    for number in range(count // 100):
        make_files(Path("tree", str(number // 100), str(number)), 100)
    os.sync()
    return "tree"


@contextmanager
def inside(parent: Path) -> Iterator[None]:
    """A fresh current directory, which also serves for temporary files and state."""
    with tempfile.TemporaryDirectory(prefix="safewrite-bench.", dir=parent) as directory:
        os.chmod(directory, 0o755)
        os.chdir(directory)
        os.environ.update(TMPDIR=directory, SAFEWRITE_STATE_DIR=directory)
        try:
            yield
        finally:
            os.chdir(parent)


def peak(work: str, feed: str, command: str) -> None:
    """GNU time reports the peak of memory: a child of this script would inherit ours."""
    script = f"{feed} | command time -o peak -f %M {command} >/dev/null"
    subprocess.run(["sh", "-c", script], check=True)
    row(work, f"{int(Path('peak').read_text()) * KIB / 1e6:.1f}")
