"""Times safewrite and its peers in turn, and prints medians and ratios. Run it with bench/run."""

import argparse
import hashlib
import os
import random
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import GIB, KIB, MIB, Command, Contest, heading, inside, make_file, peak
from harness import safewrite, shell, size_text
from producers import caught_failures
from queues import idle_waiters, queued_filters
from sets import make_pairs, set_writes

SMALL_ROUNDS, LARGE_ROUNDS, FEW_ROUNDS = 501, 7, 3
SHELL_RENAME = "cat >t && sync t && mv t f && sync ."
DIRECT_COPY = "dd if=data of=f bs=8M oflag=direct conv=fsync status=none"


def make_files(directory: Path, count: int) -> None:
    directory.mkdir(parents=True)
    for number in range(count):
        os.mknod(directory / str(number), 0o644)


def make_tree(count: int) -> str:
    for number in range(count // 100):
        make_files(Path("tree", str(number // 100), str(number)), 100)
    os.sync()
    return "tree"


def reset_target() -> None:
    """Freeing the last run's output, and writing out what it left dirty, is nobody's cost."""
    Path("f").unlink(missing_ok=True)
    Path("f").write_text("old\n")
    os.sync()


def small_writes(_scale: int, _rounds: int) -> Iterator[Contest]:
    data = make_file("data", 4 * KIB)
    for name in "f", "ours", "sponged", "saved":
        make_file(name, 4 * KIB)
    rename = Command("temp, `sync`, `mv`, `sync`", ("sh", "-c", SHELL_RENAME), data)
    gio = Command("`gio save`", ("gio", "save", "saved"), data)
    sponge = Command("`sponge`", ("sponge", "sponged"), data)

    def contest(work: str, option: str, *peers: Command) -> Contest:
        return Contest(work, safewrite(option, "ours", stdin=data), peers, SMALL_ROUNDS)

    yield contest("4 KiB replace, durable", "--strategy=auto", rename, gio)
    yield Contest(
        "4 KiB from a pipe, durable",
        shell("safewrite", "cat data | safewrite ours"),
        [shell(rename.label, f"cat data | {SHELL_RENAME}")],
        SMALL_ROUNDS,
    )
    yield contest("4 KiB in place, durable", "--strategy=inplace", rename)
    yield contest("4 KiB replace, `--no-sync`", "--no-sync", sponge)
    static = Command("safewrite", ("safewrite-static", "--no-sync", "ours"), data)
    yield Contest("the same, static build", static, [sponge], SMALL_ROUNDS)


def piped_write(scale: int, rounds: int) -> Iterator[Contest]:
    size = 512 * MIB * scale
    make_file("data", size)
    yield Contest(
        f"{size_text(size)} from a pipe, durable",
        shell("safewrite", "cat data | safewrite f", reset_target),
        [
            shell("`dd conv=fsync`", f"cat data | {dd('fsync')}", reset_target),
            shell("`sponge`, not durable", "cat data | sponge f", reset_target),
            shell("`cat >`, not durable", "cat data | cat >f", reset_target),
            shell("the disk: `dd oflag=direct`", DIRECT_COPY, reset_target),
        ],
        rounds,
    )


def dd(conversions: str) -> str:
    return f"dd of=f bs=1M conv={conversions} status=none"


def rewrite(label: str, size: int, script: str) -> Command:
    """`script` makes f, which holds the old version of this size, from the new one on stdin."""

    def reset() -> None:
        subprocess.run(["cp", "--reflink=never", f"old{size}", "f"], check=True)
        os.sync()

    return shell(label, script, reset)


def make_versions(size: int) -> None:
    """An old version, one with every block changed, and one with a block in a hundred changed."""
    block = 4 * KIB
    shutil.copyfile(make_file(f"old{size}", size), "few")
    make_file(f"new{size}", size, seed=1)
    with open("few", "r+b") as file:
        for number in random.Random(1).sample(range(size // block), size // block // 100):
            os.pwrite(file.fileno(), b"changed", number * block)


def in_place_write(scale: int, rounds: int) -> Iterator[Contest]:
    base, size = 512 * MIB, 512 * MIB * scale
    make_versions(size)
    write = "safewrite --strategy=inplace f"
    ours = rewrite("the same, all changed", size, f"cat new{size} | {write}")
    peers = [rewrite("`dd conv=fsync,notrunc`", size, f"cat new{size} | {dd('fsync,notrunc')}")]
    if scale > 1:
        os.unlink("few")
        make_file(f"old{base}", base)
        make_file(f"new{base}", base, seed=1)
        peers.append(rewrite(f"our own {size_text(base)}", base, f"cat new{base} | {write}"))
    yield Contest(f"{size_text(size)} in place, durable", ours, peers, rounds)
    if scale == 1:
        few = rewrite("safewrite", size, f"cat few | {write}")
        yield Contest(f"{size_text(size)} in place, 1% of its blocks changed", few, [ours], rounds)


def line_edit(_scale: int, rounds: int) -> Iterator[Contest]:
    lines = (f"setting_{number} = a value of the usual length\n" for number in range(2_300_000))
    text = "".join(lines)[:100_000_000].rpartition("\n")[0]
    Path("old").write_text(f"{text}\nport = 80\n")

    def reset() -> None:
        shutil.copyfile("old", "f")
        os.sync()

    ours = shell("safewrite", "echo 'port = 8080' | safewrite --line='^port =' f", reset)
    sed = shell("`sed -i`, `sync`", "sed -i 's/^port =.*/port = 8080/' f && sync f .", reset)
    yield Contest("`--line` on 100 MB", ours, [sed], rounds)

    placed = {
        "`--before`": ("--before='^port\\s*='", r"/^port\s*=/i host = db"),
        "`--after`, which matches each line": ("--after='^setting_'", "$i host = db"),
        "`--section=`": ("--section=", "$a host = db"),
    }
    for title, (option, script) in placed.items():
        line = rf"echo 'host = db' | safewrite --line='^#?host\s*=' {option} f"
        peer = rf"sed -i -E -e 's/^#?host\s*=.*/host = db/' -e '{script}' f && sync f ."
        sed = shell("`sed -i`, `sync`", peer, reset)
        yield Contest(f"the same with {title}", shell("safewrite", line, reset), [sed], rounds)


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


def append(scale: int, _rounds: int) -> Iterator[Contest]:
    line = make_file("line", 100)
    make_file("large", GIB * scale)
    make_file("small", KIB)
    small = Command("the same to 1 KiB", ("safewrite", "-a", "small"), line)
    work = f"100 bytes appended to {size_text(GIB * scale)}"
    yield Contest(work, safewrite("-a", "large", stdin=line), [small], SMALL_ROUNDS)


def crowded_write(scale: int, _rounds: int) -> Iterator[Contest]:
    data = make_file("data", 4 * KIB)
    make_files(Path("crowded"), 100_000 * scale)
    make_files(Path("empty"), 0)
    os.sync()
    empty = Command("the same in an empty one", ("safewrite", "empty/f"), data)
    work = f"a write in a directory of {100_000 * scale:,} files"
    yield Contest(work, safewrite("crowded/f", stdin=data), [empty], SMALL_ROUNDS)


def scans(scale: int, rounds: int) -> Iterator[Contest]:
    count = 100_000 * scale
    tree = make_tree(count)
    find = Command("`find -perm /o+w`", ("find", tree, "-perm", "/o+w"))
    getfacl = Command("`getfacl -R`", ("getfacl", "-R", tree))
    for options, path, peer in (
        (["--max-mode=o-w"], tree, find),
        ([f"--root={tree}", "--max-mode=o-w"], "/", find),
        (["--deny=write", "--all-but="], tree, find),
        (["--user=nobody", "--need=read"], tree, getfacl),
    ):
        work = f"`checkperm -R {' '.join(options)}`, {count:,} files"
        yield Contest(work, safewrite("checkperm", "-R", *options, path), [peer], rounds * 2 + 1)


def memory() -> None:
    heading("work", "peak resident MB")
    five = f"head -c {5 * GIB} /dev/zero"
    peak("5 GiB from a pipe", five, "safewrite f")
    peak("5 GiB in place, over 5 GiB", f"{five} | tr '\\0' x", "safewrite --strategy=inplace f")
    make_pairs("many", 10_000)
    peak("`--from=DIR`, 10,000 files", "true", "safewrite --from=many/source many/target")
    peak("`sponge`, 512 MiB from a pipe", f"head -c {512 * MIB} /dev/zero", "sponge f")
    scan = f"safewrite checkperm -R --all --user=nobody --need=read {make_tree(1_000_000)}"
    peak("`checkperm -R --all`, 1,000,000 files", "true", scan)


CASES = {
    "small": small_writes,
    "pipe": piped_write,
    "inplace": in_place_write,
    "reflink": reflinked_write,
    "digest": digest_write,
    "append": append,
    "crowded": crowded_write,
    "line": line_edit,
    "sets": set_writes,
    "queue": queued_filters,
    "scan": scans,
}
ONE_SIZE = "small", "line", "sets", "queue"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--directory", type=Path, default="/var/tmp", help="needs 25 GiB free")
    parser.add_argument("--quick", action="store_true", help="fewer rounds; no tenfold or memory")
    parser.add_argument("--only", action="append", choices=[*CASES, "idle", "producers", "memory"])
    arguments = parser.parse_args()
    directory: Path = arguments.directory.resolve()
    chosen: list[str] = arguments.only or [*CASES, "idle", "producers"]
    if not arguments.only and not arguments.quick:
        chosen.append("memory")

    sizes = [(1, FEW_ROUNDS)] if arguments.quick else [(1, LARGE_ROUNDS), (10, FEW_ROUNDS)]

    kind = subprocess.check_output(["findmnt", "-no", "FSTYPE", "-T", directory], text=True)
    print(f"Linux {os.uname().release.split('-')[0]}, {os.cpu_count()} cores, {kind.strip()}")
    for scale, rounds in sizes:
        names = [name for name in chosen if name in CASES and (scale == 1 or name not in ONE_SIZE)]
        if names:
            heading("work", "ms", "against", "ms", "ratio")
        for name in names:
            with inside(directory):
                for contest in CASES[name](scale, rounds):
                    contest.report()
    for name, measure in ("idle", idle_waiters), ("producers", caught_failures), ("memory", memory):
        if name in chosen:
            with inside(directory):
                measure()


if __name__ == "__main__":
    main()
