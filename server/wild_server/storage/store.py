"""Content-addressed files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from wild_shared.files import sync_folder


class Store(Protocol):
    """Files named by their SHA-256. They never change, so a copy is as good as the original."""

    def adopt(self, draft: Path, digest: str) -> None:
        """Take over a local file that is already flushed to disk."""

    def path(self, digest: str) -> Path:
        """Where the file can be read on this machine."""

    def has(self, digest: str) -> bool: ...

    def remove(self, digest: str) -> None: ...

    def __iter__(self) -> Iterator[str]: ...


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def adopt(self, draft: Path, digest: str) -> None:
        target = self.path(digest)
        if not target.parent.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            sync_folder(self._folder)
            sync_folder(self._folder.parent)
        draft.replace(target)
        sync_folder(target.parent)

    def path(self, digest: str) -> Path:
        return self._folder / digest[:2] / digest

    def has(self, digest: str) -> bool:
        return self.path(digest).exists()

    def remove(self, digest: str) -> None:
        self.path(digest).unlink(missing_ok=True)

    def __iter__(self) -> Iterator[str]:
        return (path.name for path in self._folder.glob(f"??/{'?' * 64}"))
