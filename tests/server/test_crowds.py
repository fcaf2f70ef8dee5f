"""Many requests at once: in one transaction, and through several coordinators."""

import asyncio
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from crowd import Crowd, queue_clips, register
from lab import Lab, answer, claim_body, failure, machine
from processes import Cluster
from wild_server.api.desks import Desk
from wild_server.people.accounts import set_status
from wild_server.people.policy import change_policy
from wild_server.refusals import Refused
from wild_server.scheduling.leases import answer_claims
from wild_server.scheduling.reports import record_reports
from wild_server.site import Site
from wild_shared.protocol.people import Policy, Status


def test_claims_served_together_give_each_unit_to_two_accounts(lab):
    lab.submit(70)
    callers, holders = [lab.account(f"v{number}") for number in range(40)], {}
    for group in (callers[:4], callers[4:]):
        works = answer_claims(lab.site, [(caller, claim_body(want=8)) for caller in group])
        for caller, work in zip(group, works, strict=True):
            assert len(work.assignments) <= 4
            for assignment in work.assignments:
                holders.setdefault(assignment.size, []).append(caller.id)

    assert Counter((len(accounts), len(set(accounts))) for accounts in holders.values()) == {(2, 2): 70}


def test_an_account_that_claims_twice_in_a_round_keeps_to_its_quota(lab):
    lab.submit(200)
    caller = lab.account("v")
    claims = [claim_body(want=3), claim_body(want=3), claim_body(machine("two"), want=3)]
    first, repeated, second = answer_claims(lab.site, [(caller, claim) for claim in claims])

    assert first == repeated
    assert (len(first.assignments), len(second.assignments)) == (3, 1)


def test_claims_served_together_keep_to_one_budget(lab):
    lab.submit(200)
    change_policy(lab.site, "admin", Policy(monthly_gb=300e-9))
    works = answer_claims(lab.site, [(lab.account(f"v{number}"), claim_body(want=4)) for number in range(20)])

    assert 250 < sum(assignment.size for work in works for assignment in work.assignments) <= 300


def test_reports_served_together_count_once_and_a_refusal_stops_no_other(lab):
    job, (one, other, barred) = lab.submit(1), map(lab.account, "abc")
    first, second = answer(lab.take(one)), answer(lab.take(other))
    set_status(lab.site, lab.owner, barred.id, Status.SUSPENDED)
    requests = [(one, [first]), (barred, [first]), (other, [first]), (one, [first]), (other, [second])]
    replies = record_reports(lab.site, requests)

    assert isinstance(replies.pop(1), Refused)
    assert [receipt.recorded for (receipt,) in replies] == [True, False, True, True]
    assert (lab.job(job).validated, lab.standing(one).valid, lab.standing(other).valid) == (1, 1, 1)


def test_a_desk_serves_a_queue_together_and_a_fault_spoils_only_its_own_request():
    turns = []

    def halves(numbers):
        turns.append(len(numbers))
        return [12 // number for number in numbers]

    async def ask():
        desk = Desk("test", halves, most=3)
        return await asyncio.gather(*map(desk.ask, [1, 2, 3, 4, 0]), return_exceptions=True)

    *answers, fault = asyncio.run(ask())

    assert answers == [12, 6, 4, 3]
    assert isinstance(fault, ZeroDivisionError)
    assert turns == [3, 2, 1, 1]


def rows(site, statement):
    with site.database.read() as db:
        return db.execute(sa.text(statement)).all()


def test_of_two_coordinators_one_is_killed_and_no_attempt_is_leased_twice_or_lost(tmp_path, postgres):
    units = 1000
    with Site(tmp_path / "server", postgres) as site, ExitStack() as stack:
        queue_clips(site, units)
        (tmp_path / "other").mkdir()
        (tmp_path / "other" / "server").symlink_to(site.folder)
        clusters = [stack.enter_context(Cluster(tmp_path / name, database=postgres)) for name in (".", "other")]
        crowd = Crowd([cluster.address for cluster in clusters], register(site, 200))

        def done():
            if len(crowd.acknowledged) > units and clusters[0].processes:
                clusters[0].kill("server", children=True)
            return len(crowd.acknowledged) >= 2 * units

        crowd.repeat(crowd.compute, done, at_once=32)

        assert crowd.resent
        assert all(len(holders) == 1 for holders in crowd.given.values())
        assert sorted(rows(site, "SELECT id, verdict FROM attempts")) == [(key, "valid") for key in sorted(crowd.given)]
        assert sorted(crowd.acknowledged) == sorted(crowd.given)
        assert rows(site, "SELECT state, validated FROM jobs") == [("done", units)]
        assert rows(site, "SELECT sum(valid) FROM accounts") == [(2 * units,)]
        assert not any("Traceback" in cluster.output("server") for cluster in clusters)


@pytest.mark.parametrize("seed", [1, pytest.param(0, marks=pytest.mark.thorough)])
def test_coordinators_that_race_through_lies_errors_and_convictions_keep_their_books(tmp_path, postgres, seed):
    with Lab(tmp_path, seed, postgres) as lab:
        job, honest = lab.submit(150), [lab.account(f"v{number}") for number in range(12)]
        liars, house = [lab.account(f"liar{number}") for number in range(4)], lab.account("house", "house")

        def coordinate(number):
            dice = random.Random(seed * 10 + number)

            def report(caller, assignment):
                if caller is not house and dice.random() < 0.03:
                    return failure(assignment)
                return answer(assignment, "lie" if caller in liars else "true")

            with Site(tmp_path, postgres, clock=lambda: lab.time, dice=dice) as site:
                while rows(site, "SELECT 1 FROM units WHERE state != 'validated' OR house_wanted LIMIT 1"):
                    callers = dice.sample([*honest, *liars, house], 6)
                    works = answer_claims(site, [(c, claim_body(machine(str(number)), want=2)) for c in callers])
                    given = [
                        (c, w.assignments) for c, w in zip(callers, works, strict=True) if not isinstance(w, Refused)
                    ]
                    record_reports(site, [(c, [report(c, a) for a in assignments]) for c, assignments in given])

        with ThreadPoolExecutor(3) as threads:
            list(threads.map(coordinate, range(3)))
        caught = {number for (number,) in lab.rows("SELECT id FROM accounts WHERE status = 'caught'")}
        valid = "SELECT count(*) FROM attempts WHERE account_id = accounts.id AND verdict = 'valid'"

        assert (lab.job(job).state, lab.job(job).validated) == ("done", 150)
        assert lab.rows("SELECT validated FROM job_videos") == [(150,)]
        assert caught and caught <= {liar.id for liar in liars}
        assert not lab.rows(f"SELECT name FROM accounts WHERE valid != ({valid})")
