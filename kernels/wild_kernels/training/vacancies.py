"""Finding the animal's place empty in unlabelled frames, when every box covers it.

A network that has seen a nest only under the bird cannot know which of the two it was meant to learn. A frame is taken
as empty only if all of these hold, since an animal in a new pose or a new light fails one of them:

- the place's colours are unlike those in every boxed frame, and its surroundings' have changed little, and less;
- a network trained on the boxes, and on their setting with the animal erased, scores it well below them;
- other such frames, a second or more apart, show the place in the same pattern, as they do not a moving animal.

Those frames would teach that whatever no box shows is ground, the animal's other poses included. So the frames that the
same network takes for the animal, and that lack the empty pattern, are learnt as occupied.
"""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np

from wild_kernels.training.material import Scene, crop_scene
from wild_shared.model import Calibration
from wild_shared.records import Array
from wild_shared.settings import WINDOW

_LEAST_FRAMES, _LEAST_S = 3, 1.0
_LEAST_CHANGE, _SAME_LIGHT = 0.02, 0.05
"""Mean differences in `_colours`: of the place at least, and of its surroundings at most. Those are not held to
less, as a large animal that leaves moves the grass and the camera's exposure."""
_MOST_GAIN = 1.25
"""Of the surroundings' brightness, in square roots. Beyond it the light is another."""
_STILL, _ALIKE = 0.3, 0.5
"""Differences of pattern, as shares of that from the boxed frames: to find the place empty, and to join in."""
_DISTURBED = 2.0
"""Times the usual frame's strongest difference from the others."""
_MOST_ERASED, _FOLDS = 16, (4, 7, 10)
"""Frames of a video, and the working pixels of ground that are folded back and forth."""
_CELLS = 12
_QUANTILES, _MOST_SAMPLES = 20, 10_000


@dataclass(frozen=True, eq=False)
class Vacancy:
    """An unlabelled frame in which the place has changed."""

    scene: Scene
    around: Array
    """The colours of its surroundings."""
    pattern: Array
    change: float
    """Of the pattern, from the nearest boxed frame's."""


def has_blind_spot(scenes: list[Scene], earlier: Calibration | None) -> bool:
    """No frame is or was empty, and the boxes share a place: all of them, or those of one video that has several."""
    frames = [scene for scene in scenes if scene.video is not None]
    if (earlier and not earlier.blind_spot) or not all(scene.present for scene in frames):
        return False
    several = any(len(boxed) >= _LEAST_FRAMES for boxed in blind_videos(frames).values())
    return several or _share_a_pixel([scene for scene in frames if scene.boxes])


def blind_videos(scenes: list[Scene]) -> dict[int, list[Scene]]:
    """The boxed frames of each video that has no empty frame, and whose boxes share a place."""
    by_video = defaultdict(list)
    for scene in scenes:
        if scene.video is not None and (scene.boxes or not scene.present):
            by_video[scene.video].append(scene)
    return {video: frames for video, frames in by_video.items() if _share_a_pixel(frames)}


