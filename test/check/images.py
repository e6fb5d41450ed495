"""Random trees inside a small root file system, with programs, scripts and listening sockets."""

import os
import re
import shutil
import socket
import stat
import struct
import subprocess
from functools import cache
from pathlib import Path
from random import Random

from trees import Node, Tree

# Uid 4103 owns files, but has no account.
PASSWD = """\
root:x:0:0::/:/bin/sh
ann:x:4101:4101::/:/bin/sh
ben:x:4102:4102::/:/bin/sh
cat:x:4104:4201::/:/bin/sh
dan:x:4105:4105::/:/bin/sh
"""
GROUP = "root:x:0:dan\nann:x:4101:cat\nben:x:4102:\nteam:x:4200:ben,cat\ncrew:x:4201:\n"
PT_INTERP = 3
# An interpreter that is itself a script opens the scripts that it is given.
BODY = b'for script; do : <"$script"; done\n'


@cache
def shell_files() -> list[str]:
    """The shell's libraries, with its loader last."""
    return re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", "/bin/sh"], text=True))


def make_image(root: str) -> None:
    for path in "/bin/sh", *shell_files():
        os.makedirs(root + os.path.dirname(path), exist_ok=True)
        shutil.copy(path, root + path)
    os.mkdir(f"{root}/etc")
    Path(root, "etc/passwd").write_text(PASSWD, encoding="ascii")
    Path(root, "etc/group").write_text(GROUP, encoding="ascii")


def shell_with_loader(loader: str) -> bytes:
    """A copy of the shell, a 64-bit ELF program, that names another interpreter."""
    program = bytearray(Path("/bin/sh").read_bytes())
    (table,) = struct.unpack_from("Q", program, 32)
    size, count = struct.unpack_from("HH", program, 54)
    for entry in range(table, table + size * count, size):
        if struct.unpack_from("I", program, entry) == (PT_INTERP,):
            struct.pack_into("Q", program, entry + 8, len(program))
            struct.pack_into("Q", program, entry + 32, len(loader) + 1)
    return bytes(program) + loader.encode() + b"\0"


class Image(Tree):
    """With a `root`, its links and interpreters are spelt for a process that has that root."""

    def __init__(self, top: str, random: Random, root: str, owners_need_no_chmod: bool) -> None:
        self.root, self.owners_need_no_chmod = root, owners_need_no_chmod
        self.listeners: list[socket.socket] = []
        super().__init__(top, random)

    def __exit__(self, *details: object) -> None:
        for listener in self.listeners:
            listener.close()
        super().__exit__(*details)

    def inside(self, path: str) -> str:
        return path.removeprefix(self.root)

    def contains(self, path: str) -> bool:
        return bool(self.root) or super().contains(path)

    def add(self, parent: Node, name: str, kind: int, plain: bool, content: bytes = b"") -> Node:
        if kind == stat.S_IFLNK and self.root and content.startswith(b"/"):
            climb = self.random.choice(("", "", "/..", "../" * 12 + "."))
            content = (climb + self.inside(content.decode())).encode()
        node = super().add(parent, name, kind, plain, content)
        if self.owners_need_no_chmod:
            node.mode |= stat.S_IRWXU
            node.set_permissions()
        return node

    def add_program(self, name: str, content: bytes) -> str:
        parent = self.random.choice([self.top, *self.directories()[:6]])
        node = self.add(parent, name, stat.S_IFREG, True, content)
        if self.chance(0.75):
            node.mode |= 0o111
            node.set_permissions()
        return self.inside(node.path)

    def add_links(self) -> None:
        super().add_links()
        choice = self.random.choice
        # Not a link or a special file: that could be anything.
        others = [p for p, node in self.nodes.items() if node.kind in (stat.S_IFREG, stat.S_IFDIR)]
        wrong = [self.inside(choice(others) + end) for end in ("", "", "/absent")]

        loader = self.add_program("loader", Path(shell_files()[-1]).read_bytes())
        interpreters = ["/bin/sh"]
        for number in range(3):
            program = shell_with_loader(loader if self.chance(0.7) else choice(wrong))
            interpreters.append(self.add_program(f"shell{number}", program))
        for number in range(10):
            name = (
                choice(wrong) if self.chance(0.1) else choice(interpreters[-choice((1, 1, 20)) :])
            )
            start, end = choice(("#!", "#! \t")), choice((*"\n" * 12, " \n", "\r\n"))
            script = f"{start}{name}{end}".encode() + BODY
            interpreters.append(self.add_program(f"script{number}", script))

        for number in range(4):
            parent = choice(self.directories())
            self.listeners.append(socket.socket(socket.AF_UNIX))
            self.listeners[-1].bind(f"{parent.path}/listener{number}")
            self.listeners[-1].listen(1000)
            self.add(parent, f"listener{number}", stat.S_IFSOCK, True)
