"""The simulator's scenarios, small. `benchmarks/fleet_simulation.py` runs them at full size."""

import pytest

from fleet import scenarios, simulate

SMALL = scenarios(volunteers=100, units=3000)


def test_an_honest_fleet_computes_each_unit_little_more_than_twice(tmp_path):
    tally = simulate(scenarios(volunteers=30, units=3000)["honest"], tmp_path)

    assert tally.done
    assert tally.computations <= 2.05
    assert not tally.caught


@pytest.mark.thorough
def test_adaptive_replication_computes_each_unit_little_more_than_once(tmp_path):
    tally = simulate(scenarios(volunteers=30, units=4000)["honest-adaptive"], tmp_path)

    assert tally.done
    assert tally.computations <= 1.15


@pytest.mark.thorough
def test_a_tenth_of_the_fleet_gets_no_wrong_result_accepted_without_colluding(tmp_path):
    tally = simulate(SMALL["bad"], tmp_path)

    assert tally.done
    assert tally.liars.keys() == {"flaky", "lazy", "turncoat"}
    assert not tally.wrong_accepted
    assert not tally.caught["honest"]


def test_nothing_that_colluders_and_turncoats_got_through_remains_once_they_are_caught(tmp_path):
    tally = simulate(SMALL["colluding-adaptive"], tmp_path)

    assert tally.done
    assert tally.wrong_accepted
    assert tally.caught.keys() >= {"driver", "script", "pair", "turncoat"}
    assert tally.wrong_left_of_caught == 0
    assert not tally.caught["honest"]


def test_a_seed_gives_the_same_run_again(tmp_path):
    scenario = scenarios(volunteers=10, units=100)["honest"]

    assert simulate(scenario, tmp_path / "one") == simulate(scenario, tmp_path / "two")
