import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import reference
from wild_kernels.scanning.grid import Grid
from wild_kernels.scanning.heatmap import Painter
from wild_kernels.scanning.pixels import WHOLE, PixelClassifier, probabilities
from wild_shared.settings import ScanSettings


@given(st.integers(32, 90), st.integers(32, 90), st.integers(2, 45), st.integers(0, 99), st.floats(-9, 3))
def test_red_totals_and_heat_maps_equal_a_per_pixel_reference(width, height, stride, seed, lean):
    grid = Grid(width, height, stride)
    scores = (np.random.default_rng(seed).normal(lean, 4, (2, grid.rows, grid.columns)) * WHOLE).astype(np.int32)
    painted = Painter(ScanSettings(stride=stride), (width, height)).rgb(scores)
    for frame, total, picture in zip(scores, PixelClassifier(grid).red_totals(scores), painted, strict=True):
        red, blue = reference.red_and_blue(probabilities(frame), WHOLE, width, height, stride)
        assert total == red[red >= 150].sum()
        assert np.array_equal(picture, np.dstack([red, 0 * red, blue]))


def test_a_certain_animal_in_every_window_at_stride_1_does_not_overflow():
    grid = Grid(700, 90, 1)
    scores = np.full((1, grid.rows, grid.columns), 30 * WHOLE, np.int32)
    assert PixelClassifier(grid).red_totals(scores).tolist() == [255 * 700 * 90]


def test_probabilities_follow_the_logistic_function():
    scores = np.arange(-127 * WHOLE, 127 * WHOLE, 97, dtype=np.int32)
    assert np.abs(probabilities(scores) / WHOLE - 1 / (1 + np.exp(-scores / WHOLE))).max() < 1.5e-5


def test_no_entry_of_the_logistic_table_depends_on_the_last_bits_of_exp():
    exact = 16 * WHOLE / (1 + np.exp(-np.arange(-768, 770) / 64))
    assert np.abs(exact % 1 - 0.5).min() > 1e-6
