"""Which of the waiting units a machine gets. Pure."""

import random
from collections.abc import Sequence
from typing import NamedTuple

POOL = 48
"""Units at the head of a job that lots are drawn among, so that timing a request cannot pick a partner's unit."""
OTHER_VENDOR_ODDS = 16
"""Odds, not a rule: volunteers name their own vendor, and a rule would let them steer."""


class Candidate(NamedTuple):
    id: int
    size: int
    round: int
    answers: int
    vendor: str | None
    """Of the unit's first copy, if one is out."""


def draw(candidates: Sequence[Candidate], vendor: str, dice: random.Random) -> list[Candidate]:
    """The candidates in the order in which a volunteer gets them."""
    return sorted(candidates, key=lambda unit: dice.expovariate(1 if unit.vendor == vendor else OTHER_VENDOR_ODDS))


def house_order(candidates: Sequence[Candidate]) -> list[Candidate]:
    """A house answer stands alone, so it goes where it wastes no volunteer's work in progress."""
    return sorted(candidates, key=lambda unit: (unit.vendor is not None and not unit.answers, unit.id))
