"""Applying rulings: the one place where units, verdicts, standings and progress change together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from wild_server.footage.indexes import wider_span
from wild_server.people.log import record
from wild_server.scheduling.ruling import Attempt, Ruling, rule, verdict_on
from wild_server.scheduling.standing import AUDIT_RATE, Standing
from wild_server.site import Site
from wild_server.storage.batching import among, update_rows
from wild_server.storage.catalogue import batches
from wild_server.storage.database import Row
from wild_server.storage.tables import accounts, attempts, job_videos, jobs, units
from wild_shared.protocol.jobs import AttemptState, JobState, Replication, UnitState, Verdict
from wild_shared.protocol.people import Status


class Unit(NamedTuple):
    id: int
    job_id: int
    job_video_id: int
    rows: int
    windows: int
    round: int
    audit: bool
    state: UnitState
    accepted: str | None


_PROGRESS = ("validated", "failed", "frames_validated", "revision")
_DOUBTS = ("reopened", "corrected")

_LOCK_UNITS = sa.select(units.c.id).where(among(units.c.id)).order_by(units.c.id).with_for_update(key_share=True)
_UNITS = _LOCK_UNITS.with_only_columns(*units.c[Unit._fields])
_JOBS = sa.select(*jobs.c["id", "replication", "state"]).where(among(jobs.c.id))
_ATTEMPTS = sa.select(attempts.c.unit_id, attempts.c.round, *attempts.c[Attempt._fields]).where(
    among(attempts.c.unit_id)
)
_ACCOUNTS_AT = sa.select(attempts.c.account_id).where(among(attempts.c.unit_id))
_STANDINGS = (
    sa.select(accounts.c.id, accounts.c.status, *accounts.c[Standing._fields])
    .where(among(accounts.c.id))
    .order_by(accounts.c.id)
    .with_for_update(key_share=True)
)
_ADVANCE_JOB = (
    jobs.update()
    .where(jobs.c.id == sa.bindparam("key"))
    .values({name: jobs.c[name] + sa.bindparam(f"more_{name}") for name in _PROGRESS + _DOUBTS})
    .returning(*jobs.c["state", "units", "validated", "failed"])
)


class Settlement:
    """The consequences of one transaction. Change attempts, `touch` their units, then `close`."""

    def __init__(self, site: Site, db: sa.Connection) -> None:
        self._site, self._db, self.now = site, db, site.now()
        self._touched: set[int] = set()
        self._jobs: dict[int, Row] = {}
        self._statuses: dict[int, Status] = {}
        self._loaded: dict[int, Standing] = {}
        self._standings: dict[int, Standing] = {}
        self._video_changes: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._job_changes: defaultdict[int, Counter[str]] = defaultdict(Counter)

    def lock(self, unit_ids: Sequence[int], account_ids: Iterable[int]) -> None:
        """Hold these units and accounts, and the accounts that have an attempt at the units."""
        self._db.execute(_LOCK_UNITS, {"keys": unit_ids}).all()
        self._load({*account_ids, *self._db.scalars(_ACCOUNTS_AT, {"keys": unit_ids}).all()})

    def _load(self, account_ids: Iterable[int]) -> None:
        for account, status, *fields in self._db.execute(_STANDINGS, {"keys": list(account_ids)}).all():
            self._statuses[account] = status
            self._loaded[account] = self._standings[account] = Standing(*fields)

    def status_of(self, account: int) -> Status:
        """Of a locked account, when it was locked."""
        return self._statuses[account]

    def touch(self, unit_ids: Iterable[int]) -> None:
        self._touched.update(unit_ids)

    def __getitem__(self, account: int) -> Standing:
        if account not in self._standings:
            self._load([account])
        return self._standings[account]

    def __setitem__(self, account: int, standing: Standing) -> None:
        self._standings[account] = standing

    def shut_out(self, account: int, status: Status) -> None:
        """Take back an account's attempts and, if it is caught, everything that rests on its word."""
        update_rows(self._db, accounts, [{"id": account, "status": status}])
        self._revise(account, attempts.c.state == AttemptState.LEASED, state=AttemptState.CANCELLED, ended=self.now)
        if status is Status.CAUGHT:
            self._revise(account, attempts.c.state == AttemptState.ANSWERED, verdict=Verdict.VOID)
            self[account] = self[account].after_caught()

    def close(self) -> None:
        while self._touched:  # a conviction touches further units
            touched, self._touched = sorted(self._touched), set()
            for batch in batches(touched):
                self._settle(batch)
        changed = [{"id": key, **new._asdict()} for key, new in self._standings.items() if new != self._loaded[key]]
        update_rows(self._db, accounts, changed)
        advanced = [{"id": key} | {n: more[n] for n in _PROGRESS} for key, more in sorted(self._video_changes.items())]
        update_rows(self._db, job_videos, advanced, adding=True)
        for key, change in sorted(self._job_changes.items()):
            self._advance_job(key, change)

    def _settle(self, unit_ids: list[int]) -> None:
        rows = list(map(Unit._make, self._db.execute(_UNITS, {"keys": unit_ids}).all()))
        if new_jobs := {unit.job_id for unit in rows} - self._jobs.keys():
            self._jobs |= {job.id: job for job in self._db.execute(_JOBS, {"keys": list(new_jobs)})}
        rounds: defaultdict[tuple[int, int], list[Attempt]] = defaultdict(list)
        for unit_id, round_, *fields in self._db.execute(_ATTEMPTS, {"keys": unit_ids}).all():
            rounds[unit_id, round_].append(Attempt(*fields))
        unit_changes, verdicts, outvoted = [], [], set()
        unneeded: list[str] = []
        caught: dict[int, Unit] = {}
        for unit in rows:
            tries = rounds[unit.id, unit.round]
            audit, ruling = self._rule(unit, tries)
            for answer, verdict in self._judge(unit, tries, ruling):
                verdicts.append({"id": answer.id, "verdict": verdict})
                if verdict is Verdict.INVALID:
                    outvoted.add(answer.account_id)
            caught |= dict.fromkeys(ruling.caught, unit)
            unneeded += ruling.unneeded
            round_ = unit.round
            if self._widen(unit, tries, ruling):
                unneeded += [a.id for a in tries if a.state is AttemptState.LEASED]
                round_, tries = round_ + 1, []
                _, ruling = self._rule(unit, tries)
            self._count(unit, ruling)
            unit_changes.append(_unit_values(unit, tries, ruling) | {"audit": audit, "round": round_})
        update_rows(self._db, units, unit_changes)
        update_rows(self._db, attempts, verdicts)
        cancelled = {"state": AttemptState.CANCELLED, "ended": self.now}
        update_rows(self._db, attempts, [{"id": key} | cancelled for key in dict.fromkeys(unneeded)])
        for account in outvoted:
            self._revise(account, attempts.c.alone, alone=False)
        for account, unit in caught.items():
            self.shut_out(account, Status.CAUGHT)
            name = self._db.scalar(sa.select(accounts.c.name).where(accounts.c.id == account))
            detail = f"{name}: the house, computing twice, contradicts it on unit {unit.id} of job {unit.job_id}"
            record(self._db, self.now, "coordinator", "caught", detail)

    def _rule(self, unit: Unit, tries: list[Attempt]) -> tuple[bool, Ruling]:
        """The ruling, and whether the unit is audited. That is drawn only once its answers are in."""
        _, replication, job_state = self._jobs[unit.job_id]
        adaptive, audit = replication is Replication.ADAPTIVE, unit.audit
        ruling = rule(tries, adaptive=adaptive, audit=audit)
        if job_state is JobState.CANCELLED:
            state = UnitState.CANCELLED if ruling.state is UnitState.OPEN else ruling.state
            live = tuple(a.id for a in tries if a.state is AttemptState.LEASED)
            return audit, ruling._replace(state=state, wanted=0, house_wanted=False, unneeded=live)
        if ruling.state is UnitState.VALIDATED and unit.state is not UnitState.VALIDATED:
            new = [a.account_id for a in tries if a.counts and not self[a.account_id].audited]
            for account in new:
                self[account] = self[account]._replace(audited=True)
            if new or self._site.dice.random() < AUDIT_RATE:
                return True, rule(tries, adaptive=adaptive, audit=True)
        return audit, ruling

    def _judge(self, unit: Unit, tries: list[Attempt], ruling: Ruling) -> Iterable[tuple[Attempt, Verdict]]:
        """The verdicts that change, with their effect on standings."""
        answers = [a for a in tries if a.counts]
        for answer in answers:
            if (verdict := verdict_on(answer, ruling)) is answer.verdict:
                continue
            standing = self[answer.account_id]
            if answer.verdict is Verdict.VALID:
                standing = standing.after_doubt(unit.windows)
            if verdict is Verdict.VALID:
                standing = standing.after_valid(unit.windows, confirmed=len(answers) > 1)
            elif verdict is Verdict.INVALID:
                standing = standing.after_invalid(self.now)
            self[answer.account_id] = standing
            yield answer, verdict

    def _widen(self, unit: Unit, tries: list[Attempt], ruling: Ruling) -> bool:
        """If the accepted answer says that frames were missing and there is a safer cut, change to it."""
        if not any(a.mismatch and a.fingerprint == ruling.accepted for a in tries):
            return False
        if span := wider_span(self._site, self._db, unit.id):
            wider = {"span": span.model_dump(), "size": span.size, "slice_file": None}
            self._db.execute(units.update().where(units.c.id == unit.id).values(wider))
        return span is not None

    def _count(self, unit: Unit, ruling: Ruling) -> None:
        validated = (ruling.state is UnitState.VALIDATED) - (unit.state is UnitState.VALIDATED)
        corrected = bool(ruling.accepted and unit.accepted and ruling.accepted != unit.accepted)
        if ruling.state is unit.state and not corrected:
            return
        change = {
            "validated": validated,
            "failed": (ruling.state is UnitState.FAILED) - (unit.state is UnitState.FAILED),
            "frames_validated": validated * unit.rows,
            "revision": 1,
            "reopened": int(validated < 0),
            "corrected": int(corrected),
        }
        self._video_changes[unit.job_video_id].update(change)
        self._job_changes[unit.job_id].update(change)

    def _advance_job(self, key: int, change: Counter[str]) -> None:
        more = {f"more_{name}": change[name] for name in _PROGRESS + _DOUBTS}
        job = self._db.execute(_ADVANCE_JOB, {"key": key} | more).one()
        values: dict[str, Any] = {"changed": self.now} if change["reopened"] or change["corrected"] else {}
        state = JobState.DONE if job.validated + job.failed == job.units else JobState.RUNNING
        if job.state not in (state, JobState.CANCELLED):
            values |= {"state": state, "finished": self.now if state is JobState.DONE else None}
        if values:
            self._db.execute(jobs.update().where(jobs.c.id == key).values(values))

    def _revise(self, account: int, condition: sa.ColumnElement[bool], **values: object) -> None:
        change = attempts.update().where(attempts.c.account_id == account, condition).values(values)
        self.touch(self._db.scalars(change.returning(attempts.c.unit_id)))


def settle(site: Site, db: sa.Connection, unit_ids: Iterable[int]) -> None:
    """Bring units up to date with their attempts."""
    settlement = Settlement(site, db)
    settlement.touch(unit_ids)
    settlement.close()


def _unit_values(unit: Unit, tries: list[Attempt], ruling: Ruling) -> dict[str, Any]:
    return {
        "id": unit.id,
        "state": ruling.state,
        "accepted": ruling.accepted or unit.accepted,
        "wanted": ruling.wanted,
        "house_wanted": ruling.house_wanted,
        "answers": sum(a.counts for a in tries),
        "vendor": next((a.vendor for a in tries if a.counts or a.state is AttemptState.LEASED), None),
    }
