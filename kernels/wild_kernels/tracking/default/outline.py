"""From a map of evidence to one individual's outline, among others of its kind. Every map here is of one view."""

from typing import NamedTuple

import cv2
import numpy as np

from wild_shared.records import Array

KIN = 0.5
"""Kinship above this is an animal of the same kind."""
LEVEL = 0.56
"""Evidence above this is the animal."""
CORE = 0.7
"""Parts that are joined only by weaker evidence than this are told apart."""
FREE_REACH, REACH_COST = 0.1, 0.4
"""Evidence is cut by the cost for each side of the animal that it lies beyond the reach of the expected outline."""
RIVALRY = 0.5
"""Evidence is cut by this where a look-alike was nearer than the animal."""
WHOLE = 0.65
"""Below this share of its usual area, the animal is taken to be partly hidden."""
LIMB, LIMB_GAP = 0.12, 0.2
"""A loose part under this share of the body, and within this many sides of it, is a head, a leg or a tail."""
_SQUARE = np.ones((3, 3), np.uint8)


class Expectation(NamedTuple):
    animal: Array
    others: Array
    """Where look-alikes were."""
    room: Array
    """A box of the animal's usual size."""
    area: float
    """The animal's usual one."""


def find_outline(evidence: Array, expected: Expectation) -> Array:
    """May be empty."""
    side, distance = np.sqrt(expected.area), _distance(expected.animal)
    evidence = evidence - REACH_COST * np.maximum(distance / side - FREE_REACH, 0)
    if expected.others.any():
        evidence -= RIVALRY * np.clip(0.5 + (distance - _distance(expected.others)) / 6, 0, 1) * (distance > 0)
    parts = _parts(evidence)
    areas, shared, housed = _sums(parts, True, expected.animal, expected.room)
    if not shared[main := shared.argmax()]:
        return np.zeros(evidence.shape, bool)
    (close,) = _sums(parts, _distance(parts == main) < LIMB_GAP * side)
    kept = (areas < LIMB * areas[main]) & (close > 0) & (shared > 0.2 * areas)
    if areas[main] < WHOLE * expected.area:
        kept |= housed > 0.6 * areas
    kept[main] = True
    return np.asarray(kept[parts])


def find_others(kinship: Array, outline: Array, expected: Expectation) -> Array:
    """Look-alikes are first seen outside the animal's room, so that a part of it is never taken for one."""
    apart = (kinship > KIN) & (_distance(outline) > 2)
    _, parts = cv2.connectedComponents(cv2.morphologyEx(apart.astype(np.uint8), cv2.MORPH_OPEN, _SQUARE))
    areas, housed, known = _sums(parts, True, expected.room, expected.others)
    whole = outline.sum() > WHOLE * expected.area
    return np.asarray(((areas > 0.05 * expected.area) & ((housed < 0.4 * areas) | (whole & (known > 0))))[parts])


def _parts(evidence: Array) -> Array:
    """Numbers from 1 for the parts above LEVEL. Each pixel goes with the nearest core."""
    above, cores = evidence > LEVEL, evidence > CORE
    _, parts = cv2.connectedComponents(above.astype(np.uint8))
    (cored,) = _sums(parts, cores)
    cores |= above & (cored == 0)[parts]
    _, nearest = cv2.distanceTransformWithLabels((~cores).astype(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(nearest * above)


def _sums(parts: Array, *masks: Array | bool) -> list[Array]:
    """For each mask, the pixels that each part has in it. Part 0 has none."""
    count = int(parts.max()) + 1
    return [np.bincount(parts[mask & (parts > 0)], minlength=count) for mask in masks]


def _distance(mask: Array) -> Array:
    return np.minimum(cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3), sum(mask.shape))
