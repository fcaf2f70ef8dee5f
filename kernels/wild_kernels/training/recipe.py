"""The default recipe: outlined animals, varied light, and rounds that seek out what the network still gets wrong."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from wild_kernels.engine import Engine
from wild_kernels.programs import Session
from wild_kernels.training.augmentation import another_day, vary_coat, vary_light, vary_pose
from wild_kernels.training.examples import EXAMPLE, Bank
from wild_kernels.training.learner import Learner, Optimiser
from wild_kernels.training.material import Scene, score_scenes
from wild_kernels.training.outlines import Animal, find_animals
from wild_kernels.training.places import Part, Places
from wild_kernels.training.windows import clear_windows, coverage
from wild_shared.model import MEMORY_SIDE, Memory, Network, Widths, weight_shapes
from wild_shared.records import Array
from wild_shared.settings import WINDOW

ROUNDS = 8
OPTIMISER = Optimiser(batch=64, momentum=0.9, decay=0.05, forgetting=0.01)
_STEPS = 700
"""In a round on one video. More videos get more, by their square root."""
_RATE, _REFINING_RATE = 5e-3, 3e-3

# Shares of a round's examples.
_POSITIVE = 0.35
_WEAK = 0.3  # of the positives: the best windows of frames that are known only to be occupied
_PASTED = 0.5  # of the other positives: an outlined animal on other ground
_MINED = 0.35  # of the negatives: where a scan of the frames scores highest
_REPLAYED = 0.3  # of the negatives: the last round's worst, in the light that fooled the network
_MISTED = 0.08  # of all: cut from a blurred twin of the picture

_MIST = (1.0, 4.0)
"""The blur of those twins, in working pixels. Beyond it, a frame has lost enough clarity to be doubted."""
_LEAST_COVER = 0.55
"""A positive window holds at least this share of what the best window holds of the animal."""
_LEAST_CONTRAST = 0.7
"""An animal is pasted only where it stands out this well, compared with where it was seen. Pasting a dark bird on a
dark tray would teach that dark trays are birds."""
_GROUND_STEP, _MINING_STEP = 4, 8
_REMEMBERED_ANIMALS, _REMEMBERED_GROUNDS = 48, 128


def initial_network(widths: Widths, rng: np.random.Generator) -> Network:
    """He's initialisation, with a quiet last layer."""
    weights = {}
    for name, shape in weight_shapes(widths).items():
        deviation = np.sqrt((0.2 if name.startswith("dense") else 2) / np.prod(shape[1:])) if len(shape) > 1 else 0
        weights[name] = rng.normal(0, deviation, shape).astype(np.float32)
    return Network(widths, weights)


def fit(
    engine: Engine,
    session: Session,
    scenes: list[Scene],
    start: Network,
    rounds: int,
    rng: np.random.Generator,
    progress: Callable[[float], None],
    refining: bool,
) -> tuple[Network, Memory]:
    lessons = _Lessons(scenes, rng)
    learner = Learner(session, start, lessons.bank, OPTIMISER)
    steps = round(_STEPS * min(len({scene.video for scene in scenes} - {None}) or 1, 16) ** 0.5)
    done = (np.arange(rounds * steps) + 0.5) / (rounds * steps)
    rates = (_REFINING_RATE if refining else _RATE) * np.minimum(30 * done, 1) * np.minimum(1.5 * (1 - done), 1)
    for number, round_rates in enumerate(rates.reshape(rounds, steps)):
        examples = lessons.draw(steps * OPTIMISER.batch)
        lessons.replay_worst(examples, learner.run(examples, round_rates))
        # After one round the network is too poor to say where in an occupied frame the animal is.
        lessons.mine(score_scenes(engine, learner.network(), lessons.scenes, _MINING_STEP), trust=number > 0)
        progress(1 / rounds)
    return learner.network(), lessons.memory()


