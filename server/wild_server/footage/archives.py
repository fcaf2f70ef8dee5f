"""Footage that is used where it lies. The store holds only a link to it, so nothing here can change or delete it."""

import hashlib
import os
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.catalogue import batches, enter_all, scratch_file, storing
from wild_server.storage.store import Draft
from wild_server.storage.tables import holdings
from wild_server.storage.uploads import held_size
from wild_shared.commands import explain
from wild_shared.errors import InputError, VideoError
from wild_shared.files import file_sha256
from wild_shared.protocol.base import MAX_JOB_VIDEOS, one_line
from wild_shared.protocol.jobs import NewVideo
from wild_shared.protocol.seasons import ArchiveListing
from wild_shared.sources import Source, find_sources


def is_allowed(site: Site, path: Path) -> bool:
    """Whether a path, once its links are followed, lies in a folder that the admin allows."""
    real = Path(os.path.realpath(path))
    return any(real.is_relative_to(folder) for folder in site.archives)


def require_in_place(site: Site, stored: Path) -> None:
    """Raises VideoError if a stored video is a link that may no longer be followed."""
    if stored.is_symlink() and not (is_allowed(site, stored) and stored.is_file()):
        raise VideoError("the file is no longer in an archive of the coordinator; put it back, then use `wild retry`")


def hash_in_place(site: Site, stored: Path) -> str:
    """Of the content, for a download: the name under which such a video is stored is not its hash."""
    require_in_place(site, stored)
    return _hash_of(stored.resolve(), stored.stat().st_mtime_ns)


@lru_cache(maxsize=1000)
def _hash_of(footage: Path, changed: int) -> str:
    return file_sha256(footage)


def take_from_archive(site: Site, account: int, paths: tuple[str, ...]) -> ArchiveListing:
    """Let an account use the footage under `paths` as if it had uploaded it."""
    for path in paths:
        if not (Path(path).is_absolute() and is_allowed(site, Path(os.path.normpath(path)))):
            allowed = ", ".join(map(str, site.archives)) or "none; the admin adds one with `serve --archive`"
            raise Refused("not_found", f"the coordinator's archives are {allowed}; {path} is not a full path in one")
    try:
        sources, skipped = find_sources(paths, within=lambda path: is_allowed(site, path))
    except OSError as error:
        raise InputError(explain(error)) from error
    if len(sources) > MAX_JOB_VIDEOS:
        raise Refused("too_large", f"{len(sources):,} files are over the limit of {MAX_JOB_VIDEOS:,}; name fewer")
    videos, unusable = [], {}
    for batch in batches(sources, 100):
        found = []
        for source in batch:
            try:
                found.append(_identify(source))
            except (InputError, OSError) as error:
                unusable[one_line(source.name, 1000)] = one_line(explain(error))
        _link(site, account, found)
        videos += [video for video, _ in found]
    root, *others = (one_line(str(path), 4000) for path in (sources[0].root, *skipped))
    return ArchiveListing(root=root, videos=videos, unusable=unusable, skipped=others)


def _identify(source: Source) -> tuple[NewVideo, Path]:
    """Named by place, size and date, since hashing an archive would take hours. No upload can have such a name."""
    real = source.path.resolve(strict=True)
    if not real.is_file():
        raise InputError("it is not a file that the coordinator can read; check its permissions")
    status = real.stat()
    key = hashlib.blake2b(os.fsencode(f"{status.st_size} {status.st_mtime_ns} {real}"), digest_size=32).hexdigest()
    try:
        return NewVideo(name=source.name, sha256=key), real
    except ValidationError:
        raise InputError("its path is too long or is not Unicode; rename the file") from None


def _link(site: Site, account: int, found: list[tuple[NewVideo, Path]]) -> None:
    with site.database.read() as db:
        new = {video.sha256: real for video, real in found if held_size(db, account, video.sha256) is None}
    with ExitStack() as stack:
        links = [Draft(stack.enter_context(scratch_file(site)), digest) for digest in new]
        for link in links:
            link.path.symlink_to(new[link.digest])
        with storing(site, links) as stored, site.database.write() as db:
            enter_all(db, stored)
            for digest in new:
                if held_size(db, account, digest) is None:
                    db.execute(holdings.insert().values(account_id=account, sha256=digest, touched=site.now()))
