"""Paths as people and other tools write them in tables, on any system."""

from collections.abc import Iterator
from unicodedata import normalize

Parts = tuple[str, ...]


def path_parts(path: str) -> Parts:
    """Alike whichever slashes and whichever form of accented letters it has."""
    return tuple([part for part in normalize("NFC", path).replace("\\", "/").split("/") if part not in ("", ".")])


def tails(parts: Parts) -> Iterator[Parts]:
    """Each end by which a path may be named, the longest first."""
    return (parts[start:] for start in range(len(parts)))
