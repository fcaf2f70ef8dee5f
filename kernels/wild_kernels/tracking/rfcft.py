"""RFCFT (Yin et al., Animals 14, 902, 2024): Algorithm 1."""

from collections.abc import Iterable, Iterator

import numpy as np

from wild_kernels.tracking.backbones import Backbone
from wild_kernels.tracking.correlation import Filter, peak_shift, spectrum
from wild_kernels.tracking.frames import Frame, Rect, clipped, grid_for, grown, moved
from wild_kernels.tracking.hog import CELL, hog
from wild_kernels.tracking.reliability import Reliability, quality
from wild_kernels.tracking.scale import ASPECT, SIZE, ScaleFilter
from wild_kernels.tracking.state import Sighting, Tracker
from wild_shared.records import Array

SHALLOW, MEDIUM, DEEP, HOG = range(4)
FUSIONS = np.array([[0.25, 0.5, 1, 0], [0, 0.5, 1, 0.25]]) / 1.75
"""The weight of each feature in E_A (Eq. 7) and in E_B (Eq. 8)."""
RETRACKING = np.array([1, 0.5, 0.25]) / 1.75
"""The weights of the temporal context, the better fusion and the shallow layer (Eq. 12)."""
WINDOW = 2.8
"""Times the target, each way."""
LABEL_SIGMA = 0.1
"""Times the square root of the target's area."""
RATE = 0.01
"""The eta of Eq. 5 and 6."""
INPUT_SIDES = (112, 176)
"""The window goes to the backbone at its own size, within these."""
SCALE_RANGE = (0.2, 5.0)
ASPECT_PULL = 0.02
"""Each frame, the box's shape returns this share of the way to the first, so that it cannot drift for ever."""
_STRIDE = 16


class Rfcft(Tracker):
    """Without `update` it is the paper's RFCFT-NU, and without `selection` its RFCFT-NF."""

    def __init__(
        self, backbone: Backbone, frame: Frame, rect: Rect, *, update: bool = True, selection: bool = True
    ) -> None:
        self._backbone, self._update, self._fusions = backbone, update, FUSIONS[: 2 if selection else 1]
        self.rect, self._size_limits = rect, np.outer(SCALE_RANGE, rect[2:])
        self._first_aspect = rect[2] / rect[3]
        # A target that is large already needs less room to move in.
        self._padding = np.clip(frame.size / rect[2:], 1.8, WINDOW)
        window = grown(rect, self._padding)
        side = np.clip(np.sqrt(window[2] * window[3]), *INPUT_SIDES)
        columns, rows = grid_for(window, (side / _STRIDE) ** 2)
        self._size = columns * _STRIDE, rows * _STRIDE
        self._sigma = LABEL_SIGMA * np.sqrt(rect[2] * rect[3]) / window[2:]
        samples = self._samples(frame, window)
        self.filters = [Filter(sample, self._sigma) for sample in samples]
        self.scales = [ScaleFilter(frame, rect, axes) for axes in (SIZE, ASPECT)]
        self.reliability = Reliability()
        self._remember(samples, np.zeros(2), 0)

    def follow(self, frames: Iterable[Frame]) -> Iterator[Sighting]:
        return map(self._step, frames)

    def _step(self, frame: Frame) -> Sighting:
        window = grown(self.rect, self._padding)
        samples = self._samples(frame, window)
        responses = np.array([self._response(*each) for each in zip(self.filters, samples, strict=True)])
        fused = np.tensordot(self._fusions, responses, 1)  # Eq. 7 and 8
        qualities = [quality(response) for response in fused]
        self.reliability.note(qualities)
        better = int(np.argmax([self.reliability.standing(measured).sum() for measured in qualities]))
        response, reliable = fused[better], all(map(self.reliability.trusts, qualities))
        learn = True
        if self._update and not reliable:
            response = np.tensordot(RETRACKING, [self._context(samples), response, responses[SHALLOW]], 1)  # Eq. 12
            learn = self.reliability.trusts(quality(response))

        shift = peak_shift(response)
        rect = moved(self.rect, shift * window[2:])
        rect[:2] = np.clip(rect[:2], 0, frame.size)
        self.rect = rect
        if learn:
            for scale in self.scales:
                rect[2:] = np.clip(rect[2:] * scale.adapt(frame, rect), *self._size_limits)
            rect[2:] *= (self._first_aspect * rect[3] / rect[2]) ** (ASPECT_PULL * np.array(ASPECT))
            for each, sample in zip(self.filters, samples, strict=True):
                each.learn(sample, shift, RATE)
        if reliable:
            self._remember(samples, shift, better)
        return Sighting(clipped(self.rect, frame.size), float(np.clip(response.max(), 0, 1)))

    def _samples(self, frame: Frame, window: Rect) -> list[Array]:
        layers = self._backbone(frame.rgb(window, self._size))
        return [spectrum(features) for features in (*layers, hog(frame.grey(window, self._size)[None])[0])]

    def _response(self, trained: Filter, sample: Array) -> Array:
        return trained.respond(sample, (self._size[0] // CELL, self._size[1] // CELL))

    def _remember(self, samples: list[Array], shift: Array, fusion: int) -> None:
        self.last_shallow, self.last_medium, self.last_deep, self.last_hog = samples
        self.last_shift, self.last_fusion = shift, fusion

    def _context(self, samples: list[Array]) -> Array:
        """The response of new filters that know only the last reliable frame, in the fusion that was better there."""
        lasts = (self.last_shallow, self.last_medium, self.last_deep, self.last_hog)
        responses = [
            weight * self._response(Filter(last, self._sigma, self.last_shift), sample)
            for weight, last, sample in zip(FUSIONS[self.last_fusion], lasts, samples, strict=True)
            if weight
        ]
        return np.asarray(np.sum(responses, axis=0))
