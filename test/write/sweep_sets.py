#!/usr/bin/env python3
"""Fail the system calls of a set's write in turn, and kill the process at them, as sweep.py does.

One set has a member that is replaced, one that is written in place and one that is created in a
new directory, on two file systems. The other is a mirror, with a member of every kind. After each
fault a recovery starts from one member, and must leave all old or all new, with their identities.

By default each call fails once with EIO, and the process is killed at each call that changes the
disk. --full adds the other faults of sweep.py, and starts from every member after each of them.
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
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sweep import ALICE, ALONE, DISK_CALLS, HANG_SECONDS, INFALLIBLE, KILLED, NEW, OLD, TEAM
from sweep import WAITING_CALLS, Fault, Violation, require

# What a name holds: a file's content, a link's text, a directory, or nothing.
State = bytes | str | None
DIRECTORY = "/"
Members = Mapping[str, tuple[State, State]]

FILES: Members = {
    "one/atomic": (OLD, NEW),
    "two/linked": (OLD, NEW),
    "two/made/created": (None, NEW),
}
EVERY_KIND: Members = {
    "one/atomic": (OLD, NEW),
    "two/linked": (OLD, NEW),
    "one/created": (None, NEW),
    "one/removed": (OLD, None),
    "one/link-made": (None, "created"),
    "one/link-changed": ("removed", "atomic"),
    "one/empty": (None, DIRECTORY),
    "one/goes": (DIRECTORY, None),
    "one/goes/link": ("../atomic", None),
}
MEMBERS = tuple(FILES)
WRITE = ("--parents", *" --and ".join(f"--from=new {member}" for member in MEMBERS).split())
MIRROR = ("--from=tree", "--delete", "one", "--and", "--from=new", "two/linked")
# Threads would take a different share of the calls in each run, so none may start.
NO_THREADS = "--inject=clone,clone3:error=EAGAIN"
CHANGES_DISK = re.compile(
    r"(copy_file_range|fallocate|fch|fsetxattr|ftruncate|link|mkdir|pwrite|rename|unlink)|.*O_CREAT"
    r"|symlink"
)


@dataclass(frozen=True)
class Scenario:
    name: str
    arguments: tuple[str, ...]
    usual_status: int = 0
    ends_new: bool = True
    # Starts from what a write leaves that these options of strace, and those of its own, kill.
    after_kill: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    is_mirror: bool = False

    @property
    def members(self) -> Members:
        return EVERY_KIND if self.is_mirror else FILES

    @property
    def all_old(self) -> tuple[State, ...]:
        return tuple(old for old, _ in self.members.values())

    @property
    def usual_result(self) -> tuple[State, ...]:
        return tuple(states[self.ends_new] for states in self.members.values())


MIXED = (("-P", "atomic", "--inject=renameat:signal=KILL"), ())
UNVERIFIED = ((), ("--verify=kill -KILL $PPID",))
RECOVER = Scenario("recover-mixed", ("--recover", MEMBERS[0]), 0, False, MIXED)
SCENARIOS = (
    Scenario("plain", WRITE),
    Scenario("verified", (*WRITE, "--verify=true")),
    Scenario("rejected", (*WRITE, "--verify=false"), 4, False),
    RECOVER,
    Scenario("recover-unverified", ("--recover", MEMBERS[2]), 0, False, UNVERIFIED),
    Scenario("mirror", MIRROR, is_mirror=True),
    Scenario("mirror-rejected", (*MIRROR, "--verify=false"), 4, False, is_mirror=True),
    Scenario("mirror-recover", ("--recover", "one/removed"), 0, False, UNVERIFIED, True),
)
FURTHER_SCENARIOS = (
    replace(RECOVER, name="recover-from-in-place", arguments=("--recover", MEMBERS[1])),
    Scenario("retry", WRITE, after_kill=MIXED),
    Scenario("mirror-verified", (*MIRROR, "--verify=true"), is_mirror=True),
    Scenario("mirror-retry", MIRROR, after_kill=UNVERIFIED, is_mirror=True),
)


@dataclass(frozen=True)
class Bench:
    program: Path
    disks: Sequence[Path]


def make(path: Path, state: State) -> None:
    if state == DIRECTORY:
        path.mkdir()
    elif isinstance(state, str):
        path.symlink_to(state)
    elif state is not None:
        path.write_bytes(state)


def state_of(path: Path) -> State:
    if path.is_symlink():
        return os.readlink(path)
    return DIRECTORY if path.is_dir() else path.read_bytes() if path.exists() else None


def but_directories(states: Sequence[State]) -> list[State]:
    return [None if state == DIRECTORY else state for state in states]


class Trial:
    """One run of a scenario, with a folder of its own on each disk."""

    def __init__(self, program: Path, scenario: Scenario, work: Path, other: Path) -> None:
        self.program, self.scenario, self.work, self.other = program, scenario, work, other
        self.members = [work / member for member in scenario.members]
        self.trace = work / "trace"
        (work / "one").mkdir()
        (work / "state").mkdir()
        (work / "two").symlink_to(other)
        (work / "new").write_bytes(NEW)
        (work / "tree").mkdir()
        for name, (old, new) in scenario.members.items():
            make(work / name, old)
            if name.startswith("one/"):
                make(work / "tree" / name.removeprefix("one/"), new)
        for member in self.members[:2]:
            member.chmod(0o640)
            os.setxattr(member, "user.note", b"kept")
            os.chown(member, ALICE, TEAM)
        os.link(other / "linked", other / "link")
        self.original_identities = self.identities()
        self.original_inodes = self.inodes()
        if scenario.after_kill:
            tracing, options = scenario.after_kill
            status, _ = self.traced(tracing, (*(MIRROR if scenario.is_mirror else WRITE), *options))
            require(
                status == KILLED and self.contents() != scenario.all_old,
                "the kill left nothing to do",
            )

    def run(self, *arguments: str | Path) -> tuple[int, str]:
        """Returns the exit status and stderr."""
        with subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd=self.work,
            env={"PATH": os.environ["PATH"], "SAFEWRITE_STATE_DIR": str(self.work / "state")},
            start_new_session=True,
        ) as process:
            try:
                _, messages = process.communicate(timeout=HANG_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise Violation("it hung") from None
        return process.returncode, messages.decode(errors="replace").strip()

    def traced(self, tracing: Sequence[str], arguments: Sequence[str]) -> tuple[int, str]:
        # An injected failure of close leaves a lock held, for which the run itself may then wait.
        program = self.program, "--lock-timeout=0.2"
        return self.run(*ALONE, "strace", "-o", self.trace, *tracing, *program, *arguments)

    def contents(self) -> tuple[State, ...]:
        return tuple(map(state_of, self.members))

    def inodes(self) -> list[int]:
        """Of the members that a mirror removes."""
        names = (name for name, (_, new) in self.scenario.members.items() if new is None)
        return [(self.work / name).lstat().st_ino for name in names]

    def identities(self) -> object:
        def identity(path: Path) -> object:
            status = path.stat()
            attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
            return status.st_mode, status.st_uid, status.st_gid, status.st_nlink, attributes

        return [identity(path) for path in self.members[:2]], self.members[1].stat().st_ino

    def check_exit(self, status: int) -> None:
        scenario = self.scenario
        require(status == KILLED or 0 <= status <= 6, "an undocumented exit status")
        if status in (0, 5):
            require(scenario.usual_status == 0, "success, though --verify fails")
            settled = but_directories(self.contents()) == but_directories(scenario.usual_result)
            require(settled, "success, but the wrong content")
        elif status not in (KILLED, 6) and not scenario.after_kill:
            require(self.contents() == scenario.all_old, "failure, but not every member is old")

    def check_recovery(self, status: int, start: str, told: str) -> None:
        """A member that has been cleaned up no longer leads to a directory that is yet to go."""
        ends = self.scenario.all_old, self.scenario.usual_result
        before = but_directories(self.contents())
        # A target whose directory is missing is an error, and no set can have reached it yet.
        start = start if (self.work / start).parent.exists() else MEMBERS[0]
        recovery, messages = self.run(self.program, "--recover", start)
        require(recovery == 0, f"--recover {start} then failed: {messages}")
        after = but_directories(self.contents())
        require(after in map(but_directories, ends), f"--recover {start} left a mix")
        require(status not in (0, 5) or after == before, f"--recover {start} undid a success")

        recovery, messages = self.run(self.program, "--recover", "one", "two")
        require(recovery == 0, f"--recover of both directories then failed: {messages}")
        final = self.contents()
        require(but_directories(final) == after, f"--recover {start} did not have the last word")
        require(final in ends or "stays, since" in told, "a directory does not fit the rest")
        require(final != ends[0] or self.inodes() == self.original_inodes, "another inode is back")
        require(self.identities() == self.original_identities, "an identity changed")
        tops = self.work / "one", self.work / "state", self.other
        litter = [path.name for top in tops for path in top.rglob(".*")]
        require(not litter, f"left behind: {sorted(litter)}")


@contextmanager
def trial_of(bench: Bench, scenario: Scenario) -> Iterator[Trial]:
    with ExitStack() as stack:
        work, other = (stack.enter_context(tempfile.TemporaryDirectory(dir=d)) for d in bench.disks)
        yield Trial(bench.program, scenario, Path(work), Path(other))


def faults_of(bench: Bench, scenario: Scenario, full: bool) -> Iterator[Fault]:
    with trial_of(bench, scenario) as trial:
        status, messages = trial.traced(("-y", NO_THREADS), scenario.arguments)
        require(status == scenario.usual_status, f"{scenario.name} fails unaided: {messages}")
        require(trial.contents() == scenario.usual_result, f"{scenario.name} is wrong unaided")
        calls = list(filter(re.compile(r"\w+\(").match, trial.trace.read_text().splitlines()))

    # What comes before main(), whose first call asks about stdin, is not the program's doing.
    start = next(n for n, line in enumerate(calls) if re.match(r"fcntl\(0<.*F_GETFD", line))
    seen = Counter(line.partition("(")[0] for line in calls[:start])
    for line in calls[start:]:
        name = line.partition("(")[0]
        dead_disk = tuple(f"{call}:error=EIO:when={seen[call] + 1}+" for call in DISK_CALLS)
        seen[name] += 1
        if name.startswith("clone"):
            continue
        if full or CHANGES_DISK.match(line):
            yield Fault(line, (f"{name}:signal=KILL:when={seen[name]}",))
        if name in DISK_CALLS and (full or CHANGES_DISK.match(line)):
            yield Fault(line, dead_disk)
        # A real close lets go even when it fails. An injected one does not, so a pipe never ends.
        if name in INFALLIBLE or re.match(r"close\(\d+<pipe:|.*\(SIG_BLOCK, ~\[\]", line):
            continue
        for errno in ("EIO", "ENOSPC", "EINTR") if full else ("EIO",):
            for onwards in ("", "+") if full and name != "close" else ("",):
                yield Fault(line, (f"{name}:error={errno}:when={seen[name]}{onwards}",))


def try_fault(bench: Bench, scenario: Scenario, point: tuple[Fault, str]) -> str | None:
    """Returns what went wrong, if anything did."""
    fault, start = point
    calls = ",".join(injection.partition(":")[0] for injection in fault.injections)
    tracing = [f"--trace={calls},clone,clone3", NO_THREADS]
    tracing += [f"--inject={injection}" for injection in fault.injections]
    outcome = "no exit"
    try:
        with trial_of(bench, scenario) as trial:
            status, messages = trial.traced(tracing, scenario.arguments)
            outcome = f"exit {status}: {messages}"
            trace = trial.trace.read_text()
            injected = status == KILLED or bool(re.search(r"^(?!clone).*\(INJECTED\)", trace, re.M))
            # The mount table takes a read more or less, by how long the ids of its mounts are.
            require(injected or calls in WAITING_CALLS, "the call was never made")
            trial.check_exit(status)
            # A mark that could not be removed goes only with a run on its own file.
            mark_stays = status != KILLED and "fremovexattr" in fault.injections[0]
            trial.check_recovery(status, "two/linked" if mark_stays else start, messages)
    except (Violation, OSError) as violation:
        what = fault.injections[0] if len(fault.injections) == 1 else "a dead disk"
        return f"{scenario.name}: {violation}\n    {what} at {fault.call}\n    {outcome}"
    return None


def main() -> int:
    by_name = {scenario.name: scenario for scenario in SCENARIOS + FURTHER_SCENARIOS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("disks", nargs=2, type=Path, help="directories on two file systems")
    parser.add_argument("--full", action="store_true", help="try every fault and scenario")
    parser.add_argument("--only", action="append", choices=by_name, help="run this scenario")
    arguments = parser.parse_args()
    bench = Bench(Path(shutil.which("safewrite") or "safewrite"), arguments.disks)
    usual = by_name.values() if arguments.full else SCENARIOS

    total = failures = 0
    with ProcessPoolExecutor() as pool:
        for scenario in [by_name[name] for name in arguments.only or ()] or usual:
            points = [
                (fault, start)
                for number, fault in enumerate(faults_of(bench, scenario, arguments.full))
                for turn, start in enumerate(scenario.members)
                if arguments.full
                or turn == number % len(scenario.members)
                or ("KILL" in fault.injections[0] and not scenario.is_mirror)
            ]
            attempt = partial(try_fault, bench, scenario)
            for complaint in filter(None, pool.map(attempt, points, chunksize=16)):
                print(complaint)
                failures += 1
            print(f"{scenario.name}: {len(points)} fault points", flush=True)
            total += len(points)

    print(f"{total} fault points, {failures} failed")
    return 1 if failures or not total else 0


if __name__ == "__main__":
    sys.exit(main())
