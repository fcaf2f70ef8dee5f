"""Tracks for other tools. Each track given gets its own number, from 1; frames where it is lost have no row."""

import json
from collections.abc import Iterator, Sequence
from math import isnan

from wild_shared.tables import format_table
from wild_shared.tracks import Track

_VIA_COLUMNS = (
    *("filename", "file_size", "file_attributes", "region_count", "region_id"),
    *("region_shape_attributes", "region_attributes"),
)
_Sighting = tuple[int, list[float], float]


def write_mot(tracks: Sequence[Track]) -> bytes:
    """MOTChallenge counts frames and pixels from 1."""
    return "".join(
        f"{frame + 1},{number},{x + 1:g},{y + 1:g},{w:g},{h:g},{confidence:g},-1,-1,-1\n"
        for frame, sightings in _by_frame(tracks)
        for number, (x, y, w, h), confidence in sightings
    ).encode()


def write_via(tracks: Sequence[Track]) -> bytes:
    """VIA tracks CSV. `movement` finds the frame in a file name by the zero that leads it."""
    rows = (
        (
            f"frame_0{frame:07}.png",
            0,
            json.dumps({"frame": frame}),
            len(sightings),
            region,
            json.dumps({"name": "rect", **dict(zip(("x", "y", "width", "height"), box, strict=True))}),
            json.dumps({"track": number, "confidence": confidence}),
        )
        for frame, sightings in _by_frame(tracks)
        for region, (number, box, confidence) in enumerate(sightings)
    )
    return format_table(_VIA_COLUMNS, rows)


def _by_frame(tracks: Sequence[Track]) -> Iterator[tuple[int, list[_Sighting]]]:
    frames: dict[int, list[_Sighting]] = {}
    for number, track in enumerate(tracks, 1):
        columns = (column[track.found].tolist() for column in (track.frames, track.boxes, track.confidence))
        for frame, box, confidence in zip(*columns, strict=True):
            frames.setdefault(frame, []).append((number, box, 1.0 if isnan(confidence) else confidence))
    return iter(sorted(frames.items()))
