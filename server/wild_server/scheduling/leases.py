"""Answering a volunteer's claim: renewing what it holds and leasing it more."""

import math
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from wild_server.people.policy import BUDGET_SPENT, budget_left, spend
from wild_server.people.tokens import Caller, require_active
from wild_server.refusals import Refused
from wild_server.scheduling.choice import POOL, Candidate, draw, house_order
from wild_server.scheduling.settling import SET_ATTEMPT, settle
from wild_server.scheduling.standing import Standing
from wild_server.site import Site
from wild_server.storage.tables import HALF_DONE, HOUSE_WANTED, WANTED, accounts, attempts, jobs, machines, units
from wild_shared import __version__
from wild_shared.protocol.base import PROTOCOL
from wild_shared.protocol.jobs import SCAN, AttemptState, Audience, JobState, Verdict
from wild_shared.protocol.people import Role
from wild_shared.protocol.work import Assignment, Claim, Machine, Work
from wild_shared.results.features import ARITHMETIC

LEASE_S = 300.0
"""Many heartbeats long, so that a short outage loses nothing."""
DEADLINE_S = 24 * 3600.0
"""No heartbeat keeps an attempt longer."""
SEEN_S = 30.0
"""`last_seen` is written no more often, so that most heartbeats write nothing."""
ONLINE_S = 3 * SEEN_S
MOST_MACHINES = 1000

_ACCOUNT: sa.BindParameter[int] = sa.bindparam("account")
_MINE = attempts.c.account_id == _ACCOUNT
_UNCHECKED = sa.select(sa.func.count()).where(
    _MINE, attempts.c.state == AttemptState.ANSWERED, attempts.c.verdict == Verdict.PENDING
)
_STANDING = (
    sa.select(accounts.c.status, _UNCHECKED.scalar_subquery(), *accounts.c[Standing._fields])
    .where(accounts.c.id == _ACCOUNT)
    .with_for_update()
)
_MACHINE = sa.select(machines.c.id, machines.c.last_seen).where(
    machines.c.account_id == _ACCOUNT, machines.c.key == sa.bindparam("machine")
)
_SET_MACHINE = machines.update().where(machines.c.id == sa.bindparam("machine"))
_LIVE = sa.select(*attempts.c["id", "machine_id", "leased", "expires"]).where(
    _MINE, attempts.c.state == AttemptState.LEASED
)
_JOBS = sa.select(jobs.c.id, jobs.c.priority).where(
    jobs.c.state == JobState.RUNNING,
    jobs.c.arithmetic == ARITHMETIC,
    jobs.c.audience.in_(sa.bindparam("audiences", expanding=True)),
    sa.exists().where(units.c.job_id == jobs.c.id, WANTED),
)
_ASSIGNMENTS = (
    sa.select(attempts.c.id.label("attempt"), jobs.c.network_file.label("network"), jobs.c.kind, jobs.c.settings)
    .add_columns(units.c.rows, units.c.size, jobs.c.checkpoint_file.label("checkpoint"))
    .select_from(attempts.join(units).join(jobs))
    .where(attempts.c.id.in_(sa.bindparam("keys", expanding=True)))
    .order_by(units.c.id)
)
_NEW_ATTEMPT = attempts.insert()


def _queue(barring: tuple[AttemptState, ...], *conditions: Any) -> sa.Select[Any]:
    """The first waiting units at which the account has no attempt in a `barring` state."""
    tried = sa.select(attempts.c.id).where(
        attempts.c.unit_id == units.c.id,
        attempts.c.round == units.c.round,
        attempts.c.account_id + 0 == _ACCOUNT,  # "+ 0": look among the unit's few attempts, not the account's many
        sa.or_(*(attempts.c.state == state for state in barring)),
    )
    query = sa.select(*units.c[Candidate._fields]).where(*conditions, ~tried.exists()).order_by(units.c.id)
    return query.limit(sa.bindparam("pool")).with_for_update(skip_locked=True, of=units)


_IN_JOB = units.c.job_id == sa.bindparam("job")
_HAS_SPOKEN = (AttemptState.LEASED, AttemptState.ANSWERED, AttemptState.ERROR)
_FOR_VOLUNTEERS = _queue(_HAS_SPOKEN, _IN_JOB, WANTED)
_TO_CONFIRM = _queue(_HAS_SPOKEN, _IN_JOB, HALF_DONE)
_FOR_THE_HOUSE = _queue((AttemptState.LEASED,), _IN_JOB, WANTED, ~units.c.house_wanted)
_HOUSE_FIRST = _queue(
    (AttemptState.LEASED,),
    HOUSE_WANTED,
    sa.exists().where(jobs.c.id == units.c.job_id, jobs.c.arithmetic == ARITHMETIC),
)


def audiences(role: Role, invited: bool) -> list[Audience]:
    """The jobs whose footage an account's machines may see."""
    if role is Role.HOUSE:
        return list(Audience)
    return [Audience.INVITED, Audience.ANYONE] if invited else [Audience.ANYONE]


