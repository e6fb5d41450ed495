#!/usr/bin/env python3
"""Compare checkperm with the kernel, sqlite3 and real writes, on seeded random trees.

Every verdict and errno must be that of a real attempt. Every fix that is offered is run: all the
needs that were asked with it must then be met, and nobody else's rights may have changed.
It takes root, and a mount namespace of its own. The trees are made in the current directory.
"""

import argparse
import errno
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from attempts import Actor, attempt, rights_on, run_save, run_sqlite
from trees import GIDS, UIDS, Tree

NEEDS = ("read", "write", "append", "exec", "mkdir", "chmod", "create", "delete")
ASKED_ABOUT = (
    Actor(0, 0),
    Actor(4101, 4101),
    Actor(4102, 4102, (4200,)),
    Actor(4103, 4201, (4200, 4101)),
    Actor(4104, 4104),
)
CALLERS = (
    Actor(4101, 4101, (4201,), ()),
    Actor(0, 0, (), ()),
    Actor(4102, 4102, (4200,), ("dac_read_search",)),
    Actor(4103, 4103, (), ("dac_override",)),
    Actor(4104, 4104, (4200,), ("fowner", "chown")),
)
# Each user who may have an ACL entry and a stranger: in no group of the tree, in each, and in all.
BYSTANDERS = [
    Actor(uid, 4999, groups)
    for uid in (*UIDS[1:], 4998)
    for groups in ((), GIDS, *((gid,) for gid in GIDS))
]

Fix = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Question:
    """One line of a policy."""

    path: str
    needs: Sequence[str]


def ask(actor: Actor, questions: Sequence[Question]) -> Iterator[tuple[Question, Any]]:
    command = ["safewrite", "checkperm", "--format=jsonl", "--policy=-"]
    if actor.capabilities is None:
        command += [f"--user={actor.uid}:{actor.gid}", f"--groups={actor.group_list()}"]
    else:
        command = actor.prefix() + command
    policy = "".join(f"{each.path} need={','.join(each.needs)}\n" for each in questions)
    done = subprocess.run(command, input=policy, capture_output=True, text=True, check=False)
    checks = [json.loads(line) for line in done.stdout.splitlines()]
    expected = sum(len(question.needs) for question in questions)
    if done.returncode > 1 or done.stderr or len(checks) != expected:
        sys.exit(f"{command} exited {done.returncode} after {len(checks)} checks: {done.stderr}")
    return ((questions[check["policy"]["line"] - 1], check) for check in checks)


