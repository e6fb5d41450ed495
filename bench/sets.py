"""Many small files in one run."""

import os
import random
from collections.abc import Iterator
from pathlib import Path

from harness import KIB, Command, Contest, safewrite, shell

FILES = 1000
SED = "sed s/a/b/"


def make_pairs(top: str, count: int) -> None:
    """As many files of 4 KiB under TOP/source as under TOP/target, with other content."""
    chance = random.Random(count)
    for side in "source", "target":
        Path(top, side).mkdir(parents=True)
        for number in range(count):
            Path(top, side, str(number)).write_text(chance.randbytes(2 * KIB).hex()[1:] + "\n")
    os.sync()


def set_writes(_scale: int, rounds: int) -> Iterator[Contest]:
    for top, count in ("ours", FILES), ("peer", FILES), ("many", 10 * FILES):
        make_pairs(top, count)

    def copy(label: str, top: str) -> Command:
        return Command(
            label, ("safewrite", f"--from={top}/source", f"{top}/target"), prepare=os.sync
        )

    def rsync(*options: str) -> Command:
        words = ("rsync", *options, "peer/source/", "peer/target")
        return Command(f"`rsync {' '.join(options)}`", words, prepare=os.sync)

    ours = copy(f"our own {FILES:,}", "ours")
    yield Contest(
        f"`--from=DIR`, {FILES:,} files",
        ours,
        [rsync("-rI", "--fsync", "--delay-updates")],
        rounds * 3,
    )
    unchanged = safewrite("-C", "--from=ours/source", "ours/target")
    yield Contest("the same with `-C`, nothing changed", unchanged, [rsync("-rc")], rounds * 3)
    yield Contest(f"`--from=DIR`, {10 * FILES:,} files", copy("safewrite", "many"), [ours], 3)

    loop = f'for f in peer/target/*; do {SED} "$f" | sponge "$f"; done'
    for jobs in "", " -j2":
        yield Contest(
            f"`--filter{jobs}` with sed, {FILES:,} files",
            shell("safewrite", f"safewrite --filter{jobs} ours/target/* -- {SED}", os.sync),
            [shell("a loop of sed and `sponge`, not durable", loop, os.sync)],
            rounds // 2,
        )
