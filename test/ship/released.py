#!/usr/bin/env python3
"""Hold a build of safewrite to what the release did: its flags, exit statuses, JSON and files.

`record` runs each line of released/commands.txt and prints what came of it; its output for the
release is kept as released/outcomes.jsonl. `compare` runs them again and prints every departure.
Keys may be added and prose reworded, but nothing else may differ. It takes root.
"""

import argparse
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
from typing import Any

KEPT = Path(__file__).with_name("released")
PROSE = {"message", "hint", "details"}
HELP_COMMANDS = "safewrite --help", "safewrite checkperm --help", "sponge --help"
SET_UP = """
umask 022
echo old >f
digest() { echo "$1" | sha256sum | cut -d ' ' -f 1; }
alice() { setpriv --reuid=4101 --regid=4101 --clear-groups "$@"; }
fault() { strace -o /dev/null -P "$PWD/f" -e inject="$@"; }
"""


def without_prose(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: "..." if key in PROSE else without_prose(item) for key, item in value.items()}
    return [without_prose(item) for item in value] if isinstance(value, list) else value


def printed(stdout: str) -> Any:
    """The JSON values, a line each, or else only whether there was any output."""
    try:
        return [without_prose(json.loads(line)) for line in stdout.splitlines()]
    except json.JSONDecodeError:
        return "text"


def describe(path: Path) -> str:
    status = path.lstat()
    content = path.read_text() if stat.S_ISREG(status.st_mode) else ""
    return f"{stat.filemode(status.st_mode)} {status.st_uid}:{status.st_gid} {content}"


def outcome_of(command: str, programs: Path) -> dict[str, Any]:
    work = programs.with_name("work")
    work.mkdir()
    result = subprocess.run(
        ["bash", "-c", SET_UP + command],
        input="new\n",
        capture_output=True,
        text=True,
        cwd=work,
        env={**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"},
    )
    outcome = {"command": command, "status": result.returncode}
    if command in HELP_COMMANDS:
        options = re.findall(r"^(?:  (-\w), |      )(--[\w-]+)", result.stdout, re.MULTILINE)
        outcome["options"] = {long: short for short, long in options}
    else:
        outcome["stdout"] = printed(result.stdout.replace(str(work), "$PWD"))
        outcome["silent"] = not result.stderr
        outcome["files"] = [
            f"{path.relative_to(work)} {describe(path)}"
            for path in sorted(work.rglob("*"))
            if result.returncode != 6 or not path.name.startswith(".safewrite-")
        ]
    shutil.rmtree(work)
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


def record(programs: Path) -> int:
    lines = (KEPT / "commands.txt").read_text().splitlines()
    for command in (*HELP_COMMANDS, *(line for line in lines if line and line[0] != "#")):
        print(json.dumps(outcome_of(command, programs), separators=(",", ":")))
    return 0


def compare(programs: Path) -> int:
    outcomes = [json.loads(line) for line in (KEPT / "outcomes.jsonl").read_text().splitlines()]
    failures = 0
    for then in outcomes:
        for departure in departures(then, outcome_of(then["command"], programs), ""):
            print(f"{then['command']}\n    {departure}")
            failures += 1
    print(f"{len(outcomes)} commands, {failures} departures")
    return 1 if failures or not outcomes else 0


def main() -> int:
    actions = {"record": record, "compare": compare}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=actions)
    parser.add_argument("program", type=Path, help="a build of safewrite")
    arguments = parser.parse_args()

    os.umask(0o022)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        programs = Path(folder, "bin").resolve()
        programs.mkdir()
        shutil.copy(arguments.program, programs / "safewrite")
        (programs / "sponge").symlink_to("safewrite")
        return actions[arguments.action](programs)


if __name__ == "__main__":
    sys.exit(main())
