"""One large file."""

import hashlib
import os
import random
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import KIB, MIB, Command, Contest, make_file, shell, size_text

DIRECT_COPY = "dd of=f bs=8M iflag=fullblock oflag=direct conv=fsync status=none"


def reset_target() -> None:
    """Freeing the last run's output, and writing out what it left dirty, is nobody's cost."""
    Path("f").unlink(missing_ok=True)
    Path("f").write_text("old\n")
    os.sync()


def piped_write(scale: int, rounds: int) -> Iterator[Contest]:
    size = 512 * MIB * scale
    make_file("data", size)
    cached = [
        shell("`dd conv=fsync`", f"cat data | {dd('fsync')}", reset_target),
        shell("`sponge`, not durable", "cat data | sponge f", reset_target),
    ]
    yield Contest(
        f"{size_text(size)} from a pipe",
        shell("safewrite", "cat data | safewrite f", reset_target),
        [
            shell("`dd oflag=direct` from the pipe", f"cat data | {DIRECT_COPY}", reset_target),
            shell("`dd oflag=direct` from the file", f"{DIRECT_COPY} <data", reset_target),
            shell("the floor", "cat data | floor replace f", reset_target),
            *(cached if scale == 1 else []),
        ],
        rounds,
    )


def dd(conversions: str) -> str:
    return f"dd of=f bs=1M conv={conversions} status=none"


def rewrite(label: str, script: str) -> Command:
    """`script` changes f, which starts as the old version, in the page cache and on disk."""

    def reset() -> None:
        subprocess.run(f"{dd('notrunc')} <old", shell=True, check=True)
        os.sync()

    return shell(label, script, reset)


def in_place_write(scale: int, rounds: int) -> Iterator[Contest]:
    size, block = 512 * MIB * scale, 4 * KIB
    make_file("old", size)
    make_file("new", size, seed=1)
    write = "safewrite --strategy=inplace f"
    ours = rewrite("the same, all changed", f"{write} <new")
    peers = (
        rewrite("`dd conv=fsync,notrunc`", f"{dd('fsync,notrunc')} <new"),
        rewrite("the floor", "floor in-place f <new"),
    )
    yield Contest(f"{size_text(size)} in place, from a file", ours, peers, rounds)
    if scale > 1:
        return

    with open(shutil.copyfile("old", "few"), "r+b") as file:
        for number in random.Random(1).sample(range(size // block), size // block // 100):
            os.pwrite(file.fileno(), b"changed", number * block)
    few = rewrite("safewrite", f"{write} <few")
    yield Contest(f"{size_text(size)} in place, 1% of its blocks changed", few, [ours], rounds)


def reflinked_write(scale: int, rounds: int) -> Iterator[Contest]:
    size = 512 * MIB * scale
    for kind in ("xfs", "btrfs") if os.geteuid() == 0 else ():
        subprocess.run(["truncate", "-s", str(3 * size), "image"], check=True)
        subprocess.run([f"mkfs.{kind}", "-q", "image"], check=True, stdout=subprocess.DEVNULL)
        os.mkdir(kind)
        subprocess.run(["mount", "-o", "loop", "image", kind], check=True)
        try:
            os.chdir(kind)
            make_file("data", size)
            copy = shell(
                "`cp --reflink=auto`, `sync`", "cp --reflink=auto data f && sync f", reset_target
            )
            yield Contest(
                f"{size_text(size)} from a file, {kind}",
                shell("safewrite", "safewrite f <data", reset_target),
                [copy],
                rounds * 7,
            )
        finally:
            os.chdir("..")
            subprocess.run(["umount", kind], check=True)
            os.unlink("image")


def digest_write(scale: int, rounds: int) -> Iterator[Contest]:
    size = 512 * MIB * scale
    with make_file("data", size).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    yield Contest(
        f"{size_text(size)} with `--input-sha256`",
        shell("safewrite", f"safewrite --input-sha256={digest} f <data", reset_target),
        [shell("`sha256sum` alone", "sha256sum <data", reset_target)],
        rounds,
    )
