"""A finished job from the scans that `wild detect` made, so that they can be reviewed without scanning again."""

from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from wild_server.footage.indexes import ensure_index
from wild_server.jobs.creation import Plan, insert_job
from wild_server.jobs.results import replace_outputs
from wild_server.library.entries import held_model
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.catalogue import storing_contents
from wild_server.storage.tables import job_videos, jobs
from wild_server.storage.uploads import require_held
from wild_shared.errors import InputError, ResultError
from wild_shared.model import Model
from wild_shared.protocol.review import ScannedJob, ScannedVideo
from wild_shared.results.outputs import render_results
from wild_shared.results.series import Series, merge

_SPARE_BYTES = 1 << 20


def adopt_scans(site: Site, caller: Caller, request: ScannedJob) -> int:
    """Repeating a request gives the same job. A scan that does not fit its video is that video's `problem`."""
    if len({video.name for video in request.videos}) < len(request.videos):
        raise Refused("invalid", "two videos have the same name; give each its own")
    model, plans = held_model(site, caller, request.model), []
    for video in request.videos:
        try:
            _series(site, caller, request, model, video)
            plans.append(Plan(video))
        except InputError as error:
            plans.append(Plan(video, problem=str(error)))
    job = insert_job(site, caller, request, model, plans)
    for video, plan in zip(request.videos, plans, strict=True):
        if not plan.problem:
            series = _series(site, caller, request, model, video)
            _store(site, job, video.name, series, render_results(video.name, series, model, request.analysis)[1])
    return job


def _series(site: Site, caller: Caller, request: ScannedJob, model: Model, video: ScannedVideo) -> Series:
    """Only the features are taken from the upload; all else is worked out from the video."""
    blank = merge(ensure_index(site, caller.id, video.sha256), request.analysis, model.network.digest, model.scale, [])
    with site.database.read() as db:
        size = require_held(db, caller.id, video.scan)
    if size <= blank.features.nbytes + blank.frames.nbytes + blank.times.nbytes + _SPARE_BYTES:
        given = Series.from_bytes(site.files.read(video.scan))
        if given.scan == blank.scan and np.shape(given.features) == np.shape(blank.features):
            return replace(blank, features=given.features)
    raise ResultError("its scan is of another video, model or settings; run `wild detect` again")


def _store(site: Site, job: int, name: str, series: Series, contents: dict[str, bytes]) -> None:
    frames = len(series.frames)
    with storing_contents(site, contents.values()) as stored, site.announcing() as db:
        new = job_videos.update().where(job_videos.c.job_id == job, job_videos.c.name == name, job_videos.c.frames == 0)
        done = new.values(frames=frames, frames_validated=frames, merged=0).returning(job_videos.c.id)
        if video := db.scalar(done):
            replace_outputs(db, {video: dict(zip(contents, stored, strict=True))})
            totals = {column: jobs.c[column] + frames for column in ("frames", "frames_validated")}
            db.execute(sa.update(jobs).where(jobs.c.id == job).values(totals))
