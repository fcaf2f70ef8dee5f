"""One deployment: everything that the coordinator's functions work on."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from sqlalchemy import Connection

from wild_server.footage.sandbox import Sandbox
from wild_server.news import News
from wild_server.storage.address import BucketAddress
from wild_server.storage.database import Database
from wild_server.storage.pairing import pair, require_live
from wild_server.storage.places import Place, open_place, scratch_of
from wild_server.storage.store import Store
from wild_shared.errors import InputError

DATABASE_FILE = "wildgrid.db"
ELSEWHERE_FILE = "database-is-elsewhere"
"""Left in a data folder that has been used with a database URL."""


class Site:
    """Open with `with Site(folder) as site`. A simulation passes its own clock and seeded dice."""

    def __init__(
        self,
        folder: Path,
        database_url: str | None = None,
        *,
        storage: BucketAddress | None = None,
        cache_bytes: float = 1e9,
        clock: Callable[[], float] = time.time,
        dice: random.Random | None = None,
    ) -> None:
        self.folder = folder.absolute()
        self.scratch = scratch_of(self.folder)
        self._storage, self._cache_bytes = storage, cache_bytes
        if not (database_url or (self.folder / DATABASE_FILE).exists()) and (self.folder / ELSEWHERE_FILE).exists():
            raise InputError(f"the database of {self.folder} is not in it; give the --database that `serve` was given")
        self.database = Database(database_url or self.folder / DATABASE_FILE, self.folder)
        self.database.upgrade()
        try:
            require_live(self.database)
        except InputError:
            self.database.close()
            raise
        if database_url:
            (self.folder / ELSEWHERE_FILE).touch()
        self.sandbox = Sandbox()
        self.archives: list[Path] = []
        """Folders, with their links resolved, whose footage researchers may use in place."""
        self.news = News()
        self.now = clock
        self.dice = dice or random.SystemRandom()

    @cached_property
    def place(self) -> Place:
        """Checked when first used, since managing accounts needs no files. Raises InputError if it is the wrong one."""
        place = open_place(self.folder, self._storage, self._cache_bytes, shared=not self.database.is_sqlite)
        pair(self.database, place)
        return place

    @property
    def files(self) -> Store:
        return self.place.files

    @property
    def slices(self) -> Store:
        return self.place.slices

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
