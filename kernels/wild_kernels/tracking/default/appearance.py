"""What the animal looks like: ridge regressions from patch features to "animal or not", and its colours."""

from collections.abc import Sequence

import cv2
import numpy as np

from wild_kernels.tracking.default.outline import KIN, Expectation, find_outline
from wild_kernels.tracking.default.views import View
from wild_kernels.tracking.frames import Rect
from wild_kernels.tracking.state import Stateful
from wild_shared.records import Array

RIDGE = 0.002
"""Against the mean, not the sum, of the squared errors."""
KIND_RIDGE = 0.1
"""So strong that the ground inside the first box cannot be learnt by heart."""
FIRST_SHARE = 0.3
"""The first frame's lasting weight beside the recent ones."""
RATE = 0.2
COLOUR_WEIGHT = 0.6
COLOUR_RATE = 0.3
KIN_WEIGHT = 0.3
"""How far kinship lifts a weaker score, which keeps legs and tails from wearing away."""
RECOGNISED = (0.65, 0.88), (0.62, 0.72)
"""Likenesses to the surroundings, and the match that each calls for. Beyond the last, it is only more ground."""
SAME_GROUND, FADED_COLOURS, FADED_KIN = 0.9, 0.8, 0.72
MOST_LOOKS = 64
NEW_LOOK = 0.9
"""A look that is less like every known one than this is remembered."""
_ROUNDS = 4
_LEVELS = 16


class Appearance(Stateful):
    """Learnt from views of the first frame. `first_outline` is where the animal was taken to be in the first."""

    def __init__(self, views: Sequence[View], rect: Rect) -> None:
        near, rows = views[0], np.concatenate([_rows(view) for view in views])
        gram = rows.T @ rows / len(rows)
        in_box = np.concatenate([view.coarse(view.inside(rect)).ravel() for view in views])
        self.kind = self.weights = _kind(rows, gram, in_box)
        box = near.inside(rect)
        outline = box & (near.fine(self.kinship(near)) > KIN)
        for _ in range(2):
            if outline.any():
                self.colours = _histograms(near, outline)
                expected = Expectation(outline, np.zeros_like(box), box, float(outline.sum()))
                outline = find_outline(self.evidence(near, outline) * box, expected)
        self.first_outline = outline = outline if outline.sum() > 0.1 * box.sum() else box
        target = np.concatenate([view.coarse(view.carried(outline, near.window)).ravel() for view in views])
        self.first_sums = np.column_stack([gram, target @ rows / len(rows)])
        self.sums = self.first_sums.copy()
        self.colours, self.looks = _histograms(near, outline), _mean_look(near, outline)[None]
        self.first_colours = self.colours
        self._solve()

    def kinship(self, view: View) -> Array:
        """For each patch: about 1 on any animal of this kind, and 0 on the ground. It never changes."""
        return np.asarray(view.patches @ self.kind[:-1] + self.kind[-1])

    def scores(self, view: View) -> Array:
        """For each patch, about the share of it that is this individual."""
        return np.asarray(view.patches @ self.weights[:-1] + self.weights[-1])

    def evidence(self, view: View, expected: Array) -> Array:
        """For each pixel, about 1 on the animal and 0 off it. Colour decides where the features are in doubt."""
        scores = self.scores(view)
        scores = view.fine(scores + KIN_WEIGHT * np.maximum(self.kinship(view) - scores, 0))
        # A new pose or light weakens all scores alike, which must not shrink the outline.
        level = max(np.quantile(scores[expected], 0.8), 0.6) if expected.any() else 1
        ground, animal = self.colours
        likeness = cv2.blur(((animal + 1e-5) / (animal + ground + 2e-5))[_bins(view)], (3, 3))
        return np.asarray(scores / level + COLOUR_WEIGHT * (likeness - 0.5), np.float32)

    def likeness(self, view: View, outline: Array) -> float:
        """How like a known look the outlined thing is. The first frame caps it, so learning cannot drift far."""
        return float(np.clip(min(self._best_match(view, outline), 2 * self._mean_kinship(view, outline)), 0, 1))

    def recognises(self, view: View, outline: Array) -> bool:
        """Whether the outlined thing is like a known look. The less it stands out, the better it must match."""
        ground = 1.0 if outline.all() else float(_mean_look(view, outline) @ _mean_look(view, ~outline))
        return self._best_match(view, outline) >= float(np.interp(ground, *RECOGNISED, right=np.inf))

    def colour_faith(self, view: View, outline: Array) -> float:
        """Below 1 if the outlined thing's colours have left the first frame's much further than the ground's have.

        It is 0 if the ground is as it was and the kinship has faded too: that is the place which the animal has left.
        """
        ground, animal = np.sqrt(_histograms(view, outline) * self.first_colours).sum(axis=1)
        kept = animal / max(ground, 1e-6)
        if ground > SAME_GROUND and kept < FADED_COLOURS and self._mean_kinship(view, outline) < FADED_KIN:
            return 0.0
        return float(np.interp(kept, (0.65, 0.85), (0.5, 1)))

    def learn(self, view: View, outline: Array, others: Array) -> None:
        target = view.coarse(outline)
        # What is of its kind but neither outlined nor a look-alike may be a part of it that was missed.
        unsure = (target == 0) & (view.coarse(others) == 0) & (self.kinship(view) > KIN)
        rows = _rows(view)[~unsure.ravel()]
        self.sums *= 1 - RATE
        self.sums += (RATE / len(rows) * rows.T) @ np.column_stack([rows, target[~unsure]])
        self._solve()
        self.colours = (1 - COLOUR_RATE) * self.colours + COLOUR_RATE * _histograms(view, outline)
        if (self.looks @ (look := _mean_look(view, outline))).max() < NEW_LOOK:
            self.looks = np.vstack([self.looks[:1], self.looks[1:][2 - MOST_LOOKS :], look])

    def _mean_kinship(self, view: View, outline: Array) -> float:
        return float(np.average(self.kinship(view), weights=view.coarse(outline) ** 2))

    def _best_match(self, view: View, outline: Array) -> float:
        return float((self.looks @ _mean_look(view, outline)).max())

    def _solve(self) -> None:
        sums = FIRST_SHARE * self.first_sums + (1 - FIRST_SHARE) * self.sums
        gram = sums[:, :-1] + RIDGE * np.eye(len(sums), dtype=np.float32)
        self.weights = cv2.solve(gram, sums[:, -1:], flags=cv2.DECOMP_CHOLESKY)[1][:, 0]


