"""Time, and what programs have spent."""

import os
import resource
import time
from collections.abc import Callable
from pathlib import Path


def wait(is_done: Callable[[], object], most: float = 1800) -> float:
    """Waits for `most` seconds at most, and returns how long it has waited."""
    started = time.monotonic()
    while not is_done() and time.monotonic() - started < most:
        time.sleep(0.002)
    return time.monotonic() - started


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """How long a call takes."""
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def children_cpu_seconds() -> float:
    """The CPU time of all the commands that this driver has run to their end."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def command_cpu_seconds(run: Callable[..., object], *arguments: object) -> float:
    """The CPU time of the commands that a call runs."""
    before = children_cpu_seconds()
    run(*arguments)
    return children_cpu_seconds() - before


def percentile(values: list[float], rank: int) -> float:
    return sorted(values)[len(values) * rank // 100]


def processes(names: list[str]) -> list[Path]:
    """The /proc folders of the named programs in this network namespace."""
    here, found = os.readlink("/proc/self/ns/net"), []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "comm").read_text().strip() in names and os.readlink(folder / "ns/net") == here:
                found.append(folder)
        except OSError:
            continue  # it ended meanwhile
    if not found:
        raise SystemExit(f"no process is named {' or '.join(names)}")
    return found


def cpu_seconds(folders: list[Path]) -> float:
    fields = [(folder / "stat").read_text().rpartition(")")[2].split() for folder in folders]
    return sum(int(row[11]) + int(row[12]) for row in fields) / os.sysconf("SC_CLK_TCK")


def memory_mib(folders: list[Path]) -> int:
    lines = [line for folder in folders for line in (folder / "smaps_rollup").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) // 1024
