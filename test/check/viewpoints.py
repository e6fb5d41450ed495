#!/usr/bin/env python3
"""Compare checkperm with the kernel from other viewpoints, on seeded random trees.

--root is held against a real chroot, --pid against a process in its own user and mount namespaces,
--user against attempts through an idmapped mount, and --all-but against attempts by every user.
It takes root, and a mount namespace of its own. The trees are made in the current directory.
"""

import argparse
import errno
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from attempts import Actor, set_effective
from images import Image, make_image
from namespaces import CLONE_NEWNS, CLONE_NEWUSER, NO_DEV, NO_EXEC, READ_ONLY
from namespaces import bind, bind_idmapped, write_maps
from trees import GIDS, MNT_DETACH, UIDS, checked, libc
from witness import Child, Place, attempt_all, survey, without_detours

NEEDS = ("read", "write", "append", "run", "connect", "mkdir", "chmod", "create", "delete")
# As the image's passwd and group files have them.
ACCOUNTS = {
    "root": Actor(0, 0),
    "ann": Actor(4101, 4101),
    "ben": Actor(4102, 4102, (4200,)),
    "cat": Actor(4104, 4201, (4101, 4200)),
    "dan": Actor(4105, 4105, (0,)),
    "4103": Actor(4103, 4103),
    "4998": Actor(4998, 4998),
}
GROUPS = {":team": 4200, ":crew": 4201, ":root": 0}
ALL_CAPABILITIES, DAC_CAPABILITIES = 0xFFFFFFFF, 0b1110
NULL = os.open(os.devnull, os.O_RDWR)


def become(actor: Actor) -> None:
    os.setgroups(actor.groups)
    os.setresgid(actor.gid, actor.gid, actor.gid)
    os.setresuid(actor.uid, actor.uid, actor.uid)


def checkperm(*arguments: str, policy: str = "") -> list[Any]:
    command = ["safewrite", "checkperm", "--format=jsonl", *arguments]
    done = subprocess.run(command, input=policy, capture_output=True, text=True, check=False)
    if done.returncode > 1 or done.stderr:
        sys.exit(f"{command} exited {done.returncode}: {done.stderr}")
    return [json.loads(line) for line in done.stdout.splitlines()]


