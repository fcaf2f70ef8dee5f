"""The paper's recipe (sections III-A and B): strided examples, one at a time, with Nesterov momentum."""

from collections.abc import Callable

import cv2
import numpy as np

from wild_kernels.programs import Session
from wild_kernels.training.examples import HALF_WINDOW, Bank
from wild_kernels.training.learner import Learner, Optimiser
from wild_kernels.training.material import Scene
from wild_kernels.training.windows import boxed_windows, clear_windows
from wild_shared.model import Network, Widths, weight_shapes
from wild_shared.records import Array

EPOCHS = 5
OPTIMISER = Optimiser(batch=1, momentum=0.9, decay=0.05)
EXAMPLES_IN_CLASS = 4000


def initial_network(widths: Widths, rng: np.random.Generator) -> Network:
    """Normal with deviation sqrt(2 / n), where n is a filter's side squared plus one (the paper's footnote 2)."""
    weights = {
        name: rng.normal(0, np.sqrt(2 / (shape[-1] ** 2 + 1)) if len(shape) > 1 else 0, shape).astype(np.float32)
        for name, shape in weight_shapes(widths).items()
    }
    return Network(widths, weights)


def learning_rate(epoch: int) -> float:
    return 1e-3 * 0.5 ** (epoch // 5)


def strided_examples(scenes: list[Scene]) -> tuple[Array, Array]:
    """Positive and negative windows as [n, (scene, x, y)], at the strides that best balance the classes."""
    positives = _nearest_count([boxed_windows(scene) for scene in scenes], EXAMPLES_IN_CLASS)
    negatives = _nearest_count([clear_windows(scene) for scene in scenes], len(positives))
    if 2 * len(negatives) < len(positives):
        positives = _nearest_count([boxed_windows(scene) for scene in scenes], len(negatives))
    return positives, negatives


def fit(
    session: Session,
    scenes: list[Scene],
    start: Network,
    epochs: int,
    rng: np.random.Generator,
    progress: Callable[[float], None],
) -> Network:
    bank = Bank([cv2.cvtColor(scene.rgb, cv2.COLOR_RGB2RGBA) for scene in scenes])
    positives, negatives = strided_examples(scenes)
    places = np.concatenate([positives, negatives])
    examples = bank.examples(places[:, 0], places[:, 1:] + HALF_WINDOW, np.arange(len(places)) < len(positives))
    learner = Learner(session, start, bank, OPTIMISER)
    for epoch in range(epochs):
        learner.run(rng.permutation(examples), np.full(len(examples), learning_rate(epoch)))
        progress(1 / epochs)
    return learner.network()


def _nearest_count(maps: list[Array], wanted: int) -> Array:
    # Striding starts at each scene's first usable row and column.
    corners = [(int(usable.any(axis=1).argmax()), int(usable.any(axis=0).argmax())) for usable in maps]

    def at(stride: int) -> list[Array]:
        return [usable[top::stride, left::stride] for usable, (top, left) in zip(maps, corners, strict=True)]

    guess = max(round((sum(map(np.count_nonzero, maps)) / wanted) ** 0.5), 1)
    strides = range(max(guess - 2, 1), 2 * guess + 3)
    stride = min(strides, key=lambda stride: abs(sum(map(np.count_nonzero, at(stride))) - wanted))
    places = [
        np.insert(np.argwhere(usable)[:, ::-1] * stride + (left, top), 0, scene, axis=1)
        for scene, (usable, (top, left)) in enumerate(zip(at(stride), corners, strict=True))
    ]
    return np.concatenate(places)
