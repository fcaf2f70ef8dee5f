"""`wild train`: from labelled footage to a model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import TypeAdapter, ValidationError

from wild.progress import progress_bar
from wild_kernels.engine import Engine
from wild_kernels.programs import Session
from wild_kernels.training import paper
from wild_kernels.training import recipe as default
from wild_kernels.training.calibration import calibrate
from wild_kernels.training.material import (
    ANIMAL_SIDE,
    LabelledVideo,
    Scene,
    choose_scale,
    read_crops,
    read_scenes,
    remembered_scenes,
)
from wild_kernels.training.windows import clear_windows
from wild_shared.errors import InputError, LabelError, VideoError
from wild_shared.labels import read_labels
from wild_shared.model import TABLE_I, Model, Widths
from wild_shared.settings import Analysis
from wild_shared.video.index import VideoIndex, index_video

Files = str | Path | Iterable[str | Path]


def train(
    videos: Files = (),
    *,
    boxes: Files = (),
    presence: Files = (),
    box: Sequence[float] | None = None,
    frame: int = 0,
    positives: Files = (),
    negatives: Files = (),
    start: Model | str | Path | None = None,
    recipe: Literal["default", "paper"] = "default",
    seed: int = 0,
    scale: float | None = None,
    epochs: int | None = None,
    widths: Sequence[int] | None = None,
    devices: Sequence[str] = (),
    output: str | Path | None = None,
    progress: bool = True,
    on_note: Callable[[str], None] = lambda _: None,
) -> Model:
    """Train on videos with `boxes` and `presence` tables, on folders of crops, or on both; save to `output` if given.

    With `box` (x, y, w, h) on `frame` of one video, the tracker supplies the labels.
    `start` is a model to continue. The same inputs and `seed` give the same model.
    """
    if recipe not in ("default", "paper"):
        raise InputError(f"there is no recipe {recipe!r}; choose default or paper")
    if seed < 0 or (epochs is not None and not 1 <= epochs <= 1000):
        raise InputError("the seed must not be negative, and epochs must be from 1 to 1000")
    earlier = start if start is None or isinstance(start, Model) else Model.load(start)
    if earlier and widths:
        raise InputError("a model that is continued keeps its layer sizes; leave out --widths or --from")
    inputs = [path for files in (videos, boxes, presence) for path in as_paths(files)]
    if output and Path(output).resolve() in map(Path.resolve, inputs):
        raise InputError(f"{output} is one of the inputs; choose another name for the model")

    labelled = labelled_videos(videos, boxes, presence, required=box is None)
    if box is not None:
        from wild.track_labels import with_tracked_labels

        if len(labelled) != 1:
            raise InputError("one box is on one video; name exactly one, and add others later with --from")
        labelled = [with_tracked_labels(labelled[0], box, frame, progress, on_note)]
    side = paper.ANIMAL_SIDE if recipe == "paper" else ANIMAL_SIDE
    scale = Analysis.of(scale=scale).scale or (earlier.scale if earlier else choose_scale(labelled, side))
    scenes = read_scenes(labelled, scale)
    for folders, present in ((positives, True), (negatives, False)):
        scenes += [scene for folder in as_paths(folders) for scene in read_crops(folder, present, scale)]
    if not scenes:
        raise LabelError("there is nothing to learn from; give a video with --boxes, or --positives and --negatives")
    if earlier:
        scenes += remembered_scenes(earlier.memory)
    _check_both_classes(scenes)

    rng = np.random.default_rng(seed)
    chosen = paper if recipe == "paper" else default
    network = earlier.network if earlier else chosen.initial_network(_widths(widths), rng)
    with Engine(devices) as engine, progress_bar("Training", 1, show=progress) as bar:
        # Training is a long chain of small steps, which suits a CPU.
        session = Session(min(engine.devices, key=lambda device: device.kind != "cpu"))
        if recipe == "paper":
            model = Model(paper.fit(session, scenes, network, epochs or paper.EPOCHS, rng, bar.advance), scale)
        else:
            rounds = epochs or default.ROUNDS
            network, memory = default.fit(engine, session, scenes, network, rounds, rng, bar.advance, bool(earlier))
            model = Model(network, scale, memory=memory)
        calibration = calibrate(engine, model, scenes, earlier.calibration if earlier else None)
    trained_on = dict(earlier.trained_on) if earlier else {}
    for number, video in enumerate(labelled):
        frames = {scene.frame for scene in scenes if scene.video == number and scene.frame is not None}
        trained_on[video.index.digest] = tuple(sorted(frames.union(trained_on.get(video.index.digest, ()))))
    lineage = (*earlier.lineage, earlier.network.digest) if earlier else ()
    model = replace(model, calibration=calibration, lineage=lineage, trained_on=trained_on)
    if output:
        model.save(output)
    return model


def as_paths(files: Files | None) -> list[Path]:
    return [Path(files)] if isinstance(files, str | Path) else [Path(file) for file in files or ()]


def labelled_videos(videos: Files, boxes: Files, presence: Files, *, required: bool = True) -> list[LabelledVideo]:
    indexes = {path: _index(path) for path in as_paths(videos)}
    labels = read_labels(indexes, as_paths(boxes), as_paths(presence))
    if required and (unlabelled := [path for path in indexes if (labels[path].presence < 0).all()]):
        raise LabelError(f"no frame of {unlabelled[0]} is labelled; give its boxes with --boxes, or one with --box")
    return [LabelledVideo(path, index, labels[path]) for path, index in indexes.items()]


def _index(path: Path) -> VideoIndex:
    try:
        return index_video(path)
    except VideoError as error:
        raise VideoError(f"{path}: {error}") from error


def _widths(widths: Sequence[int] | None) -> Widths:
    try:
        return TypeAdapter(Widths).validate_python(widths or TABLE_I)
    except ValidationError as error:
        raise InputError("widths are the filters of the four convolutions, each 1 to 32, such as 8,12,16,8") from error


def _check_both_classes(scenes: list[Scene]) -> None:
    if not any(scene.boxes for scene in scenes):
        raise LabelError("no example shows the animal; draw a few boxes and give them with --boxes")
    if not any(clear_windows(scene)[::4, ::4].any() for scene in scenes):
        raise LabelError(
            "no example is free of the animal; mark some empty frames with --presence, or give --negatives"
        )
