"""Copying a deployment while it serves, and restoring the copy."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from wild_server.site import DATABASE_FILE, Site
from wild_server.storage.catalogue import removal_lock
from wild_server.storage.store import FolderStore, Store
from wild_shared.errors import InputError
from wild_shared.files import file_sha256, replacing, sync_folder

SNAPSHOT = "snapshot.db"
"""Not DATABASE_FILE, so that a backup is never served by mistake."""


def back_up(site: Site, target: Path) -> int:
    """Into a new folder, or an earlier backup, of which only the difference is written. Returns the file count."""
    if not site.database.is_sqlite:
        raise InputError("only an SQLite database is backed up here; use your database's own tool")
    if target.exists() and not {path.name for path in target.iterdir() if path.name[0] != "."} <= {SNAPSHOT, "files"}:
        raise InputError(f"{target} holds other things; name an empty folder or an earlier backup")
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    copies = FolderStore(target / "files")
    with removal_lock(site), replacing(target / SNAPSHOT) as draft:
        with closing(site.database.engine.raw_connection()) as live, closing(sqlite3.connect(draft)) as snapshot:
            live.backup(snapshot)
            snapshot.execute("PRAGMA journal_mode=DELETE")
        digests = _copy_files(draft, site.files, copies, target)
    sync_folder(target)
    for digest in set(copies) - digests:
        copies.remove(digest)
    return len(digests)


def restore(source: Path, folder: Path) -> int:
    """Into a folder that holds no deployment. Every file is checked against its hash. Returns the file count."""
    if not (source / SNAPSHOT).is_file():
        raise InputError(f"{source} is not a finished backup; make one with `wild-server backup`")
    if any(folder.glob(f"{DATABASE_FILE}*")):
        raise InputError(f"{folder} already holds a coordinator's data; restore into a new folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(folder / DATABASE_FILE) as draft:
        _copy(source / SNAPSHOT, draft)
        digests = _copy_files(draft, FolderStore(source / "files"), FolderStore(folder / "files"), folder)
    sync_folder(folder)
    return len(digests)


def _copy_files(database: Path, source: Store, target: Store, scratch: Path) -> set[str]:
    """Copy the files that a database lists, and return their hashes."""
    try:
        with closing(sqlite3.connect(database)) as db:
            if (verdict := db.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
            digests = {digest for (digest,) in db.execute("SELECT sha256 FROM files")}
    except sqlite3.DatabaseError as error:
        raise InputError(f"the database is damaged ({error}); use an earlier backup") from error
    draft = scratch / ".copying"
    for digest in digests:
        if source.path(digest).is_symlink():  # footage that is used in place is the archive's to back up
            draft.unlink(missing_ok=True)
            draft.symlink_to(source.path(digest).readlink())
            target.adopt(draft, digest)
        elif not target.has(digest):
            draft.unlink(missing_ok=True)  # never write through a link that an interrupted run left
            _copy(source.path(digest), draft)
            if file_sha256(draft) != digest:
                draft.unlink()
                raise InputError(f"{source.path(digest)} is damaged; replace it with the file from another backup")
            target.adopt(draft, digest)
    return digests


def _copy(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    with target.open("r+b") as file:
        os.fsync(file.fileno())
