"""--recover, with nothing to do and with much."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness import Command, Contest, make_tree, safewrite
from sets import FILES, make_pairs

CLEAN_FILES, EXIT_NEEDS_RECOVERY = 100_000, 6


def is_interrupted(top: str) -> bool:
    return any(Path(top, "target").glob(".safewrite-pending-*"))


def interrupt(count: int) -> str:
    """Kills a set a quarter of the way through its renames, and edits one member. Returns its directory."""
    top = f"set{count}"
    if not os.path.exists(top):
        make_pairs(top, count)
    members = sorted(Path(top, "target").glob("[0-9]*"))
    while not is_interrupted(top):
        inode = members[count // 4].stat().st_ino
        with subprocess.Popen(["safewrite", f"--from={top}/source", f"{top}/target"]) as write:
            while members[count // 4].stat().st_ino == inode and write.poll() is None:
                pass
            write.kill()
        if write.returncode > 0:
            raise SystemExit("the write has failed by itself")
    Path(top, "target", "0").write_text("edited\n")
    os.sync()
    return f"{top}/target"


def recoveries(_scale: int, rounds: int) -> Iterator[Contest]:
    tree = make_tree(CLEAN_FILES)
    find = Command("`find -name '.safewrite-*'`", ("find", tree, "-name", ".safewrite-*"))
    work = f"`--recover DIR`, {CLEAN_FILES:,} clean files"
    yield Contest(work, safewrite("--recover", tree), [find], rounds * 3)

    def refusal(count: int) -> Command:
        command = safewrite("--recover", interrupt(count))
        return replace(command, label=f"the same with {count:,}", status=EXIT_NEEDS_RECOVERY)

    def rollback(count: int) -> Command:
        command = safewrite("--recover=force", f"set{count}/target")
        return replace(command, label=f"the same with {count:,}", prepare=lambda: interrupt(count))

    work = f"`--recover` refuses {10 * FILES:,} members, of which one is edited"
    yield Contest(work, refusal(10 * FILES), [refusal(FILES)], rounds * 3)
    yield Contest("`--recover=force` rolls them back", rollback(10 * FILES), [rollback(FILES)], 3)
