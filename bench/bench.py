"""Times safewrite and its peers in turn, and prints medians and ratios. Run it with bench/run."""

import argparse
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import GIB, MIB, Command, Contest, heading, inside, make_file, make_tree, peak
from harness import safewrite, shell
from large import digest_write, in_place_write, piped_write, reflinked_write
from producers import caught_failures
from queues import idle_waiters, queued_filters
from recoveries import recoveries
from sets import make_batch, make_pairs, mirrors, set_writes
from small import append, busy_machine, crowded_write, small_writes

LARGE_ROUNDS, FEW_ROUNDS = 7, 3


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
    peak("the same with `--delete`", "true", "safewrite --delete --from=many/source many/target")
    batch = make_batch("many")
    size = f"{batch.stat().st_size / 1e6:.0f} MB"
    peak(f"the same files as a batch of {size}", f"cat {batch}", "safewrite --batch")
    make_file("large", 75 * MIB)
    entry = """printf '[{"path":"f","content_base64":"'; base64 -w0 large; echo '"}]'"""
    peak("one file as a batch of 105 MB", f"({entry})", "safewrite --batch")
    peak("`sponge`, 512 MiB from a pipe", f"head -c {512 * MIB} /dev/zero", "sponge f")
    scan = f"safewrite checkperm -R --all --user=nobody --need=read {make_tree(1_000_000)}"
    peak("`checkperm -R --all`, 1,000,000 files", "true", scan)


CASES = {
    "small": small_writes,
    "busy": busy_machine,
    "pipe": piped_write,
    "inplace": in_place_write,
    "reflink": reflinked_write,
    "digest": digest_write,
    "append": append,
    "crowded": crowded_write,
    "line": line_edit,
    "sets": set_writes,
    "mirror": mirrors,
    "recover": recoveries,
    "queue": queued_filters,
    "scan": scans,
}
ONE_SIZE = "small", "busy", "line", "sets", "mirror", "recover", "queue"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--directory", type=Path, default="/var/tmp", help="needs 30 GiB free")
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
