"""The pure rules: what follows from a unit's attempts, and what work does to an account's standing."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wild_server.scheduling.ruling import Attempt, rule
from wild_server.scheduling.standing import Standing
from wild_shared.protocol.jobs import AttemptState, Verdict

STATES = {".": AttemptState.LEASED, "~": AttemptState.LEASED, "!": AttemptState.ERROR, "-": AttemptState.EXPIRED}


def attempts(story):
    """A word is an account (H is the house), then its answer or a sign: . live, ~ overdue, ! error, - expired."""
    made = []
    for number, (who, what) in enumerate(story.split()):
        answer = {} if what in STATES else {"verdict": Verdict.PENDING, "fingerprint": what}
        state = STATES.get(what, AttemptState.ANSWERED)
        made.append(Attempt(str(number), ord(who), who == "H", state, overdue=what == "~", **answer))
    return made


@pytest.mark.parametrize(
    ("story", "state", "accepted", "wanted", "house_wanted", "caught"),
    [
        ("", "open", None, 2, False, ""),
        ("1x", "open", None, 1, False, ""),
        ("1x 2.", "open", None, 0, False, ""),
        ("1x 2~", "open", None, 1, False, ""),
        ("1x 2~ 3~ 4~", "open", None, 0, False, ""),
        ("1x 2x", "validated", "x", 0, False, ""),
        ("1x 2y", "open", None, 1, True, ""),
        ("1x 2y 3x", "validated", "x", 0, True, ""),
        ("1x 2y 3x 4y", "open", None, 1, True, ""),
        ("H.", "open", None, 0, False, ""),
        ("Hx", "validated", "x", 0, False, ""),
        ("1y 2y Hx", "open", None, 0, True, ""),
        ("1y 2y 3x Hx Hx", "validated", "x", 0, False, "12"),
        ("1y 2y Hx Hy", "open", None, 0, True, ""),
        ("1y 2y Hx Hy Hy", "validated", "y", 0, False, ""),
        ("1! 2!", "open", None, 2, False, ""),
        ("1! 2! 3!", "failed", None, 0, True, ""),
        ("1! 2! 3! Hx", "validated", "x", 0, False, ""),
        ("H! H!", "failed", None, 0, False, ""),
        ("1a 2b 3c 4d 5e 6f", "failed", None, 0, True, ""),
        ("1- 2- 3- 4- 5- 6- 7-", "open", None, 2, False, ""),
    ],
)
def test_a_unit_is_ruled_as_the_manual_says(story, state, accepted, wanted, house_wanted, caught):
    ruling = rule(attempts(story))

    assert (ruling.state, ruling.accepted, ruling.wanted, ruling.house_wanted) == (
        state,
        accepted,
        wanted,
        house_wanted,
    )
    assert ruling.caught == set(map(ord, caught))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from("xy.~!-"), max_size=8), st.integers(0, 3), st.booleans(), st.randoms())
def test_the_order_of_attempts_does_not_matter(signs, houses, adaptive, dice):
    tries = attempts(" ".join(f"{'H' if n < houses else n}{sign}" for n, sign in enumerate(signs)))
    one, other = rule(tries, adaptive=adaptive), rule(dice.sample(tries, len(tries)), adaptive=adaptive)

    assert one._replace(unneeded=set(one.unneeded)) == other._replace(unneeded=set(other.unneeded))


def test_a_quota_halves_to_below_where_it_began_and_rests_lengthen():
    standing, seen = Standing(quota=16), []
    for _ in range(6):
        standing = standing.after_invalid(now=0)
        seen.append((standing.quota, standing.rests_until))

    assert seen == [(8, 0), (4, 0), (2, 0), (1, 30), (1, 60), (1, 120)]
