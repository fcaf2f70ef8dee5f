"""The orders that use the detector: `train`, and `render` for its heat maps."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import av
import cv2
import numpy as np

from wild_kernels.scanning.heatmap import Painter, heatmap_writer
from wild_kernels.scanning.unit import Observer
from wild_kernels.training.course import Course, learn
from wild_kernels.training.material import ANIMAL_SIDE, LabelledVideo, choose_scale, read_scenes
from wild_shared.files import write_file
from wild_shared.model import Model
from wild_shared.protocol.orders import MODEL_FILE, RenderOrder, TrainOrder
from wild_shared.records import Array
from wild_shared.results.features import SCORE_UNIT
from wild_shared.settings import Analysis, ScanSettings
from wild_shared.video.index import VideoIndex, index_video
from wild_shared.video.slices import cut_slice
from wild_shared.video.spans import plan_spans

if TYPE_CHECKING:
    from wild_client.orders import Desk


def train(order: TrainOrder, desk: "Desk") -> None:
    videos = []
    for lesson in order.lessons:
        index = index_video(desk.folder / lesson.sha256)
        videos.append(LabelledVideo(desk.folder / lesson.sha256, index, lesson.drawing.labels(index.frame_count)))
    earlier = Model.load(desk.folder / order.start) if order.start else None
    scale = earlier.scale if earlier else choose_scale(videos, ANIMAL_SIDE)
    done = 0.0

    def advance(share: float) -> None:
        nonlocal done
        done += share
        desk.advance(int(done * desk.assignment.rows))

    course = Course(videos, read_scenes(videos, scale), scale, earlier, seed=order.seed, epochs=order.rounds)
    model = learn(desk.engine, course, advance)
    model.save(desk.results / MODEL_FILE)
    settings = Analysis.of(masks=order.lessons[0].drawing.masks).scan_settings(scale)
    _paint_stills(desk, videos[0].path, videos[0].index, model, settings, order.previews)


def render(order: RenderOrder, desk: "Desk") -> None:
    video, model = desk.folder / order.video.sha256, Model.load(desk.folder / order.model)
    index, settings = index_video(video).at_rate(order.analysis.frame_rate), order.analysis.scan_settings(model.scale)
    if order.stills:
        _paint_stills(desk, video, index, model, settings, order.stills)
    if order.film:
        frames = np.arange(order.film.start_frame, order.film.end_frame + 1)
        origin = float(index.times[frames[0]])
        with heatmap_writer(desk.results / "heatmap.mp4", index, settings, overlay=True, origin=origin) as write:

            def observe(numbers: list[int], scores: Array, pictures: list[av.VideoFrame]) -> None:
                write(numbers, scores, pictures)
                desk.advance(numbers[-1] - int(frames[0]))

            _scan(desk, video, index, model, settings, frames, observe)


def _paint_stills(
    desk: "Desk", video: Path, index: VideoIndex, model: Model, settings: ScanSettings, chosen: Sequence[int]
) -> None:
    painter, frames = Painter(settings, index.stream.size), np.unique(np.array(chosen, np.int64))

    def observe(numbers: list[int], scores: Array, _: list[av.VideoFrame]) -> None:
        for number, heat in zip(numbers, painter.rgb(scores), strict=True):
            write_file(desk.results / f"heat-{number}.png", cv2.imencode(".png", heat[..., ::-1])[1].tobytes())

    seen = {}
    for frame, features in zip(
        frames.tolist(), _scan(desk, video, index, model, settings, frames, observe), strict=True
    ):
        if features["decoded"]:
            best = features["regions"][0]
            seen[frame] = bool(best["w"] and best["score"] >= model.calibration.threshold * SCORE_UNIT)
    write_file(desk.results / "seen.json", json.dumps(seen).encode())


def _scan(
    desk: "Desk",
    video: Path,
    index: VideoIndex,
    model: Model,
    settings: ScanSettings,
    frames: Array,
    observer: Observer,
) -> list[Array]:
    """The features of each of `frames`."""
    pieces = (cut_slice(video, index, span, frames) for span in plan_spans(index, frames))
    results = (desk.engine.scan(piece, model.network, settings, stop=desk.stop, observer=observer) for piece in pieces)
    return [features for result in results for features in result.features]
