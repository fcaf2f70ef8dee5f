"""Files named by their SHA-256, in a folder or a bucket. They never change, so a copy is as good as the original."""

import os
import re
import secrets
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from wild_shared.files import sync_folder

T = TypeVar("T")
R = TypeVar("R")
_DIGEST = re.compile(r"/[0-9a-f]{2}/([0-9a-f]{64})[^/]*$")
_CAUSE = re.compile(r"(?<=<Code>)\w+|(?<=status code: )\d+ [\w ]+$|\w[\w ]* \(os error \d+\)")


class StoreError(OSError):
    """The store failed. The text names neither its address nor its keys, so anyone may be shown it."""


class Draft(NamedTuple):
    """A local file on its way into a store. It may be a symbolic link to footage that is used in place."""

    path: Path
    digest: str


@contextmanager
def asking() -> Iterator[None]:
    """Around each use of the library, whose own errors quote requests and replies."""
    try:
        yield
    except (BaseError, OSError) as error:
        if not isinstance(error, BaseError) and (error.errno or isinstance(error, StoreError)):
            raise
        cause = found[0] if (found := _CAUSE.search(str(error).partition("\n\n")[0])) else "no answer"
        if isinstance(error, FileNotFoundError) or cause == "NoSuchBucket":
            raise FileNotFoundError(f"the store lacks a file or its bucket ({cause}); tell its admin") from None
        raise StoreError(f"the store failed ({cause}); its admin can check its address, keys and space") from None


def listing(objects: LocalStore | S3Store, prefix: str) -> Iterator[tuple[str, int, float]]:
    """The key, size and date of each object below `prefix`."""
    with suppress(FileNotFoundError), asking():
        for page in objects.list(prefix, chunk_size=1000):
            yield from ((item["path"], item["size"], item["last_modified"].timestamp()) for item in page)


def together(work: Callable[[T], R], items: Iterable[T], at_once: int = 16) -> list[R]:
    """Waits for a network or a disk overlap, and a disk flushes once for all that wait."""
    if len(listed := list(items)) < 2:
        return [work(item) for item in listed]
    step = max(1, len(listed) // (8 * at_once))
    with ThreadPoolExecutor(at_once) as threads:
        runs = threads.map(lambda at: [work(item) for item in listed[at : at + step]], range(0, len(listed), step))
        return [result for run in runs for result in run]


@contextmanager
def temporary(folder: Path) -> Iterator[Path]:
    """A name in `folder`. Whatever has it when the block ends is removed."""
    path = folder / secrets.token_hex(12)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


class Store(ABC):
    """A file comes in by `send`, which may be slow, and then `place`, which is quick. Failures are OSErrors."""

    def __init__(self, objects: LocalStore | S3Store, name: str) -> None:
        self._objects, self._name = objects, name

    @abstractmethod
    def send(self, draft: Draft) -> None:
        """Make the content durable."""

    def lost(self, drafts: Sequence[Draft]) -> list[Draft]:
        """Those that were removed since they were sent."""
        return []

    @abstractmethod
    def place(self, drafts: Sequence[Draft]) -> None:
        """Take the local files over."""

    def adopt(self, path: Path, digest: str) -> None:
        self.send(Draft(path, digest))
        self.place([Draft(path, digest)])

    @abstractmethod
    def has(self, digest: str) -> bool: ...

    @abstractmethod
    def path(self, digest: str) -> Path:
        """Where the file can be opened on this machine, for the next few seconds at least."""

    def pinned(self, digest: str) -> AbstractContextManager[Path]:
        """Its `path`, for as long as the block lasts."""
        return nullcontext(self.path(digest))

    def read(self, digest: str) -> bytes:
        return self.path(digest).read_bytes()

    def at_hand(self, digest: str) -> bool:
        """Whether its `path` costs no download."""
        return True

    def excerpt(self, digest: str, start: int, stop: int) -> memoryview:
        """Some of the file's bytes, unchecked."""
        with asking():
            return memoryview(self._objects.get_range(self._key(digest), start=start, end=stop))

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """For work that reads a small file or two: several at once where that saves waiting."""
        return [work(item) for item in items]

    @abstractmethod
    def copy(self, digest: str, target: Path) -> None:
        """To a path that does not exist yet. A link is copied as a link."""

    def signed_link(self, digest: str) -> str | None:
        """An address from which anyone can download the file for a short while, if the store has such."""
        return None

    def remove(self, *digests: str) -> None:
        for digest in digests:
            with suppress(FileNotFoundError), asking():
                self._objects.delete(self._key(digest))

    def __iter__(self) -> Iterator[str]:
        return (found[1] for key, _, _ in listing(self._objects, self._name) if (found := _DIGEST.search(key)))

    def _key(self, digest: str) -> str:
        return f"{self._name}/{digest[:2]}/{digest}"


class FolderStore(Store):
    """The library flushes nothing to disk and would copy each file, so files come in by renaming."""

    def __init__(self, folder: Path) -> None:
        with asking():
            super().__init__(LocalStore(folder.parent), folder.name)
        self._folder = folder

    def send(self, draft: Draft) -> None:
        if not draft.path.is_symlink():
            with draft.path.open("r+b") as file:
                os.fsync(file.fileno())

    def place(self, drafts: Sequence[Draft]) -> None:
        changed = set()
        for draft in drafts:
            target = self.path(draft.digest)
            if not target.parent.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                sync_folder(self._folder)
                sync_folder(self._folder.parent)
            draft.path.replace(target)
            changed.add(target.parent)
        for folder in changed:
            sync_folder(folder)

    def has(self, digest: str) -> bool:
        return os.path.lexists(self.path(digest))

    def path(self, digest: str) -> Path:
        return self._folder / digest[:2] / digest

    def copy(self, digest: str, target: Path) -> None:
        shutil.copyfile(self.path(digest), target, follow_symlinks=False)
