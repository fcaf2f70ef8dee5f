"""`wild train`: from labelled footage to a model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from wild.arguments import Paths, as_paths, check_outputs
from wild.progress import progress_bar
from wild_kernels.engine import Engine
from wild_kernels.training import paper
from wild_kernels.training.course import Course, learn
from wild_kernels.training.material import (
    ANIMAL_SIDE,
    LabelledVideo,
    choose_scale,
    read_crops,
    read_scenes,
)
from wild_shared.errors import InputError, LabelError, VideoError
from wild_shared.labels import read_labels
from wild_shared.model import TABLE_I, Model, Widths
from wild_shared.settings import Analysis
from wild_shared.video.index import VideoIndex, index_video


def train(
    videos: Paths = (),
    *,
    boxes: Paths = (),
    presence: Paths = (),
    box: Sequence[float] | None = None,
    frame: int = 0,
    positives: Paths = (),
    negatives: Paths = (),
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
    videos, boxes, presence = as_paths(videos), as_paths(boxes), as_paths(presence)
    check_outputs([output], [*videos, *boxes, *presence])

    labelled = labelled_videos(videos, boxes, presence, required=box is None)
    if box is not None:
        from wild.models.tracked_labels import with_tracked_labels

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
    course = Course(labelled, scenes, scale, earlier, recipe, seed, epochs, _widths(widths))
    with Engine(devices) as engine, progress_bar("Training", 1, show=progress) as bar:
        model = learn(engine, course, bar.advance, on_note)
    if output:
        model.save(output)
    return model


def labelled_videos(videos: Paths, boxes: Paths, presence: Paths, *, required: bool = True) -> list[LabelledVideo]:
    indexes = {path: _index(path) for path in as_paths(videos)}
    labels = read_labels(indexes, as_paths(boxes), as_paths(presence))
    if required and (unlabelled := [path for path in indexes if (labels[path].presence < 0).all()]):
        raise LabelError(f"no frame of {unlabelled[0]} is labelled; give its labels with --boxes or --presence")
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
