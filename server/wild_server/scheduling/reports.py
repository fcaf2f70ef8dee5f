"""Recording what volunteers report, many requests to a transaction.

Reports lock their units first and then every account with an attempt at those, each in the order of their numbers.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from wild_server.people.tokens import Caller, require_active
from wild_server.refusals import Refused, or_refusal
from wild_server.scheduling.deliveries import accept_delivery
from wild_server.scheduling.settling import Settlement
from wild_server.scheduling.standing import SPOT_CHECK_RATE
from wild_server.site import Site
from wild_server.storage.batching import among, update_rows
from wild_server.storage.database import Row
from wild_server.storage.tables import answers, attempts, jobs, units
from wild_shared.errors import ResultError
from wild_shared.files import sha256
from wild_shared.protocol.jobs import SCAN, AttemptState, JobState, Replication, Verdict
from wild_shared.protocol.work import Outcome, Receipt, Report
from wild_shared.results.features import ScanResult

_UNITS_OF = sa.select(attempts.c.unit_id).where(among(attempts.c.id))
_REPORTED = (
    sa.select(*attempts.c["id", "account_id", "unit_id", "round", "state"], units.c.round.label("unit_round"))
    .add_columns(jobs.c.state.label("job_state"), *jobs.c["replication", "arithmetic", "kind"])
    .add_columns(*units.c["rows", "job_id", "job_video_id"])
    .select_from(attempts.join(units).join(jobs))
    .where(among(attempts.c.id))
)
_KEPT = sa.select(answers.c.unit_id, answers.c.fingerprint).where(among(answers.c.unit_id))
_KEEP = answers.insert()
_LAPSED = (AttemptState.EXPIRED, AttemptState.CANCELLED)

Request = tuple[Caller, Sequence[Report]]


class _NeedsAllRows(Exception):
    """A delivery changes files and libraries, which only a transaction that runs alone may do."""


def record_reports(site: Site, requests: Sequence[Request]) -> list[list[Receipt] | Refused]:
    """One receipt for each attempt reported. A repeated report changes nothing."""
    try:
        receipts = site.database.write_rows(lambda db: _Round(site, db, alone=False).record(requests))
    except _NeedsAllRows:
        with site.database.write() as db:
            receipts = _Round(site, db, alone=True).record(requests)
    site.news.notify()
    return receipts


class _Round:
    def __init__(self, site: Site, db: sa.Connection, *, alone: bool) -> None:
        self._site, self._db, self._alone = site, db, alone
        self._settlement = Settlement(site, db)
        self._attempts: dict[str, Row] = {}
        self._ended: dict[str, AttemptState] = {}
        """What this round has made of attempts since it read them."""
        self._answered: list[dict[str, Any]] = []
        self._failed: list[dict[str, Any]] = []
        self._contents: dict[tuple[int, str], bytes] = {}

    def record(self, requests: Sequence[Request]) -> list[list[Receipt] | Refused]:
        keys = {"keys": [report.attempt for _, reports in requests for report in reports]}
        self._settlement.lock(self._db.scalars(_UNITS_OF, keys).all(), [caller.id for caller, _ in requests])
        self._attempts = {row.id: row for row in self._db.execute(_REPORTED, keys).all()}
        if not self._alone and any(attempt.kind != SCAN for attempt in self._attempts.values()):
            raise _NeedsAllRows
        receipts = [or_refusal(self._record, caller.id, reports) for caller, reports in requests]
        self._flush()
        self._settlement.close()
        return receipts

    def _record(self, account: int, reports: Sequence[Report]) -> list[Receipt]:
        require_active(self._settlement.status_of(account))
        firsts = {report.attempt: report for report in reversed(reports)}
        own = {key: row for key in firsts if (row := self._attempts.get(key)) and row.account_id == account}
        # Late ones go last, so that they see what the live ones did.
        ordered = sorted(firsts, key=lambda key: key in own and self._state(own[key]) in _LAPSED)
        before = len(self._failed)
        reasons = {key: self._take(own.get(key), firsts[key]) for key in ordered}
        if failed := self._failed[before:]:
            standing = self._settlement[account].after_failure(self._settlement.now, len(failed))
            errors = sum(attempt["state"] is AttemptState.ERROR for attempt in failed)
            self._settlement[account] = standing._replace(errors=standing.errors + errors)
        return [Receipt(attempt=key, recorded=not reasons[key], reason=reasons[key]) for key in reversed(firsts)]

    def _state(self, attempt: Row) -> AttemptState:
        return self._ended.get(attempt.id) or AttemptState(attempt.state)

    def _take(self, attempt: Row, report: Report) -> str | None:
        """Returns why the report does not count, if it does not."""
        if attempt is None:
            return "this account has no such attempt; its job may have been deleted"
        state = self._state(attempt)
        if state is not AttemptState.LEASED and (state not in _LAPSED or report.result is None):
            return None if state.value == report.outcome.value else f"the attempt is already {state}"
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
        if state in _LAPSED and not self._make_way_for(attempt):
            return "this account has answered the unit already"
        self._answer(attempt, result.fingerprint, report.result, result.mismatch)
        return None

    def _deliver(self, attempt: Row, content: bytes) -> str | None:
        """An order has one live attempt at most, and only that one delivers: no two answers are ever compared."""
        if self._state(attempt) is not AttemptState.LEASED:
            return "the attempt has lapsed; the order goes on from its checkpoint"
        accept_delivery(self._db, attempt.account_id, attempt.job_id, attempt.job_video_id, content)
        self._answer(attempt, sha256(content), content)
        return None

    def _answer(self, attempt: Row, fingerprint: str, content: bytes, mismatch: bool = False) -> None:
        alone = (
            attempt.replication is Replication.ADAPTIVE
            and self._settlement[attempt.account_id].trusted
            and self._site.dice.random() >= SPOT_CHECK_RATE
        )
        answer = {"verdict": Verdict.PENDING, "alone": alone, "fingerprint": fingerprint, "mismatch": mismatch}
        self._answered.append(self._end(attempt, AttemptState.ANSWERED) | answer)
        self._contents[attempt.unit_id, fingerprint] = content

    def _fail(self, attempt: Row, error: str | None) -> None:
        """End a live attempt with an error, or without one as released."""
        if self._state(attempt) is AttemptState.LEASED:
            state = AttemptState.ERROR if error else AttemptState.RELEASED
            self._failed.append(self._end(attempt, state) | {"error": error})

    def _end(self, attempt: Row, state: AttemptState) -> dict[str, Any]:
        self._ended[attempt.id] = state
        self._settlement.touch([attempt.unit_id])
        return {"id": attempt.id, "state": state, "ended": self._settlement.now}

    def _make_way_for(self, late: Row) -> bool:
        """A late answer replaces the account's newer attempt at the unit, unless that has answered too."""
        same = (attempts.c.unit_id == late.unit_id, attempts.c.round == late.round)
        mine = sa.select(attempts.c.id, attempts.c.state).where(*same, attempts.c.account_id + 0 == late.account_id)
        states = {other.id: self._state(other) for other in self._db.execute(mine)}
        if AttemptState.ANSWERED in states.values():
            return False
        for key in (key for key, state in states.items() if state is AttemptState.LEASED):
            self._ended[key] = AttemptState.CANCELLED
            update_rows(self._db, attempts, [{"id": key, "state": self._ended[key], "ended": self._settlement.now}])
        return True

    def _flush(self) -> None:
        update_rows(self._db, attempts, self._failed)  # first: an account's failed attempt makes way for its late one
        update_rows(self._db, attempts, self._answered)
        for unit, fingerprint in self._db.execute(_KEPT, {"keys": [unit for unit, _ in self._contents]}).all():
            self._contents.pop((unit, fingerprint), None)
        if self._contents:
            new = [{"unit_id": unit, "fingerprint": mark, "content": it} for (unit, mark), it in self._contents.items()]
            self._db.execute(_KEEP, new)
