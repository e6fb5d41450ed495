"""How many failing producers are caught, by how long they live, and what sound ones cost."""

import subprocess
import time

from harness import heading, milliseconds, row

ROUNDS, EXIT_REJECTED = 1000, 4
FAILING = {
    "`cat` of a file and a missing one": "cat data missing",
    "the same, through `gzip`": "cat data missing | gzip",
    "a script that fails after 10 ms": "sh -c 'cat data; sleep 0.01; exit 18'",
    "Python that raises an exception": "python3 -c 'print(1); 1 / 0'",
}
SOUND = "cat data", "cat data | gzip", "yes | head -n 3", "trap '' PIPE; yes | cat | head -n 3"


def refuses(producer: str) -> bool:
    script = f"{producer} | safewrite --no-sync f"
    run = subprocess.run(["bash", "-c", script], stderr=subprocess.DEVNULL, check=False)
    return run.returncode == EXIT_REJECTED


def seconds_for(producer: str) -> float:
    start = time.perf_counter()
    if refuses(producer):
        raise SystemExit(f"a sound pipeline was refused: {producer}")
    return time.perf_counter() - start


def caught_failures() -> None:
    subprocess.run("seq 1000 >data", shell=True, check=True)
    heading("a producer that fails", "share that is caught")
    for work, producer in FAILING.items():
        row(work, f"{sum(refuses(producer) for _ in range(ROUNDS)) / ROUNDS:.0%}")
    slowest = max(seconds_for(producer) for producer in SOUND for _ in range(ROUNDS))
    heading("work", "ms of the slowest")
    row(f"{ROUNDS * len(SOUND):,} pipelines that succeed or are cut short", milliseconds(slowest))
