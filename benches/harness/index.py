"""An index of labelled files, and the parts into which `mailweir eval` and `mailweir tune` deal rows."""

from pathlib import Path


def entries(index: Path) -> list[tuple[str, Path]]:
    lines = [line.split(" ", 1) for line in index.read_text().splitlines()]
    return [(label, index.parent.resolve() / path) for label, path in lines]


def read_index(index: Path) -> list[tuple[Path, bool]]:
    """Each message's file, and whether it is spam."""
    return [(path, label == "spam") for label, path in entries(index)]


def read_mail(index: Path) -> list[tuple[bytes, bool]]:
    """Each message, and whether it is spam."""
    return [(path.read_bytes(), spam) for path, spam in read_index(index)]


def by_class(labels: list[str]) -> list[int]:
    return sorted(range(len(labels)), key=labels.__getitem__)


def folds_of(labels: list[str], folds: int) -> list[set[int]]:
    return [set(by_class(labels)[fold::folds]) for fold in range(folds)]


def sample_of(labels: list[str], size: int) -> list[int]:
    order = by_class(labels)
    return sorted(order[step * len(order) // size] for step in range(size))
