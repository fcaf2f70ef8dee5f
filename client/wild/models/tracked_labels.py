"""Labels for training, from one box and the confident part of its track."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from wild.tracking.local import track
from wild_kernels.training.material import LabelledVideo
from wild_shared.errors import LabelError
from wild_shared.labels import EMPTY, PRESENT, UNKNOWN, Labels
from wild_shared.results.smoothing import runs
from wild_shared.settings import Box
from wild_shared.tracks import Track

REACH = 3000
"""Frames tracked either side of the box."""
BOXES = 24
CONFIDENT = 0.7
GONE_S = 0.5
"""Only frames this far inside a stretch in which the animal is lost are taken to be empty."""


def with_tracked_labels(
    video: LabelledVideo, box: Sequence[float], frame: int, progress: bool, on_note: Callable[[str], None]
) -> LabelledVideo:
    first, last = max(frame - REACH, 0), frame + REACH
    found = track(video.path, box, frame=frame, first=first, last=last, progress=progress, on_note=on_note)
    margin = round(GONE_S * video.index.frame_count / video.index.times[-1])
    labels = add_track(video.labels, found, frame, margin)
    counts = [int((labels.presence == answer).sum()) for answer in (PRESENT, EMPTY)]
    on_note(f"learning from {len(labels.boxes)} boxes, {counts[0]:,} frames with the animal and {counts[1]:,} without")
    return replace(video, labels=labels)


def add_track(given: Labels, found: Track, frame: int, margin: int) -> Labels:
    """What a person has said wins over the track. `frame` is that of the first box."""
    if given.presence[frame] == EMPTY:
        raise LabelError(f"frame {frame} has the box, but the presence table says it is empty; correct one of them")
    confident = found.found & (found.confidence >= CONFIDENT)
    guessed = np.full_like(given.presence, UNKNOWN)
    guessed[found.frames[confident]] = PRESENT
    for start, stop in runs(~found.found & ~np.isnan(found.confidence)):
        start, stop = start + margin * (start > 0), stop - margin * (stop < len(found.frames))
        guessed[found.frames[start : max(start, stop)]] = EMPTY
    presence = np.where(given.presence == UNKNOWN, guessed, given.presence)

    rows = np.flatnonzero(confident & (presence[found.frames] == PRESENT))
    best = [part[found.confidence[part].argmax()] for part in np.array_split(rows, min(BOXES, len(rows)))]
    boxes = {
        int(found.frames[row]): [Box(*(int(value) for value in found.boxes[row]))]
        for row in sorted({*best, frame - found.frames[0]})
    }
    return Labels(presence, boxes | given.boxes)
