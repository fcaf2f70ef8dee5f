from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wild.models.metrics import auc, matched
from wild_shared.results.smoothing import CLEAR, runs, smooth


@given(st.lists(st.integers(-CLEAR, CLEAR), min_size=1, max_size=10), st.sampled_from([0.25, 0.5, 1]))
def test_the_smoothed_path_is_the_best_of_all_paths(evidence, seconds):
    def worth(path):
        return np.dot(path, evidence) * 100 - CLEAR * seconds * 500 * np.count_nonzero(np.diff(np.array(path, int)))

    best = max(map(worth, product([0, 1], repeat=len(evidence))))
    assert worth(smooth(np.array(evidence), np.full(len(evidence), 0.1), seconds)) == best


@pytest.mark.parametrize("rate", [1, 5, 30])
def test_the_same_seconds_give_the_same_bouts_at_any_frame_rate(rate):
    times = np.arange(60 * rate) / rate
    there = ((times >= 10) & (times < 30) & ~((times >= 20) & (times < 20.5))) | ((times >= 45) & (times < 49))
    found = smooth(np.where(there, CLEAR, -CLEAR), np.full(len(times), 1 / rate), 1.0)
    assert runs(found) == [(10 * rate, 30 * rate), (45 * rate, 49 * rate)]


def test_one_frame_of_a_time_lapse_is_a_bout():
    assert smooth(np.array([-CLEAR, CLEAR, -CLEAR]), np.full(3, 60.0), 1.0).tolist() == [False, True, False]


@given(st.lists(st.integers(0, 5), min_size=1), st.lists(st.integers(0, 5), min_size=1))
def test_auc_is_the_share_of_pairs_in_the_right_order(positives, negatives):
    expected = np.mean([(p > n) + (p == n) / 2 for p in positives for n in negatives])
    assert auc(np.array(positives), np.array(negatives)) == pytest.approx(expected)


def test_a_bout_is_found_only_by_one_that_overlaps_it_by_half():
    real, found = np.array([[0, 10], [20, 30], [50, 60]]), np.array([[1, 9], [20, 24], [26, 30], [40, 45]])
    assert np.array(matched(list(real), list(found))).tolist() == [[[0, 10], [1, 9]]]
