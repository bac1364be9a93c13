"""An index of many classes, and the parts into which `mailweir eval` and `mailweir tune` deal rows."""

from pathlib import Path

MAILWEIR = str(Path(__file__).parent.parent / "target/release/mailweir")


def entries(index: Path) -> list[tuple[str, Path]]:
    lines = [line.split(" ", 1) for line in index.read_text().splitlines()]
    return [(label, index.parent.resolve() / path) for label, path in lines]


def by_class(labels: list[str]) -> list[int]:
    return sorted(range(len(labels)), key=labels.__getitem__)


def folds_of(labels: list[str], folds: int) -> list[set[int]]:
    return [set(by_class(labels)[fold::folds]) for fold in range(folds)]


def sample_of(labels: list[str], size: int) -> list[int]:
    order = by_class(labels)
    return sorted(order[step * len(order) // size] for step in range(size))
