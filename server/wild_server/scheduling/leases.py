"""Answering volunteers' claims, many to a transaction: renewing what they hold and leasing them more.

Claims lock their accounts first, and then only units that are free, so they never deadlock with reports.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa

from wild_server.people.machines import SEEN_S, Register
from wild_server.people.policy import BUDGET_SPENT, budget_left, spend
from wild_server.people.tokens import Caller, require_active
from wild_server.refusals import Refused, or_refusal
from wild_server.scheduling import queues
from wild_server.scheduling.choice import POOL, Candidate, draw, house_order
from wild_server.scheduling.settling import settle
from wild_server.scheduling.standing import Standing
from wild_server.site import Site
from wild_server.storage.batching import among, insert_rows, update_rows
from wild_server.storage.database import Row
from wild_server.storage.tables import accounts, attempts, jobs, units
from wild_shared import __version__
from wild_shared.protocol.base import PROTOCOL
from wild_shared.protocol.jobs import SCAN, AttemptState, Verdict
from wild_shared.protocol.people import Role
from wild_shared.protocol.work import Assignment, Claim, Work
from wild_shared.results.features import ARITHMETIC

LEASE_S = 300.0
"""Many heartbeats long, so that a short outage loses nothing."""
DEADLINE_S = 24 * 3600.0
"""No heartbeat keeps an attempt longer."""


class Lease(NamedTuple):
    id: str
    account_id: int
    machine_id: int
    leased: float
    expires: float


_UNCHECKED = sa.select(sa.func.count()).where(
    attempts.c.account_id == accounts.c.id,
    attempts.c.state == AttemptState.ANSWERED,
    attempts.c.verdict == Verdict.PENDING,
)
_ACCOUNTS = (
    sa.select(accounts.c.id, accounts.c.status, _UNCHECKED.scalar_subquery().label("unchecked"))
    .add_columns(*accounts.c[Standing._fields])
    .where(among(accounts.c.id))
    .order_by(accounts.c.id)
    .with_for_update(key_share=True)
)
_LIVE = sa.select(*attempts.c[Lease._fields]).where(
    among(attempts.c.account_id), attempts.c.state == AttemptState.LEASED
)
_GIVEN = sa.select(*units.c["id", "job_id", "rows", "size"], attempts.c.id).join(attempts).where(among(attempts.c.id))
_JOBS = sa.select(*jobs.c["id", "kind", "settings", "network_file", "checkpoint_file"]).where(among(jobs.c.id))


def answer_claims(site: Site, claims: Sequence[tuple[Caller, Claim]]) -> list[Work | Refused]:
    """Repeating a claim whose reply was lost gives the same attempts again."""
    return site.database.write_rows(lambda db: _Round(site, db, claims).answer())


class _Round:
    def __init__(self, site: Site, db: sa.Connection, claims: Sequence[tuple[Caller, Claim]]) -> None:
        self._site, self._db, self._claims, self._now = site, db, claims, site.now()
        callers = {"keys": list({caller.id for caller, _ in claims})}
        self._accounts = {row.id: row for row in db.execute(_ACCOUNTS, callers).all()}
        self._machines = Register(db, self._now, [(caller.id, claim.machine) for caller, claim in claims])
        self._live: defaultdict[int, list[Lease]] = defaultdict(list)
        for lease in map(Lease._make, db.execute(_LIVE, callers).all()):
            self._live[lease.account_id].append(lease)
        self._renewed: dict[str, float] = {}
        self._unwritten: dict[int, dict[str, Any]] = {}
        """New attempts, by unit."""
        self._owed: defaultdict[str, list[Work]] = defaultdict(list)
        """The replies that are to carry each attempt. A repeated claim gets the same ones."""
        self._heads: dict[tuple[queues.Queue, int | None], list[Candidate]] = {}
        self._spent = 0

    def answer(self) -> list[Work | Refused]:
        replies = [or_refusal(self._answer, caller, claim) for caller, claim in self._claims]
        self._write_leases()
        self._machines.close()
        update_rows(self._db, attempts, [{"id": key, "expires": until} for key, until in self._renewed.items()])
        self._assign()
        if self._spent:
            spend(self._db, self._now, self._spent)
        return replies

    def _answer(self, caller: Caller, claim: Claim) -> Work:
        _require_same_version(claim)
        require_active(self._accounts[caller.id].status)
        machine, held = self._machines.check_in(caller.id, claim.machine), set(claim.held)
        here = [lease for lease in self._live[caller.id] if lease.machine_id == machine]
        for lease in here:
            if lease.id in held and lease.expires < self._now + LEASE_S - 2 * SEEN_S:
                self._renewed[lease.id] = min(self._now + LEASE_S, lease.leased + DEADLINE_S)
        drop = sorted(held - {lease.id for lease in here})
        given, reason = [lease.id for lease in here if lease.id not in held][: claim.want], None
        if claim.want and not given and not drop:
            chosen, reason = self._choose(caller, claim)
            vendor = claim.machine.vendor
            given = [self._lease(caller, machine, vendor, unit) for unit in chosen]
        reply = Work(assignments=[], drop=drop, reason=reason)
        for key in given:
            self._owed[key].append(reply)
        return reply

    def _choose(self, caller: Caller, claim: Claim) -> tuple[list[Candidate], str | None]:
        """The units to lease, or why there are none."""
        house, live = caller.role is Role.HOUSE, len(self._live[caller.id])
        _, _, unchecked, *fields = self._accounts[caller.id]
        standing = Standing(*fields)
        if not house and (rest := standing.rests_until - self._now) > 0:
            return [], f"resting for {math.ceil(rest / 60)} min after failures; run `wild devices` to test the machine"
        total, fresh = (claim.want, claim.want) if house else standing.allowance(live, unchecked)
        if not total:
            return [], f"at the quota, with {live} attempts held and {unchecked} answers awaiting another volunteer's"
        budget = math.inf if house else self._budget - self._spent
        room = math.inf if claim.max_bytes is None else claim.max_bytes
        chosen: list[Candidate] = []
        unconfirmed = f"{unchecked} answers await another volunteer's; more work follows then"
        reason = "no work is waiting" if fresh else unconfirmed
        for unit in self._candidates(caller, claim, fresh > 0):
            if unit.size > min(budget, room):
                too_large = "the waiting units exceed the disk or download limit here"
                reason = BUDGET_SPENT if unit.size > budget else too_large
            elif unit.answers or fresh:
                chosen.append(unit)
                fresh, budget, room = fresh - (not unit.answers), budget - unit.size, room - unit.size
                if len(chosen) == min(total, claim.want):
                    break
        return chosen, None if chosen else reason

    @cached_property
    def _budget(self) -> float:
        return budget_left(self._db, self._now, lock=True)

    @cached_property
    def _open_jobs(self) -> list[Row]:
        """Lots are drawn among equal jobs once a round, so that its claims share one queue."""
        rows = self._db.execute(queues.OPEN_JOBS).all()
        return sorted(rows, key=lambda job: (-job.priority, self._site.dice.random()))

    def _candidates(self, caller: Caller, claim: Claim, fresh: bool) -> Iterator[Candidate]:
        house, audiences = caller.role is Role.HOUSE, queues.audiences(caller.role, caller.invited)
        if house:
            yield from self._own_head(queues.HOUSE_FIRST, None, caller, claim)
        for job in (job.id for job in self._open_jobs if job.audience in audiences):
            if house:
                yield from house_order(self._own_head(queues.FOR_THE_HOUSE, job, caller, claim))
            else:
                queue = queues.FOR_VOLUNTEERS if fresh else queues.TO_CONFIRM
                pool = self._shared_head(queue, job, claim) or self._own_head(queue, job, caller, claim)
                yield from draw(pool, claim.machine.vendor, self._site.dice)

    def _shared_head(self, queue: queues.Queue, job: int, claim: Claim) -> list[Candidate] | None:
        """A full pool of units that any of the round's accounts may take, if there is one. One query serves all."""
        if len(self._claims) == 1:
            return None
        if (queue, job) not in self._heads:
            wanted = sum(claim.want for _, claim in self._claims)
            self._heads[queue, job] = queues.head(self._db, queue, job, self._accounts, POOL + wanted)
        free = self._heads[queue, job] = [unit for unit in self._heads[queue, job] if unit.id not in self._unwritten]
        return free[: POOL + claim.want] if len(free) >= POOL + claim.want else None

    def _own_head(self, queue: queues.Queue, job: int | None, caller: Caller, claim: Claim) -> list[Candidate]:
        self._write_leases()
        return queues.head(self._db, queue, job, [caller.id], POOL + claim.want)

    def _lease(self, caller: Caller, machine: int, vendor: str, unit: Candidate) -> str:
        key, house = f"{int(self._now * 1000):011x}{self._site.dice.getrandbits(52):013x}", caller.role is Role.HOUSE
        lease = Lease(key, caller.id, machine, self._now, self._now + LEASE_S)
        self._live[caller.id].append(lease)
        facts = {"unit_id": unit.id, "round": unit.round, "house": house, "vendor": vendor}
        self._unwritten[unit.id] = lease._asdict() | facts | {"state": AttemptState.LEASED}
        self._spent += 0 if house else unit.size
        return key

    def _write_leases(self) -> None:
        if self._unwritten:
            insert_rows(self._db, attempts, list(self._unwritten.values()))
            settle(self._site, self._db, self._unwritten)
            self._unwritten, self._heads = {}, {}

    def _assign(self) -> None:
        """Fill in the replies, each in the order of its units."""
        if not self._owed:
            return
        given: list[Row] = sorted(self._db.execute(_GIVEN, {"keys": list(self._owed)}).all())
        tasks = {job.id: _task(job) for job in self._db.execute(_JOBS, {"keys": list({row.job_id for row in given})})}
        for _, job, rows, size, key in given:
            for reply in self._owed[key]:
                reply.assignments.append(tasks[job].model_copy(update={"attempt": key, "rows": rows, "size": size}))


def _task(job: Row) -> Assignment:
    """What all of a job's assignments have in common. An order is stored where a scan has its settings."""
    details = {"settings" if job.kind == SCAN else "order": job.settings}
    files = {"network": job.network_file, "checkpoint": job.checkpoint_file}
    return Assignment(attempt="0" * 24, rows=0, size=0, kind=job.kind, **files, **details)


def _require_same_version(claim: Claim) -> None:
    if (claim.protocol, claim.arithmetic) != (PROTOCOL, ARITHMETIC):
        theirs = f"protocol {claim.protocol} and arithmetic {claim.arithmetic}"
        ours = f"the coordinator {PROTOCOL} and {ARITHMETIC}"
        raise Refused("version", f"this client has {theirs}, {ours}; install Wildgrid {__version__}")
