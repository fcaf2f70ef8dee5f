"""The two places for a deployment's files: its data folder, or a bucket. Both have the same layout."""

from contextlib import suppress
from pathlib import Path
from typing import Protocol

from wild_server.storage.address import BucketAddress
from wild_server.storage.bucket import BucketStore, connect
from wild_server.storage.cache import Cache
from wild_server.storage.parts import BucketParts, Parts
from wild_server.storage.store import FolderStore, Store, asking
from wild_shared.files import sync_folder, write_file

_MARK = "files/deployment"


class Place(Protocol):
    name: str
    files: Store
    slices: Store
    """A slice that is missing is cut again."""
    parts: Parts

    def read_mark(self) -> str | None:
        """Which deployment the files belong to."""

    def write_mark(self, mark: str) -> None: ...

    def tidy(self, before: float) -> None:
        """Remove unfinished files from before that time, and idle copies."""


class FolderPlace(Place):
    def __init__(self, folder: Path) -> None:
        self.name, self._mark = str(folder), folder / _MARK
        self.parts = Parts(scratch_of(folder))
        self.files, self.slices = FolderStore(folder / "files"), FolderStore(folder / "slices")

    def read_mark(self) -> str | None:
        return self._mark.read_text("ascii", "replace") if self._mark.exists() else None

    def write_mark(self, mark: str) -> None:
        write_file(self._mark, mark.encode(), durable=True)
        sync_folder(self._mark.parents[1])

    def tidy(self, before: float) -> None:
        self.parts.expire(before)


class BucketPlace(Place):
    def __init__(self, folder: Path, address: BucketAddress, cache_bytes: float, shared: bool) -> None:
        self.name, self._bucket = address.url, connect(address, address.endpoint)
        scratch, self._cache = scratch_of(folder), Cache(folder / "cache", cache_bytes)
        public = connect(address, address.public_endpoint) if address.public_endpoint else None
        self.files = BucketStore(self._bucket, public, "files", self._cache, scratch)
        unchecked = connect(address, address.endpoint, checked=False)  # each reader of a slice checks it
        linked = BucketStore(unchecked, public, "slices", self._cache, scratch)
        self.slices = linked if public else FolderStore(folder / "slices")  # cutting is cheaper than a round trip
        self.parts = BucketParts(scratch, self._bucket, self._cache) if shared else Parts(scratch)

    def read_mark(self) -> str | None:
        with suppress(FileNotFoundError), asking():
            return bytes(self._bucket.get(_MARK).bytes()).decode("ascii", "replace")
        return None

    def write_mark(self, mark: str) -> None:
        with asking():
            self._bucket.put(_MARK, mark.encode())

    def tidy(self, before: float) -> None:
        self._cache.trim()
        self.parts.expire(before)


def open_place(folder: Path, address: BucketAddress | None, cache_bytes: float = 0, *, shared: bool = False) -> Place:
    """`shared` says that coordinators on other machines may use it too."""
    return BucketPlace(folder, address, cache_bytes, shared) if address else FolderPlace(folder)


def scratch_of(folder: Path) -> Path:
    """For unfinished files, on the same disk as the stores. It is made, with the data folder, if need be."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / "scratch").mkdir(exist_ok=True)
    return folder / "scratch"
