"""One deployment: everything that the coordinator's functions work on."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from sqlalchemy import Connection

from wild_server.footage.sandbox import Sandbox
from wild_server.news import News
from wild_server.storage.database import Database
from wild_server.storage.store import FolderStore, Store

DATABASE_FILE = "wildgrid.db"


class Site:
    """Open with `with Site(folder) as site`. A simulation passes its own clock and seeded dice."""

    def __init__(
        self,
        folder: Path,
        database_url: str | None = None,
        *,
        clock: Callable[[], float] = time.time,
        dice: random.Random | None = None,
    ) -> None:
        self.folder = folder.absolute()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.scratch = self.folder / "scratch"
        """Unfinished files, on the same disk as the stores."""
        self.scratch.mkdir(exist_ok=True)
        self.database = Database(database_url or self.folder / DATABASE_FILE, self.folder)
        self.database.upgrade()
        self.files: Store = FolderStore(self.folder / "files")
        self.slices: Store = FolderStore(self.folder / "slices")
        """A cache: a slice that is missing is cut again."""
        self.sandbox = Sandbox()
        self.archives: list[Path] = []
        """Folders, with their links resolved, whose footage researchers may use in place."""
        self.news = News()
        self.now = clock
        self.dice = dice or random.SystemRandom()

    @contextmanager
    def announcing(self) -> Iterator[Connection]:
        """A write transaction after which waiting requests look again."""
        with self.database.write() as db:
            yield db
        self.news.notify()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.sandbox.close()
        self.database.close()