def _kind(rows: Array, gram: Array, in_box: Array) -> Array:
    """Weights that score the ground 0 and the animal's kind 1. Ground in the box is dropped round by round."""
    penalty = np.append(np.full(len(gram) - 1, KIND_RIDGE, np.float32), np.float32(1e-6))
    inverse, target = np.linalg.inv(gram + np.diag(penalty)), in_box
    for _ in range(_ROUNDS):
        weights = inverse @ (target @ rows / len(rows))
        scores = rows @ weights
        ground = np.median(scores[in_box <= in_box.min()]) if in_box.min() < 0.5 else 0
        weights[-1] -= ground
        weights /= max(np.quantile(scores[in_box >= 0.9 * in_box.max()], 0.9) - ground, 1e-3)
        target = in_box * (rows @ weights > 0.5)
    return np.asarray(weights)


def _rows(view: View) -> Array:
    """A row for each patch: its features and a constant."""
    features = view.patches.reshape(-1, view.patches.shape[2])
    return np.column_stack([features, np.ones(len(features), np.float32)])


def _mean_look(view: View, outline: Array) -> Array:
    total = np.tensordot(view.coarse(outline) ** 2, view.patches, 2)
    return np.asarray(total / np.linalg.norm(total))


def _bins(view: View) -> Array:
    levels = (view.rgb // (256 // _LEVELS)).astype(np.int16)
    return np.asarray((levels[..., 0] * _LEVELS + levels[..., 1]) * _LEVELS + levels[..., 2])


def _histograms(view: View, outline: Array) -> Array:
    """Of the ground and of the animal."""
    counts = np.bincount((_bins(view) + outline * _LEVELS**3).ravel(), minlength=2 * _LEVELS**3).reshape(2, -1)
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), np.float32)
