"""MegaDetector JSON 1.6, which Timelapse reads: normalised top-left boxes, and frames from 0."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wild_shared import __version__
from wild_shared.errors import LabelError
from wild_shared.interchange.foreign import Foreign
from wild_shared.interchange.sheet import Sheet
from wild_shared.labels import EMPTY
from wild_shared.results.series import Series
from wild_shared.season.recordings import EventRow
from wild_shared.video.container import is_picture

DOUBT = 0.1
"""A frame with a detection between this and the threshold is left unknown."""
_ANIMAL = ("present", "on_nest", "peak")


class _Detection(Foreign):
    category: str
    conf: float
    bbox: tuple[float, float, float, float]
    frame_number: int | None = None


class _Image(Foreign):
    file: str
    failure: str | None = None
    detections: list[_Detection] | None = None
    frames_processed: list[int] = []  # noqa: RUF012


class _Batch(Foreign):
    images: list[_Image]
    detection_categories: dict[str, str] = {"1": "animal", "2": "person", "3": "vehicle"}  # noqa: RUF012


def read_megadetector(path: Path, sheet: Sheet) -> None:
    batch = _Batch.read(path, "MegaDetector JSON")
    wanted = sheet.choices.wanted(batch.detection_categories.values(), usual=["animal"])
    images = [image for image in batch.images if not image.failure and image.detections is not None]
    matched = sheet.match_frames(image.file for image in batch.images)  # or a failed one would pass for its namesake
    for image in (image for image in images if image.file in matched):
        clip, own_frame = matched[image.file]
        is_video = not clip.is_picture and not is_picture(image.file)
        empty = set(image.frames_processed if is_video else [own_frame])
        for found in image.detections or ():
            frame = found.frame_number if is_video else own_frame
            if frame is None:
                raise LabelError(f"{path} has a detection in {image.file} with no frame_number; write format 1.6")
            if found.category not in batch.detection_categories:
                raise LabelError(f"{path} uses the category {found.category!r} and does not list it; export it again")
            if batch.detection_categories[found.category] in wanted:
                if found.conf >= sheet.choices.threshold:
                    clip.add_box(frame, found.bbox)
                elif found.conf >= DOUBT:
                    empty.discard(frame)
        for frame in empty:
            clip.mark(frame, EMPTY)


def write_megadetector(
    results: Iterable[tuple[str, Series, Sequence[EventRow]]], failures: Mapping[str, str], every_s: float
) -> bytes:
    """`failures` is read once `results` has been."""
    images = [_entry(name, series, events, every_s) for name, series, events in results]
    images += [_failure(name, cause) for name, cause in failures.items()]
    thresholds = {"typical_detection_threshold": 0.5, "conservative_detection_threshold": 0.5}
    info = {"format_version": "1.6", "detector": f"Wildgrid {__version__}", "detector_metadata": thresholds}
    return json.dumps({"info": info, "detection_categories": {"1": "animal"}, "images": images}).encode()


def _failure(name: str, cause: str) -> dict[str, Any]:
    """The format asks every video for its rate and frames, and takes a negative rate from one that failed."""
    video = {} if is_picture(name) else {"frame_rate": -1, "frames_processed": []}
    return {"file": name, "failure": cause, "detections": None} | video


def _entry(name: str, series: Series, events: Sequence[EventRow], every_s: float) -> dict[str, Any]:
    scan, still = series.scan, is_picture(name)
    confidence, known = np.zeros(len(series.frames)), np.ones(len(series.frames), bool)
    steps, chosen = np.floor(series.times[:-1] / max(every_s, 1e-6) + 1e-6), known.copy()
    chosen[1:] = steps[1:] > steps[:-1]
    edges = series.frames.searchsorted([(event.start_frame, event.end_frame + 1) for event in events]).tolist()
    for event, (start, stop) in zip(events, edges, strict=True):
        if event.kind == "unknown":
            known[start:stop] = False
        elif event.kind in _ANIMAL:
            confidence[start:stop] = np.maximum(confidence[start:stop], max(event.confidence or 0, 0.5))
            chosen[(start + stop) // 2] |= not chosen[start:stop].any()
    if not scan.timed or not known.any():
        cause = "no frame could be judged" if scan.timed else "no timestamps; scan it again with --frame-rate"
        return _failure(name, cause)
    rows = np.flatnonzero(chosen & known)
    seen = rows[confidence[rows] > 0]
    best = series.features["regions"][seen, 0]
    boxes = np.array([best[side] for side in "xywh"]).T / ([scan.width, scan.height] * 2)
    boxes[best["w"] == 0] = 0, 0, 1, 1
    detections = [
        {"category": "1", "conf": sure, "bbox": box} | ({} if still else {"frame_number": frame})
        for sure, box, frame in zip(
            confidence[seen].tolist(), boxes.round(4).tolist(), series.frames[seen].tolist(), strict=True
        )
    ]
    if still:
        return {"file": name, "detections": detections}
    rate = round(scan.frame_count / float(series.times[-1]), 6)
    return {
        "file": name,
        "frame_rate": rate,
        "frames_processed": series.frames[rows].tolist(),
        "detections": detections,
    }
