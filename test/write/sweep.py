#!/usr/bin/env python3
"""Fail every system call of a write in turn, and kill the process at every one.

Each scenario is traced once to learn its calls. It is then run afresh for each call and each
fault: EIO, ENOSPC and EINTR, once and from then on; every disk call failing from then on; and
SIGKILL. After each run the content must be old or new as the exit status says, the identity
must be kept, and the next write must succeed and leave nothing behind. After --recover, content
that --verify has not passed must be gone, and the backup must fit the content. It needs root.
"""

import argparse
import hashlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

ALICE, TEAM = 4101, 4200
KILLED = 128 + signal.SIGKILL
HANG_SECONDS = 60

# These have no way to report an error, so the process is only killed at them.
INFALLIBLE = set(
    """brk exit_group futex getegid geteuid getgid getpid getppid getrandom gettid getuid
    rt_sigreturn umask""".split()
)
# How often these are made depends on when a child writes and ends, so a late one may never come.
WAITING_CALLS = "poll ppoll read wait4".split()
# safewrite looks at every process before a write in place, so others would shift its calls.
ALONE = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
DISK_CALLS = """copy_file_range fallocate fchmod fchown fsetxattr fsync ftruncate linkat mkdirat
    openat pread64 pwrite64 renameat renameat2 symlinkat unlinkat write""".split()


