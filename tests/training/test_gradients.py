"""The training kernels against finite differences of the float64 reference, and the optimisers' formulas."""

import cv2
import numpy as np
import pytest

import reference
from footage import random_model, texture
from wild_kernels.programs import Session
from wild_kernels.training import paper
from wild_kernels.training.augmentation import vary_light, vary_pose
from wild_kernels.training.examples import HALF_WINDOW, Bank
from wild_kernels.training.learner import Learner, Optimiser
from wild_shared.model import TABLE_I

PICTURE = texture(120, 90)
BANK = Bank([cv2.cvtColor(PICTURE, cv2.COLOR_RGB2RGBA)])


def some_examples(count, seed=0):
    rng = np.random.default_rng(seed)
    corners, labels = rng.integers(0, 58, (count, 2)), rng.integers(0, 2, count)
    windows = np.array([PICTURE[y : y + 32, x : x + 32].transpose(2, 0, 1) for x, y in corners])
    return BANK.examples(np.zeros(count, int), corners + HALF_WINDOW, labels), windows, labels


@pytest.mark.parametrize(("widths", "batch"), [(TABLE_I, 1), (TABLE_I, 20), ((8, 12, 11, 6), 3)])
def test_gradients_match_finite_differences_of_the_reference(engine, widths, batch):
    network = random_model(widths=widths).network
    examples, windows, labels = some_examples(batch)
    learner = Learner(Session(engine.devices[0]), network, BANK, Optimiser(batch, 0.9, 0.0))
    odds = learner.run(examples, np.zeros(1))
    assert odds == pytest.approx(np.diff(reference.outputs(network.weights, windows))[:, 0], abs=1e-4)

    def loss(name, change):
        outputs = reference.outputs({**network.weights, name: network.weights[name] + change}, windows)
        return -np.log(reference.softmax(outputs)[np.arange(batch), labels]).mean()

    rng = np.random.default_rng(1)
    for name, gradient in learner.gradient().weights.items():
        for direction in rng.standard_normal((3, *gradient.shape)):
            expected = (loss(name, 1e-7 * direction) - loss(name, -1e-7 * direction)) / 2e-7
            assert (gradient * direction).sum() == pytest.approx(expected, rel=1e-3, abs=1e-5), name


@pytest.mark.parametrize(
    "optimiser", [paper.OPTIMISER, Optimiser(16, 0.9, 0.05, forgetting=0.01)], ids=["Nesterov", "AdamW"]
)
def test_steps_follow_the_textbook_formulas(engine, optimiser):
    network = random_model().network
    learner = Learner(Session(engine.devices[0]), network, BANK, optimiser)
    decays = np.concatenate([np.full(array.size, name.endswith("weight")) for name, array in network.weights.items()])
    weights, first, second = network.flat().astype(float), 0, 0
    for step in range(1, 5):
        learner.run(some_examples(optimiser.batch, step)[0], np.array([1e-3]))
        gradient = learner.gradient().flat().astype(float)
        gradient *= min(1, 10 / np.linalg.norm(gradient))
        if optimiser.forgetting:
            first, second = 0.9 * first + 0.1 * gradient, 0.99 * second + 0.01 * (gradient**2 + 1e-16)
            rate = 1e-3 * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
            weights -= rate * (first / np.sqrt(second) + 0.05 * decays * weights)
        else:
            gradient += 0.05 * decays * weights
            first = 0.9 * first + gradient
            weights -= 1e-3 * (gradient + 0.9 * first)
        assert learner.network().flat() == pytest.approx(weights, abs=1e-6)


def test_two_runtimes_learn_the_same_bits(two_devices):
    examples, rng = some_examples(640)[0], np.random.default_rng(0)
    vary_pose(examples["ground"], rng)
    vary_light(examples, rng)
    learners = [Learner(Session(d), random_model().network, BANK, Optimiser(64, 0.9, 0.05, 0.01)) for d in two_devices]
    for learner in learners:
        learner.run(examples, np.full(10, 1e-2))
    assert learners[0].network().digest == learners[1].network().digest != random_model().network.digest
