#!/usr/bin/env python3
"""Hold a build of safewrite to what the release did: its flags, exit statuses, output and files.

`record` runs each line of commands.txt and prints what came of it; its output for the release is
kept as outcomes.jsonl. `compare` runs them again and prints every departure. Keys and flags may be
added and prose reworded, but nothing else may differ. The kept commands need root.

A command must depart if, and only if, its line ends in `# break: TITLE`. The changelog must then
have the heading `### Break: TITLE`, and under it a line that starts with `Upgrade:`.
"""

import argparse
import difflib
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

KEPT = Path(__file__).resolve().with_name("released")
CHANGELOG = KEPT.parents[2] / "CHANGELOG.md"
PROSE = {"message", "hint", "details"}


class Command(NamedTuple):
    text: str
    break_title: str | None


def read_commands(directory: Path) -> list[Command]:
    commands = []
    for line in (directory / "commands.txt").read_text().splitlines():
        if line.strip() and not line.startswith("#"):
            text, mark, title = line.partition(" # break:")
            commands.append(Command(text.strip(), title.strip() if mark else None))
    if not commands:
        sys.exit("commands.txt has no command")
    return commands


def read_outcomes(directory: Path, commands: list[Command]) -> list[dict[str, Any]]:
    outcomes = [
        json.loads(line) for line in (directory / "outcomes.jsonl").read_text().splitlines()
    ]
    recorded = [outcome["command"] for outcome in outcomes]
    listed = [command.text for command in commands]
    if recorded != listed:
        diff = difflib.unified_diff(recorded, listed, "outcomes.jsonl", "commands.txt", lineterm="")
        sys.exit("\n".join([*diff, "the commands differ: record the release's outcomes again"]))
    return outcomes


def read_breaks(changelog: Path) -> set[str]:
    titles = set()
    for section in re.split(r"^(?=#{1,3} )", changelog.read_text(), flags=re.MULTILINE):
        if heading := re.match(r"### Break: (.+)", section):
            if not re.search(r"^Upgrade: +\S", section, re.MULTILINE):
                sys.exit(f"{changelog.name} gives no upgrade step for the break: {heading[1]}")
            titles.add(heading[1].strip())
    return titles


def without_prose(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: "..." if key in PROSE else without_prose(item) for key, item in value.items()}
    return [without_prose(item) for item in value] if isinstance(value, list) else value


def parse_line(line: str) -> Any:
    """A line of output as a JSON object, or else as it stands."""
    try:
        return without_prose(json.loads(line)) if line.startswith("{") else line
    except json.JSONDecodeError:
        return line


def describe(path: Path) -> str:
    status = path.lstat()
    content = path.read_bytes().decode() if stat.S_ISREG(status.st_mode) else ""
    return f"{stat.filemode(status.st_mode)} {status.st_uid}:{status.st_gid} {content}"


def outcome_of(command: str, programs: Path) -> dict[str, Any]:
    sandbox = programs.with_name("sandbox")
    work, scratch = sandbox / "work", sandbox / "scratch"
    work.mkdir(parents=True)
    scratch.mkdir()
    scratch.chmod(0o1777)
    (work / "f").write_text("old\n")
    result = subprocess.run(
        ["bash", "-c", f'source "$0"; {command}', KEPT / "helpers.bash"],
        input="new\n",
        capture_output=True,
        text=True,
        timeout=50,
        cwd=work,
        env={
            "PATH": f"{programs}:{os.environ['PATH']}",
            "LC_ALL": "C",
            **dict.fromkeys(("HOME", "TMPDIR", "SAFEWRITE_STATE_DIR"), str(scratch)),
        },
    )
    outcome = {"command": command, "status": result.returncode}
    if command.endswith(" --help"):
        options = re.findall(r"^(?:  (-\w), |      )(--[\w-]+)", result.stdout, re.MULTILINE)
        outcome["options"] = {long: short for short, long in options}
    else:
        lines = result.stdout.replace(str(work), "$PWD").splitlines()
        outcome["stdout"] = [parse_line(line) for line in lines]
        outcome["silent"] = not result.stderr
        # The names and contents of safewrite's own files hold inode numbers, which vary.
        own = set(sandbox.rglob(".safewrite*"))
        outcome["own_files_left"] = bool(own)
        outcome["files"] = [
            f"{path.relative_to(work)} {describe(path)}"
            for path in sorted(set(work.rglob("*")) - own)
        ]
    shutil.rmtree(sandbox)
    return outcome


def departures(then: Any, now: Any, where: str) -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key in now:
                yield from departures(value, now[key], f"{where}.{key}")
            else:
                yield f"{where}.{key} is gone"
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, (before, after) in enumerate(zip(then, now)):
            yield from departures(before, after, f"{where}[{index}]")
    elif then != now or type(then) is not type(now):
        yield f"{where} was {json.dumps(then)}, and is {json.dumps(now)}"


def faults(command: Command, departed: list[str], breaks: set[str]) -> list[str]:
    if command.break_title is None:
        return departed
    if command.break_title not in breaks:
        return [f"the changelog does not list the break: {command.break_title}"]
    return [] if departed else ["it is marked as a break, but does what the release did"]


def record(directory: Path, programs: Path) -> int:
    for command in read_commands(directory):
        print(json.dumps(outcome_of(command.text, programs), separators=(",", ":")))
    return 0


def compare(directory: Path, changelog: Path, programs: Path) -> int:
    commands = read_commands(directory)
    breaks = read_breaks(changelog)
    failed = 0
    for command, then in zip(commands, read_outcomes(directory, commands)):
        departed = list(departures(then, outcome_of(command.text, programs), ""))
        if found := faults(command, departed, breaks):
            print(command.text, *found, sep="\n    ")
            failed += 1
    marked = sum(command.break_title is not None for command in commands)
    print(f"{len(commands)} commands, {marked} marked as breaks, {failed} failed")
    return 1 if failed else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("record", "compare"))
    parser.add_argument("program", type=Path, help="a build of safewrite")
    parser.add_argument("--directory", type=Path, default=KEPT, help="has commands and outcomes")
    parser.add_argument("--changelog", type=Path, default=CHANGELOG)
    arguments = parser.parse_args()

    os.umask(0o022)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        programs = Path(folder, "bin").resolve()
        programs.mkdir()
        shutil.copyfile(arguments.program, programs / "safewrite")
        (programs / "safewrite").chmod(0o755)
        (programs / "sponge").symlink_to("safewrite")
        if arguments.action == "record":
            return record(arguments.directory, programs)
        return compare(arguments.directory, arguments.changelog, programs)


if __name__ == "__main__":
    sys.exit(main())
