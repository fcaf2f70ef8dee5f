"""Receiving a file in as many pieces as the network makes of it. Each account must send the whole file itself."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from wild_server.people.policy import read_policy
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.catalogue import enter_all, storing
from wild_server.storage.store import Draft
from wild_server.storage.tables import files, holdings
from wild_shared.errors import WildError
from wild_shared.files import file_sha256
from wild_shared.protocol.jobs import Upload

RESERVE_BYTES = 256 << 20
"""Disk that uploads must leave free, so that results can still be recorded."""


def held_size(db: sa.Connection, account: int, digest: str) -> int | None:
    """The size of a file that the account has uploaded."""
    query = sa.select(files.c.size).join(holdings).where(holdings.c.account_id == account, files.c.sha256 == digest)
    size: int | None = db.scalar(query)
    return size


def require_held(db: sa.Connection, account: int, digest: str) -> int:
    size = held_size(db, account, digest)
    if size is None:
        raise Refused("not_found", f"you have uploaded no file with the hash {digest}; upload it first")
    return size


def upload_state(site: Site, account: int, digest: str) -> Upload:
    with site.database.read() as db:
        size = held_size(db, account, digest)
    if size is not None and site.files.has(digest):
        return Upload(received=size, complete=True)
    return Upload(received=site.place.parts.received(_name(account, digest)), complete=False)


def receive(
    site: Site,
    account: int,
    digest: str,
    offset: int,
    size: int,
    chunks: Iterable[bytes],
    finish: Callable[[Path], None] | None = None,
) -> Upload:
    """Write `chunks` at `offset` of a file of `size` bytes, and store the file if that completes it.

    With `finish`, `digest` only names the upload, and `finish` is handed the whole file.
    """
    with site.database.read() as db:
        limit = read_policy(db).max_upload_gb
    if size > limit * 1e9:
        raise Refused("too_large", f"the file is over the limit of {limit:g} GB; split it, or ask the admin for more")
    parts, name = site.place.parts, _name(account, digest)
    lock = site.scratch / f"{name}.lock"
    try:
        with FileLock(lock, timeout=2):
            state = upload_state(site, account, digest)
            if state.complete:
                return state
            if offset > min(state.received, size):
                raise Refused("conflict", f"the coordinator has {state.received} bytes of the file; send from there")
            if shutil.disk_usage(site.scratch).free < parts.room_for(offset, size) + RESERVE_BYTES:
                raise Refused("too_large", "the coordinator's disk has no room for the file; delete old jobs")
            if (received := parts.add(name, offset, size, _at_most(size, offset, chunks))) < size:
                return Upload(received=received, complete=False)
            try:
                if finish:
                    finish(parts.path(name))
                else:
                    _finish(site, account, Draft(parts.path(name), digest))
            except WildError:
                parts.discard(name)
                raise
            parts.discard(name)
    except Timeout as error:
        raise Refused("rate_limited", "another request is sending this file; wait for it to end") from error
    with suppress(OSError):  # whoever waited for it finds the file whole
        lock.unlink()
    return Upload(received=size, complete=True)


def _name(account: int, digest: str) -> str:
    return f"upload-{account}-{digest}"


def _at_most(size: int, offset: int, chunks: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        if (offset := offset + len(chunk)) > size:
            raise Refused("too_large", f"more than the declared {size} bytes were sent; check the size")
        yield chunk


def _finish(site: Site, account: int, draft: Draft) -> None:
    if file_sha256(draft.path) != draft.digest:
        raise Refused("invalid", "the bytes received do not have the hash given; send the file again once it is whole")
    hold(site, account, draft)


def hold(site: Site, account: int, draft: Draft) -> None:
    """Store a whole file that the account has sent."""
    with storing(site, [draft]) as stored, site.database.write() as db:
        enter_all(db, stored)
        if held_size(db, account, draft.digest) is None:
            db.execute(holdings.insert().values(account_id=account, sha256=draft.digest, touched=site.now()))
