#!/usr/bin/env python3
"""properties.py SEED COUNT: random edits of random files, in the current directory.

Each edit must give the bytes that a plain model gives, so every other byte stays. Its diff must
let patch turn the old file into the new, and a second run must change nothing.
"""

import random
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

BOM = b"\xef\xbb\xbf"
BEGIN, END = b"# BEGIN b", b"# END b"
TEXTS = [
    b"",
    b" ",
    b"x=1",
    b"x=2",
    b"#x=1",
    b"y",
    b"caf\xe9",
    b"caf\xc3\xa9",
    b"\\",
    b"--- f",
    b"@@",
]
PATTERNS = ["^x=", "^#?x=1$", "^$", "y|@", "^caf.$", "[^ -~]", "^z"]
UNCHANGED, AMBIGUOUS, CHANGED = 0, 3, 7

Line = tuple[bytes, bytes]  # its text and its end


@dataclass
class Case:
    mark: bytes
    lines: list[Line]
    is_block: bool
    pattern: str | None
    texts: list[bytes]  # of the input


def join(lines: list[Line]) -> bytes:
    return b"".join(text + end for text, end in lines)


def with_ends(chance: random.Random, texts: list[bytes]) -> list[Line]:
    ends = chance.choice([[b"\n"], [b"\r\n"], [b"\n", b"\r\n"]])
    lines = [(text, chance.choice(ends)) for text in texts]
    if texts and texts[-1] and chance.random() < 0.3:
        lines[-1] = (texts[-1], b"")
    return lines


def random_case(chance: random.Random) -> Case:
    texts = chance.choices(TEXTS, k=chance.randrange(7))
    if chance.random() < 0.05:
        # Lines that span the reader's buffers, whatever their size.
        texts[1:1] = [b"w" * chance.randrange(700_000) for _ in range(3)]
    is_block = chance.random() < 0.4
    if is_block:
        markers = [BEGIN, END]
        if chance.random() < 0.5:
            markers = chance.choices(markers, k=chance.choice([0, 0, 0, 1, 2, 3]))
        places = sorted(chance.randint(0, len(texts)) for _ in markers)
        for place, marker in reversed(list(zip(places, markers))):
            texts.insert(place, marker)
    count = 0 if chance.random() < 0.2 else chance.randint(1, 3) if is_block else 1
    return Case(
        chance.choice([b"", b"", BOM]),
        with_ends(chance, texts),
        is_block,
        None if is_block else chance.choice([None, *PATTERNS]),
        chance.choices(TEXTS, k=count),
    )


def model(case: Case) -> list[Line] | None:
    """The lines after the edit, or None if it is ambiguous."""
    lines = case.lines
    texts = [text for text, _ in lines]
    usual_end = (lines[0][1] if lines else b"") or b"\n"
    ended = [(text, end or usual_end) for text, end in lines]
    new = [(text, usual_end) for text in case.texts]

    if case.is_block:
        markers = [text for text in texts if text in (BEGIN, END)]
        if not markers:
            return [*ended, (BEGIN, usual_end), *new, (END, usual_end)] if new else lines
        if markers != [BEGIN, END]:
            return None
        first, last = texts.index(BEGIN), texts.index(END)
        return lines[: first + 1] + new + lines[last:] if new else lines[:first] + lines[last + 1 :]

    pattern = case.pattern
    hits = [i for i, text in enumerate(texts) if pattern and re.search(pattern.encode(), text)]
    if not new:
        return [line for i, line in enumerate(lines) if i not in hits]
    if not hits:
        return lines if case.texts[0] in texts else ended + new
    if len(hits) > 1:
        hits = [i for i in hits if not texts[i].startswith(b"#")]
    if len(hits) != 1:
        return None
    hit, text = hits[0], case.texts[0]
    return [*lines[:hit], (text, (lines if text else ended)[hit][1]), *lines[hit + 1 :]]


def leaves_only_comments(case: Case) -> bool:
    """Whether a second run would find the comments that the first passed over, and nothing else."""
    if case.pattern is None or not case.texts:
        return False
    hits = [text for text, _ in model(case) or [] if re.search(case.pattern.encode(), text)]
    return hits not in ([], case.texts) and all(text.startswith(b"#") for text in hits)


def try_case(chance: random.Random, case: Case) -> int:
    old = case.mark + join(case.lines)
    lines = model(case)
    new = old if lines is None else case.mark + join(lines)
    status = AMBIGUOUS if lines is None else UNCHANGED if new == old else CHANGED

    given = chance.choice([b"", BOM]) + join(with_ends(chance, case.texts))
    edit = "--block=b" if case.is_block else f"--line={case.pattern}" if case.pattern else "--line"
    strategy = chance.choice(["auto", "atomic", "inplace", "rename"])
    command = ["safewrite", edit, f"--strategy={strategy}", "--diff", "--exit-code", "f"]
    command += [] if any(case.texts) else ["--allow-empty"]
    story = f"{command} with {given!r} on {old[:300]!r}"

    file = Path("f")
    file.write_bytes(old)
    first = subprocess.run(command, input=given, capture_output=True)
    assert first.returncode == status, f"{story}: status {first.returncode}, {first.stderr!r}"
    assert file.read_bytes() == new, f"{story}: gave {file.read_bytes()[:300]!r}"
    assert bool(first.stdout) == (status == CHANGED), f"{story}: printed {first.stdout[:300]!r}"
    if status != CHANGED:
        return status

    if not leaves_only_comments(case):
        second = subprocess.run(command, input=given, capture_output=True)
        assert (second.returncode, file.read_bytes()) == (UNCHANGED, new), f"{story}: again"
    file.write_bytes(old)
    subprocess.run(["patch", "-p0", "--batch", "--quiet"], input=first.stdout, check=True)
    assert file.read_bytes() == new, f"{story}: patch gave {file.read_bytes()[:300]!r}"
    return status


def main() -> None:
    chance = random.Random(int(sys.argv[1]))
    seen = Counter(try_case(chance, random_case(chance)) for _ in range(int(sys.argv[2])))
    print(f"{seen[CHANGED]} changed, {seen[UNCHANGED]} unchanged, {seen[AMBIGUOUS]} ambiguous")


if __name__ == "__main__":
    main()
