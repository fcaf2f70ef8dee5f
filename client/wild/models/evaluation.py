"""`wild evaluate`: how well a model does on labelled footage that it was not trained on."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from wild.arguments import Paths
from wild.models.metrics import Scores, Truth, measure
from wild.models.plots import write_plot
from wild.models.training import labelled_videos
from wild.scanning.detection import detect
from wild_kernels.engine import Engine
from wild_kernels.training.material import LabelledVideo, Scene, read_scenes, score_scenes
from wild_kernels.training.windows import boxed_windows, clear_windows
from wild_shared.errors import InputError, LabelError
from wild_shared.files import write_file
from wild_shared.labels import PRESENT, UNKNOWN
from wild_shared.model import Model
from wild_shared.records import Array
from wild_shared.results.features import SCORE_UNIT
from wild_shared.results.outputs import SCAN_FILE
from wild_shared.results.presence import decide
from wild_shared.results.series import Series
from wild_shared.settings import Analysis
from wild_shared.sources import absolute
from wild_shared.video.index import VideoIndex

_WINDOW_STEP = 4


def evaluate(
    videos: Paths,
    model: Model | str | Path,
    *,
    presence: Paths = (),
    boxes: Paths = (),
    output: str | Path | None = None,
    edge_frames: int = 3,
    devices: Sequence[str] = (),
    progress: bool = True,
    **analysis: Any,
) -> Scores:
    """Scan labelled videos and compare. With `output`, write `evaluation.json` and `evaluation.png` there.

    Frames within `edge_frames` of a labelled arrival or departure are left out, and so are the frames that the model
    was trained on.
    """
    model = model if isinstance(model, Model) else Model.load(model)
    options = Analysis.of(**analysis)
    labelled = labelled_videos(videos, boxes, presence)
    with TemporaryDirectory() as scans:
        paths = [video.path for video in labelled]
        summary = detect(paths, model, scans, devices=devices, progress=progress, **analysis)
        if summary.failed:
            raise InputError(f"{summary.failed[0].name}: {summary.failed[0].error}")
        names = {outcome.source: outcome.name for outcome in summary.outcomes}
        scanned = [Series.from_bytes(Path(scans, names[absolute(path)], SCAN_FILE).read_bytes()) for path in paths]
    truths = [
        _truth(video, series, model, options, edge_frames) for video, series in zip(labelled, scanned, strict=True)
    ]
    if not any(truth.counted.any() for truth in truths):
        raise LabelError("every labelled frame was trained on or lies at an edge; evaluate on other footage")
    scores = measure(truths, *_window_scores(labelled, model, options, devices))
    if output:
        write_file(Path(output, "evaluation.json"), json.dumps(asdict(scores), indent=2).encode() + b"\n")
        write_plot(Path(output, "evaluation.png"), truths, scores)
    return scores


def _trained_on(index: VideoIndex, model: Model) -> list[int]:
    return list(model.trained_on.get(index.digest, ()))


def _truth(video: LabelledVideo, series: Series, model: Model, options: Analysis, edge_frames: int) -> Truth:
    labels = video.labels.presence
    counted = labels != UNKNOWN
    counted[_trained_on(video.index, model)] = False
    for edge in np.flatnonzero(labels[1:] + labels[:-1] == PRESENT) + 1:
        counted[max(edge - edge_frames, 0) : edge + edge_frames] = False
    decision = decide(series, model.calibration, options)
    best = series.features["regions"][:, 0]
    rows = dict(zip(series.frames.tolist(), best["centre"].tolist(), strict=True)) if video.labels.boxes else {}
    located = [
        any(box.x <= rows[frame][0] < box.x + box.w and box.y <= rows[frame][1] < box.y + box.h for box in found)
        for frame, found in video.labels.boxes.items()
        if frame in rows and counted[frame]
    ]
    at = series.frames
    return Truth(video.path.name, series.times, labels[at], counted[at], decision, best["score"] / SCORE_UNIT, located)


def _window_scores(
    videos: list[LabelledVideo], model: Model, options: Analysis, devices: Sequence[str]
) -> tuple[Array, Array]:
    """The log-odds of windows in boxes and of windows free of the animal, as the paper strides them."""
    seen = [set(_trained_on(video.index, model)) for video in videos]
    scenes = read_scenes(videos, options.scan_settings(model.scale).scale)
    scenes = [scene for scene in scenes if scene.frame not in seen[scene.video or 0]]
    with Engine(devices) as engine:
        maps = score_scenes(engine, model.network, scenes, _WINDOW_STEP)

    def scores_of(windows: Callable[[Scene], Array]) -> Array:
        chosen = (windows(scene)[::_WINDOW_STEP, ::_WINDOW_STEP] for scene in scenes)
        return np.concatenate([[], *(found[where] for found, where in zip(maps, chosen, strict=True))])

    return scores_of(boxed_windows), scores_of(clear_windows)
