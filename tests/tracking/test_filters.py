"""The equations, against plain computations of them."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import texture
from wild_kernels.tracking import correlation
from wild_kernels.tracking.correlation import Filter, peak_shift, spectrum
from wild_kernels.tracking.frames import Frame
from wild_kernels.tracking.hog import hog
from wild_kernels.tracking.reliability import Reliability, quality
from wild_kernels.tracking.scale import ASPECT, SIZE, ScaleFilter
from wild_shared.video.picture import Picture

SIGMA = np.array([0.1, 0.1])


def windowed(features):
    down, across = (np.sin(np.pi * (np.arange(cells) + 0.5) / cells) ** 2 for cells in features.shape[:2])
    sample = features * np.outer(down, across)[..., None]
    return sample / np.linalg.norm(sample)


def test_the_filter_is_kernel_ridge_regression_over_all_cyclic_shifts():
    x, noise = np.random.default_rng(0).normal(size=(2, 7, 9, 4))
    z = np.roll(x, (1, -2), (0, 1)) + 0.3 * noise
    shifts = [(down, across) for down in range(-3, 4) for across in range(-4, 5)]

    def kernel(left, right):
        a, b = (np.array([np.roll(windowed(f), (-d, -r), (0, 1)).ravel() for d, r in shifts]) for f in (left, right))
        return np.exp(-((a[:, None] - b[None]) ** 2).sum(axis=2) / correlation.KERNEL_WIDTH**2)

    labels = np.array([np.exp(-((down / 1.05) ** 2 + (across / 1.35) ** 2) / 2) for down, across in shifts])
    alpha = np.linalg.solve(kernel(x, x) + correlation.REGULARISATION * np.eye(63), labels)

    response = Filter(spectrum(x), np.array([0.15, 0.15])).respond(spectrum(z), (9, 7))

    assert response.ravel() == pytest.approx(kernel(z, x) @ alpha, abs=0.01)
    assert peak_shift(response) * [9, 7] == pytest.approx([-2, 1], abs=0.3)


def test_learning_is_linear_interpolation_with_the_sample_moved_to_the_middle():
    old, new = (spectrum(features) for features in np.random.default_rng(1).normal(size=(2, 8, 8, 2)))
    centred = np.fft.fft2(np.roll(np.fft.ifft2(new, axes=(0, 1)), (1, -2), (0, 1)), axes=(0, 1))
    learner = Filter(old, SIGMA)

    learner.learn(new, np.array([2, -1]) / 8, 0.25)

    assert learner.template == pytest.approx(0.75 * old + 0.25 * centred, abs=1e-6)
    assert learner.alpha == pytest.approx(0.75 * Filter(old, SIGMA).alpha + 0.25 * Filter(new, SIGMA).alpha)


def test_apce_is_the_squared_range_over_the_mean_squared_height():
    assert quality(np.array([[1.0, 1], [2, 5]])) == pytest.approx([5, 16 / (17 / 4)])


def test_a_response_is_trusted_only_above_four_fifths_of_both_means():
    reliability = Reliability()
    reliability.note([np.array([0.4, 30]), np.array([0.6, 50])])

    verdicts = [reliability.trusts(np.array(each)) for each in ((0.41, 33), (0.39, 50), (0.6, 31))]

    assert verdicts == [True, False, False]


@given(st.integers(0, 17))
def test_hog_puts_a_ramp_in_the_bin_of_its_direction(direction):
    x, y = np.meshgrid(np.arange(24), np.arange(24))
    ramp = 4 * (x * np.cos(direction * np.pi / 9) + y * np.sin(direction * np.pi / 9))

    cell = hog(ramp[None])[0, 3, 3]

    assert (cell[:18].argmax(), cell[18:27].argmax()) == (direction, direction % 9)


@pytest.mark.parametrize(("axes", "factors"), [(SIZE, (0.92, 0.92)), (SIZE, (1.08, 1.08)), (ASPECT, (1.06, 0.94))])
def test_the_scale_filters_measure_a_zoom_and_a_stretch(axes, factors):
    picture, rect = cv2.GaussianBlur(texture(200, 200), (0, 0), 1.5), np.array([100.0, 100, 70, 50])
    zoomed = cv2.warpAffine(picture, np.column_stack([np.diag(factors), 99.5 * (1 - np.array(factors))]), (200, 200))
    scale = ScaleFilter(Frame(Picture.from_rgb(picture)), rect, axes)

    assert scale.adapt(Frame(Picture.from_rgb(zoomed)), rect) == pytest.approx(factors, abs=0.025)


@given(st.integers(0, 50), st.integers(0, 30), st.sampled_from([1, 2, 4]))
def test_a_window_holds_the_pixels_under_it(left, top, shrink):
    picture = texture(256, 160)
    left, top = left * shrink, top * shrink
    part = picture[top : top + 8 * shrink, left : left + 12 * shrink]
    window = np.array([left + 6 * shrink, top + 4 * shrink, 12 * shrink, 8 * shrink])

    cut = Frame(Picture.from_rgb(picture)).rgb(window, (12, 8))

    assert abs(cut - part.reshape(8, shrink, 12, shrink, 3).mean(axis=(1, 3))).max() <= 1
