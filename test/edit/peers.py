#!/usr/bin/python3
"""peers.py [--patterns] SEED COUNT: random edits in the current directory, judged by other programs.

Ansible's lineinfile and blockinfile run in this process, wherever both tools can say the same
thing. Debian's own Python is named above because it is the one that has Ansible.
"""

import configparser
import contextlib
import importlib
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from random import Random

LINES = ["", "# note", "a=1", "a=2", "b=1", "c = 3", "  d", "end"]
PLACES = ["^a", "^b=", "=", "^$", "^end$", r"^\s+d", r"\d", "^absent"]
ATOMS = [*"ab1 .]}-", r"\.", r"\w", r"\s", r"\S", "[ab]", "[^a]", "[]-]", "[[:digit:]a-b]", "[.-1]"]
REPEATS = ["", "", "", "*", "+", "?", "{2}", "{1,}", "{,2}"]


def safewrite(old: str, given: str, *options: str) -> str:
    Path("ours").write_text(old)
    command = ["safewrite", "--no-sync", "--allow-empty", *options, "ours"]
    subprocess.run(command, input=given.encode(), check=True)
    return Path("ours").read_text()


def ansible(module: str, old: str, **arguments: object) -> str:
    Path("theirs").write_text(old)
    basic = importlib.import_module("ansible.module_utils.basic")
    arguments |= {"path": os.path.abspath("theirs"), "_ansible_remote_tmp": os.getcwd()}
    setattr(basic, "_ANSIBLE_ARGS", json.dumps({"ANSIBLE_MODULE_ARGS": arguments}).encode())
    setattr(basic, "_ANSIBLE_PROFILE", "legacy")
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        importlib.import_module(f"ansible.modules.{module}").main()
    assert not json.loads(printed.getvalue()).get("failed"), printed.getvalue()
    return Path("theirs").read_text()


def count_matches(pattern: str, lines: list[str]) -> int:
    return sum(bool(re.search(pattern, line)) for line in lines)


def random_place(chance: Random, lines: list[str]) -> tuple[list[str], dict[str, object]]:
    """Ansible adds before the last match and we before the first, so there may be only one."""
    pattern = chance.choice(PLACES)
    places: list[tuple[list[str], dict[str, object]]] = [
        ([], {}),
        (["--before=^"], {"insertbefore": "BOF"}),
        (["--after=^"], {"insertafter": "EOF"}),
        ([f"--after={pattern}"], {"insertafter": pattern}),
    ]
    if count_matches(pattern, lines) <= 1:
        places.append(([f"--before={pattern}"], {"insertbefore": pattern}))
    return chance.choice(places)


def compare_line(chance: Random) -> bool:
    lines = chance.choices(LINES, k=chance.randrange(8))
    old = "".join(f"{line}\n" for line in lines)
    options, arguments = random_place(chance, lines)
    pattern = chance.choice([None, "^a=", r"^c\s*=", "^new"])
    line = chance.choice(["a=1", "a=9", "new"])
    if pattern is not None and chance.random() < 0.2:
        line, arguments = "", {"state": "absent"}
    elif pattern is not None and count_matches(pattern, lines) > 1:
        return False  # Ansible takes the last, and we refuse.
    ours = safewrite(old, line, f"--line={pattern}" if pattern else "--line", *options)
    theirs = ansible("lineinfile", old, regexp=pattern, line=line, **arguments)
    assert ours == theirs, f"{line!r} for {pattern} {options} in {old!r}: {ours!r}, not {theirs!r}"
    return True


def compare_block(chance: Random) -> bool:
    lines = chance.choices(LINES, k=chance.randrange(8))
    if chance.random() < 0.4:
        start = chance.randint(0, len(lines))
        lines.insert(chance.randint(start, len(lines)), "# END n")
        lines.insert(start, "# BEGIN n")
    if not lines or chance.random() < 0.1:
        return False
    old = "".join(f"{line}\n" for line in lines)
    options, arguments = random_place(chance, lines)
    block = "".join(f"{line}\n" for line in chance.choices(LINES[1:], k=chance.randrange(3)))
    ours = safewrite(old, block, "--block=n", *options)
    theirs = ansible("blockinfile", old, marker="# {mark} n", block=block, **arguments)
    assert ours == theirs, f"{block!r} {options} in {old!r}: {ours!r}, not {theirs!r}"
    return True


def settings(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser()
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def compare_setting(chance: Random) -> bool:
    old = ""
    for name in chance.sample("pqrs", chance.randrange(4)):
        old += f"[{name}]\n"
        for key in chance.sample("abc", chance.randrange(4)):
            old += chance.choice([f"{key} = 1\n", f"#{key} = 1\n", f";{key}=0\n{key}=1\n"])
            old += chance.choice(["", "", "\n", "# note\n", f"long{key} = 1\n    more\n"])
    name, key = chance.choice("pqrs"), chance.choice("abc")
    wanted = settings(old)
    wanted.setdefault(name, {})[key] = "2"
    new = safewrite(old, f"{key} = 2", rf"--line=^[#;]?{key}\s*=", f"--section={name}")
    assert settings(new) == wanted, f"{name}.{key} in {old!r}: {new!r}"
    return True


def random_pattern(chance: Random, depth: int = 0) -> str:
    pattern = chance.choice(["", "", "^", r"\<", r"\b"]) if depth == 0 else ""
    for _ in range(chance.randint(1, 3)):
        nests = depth < 2 and chance.random() < 0.2
        branches = [random_pattern(chance, depth + 1) for _ in range(2 * nests)]
        pattern += f"({'|'.join(branches)})" if nests else chance.choice(ATOMS)
        pattern += chance.choice(REPEATS)
    return pattern + (chance.choice(["", "", "$", r"\>"]) if depth == 0 else "")


def compare_pattern(chance: Random) -> bool:
    lines = ("".join(chance.choices("ab1 .]}-", k=chance.randrange(6))) for _ in range(50))
    old = "".join(f"{line}\n" for line in lines)
    pattern = random_pattern(chance)
    grep = ["env", "LC_ALL=C", "grep", "-vE", "--", pattern]
    theirs = subprocess.run(grep, input=old, capture_output=True, text=True).stdout
    end = chance.choice(["\n", "\r\n"])
    ours = safewrite(old.replace("\n", end), "", f"--line={pattern}")
    assert ours == theirs, f"{pattern} with {end!r}: {set(ours.split()) ^ set(theirs.split())}"
    return True


def main() -> None:
    chance, count = Random(int(sys.argv[-2])), int(sys.argv[-1])
    if "--patterns" in sys.argv:
        print(f"{sum(compare_pattern(chance) for _ in range(count))} patterns agree")
        return
    lines, blocks, values = (
        sum(compare(chance) for _ in range(count))
        for compare in (compare_line, compare_block, compare_setting)
    )
    print(f"{lines} lines, {blocks} blocks and {values} settings agree")


if __name__ == "__main__":
    main()
