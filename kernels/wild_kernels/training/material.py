"""What a recipe learns from: labelled frames and crops at the working scale."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby
from math import prod
from pathlib import Path

import cv2
import numpy as np

from wild_kernels.engine import Engine
from wild_kernels.runtime import available_cores
from wild_kernels.scanning.batches import batched
from wild_kernels.scanning.grid import Grid
from wild_kernels.scanning.pixels import WHOLE
from wild_kernels.scanning.view import cell_levels
from wild_shared.errors import InputError, LabelError
from wild_shared.labels import EMPTY, PRESENT, UNKNOWN, Labels
from wild_shared.model import MEMORY_SIDE, Memory, Network
from wild_shared.records import Array
from wild_shared.settings import WINDOW, Box, ScanSettings
from wild_shared.sources import find_sources
from wild_shared.video.index import VideoIndex, index_video
from wild_shared.video.picture import Picture
from wild_shared.video.reader import read_pictures
from wild_shared.video.stream import Flag

ANIMAL_SIDE = 38
"""The working scale gives the typical box about this side, so that a window shows most of the animal's outline."""
_LEAST_SIDE = 2 * WINDOW
"""A picture is not shrunk below this, so that regions still say where in it the animal is."""
MOST_PIXELS = 96 << 20
"""In all pictures together."""
_SAMPLED_FRAMES = 64
"""Of empty frames, and again of present ones without boxes."""
_EDGE_S = 0.15
"""Frames this close to the end of a presence range are not trusted."""


@dataclass(frozen=True, eq=False)
class Scene:
    """A frame, or a crop whose label covers all of it."""

    rgb: Array
    present: bool
    boxes: list[Box] = field(default_factory=list)
    """In working pixels. A present frame without boxes says only that the animal is somewhere."""
    video: int | None = None
    """Equal for frames of one video; None for a crop."""
    frame: int | None = None
    levels: Array | None = None
    """A frame's `view.cell_levels`."""
    outline: Array | None = None
    """Where the animal is, if that is already known."""


@dataclass(frozen=True, eq=False)
class LabelledVideo:
    path: Path
    index: VideoIndex
    labels: Labels


def choose_scale(videos: list[LabelledVideo], animal_side: int) -> float:
    """A scale in round hundredths. Footage is enlarged only for animals much smaller than a window."""
    sides = [np.sqrt(box.w * box.h) for video in videos for boxes in video.labels.boxes.values() for box in boxes]
    if not sides:
        return 1.0
    side = float(np.median(sides))
    scale = animal_side / side if side > animal_side * 1.1 else min(max(0.75 * WINDOW / side, 1), 4)
    smallest = min(min(video.index.stream.size) for video in videos)
    return max(round(max(scale, min(_LEAST_SIDE / smallest, 1)), 2), 0.01)


