"""Who gets which units, whose word counts, and what happens when it proves false."""

from collections import Counter

import pytest

from databases import slow_on_postgres
from lab import WINDOWS, answer, claim_body, failure, machine, only, result
from wild_server.people.accounts import set_status
from wild_server.people.tokens import OPERATOR
from wild_server.refusals import Refused
from wild_server.scheduling.leases import answer_claims
from wild_shared.protocol.people import Status
from wild_shared.protocol.work import Outcome


def accepted(lab):
    return dict(lab.rows("SELECT size, accepted FROM units WHERE state = 'validated'"))


def truth(assignments):
    return {assignment.size: result(assignment).fingerprint for assignment in assignments}


def earn_trust(lab, *volunteers):
    for _ in range(2):
        lab.submit(8)
        for volunteer in volunteers:
            lab.work(volunteer)
    assert all(lab.standing(volunteer).trusted for volunteer in volunteers)


def test_an_account_with_two_machines_never_confirms_itself(lab):
    job, solo = lab.submit(1), lab.account("solo")
    first = lab.take(solo)
    assert not lab.claim(solo, on=machine("two")).assignments
    lab.report(solo, answer(first))

    assert not lab.claim(solo, on=machine("two")).assignments
    assert lab.job(job).validated == 0
    assert "second volunteer" in lab.job(job).waiting_for


@pytest.mark.parametrize(("audience", "reached"), [("house", 1), ("invited", 2), ("anyone", 3)])
def test_footage_reaches_only_the_audience_that_its_owner_chose(lab, audience, reached):
    lab.submit(9, audience=audience)
    callers = [lab.account("h", "house"), lab.account("invited"), lab.account("stranger", invited=False)]

    assert [bool(lab.claim(caller).assignments) for caller in callers] == [True] * reached + [False] * (3 - reached)


def test_a_second_copy_goes_by_preference_to_another_vendor(lab):
    lab.submit(40)
    vendors = {}
    for number, vendor in enumerate(["amd", "intel"] * 5):
        vendors |= {
            a.size: vendor for a in lab.claim(lab.account(f"v{number}"), 4, on=machine(vendor=vendor)).assignments
        }
    mixed = Counter()
    for number in range(10):
        unit = lab.take(lab.account(f"w{number}"), on=machine(vendor="amd")).size
        mixed[vendors.get(unit)] += 1

    assert mixed["amd"] <= 1 < mixed["intel"]


def test_asking_right_after_a_partner_seldom_gives_the_same_unit(lab):
    lab.submit(500)
    met = sum(lab.take(lab.account(f"a{n}")).size == lab.take(lab.account(f"b{n}")).size for n in range(40))

    assert met <= 3


def test_a_disagreement_gets_a_third_copy_and_costs_the_loser(lab):
    job, (right, wrong, third) = lab.submit(1), map(lab.account, "abc")
    done = lab.work(right)
    lab.work(wrong, "false")
    assert lab.job(job).validated == 0
    lab.work(third)

    assert accepted(lab) == truth(done)
    assert (lab.standing(right).quota, lab.standing(right).credit) == (5, WINDOWS / 1e6)
    assert (lab.standing(wrong).quota, lab.standing(wrong).credit) == (2, 0)


def test_answering_fast_earns_neither_quota_nor_more_work(lab):
    lab.submit(200)
    hasty = lab.account("hasty")

    assert len(lab.claim(hasty, 64).assignments) == 4
    assert len(lab.work(hasty, "zeros")) == 16
    assert lab.standing(hasty).quota == 4
    assert "await another" in lab.claim(hasty).reason


@slow_on_postgres
def test_two_accounts_at_their_limits_confirm_each_other_and_go_on(lab):
    job, pair = lab.submit(300), [lab.account("a"), lab.account("b")]
    while [volunteer for volunteer in pair if lab.work(volunteer)]:
        pass

    assert lab.job(job).state == "done"


def test_giving_units_back_to_fish_for_others_soon_stops_the_supply(lab):
    lab.submit(100)
    fisher, seen = lab.account("fisher"), 0
    while given := lab.claim(fisher, 64).assignments:
        seen += len(given)
        lab.report(fisher, *(failure(assignment, Outcome.RELEASED) for assignment in given))

    assert seen == 4 + 1 + 1 + 1
    assert "resting" in lab.claim(fisher).reason


