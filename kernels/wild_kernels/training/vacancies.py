"""Finding the animal's place empty in unlabelled frames, when every box covers it.

A network that has seen a nest only under the bird cannot know which of the two it was meant to learn. A frame is taken
as empty only if all of these hold, since an animal in a new pose or a new light fails one of them:

- the place's colours are unlike those in every boxed frame, and its surroundings' have changed little, and less;
- a network trained on the boxes alone finds nothing in it that scores like them;
- other such frames, a second or more apart, show the place in the same pattern, as they do not a moving animal.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from wild_kernels.training.material import Scene
from wild_shared.model import LIKE_THE_BOXES
from wild_shared.records import Array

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
_CELLS = 12
_QUANTILES, _MOST_SAMPLES = 20, 10_000


@dataclass(frozen=True, eq=False)
class Vacancy:
    """An unlabelled frame in which the place has changed."""

    scene: Scene
    pattern: Array
    change: float
    """Of the pattern, from the nearest boxed frame's."""


def has_blind_spot(scenes: list[Scene]) -> bool:
    """No frame is empty, and the boxes share a place: all of them, or those of one video that has several."""
    frames = [scene for scene in scenes if scene.video is not None]
    if not all(scene.present for scene in frames):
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


def changed_places(boxed: list[Scene], unlabelled: list[Scene]) -> list[Vacancy]:
    times = _times_boxed(boxed)
    place, around = np.flatnonzero(2 * times > len(boxed)), np.flatnonzero(times == 0)
    if not len(around):
        return []
    known = [_colours(scene, place, around) for scene in boxed]
    known_gains, known_places, known_arounds = map(np.array, zip(*known, strict=True))
    bounds = cv2.boundingRect((2 * times > len(boxed)).astype(np.uint8))
    known_patterns = np.array([_pattern(scene, bounds) for scene in boxed])
    found = []
    for scene in unlabelled:
        gain, colours, surroundings = _colours(scene, place, around)
        comparable = known_arounds[np.abs(np.log(gain / known_gains)) < np.log(_MOST_GAIN)]
        change = float(_distances(known_places, colours).min())
        if change > _LEAST_CHANGE and (_distances(comparable, surroundings) < min(change, _SAME_LIGHT)).any():
            pattern = _pattern(scene, bounds)
            found.append(Vacancy(scene, pattern, float(_distances(known_patterns, pattern).min())))
    return found


def empty_scenes(vacancies: list[Vacancy], scores: Array, boxed_score: float, times: Array) -> list[Scene]:
    """Of one video's vacancies, the weakest-scoring set that look alike. `times` are the video's."""
    weak = [vacancies[at] for at in np.argsort(scores, kind="stable") if scores[at] < LIKE_THE_BOXES * boxed_score]
    patterns, seconds = np.array([each.pattern for each in weak]), np.array([times[each.scene.frame] for each in weak])
    for first in weak:
        differences = _distances(patterns, first.pattern)
        still = seconds[differences < _STILL * first.change]
        if len(still) >= _LEAST_FRAMES and np.ptp(still) >= _LEAST_S:
            return _undisturbed([weak[at].scene for at in np.flatnonzero(differences < _ALIKE * first.change)])
    return []


def _undisturbed(scenes: list[Scene]) -> list[Scene]:
    """Without those in which something, such as the animal on its way, differs from the others somewhere else."""
    usual = np.median([scene.rgb for scene in scenes[:: len(scenes) // 9 + 1]], axis=0).astype(np.float32)
    shares = (scene.rgb * np.float32(usual.mean() / max(scene.rgb.mean(), 1)) for scene in scenes)
    strongest = np.array([cv2.blur(np.abs(rgb - usual).mean(axis=2), (16, 16)).max() for rgb in shares])
    kept = strongest <= _DISTURBED * np.median(strongest)
    return sorted((scenes[at] for at in np.flatnonzero(kept)), key=lambda scene: scene.frame or 0)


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


def _colours(scene: Scene, place: Array, around: Array) -> tuple[float, Array, Array]:
    """The brightness around the place, and as shares of it the sorted levels in and around it, whatever the pose."""
    steps = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    place, around = (
        np.sqrt(np.quantile(scene.rgb.reshape(-1, 3)[pixels[:: len(pixels) // _MOST_SAMPLES + 1]], steps, axis=0) + 1)
        for pixels in (place, around)
    )
    gain = float(around.mean())
    return gain, place / gain, around / gain


def _pattern(scene: Scene, bounds: Sequence[int]) -> Array:
    x, y, w, h = bounds
    cells = np.sqrt(cv2.resize(scene.rgb[y : y + h, x : x + w], (_CELLS, _CELLS), interpolation=cv2.INTER_AREA) + 1.0)
    return np.asarray(cells / cells.mean()).reshape(-1, 3)


def _distances(many: Array, one: Array) -> Array:
    return np.asarray(np.abs(many - one).mean(axis=(1, 2)))
