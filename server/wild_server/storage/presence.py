"""Who has a data folder open. The locks end with their processes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from wild_shared.errors import InputError


@contextmanager
def _entrance(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        held = FileLock(folder / "moving.lock").acquire(timeout=5)
    except Timeout:
        raise InputError(f"{folder} is being moved; wait for `wild-server move` to end") from None
    with held:
        yield


@contextmanager
def present(folder: Path) -> Iterator[None]:
    with _entrance(folder):
        for number in count():
            with suppress(Timeout):
                seat = FileLock(folder / f"open-{number}.lock").acquire(blocking=False)
                break
    with seat:
        yield


@contextmanager
def alone(folder: Path) -> Iterator[None]:
    """Keep every other command out."""
    with _entrance(folder):
        for path in folder.glob("open-*.lock"):
            try:
                with FileLock(path, blocking=False):
                    pass
            except Timeout:
                raise InputError(f"a coordinator or another command is using {folder}; stop it first") from None
        yield
