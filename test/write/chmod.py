#!/usr/bin/env python3
"""Compare an option that takes a mode with GNU chmod, on seeded random modes.

The files are made in the current directory. Exits 1 with a line for each disagreement.
"""

import argparse
import json
import stat
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

EXIT_USAGE = 2
# Where each of checkperm's options starts from.
STARTS = {"mode": 0, "min-mode": 0, "max-mode": 0o7777}
MALFORMED = ("", "u", "u+x,", ",u+x", "u+z", "8", "64x", "10000", "u=644", "=644+x", "+8", "=a")


def letters(random: Random, alphabet: str, most: int) -> str:
    return "".join(random.choices(alphabet, k=random.randint(0, most)))


def random_clause(random: Random) -> str:
    if random.random() < 0.05:
        return f"{random.choice('-+=')}{random.randrange(0o10000):o}"
    clause = letters(random, "ugoa", 2)
    for _ in range(random.choice((1, 1, 2, 3))):
        clause += random.choice("-+=")
        clause += random.choice("ugo") if random.random() < 0.25 else letters(random, "rwxXXst", 3)
    return clause


def modes(random: Random, count: int) -> Iterator[str]:
    yield from MALFORMED
    for _ in range(count):
        if random.random() < 0.05:
            yield f"{random.randrange(0o10000):0{random.randint(1, 6)}o}"
        else:
            yield ",".join(random_clause(random) for _ in range(random.randint(1, 3)))


def mode_of(path: Path) -> str:
    return f"{stat.S_IMODE(path.stat().st_mode):04o}"


def by_chmod(mode: str, path: Path, mask: int) -> str:
    result = subprocess.run(["chmod", "--", mode, path], umask=mask, capture_output=True)
    return "invalid" if b"invalid mode" in result.stderr else mode_of(path)


def compare_write(random: Random, mode: str) -> tuple[str, str, str]:
    mask = random.choice((0, 0o022, 0o027, 0o077, random.randrange(0o1000) & ~0o600))
    ours, theirs = Path("ours"), Path("theirs")
    ours.unlink(missing_ok=True)
    theirs.unlink(missing_ok=True)
    theirs.touch()
    if random.random() < 0.2:
        case, strategy = "a new file", "auto"
        theirs.chmod(0o666 & ~mask)
    else:
        # Any user can then run this: the owner may read and write.
        start = random.randrange(0o10000) & random.choice((0o7777, 0o7666)) | 0o600
        strategy = random.choice(("atomic", "inplace"))
        case = f"{start:04o}, {strategy}"
        ours.write_text("old\n")
        ours.chmod(start)
        theirs.chmod(start)

    command = ["safewrite", "--no-sync", f"--strategy={strategy}", f"--mode={mode}", str(ours)]
    result = subprocess.run(command, input="new\n", text=True, umask=mask, capture_output=True)
    if result.returncode == 0:
        actual = mode_of(ours)
    else:
        actual = "invalid" if result.returncode == EXIT_USAGE else result.stderr
    return f"{case}, umask {mask:03o}", by_chmod(mode, theirs, mask), actual


def asserted_mode(option: str, mode: str, path: Path, mask: int) -> str:
    """On its starting mode, a check either passes or says what else it expected."""
    path.chmod(STARTS[option])
    command = ["safewrite", "checkperm", f"--{option}={mode}", str(path)]
    result = subprocess.run(command, umask=mask, capture_output=True)
    if result.returncode == EXIT_USAGE:
        return "invalid"
    if result.returncode == 0:
        return mode_of(path)
    return str(json.loads(result.stdout)["checks"][0]["expected"])


def compare_check(random: Random, mode: str, option: str) -> tuple[str, str, str]:
    file, directory = Path("file"), Path("directory")
    file.touch()
    directory.mkdir(exist_ok=True)
    path = random.choice((file, directory))
    file.chmod(STARTS[option])
    directory.chmod(STARTS[option])
    expected = by_chmod(mode, path, 0)
    if path == directory and expected != "invalid":
        # chmod spares a directory's setuid and setgid, where an assertion must not excuse them.
        set_id = stat.S_ISUID | stat.S_ISGID
        expected = f"{int(expected, 8) & ~set_id | int(by_chmod(mode, file, 0), 8) & set_id:04o}"
    actual = asserted_mode(option, mode, path, random.randrange(0o1000))
    file.chmod(0o600)
    directory.chmod(0o700)
    return f"a {path}", expected, actual


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkperm", choices=STARTS, help="this option, not a write's --mode")
    parser.add_argument("--count", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    random = Random(arguments.seed)
    agreed = disagreed = 0
    for mode in modes(random, arguments.count):
        if arguments.checkperm:
            case, expected, actual = compare_check(random, mode, arguments.checkperm)
        else:
            case, expected, actual = compare_write(random, mode)
        if actual == expected:
            agreed += 1
        else:
            disagreed += 1
            print(f"'{mode}' on {case}: chmod gives {expected}, safewrite {actual}")
    print(f"{agreed} agree, {disagreed} disagree")
    return 1 if disagreed else 0


if __name__ == "__main__":
    sys.exit(main())