def test_new_colluders_are_audited_and_caught_and_their_results_corrected(lab):
    job, pair = lab.submit(10), [lab.account("a"), lab.account("b")]
    done = lab.work(pair[0], "plot")
    lab.work(pair[1], "plot")
    assert (lab.job(job).state, lab.job(job).changed) == ("done", None)

    house = lab.account("h", "house")
    lab.work(house, most=1)
    assert lab.standing(pair[0]).status == "active"
    lab.work(house, most=1)
    assert (lab.job(job).state, lab.job(job).validated) == ("running", 1)
    lab.work(house)

    assert accepted(lab) == truth(done)
    assert (lab.job(job).state, lab.job(job).reopened, lab.job(job).corrected) == ("done", 10, 10)
    assert lab.job(job).changed
    assert [(lab.standing(v).status, lab.standing(v).credit) for v in pair] == [("caught", 0)] * 2
    with pytest.raises(Refused, match="proved wrong"):
        lab.claim(pair[0])


@slow_on_postgres
def test_colluders_who_first_earn_trust_are_caught_by_random_audits(lab):
    house, pair = lab.account("h", "house"), [lab.account("a"), lab.account("b")]
    earn_trust(lab, *pair)
    lab.work(house)
    lab.submit(500)
    while [volunteer for volunteer in pair if lab.work(volunteer, "plot")]:
        pass
    redone = lab.work(house)

    assert {lab.standing(volunteer).status for volunteer in pair} == {"caught"}
    assert accepted(lab).items() >= truth(redone).items()
    assert truth(redone).keys() >= set(range(17, 517))


def test_one_wrong_house_answer_convicts_nobody(lab):
    job, pair, house = lab.submit(1), [lab.account("a"), lab.account("b")], lab.account("h", "house")
    done = lab.work(pair[0])
    lab.work(pair[1])
    lab.work(house, "a flipped bit", most=1)
    lab.work(house)

    assert accepted(lab) == truth(done)
    assert lab.job(job).corrected == 0
    assert [(lab.standing(v).status, lab.standing(v).valid) for v in pair] == [("active", 1)] * 2


def test_a_trusted_answer_stands_alone_only_in_an_adaptive_job(lab):
    trusted, new = lab.account("a"), lab.account("new")
    earn_trust(lab, trusted, lab.account("b"))
    strict, adaptive = lab.submit(20), lab.submit(20, replication="adaptive")
    lab.work(trusted)
    assert lab.job(strict).validated == 0
    assert lab.job(adaptive).validated >= 17

    later = lab.submit(30, replication="adaptive")
    lab.work(new, most=5)
    assert lab.job(later).validated == 0


@slow_on_postgres
def test_with_no_house_an_outvoted_turncoat_has_its_unchecked_answers_checked(lab):
    turncoat, *honest = map(lab.account, "abc")
    earn_trust(lab, turncoat, honest[0])
    job = lab.submit(150, replication="adaptive")
    lies = lab.work(turncoat, "lie")
    assert lab.job(job).validated > 100
    while [volunteer for volunteer in honest if lab.work(volunteer)]:
        pass

    assert accepted(lab).items() >= truth(lies).items()


def test_a_reinstated_account_works_again_but_its_old_answers_stay_void(lab):
    job, pair = lab.submit(1), [lab.account("a"), lab.account("b")]
    for volunteer in pair:
        lab.work(volunteer)
    for status in (Status.CAUGHT, Status.ACTIVE):
        set_status(lab.site, OPERATOR, pair[0].id, status)
    lab.submit(1)

    assert [assignment.size for assignment in lab.work(pair[0])] == [2]
    assert lab.job(job).state == "running"


@pytest.mark.parametrize("field", ["protocol", "arithmetic"])
def test_a_client_of_another_version_is_told_what_to_install(lab, field):
    with pytest.raises(Refused, match="install Wildgrid"):
        only(answer_claims(lab.site, [(lab.account("old"), claim_body().model_copy(update={field: 0}))]))


def test_a_result_of_another_arithmetic_is_neither_compared_nor_held_against_its_account(lab):
    job, old = lab.submit(1), lab.account("old")
    (receipt,) = lab.report(old, answer(lab.take(old), "other bits", arithmetic=999))
    lab.work(lab.account("h", "house"))

    assert not receipt.recorded
    assert lab.job(job).state == "done"
    assert (lab.standing(old).status, lab.standing(old).invalid, lab.standing(old).errors) == ("active", 0, 0)
