"""Finding the animal inside a loose box, by comparing the frame with others from the same fixed camera."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np

from wild_kernels.training.material import Scene
from wild_shared.records import Array
from wild_shared.settings import WINDOW, Box

_MOST_OTHERS, _MOST_GROUNDS = 256, 24
"""Frames that are searched for a view of what lies behind a box, and such views that are compared."""
_NEAREST = 3
_MARGIN = 8
_CLEAR_DIFFERENCE = 3.0
"""How many times more the animal must differ from the ground than the box's surroundings do."""


@dataclass(frozen=True, eq=False)
class Animal:
    scene: int
    area: tuple[slice, slice]
    """Rows and columns of the scene: the box, and every window that touches it."""
    mask: Array
    """Of the area."""
    outlined: bool
    """The mask is the animal's own shape, and not merely the middle of its box."""


def find_animals(scenes: list[Scene]) -> list[Animal]:
    by_video = defaultdict(list)
    for scene in scenes:
        by_video[scene.video].append(scene)
    samples = {video: frames[:: len(frames) // _MOST_OTHERS + 1] for video, frames in by_video.items()}
    animals = []
    for number, scene in enumerate(scenes):
        for box in scene.boxes:
            found = scene.outline if scene.video is None else outline(scene, box, samples[scene.video])
            top, left = max(box.y - WINDOW, 0), max(box.x - WINDOW, 0)
            area = np.s_[top : box.y + box.h + WINDOW, left : box.x + box.w + WINDOW]
            mask = np.zeros(scene.rgb[area].shape[:2], bool)
            mask[box.y - top :, box.x - left :][: box.h, : box.w] = oval(box) if found is None else found
            animals.append(Animal(number, area, mask, found is not None))
    return animals


def outline(scene: Scene, box: Box, others: list[Scene]) -> Array | None:
    """A mask of the box's size, or None if no other frame shows clearly enough what lies behind the animal."""
    height, width = scene.rgb.shape[:2]
    top, left = max(box.y - _MARGIN, 0), max(box.x - _MARGIN, 0)
    around = np.s_[top : min(box.y + box.h + _MARGIN, height), left : min(box.x + box.w + _MARGIN, width)]
    inside = np.s_[box.y - top : box.y - top + box.h, box.x - left : box.x - left + box.w]
    rim = np.ones(scene.rgb[around].shape[:2], bool)
    rim[inside] = False
    grounds = [other for other in others if not other.present or (other.boxes and not _overlaps(box, other.boxes))]
    if not grounds or not rim.any():
        return None

    seen = scene.rgb[around].astype(np.float32)
    differences = []
    for ground in grounds[:: -(-len(grounds) // _MOST_GROUNDS)]:
        behind = ground.rgb[around].astype(np.float32)
        behind *= (seen[rim].mean(axis=0) + 1) / (behind[rim].mean(axis=0) + 1)
        # In square roots, a dark animal on dark ground differs about as much as a pale one on pale.
        differences.append(cv2.GaussianBlur(np.abs(np.sqrt(seen) - np.sqrt(behind)).mean(axis=2), (0, 0), 0.8))
    difference = np.median(sorted(differences, key=lambda each: each[rim].mean())[:_NEAREST], axis=0)

    usual, strong = np.median(difference[rim]) + 0.02, np.quantile(difference[inside], 0.9)
    if strong < _CLEAR_DIFFERENCE * usual:
        return None
    mask = (difference[inside] > max(0.3 * strong, 2 * usual)).astype(np.uint8)
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8), borderValue=(0,))
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    largest = max(map(cv2.contourArea, contours), default=0)
    if largest < 0.1 * box.w * box.h:
        return None
    parts = [contour for contour in contours if cv2.contourArea(contour) > largest / 4]
    return np.asarray(cv2.drawContours(np.zeros_like(mask), parts, -1, (1,), cv2.FILLED) > 0)


def oval(box: Box) -> Array:
    """Where the animal most likely is in a box when nothing else is known."""
    y, x = np.mgrid[: box.h, : box.w]
    return np.asarray(((2 * x + 1) / box.w - 1) ** 2 + ((2 * y + 1) / box.h - 1) ** 2 <= 1)


def _overlaps(box: Box, others: list[Box]) -> bool:
    return any(o.x < box.x + box.w and box.x < o.x + o.w and o.y < box.y + box.h and box.y < o.y + o.h for o in others)
