"""Recording what volunteers report, a batch to a transaction."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from wild_server.people.tokens import Caller, require_active
from wild_server.scheduling.deliveries import accept_delivery
from wild_server.scheduling.settling import SET_ATTEMPT, Settlement
from wild_server.scheduling.standing import SPOT_CHECK_RATE
from wild_server.site import Site
from wild_server.storage.database import Row
from wild_server.storage.tables import accounts, answers, attempts, jobs, units
from wild_shared.errors import ResultError
from wild_shared.files import sha256
from wild_shared.protocol.jobs import SCAN, AttemptState, JobState, Replication, Verdict
from wild_shared.protocol.work import Outcome, Receipt, Report
from wild_shared.results.features import ScanResult

_ACCOUNT: sa.BindParameter[int] = sa.bindparam("account")
_STATUS = sa.select(accounts.c.status).where(accounts.c.id == _ACCOUNT).with_for_update()
_REPORTED = (
    sa.select(*attempts.c["id", "unit_id", "round", "state", "house"], units.c.round.label("unit_round"), units.c.rows)
    .add_columns(jobs.c.state.label("job_state"), jobs.c.replication, jobs.c.arithmetic)
    .add_columns(jobs.c.kind, units.c.job_id, units.c.job_video_id)
    .select_from(attempts.join(units).join(jobs))
    .where(attempts.c.id.in_(sa.bindparam("keys", expanding=True)), attempts.c.account_id + 0 == _ACCOUNT)
    .with_for_update(of=units)
)
_ANSWER = {name: sa.bindparam(name, type_=answers.c[name].type) for name in ("unit_id", "fingerprint", "content")}
_KEEP_ANSWER = answers.insert().from_select(
    list(_ANSWER),
    sa.select(*_ANSWER.values()).where(
        ~sa.exists().where(answers.c.unit_id == _ANSWER["unit_id"], answers.c.fingerprint == _ANSWER["fingerprint"])
    ),
)
_LAPSED = (AttemptState.EXPIRED, AttemptState.CANCELLED)


def record_reports(site: Site, caller: Caller, reports: Sequence[Report]) -> list[Receipt]:
    """One receipt for each attempt reported. A repeated report changes nothing."""
    firsts = {report.attempt: report for report in reversed(reports)}
    with site.announcing() as db:
        require_active(db.execute(_STATUS, {"account": caller.id}).scalar_one())
        rows = {row.id: row for row in db.execute(_REPORTED, {"keys": list(firsts), "account": caller.id})}
        batch = _Batch(site, db, caller)
        # Late ones go last, so that they see what the live ones did.
        ordered = sorted(firsts, key=lambda key: key in rows and rows[key].state in _LAPSED)
        reasons = {key: batch.take(rows.get(key), firsts[key]) for key in ordered}
        batch.close()
    return [Receipt(attempt=key, recorded=not reasons[key], reason=reasons[key]) for key in reversed(firsts)]


class _Batch:
    def __init__(self, site: Site, db: sa.Connection, caller: Caller) -> None:
        self._site, self._db, self._account = site, db, caller.id
        self._settlement = Settlement(site, db)
        self._answered: list[dict[str, Any]] = []
        self._contents: list[dict[str, Any]] = []
        self._failures = self._errors = 0

    def take(self, attempt: Row, report: Report) -> str | None:
        """Returns why the report does not count, if it does not."""
        if attempt is None:
            return "this account has no such attempt; its job may have been deleted"
        if attempt.state is not AttemptState.LEASED and (attempt.state not in _LAPSED or report.result is None):
            return None if attempt.state.value == report.outcome.value else f"the attempt is already {attempt.state}"
        if attempt.job_state is JobState.CANCELLED or attempt.round != attempt.unit_round:
            return "the answer is no longer needed"
        if report.result is None:
            self._fail(attempt, report.error or "no cause given" if report.outcome is Outcome.ERROR else None)
            return None
        try:
            if attempt.kind != SCAN:
                return self._deliver(attempt, report.result)
            result = ScanResult.from_bytes(report.result, attempt.rows)
        except ResultError as error:
            self._fail(attempt, str(error))
            return str(error)
        if result.arithmetic != attempt.arithmetic:
            self._fail(attempt, None)
            return f"the result has arithmetic version {result.arithmetic} and the job {attempt.arithmetic}"
        if attempt.state in _LAPSED and not self._make_way_for(attempt):
            return "this account has answered the unit already"
        self._answer(attempt, result.fingerprint, report.result, result.mismatch)
        return None

    def close(self) -> None:
        self._flush()
        if self._failures:
            standing = self._settlement[self._account].after_failure(self._settlement.now, self._failures)
            self._settlement[self._account] = standing._replace(errors=standing.errors + self._errors)
        self._settlement.close()

    def _deliver(self, attempt: Row, content: bytes) -> str | None:
        """An order has one live attempt at most, and only that one delivers: no two answers are ever compared."""
        if attempt.state is not AttemptState.LEASED:
            return "the attempt has lapsed; the order goes on from its checkpoint"
        accept_delivery(self._db, self._account, attempt.job_id, attempt.job_video_id, content)
        self._answer(attempt, sha256(content), content)
        return None

    def _answer(self, attempt: Row, fingerprint: str, content: bytes, mismatch: bool = False) -> None:
        alone = (
            attempt.replication is Replication.ADAPTIVE
            and self._settlement[self._account].trusted
            and self._site.dice.random() >= SPOT_CHECK_RATE
        )
        self._answered.append(
            {"key": attempt.id, "state": AttemptState.ANSWERED, "verdict": Verdict.PENDING, "alone": alone}
            | {"fingerprint": fingerprint, "mismatch": mismatch, "ended": self._settlement.now}
        )
        self._contents.append({"unit_id": attempt.unit_id, "fingerprint": fingerprint, "content": content})
        self._settlement.touch([attempt.unit_id])

    def _fail(self, attempt: Row, error: str | None) -> None:
        """End a live attempt with an error, or without one as released."""
        if attempt.state is AttemptState.LEASED:
            state = AttemptState.ERROR if error else AttemptState.RELEASED
            self._db.execute(
                SET_ATTEMPT, {"key": attempt.id, "state": state, "error": error, "ended": self._settlement.now}
            )
            self._settlement.touch([attempt.unit_id])
            self._failures += 1
            self._errors += bool(error)

    def _make_way_for(self, late: Row) -> bool:
        """A late answer replaces the account's newer attempt at the unit, unless that has answered too."""
        self._flush()
        same = (attempts.c.unit_id == late.unit_id, attempts.c.round == late.round)
        mine = sa.and_(*same, attempts.c.account_id + 0 == self._account)
        if self._db.scalar(sa.select(sa.exists().where(mine, attempts.c.state == AttemptState.ANSWERED))):
            return False
        newer = attempts.update().where(mine, attempts.c.state == AttemptState.LEASED)
        self._db.execute(newer.values(state=AttemptState.CANCELLED, ended=self._settlement.now))
        return True

    def _flush(self) -> None:
        if self._answered:
            self._db.execute(SET_ATTEMPT, self._answered)
            self._db.execute(_KEEP_ANSWER, self._contents)
            self._answered, self._contents = [], []
