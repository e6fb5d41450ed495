"""type_in.py bash|zsh STARTUP_FILE tab|list LINE

Types LINE into an interactive shell on a terminal. `tab` presses Tab and prints what the line has
become; `list` asks for the candidates and prints those shown, one a line.
"""

import os
import pty
import re
import shlex
import signal
import sys
import termios

PROMPT = "ready>"
SHOW_LINE = "\x14"
DEADLINE_SECONDS = 60

COMMANDS = {"bash": ["bash", "--norc", "--noprofile"], "zsh": ["zsh", "-f"]}
LIST_KEYS = {"bash": "\x1b?", "zsh": "\x1b\x04"}
SET_UP = {
    "bash": r"""bind 'set page-completions off'; bind 'set completion-query-items 0';
        bind -x '"\C-t": printf "\n<%s>%s<end>\n" line "$READLINE_LINE"'""",
    "zsh": r"""unsetopt always_last_prompt auto_list; LISTMAX=1000; bindkey -e;
        zstyle ':completion:*' verbose no;
        show() { printf "\n<%s>%s<end>\n" line "$BUFFER" }; zle -N show; bindkey '^T' show""",
}


def read_until(terminal: int, pattern: str) -> re.Match[str]:
    screen = ""
    while not (match := re.search(pattern, screen, re.DOTALL)):
        screen += os.read(terminal, 65536).decode(errors="replace")
    return match


def main(shell: str, startup: str, action: str, line: str) -> None:
    signal.alarm(DEADLINE_SECONDS)
    pid, terminal = pty.fork()
    if pid == 0:
        termios.tcsetwinsize(0, (200, 500))
        settings = {"TERM": "dumb", "PS1": PROMPT, "INPUTRC": "/dev/null"}
        os.execvpe(shell, COMMANDS[shell], os.environ | settings)

    read_until(terminal, PROMPT)
    set_up = " ".join(SET_UP[shell].split())
    os.write(terminal, f"{set_up}; . {shlex.quote(startup)}; echo $((6 * 7))-done\n".encode())
    read_until(terminal, f"42-done.*{PROMPT}")

    key = "\t" if action == "tab" else LIST_KEYS[shell]
    os.write(terminal, (line + key + SHOW_LINE).encode())
    screen, result = read_until(terminal, "(.*)<line>(.*)<end>").groups()
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)

    if action == "tab":
        print(result)
        return
    for row in re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\a", "", screen).split("\n")[1:]:
        if PROMPT not in row:
            print(*row.split(), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