def read_scenes(videos: list[LabelledVideo], scale: float) -> list[Scene]:
    """Every boxed frame, and an even sample of the empty and the present ones."""
    settings = ScanSettings(scale=scale)
    pixels = [prod(settings.working_size(*video.index.stream.size)) for video in videos]
    spare = MOST_PIXELS - sum(size * len(video.labels.boxes) for size, video in zip(pixels, videos, strict=True))
    if spare < 0:
        raise LabelError(f"the boxed frames hold over {MOST_PIXELS >> 20} megapixels; use fewer, or a smaller --scale")
    each = min(max(_SAMPLED_FRAMES // max(len(videos), 1), 8), spare // max(2 * sum(pixels), 1))

    def read(number: int) -> list[Scene]:
        video = videos[number]
        frames = {*video.labels.boxes, *_sample(video, EMPTY, each), *_sample(video, PRESENT, each)}
        return list(_video_scenes(video, number, settings, frames))

    with ThreadPoolExecutor(available_cores()) as threads:
        return [scene for scenes in threads.map(read, range(len(videos))) for scene in scenes]


def unlabelled_scenes(videos: list[LabelledVideo], number: int, scale: float, most_pixels: int) -> list[Scene]:
    """An even sample of the frames of one video of which nothing is known. None is `present`."""
    video, settings = videos[number], ScanSettings(scale=scale)
    count = min(2 * _SAMPLED_FRAMES, most_pixels // prod(settings.working_size(*video.index.stream.size)))
    return list(_video_scenes(video, number, settings, _sample(video, UNKNOWN, max(count, 0))))


def read_crops(folder: Path, present: bool, scale: float) -> Iterator[Scene]:
    """The pictures below a folder, at the working scale but never smaller than a window."""
    pixels = 0
    for source in find_sources([folder])[0]:
        try:
            index = index_video(source.path)
            grown = max(scale, WINDOW / min(index.stream.size))
            size = round(index.stream.size[0] * grown), round(index.stream.size[1] * grown)
            pictures = [picture.rgb() for _, picture in read_pictures(source.path, index, [0], size)]
            if index.frame_count > 1 or not pictures:
                raise InputError("a crop must be one whole picture; move it out of the folder")
        except InputError as error:
            raise LabelError(f"{source.path}: {error}") from error
        if (pixels := pixels + size[0] * size[1]) > MOST_PIXELS:
            raise LabelError(f"the crops in {folder} hold over {MOST_PIXELS >> 20} megapixels; use fewer")
        yield crop_scene(pictures[0], present)


def crop_scene(rgb: Array, present: bool) -> Scene:
    return Scene(rgb, present, [Box(0, 0, rgb.shape[1], rgb.shape[0])] if present else [])


def remembered_scenes(memory: Memory) -> list[Scene]:
    margin = (MEMORY_SIDE - ANIMAL_SIDE) // 2
    whole, middle = Box(0, 0, MEMORY_SIDE, MEMORY_SIDE), Box(margin, margin, ANIMAL_SIDE, ANIMAL_SIDE)
    animals = []
    for crop in memory.animals:
        outline = crop[..., 3] > 127
        known = outline if outline.any() else None
        animals.append(Scene(crop[..., :3].copy(), True, [middle if known is None else whole], outline=known))
    return animals + [crop_scene(crop, False) for crop in memory.grounds]


def score_scenes(engine: Engine, network: Network, scenes: list[Scene], stride: int) -> list[Array]:
    """The log-odds of each scene's windows."""
    batches = (
        batch
        for (height, width, _), alike in groupby((scene.rgb for scene in scenes), np.shape)
        for batch in batched(enumerate(map(Picture.from_rgb, alike)), Grid(width, height, stride))
    )
    return [frame / WHOLE for _, scores in engine.scorer(network)(batches) for frame in scores]


def _video_scenes(
    video: LabelledVideo, number: int, settings: ScanSettings, frames: Collection[int]
) -> Iterator[Scene]:
    labels, (width, height) = video.labels, video.index.stream.size
    size = settings.working_size(width, height)
    unread = set(labels.boxes).intersection(frames)
    for frame, picture in read_pictures(video.path, video.index, frames, size):
        unread.discard(frame)
        boxes = [_scaled(box, size[0] / width, size[1] / height) for box in labels.boxes.get(frame, [])]
        yield Scene(
            picture.rgb(),
            bool(labels.presence[frame] == PRESENT),
            boxes,
            number,
            frame,
            cell_levels(picture.planes[0][None]),
        )
    if unread:
        raise LabelError(f"frame {min(unread)} of {video.path} is damaged; put its box on another frame")


def _sample(video: LabelledVideo, answer: int, count: int) -> list[int]:
    index, chosen = video.index, video.labels.presence == answer
    margin = round(_EDGE_S * index.frame_count / index.times[-1])
    inner = cv2.erode(chosen.astype(np.uint8)[None], np.ones((1, 2 * margin + 1), np.uint8))[0] > 0
    frames = np.flatnonzero(inner if inner.any() else chosen)
    # A key costs one frame to decode, and any other up to its whole group.
    keys = np.intersect1d(index.packets["frame"][index.packets["flags"] & Flag.KEY > 0], frames)
    frames = keys if len(keys) >= count / 2 else frames
    return list(frames[np.linspace(0, len(frames) - 1, min(count, len(frames))).round().astype(int)].tolist())


def _scaled(box: Box, across: float, down: float) -> Box:
    x, y = int(box.x * across), int(box.y * down)
    return Box(x, y, max(round((box.x + box.w) * across) - x, 1), max(round((box.y + box.h) * down) - y, 1))
