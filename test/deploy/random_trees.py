#!/usr/bin/env python3
"""Mirror seeded random trees onto each other, in the current directory.

A rejected mirror must leave the target as it was, down to each inode. An accepted one must leave
what rsync -rlc --delete leaves in a twin. One in which a directory meets another type is refused.
"""

import os
import random
import shutil
import stat
import subprocess
from collections import Counter
from pathlib import Path

ROUNDS = 150
FILES = ("a", "b", "-c", "d e", "f.log", "g~", "caf\udce9", "h\n")
DIRECTORIES = ("x", "y", "z.d")
EXCLUDES: tuple[tuple[str, ...], ...] = ((), (), ("*.log",), ("y/",), ("x/a", "b"))


def fill(directory: Path, rng: random.Random, depth: int = 0) -> None:
    directory.mkdir()
    for name in rng.sample(FILES + DIRECTORIES, rng.randrange(7)):
        path = directory / name
        if (name in DIRECTORIES) != (rng.random() < 0.02):
            if depth < 3:
                fill(path, rng, depth + 1)
        elif rng.random() < 0.3:
            up = "../" * rng.randrange(depth + 1)
            path.symlink_to(rng.choice((up, "/nowhere/")) + rng.choice(FILES + DIRECTORIES))
        else:
            path.write_text(rng.choice(("", "one\n", "two\n")))
            path.chmod(rng.choice((0o644, 0o600, 0o755)))


def survey(top: Path, identity: bool) -> dict[str, object]:
    found: dict[str, object] = {}
    for directory, directories, files in os.walk(top):
        for path in (Path(directory, name) for name in directories + files):
            facts = path.lstat()
            content: object = None
            if stat.S_ISLNK(facts.st_mode):
                content = os.readlink(path)
            elif stat.S_ISREG(facts.st_mode):
                content = path.read_bytes()
            own = (facts.st_ino, facts.st_mode, facts.st_uid, facts.st_gid) if identity else None
            found[str(path.relative_to(top))] = stat.S_IFMT(facts.st_mode), content, own
    return found


def clashes(source: Path, target: Path) -> bool:
    def is_directory(path: Path) -> bool:
        return stat.S_ISDIR(path.lstat().st_mode)

    shared = survey(source, False).keys() & survey(target, False).keys()
    return any(is_directory(source / name) != is_directory(target / name) for name in shared)


def play(seed: int) -> str:
    rng = random.Random(seed)
    source, target, twin = Path("source"), Path("target"), Path("twin")
    for top in source, target, twin:
        shutil.rmtree(top, ignore_errors=True)
    fill(source, rng)
    fill(target, rng)
    (source / "always").write_text("new\n")
    shutil.copytree(target, twin, symlinks=True)
    excludes = [f"--exclude={glob}" for glob in rng.choice(EXCLUDES)]
    options = [*excludes, rng.choice(("--strategy=auto", "-C", "--strategy=inplace"))]
    mirror = ["safewrite", "--from=source", "--delete", "--allow-empty", *options, "target"]

    before = survey(target, True)
    run = subprocess.run([*mirror, "--verify=false"], stderr=subprocess.PIPE)
    assert survey(target, True) == before, f"seed {seed}: not as it was"
    if run.returncode == 1 and clashes(source, target):
        return "refused"
    assert run.returncode == 4, f"seed {seed}: {run.stderr!r}"

    subprocess.run(mirror, check=True)
    # rsync ties a path to the top only if it begins with a slash.
    anchored = [option.replace("=x/", "=/x/") for option in excludes]
    subprocess.run(["rsync", "-rlc", "--delete", "--quiet", *anchored, "source/", twin], check=True)
    assert survey(target, False) == survey(twin, False), f"seed {seed}: not as rsync leaves it"
    return "mirrored"


if __name__ == "__main__":
    outcomes = Counter(map(play, range(ROUNDS)))
    print(dict(outcomes))
    assert outcomes["mirrored"] > ROUNDS // 2 and outcomes["refused"] > 0
