"""The kernelised correlation filter (Eq. 1 to 6).

Two real channels travel as one complex one: the real part of their correlation is the sum of both.
Shifts are shares of the window, x first, so that filters on grids of different sizes can be added.
"""

from functools import cache

import numpy as np

from wild_kernels.tracking.state import Stateful
from wild_shared.records import Array

REGULARISATION = 1e-4
"""The lambda of Eq. 1."""
KERNEL_WIDTH = 1.0
"""Of the Gaussian kernel, for samples of unit length."""
_LEAST_SIGMA = 0.6
"""In cells. A narrower label would fall between the cells of a coarse layer."""


def spectrum(features: Array) -> Array:
    """The Fourier transform of [row, column, channel] under a Hann window, at unit length."""
    rows, columns, _ = features.shape
    packed = np.ascontiguousarray(features, np.float32).view(np.complex64)
    # For so many small maps, two matrix products are several times faster than an FFT.
    halfway = _windowed_transform(columns) @ packed
    length = np.linalg.norm(_hann(rows) * np.sqrt(np.vecdot(*[halfway.reshape(rows, -1)] * 2).real)) + 1e-12
    whole = (_windowed_transform(rows) / np.float32(length)) @ halfway.reshape(rows, -1)
    return np.asarray(whole.reshape(packed.shape))


class Filter(Stateful):
    """Trained on a `spectrum` whose target lies at `shift`. `sigma` is the label's, as shares of the window."""

    def __init__(self, sample: Array, sigma: Array, shift: Array | None = None) -> None:
        down, across = (
            np.exp(-2 * (np.pi * max(share * cells, _LEAST_SIGMA) * np.fft.fftfreq(cells)) ** 2)
            for share, cells in zip(sigma[::-1], sample.shape, strict=False)
        )
        self.label = np.outer(down / down.mean(), across / across.mean())
        self.template = sample.copy() if shift is None else sample * _phases(sample, shift)
        self.alpha = self._solved(sample)

    def respond(self, sample: Array, size: tuple[int, int]) -> Array:
        """Eq. 4, on a grid of `size` (columns, rows) whose middle is no shift. A perfect match peaks at 1."""
        product = _kernel(self.template, sample) * self.alpha
        down, across = _inverse(sample.shape[0], size[1]), _inverse(sample.shape[1], size[0])
        return np.asarray((down @ product @ across.T).real)

    def learn(self, sample: Array, shift: Array, rate: float) -> None:
        """Moving the sample in the Fourier domain saves a second pass of the backbone."""
        self.template *= np.float32(1 - rate)
        self.template += sample * (np.float32(rate) * _phases(sample, shift))  # Eq. 5
        self.alpha = (1 - rate) * self.alpha + rate * self._solved(sample)  # Eq. 6

    def _solved(self, sample: Array) -> Array:
        return np.asarray(self.label / (_kernel(sample, sample).real + REGULARISATION))  # Eq. 3


def peak_shift(response: Array) -> Array:
    """Where a response is highest, between its cells."""
    row, column = np.unravel_index(response.argmax(), response.shape)
    lines = ((response[row], int(column)), (response[:, column], int(row)))
    return np.array([(summit(line, place) - len(line) // 2) / len(line) for line, place in lines])


def summit(line: Array, place: int) -> float:
    """The top of the parabola through a cyclic line's highest value and its neighbours."""
    before, at, after = line[place - 1], line[place], line[(place + 1) % len(line)]
    return float(place + (after - before) / (2 * (2 * at - before - after) + 1e-12))


def _kernel(template: Array, sample: Array) -> Array:
    """The transform of k(x, z) for every cyclic shift of z (Eq. 2)."""
    products = np.fft.ifft2(np.vecdot(template, sample).astype(complex), norm="forward").real
    distances = np.vdot(template, template).real + 1 - 2 * products
    return np.fft.fft2(np.exp(-np.maximum(distances, 0) / KERNEL_WIDTH**2))


def _phases(sample: Array, shift: Array) -> Array:
    down, across = (
        np.exp(2j * np.pi * share * np.fft.fftfreq(cells, 1 / cells))
        for share, cells in zip(shift[::-1], sample.shape, strict=False)
    )
    return np.outer(down, across).astype(np.complex64)[..., None]


@cache
def _hann(cells: int) -> Array:
    return np.sin(np.pi * (np.arange(cells) + 0.5) / cells) ** 2


@cache
def _windowed_transform(cells: int) -> Array:
    return np.asarray(np.fft.fft(np.diag(_hann(cells)), axis=0, norm="ortho").astype(np.complex64))


@cache
def _inverse(cells: int, points: int) -> Array:
    shifts = (np.arange(points) - points // 2) / points
    return np.asarray(np.exp(2j * np.pi * np.outer(shifts, np.fft.fftfreq(cells, 1 / cells))) / cells)
