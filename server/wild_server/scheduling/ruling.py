"""What follows from a unit's attempts. Pure: `settling` applies it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from wild_shared.protocol.jobs import AttemptState, UnitState, Verdict

QUORUM = 2
ERRING_ACCOUNTS = 3
HOUSE_ERRORS = 2
MOST_ANSWERS = 6
SPARE_COPIES = 2
"""Copies that may run beside overdue ones."""


class Attempt(NamedTuple):
    id: str
    account_id: int
    house: bool
    state: AttemptState
    verdict: Verdict | None = None
    fingerprint: str | None = None
    alone: bool = False
    """Its account was trusted when it answered, and no spot check was drawn."""
    overdue: bool = False
    mismatch: bool = False
    vendor: str = ""

    @property
    def counts(self) -> bool:
        return self.state is AttemptState.ANSWERED and self.verdict is not Verdict.VOID


class Ruling(NamedTuple):
    state: UnitState
    accepted: str | None = None
    wanted: int = 0
    """Further copies to give out."""
    house_wanted: bool = False
    """A house machine should compute it: an audit, a tie-break, or the second look that a conviction needs."""
    unneeded: tuple[str, ...] = ()
    """Live attempts to cancel."""
    caught: frozenset[int] = frozenset()


def rule(attempts: Sequence[Attempt], *, adaptive: bool = False, audit: bool = False) -> Ruling:
    """Judge the attempts of one round. Their order does not matter."""
    answers = [a for a in attempts if a.counts]
    live = [a for a in attempts if a.state is AttemptState.LEASED]
    errors = [a for a in attempts if a.state is AttemptState.ERROR]
    house_answers = [a for a in answers if a.house]
    answered = sum(a.state is AttemptState.ANSWERED for a in attempts)
    disputed = len({a.fingerprint for a in answers}) > 1
    house_gave_up = sum(a.house for a in errors) >= HOUSE_ERRORS or len(house_answers) >= MOST_ANSWERS

    # Once the house has spoken, only the house's answers are counted.
    leader, votes, ahead = _tally(house_answers or answers)
    stands_alone = not disputed and bool(house_answers or (answered == 1 and any(a.alone for a in answers)))
    accepted = leader if stands_alone or (votes >= QUORUM and ahead) else None
    hopeless = len({a.account_id for a in errors}) >= ERRING_ACCOUNTS or len(answers) >= MOST_ANSWERS
    failed = accepted is None and (house_gave_up or (hopeless and not house_answers))

    needs_house = not house_gave_up and (accepted is None if house_answers else audit or disputed or failed)
    house_at_work = any(a.house and not a.overdue for a in live)
    house_wanted = needs_house and not house_at_work
    if accepted is None and not failed:
        needed = max(1, (1 if adaptive and not answered else QUORUM) - votes)
        wanted = min(needed - sum(not a.overdue for a in live), needed + SPARE_COPIES - len(live))
        return Ruling(UnitState.OPEN, None, 0 if house_answers or house_at_work else max(0, wanted), house_wanted)
    unneeded = tuple(a.id for a in live if not (a.house and needs_house))
    if failed:
        return Ruling(UnitState.FAILED, None, 0, house_wanted, unneeded)
    caught = frozenset(a.account_id for a in answers if house_answers and not a.house and a.fingerprint != accepted)
    return Ruling(UnitState.VALIDATED, accepted, 0, house_wanted, unneeded, caught)


def verdict_on(answer: Attempt, ruling: Ruling) -> Verdict:
    if ruling.state is UnitState.VALIDATED:
        return Verdict.VALID if answer.fingerprint == ruling.accepted else Verdict.INVALID
    if answer.verdict is Verdict.INVALID:
        return Verdict.INVALID
    return Verdict.PENDING if ruling.state is UnitState.OPEN else Verdict.UNDECIDED


def _tally(answers: Sequence[Attempt]) -> tuple[str | None, int, bool]:
    """The commonest answer, its votes, and whether it has more than any other."""
    (leader, votes), (_, rival), *_ = [*Counter(a.fingerprint for a in answers).most_common(2), (None, 0), (None, 0)]
    return leader, votes, votes > rival
