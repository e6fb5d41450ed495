#!/usr/bin/env python3
"""Kill a write at every call that changes the disk, move its tree about, and then recover.

Each tree, the original and any copy, must end all old or all new with nothing left behind, and the
recovery of one must not touch the other. The writer may be an earlier release of safewrite.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

CHANGES_DISK = re.compile(
    r"(copy_file_range|fallocate|fch|f\w+xattr|fsync|ftruncate|link|mkdir|p?write|rename|unlink)"
    r"|.*O_CREAT"
)
CHANGES_NOTHING = ("fgetxattr", "flistxattr")
MIB = 1024 * 1024

Contents = dict[str, bytes | None]


def pattern(word: str, size: int) -> bytes:
    return "".join(f"{word} {n}\n" for n in range(size // 4)).encode()[:size]


OLD, NEW = pattern("old", 20_000), pattern("new", 9_000)
LARGE_OLD = OLD * (17 * MIB // len(OLD))
LARGE_NEW = NEW + LARGE_OLD[len(NEW) : -5000]
SET_OLD: Contents = {"one/atomic": OLD, "two/linked": OLD, "two/made/created": None}
SET_NEW: Contents = dict.fromkeys(SET_OLD, NEW)
SET = ("--parents", *" --and ".join(f"--from=../input {name}" for name in SET_OLD).split())


@dataclass(frozen=True)
class Scenario:
    arguments: tuple[str, ...]
    old: Contents
    new: Contents
    input: bytes = NEW


SCENARIOS = {
    "inplace": Scenario(("two/linked",), {"two/linked": OLD}, {"two/linked": NEW}),
    "append": Scenario(("--append", "two/linked"), {"two/linked": OLD}, {"two/linked": OLD + NEW}),
    "large": Scenario(
        ("two/linked",), {"two/linked": LARGE_OLD}, {"two/linked": LARGE_NEW}, LARGE_NEW
    ),
    "backup": Scenario(
        ("--backup", "--verify=true", "one/atomic"),
        {"one/atomic": OLD, "one/atomic~": b"earlier"},
        {"one/atomic": NEW, "one/atomic~": OLD},
    ),
    "set": Scenario(SET, SET_OLD, SET_NEW),
    "rejected": Scenario((*SET, "--verify=false"), SET_OLD, SET_OLD),
}


class Violation(Exception):
    pass


def run(*arguments: str | Path) -> None:
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=60, check=False)
    if result.returncode != 0:
        raise Violation(f"{arguments} exited {result.returncode}: {result.stderr}")


def fill(tree: Path, scenario: Scenario) -> None:
    for name in "one", "two":
        (tree / name).mkdir()
    for name, content in scenario.old.items():
        if content is not None:
            (tree / name).write_bytes(content)
            (tree / name).chmod(0o640)
    if "two/linked" in scenario.old:
        os.link(tree / "two/linked", tree / "two/link")


class Journey:
    """What happens to a tree between the kill and the recovery. This one leaves it where it is."""

    def __init__(self, folder: Path, elsewhere: Path, stack: ExitStack) -> None:
        self.folder, self.elsewhere, self.stack = folder, elsewhere, stack
        self.tree = folder / "tree"

    def set_up(self, scenario: Scenario) -> None:
        self.tree.mkdir()
        fill(self.tree, scenario)

    def travel(self) -> list[Path]:
        """Returns the trees that there are now."""
        return [self.tree]


class Copy(Journey):
    def travel(self) -> list[Path]:
        run("cp", "-a", self.tree, self.folder / "copy")
        return [self.folder / "copy", self.tree]


class Move(Journey):
    def travel(self) -> list[Path]:
        run("mv", self.tree, self.elsewhere)
        return [self.elsewhere / "tree"]


class Tar(Journey):
    def travel(self) -> list[Path]:
        run("tar", "-c", "-f", self.folder / "tar", "-C", self.folder, "tree")
        run("tar", "-x", "-f", self.folder / "tar", "-C", self.elsewhere)
        return [self.tree, self.elsewhere / "tree"]


class Snapshot(Journey):
    def set_up(self, scenario: Scenario) -> None:
        run("btrfs", "-q", "subvolume", "create", self.tree)
        fill(self.tree, scenario)

    def travel(self) -> list[Path]:
        run("btrfs", "-q", "subvolume", "snapshot", self.tree, self.folder / "snapshot")
        return [self.folder / "snapshot", self.tree]


class Remount(Journey):
    """An overlay without an index or xino, as a rootless one is, gives other inode numbers."""

    def mount(self) -> None:
        layers = (
            f"lowerdir={self.elsewhere},upperdir={self.folder}/upper,workdir={self.folder}/work"
        )
        run("mount", "-t", "overlay", "-o", f"userxattr,xino=off,{layers}", "overlay", self.tree)

    def set_up(self, scenario: Scenario) -> None:
        fill(self.elsewhere, scenario)
        for name in "tree", "upper", "work":
            (self.folder / name).mkdir()
        self.mount()
        self.stack.callback(run, "umount", self.tree)

    def travel(self) -> list[Path]:
        run("umount", self.tree)
        self.mount()
        return [self.tree]


JOURNEYS: dict[str, Callable[[Path, Path, ExitStack], Journey]] = {
    "nothing": Journey,
    "cp": Copy,
    "mv": Move,
    "tar": Tar,
    "snapshot": Snapshot,
    "overlay": Remount,
}


@dataclass(frozen=True)
class Trial:
    writer: str
    here: Path
    elsewhere: Path
    journey: str
    scenario: str

    def write(self, stack: ExitStack, *tracing: str) -> tuple[Journey, int]:
        folder, elsewhere = (
            Path(stack.enter_context(tempfile.TemporaryDirectory(dir=parent)))
            for parent in (self.here, self.elsewhere)
        )
        scenario = SCENARIOS[self.scenario]
        journey = JOURNEYS[self.journey](folder, elsewhere, stack)
        journey.set_up(scenario)
        (folder / "input").write_bytes(scenario.input)
        with (folder / "input").open() as stdin:
            command = "strace", "-o", str(folder / "trace"), *tracing, self.writer
            result = subprocess.run(
                (*command, *scenario.arguments),
                stdin=stdin,
                stderr=subprocess.DEVNULL,
                cwd=journey.tree,
                check=False,
            )
        return journey, result.returncode

    def kill_points(self) -> Iterator[str]:
        with ExitStack() as stack:
            journey, _ = self.write(stack)
            trace = (journey.folder / "trace").read_text().splitlines()
        seen: Counter[str] = Counter()
        for line in trace:
            name = line.partition("(")[0]
            seen[name] += 1
            is_repetition = self.scenario == "large" and name == "pwrite64" and seen[name] % 64 > 3
            if CHANGES_DISK.match(line) and name not in CHANGES_NOTHING and not is_repetition:
                yield f"{name}:signal=KILL:when={seen[name]}"

    def check(self, tree: Path, start: str) -> None:
        scenario = SCENARIOS[self.scenario]

        def contents() -> Contents:
            paths = {name: tree / name for name in scenario.old}
            return {
                name: path.read_bytes() if path.exists() else None for name, path in paths.items()
            }

        if (tree / start).parent.exists():
            run("safewrite", "--recover", tree / start)
            if contents() not in (scenario.old, scenario.new):
                raise Violation(f"a mix after --recover {start} in {tree}")
        run("safewrite", "--recover", tree)
        if contents() not in (scenario.old, scenario.new):
            raise Violation(f"a mix in {tree}")
        litter = [path.name for path in tree.rglob(".*")]
        litter += [path.name for path in tree.rglob("*") if "user.safewrite" in os.listxattr(path)]
        if litter:
            raise Violation(f"left behind in {tree}: {litter}")


def everything_in(tree: Path) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in tree.rglob("*")}


def try_kill(trial: Trial, point: tuple[int, str]) -> str | None:
    """Returns what went wrong, if anything did."""
    number, injection = point
    members = [name for name in SCENARIOS[trial.scenario].old if not name.endswith("~")]
    try:
        with ExitStack() as stack:
            journey, status = trial.write(stack, f"--inject={injection}")
            if status != -signal.SIGKILL:
                raise Violation("the kill missed")
            trees = journey.travel()
            for tree in trees:
                others = {other: everything_in(other) for other in trees if other != tree}
                trial.check(tree, members[number % len(members)])
                if any(everything_in(other) != before for other, before in others.items()):
                    raise Violation(f"the recovery of {tree} has changed another tree")
    except Violation as violation:
        return f"{trial.scenario}, {trial.journey}, {injection}: {violation}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("here", type=Path, help="a directory, on btrfs for the journey 'snapshot'")
    parser.add_argument("elsewhere", type=Path, help="a directory on another file system")
    parser.add_argument("--writer", default=shutil.which("safewrite"))
    parser.add_argument("--journeys", nargs="+", choices=JOURNEYS, required=True)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, required=True)
    arguments = parser.parse_args()

    total = failures = 0
    with ProcessPoolExecutor() as pool:
        for journey in arguments.journeys:
            for scenario in arguments.scenarios:
                trial = Trial(
                    arguments.writer, arguments.here, arguments.elsewhere, journey, scenario
                )
                points = list(enumerate(trial.kill_points()))
                if not points:
                    raise Violation(f"{scenario} changes nothing")
                for complaint in filter(None, pool.map(partial(try_kill, trial), points)):
                    print(complaint)
                    failures += 1
                total += len(points)
    print(f"{total} kill points, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
