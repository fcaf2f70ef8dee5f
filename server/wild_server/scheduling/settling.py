"""Applying rulings: the one place where units, verdicts, standings and progress change together."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from wild_server.footage.indexes import wider_span
from wild_server.people.log import record
from wild_server.scheduling.ruling import Attempt, Ruling, rule, verdict_on
from wild_server.scheduling.standing import AUDIT_RATE, Standing
from wild_server.site import Site
from wild_server.storage.catalogue import batches
from wild_server.storage.database import Row
from wild_server.storage.tables import accounts, attempts, job_videos, jobs, units
from wild_shared.protocol.jobs import AttemptState, JobState, Replication, UnitState, Verdict
from wild_shared.protocol.people import Status

_KEY: sa.BindParameter[Any] = sa.bindparam("key")
_KEYS: sa.BindParameter[Any] = sa.bindparam("keys", expanding=True)
_PROGRESS = ("validated", "failed", "frames_validated", "revision")
_DOUBTS = ("reopened", "corrected")

_UNITS = (
    sa.select(
        *units.c["id", "job_id", "job_video_id", "rows", "windows", "round", "audit", "state", "accepted"],
        jobs.c.replication,
        jobs.c.state.label("job_state"),
    )
    .join(jobs)
    .where(units.c.id.in_(_KEYS))
    .with_for_update(of=units)
)
_ATTEMPTS = sa.select(attempts.c.unit_id, attempts.c.round, *attempts.c[Attempt._fields]).where(
    attempts.c.unit_id.in_(_KEYS)
)
_STANDING = sa.select(*accounts.c[Standing._fields]).where(accounts.c.id == _KEY).with_for_update()
_SET_UNIT = units.update().where(units.c.id == _KEY)
_SET_ACCOUNT = accounts.update().where(accounts.c.id == _KEY)
SET_ATTEMPT = attempts.update().where(attempts.c.id == _KEY)


def _adding(table: sa.Table, names: Iterable[str]) -> sa.Update:
    return table.update().where(table.c.id == _KEY).values({n: table.c[n] + sa.bindparam(f"more_{n}") for n in names})


_ADVANCE_VIDEO = _adding(job_videos, _PROGRESS)
_ADVANCE_JOB = _adding(jobs, _PROGRESS + _DOUBTS).returning(*jobs.c["state", "units", "validated", "failed"])


class Settlement:
    """The consequences of one transaction. Change attempts, `touch` their units, then `close`."""

    def __init__(self, site: Site, db: sa.Connection) -> None:
        self._site, self._db, self.now = site, db, site.now()
        self._touched: set[int] = set()
        self._loaded: dict[int, Standing] = {}
        self._standings: dict[int, Standing] = {}
        self._video_changes: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._job_changes: defaultdict[int, Counter[str]] = defaultdict(Counter)

    def touch(self, unit_ids: Iterable[int]) -> None:
        self._touched.update(unit_ids)

    def __getitem__(self, account: int) -> Standing:
        if account not in self._standings:
            standing = Standing(*self._db.execute(_STANDING, {"key": account}).one())
            self._loaded[account] = self._standings[account] = standing
        return self._standings[account]

    def __setitem__(self, account: int, standing: Standing) -> None:
        self._standings[account] = standing

    def shut_out(self, account: int, status: Status) -> None:
        """Take back an account's attempts and, if it is caught, everything that rests on its word."""
        self._db.execute(_SET_ACCOUNT, {"key": account, "status": status})
        self._revise(account, attempts.c.state == AttemptState.LEASED, state=AttemptState.CANCELLED, ended=self.now)
        if status is Status.CAUGHT:
            self._revise(account, attempts.c.state == AttemptState.ANSWERED, verdict=Verdict.VOID)
            self[account] = self[account].after_caught()

    def close(self) -> None:
        while self._touched:  # a conviction touches further units
            touched, self._touched = sorted(self._touched), set()
            for batch in batches(touched):
                self._settle(batch)
        changed = [{"key": key, **new._asdict()} for key, new in self._standings.items() if new != self._loaded[key]]
        self._write(_SET_ACCOUNT, changed)
        self._write(_ADVANCE_VIDEO, [_more(key, change, _PROGRESS) for key, change in self._video_changes.items()])
        for key, change in self._job_changes.items():
            self._advance_job(key, change)

    def _settle(self, unit_ids: list[int]) -> None:
        rows = self._db.execute(_UNITS, {"keys": unit_ids}).all()
        rounds: defaultdict[tuple[int, int], list[Attempt]] = defaultdict(list)
        for unit_id, round_, *fields in self._db.execute(_ATTEMPTS, {"keys": unit_ids}):
            rounds[unit_id, round_].append(Attempt(*fields))
        unit_changes, verdicts, outvoted = [], [], set()
        unneeded: list[str] = []
        caught: dict[int, Row] = {}
        for unit in rows:
            tries = rounds[unit.id, unit.round]
            audit, ruling = self._rule(unit, tries)
            for answer, verdict in self._judge(unit, tries, ruling):
                verdicts.append({"key": answer.id, "verdict": verdict})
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
        self._write(_SET_UNIT, unit_changes)
        self._write(SET_ATTEMPT, verdicts)
        self._write(SET_ATTEMPT, [{"key": key, "state": AttemptState.CANCELLED, "ended": self.now} for key in unneeded])
        for account in outvoted:
            self._revise(account, attempts.c.alone, alone=False)
        for account, unit in caught.items():
            self.shut_out(account, Status.CAUGHT)
            name = self._db.scalar(sa.select(accounts.c.name).where(accounts.c.id == account))
            detail = f"{name}: the house, computing twice, contradicts it on unit {unit.id} of job {unit.job_id}"
            record(self._db, self.now, "coordinator", "caught", detail)

    def _rule(self, unit: Row, tries: list[Attempt]) -> tuple[bool, Ruling]:
        """The ruling, and whether the unit is audited. That is drawn only once its answers are in."""
        adaptive, audit = unit.replication is Replication.ADAPTIVE, unit.audit
        ruling = rule(tries, adaptive=adaptive, audit=audit)
        if unit.job_state is JobState.CANCELLED:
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

    def _judge(self, unit: Row, tries: list[Attempt], ruling: Ruling) -> Iterable[tuple[Attempt, Verdict]]:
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

    def _widen(self, unit: Row, tries: list[Attempt], ruling: Ruling) -> bool:
        """If the accepted answer says that frames were missing and there is a safer cut, change to it."""
        if not any(a.mismatch and a.fingerprint == ruling.accepted for a in tries):
            return False
        if span := wider_span(self._site, self._db, unit.id):
            self._db.execute(
                _SET_UNIT, {"key": unit.id, "span": span.model_dump(), "size": span.size, "slice_file": None}
            )
        return span is not None

    def _count(self, unit: Row, ruling: Ruling) -> None:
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
        job = self._db.execute(_ADVANCE_JOB, _more(key, change, _PROGRESS + _DOUBTS)).one()
        values: dict[str, Any] = {"changed": self.now} if change["reopened"] or change["corrected"] else {}
        state = JobState.DONE if job.validated + job.failed == job.units else JobState.RUNNING
        if job.state not in (state, JobState.CANCELLED):
            values |= {"state": state, "finished": self.now if state is JobState.DONE else None}
        if values:
            self._db.execute(jobs.update().where(jobs.c.id == key).values(values))

    def _revise(self, account: int, condition: sa.ColumnElement[bool], **values: object) -> None:
        change = attempts.update().where(attempts.c.account_id == account, condition).values(values)
        self.touch(self._db.scalars(change.returning(attempts.c.unit_id)))

    def _write(self, statement: sa.Update, rows: list[dict[str, Any]]) -> None:
        if rows:
            self._db.execute(statement, rows)


def settle(site: Site, db: sa.Connection, unit_ids: Iterable[int]) -> None:
    """Bring units up to date with their attempts."""
    settlement = Settlement(site, db)
    settlement.touch(unit_ids)
    settlement.close()


def _more(key: int, change: Counter[str], names: Iterable[str]) -> dict[str, int]:
    return {"key": key} | {f"more_{name}": change[name] for name in names}


def _unit_values(unit: Row, tries: list[Attempt], ruling: Ruling) -> dict[str, Any]:
    return {
        "key": unit.id,
        "state": ruling.state,
        "accepted": ruling.accepted or unit.accepted,
        "wanted": ruling.wanted,
        "house_wanted": ruling.house_wanted,
        "answers": sum(a.counts for a in tries),
        "vendor": next((a.vendor for a in tries if a.counts or a.state is AttemptState.LEASED), None),
    }
