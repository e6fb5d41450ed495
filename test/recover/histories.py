#!/usr/bin/env python3
"""Run seeded random histories of writes, sets, kills and recoveries by two users, against a model.

The model holds what each file may be. A write that is killed leaves its files undecided between old
and new, all together, until a recovery from any one of them succeeds. A user's recovery may be
refused for what root has left, and must then change nothing.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT, ALICE = 0, 4101
FILES = ("a/renamed", "a/linked", "b/renamed", "b/linked", "b/absent")
KILL_CALLS = "fsetxattr fsync ftruncate linkat pwrite64 renameat renameat2 unlinkat".split()
KILLED = -signal.SIGKILL

Contents = dict[str, bytes | None]


@dataclass
class Undecided:
    outcomes: list[Contents]


class Violation(Exception):
    pass


class History:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.random = folder, random.Random(seed)
        self.log: list[str] = []
        self.kills = 0
        self.model: Contents = {name: None if "absent" in name else self.text() for name in FILES}
        self.undecided: list[Undecided] = []
        for directory in folder, folder / "a", folder / "b":
            directory.mkdir(exist_ok=True)
            os.chown(directory, ALICE, ALICE)
        for name, content in self.model.items():
            if content is not None:
                (folder / name).write_bytes(content)
                os.chown(folder / name, ALICE, ALICE)
            if "linked" in name:
                os.link(folder / name, folder / f"{name}.link")

    def text(self) -> bytes:
        return self.random.randbytes(self.random.choice((10, 700, 5000))).hex().encode() + b"\n"

    def actual(self, names: list[str]) -> Contents:
        paths = {name: self.folder / name for name in names}
        return {name: path.read_bytes() if path.exists() else None for name, path in paths.items()}

    def run(self, user: int, *arguments: str, kill: bool = False) -> int:
        injection = f"{self.random.choice(KILL_CALLS)}:signal=KILL:when={self.random.randint(1, 4)}"
        tracing = ("strace", "-o", "/dev/null", f"--inject={injection}") if kill else ()
        result = subprocess.run(
            (*tracing, "safewrite", *arguments),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            cwd=self.folder,
            user=user,
            group=user,
            timeout=60,
            check=False,
        )
        self.log.append(f"{user} {tracing} {arguments} -> {result.returncode} {result.stderr}")
        self.kills += result.returncode == KILLED
        return result.returncode

    def pending_for(self, names: list[str]) -> list[Undecided]:
        return [write for write in self.undecided if set(write.outcomes[0]) & set(names)]

    def decide(self, write: Undecided) -> None:
        actual = self.actual(list(write.outcomes[0]))
        if actual not in write.outcomes:
            raise Violation(f"{list(actual)} are neither all old nor all new")
        self.model.update(actual)
        self.undecided.remove(write)

    def recover(self, name: str, user: int) -> None:
        """A recovery that is itself killed decides nothing, and one that ends decides for good."""
        writes = self.pending_for([name])
        before = self.actual(list(FILES))
        status = self.run(user, "--recover", name, kill=self.random.random() < 0.3)
        if status == 0:
            for write in writes:
                self.decide(write)
        elif status == 6 and user == ALICE:
            if self.actual(list(FILES)) != before:
                raise Violation("a recovery that was refused has changed a file")
        elif status != KILLED:
            raise Violation("the recovery failed")

    def write(self, user: int) -> None:
        names = self.random.sample(FILES, self.random.choice((1, 1, 2, 3)))
        # The run would recover them itself, but the model could not then see what they became.
        for name in names:
            while self.pending_for([name]):
                self.recover(name, self.random.choice((ROOT, ALICE)))
        if self.run(ROOT, "--recover", *names) != 0:
            raise Violation("a file that the model takes for whole needs recovery")
        verdict = self.random.choice(("", "", "true", "false"))
        arguments = [f"--verify={verdict}"] if verdict else []
        new: Contents = {}
        for number, name in enumerate(names):
            added, appends = self.text(), self.random.random() < 0.3
            (self.folder / f"input{number}").write_bytes(added)
            arguments += ["--and"] * (number > 0) + ["--append"] * appends
            arguments += [f"--from=input{number}", f"--owner={ALICE}:{ALICE}", name]
            new[name] = (self.model[name] or b"") * appends + added
        old = {name: self.model[name] for name in names}
        status = self.run(user, *arguments, kill=self.random.random() < 0.7)
        if status == KILLED:
            self.undecided.append(Undecided([old] if verdict == "false" else [old, new]))
        elif status != (4 if verdict == "false" else 0):
            raise Violation("the write failed")
        elif status == 0:
            self.model.update(new)

    def check(self) -> None:
        for name in FILES:
            if not self.pending_for([name]) and self.actual([name])[name] != self.model[name]:
                raise Violation(f"{name} has changed by itself")

    def live(self, steps: int) -> None:
        for _ in range(steps):
            user = self.random.choice((ROOT, ALICE))
            if self.random.random() < 0.7:
                self.write(user)
            else:
                self.recover(self.random.choice(FILES), user)
            self.check()
        if self.run(ROOT, "--recover", ".") != 0:
            raise Violation("the last recovery failed")
        for write in list(self.undecided):
            self.decide(write)
        self.check()
        if litter := list(self.folder.rglob(".*")):
            raise Violation(f"left behind: {litter}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--steps", type=int, default=20)
    arguments = parser.parse_args()
    kills = 0
    for seed in range(arguments.seeds):
        with tempfile.TemporaryDirectory(dir=".") as folder:
            history = History(Path(folder).resolve(), seed)
            try:
                history.live(arguments.steps)
            except Violation as violation:
                print(*history.log[-8:], f"seed {seed}: {violation}", sep="\n")
                return 1
            kills += history.kills
    print(f"{arguments.seeds} histories, with {kills} kills")
    return 0 if kills else 1


if __name__ == "__main__":
    sys.exit(main())