class Comparison:
    def __init__(self, setting: str, seed: int, counts: Counter[str], met: set[str]) -> None:
        self.setting, self.seed, self.counts, self.met = setting, seed, counts, met
        self.random = Random(seed)
        self.image = f"{os.getcwd()}/image"
        rooted = setting in ("chroot", "all-but") or (setting == "process" and seed % 8 < 4)
        self.root = self.image if rooted else ""
        self.tree = Image(f"{self.image}/t", self.random, self.root, setting == "all-but")
        self.start = self.image if setting in ("chroot", "all-but") else self.tree.top.path
        self.asked = self.choose_questions()

    def enter(self) -> None:
        if self.root:
            os.chroot(self.root)
        os.chdir(self.tree.inside(self.start) or "/")

    def choose_questions(self) -> list[tuple[str, Place]]:
        tree = self.tree
        below = os.path.relpath(tree.top.path, self.start)
        paths = [tree.inside(p) if p.startswith("/") else f"{below}/{p}" for p in tree.paths()]
        paths = [
            f"/../..{p}" if self.root and p[0] == "/" and tree.chance(0.1) else p for p in paths
        ]
        mounted = {tree.inside(p) for p, node in tree.nodes.items() if node.mount_flags is not None}

        def look(_: object) -> list[Place]:
            self.enter()
            return survey(paths, mounted)

        places: list[Place] = Child(look).result()
        return [(n, p) for p in places for n in (NEEDS[:-2] if p.path.endswith("/") else NEEDS)]

    def ask(self, keyword: str, *options: str) -> list[Any]:
        policy = "".join(f"{place.path} {keyword}={need}\n" for need, place in self.asked)
        checks = checkperm("--policy=-", *options, policy=policy)
        if len(checks) != len(self.asked):
            sys.exit(f"{options}: {len(checks)} answers to {len(self.asked)} questions")
        return checks

    def tally(self, agrees: bool, what: str, check: object) -> None:
        self.counts[self.setting] += 1
        self.counts["disagreements"] += not agrees
        if not agrees and self.counts["disagreements"] <= 10:
            print(f"{self.setting}, seed {self.seed}: {what}\n    {check}")

    def compare(self, checks: Sequence[Any], results: Sequence[int]) -> None:
        for check, result in zip(checks, results, strict=True):
            # Even root cannot look everywhere through an idmapped mount.
            if check["code"] == "uncertain" and self.setting == "idmapped":
                self.counts["uncertain"] += 1
                continue
            self.counts["allowed"] += result == 0
            self.met.update(blocker["rule"] for blocker in check["blockers"])
            self.met.add(check["errno"] or f"ok:{check['name']}")
            same_errno = check["errno"] == errno.errorcode.get(result)
            agrees = same_errno and (check["code"] == "ok") == (result == 0)
            self.tally(agrees, f"the kernel says: {os.strerror(result)}", check)

    def attempts_by(self, actor: Actor, intruding: bool = False) -> list[int]:
        """An intruder takes the resolved path, and opens without O_CREAT, which may be refused."""

        def work(_: object) -> list[int]:
            self.enter()
            asked = [(n, without_detours(n, p) if intruding else p) for n, p in self.asked]
            become(actor)
            return attempt_all(asked, NULL, not intruding)

        results: list[int] = Child(work).result()
        return results

    def in_chroot(self) -> None:
        for name in self.random.sample(list(ACCOUNTS), 4):
            checks = self.ask("need", f"--root={self.root}", f"--user={name}")
            self.compare(checks, self.attempts_by(ACCOUNTS[name]))

    def against_everyone(self) -> None:
        results = {name: self.attempts_by(actor, True) for name, actor in ACCOUNTS.items()}
        for _ in range(4):
            who = self.random.sample([*list(ACCOUNTS)[1:-1], *GROUPS], self.random.randrange(5))
            gids = {GROUPS[name] for name in who if name in GROUPS}
            others = [
                name
                for name, actor in ACCOUNTS.items()
                if name not in ("root", *who) and not gids & {actor.gid, *actor.groups}
            ]
            options = f"--root={self.root}", f"--all-but={','.join(who)}"
            for index, check in enumerate(self.ask("deny", *options)):
                able = [name for name in others if results[name][index] == 0]
                agrees = (check["code"] == "allowed") == bool(able) == ("granted_by" in check)
                self.counts["allowed"] += bool(able)
                if check["code"] == "uncertain":
                    self.counts["uncertain"] += 1
                    agrees &= self.asked[index][1].has_other_names
                self.tally(agrees, f"but {who}, {able} can", check)

            # A scan that lists nothing that is ok takes short cuts.
            scan = "-R", f"--deny={self.random.choice(NEEDS)}", *options, "/t"
            failures = [check for check in checkperm("--all", *scan) if check["status"] != "ok"]
            self.tally(checkperm(*scan) == failures, "--all changes the failures", scan)

    def random_map(self, ids: Sequence[int], always: int) -> dict[int, int]:
        """Some of the ids, each with another number."""
        kept = [each for each in ids if each == always or self.tree.chance(0.75)]
        return dict(zip(kept, self.random.sample(list(ids), len(kept))))

    def as_process(self) -> None:
        choice = self.random.choice
        for _ in range(4):
            actor = ACCOUNTS[choice(("root", "ann", "ben"))]
            uids, gids = self.random_map(UIDS, actor.uid), self.random_map(GIDS, actor.gid)
            usual = ALL_CAPABILITIES if uids[actor.uid] == 0 else 0
            capabilities = choice((usual, usual, self.random.getrandbits(4) & DAC_CAPABILITIES))
            directory = choice(self.tree.directories()[1:]).path
            attributes = choice((READ_ONLY, NO_EXEC, NO_DEV))
            everything = self.asked
            # An interpreter would not inherit them.
            if capabilities != usual:
                self.asked = [each for each in everything if each[0] != "run"]

            def work(pause: Callable[[], None]) -> list[int]:
                checked(libc.unshare(CLONE_NEWNS))
                bind(directory, directory, attributes)
                os.setgroups(actor.groups)
                checked(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS))
                pause()
                self.enter()
                os.setresgid(*[gids[actor.gid]] * 3)
                checked(libc.prctl(8, 1, 0, 0, 0))  # PR_SET_KEEPCAPS
                os.setresuid(*[uids[actor.uid]] * 3)
                set_effective(capabilities)
                pause()
                return attempt_all(self.asked, NULL, True)

            child = Child(work)
            with child.paused() as pid:
                write_maps(pid, *(map_lines(ids) for ids in (uids, gids)))
            with child.paused() as pid:
                checks = self.ask("need", f"--pid={pid}")
            self.compare(checks, child.result())
            self.asked = everything

    def through_idmapped_mount(self) -> None:
        top = self.tree.top.path
        uids, gids = (map_lines(self.random_map(ids, 0)) for ids in (UIDS, GIDS))
        bind_idmapped(top, top, uids, gids)
        os.chdir(top)
        nobody = Actor(65534, 65534)
        for actor in self.random.sample([*ACCOUNTS.values(), nobody], 4):
            user = f"--user={actor.uid}:{actor.gid}", f"--groups={actor.group_list()}"
            self.compare(self.ask("need", *user), self.attempts_by(actor))
        os.chdir("../..")
        checked(libc.umount2(top.encode(), MNT_DETACH))


def map_lines(ids: dict[int, int]) -> str:
    return "".join(f"{inner} {outer} 1\n" for outer, inner in ids.items())


SETTINGS = {
    "chroot": Comparison.in_chroot,
    "process": Comparison.as_process,
    "idmapped": Comparison.through_idmapped_mount,
    "all-but": Comparison.against_everyone,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="that of the first tree")
    parser.add_argument("--questions", type=int, default=100_000, help="ask at least this many")
    arguments = parser.parse_args()

    counts: Counter[str] = Counter()
    met: set[str] = set()
    make_image("image")
    while sum(counts[setting] for setting in SETTINGS) < arguments.questions:
        seed = arguments.seed + counts["trees"]
        setting = list(SETTINGS)[seed % len(SETTINGS)]
        comparison = Comparison(setting, seed, counts, met)
        with comparison.tree:
            SETTINGS[setting](comparison)
        counts["trees"] += 1
    shutil.rmtree("image")
    print("met:", *sorted(met))
    print(
        f"{counts['trees']} trees, {sum(counts[setting] for setting in SETTINGS)} questions "
        f"({', '.join(f'{counts[each]} {each}' for each in (*SETTINGS, 'allowed'))}), "
        f"{counts['uncertain']} more uncertain: {counts['disagreements']} disagreements"
    )
    # Answers of "uncertain" are not compared, so a setting could be run and compare nothing.
    tried = {list(SETTINGS)[(arguments.seed + n) % len(SETTINGS)] for n in range(counts["trees"])}
    untried = [kind for kind in (*sorted(tried), "allowed") if not counts[kind]]
    if untried:
        sys.exit(f"nothing was compared for: {', '.join(untried)}")
    return 1 if counts["disagreements"] else 0


if __name__ == "__main__":
    sys.exit(main())
