"""Turning an order into a house-only job of one unit, and finding the files that it returned."""

import sqlalchemy as sa

from wild_server.footage.indexes import ensure_index
from wild_server.jobs.access import visible_job
from wild_server.jobs.creation import made_before, request_key
from wild_server.library.shelving import shelve_trained
from wild_server.people.log import record
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.tables import NEVER_MERGED, job_videos, jobs, outputs, units
from wild_server.storage.uploads import require_held
from wild_shared.protocol.jobs import Audience, JobState, Replication, UnitState
from wild_shared.protocol.orders import MODEL_FILE, Order
from wild_shared.results.features import ARITHMETIC


def create_order(site: Site, caller: Caller, order: Order) -> int:
    """Repeating an order gives the job that it made before, unless that was cancelled or deleted."""
    frames = order.count_frames([ensure_index(site, caller.id, video.sha256) for video in order.footage()])
    with site.announcing() as db:
        if known := made_before(db, caller, order):
            if model := delivered_files(db, known).get(MODEL_FILE):
                shelve_trained(db, known, model)  # it may have been taken out of the library
            return known
        size = sum(require_held(db, caller.id, digest) for digest in order.inputs())
        totals = {"units": 1, "frames": frames}
        new = jobs.insert().values(
            owner_id=caller.id,
            request=request_key(order),
            name=order.name,
            kind=order.kind,
            state=JobState.RUNNING,
            audience=Audience.HOUSE,
            replication=Replication.QUORUM,
            model_file=order.model_file(),
            analysis={},
            settings=order.model_dump(mode="json"),
            arithmetic=ARITHMETIC,
            created=site.now(),
            videos=len(order.footage()),
            **totals,
        )
        job: int = db.execute(new.returning(jobs.c.id)).scalar_one()
        new_video = job_videos.insert().values(job_id=job, merged=NEVER_MERGED).returning(job_videos.c.id)
        # The unit and its files hang on the first video; the others are only kept from being deleted.
        video_ids = [
            db.scalar(new_video, {"name": video.name, "video_file": video.sha256} | ({} if place else totals))
            for place, video in enumerate(order.footage())
        ]
        unit = {"span": {"first_frame": 0, "stop_frame": frames}, "rows": frames, "size": size}
        waiting = {"state": UnitState.OPEN, "wanted": 1}
        db.execute(units.insert().values(job_id=job, job_video_id=video_ids[0], **unit, **waiting))
        record(db, site.now(), caller.name, "submitted", f"job {job}, to {order.kind}")
    return job


def delivered_files(db: sa.Connection, job: int) -> dict[str, str]:
    """The hash of each file, by name."""
    query = sa.select(outputs.c.name, outputs.c.file).join(job_videos).where(job_videos.c.job_id == job)
    return {row.name: row.file for row in db.execute(query.where(job_videos.c.merged == NEVER_MERGED))}


def delivered_file(site: Site, caller: Caller, job: int, name: str) -> str:
    with site.database.read() as db:
        visible_job(db, caller, job)
        if digest := delivered_files(db, job).get(name):
            return digest
    raise Refused("not_found", f"job {job} has no file named {name}; its `files` lists them once it is done")
