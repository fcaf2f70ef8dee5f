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
ANIMAL_SIDE = 64
"""Working pixels: the paper strides its windows inside the animal."""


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
    corners = [np.array([usable.any(axis=0).argmax(), usable.any(axis=1).argmax()]) for usable in maps]

    def at(stride: int) -> Array:
        places = []
        for scene, (usable, corner) in enumerate(zip(maps, corners, strict=True)):
            # A fixed camera's frames would all give the same windows, so each starts somewhere else.
            shifted = corner + np.array([scene * 7, scene * 3 + scene // stride]) % stride
            left, top = shifted if usable[shifted[1] :: stride, shifted[0] :: stride].any() else corner
            windows = np.argwhere(usable[top::stride, left::stride])[:, ::-1] * stride + (left, top)
            places.append(np.insert(windows, 0, scene, axis=1))
        return np.concatenate(places)

    guess = max(round((sum(map(np.count_nonzero, maps)) / wanted) ** 0.5), 1)
    return min(map(at, range(max(guess - 2, 1), guess + 4)), key=lambda places: abs(len(places) - wanted))