class Seat:
    """The place that most of one video's boxes cover, and the surroundings that none does."""

    def __init__(self, boxed: list[Scene]) -> None:
        times = _times_boxed(boxed)
        self._boxed, place = boxed, 2 * times > len(boxed)
        self._place, self._around = np.flatnonzero(place), np.flatnonzero(times == 0)
        self._bounds = cv2.boundingRect(place.astype(np.uint8))
        self._patterns = np.array([self._pattern(scene) for scene in boxed])

    def changed(self, unlabelled: list[Scene]) -> list[Vacancy]:
        if not len(self._around):
            return []
        gains, places, arounds = map(np.array, zip(*map(self._colours, self._boxed), strict=True))
        found = []
        for scene in unlabelled:
            gain, colours, surroundings = self._colours(scene)
            comparable = arounds[np.abs(np.log(gain / gains)) < np.log(_MOST_GAIN)]
            change = _nearest(places, colours)
            if change > _LEAST_CHANGE and (_distances(comparable, surroundings) < min(change, _SAME_LIGHT)).any():
                pattern = self._pattern(scene)
                found.append(Vacancy(scene, surroundings, pattern, _nearest(self._patterns, pattern) + 1e-6))
        return found

    def unvacated(self, unlabelled: list[Scene], empty: list[Scene]) -> list[Scene]:
        """The frames that are in the light of the `empty` ones, and do not show their pattern."""
        lights = np.array([self._colours(scene)[2] for scene in empty])
        vacant = np.array([self._pattern(scene) for scene in empty])
        return [
            scene
            for scene, pattern in zip(unlabelled, map(self._pattern, unlabelled), strict=True)
            if _nearest(lights, self._colours(scene)[2]) < _SAME_LIGHT
            and _nearest(vacant, pattern) > _ALIKE * _nearest(self._patterns, pattern)
        ]

    def _colours(self, scene: Scene) -> tuple[float, Array, Array]:
        """The brightness around the place, and as shares of it the sorted levels in and around it, in any pose."""
        steps, rgb = (np.arange(_QUANTILES) + 0.5) / _QUANTILES, scene.rgb.reshape(-1, 3)
        place, around = (
            np.sqrt(np.quantile(rgb[pixels[:: len(pixels) // _MOST_SAMPLES + 1]], steps, axis=0) + 1)
            for pixels in (self._place, self._around)
        )
        gain = float(around.mean())
        return gain, place / gain, around / gain

    def _pattern(self, scene: Scene) -> Array:
        x, y, w, h = self._bounds
        cells = cv2.resize(scene.rgb[y : y + h, x : x + w], (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
        roots = np.sqrt(cells + 1.0)
        return np.asarray(roots / roots.mean()).reshape(-1, 3)


def empty_scenes(vacancies: list[Vacancy], weak: Array, times: Array) -> list[Scene]:
    """Of one video's vacancies, in each light, the stillest set of which most score as `weak`. `times` are its own."""
    patterns, arounds = np.array([each.pattern for each in vacancies]), np.array([each.around for each in vacancies])
    seconds = np.array([times[each.scene.frame] for each in vacancies])
    differences = np.array([_distances(patterns, each.pattern) / each.change for each in vacancies])
    apart = np.where(np.abs(seconds[:, None] - seconds) >= _LEAST_S, differences, np.inf)
    stirring = np.sort(np.pad(apart, ((0, 0), (0, 1)), constant_values=np.inf))[:, 1]
    free, empty = np.ones(len(vacancies), bool), []
    for first in np.argsort(stirring, kind="stable")[: np.count_nonzero(stirring < _STILL)]:
        alike = differences[first] < _ALIKE
        if free[first] and weak[first] and weak[alike].mean() > 0.5:
            empty += _undisturbed([vacancies[at].scene for at in np.flatnonzero(alike & weak & free)])
            free &= ~alike & (_distances(arounds, arounds[first]) > _SAME_LIGHT)
    return sorted(empty, key=lambda scene: scene.frame or 0)


def erased_scenes(boxed: list[Scene]) -> list[Scene]:
    """Crops of some boxed frames with the ground folded in over each box. They teach that the setting is no animal."""
    crops: list[Scene] = []
    for scene in boxed[:: len(boxed) // _MOST_ERASED + 1]:
        hole = _times_boxed([scene]).astype(np.uint8)
        x, y, w, h = cv2.boundingRect(hole)
        area = np.s_[max(y - WINDOW, 0) : y + h + WINDOW, max(x - WINDOW, 0) : x + w + WINDOW]
        rgb, hole = scene.rgb[area], hole[area]
        if not hole.all():
            _, nearest = cv2.distanceTransformWithLabels(hole, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
            edge = np.argwhere(hole == 0)[nearest.astype(int) - 1]
            inwards = np.indices(hole.shape).transpose(1, 2, 0) - edge
            depth, fold = np.linalg.norm(inwards, axis=2, keepdims=True), _FOLDS[len(crops) % len(_FOLDS)]
            source = edge - inwards / np.maximum(depth, 1) * (fold - np.abs(depth % (2 * fold) - fold))
            rows, columns = np.clip(np.rint(source), 0, np.subtract(hole.shape, 1)).astype(int).transpose(2, 0, 1)
            crops.append(crop_scene(rgb[rows, columns], False))
    return crops


def _undisturbed(scenes: list[Scene]) -> list[Scene]:
    """Without those in which something, such as the animal on its way, differs from the others somewhere else."""
    usual = np.median([scene.rgb for scene in scenes[:: len(scenes) // 9 + 1]], axis=0).astype(np.float32)
    shares = (scene.rgb * np.float32(usual.mean() / max(scene.rgb.mean(), 1)) for scene in scenes)
    strongest = np.array([cv2.blur(np.abs(rgb - usual).mean(axis=2), (16, 16)).max() for rgb in shares])
    return [scenes[at] for at in np.flatnonzero(strongest <= _DISTURBED * np.median(strongest))]


def _share_a_pixel(frames: list[Scene]) -> bool:
    return len({frame.rgb.shape for frame in frames}) == 1 and bool((_times_boxed(frames) == len(frames)).any())


def _times_boxed(frames: list[Scene]) -> Array:
    times = np.zeros(frames[0].rgb.shape[:2], np.int32)
    for frame in frames:
        boxed = np.zeros(times.shape, bool)
        for x, y, w, h in frame.boxes:
            boxed[y : y + h, x : x + w] = True
        times += boxed
    return times


def _distances(many: Array, one: Array) -> Array:
    return np.asarray(np.abs(many - one).mean(axis=(1, 2)))


def _nearest(many: Array, one: Array) -> float:
    return float(_distances(many, one).min())
