"""Many small files in one run."""

import itertools
import json
import os
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from harness import KIB, Command, Contest, safewrite, shell

FILES = 1000
SED = "sed s/a/b/"


def text_of(chance: random.Random) -> str:
    return chance.randbytes(2 * KIB).hex()[1:] + "\n"


def make_pairs(top: str, count: int) -> None:
    """As many files of 4 KiB under TOP/source as under TOP/target, with other content."""
    chance = random.Random(count)
    for side in "source", "target":
        Path(top, side).mkdir(parents=True)
        for number in range(count):
            Path(top, side, str(number)).write_text(text_of(chance))
    os.sync()


def make_batch(top: str) -> Path:
    """The batch that does what a copy from TOP/source to TOP/target does."""
    entries = [
        {"path": f"{top}/target/{file.name}", "content": file.read_text()}
        for file in sorted(Path(top, "source").iterdir())
    ]
    batch = Path(top, "batch")
    batch.write_text(json.dumps(entries))
    return batch


def copy(top: str, *options: str, prepare: Callable[[], object] = os.sync) -> Command:
    return replace(safewrite(*options, f"--from={top}/source", f"{top}/target"), prepare=prepare)


def rsync(top: str, *options: str, prepare: Callable[[], object] = os.sync) -> Command:
    words = ("rsync", *options, f"{top}/source/", f"{top}/target")
    return Command(f"`rsync {' '.join(options)}`", words, prepare=prepare)


def set_writes(_scale: int, rounds: int) -> Iterator[Contest]:
    for top, count in ("ours", FILES), ("peer", FILES), ("many", 10 * FILES):
        make_pairs(top, count)

    ours = replace(copy("ours"), label=f"our own `--from=DIR`, {FILES:,} files")
    durable = rsync("peer", "-rI", "--fsync", "--delay-updates")
    yield Contest(f"`--from=DIR`, {FILES:,} files", ours, [durable], rounds * 3)
    work = "the same with `-C`, nothing changed"
    yield Contest(work, copy("ours", "-C"), [rsync("peer", "-rc")], rounds * 3)
    batch = replace(safewrite("--batch", stdin=make_batch("ours")), prepare=os.sync)
    script = f"floor parse {batch.stdin} && exec {' '.join(ours.words)}"
    floor = shell("the floor", script, os.sync)
    yield Contest(f"`--batch`, {FILES:,} files", batch, [ours, floor], rounds * 3)
    yield Contest(f"`--from=DIR`, {10 * FILES:,} files", copy("many"), [ours], 3)

    loop = f'for f in peer/target/*; do {SED} "$f" | sponge "$f"; done'
    for jobs in "", " -j2":
        yield Contest(
            f"`--filter{jobs}` with sed, {FILES:,} files",
            shell("safewrite", f"safewrite --filter{jobs} ours/target/* -- {SED}", os.sync),
            [shell("a loop of sed and `sponge`, not durable", loop, os.sync)],
            rounds // 2,
        )


def with_a_tenth_to_remove(top: str) -> Callable[[], None]:
    make_pairs(top, FILES)
    removed = range(0, FILES, 10)
    for number in removed:
        Path(top, "source", str(number)).unlink()

    def prepare() -> None:
        for number in removed:
            Path(top, "target", str(number)).write_text(text_of(random.Random(number)))
        os.sync()

    return prepare


def with_one_changed(top: str) -> Callable[[], None]:
    """Both trees have the same files, a hundred to a directory."""
    for side, number in itertools.product(("source", "target"), range(10 * FILES)):
        file = Path(top, side, str(number // 100), str(number))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text_of(random.Random(number)))
    chance = random.Random(-1)

    def prepare() -> None:
        Path(top, "source", "50", "5000").write_text(text_of(chance))
        os.sync()

    return prepare


def mirrors(_scale: int, rounds: int) -> Iterator[Contest]:
    options = "-rlI", "--fsync", "--delay-updates", "--delete-delay"
    yield Contest(
        f"`--delete`, {FILES:,} files, a tenth of them removed",
        copy("ours", "--delete", prepare=with_a_tenth_to_remove("ours")),
        [rsync("peer", *options, prepare=with_a_tenth_to_remove("peer"))],
        rounds * 3,
    )
    yield Contest(
        f"`-C --delete`, {10 * FILES:,} files, one changed",
        copy("ours-large", "-C", "--delete", prepare=with_one_changed("ours-large")),
        [
            rsync("peer-large", "-rlc", "--delete", prepare=with_one_changed("peer-large")),
            Command("the floor", ("floor", "compare", "peer-large"), prepare=os.sync),
        ],
        rounds * 3,
    )
