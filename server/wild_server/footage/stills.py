"""A video's frames as JPEGs, numbered as the analysis numbers them. They are decoded in the sandbox."""

import threading
from collections import OrderedDict

import sqlalchemy as sa

from wild_server.footage.indexes import load_index, parse
from wild_server.footage.tasks import Stills
from wild_server.jobs.access import visible_to
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.catalogue import scratch_file
from wild_server.storage.tables import job_videos, jobs, videos
from wild_server.storage.uploads import held_size
from wild_shared.records import unpack

_KEPT = 256
_recent: OrderedDict[tuple[str, int, int], bytes] = OrderedDict()
_lock = threading.Lock()


def still(site: Site, caller: Caller, digest: str, frame: int, side: int, around: int) -> bytes:
    """Reaching a frame costs its whole group of pictures, so the block of `around` frames that holds it is kept."""
    in_a_job = sa.exists().where(
        job_videos.c.video_file == digest, job_videos.c.job_id == jobs.c.id, visible_to(caller)
    )
    with site.database.read() as db:
        index = db.scalar(sa.select(videos.c.index_file).where(videos.c.sha256 == digest))
        if index is None or (held_size(db, caller.id, digest) is None and not db.scalar(sa.select(in_a_job))):
            raise Refused("not_found", "you have no such video; upload it first")
    with _lock:
        if found := _recent.get((digest, frame, side)):
            return found
    if frame >= (count := load_index(site.files, index).frame_count):
        raise Refused("not_found", f"there is no frame {frame}; the video has frames 0 to {count - 1}")
    first = frame - frame % around
    with scratch_file(site) as output, site.files.pinned(index) as table:
        stills = Stills(index=table, first=first, stop=min(first + around, count), side=side)
        parse(site, digest, output, stills=stills)
        pictures = {int(name): jpeg.tobytes() for name, jpeg in unpack(output.read_bytes(), Stills)[1].items()}
    with _lock:
        _recent.update({(digest, number, side): jpeg for number, jpeg in pictures.items()})
        while len(_recent) > _KEPT:
            _recent.popitem(last=False)
    if frame not in pictures:
        raise Refused("conflict", f"frame {frame} is damaged; choose another")
    return pictures[frame]