def claim(site: Site, caller: Caller, request: Claim) -> Work:
    """Repeating a claim whose reply was lost gives the same attempts again."""
    if (request.protocol, request.arithmetic) != (PROTOCOL, ARITHMETIC):
        theirs = f"protocol {request.protocol} and arithmetic {request.arithmetic}"
        ours = f"the coordinator {PROTOCOL} and {ARITHMETIC}"
        raise Refused("version", f"this client has {theirs}, {ours}; install Wildgrid {__version__}")
    with site.database.write() as db:
        now, held = site.now(), set(request.held)
        status, unchecked, *fields = db.execute(_STANDING, {"account": caller.id}).one()
        require_active(status)
        machine = _check_in(db, caller, request.machine, now)
        live = db.execute(_LIVE, {"account": caller.id}).all()
        here = [attempt for attempt in live if attempt.machine_id == machine]
        if stale := [a for a in here if a.id in held and a.expires < now + LEASE_S - 2 * SEEN_S]:
            renewals = [{"key": a.id, "expires": min(now + LEASE_S, a.leased + DEADLINE_S)} for a in stale]
            db.execute(SET_ATTEMPT, renewals)
        drop = sorted(held - {attempt.id for attempt in here})
        given, reason = [a.id for a in here if a.id not in held][: request.want], None
        if request.want and not given and not drop:
            chosen, reason = _choose(site, db, caller, request, Standing(*fields), len(live), unchecked)
            given = _lease(site, db, caller, machine, request.machine.vendor, chosen) if chosen else []
        rows = db.execute(_ASSIGNMENTS, {"keys": given}).mappings() if given else ()
        return Work(assignments=[_assignment(dict(row)) for row in rows], drop=drop, reason=reason)


def _assignment(row: dict[str, Any]) -> Assignment:
    """An order is stored where a scan has its settings."""
    if row["kind"] != SCAN:
        row["order"] = row.pop("settings")
    return Assignment(**row)


def _check_in(db: sa.Connection, caller: Caller, machine: Machine, now: float) -> int:
    known = db.execute(_MACHINE, {"account": caller.id, "machine": machine.key}).first()
    if known and known.last_seen > now - SEEN_S:
        return int(known.id)
    values = machine.model_dump() | {"last_seen": now}
    if known:
        db.execute(_SET_MACHINE, values | {"machine": known.id})
        return int(known.id)
    if db.execute(sa.select(sa.func.count()).where(machines.c.account_id == caller.id)).scalar_one() >= MOST_MACHINES:
        raise Refused("forbidden", f"the account has {MOST_MACHINES} machines; keep each machine's data folder")
    return int(db.execute(machines.insert().returning(machines.c.id), values | {"account_id": caller.id}).scalar_one())


def _choose(
    site: Site, db: sa.Connection, caller: Caller, request: Claim, standing: Standing, live: int, unchecked: int
) -> tuple[list[Candidate], str | None]:
    """The units to lease, or why there are none."""
    house = caller.role is Role.HOUSE
    if not house and (rest := standing.rests_until - site.now()) > 0:
        return [], f"resting for {math.ceil(rest / 60)} min after failures; run `wild devices` to test the machine"
    total, fresh = (request.want, request.want) if house else standing.allowance(live, unchecked)
    if not total:
        return [], f"at the quota, with {live} attempts held and {unchecked} answers awaiting another volunteer's"
    budget = math.inf if house else budget_left(db, site.now())
    room = math.inf if request.max_bytes is None else request.max_bytes
    chosen: list[Candidate] = []
    reason = "no work is waiting" if fresh else f"{unchecked} answers await another volunteer's; more work follows then"
    for unit in _candidates(site, db, caller, request, fresh > 0):
        if unit.size > min(budget, room):
            reason = BUDGET_SPENT if unit.size > budget else "the waiting units exceed the disk or download limit here"
        elif unit.answers or fresh:
            chosen.append(unit)
            fresh, budget, room = fresh - (not unit.answers), budget - unit.size, room - unit.size
            if len(chosen) == min(total, request.want):
                break
    return chosen, None if chosen else reason


def _candidates(site: Site, db: sa.Connection, caller: Caller, request: Claim, fresh: bool) -> Iterator[Candidate]:
    def head(queue: sa.Select[Any], job: int | None = None) -> list[Candidate]:
        rows = db.execute(queue, {"account": caller.id, "job": job, "pool": POOL + request.want}).all()
        return list(map(Candidate._make, rows))

    if caller.role is Role.HOUSE:
        yield from head(_HOUSE_FIRST)
    open_jobs = db.execute(_JOBS, {"audiences": audiences(caller.role, caller.invited)}).all()
    for job in sorted(open_jobs, key=lambda job: (-job.priority, site.dice.random())):
        if caller.role is Role.HOUSE:
            yield from house_order(head(_FOR_THE_HOUSE, job.id))
        else:
            yield from draw(head(_FOR_VOLUNTEERS if fresh else _TO_CONFIRM, job.id), request.machine.vendor, site.dice)


def _lease(
    site: Site, db: sa.Connection, caller: Caller, machine: int, vendor: str, chosen: list[Candidate]
) -> list[str]:
    now, house = site.now(), caller.role is Role.HOUSE
    ids = [f"{int(now * 1000):011x}{site.dice.getrandbits(52):013x}" for _ in chosen]
    common = {"account_id": caller.id, "machine_id": machine, "house": house, "vendor": vendor}
    common |= {"state": AttemptState.LEASED, "leased": now, "expires": now + LEASE_S}
    rows = [
        common | {"id": key, "unit_id": unit.id, "round": unit.round} for key, unit in zip(ids, chosen, strict=True)
    ]
    db.execute(_NEW_ATTEMPT, rows)
    if not house:
        spend(db, now, sum(unit.size for unit in chosen))
    settle(site, db, (unit.id for unit in chosen))
    return ids