def pattern(word: str, size: int) -> bytes:
    """Content in which no two blocks are alike."""
    return "".join(f"{word} {n}\n" for n in range(size // 4)).encode()[:size]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


OLD, NEW, LARGE = pattern("old", 20_000), pattern("new", 9_000), pattern("large", 300_000)
EARLIER_BACKUP = b"earlier"
# A real close frees a lock even when it fails. After an injected one, a run may wait for itself.
NO_WAITING = "--lock-timeout=0.1"


@dataclass(frozen=True)
class Scenario:
    name: str
    options: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    target: str = "f"
    old: bytes | None = OLD
    input: bytes = NEW
    new: bytes | None = NEW
    in_place: bool = False
    usual_status: int = 0
    # Run by a user who can make no entry beside the target.
    closed_directory: bool = False
    earlier_backup: bytes | None = None
    # Starts from what this scenario leaves when these options of strace, or its --verify, kill it.
    after_kill: tuple["Scenario", str] | None = None
    # Only kills, a dead disk and a single EIO: other scenarios give the same code the other faults.
    brief: bool = False

    def has_option(self, *prefixes: str) -> bool:
        return any(option.startswith(prefixes) for option in self.options)

    @property
    def has_child(self) -> bool:
        return bool(self.command) or self.has_option("--validate", "--verify")

    @property
    def may_need_recovery(self) -> bool:
        return self.in_place or bool(self.after_kill) or self.has_option("--verify", "--backup")


IN_PLACE = Scenario("inplace", ("--strategy=inplace",), in_place=True)
APPEND = Scenario("append", ("--append",), input=LARGE, new=OLD + LARGE, in_place=True)
RECOVER = Scenario("recover", ("--recover",), new=OLD, in_place=True)
VERIFIED = Scenario(
    "verified-backup", ("--verify=true", "--backup"), earlier_backup=EARLIER_BACKUP, brief=True
)
REJECTED = Scenario("rejected", ("--verify=false",), usual_status=4, brief=True)


def with_options(scenario: Scenario, name: str, *options: str, **changes: Any) -> Scenario:
    return replace(scenario, name=name, options=(*scenario.options, *options), **changes)


def after_unverified(scenario: Scenario, name: str, *options: str, **changes: Any) -> Scenario:
    """SCENARIO, run on what a write with these options leaves when it is killed in --verify."""
    killed = Scenario("unverified", ("--verify=kill -KILL $PPID", *options))
    return with_options(scenario, name, NO_WAITING, after_kill=(killed, ""), brief=True, **changes)


SCENARIOS = (
    Scenario("create", old=None),
    Scenario("create-parents", ("--parents",), target="a/f", old=None),
    Scenario("atomic"),
    IN_PLACE,
    replace(IN_PLACE, name="inplace-growing", input=LARGE, new=LARGE),
    replace(IN_PLACE, name="inplace-state-directory", closed_directory=True),
    APPEND,
    replace(APPEND, name="append-atomic", options=("-a", "--strategy=atomic"), in_place=False),
    Scenario("backup", ("--backup",)),
    Scenario(
        "conditions",
        (f"--if-match={digest(OLD)}", "--if-changed", "--validate=read -r line", NO_WAITING),
    ),
    # One write: two would be read together or apart by chance, and the calls would differ each run.
    Scenario(
        "filter", ("--filter",), ("--", "dd", "bs=5000", "count=1", "status=none"), new=OLD[:5000]
    ),
    Scenario("rollback-atomic", ("--verify=false",), usual_status=4),
    Scenario(
        "rollback-inplace", ("--verify=false", "--strategy=inplace"), in_place=True, usual_status=4
    ),
    replace(RECOVER, after_kill=(IN_PLACE, "-P f --inject=ftruncate:signal=KILL")),
    replace(
        RECOVER,
        name="recover-append",
        after_kill=(APPEND, "-P f --inject=write:signal=KILL:when=2"),
    ),
    VERIFIED,
    with_options(VERIFIED, "verified-backup-inplace", "--strategy=inplace", in_place=True),
    Scenario("verified-create", ("--verify=true",), old=None, brief=True),
    with_options(REJECTED, "rejected-create", old=None),
    with_options(REJECTED, "rejected-append", "--append", new=OLD + NEW, in_place=True),
    with_options(REJECTED, "rejected-backup", "--backup", earlier_backup=EARLIER_BACKUP),
    after_unverified(RECOVER, "recover-unverified", "--backup", earlier_backup=EARLIER_BACKUP),
    after_unverified(RECOVER, "recover-unverified-inplace", "--strategy=inplace"),
    after_unverified(RECOVER, "recover-unverified-create", old=None, new=None),
    after_unverified(with_options(REJECTED, "", "--if-changed"), "retry-unverified"),
    # Killed at the commit point, when the backup already has its name.
    with_options(
        RECOVER,
        "recover-backup",
        NO_WAITING,
        after_kill=(VERIFIED, "--inject=unlinkat:signal=KILL"),
        earlier_backup=EARLIER_BACKUP,
        brief=True,
    ),
)


@dataclass(frozen=True)
class Fault:
    call: str  # as strace printed it
    injections: tuple[str, ...]


class Violation(Exception):
    pass


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise Violation(complaint)


def content_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


class Trial:
    """One run of a scenario, in a folder of its own."""

    def __init__(self, program: Path, scenario: Scenario, folder: Path) -> None:
        self.program, self.scenario, self.folder = program, scenario, folder
        self.work, self.state = folder / "work", folder / "state"
        self.target = self.work / scenario.target
        self.backup = self.work / "f~"
        for directory, mode in (folder, 0o1777), (self.work, 0o755), (self.state, 0o1777):
            directory.mkdir(exist_ok=True)
            directory.chmod(mode)
        if scenario.old is not None:
            self.target.write_bytes(scenario.old)
            self.target.chmod(0o640)
            os.setxattr(self.target, "user.note", b"kept")
            os.chown(self.target, ALICE, TEAM)
        if scenario.earlier_backup is not None:
            self.backup.write_bytes(scenario.earlier_backup)
        self.original_identity = self.identity()
        if scenario.after_kill:
            earlier, kill = scenario.after_kill
            require(self.write(earlier, kill.split())[0] == KILLED, "the write was not killed")
            if earlier.has_option("--verify"):
                require(self.content() == earlier.new, "the kill left nothing to take back")
            else:
                require(self.content() not in (earlier.old, earlier.new), "the kill left no mix")
            if kill and earlier.has_option("--backup"):
                require(content_of(self.backup) == earlier.old, "the kill left no backup")

    def run(
        self, arguments: Sequence[str | Path], stdin: bytes = b"", alone: bool = False
    ) -> tuple[int, str]:
        """Returns the exit status and stderr."""
        if self.scenario.closed_directory:
            user = f"--reuid={ALICE}", f"--regid={ALICE}", "--clear-groups"
            arguments = ("setpriv", *user, *arguments)
        # A file, unlike a pipe, is read in the same pieces every time.
        with tempfile.TemporaryFile(dir=self.folder) as source:
            source.write(stdin)
            source.seek(0)
            with subprocess.Popen(
                (*ALONE, *arguments) if alone else arguments,
                stdin=source,
                stderr=subprocess.PIPE,
                cwd=self.work,
                env={
                    "PATH": os.environ["PATH"],
                    "SAFEWRITE_STATE_DIR": str(self.state),
                    "TMPDIR": str(self.state),
                },
                start_new_session=True,
            ) as process:
                try:
                    _, messages = process.communicate(timeout=HANG_SECONDS)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
                    raise Violation("it hung") from None
        return process.returncode, messages.decode(errors="replace").strip()

    def write(self, scenario: Scenario, tracing: Sequence[str]) -> tuple[int, str]:
        strace = ("strace", "-o", str(self.folder / "trace"), *tracing)
        write = (str(self.program), *scenario.options, scenario.target, *scenario.command)
        return self.run((*strace, *write), scenario.input, alone=True)

    def content(self) -> bytes | None:
        return content_of(self.target)

    def identity(self) -> object:
        if self.scenario.old is None:
            return None
        status = self.target.stat()
        attributes = {name: os.getxattr(self.target, name) for name in os.listxattr(self.target)}
        inode = status.st_ino if self.scenario.in_place else None
        return status.st_mode, status.st_uid, status.st_gid, attributes, inode

    def check_content(self, status: int, messages: str) -> None:
        scenario = self.scenario
        old, new = scenario.old, scenario.new
        require(status == KILLED or 0 <= status <= 6, "an undocumented exit status")
        require(status != 0 or scenario.usual_status == 0, "success, though --verify fails")
        if status in (0, 5):
            require(self.content() == new, "the content is not new")
            self.check_backup()
        elif status not in (KILLED, 6) and not scenario.after_kill:
            require(self.content() == old, "the content is not old")
            if "cannot take the backup" not in messages:
                self.check_backup()
        elif not scenario.in_place:
            require(self.content() in (old, new), "the content is a mix")

    def check_recovery(self, status: int, forewarned: bool) -> None:
        scenario = self.scenario
        before = self.content()
        recovery, messages = self.run((self.program, "--recover", scenario.target))
        require(recovery == 0, f"--recover then failed: {messages}")
        after = self.content()
        require(after in (scenario.old, scenario.new), "the content is a mix after --recover")
        require(status != 0 or after == before, "--recover undid a success")
        if scenario.has_option("--verify=false") and not (forewarned and status == 6):
            require(after == scenario.old, "--recover kept what --verify rejects")
        self.check_backup()

    def check_backup(self) -> None:
        scenario = self.scenario
        if scenario.has_option("--backup") and self.content() == scenario.new:
            require(content_of(self.backup) == scenario.old, "the backup is not the old content")
        else:
            require(content_of(self.backup) == scenario.earlier_backup, "the backup has changed")

    def check_next_write(self) -> None:
        status, messages = self.run((self.program, "-p", self.scenario.target), b"next")
        require(status == 0 and self.content() == b"next", f"the next write failed: {messages}")
        files = {path for top in (self.work, self.state) for path in top.rglob("*")}
        litter = files - {self.target, self.target.parent, self.backup}
        require(not litter, f"left behind: {sorted(path.name for path in litter)}")


def faults_of(program: Path, scenario: Scenario, parent: str) -> Iterator[Fault]:
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        status, messages = Trial(program, scenario, Path(folder)).write(scenario, ("-y",))
        require(status == scenario.usual_status, f"{scenario.name} fails unaided: {messages}")
        trace = Path(folder, "trace").read_text().splitlines()

    # What comes before main(), whose first call asks about stdin, is not the program's doing.
    loading = True
    seen: Counter[str] = Counter()
    calls = list(filter(re.compile(r"\w+\(").match, trace[1:]))
    # A real close lets go even when it fails. An injected one does not, so a pipe would never end.
    pipe_closes = [n for n, line in enumerate(calls) if re.match(r"close\(\d+<pipe:", line)]
    for number, line in enumerate(calls):
        name = line.partition("(")[0]
        dead_disk = tuple(f"{call}:error=EIO:when={seen[call] + 1}+" for call in DISK_CALLS)
        seen[name] += 1
        loading = loading and not re.match(r"fcntl\(0<.*F_GETFD", line)
        if loading:
            continue
        yield Fault(line, (f"{name}:signal=KILL:when={seen[name]}",))
        if name in DISK_CALLS:
            yield Fault(line, dead_disk)
        # pthread_create(3) takes for granted that it can block every signal.
        if name in INFALLIBLE or number in pipe_closes or "(SIG_BLOCK, ~[]" in line:
            continue
        spares_pipes = name != "close" or number > max(pipe_closes, default=0)
        for errno in ("EIO",) if scenario.brief else ("EIO", "ENOSPC", "EINTR"):
            for onwards in ("", "+") if spares_pipes and not scenario.brief else ("",):
                yield Fault(line, (f"{name}:error={errno}:when={seen[name]}{onwards}",))


def try_fault(program: Path, scenario: Scenario, parent: str, fault: Fault) -> str | None:
    """Returns what went wrong, if anything did."""
    calls = ",".join(injection.partition(":")[0] for injection in fault.injections)
    tracing = [f"--trace={calls}", *(f"--inject={injection}" for injection in fault.injections)]
    outcome = "no exit"
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        try:
            trial = Trial(program, scenario, Path(folder))
            status, messages = trial.write(scenario, tracing)
            outcome = f"exit {status}: {messages}"
            injected = status == KILLED or "(INJECTED)" in Path(folder, "trace").read_text()
            # A join waits in futex only if its thread is still running.
            may_miss = calls == "futex" or (scenario.has_child and calls in WAITING_CALLS)
            require(injected or may_miss, "the call was never made")
            trial.check_content(status, messages)
            if scenario.may_need_recovery:
                trial.check_recovery(status, forewarned="a kill or power cut" in messages)
            require(trial.identity() == trial.original_identity, "the identity changed")
            trial.check_next_write()
        except (Violation, OSError) as violation:
            what = fault.injections[0] if len(fault.injections) == 1 else "a dead disk"
            return f"{scenario.name}: {violation}\n    {what} at {fault.call}\n    {outcome}"
    return None


def main() -> int:
    by_name = {scenario.name: scenario for scenario in SCENARIOS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="a release build of safewrite")
    parser.add_argument("--only", action="append", choices=by_name, help="run this scenario")
    arguments = parser.parse_args()

    points = failures = 0
    with tempfile.TemporaryDirectory() as parent, ProcessPoolExecutor() as pool:
        # A copy that any user can run, wherever the build lies.
        program = Path(parent, "safewrite")
        program.write_bytes(arguments.program.read_bytes())
        program.chmod(0o755)
        os.chmod(parent, 0o755)

        for scenario in (by_name[name] for name in arguments.only or by_name):
            faults = list(faults_of(program, scenario, parent))
            attempt = partial(try_fault, program, scenario, parent)
            for complaint in filter(None, pool.map(attempt, faults, chunksize=16)):
                print(complaint)
                failures += 1
            print(f"{scenario.name}: {len(faults)} fault points", flush=True)
            points += len(faults)

    print(f"{points} fault points, {failures} failed")
    return 1 if failures or not points else 0


if __name__ == "__main__":
    sys.exit(main())