class _Lessons:
    """The windows to learn from, and which of them the network finds hard."""

    def __init__(self, scenes: list[Scene], rng: np.random.Generator) -> None:
        self._rng = rng
        animals = find_animals(scenes)
        self._originals = scenes
        self.scenes = [
            replace(scene, rgb=another_day(scene.rgb, rng)) if not scene.present and number % 2 else scene
            for number, scene in enumerate(scenes)
        ]
        self._clear = [clear_windows(scene) for scene in scenes]
        self._pictures = [np.pad(scene.rgb, ((0, 0), (0, 0), (0, 1))) for scene in self.scenes]
        for animal in filter(lambda animal: animal.outlined, animals):
            self._pictures[animal.scene][animal.area][..., 3] |= cv2.GaussianBlur(
                animal.mask * np.uint8(255), (0, 0), 0.6
            )
        self.bank = Bank(
            [*self._pictures, *(cv2.GaussianBlur(picture, (0, 0), rng.uniform(*_MIST)) for picture in self._pictures)]
        )

        parts = [self._windows_on(animal) for animal in animals]
        self._boxed = Places(parts)
        self._outlined = Places(part for part, animal in zip(parts, animals, strict=True) if animal.outlined)
        self._ground = self._mined = self._among_clear(lambda _: 1, _GROUND_STEP)
        self._backdrops = self._contrasting([animal for animal in animals if animal.outlined]) or self._ground
        self._weak = Places([])
        self._replayed = np.zeros(0, EXAMPLE)

    def draw(self, count: int) -> Array:
        rng = self._rng
        positive = round(count * _POSITIVE)
        weak = round(positive * _WEAK) if self._weak else 0
        pasted = round((positive - weak) * _PASTED) if self._outlined else 0
        mined = round((count - positive) * _MINED)
        plain = count - positive - mined - len(self._replayed)
        kinds = [
            (self._backdrops, pasted, 1),
            (self._boxed, positive - weak - pasted, 1),
            (self._weak, weak, 1),
            (self._mined, mined, 0),
            (self._ground, plain, 0),
        ]
        examples = np.concatenate([self.bank.examples(*places.draw(many, rng), label) for places, many, label in kinds])
        # These were drawn from a coarse grid.
        examples["ground"]["centre"][positive - weak :] += rng.uniform(-3, 3, (weak + mined + plain, 2))
        vary_pose(examples["ground"], rng)
        vary_light(examples, rng)
        collage = examples[:pasted]
        collage["animal"] = self.bank.cuts(*self._outlined.draw(pasted, rng))[rng.permutation(pasted)]
        collage["paste"] = 1
        vary_pose(collage["animal"], rng)
        vary_coat(collage, rng)
        twins = (rng.random(len(examples)) < _MISTED) * np.int32(len(self.bank.pixels) // 2)
        examples["ground"]["start"] += twins
        examples["animal"]["start"] += twins
        return np.concatenate([examples, self._replayed]).take(rng.permutation(count))

    def replay_worst(self, examples: Array, odds: Array) -> None:
        negatives = np.flatnonzero(examples["label"] == 0)
        fooled = 1 / (1 + np.exp(-np.clip(np.nan_to_num(odds[negatives].astype(float)), -30, 30)))
        self._replayed = examples.take(
            self._rng.choice(negatives, round(len(negatives) * _REPLAYED), p=fooled / fooled.sum())
        )
        self._replayed["ground"]["centre"] += self._rng.uniform(-1, 1, (len(self._replayed), 2))

    def mine(self, scores: list[Array], *, trust: bool) -> None:
        self._mined = (
            self._among_clear(lambda n: np.exp(np.clip(scores[n], -60, 0) / 1.5), _MINING_STEP) or self._ground
        )
        self._weak = Places(
            Part(number, scene.video, (found == found.max()) & (found > 0), _MINING_STEP)
            for number, (scene, found) in enumerate(zip(self.scenes, scores, strict=True))
            if trust and scene.present and not scene.boxes
        )

    def memory(self) -> Memory:
        """Crops that let a later refinement rehearse these lessons without the footage."""
        rng = self._rng
        animals = [
            _crop(self._pictures[n], at) for n, at in zip(*self._boxed.draw(_REMEMBERED_ANIMALS, rng), strict=True)
        ]
        grounds = [
            _crop(self._originals[number].rgb, centre)
            for places in (self._mined, self._ground)
            for number, centre in zip(*places.draw(_REMEMBERED_GROUNDS // 2, rng), strict=True)
            if _crop(
                np.pad(self._clear[number], (WINDOW // 2, WINDOW // 2 - 1), "edge"), centre, MEMORY_SIDE - WINDOW
            ).all()
        ]
        shape = (-1, MEMORY_SIDE, MEMORY_SIDE)
        return Memory(np.array(animals, np.uint8).reshape(*shape, 4), np.array(grounds, np.uint8).reshape(*shape, 3))

    def _windows_on(self, animal: Animal) -> Part:
        covered = coverage(animal.mask)
        chosen = covered >= _LEAST_COVER * covered.max()
        corner = animal.area[1].start, animal.area[0].start
        return Part(animal.scene, self.scenes[animal.scene].video, chosen / chosen.sum(), corner=corner)

    def _among_clear(self, weights: Callable[[int], Array | float], step: int) -> Places:
        return Places(
            Part(number, scene.video, self._clear[number][::step, ::step] * weights(number), step)
            for number, scene in enumerate(self.scenes)
        )

    def _contrasting(self, animals: list[Animal]) -> Places:
        def tones(animal: Animal) -> Array:
            rgb = self.scenes[animal.scene].rgb[animal.area]
            near = cv2.dilate(animal.mask.astype(np.uint8), np.ones((13, 13), np.uint8)) > animal.mask
            return np.sqrt([rgb[animal.mask].mean(axis=0), rgb[near if near.any() else animal.mask].mean(axis=0)])

        def stands_out(number: int) -> Array:
            means = cv2.blur(self.scenes[number].rgb, (WINDOW, WINDOW), anchor=(0, 0))
            means = means[: 1 - WINDOW : _GROUND_STEP, : 1 - WINDOW : _GROUND_STEP].astype(np.float32)
            return np.asarray(
                np.linalg.norm(np.sqrt(means) - coat, axis=2) >= _LEAST_CONTRAST * np.linalg.norm(around - coat)
            )

        if not animals:
            return Places([])
        coat, around = np.median([tones(animal) for animal in animals], axis=0)
        return self._among_clear(stands_out, _GROUND_STEP)


def _crop(picture: Array, centre: Array, side: int = MEMORY_SIDE) -> Array:
    """A square around a window's centre, with the picture's edge repeated where it runs out."""
    left, top = (centre - (side - 1) / 2).astype(int)
    rows = picture.take(np.arange(top, top + side), 0, mode="clip")
    return rows.take(np.arange(left, left + side), 1, mode="clip")
