"""Runs that wait for a lock."""

import fcntl
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import Contest, heading, row

QUEUED, IDLE, IDLE_SECONDS = 2048, 256, 3
COUNT = ("awk", "{ print $1 + 1 }")
FILTER = ("safewrite", "--quiet", "--lock-timeout=600", "--filter", "f", "--", *COUNT)
BY_HAND = ("flock", "lock", "sh", "-c", '"$@" <f >t && sync t && mv t f && sync .', "sh", *COUNT)


def waiting() -> int:
    with open("/proc/locks", encoding="ascii") as locks:
        return sum("->" in line for line in locks)


@contextmanager
def queue(words: Sequence[str], held: str, count: int) -> Iterator[list[int]]:
    """Yields the pids once all wait behind a lock on `held`. Leaving lets them all through."""
    Path("f").write_text("0\n")
    with open(held, "a", encoding="ascii") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before = waiting()
        runs = [subprocess.Popen(words, stdin=subprocess.DEVNULL) for _ in range(count)]
        while waiting() < before + count and runs[-1].poll() is None:
            time.sleep(0.2)
        yield [run.pid for run in runs]
    if any([run.wait() for run in runs]) or Path("f").read_text() != f"{count}\n":
        raise SystemExit(f"an update was lost, or failed: {' '.join(words)}")


@dataclass(frozen=True)
class Queue:
    label: str
    words: Sequence[str]
    held: str

    def seconds(self) -> float:
        with queue(self.words, self.held, QUEUED):
            start = time.perf_counter()
        return time.perf_counter() - start


def queued_filters(_scale: int, _rounds: int) -> Iterator[Contest]:
    by_hand = Queue("`flock` on a side file, `sync`, `mv`, `sync`", BY_HAND, "lock")
    work = f"{QUEUED:,} filters queued behind a held lock"
    yield Contest(work, Queue("safewrite", FILTER, "f"), [by_hand], 1, warm_ups=0)


def processor_seconds(pids: Sequence[int]) -> float:
    threads = (task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir())
    return sum(int((task / "schedstat").read_text().split()[0]) for task in threads) / 1e9


def idle_waiters() -> None:
    with queue(FILTER, "f", IDLE) as pids:
        before = processor_seconds(pids)
        time.sleep(IDLE_SECONDS)
        used = processor_seconds(pids) - before
    heading("work", "share of one core")
    row(f"{IDLE} runs that wait for a lock", f"{used / IDLE_SECONDS:.2%}")
