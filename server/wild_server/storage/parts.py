"""What has arrived of unfinished uploads, kept where every coordinator process finds it."""

import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from obstore.store import S3Store

from wild_server.storage.bucket import download, upload
from wild_server.storage.cache import Cache
from wild_server.storage.store import asking, listing, temporary


class Parts:
    """Each upload is a file in the scratch folder, for processes that share one."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    def path(self, name: str) -> Path:
        """Where the file lies once it is whole."""
        return self._scratch / name

    def received(self, name: str) -> int:
        try:
            return self.path(name).stat().st_size
        except FileNotFoundError:
            return 0

    def room_for(self, offset: int, size: int) -> int:
        """The free disk that the rest of an upload needs."""
        return size - offset

    def add(self, name: str, offset: int, size: int, chunks: Iterable[bytes]) -> int:
        """Returns where the chunks ended. Those that came before an exception are kept."""
        with self.path(name).open("ab") as file:
            file.truncate(offset)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        return self.received(name)

    def discard(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)

    def expire(self, before: float) -> None:
        """Remove uploads that were given up, and whatever else a crash has left in the scratch folder."""
        for path in self._scratch.iterdir():
            with suppress(FileNotFoundError):
                if path.lstat().st_mtime < before:
                    path.unlink()


class _Piece(NamedTuple):
    start: int
    size: int
    key: str

    @property
    def copy(self) -> str:
        """Its name in the cache of the process that received it."""
        return self.key.rpartition("/")[2]


class BucketParts(Parts):
    """Each request but the last leaves a piece in the bucket, and the process that gets the last joins them.

    Pieces never change, so no lock is needed: two senders of one file send the same bytes.
    """

    def __init__(self, scratch: Path, bucket: S3Store, cache: Cache) -> None:
        super().__init__(scratch)
        self._bucket, self._cache = bucket, cache

    def received(self, name: str) -> int:
        end = 0
        for piece in self._pieces(name):
            if piece.start <= end:
                end = max(end, piece.start + piece.size)
        return end

    def room_for(self, offset: int, size: int) -> int:
        return size

    def add(self, name: str, offset: int, size: int, chunks: Iterable[bytes]) -> int:
        pieces = self._pieces(name)
        self._remove([piece for piece in pieces if piece.start >= offset])
        with temporary(self._scratch) as spool:
            spool.touch()
            try:
                with spool.open("wb") as file:
                    file.writelines(chunks)
            finally:
                if offset < (end := offset + spool.stat().st_size) < size:
                    piece = _Piece(offset, end - offset, f"parts/{name}/{offset}-{secrets.token_hex(12)}")
                    upload(self._bucket, piece.key, spool)
                    self._cache.add(spool, piece.copy)
            if end == size:
                self._join([piece for piece in pieces if piece.start < offset], offset, spool, self.path(name))
        return end

    def discard(self, name: str) -> None:
        super().discard(name)
        self._remove(self._pieces(name))

    def expire(self, before: float) -> None:
        super().expire(before)
        latest: dict[str, float] = {}
        for key, _, date in listing(self._bucket, "parts"):
            name = key.split("/")[1]
            latest[name] = max(date, latest.get(name, date))
        for name, date in latest.items():
            if date < before:
                self.discard(name)

    def _pieces(self, name: str) -> list[_Piece]:
        found = listing(self._bucket, f"parts/{name}")
        return sorted(_Piece(int(key.rpartition("/")[2].partition("-")[0]), size, key) for key, size, _ in found)

    def _join(self, pieces: list[_Piece], offset: int, last: Path, whole: Path) -> None:
        if not offset:
            last.replace(whole)
            return
        with temporary(self._scratch) as draft:
            with draft.open("wb") as file:
                for piece in pieces:
                    if piece.start > file.seek(0, os.SEEK_END):
                        break
                    file.seek(piece.start)
                    if copy := self._cache.find(piece.copy):
                        _append(copy, file)
                    else:
                        download(self._bucket, piece.key, file)
                if file.seek(0, os.SEEK_END) < offset:
                    raise FileNotFoundError("another request has begun the upload again; ask how much there is")
                file.truncate(file.seek(offset))
                _append(last, file)
            draft.replace(whole)

    def _remove(self, pieces: list[_Piece]) -> None:
        for piece in pieces:
            self._cache.drop(piece.copy)
        with asking():
            self._bucket.delete([piece.key for piece in pieces])


def _append(source: Path, file: BinaryIO) -> None:
    with source.open("rb") as content:
        shutil.copyfileobj(content, file, 1 << 20)
