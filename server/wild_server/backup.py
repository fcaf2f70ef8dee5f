"""Copying a deployment while it serves, and restoring the copy. A backup is an SQLite file and a folder of files."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from wild_server.site import DATABASE_FILE, ELSEWHERE_FILE, Site
from wild_server.storage.address import BucketAddress
from wild_server.storage.catalogue import removal_lock
from wild_server.storage.copying import copy_files, copy_tables, fill_place, require_empty, require_whole
from wild_server.storage.database import Database
from wild_server.storage.pairing import mark_as_its_own, pair, unpair
from wild_server.storage.places import open_place, scratch_of
from wild_server.storage.store import FolderStore
from wild_shared.errors import InputError
from wild_shared.files import sync_folder

SNAPSHOT = "snapshot.db"
"""Not DATABASE_FILE, so that a backup is never served by mistake."""
_SCRATCH = ".copying-"


def back_up(site: Site, target: Path) -> int:
    """Into a new folder, or an earlier backup, of which only the difference is written. Returns the file count."""
    if target.exists() and not {path.name for path in target.iterdir() if path.name[0] != "."} <= {SNAPSHOT, "files"}:
        raise InputError(f"{target} holds other things; name an empty folder or an earlier backup")
    source = site.files
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    copies = FolderStore(target / "files")
    with removal_lock(site):
        for left in target.glob(f"{_SCRATCH}*"):
            shutil.rmtree(left)
        with TemporaryDirectory(prefix=_SCRATCH, dir=target) as scratch:
            _snapshot(site.database, draft := Path(scratch, SNAPSHOT))
            if (target / SNAPSHOT).exists() and not _continues(draft, target / SNAPSHOT):
                raise InputError(f"{target} is a backup of another deployment, or a later one; name a new folder")
            sizes = _listed_files(draft)
            copies.remove(*(digest for digest in copies if _is_torn(copies.path(digest), sizes.get(digest))))
            faults = copy_files(sizes.keys(), source, copies, Path(scratch))
            _put_in_place(draft, target / SNAPSHOT)
        copies.remove(*set(copies) - sizes.keys())
    require_whole(faults, "the rest is backed up")
    return len(sizes)


def restore(source: Path, folder: Path, database_url: str | None = None, storage: BucketAddress | None = None) -> int:
    """As a new deployment, which shares nothing with the old. Every file is checked. Returns the file count."""
    if not (source / SNAPSHOT).is_file():
        raise InputError(f"{source} is not a finished backup; make one with `wild-server backup`")
    if any(folder.glob(f"{DATABASE_FILE}*")):
        raise InputError(f"{folder} already holds a coordinator's data; restore into a new folder")
    folder = folder.absolute()
    place = open_place(folder, storage)
    with TemporaryDirectory(dir=folder) as scratch:
        shutil.copyfile(source / SNAPSHOT, draft := Path(scratch, SNAPSHOT))
        digests = _listed_files(draft).keys()
        with closing(Database(draft, Path(scratch))) as snapshot:
            snapshot.upgrade()
            unpair(snapshot)
        with closing(Database(database_url or folder / DATABASE_FILE, folder)) as target:
            if database_url:
                target.upgrade()
                with target.read() as db:
                    require_empty(db)
            faults = fill_place(place, digests, FolderStore(source / "files"), scratch_of(folder))
            if 2 * len(faults) > len(digests):
                require_whole(faults, "most files cannot be copied, so nothing is restored")
            if database_url:
                with closing(snapshot), snapshot.read() as db:
                    copy_tables(db, target)
                (folder / ELSEWHERE_FILE).touch()
            else:
                _put_in_place(draft, folder / DATABASE_FILE)
            mark_as_its_own(target, place)  # the files that `pair` would know it by may be the lost ones
            pair(target, place)
    require_whole(faults, "the rest is restored")
    return len(digests)


def _snapshot(database: Database, draft: Path) -> None:
    if database.is_sqlite:
        with closing(database.engine.raw_connection()) as live, closing(sqlite3.connect(draft)) as snapshot:
            live.backup(snapshot)
    else:
        with closing(Database(draft, draft.parent)) as copy:
            copy.upgrade()
            with database.read() as db:
                copy_tables(db, copy)


def _put_in_place(draft: Path, target: Path) -> None:
    """As one file, which needs no journal beside it."""
    with closing(sqlite3.connect(draft)) as db:
        db.execute("PRAGMA journal_mode=DELETE")
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    draft.replace(target)
    sync_folder(target.parent)


def _continues(new: Path, old: Path) -> bool:
    """Whether the last thing that the old snapshot logged is in the new one's log too. An unreadable one is no loss."""
    with closing(sqlite3.connect(old)) as before, closing(sqlite3.connect(new)) as now:
        try:
            last = before.execute("SELECT id, time FROM log ORDER BY id DESC LIMIT 1").fetchone()
        except sqlite3.DatabaseError:
            return True
        return not last or bool(now.execute("SELECT 1 FROM log WHERE id = ? AND time = ?", last).fetchone())


def _is_torn(copy: Path, size: int | None) -> bool:
    return size is not None and not copy.is_symlink() and copy.stat().st_size != size


def _listed_files(database: Path) -> dict[str, int]:
    """With their sizes."""
    try:
        with closing(sqlite3.connect(database)) as db:
            if (verdict := db.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
            return dict(db.execute("SELECT sha256, size FROM files"))
    except sqlite3.DatabaseError as error:
        raise InputError(f"the database is damaged ({error}); use an earlier backup") from error
