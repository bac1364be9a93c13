"""What running programs have spent, from /proc."""

import os
from pathlib import Path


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
