"""Lost replies, silence, slowness, errors and cancelling."""

import pytest

from lab import answer, failure
from wild_server.jobs.control import cancel_job, prioritise_job, retry_job
from wild_server.people.policy import change_policy
from wild_server.scheduling.leases import DEADLINE_S, LEASE_S
from wild_server.scheduling.sweeps import Sweeper
from wild_shared.protocol.people import Policy


def test_a_claim_whose_reply_was_lost_gets_the_same_attempts(lab):
    lab.submit(20)
    volunteer = lab.account("v")

    assert lab.claim(volunteer, 3).assignments == lab.claim(volunteer, 3).assignments != []
    assert lab.rows("SELECT count(*) FROM attempts") == [(3,)]


def test_a_repeated_report_changes_nothing_even_with_another_answer(lab):
    job, house = lab.submit(1), lab.account("h", "house")
    assignment = lab.take(house)
    lab.report(house, answer(assignment), answer(assignment, "twice in one batch"))
    before = lab.job(job), lab.standing(house), lab.rows("SELECT * FROM answers")
    lab.report(house, answer(assignment, "second thoughts"))
    lab.report(house, failure(assignment))

    assert (lab.job(job), lab.standing(house), lab.rows("SELECT * FROM answers")) == before
    assert lab.standing(house).valid == 1


def test_nobody_can_report_on_the_attempt_of_another(lab):
    lab.submit(1)
    (receipt,) = lab.report(lab.account("thief"), answer(lab.take(lab.account("v"))))

    assert not receipt.recorded
    assert lab.rows("SELECT state FROM attempts") == [("leased",)]


def test_heartbeats_keep_a_lease_until_the_deadline_and_no_longer(lab):
    lab.submit(1)
    volunteer = lab.account("v")
    held, began = [lab.take(volunteer)], lab.time
    while not lab.claim(volunteer, 0, held).drop:
        lab.wait(LEASE_S - 10)

    assert DEADLINE_S < lab.time - began < DEADLINE_S + LEASE_S


def test_a_late_answer_counts_once_even_if_the_account_was_asked_again(lab):
    job, late = lab.submit(1), lab.account("late")
    first = lab.take(late)
    lab.wait(LEASE_S + 1)
    again = lab.take(late)
    receipts = lab.report(late, answer(first)) + lab.report(late, answer(again))
    assert [receipt.recorded for receipt in receipts] == [True, False]
    assert lab.job(job).validated == 0
    lab.work(lab.account("other"))

    assert lab.job(job).state == "done"


def test_an_outage_of_the_coordinator_costs_no_lease(lab):
    lab.submit(1)
    volunteer = lab.account("v")
    held = [lab.take(volunteer)]
    sweeper = Sweeper()
    for _ in ("before it starts", "while it runs"):
        lab.time += 10 * LEASE_S
        sweeper(lab.site)
        assert lab.claim(volunteer, 0, held).drop == []

    for _ in range(4):
        lab.time += LEASE_S / 3
        sweeper(lab.site)
    assert lab.claim(volunteer, 0, held).drop == [held[0].attempt]


def test_the_last_unit_is_reissued_and_the_slow_machine_told_to_stop(lab):
    job, slow, (quick, spare) = lab.submit(3), lab.account("slow"), map(lab.account, "ab")
    held = [lab.take(slow)]
    lab.work(quick)
    lab.work(spare)
    assert lab.job(job).validated == 2
    lab.wait(30)
    lab.work(spare)

    assert lab.job(job).state == "done"
    assert lab.claim(slow, 0, held).drop == [held[0].attempt]
    assert lab.standing(slow).quota == 4


def test_nothing_is_reissued_while_the_job_has_untouched_units(lab):
    lab.submit(50)
    lab.take(lab.account("slow"))
    lab.wait(LEASE_S - 1)

    assert lab.rows("SELECT overdue FROM attempts") == [(0,)]


def test_a_unit_fails_on_errors_from_three_accounts_and_can_be_retried(lab):
    job, volunteers = lab.submit(1), [lab.account(name) for name in "abc"]
    for volunteer in volunteers:
        assert lab.job(job).state == "running"
        lab.report(volunteer, failure(lab.take(volunteer)))
    assert (lab.job(job).state, lab.job(job).failed) == ("done", 1)
    retry_job(lab.site, lab.owner, job)
    for volunteer in volunteers:
        lab.work(volunteer)

    assert (lab.job(job).validated, lab.job(job).failed) == (1, 0)


def test_a_malformed_result_is_an_error_with_a_reason(lab):
    lab.submit(1)
    volunteer = lab.account("v")
    (receipt,) = lab.report(volunteer, answer(lab.take(volunteer)).model_copy(update={"result": b"short"}))

    assert "5 bytes" in receipt.reason
    assert lab.standing(volunteer).errors == 1


def test_cancelling_reaches_the_machines_and_keeps_what_is_validated(lab):
    job, volunteer = lab.submit(5), lab.account("v")
    lab.work(lab.account("h", "house"), most=2)
    held = [lab.take(volunteer)]
    cancel_job(lab.site, lab.owner, job)

    assert lab.claim(volunteer, 1, held).drop == [held[0].attempt]
    assert not lab.claim(volunteer).assignments
    assert (lab.job(job).state, lab.job(job).validated) == ("cancelled", 2)


def test_a_job_of_higher_priority_goes_first(lab):
    lab.submit(5)
    prioritise_job(lab.site, lab.owner, lab.submit(2), 1)

    assert sorted(assignment.size for assignment in lab.work(lab.account("v"), most=2)) == [6, 7]


def test_the_bandwidth_budget_holds_until_the_next_month_and_spares_the_house(lab):
    job, volunteer = lab.submit(10), lab.account("v")
    change_policy(lab.site, "admin", Policy(monthly_gb=12e-9))

    assert 0 < sum(assignment.size for assignment in lab.work(volunteer)) <= 12
    assert "budget" in lab.claim(volunteer).reason
    lab.time += 32 * 86400
    assert lab.work(volunteer)
    lab.work(lab.account("h", "house"))
    assert lab.job(job).state == "done"


@pytest.mark.parametrize("room", [0, 5, 12])
def test_a_machine_gets_no_more_bytes_than_it_has_room_for(lab, room):
    lab.submit(10)
    given = lab.claim(lab.account("v"), 4, max_bytes=room).assignments

    assert sum(assignment.size for assignment in given) <= room
    assert bool(given) == bool(room)
