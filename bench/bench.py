"""Times safewrite and its peers in turn, and prints medians and ratios. Run it with bench/run."""

import argparse
import hashlib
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

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
SMALL_ROUNDS, LARGE_ROUNDS, TENFOLD_ROUNDS = 501, 7, 3
SHELL_RENAME = "cat >t && sync t && mv t f && sync ."
DIRECT_COPY = "dd if=data of=f bs=8M oflag=direct conv=fsync status=none"


@dataclass(frozen=True)
class Command:
    """One contestant. `prepare` runs before each timed run, outside the clock."""

    label: str
    words: Sequence[str]
    stdin: Path = Path(os.devnull)
    prepare: Callable[[], object] = lambda: None

    def seconds(self) -> float:
        program = shutil.which(self.words[0]) or self.words[0]
        self.prepare()
        actions: list[tuple[int, int, str, int, int]] = [
            (os.POSIX_SPAWN_OPEN, 0, str(self.stdin), os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        ]
        environment = dict(os.environ)
        start = time.perf_counter()
        pid = os.posix_spawn(program, list(self.words), environment, file_actions=actions)
        _, status = os.waitpid(pid, 0)
        elapsed = time.perf_counter() - start
        if status != 0:
            raise SystemExit(f"failed: {' '.join(self.words)}")
        return elapsed


@dataclass(frozen=True)
class Contest:
    """safewrite on some work, and its peers, each with the ratio that is aimed for, if any."""

    work: str
    ours: Command
    peers: Sequence[tuple[Command, float | None]]
    rounds: int

    def report(self) -> None:
        commands = [self.ours, *(peer for peer, _ in self.peers)]
        samples: dict[Command, list[float]] = {command: [] for command in commands}
        # A new order each round, so that nobody always inherits the same neighbour's dirty pages.
        order = random.Random(1)
        for _ in range(1 + self.rounds):
            for command in order.sample(commands, len(commands)):
                samples[command].append(command.seconds())
        median = {command: statistics.median(times[1:]) for command, times in samples.items()}

        for peer, aim in self.peers:
            ratio = median[self.ours] / median[peer]
            goal = "" if aim is None else f"{aim}" + (", missed" if round(ratio, 2) > aim else "")
            times = milliseconds(median[self.ours]), milliseconds(median[peer])
            row(self.work, times[0], peer.label, times[1], f"{ratio:.2f}", goal)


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


def make_file(name: str, size: int) -> Path:
    block = random.Random(size).randbytes(min(size, MIB))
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
    for number in range(count // 100):
        make_files(Path("tree", str(number // 100), str(number)), 100)
    os.sync()
    return "tree"


def reset_target() -> None:
    """Freeing the last run's output, and writing out what it left dirty, is nobody's cost."""
    Path("f").unlink(missing_ok=True)
    Path("f").write_text("old\n")
    os.sync()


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


def small_writes(_scale: int, _rounds: int) -> Iterator[Contest]:
    data = make_file("data", 4 * KIB)
    for name in "f", "ours", "sponged", "saved":
        make_file(name, 4 * KIB)
    rename = Command("temp, `sync`, `mv`, `sync`", ("sh", "-c", SHELL_RENAME), data)
    gio = Command("`gio save`", ("gio", "save", "saved"), data)
    sponge = Command("`sponge`", ("sponge", "sponged"), data)

    def contest(work: str, option: str, *peers: tuple[Command, float | None]) -> Contest:
        return Contest(work, safewrite(option, "ours", stdin=data), peers, SMALL_ROUNDS)

    yield contest("4 KiB replace, durable", "--strategy=auto", (rename, 0.33), (gio, None))
    yield contest("4 KiB in place, durable", "--strategy=inplace", (rename, 0.5))
    yield contest("4 KiB replace, `--no-sync`", "--no-sync", (sponge, 1.0))
    static = Command("safewrite", ("safewrite-static", "--no-sync", "ours"), data)
    yield Contest("the same, static build", static, [(sponge, None)], SMALL_ROUNDS)


def piped_write(scale: int, rounds: int) -> Iterator[Contest]:
    size = 512 * MIB * scale
    make_file("data", size)
    yield Contest(
        f"{size_text(size)} from a pipe, durable",
        shell("safewrite", "cat data | safewrite f", reset_target),
        [
            (shell("`dd conv=fsync`", f"cat data | {dd('fsync')}", reset_target), 0.8),
            (shell("`sponge`, not durable", "cat data | sponge f", reset_target), 0.6),
            (shell("`cat >`, not durable", "cat data | cat >f", reset_target), None),
            (shell("the disk: `dd oflag=direct`", DIRECT_COPY, reset_target), None),
        ],
        rounds,
    )


def dd(conversions: str) -> str:
    return f"dd of=f bs=1M conv={conversions} status=none"


def in_place_write(scale: int, rounds: int) -> Iterator[Contest]:
    size = 512 * MIB * scale
    make_file("data", size)
    make_file("f", size)
    yield Contest(
        f"{size_text(size)} in place, durable",
        shell("safewrite", "cat data | safewrite --strategy=inplace f", os.sync),
        [(shell("`dd conv=fsync,notrunc`", f"cat data | {dd('fsync,notrunc')}", os.sync), 3.0)],
        rounds,
    )


def reflinked_write(scale: int, rounds: int) -> Iterator[Contest]:
    size = 512 * MIB * scale
    for kind in ("xfs", "btrfs") if os.geteuid() == 0 else ():
        subprocess.run(["truncate", "-s", str(3 * size), "image"], check=True)
        subprocess.run([f"mkfs.{kind}", "-q", "image"], check=True, stdout=subprocess.DEVNULL)
        os.mkdir(kind)
        subprocess.run(["mount", "-o", "loop", "image", kind], check=True)
        try:
            os.chdir(kind)
            make_file("data", size)
            copy = shell(
                "`cp --reflink=auto`, `sync`", "cp --reflink=auto data f && sync f", reset_target
            )
            yield Contest(
                f"{size_text(size)} from a file, {kind}",
                shell("safewrite", "safewrite f <data", reset_target),
                [(copy, 1.2)],
                rounds * 7,
            )
        finally:
            os.chdir("..")
            subprocess.run(["umount", kind], check=True)
            os.unlink("image")


def digest_write(scale: int, rounds: int) -> Iterator[Contest]:
    size = 512 * MIB * scale
    with make_file("data", size).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    yield Contest(
        f"{size_text(size)} with `--input-sha256`",
        shell("safewrite", f"safewrite --input-sha256={digest} f <data", reset_target),
        [(shell("`sha256sum` alone", "sha256sum <data", reset_target), 0.5)],
        rounds,
    )


def append(scale: int, _rounds: int) -> Iterator[Contest]:
    line = make_file("line", 100)
    make_file("large", GIB * scale)
    make_file("small", KIB)
    small = Command("the same to 1 KiB", ("safewrite", "-a", "small"), line)
    work = f"100 bytes appended to {size_text(GIB * scale)}"
    yield Contest(work, safewrite("-a", "large", stdin=line), [(small, 1.2)], SMALL_ROUNDS)


def crowded_write(scale: int, _rounds: int) -> Iterator[Contest]:
    data = make_file("data", 4 * KIB)
    make_files(Path("crowded"), 100_000 * scale)
    make_files(Path("empty"), 0)
    os.sync()
    empty = Command("the same in an empty one", ("safewrite", "empty/f"), data)
    work = f"a write in a directory of {100_000 * scale:,} files"
    yield Contest(work, safewrite("crowded/f", stdin=data), [(empty, 1.2)], SMALL_ROUNDS)


def scans(scale: int, rounds: int) -> Iterator[Contest]:
    count = 100_000 * scale
    tree = make_tree(count)
    find = Command("`find -perm /o+w`", ("find", tree, "-perm", "/o+w"))
    getfacl = Command("`getfacl -R`", ("getfacl", "-R", tree))
    for options, path, peer, aim in (
        (["--max-mode=o-w"], tree, find, 1.0),
        ([f"--root={tree}", "--max-mode=o-w"], "/", find, 1.0),
        (["--deny=write", "--all-but="], tree, find, 2.0),
        (["--user=nobody", "--need=read"], tree, getfacl, 1.0),
    ):
        work = f"`checkperm -R {' '.join(options)}`, {count:,} files"
        yield Contest(
            work, safewrite("checkperm", "-R", *options, path), [(peer, aim)], rounds * 2 + 1
        )


def memory() -> None:
    """GNU time reports the peak: a child of this script would inherit ours."""

    def peak(work: str, feed: str, command: str) -> None:
        script = f"{feed} | command time -o peak -f %M {command} >/dev/null"
        subprocess.run(["sh", "-c", script], check=True)
        row(work, f"{int(Path('peak').read_text()) * KIB / 1e6:.1f}")

    heading("work", "peak resident MB")
    five = f"head -c {5 * GIB} /dev/zero"
    peak("5 GiB from a pipe", five, "safewrite f")
    peak("5 GiB in place, over 5 GiB", five, "safewrite --strategy=inplace f")
    peak("`sponge`, 512 MiB from a pipe", f"head -c {512 * MIB} /dev/zero", "sponge f")
    scan = f"safewrite checkperm -R --all --user=nobody --need=read {make_tree(1_000_000)}"
    peak("`checkperm -R --all`, 1,000,000 files", "true", scan)


CASES = {
    "small": small_writes,
    "pipe": piped_write,
    "inplace": in_place_write,
    "reflink": reflinked_write,
    "digest": digest_write,
    "append": append,
    "crowded": crowded_write,
    "scan": scans,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--directory", type=Path, default="/var/tmp", help="needs 25 GiB free")
    parser.add_argument("--quick", action="store_true", help="leave out tenfold sizes and memory")
    parser.add_argument("--only", action="append", choices=[*CASES, "memory"])
    arguments = parser.parse_args()
    directory: Path = arguments.directory.resolve()
    chosen: list[str] = arguments.only or [*CASES, *([] if arguments.quick else ["memory"])]

    kind = subprocess.check_output(["findmnt", "-no", "FSTYPE", "-T", directory], text=True)
    print(f"Linux {os.uname().release.split('-')[0]}, {os.cpu_count()} cores, {kind.strip()}")
    for scale, rounds in [(1, LARGE_ROUNDS), (10, TENFOLD_ROUNDS)][: 1 if arguments.quick else 2]:
        names = [name for name in chosen if name in CASES and (scale == 1 or name != "small")]
        if names:
            heading("work", "ms", "against", "ms", "ratio", "aim")
        for name in names:
            with inside(directory):
                for contest in CASES[name](scale, rounds):
                    contest.report()
    if "memory" in chosen:
        with inside(directory):
            memory()


if __name__ == "__main__":
    main()
