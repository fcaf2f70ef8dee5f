"""A store in an S3-compatible bucket."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO

import obstore
from obstore.store import S3Store

from wild_server.storage.address import BucketAddress
from wild_server.storage.cache import Cache
from wild_server.storage.store import Draft, R, Store, StoreError, T, asking, temporary, together
from wild_server.storage.turns import Turns
from wild_shared.files import file_sha256
from wild_shared.protocol.links import LINK_S

_PART_BYTES = 32 << 20
"""A slice goes in one request."""
_MOST_PARTS = 10_000
"""S3's limit for one object."""
_IN_PLACE = ".link"
"""A bucket has no symbolic links. An object whose key has this ending holds the path that one would."""


def connect(address: BucketAddress, endpoint: str, *, checked: bool = True) -> S3Store:
    """Given both keys, the library looks for no others. It would obey AWS_* variables, so it is shown none.

    Unless `checked`, the store is given no hash of what it is sent.
    """
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.upper().startswith("AWS_")}
    try:
        return S3Store(
            address.bucket,
            prefix=address.prefix or None,
            endpoint=endpoint,
            region=address.region,
            access_key_id=address.access_key,
            secret_access_key=address.secret_key,
            unsigned_payload=not checked,
            client_options={"allow_http": True, "connect_timeout": "3s", "read_timeout": "60s", "timeout": "1day"},
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
        )
    finally:
        os.environ.update(hidden)


def upload(bucket: S3Store, key: str, path: Path) -> None:
    with asking(), path.open("rb") as file:
        part = max(_PART_BYTES, path.stat().st_size // _MOST_PARTS + 1)
        bucket.put(key, file, chunk_size=part, max_concurrency=3)


def download(bucket: S3Store, key: str, file: BinaryIO) -> None:
    with asking():
        file.writelines(bucket.get(key).stream(min_chunk_size=1 << 20))


class BucketStore(Store):
    """`public` is the same bucket as volunteers reach it. It only signs, and is never asked anything."""

    def __init__(self, bucket: S3Store, public: S3Store | None, name: str, cache: Cache, scratch: Path) -> None:
        super().__init__(bucket, name)
        self._bucket, self._public, self._cache, self._scratch = bucket, public, cache, scratch
        self._fetching = Turns()

    def send(self, draft: Draft) -> None:
        if draft.path.is_symlink():
            with asking():
                self._bucket.put(self._key(draft.digest) + _IN_PLACE, os.fsencode(draft.path.readlink()))
        else:
            upload(self._bucket, self._key(draft.digest), draft.path)

    def lost(self, drafts: Sequence[Draft]) -> list[Draft]:
        found = together(self.has, (draft.digest for draft in drafts))
        return [draft for draft, there in zip(drafts, found, strict=True) if not there]

    def place(self, drafts: Sequence[Draft]) -> None:
        for draft in drafts:
            self._cache.add(draft.path, draft.digest)

    def has(self, digest: str) -> bool:
        return self._exists(self._key(digest)) or self._exists(self._key(digest) + _IN_PLACE)

    def path(self, digest: str) -> Path:
        with self._fetching.of(digest):
            if path := self._cache.find(digest):
                return path
            with temporary(self._scratch) as draft:
                self.copy(digest, draft)
                if not draft.is_symlink() and file_sha256(draft) != digest:
                    raise StoreError(f"the stored file {digest} is damaged; its admin can replace it from a backup")
                return self._cache.add(draft, digest)

    @contextmanager
    def pinned(self, digest: str) -> Iterator[Path]:
        with self._cache.pinning(digest):
            yield self.path(digest)

    def at_hand(self, digest: str) -> bool:
        return self._cache.find(digest) is not None

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return together(work, items)

    def copy(self, digest: str, target: Path) -> None:
        try:
            with target.open("xb") as file:
                download(self._bucket, self._key(digest), file)
        except FileNotFoundError:
            target.unlink()
            with asking():
                footage = bytes(self._bucket.get(self._key(digest) + _IN_PLACE).bytes())
            target.symlink_to(os.fsdecode(footage))

    def signed_link(self, digest: str) -> str | None:
        if self._public is None or not self._exists(self._key(digest)):
            return None
        return obstore.sign(self._public, "GET", self._key(digest), timedelta(seconds=LINK_S))

    def remove(self, *digests: str) -> None:
        for digest in digests:
            self._cache.drop(digest)
        with asking():
            self._bucket.delete([self._key(digest) + ending for digest in digests for ending in ("", _IN_PLACE)])

    def _exists(self, key: str) -> bool:
        with suppress(FileNotFoundError), asking():
            return bool(self._bucket.head(key))
        return False
