"""Turning a request into a job and its units."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from wild_server.footage.indexes import ensure_index
from wild_server.people.log import record
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.scheduling.ruling import rule
from wild_server.site import Site
from wild_server.storage.batching import among, insert_rows
from wild_server.storage.catalogue import batches, drafted, enter_all
from wild_server.storage.tables import holdings, job_videos, jobs, units
from wild_server.storage.uploads import require_held
from wild_shared.errors import InputError
from wild_shared.files import sha256
from wild_shared.model import MAX_MODEL_BYTES, Model
from wild_shared.protocol.base import MAX_JOB_UNITS, MAX_SLICE_BYTES, MAX_UNIT_ROWS, Message
from wild_shared.protocol.jobs import JobState, NewJob, NewVideo, Replication
from wild_shared.results.features import ARITHMETIC
from wild_shared.results.series import chosen_frames
from wild_shared.settings import WINDOW, ScanSettings
from wild_shared.video.index import VideoIndex
from wild_shared.video.spans import UNIT_FRAMES, Span, plan_spans

SHORT_JOBS = ((4, 100), (16, 600))
"""Pairs of units and frames: a short job is cut into that many units, if each still gets that many frames.

More units keep more cores and machines busy, but each costs about as much as scanning ten frames.
"""
ROWS_AT_ONCE = 5000

_HELD = sa.select(holdings.c.sha256).where(holdings.c.account_id == sa.bindparam("account"), among(holdings.c.sha256))
_VIDEO_IDS = sa.select(job_videos.c.name, job_videos.c.id).where(job_videos.c.job_id == sa.bindparam("job"))


class Plan(NamedTuple):
    """One video's units, or why it has none."""

    video: NewVideo
    spans: Sequence[Span] = ()
    windows: int = 0
    """In each frame."""
    problem: str | None = None


def create_job(site: Site, caller: Caller, request: NewJob) -> int:
    """Repeating a request gives the job that it made before, unless that was cancelled or deleted."""
    if len({video.name for video in request.videos}) < len(request.videos):
        raise Refused("invalid", "two videos have the same name; give each its own, so that their results stay apart")
    with site.database.read() as db:
        require_held(db, caller.id, request.model)
        if known := made_before(db, caller, request):
            return known
    with site.files.path(request.model).open("rb") as file:
        model = Model.from_bytes(file.read(MAX_MODEL_BYTES + 1), "the model")
    settings = request.analysis.scan_settings(model.scale)
    plans, count = [], 0
    for video in request.videos:
        try:
            index = ensure_index(site, caller.id, video.sha256)
            request.analysis.check_fit(*index.stream.size, model.scale)
            plans.append(plan_video(video, index, request, settings))
        except InputError as error:
            plans.append(Plan(video, problem=str(error)))
        if (count := count + len(plans[-1].spans)) > MAX_JOB_UNITS:
            raise Refused("too_large", f"the job has over {MAX_JOB_UNITS:,} units; submit fewer videos at a time")
    return insert_job(site, caller, request, model, plans)


def plan_video(video: NewVideo, index: VideoIndex, request: NewJob, settings: ScanSettings) -> Plan:
    across, down = ((side - WINDOW) // settings.stride + 1 for side in settings.working_size(*index.stream.size))
    spans = plan_spans(index, chosen_frames(index, request.analysis), max_frames=_unit_frames(index, request))
    if any(span.rows > MAX_UNIT_ROWS or span.size > MAX_SLICE_BYTES for span in spans):
        limit = f"{MAX_UNIT_ROWS:,} frames or {MAX_SLICE_BYTES >> 20} MiB"
        raise InputError(f"the video has over {limit} between keyframes; use `wild detect`, or encode it again")
    return Plan(video, spans, across * down)


def _unit_frames(index: VideoIndex, request: NewJob) -> int:
    shares = (max(math.ceil(index.frame_count / math.ceil(n / len(request.videos))), least) for n, least in SHORT_JOBS)
    return request.unit_frames or min(*shares, UNIT_FRAMES)


def insert_job(site: Site, caller: Caller, request: NewJob, model: Model, plans: list[Plan]) -> int:
    totals = _totals([span for plan in plans for span in plan.spans])
    with drafted(site, model.network.to_bytes()) as network, site.announcing() as db:
        if known := made_before(db, caller, request):
            return known
        inputs = {request.model, *(plan.video.sha256 for plan in plans)}
        for digest in inputs - set(db.scalars(_HELD, {"account": caller.id, "keys": list(inputs)})):
            require_held(db, caller.id, digest)
        enter_all(db, [network])
        new = jobs.insert().values(
            owner_id=caller.id,
            request=request_key(request),
            state=JobState.RUNNING if totals["units"] else JobState.DONE,
            model_file=request.model,
            network_file=network.digest,
            analysis=request.analysis.model_dump(mode="json"),
            settings=request.analysis.scan_settings(model.scale).model_dump(mode="json"),
            arithmetic=ARITHMETIC,
            created=site.now(),
            finished=None if totals["units"] else site.now(),
            videos=len(plans),
            **request.model_dump(include={"name", "audience", "replication"}),
            **totals,
        )
        job: int = db.execute(new.returning(jobs.c.id)).scalar_one()
        _insert_units(db, job, request, plans)
        record(db, site.now(), caller.name, "submitted", f"job {job}, {totals['units']} units")
    return job


def _insert_units(db: sa.Connection, job: int, request: NewJob, plans: list[Plan]) -> None:
    for batch in batches(plans, ROWS_AT_ONCE):
        facts = ({"name": plan.video.name, "video_file": plan.video.sha256, "problem": plan.problem} for plan in batch)
        rows = [video | _totals(plan.spans) | {"job_id": job} for video, plan in zip(facts, batch, strict=True)]
        insert_rows(db, job_videos, rows)
    ids = {video.name: video.id for video in db.execute(_VIDEO_IDS, {"job": job})}
    fresh = rule([], adaptive=request.replication is Replication.ADAPTIVE)
    common = {"job_id": job, "state": fresh.state, "wanted": fresh.wanted}
    made = (
        common | {"job_video_id": ids[plan.video.name]} | _unit(span, plan.windows)
        for plan in plans
        for span in plan.spans
    )
    for some in batches(made, ROWS_AT_ONCE):
        insert_rows(db, units, some)


def request_key(request: Message) -> str:
    return sha256(f"{ARITHMETIC} {request.model_dump_json()}".encode())


def made_before(db: sa.Connection, caller: Caller, request: Message) -> int | None:
    same = sa.select(jobs.c.id).where(jobs.c.owner_id == caller.id, jobs.c.request == request_key(request))
    job: int | None = db.scalar(same)
    return job


def _totals(spans: Sequence[Span]) -> dict[str, int]:
    return {"units": len(spans), "frames": sum(span.rows for span in spans)}


def _unit(span: Span, windows: int) -> dict[str, object]:
    return {"span": span.model_dump(), "rows": span.rows, "size": span.size, "windows": span.rows * windows}