class Comparison:
    def __init__(self, seed: int, counts: Counter[str], rules: set[str]) -> None:
        self.seed, self.counts, self.rules = seed, counts, rules
        self.random = Random(seed)
        self.tree = Tree(f"{os.getcwd()}/tree", self.random)
        self.rights_before: dict[str, list[set[int]]] = {}

    def disagree(self, actor: Actor, what: str, check: object) -> None:
        self.counts["disagreements"] += 1
        if self.counts["disagreements"] <= 10:
            print(f"seed {self.seed}, {actor}: {what}\n    {check}")

    def succeeds(self, actor: Actor, need: str, path: str) -> bool:
        if need == "sqlite":
            return run_sqlite(actor, self.tree, path)
        if need == "save":
            return run_save(actor, self.tree, path)["error"] is None
        return attempt(actor, self.tree, need, path) == 0

    def compare_need(self, actor: Actor, check: Any) -> None:
        need, path = check["name"], check["path"]
        if need == "exec" and actor.capabilities is not None:
            # A caller cannot tell a script that it cannot read, and we cannot hand capabilities on.
            if check["code"] == "uncertain" or actor.capabilities or actor.uid == 0:
                return
        self.counts["questions"] += 1
        result = attempt(actor, self.tree, need, path)
        self.counts["allowed"] += result == 0
        if check["errno"] != errno.errorcode.get(result) or (check["code"] == "ok") != (
            result == 0
        ):
            self.disagree(actor, f"the kernel says: {os.strerror(result)}", check)

    def compare_sqlite(self, actor: Actor, check: Any) -> None:
        self.counts["sqlite"] += 1
        works = run_sqlite(actor, self.tree, check["path"])
        if works != (check["code"] == "ok" or check.get("creatable", False)):
            self.disagree(actor, f"sqlite3 {'works' if works else 'fails'}", check)

    def compare_save(self, actor: Actor, check: Any) -> None:
        self.counts["save"] += 1
        write = run_save(actor, self.tree, check["path"])
        real = ("ok", write["strategy"], write["reason"]) if write["error"] is None else None
        predicted = ("ok", check["strategy"], check["reason"]) if check["code"] == "ok" else None
        if real != predicted:
            self.disagree(actor, f"the write gave {write}", check)

    def everyones_rights(self, path: str, actors: Sequence[Actor]) -> list[set[int]]:
        fd = os.open(path, os.O_PATH)
        try:
            return [rights_on(actor, fd) for actor in actors]
        finally:
            os.close(fd)

    def apply(self, fix: Fix) -> None:
        for command in fix:
            if os.waitpid(os.posix_spawnp(command[0], command, os.environ), 0)[1] != 0:
                sys.exit(f"seed {self.seed}: {command} failed")

    def try_fix(self, actor: Actor, fix: Fix, questions: Sequence[Question]) -> None:
        self.counts["fixes"] += 1
        changed = [command[-1] for command in fix]
        for path in set(changed) - self.rights_before.keys():
            self.rights_before[path] = self.everyones_rights(path, BYSTANDERS)
        own_before = [self.everyones_rights(path, [actor])[0] for path in changed]

        self.apply(fix)
        for path, own in zip(changed, own_before):
            after = self.everyones_rights(path, BYSTANDERS)
            for other, old, new in zip(BYSTANDERS, self.rights_before[path], after):
                if other.uid != actor.uid and old != new:
                    self.disagree(actor, f"{other} went from {old} to {new} on {path}", fix)
            if not own <= self.everyones_rights(path, [actor])[0]:
                self.disagree(actor, f"the user lost a right to {path}", fix)

        undone = False
        for question in questions:
            for need in question.needs:
                if undone:
                    self.apply(fix)
                if not self.succeeds(actor, need, question.path):
                    self.disagree(actor, f"{need} of {question.path} still fails", fix)
                # After these, files are made again as they first were.
                undone = need in ("delete", "sqlite", "save") and any(
                    not os.path.isdir(path) for path in changed
                )
        for path in changed:
            self.tree.nodes[path].set_permissions()

    def compare(self, actor: Actor, questions: Sequence[Question]) -> None:
        comparers = {"sqlite": self.compare_sqlite, "save": self.compare_save}
        fixes: defaultdict[Fix, list[Question]] = defaultdict(list)
        for question, check in ask(actor, questions):
            comparers.get(check["name"], self.compare_need)(actor, check)
            self.rules.update(blocker["rule"] for blocker in check["blockers"])
            fix: Fix = tuple(tuple(command) for command in check["fix"])
            if fix and actor.capabilities is None and question not in fixes[fix]:
                fixes[fix].append(question)
        for fix, asked in fixes.items():
            self.try_fix(actor, fix, asked)

    def split_needs(self, path: str) -> Iterator[Question]:
        """All the needs, in groups, so that fixes have to meet several at once."""
        usable = NEEDS[:-2] if path.endswith("/") else NEEDS
        needs = self.random.sample(usable, len(usable))
        while needs:
            size = self.random.choice((1, 1, 2, 3))
            yield Question(path, needs[:size])
            del needs[:size]

    def database_paths(self) -> list[str]:
        """The databases, the links to them, and a place for a new one."""
        tree = self.tree
        paths = [path for path in tree.nodes if os.path.realpath(path) in tree.databases]
        return [*paths, f"{self.random.choice(tree.directories()).path}/new.db"]

    def run(self) -> None:
        actors = [*ASKED_ABOUT, *self.random.sample(CALLERS, 3)]
        with self.tree:
            os.chdir(self.tree.top.path)
            paths = self.tree.paths()
            # Before any delete, which parts a file from its other hard link.
            files = [path for path in paths if not os.path.isdir(path) or self.tree.chance(0.1)]
            for actor in actors:
                self.compare(actor, [Question(p, ["save"]) for p in self.random.sample(files, 8)])
            for actor in self.random.sample(actors, 3):
                self.compare(actor, [Question(p, ["sqlite"]) for p in self.database_paths()])
            for actor in actors:
                self.compare(actor, [each for path in paths for each in self.split_needs(path)])
            os.chdir("..")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="that of the first tree")
    parser.add_argument("--questions", type=int, default=100_000, help="ask at least this many")
    arguments = parser.parse_args()

    counts: Counter[str] = Counter()
    rules: set[str] = set()
    while counts["questions"] < arguments.questions:
        Comparison(arguments.seed + counts["trees"], counts, rules).run()
        counts["trees"] += 1
    print("rules met:", *sorted(rules))
    print(
        f"{counts['trees']} trees, {counts['questions']} questions ({counts['allowed']} allowed), "
        f"{counts['sqlite']} sqlite3 runs, {counts['save']} writes, {counts['fixes']} fixes: "
        f"{counts['disagreements']} disagreements"
    )
    untried = [kind for kind in ("allowed", "sqlite", "save", "fixes") if not counts[kind]]
    if untried:
        sys.exit(f"nothing was compared for: {', '.join(untried)}")
    return 1 if counts["disagreements"] else 0


if __name__ == "__main__":
    sys.exit(main())
