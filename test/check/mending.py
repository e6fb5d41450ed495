#!/usr/bin/env python3
"""Run the script of --format=sh on seeded random trees and policies, and check again.

Afterwards exactly the checks that the script calls unmet may fail, and none that passed before.
Most policies are made of rules that some state of the tree meets, and most of those must end with
nothing unmet. It takes root. The trees are made in the current directory.
"""

import argparse
import json
import os
import re
import shutil
import stat
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random
from typing import Any

from images import GROUP, PASSWD
from trees import ACL, GIDS, UIDS, random_acl

NAMES = (
    "plain",
    "-rf",
    "--help",
    "it's",
    'a"b',
    "two\nlines",
    "ends\n",
    "\ntouch marker",
    "$(touch marker)",
    "`touch marker`",
    "';touch marker;'",
    "back\\slash\\",
    "%s * \033[2J",
    os.fsdecode(b"caf\xe9"),
    "é #",
)
USERS = ("ann", "ben", "cat", "dan")
NEEDS = ("read", "write", "append", "exec", "create", "delete", "mkdir", "chmod")


def quoted(path: str) -> str:
    """A policy has no way to spell a control character, but a wildcard matches it."""
    escaped = path.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + re.sub("[\0-\37\udc80-\udcff]", '"?"', escaped) + '"'


class Trial:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.paths = ["/t"]
        os.makedirs("image/t")
        os.mkdir("image/etc")
        Path("image/etc/passwd").write_text(PASSWD, encoding="ascii")
        Path("image/etc/group").write_text(GROUP, encoding="ascii")
        self.fill("/t", 0)

    def fill(self, directory: str, depth: int) -> None:
        for name in self.random.sample(NAMES, 3):
            self.paths.append(f"{directory}/{name}")
            if depth < 2 and self.random.random() < 0.4:
                os.mkdir(f"image{self.paths[-1]}")
                self.fill(self.paths[-1], depth + 1)
            else:
                Path(f"image{self.paths[-1]}").write_bytes(b"#!/bin/sh\n")

    def scramble(self) -> None:
        for path in self.paths:
            real = f"image{path}"
            mode = self.random.choice((0o755, 0o750, 0o640, 0o777, self.random.randrange(0o10000)))
            os.chown(real, self.random.choice((0, *UIDS)), self.random.choice(GIDS))
            if self.random.random() < 0.3:
                os.setxattr(
                    real, ACL, random_acl(self.random, stat.S_IFMT(os.stat(real).st_mode), mode)
                )
            elif ACL in os.listxattr(real):
                os.removexattr(real, ACL)
            os.chmod(real, mode)

    def random_rule(self) -> str:
        choice = self.random.choice
        path = choice(self.paths)
        facts = os.stat(f"image{path}")
        mode = facts.st_mode & 0o7777
        keywords = (
            f"user={choice(USERS)} need={choice(NEEDS)}",
            f"user={choice(USERS)} need={choice(NEEDS)},{choice(NEEDS)}",
            f"user={choice(USERS)} deny={choice(NEEDS)}",
            f"deny={choice(NEEDS)} all-but={choice(USERS)},{choice((':team', ':crew', '4103'))}",
            f"owner={facts.st_uid}:{facts.st_gid},{choice(USERS)}",
            choice((f"mode={mode:o}", f"max-mode={mode:o}", f"min-mode={mode & 0o770:o}")),
            f"max-mode={choice(('o-w', 'o-rwx', 'ug-s', 'go-w'))}",
            choice(("sticky", "known-owner", f"secure user={choice(USERS)}")),
        )
        return f"{quoted(path)} {choice(keywords)}{choice(('', '', ' recursive'))}\n"


def checkperm(policy: str, *options: str) -> bytes:
    command = ["safewrite", "checkperm", "--root=image", "--policy=-", *options]
    done = subprocess.run(command, input=policy.encode(), capture_output=True, check=False)
    if done.returncode > 1 or done.stderr:
        sys.exit(f"{command} exited {done.returncode}: {done.stderr!r}")
    return done.stdout


def failures(policy: str) -> list[Any]:
    checks = json.loads(checkperm(policy))["checks"]
    return [check for check in checks if check["status"] != "ok"]


def keys(checks: list[Any]) -> set[tuple[int, str, str]]:
    return {(check["policy"]["line"], check["path"], check["name"]) for check in checks}


def run_trial(seed: int, counts: Counter[str]) -> None:
    trial = Trial(seed)
    trial.scramble()
    rules = [trial.random_rule() for _ in range(16)]
    feasible = seed % 3 != 0
    if feasible:
        broken = {check["policy"]["line"] for check in failures("".join(rules))}
        rules = [rule for line, rule in enumerate(rules, 1) if line not in broken]
    policy = "".join(rules) + "/t type=directory\n"
    trial.scramble()

    before = failures(policy)
    script = checkperm(policy, "--format=sh")
    subprocess.run([("sh", "bash")[seed % 2], "-s"], input=script, check=True)
    after = failures(policy)
    unmet = script.count(b"\n# UNMET: ")
    if len(after) != unmet or not keys(after) <= keys(before) or os.listdir() != ["image"]:
        counts["faults"] += 1
        print(f"seed {seed}:\n{policy}{script.decode()}broken: {keys(after) - keys(before)}")
        print(f"failing: {keys(after)}")
    counts["failures"] += len(before)
    counts["commands"] += len(re.findall(rb"^(chmod|chown|setfacl) ", script, re.MULTILINE))
    counts["feasible"] += feasible
    counts["mended"] += feasible and unmet == 0
    shutil.rmtree("image")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="that of the first trial")
    parser.add_argument("--trials", type=int, default=300)
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    for seed in range(arguments.seed, arguments.seed + arguments.trials):
        run_trial(seed, counts)
    print(
        f"{arguments.trials} policies, {counts['failures']} failures, {counts['commands']} commands; "
        f"{counts['mended']} of {counts['feasible']} feasible ones wholly met: "
        f"{counts['faults']} faults"
    )
    if not counts["commands"] or not counts["feasible"]:
        sys.exit("no command was run, or no feasible policy was tried")
    return 1 if counts["faults"] or counts["mended"] < 0.9 * counts["feasible"] else 0


if __name__ == "__main__":
    sys.exit(main())
