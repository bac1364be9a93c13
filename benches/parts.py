"""The parts into which `mailweir eval` and `mailweir tune` deal rows, for peers to be measured on."""

from pathlib import Path

MAILWEIR = str(Path(__file__).parent.parent / "target/release/mailweir")


def by_class(labels: list[str]) -> list[int]:
    return sorted(range(len(labels)), key=labels.__getitem__)


def folds_of(labels: list[str], folds: int) -> list[set[int]]:
    return [set(by_class(labels)[fold::folds]) for fold in range(folds)]


def sample_of(labels: list[str], size: int) -> list[int]:
    order = by_class(labels)
    return sorted(order[step * len(order) // size] for step in range(size))
