"""What the house volunteer that holds an order may download and hand in."""

from collections.abc import Iterable

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from wild_server.library.shelving import shelve_trained
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.database import Row
from wild_server.storage.tables import attempts, holdings, jobs, outputs, units
from wild_server.storage.uploads import held_size, require_held
from wild_shared.errors import ResultError
from wild_shared.protocol.jobs import SCAN, AttemptState
from wild_shared.protocol.orders import MODEL_FILE, Advance, Delivery, Order


def held_order(db: sa.Connection, caller: Caller, attempt: str) -> Row:
    """The order's job."""
    mine = (attempts.c.id == attempt, attempts.c.account_id == caller.id, attempts.c.state == AttemptState.LEASED)
    query = sa.select(jobs).select_from(attempts.join(units).join(jobs)).where(*mine, jobs.c.kind != SCAN)
    if row := db.execute(query).first():
        return row
    raise Refused("not_found", "this account holds no such order; claim work again")


def require_order(site: Site, caller: Caller, attempt: str) -> Row:
    with site.database.read() as db:
        return held_order(db, caller, attempt)


def input_for(site: Site, caller: Caller, attempt: str, digest: str) -> str:
    job = require_order(site, caller, attempt)
    if digest not in {job.checkpoint_file, *TypeAdapter(Order).validate_python(job.settings).inputs()}:
        raise Refused("not_found", "the order has no such input; claim work again")
    return digest


def record_advance(site: Site, caller: Caller, attempt: str, advance: Advance) -> None:
    with site.announcing() as db:
        job = held_order(db, caller, attempt)
        values = {"frames_done": min(advance.frames_done, job.frames), "revision": job.revision + 1}
        if advance.checkpoint and advance.checkpoint != job.checkpoint_file:
            require_held(db, caller.id, advance.checkpoint)
            _hand_over(db, caller.id, [advance.checkpoint])
            values["checkpoint_file"] = advance.checkpoint
        db.execute(jobs.update().where(jobs.c.id == job.id).values(values))


def accept_delivery(db: sa.Connection, account: int, job: int, video: int, content: bytes) -> None:
    """Make the files that a report names the job's own. Raises ResultError."""
    try:
        files = Delivery.model_validate_json(content).files
    except ValidationError as error:
        raise ResultError("the result is not a list of files") from error
    if missing := [name for name, digest in files.items() if held_size(db, account, digest) is None]:
        raise ResultError(f"the result names {missing[0]}, which was not sent")
    db.execute(outputs.insert(), [{"job_video_id": video, "name": name, "file": file} for name, file in files.items()])
    db.execute(jobs.update().where(jobs.c.id == job).values(frames_done=jobs.c.frames, checkpoint_file=None))
    _hand_over(db, account, files.values())
    if MODEL_FILE in files:
        shelve_trained(db, job, files[MODEL_FILE])


def _hand_over(db: sa.Connection, account: int, digests: Iterable[str]) -> None:
    """From now on only the job keeps these files, so they go when it does."""
    db.execute(holdings.delete().where(holdings.c.account_id == account, holdings.c.sha256.in_(list(digests))))
