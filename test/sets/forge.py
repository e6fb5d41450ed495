#!/usr/bin/env python3
"""Write a record and its markers from docs/record-format.md alone, as anybody could.

The record says that --verify is unfinished, so a recovery that believes it takes every member back.
"""

import argparse
import hashlib
import os
import struct
from pathlib import Path

KINDS = {"created": 1, "replaced": 2, "inplace": 3}
VERSION = AWAITS_APPROVAL = 1
HAS_BACKUP = 256


def numbers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def string(text: object) -> bytes:
    return os.fsencode(str(text)) + b"\0"


def stem(name: object) -> str:
    return hashlib.sha256(os.fsencode(str(name))).hexdigest()[:16]


def binding(path: Path) -> bytes:
    return numbers(path.lstat().st_ino, 0, 0)


def whereabouts(directory: Path) -> bytes:
    return string(directory.resolve()) + binding(directory)


def stamp(path: Path) -> bytes:
    status = path.lstat()
    return binding(path) + numbers(status.st_size, *divmod(status.st_mtime_ns, 10**9), 0)


def member(description: str, made_depth: int, backup: Path | None) -> bytes:
    kind, name, *kept = description.split(":")
    path = Path(name)
    fields = numbers(KINDS[kind] + (HAS_BACKUP if backup else 0))
    fields += whereabouts(path.parent) + string(path.name)
    fields += numbers(made_depth) + (stamp(path) if kind != "inplace" else b"")
    if kind == "replaced":
        old = stamp(path.parent / kept[0])
        fields += old + string(kept[0]) + old
    if backup:
        pending = f".safewrite-{stem(Path(path.name, backup.name))}-bak"
        fields += whereabouts(backup.parent) + string(backup.name) + string(pending) + stamp(backup)
    return fields


def leave(path: Path, content: bytes, owner: int) -> None:
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    path.chmod(0o600)
    os.chown(path, owner, -1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("owner", type=int)
    parser.add_argument("marked", type=Path, help="the file that gets a marker")
    parser.add_argument("members", nargs="*", metavar="KIND:PATH[:KEPT_NAME]")
    parser.add_argument("--made-depth", type=int, default=0)
    parser.add_argument("--backup", type=Path, help="say that this is each member's new backup")
    parser.add_argument("--record", type=Path, help="lead to this record, and write none")
    arguments = parser.parse_args()

    if arguments.record:
        home, record = arguments.record.parent, arguments.record.read_bytes()
    else:
        home = arguments.marked.parent
        record = b"safewrite set\n\0\0" + numbers(VERSION, AWAITS_APPROVAL, 0)
        record += b"".join(
            member(text, arguments.made_depth, arguments.backup) for text in arguments.members
        )
    digest = hashlib.sha256(record).hexdigest()
    if not arguments.record:
        leave(home / f".safewrite-record-{digest[:32]}", record, arguments.owner)

    marker = b"safewrite mark\n\0" + numbers(VERSION) + string(digest) + whereabouts(home)
    marker += string(hashlib.sha256(marker).hexdigest())
    name = f".safewrite-{stem(arguments.marked.name)}-set"
    leave(arguments.marked.with_name(name), marker, arguments.owner)


if __name__ == "__main__":
    main()
