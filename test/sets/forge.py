#!/usr/bin/env python3
"""Write a record and its markers from docs/record-format.md alone, as anybody could.

The record says that --verify is unfinished, so a recovery that believes it takes every member back.
"""

import argparse
import hashlib
import os
import struct
from base64 import b64decode, b64encode
from dataclasses import dataclass
from pathlib import Path

KINDS = {"created": 1, "replaced": 2, "inplace": 3}
NEEDS_COMMIT = 1
HAS_BACKUP = 256


def numbers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def string(text: object) -> bytes:
    return os.fsencode(str(text)) + b"\0"


def stem(name: object) -> str:
    return hashlib.sha256(os.fsencode(str(name))).hexdigest()[:16]


def sealed(content: bytes) -> bytes:
    return content + string(hashlib.sha256(content).hexdigest())


def binding(path: Path) -> bytes:
    return numbers(path.lstat().st_ino, 0, 0)


@dataclass(frozen=True)
class Format:
    version: int
    home: Path

    @property
    def tilde(self) -> str:
        return "~" if self.version > 1 else ""

    def directory(self, path: Path, start: Path) -> bytes:
        relative = string(os.path.relpath(path, start)) if self.version > 1 else b""
        return relative + string(path.resolve()) + binding(path)

    def stamp(self, path: Path) -> bytes:
        status = (path / ".old~" if path.is_dir() else path).lstat()
        fields = numbers(
            status.st_ino, 0, 0, status.st_size, *divmod(status.st_mtime_ns, 10**9), 0
        )
        attributes = numbers(status.st_mode, status.st_uid, status.st_gid)
        return fields + (attributes if self.version > 1 else b"")

    def member(self, description: str, made_depth: int, backup: Path | None) -> bytes:
        kind, name, *kept = description.split(":")
        path = Path(name)
        fields = numbers(KINDS[kind] + (HAS_BACKUP if backup else 0))
        fields += self.directory(path.parent, self.home) + string(path.name) + numbers(made_depth)
        old = self.stamp(path.parent / kept[0] if kept else path)
        if self.version > 1:
            fields += self.stamp(path) + old + string(kept[0] if kept else "")
        elif kind != "inplace":
            fields += self.stamp(path) + (old + string(kept[0]) + old if kept else b"")
        if backup:
            pending = f".safewrite-{stem(Path(path.name, backup.name))}-bak{self.tilde}"
            fields += self.directory(backup.parent, self.home) + string(backup.name)
            fields += string(pending) + self.stamp(backup)
        return fields

    def leave(self, path: Path, content: bytes, owner: int) -> None:
        is_wrapped = self.version > 1 and content
        path.unlink(missing_ok=True)
        path.write_bytes(b"# safewrite %s\n" % b64encode(content) if is_wrapped else content)
        path.chmod(0o600)
        os.chown(path, owner, -1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("owner", type=int)
    parser.add_argument("marked", type=Path, help="the file that gets a marker")
    parser.add_argument("members", nargs="*", metavar="KIND:PATH[:KEPT_NAME]")
    parser.add_argument("--version", type=int, default=2)
    parser.add_argument("--made-depth", type=int, default=0)
    parser.add_argument("--backup", type=Path, help="say that this is each member's new backup")
    parser.add_argument("--record", type=Path, help="lead to this record, and write none")
    arguments = parser.parse_args()
    marked, owner = arguments.marked, arguments.owner

    if arguments.record:
        form = Format(2, arguments.record.parent)
        record = b64decode(arguments.record.read_bytes().split()[2])
        digits = arguments.record.name[-17:-1]
    else:
        form = Format(arguments.version, marked.parent)
        record = b"safewrite set\n\0\0" + numbers(form.version, NEEDS_COMMIT, 0)
        for text in arguments.members:
            record += form.member(text, arguments.made_depth, arguments.backup)
        digits = stem(marked.name) if form.version > 1 else hashlib.sha256(record).hexdigest()[:32]
        if form.version > 1:
            record = sealed(record)
            form.leave(form.home / f".safewrite-pending-{digits}~", b"", owner)
        form.leave(form.home / f".safewrite-record-{digits}{form.tilde}", record, owner)

    marker = b"safewrite mark\n\0" + numbers(form.version)
    marker += string(hashlib.sha256(record).hexdigest()) + form.directory(form.home, marked.parent)
    if form.version > 1:
        marker += string(digits) + numbers(0, 0, 0)
    name = f".safewrite-{stem(marked.name)}-set{form.tilde}"
    form.leave(marked.with_name(name), sealed(marker), owner)


if __name__ == "__main__":
    main()
