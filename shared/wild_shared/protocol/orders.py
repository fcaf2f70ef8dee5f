"""Orders: jobs of one unit that a house volunteer computes whole, and that return files.

claim -> download the inputs and any checkpoint -> compute, sending progress and checkpoints -> upload -> report

A new kind is a subclass of `BaseOrder` that joins `Order`, and a function in `wild_client.orders.KINDS`.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from wild_shared.errors import InputError, LabelError
from wild_shared.protocol.base import MAX_ID, Message, Name, Sha256
from wild_shared.protocol.jobs import NewVideo
from wild_shared.protocol.labelling import MAX_LESSONS, Drawing, Frame, FrameRange
from wild_shared.settings import Analysis
from wild_shared.track_settings import HUB_NAME, TrackSettings
from wild_shared.video.index import VideoIndex

FILE_NAME = r"^[a-z][a-z0-9-]{0,40}\.[a-z0-9]{1,12}$"
MODEL_FILE = "model.safetensors"
_Stills = Annotated[tuple[Frame, ...], Field(max_length=32)]


class BaseOrder(Message):
    name: Name = "job"

    def footage(self) -> Sequence[NewVideo]:
        """At least one video."""
        raise NotImplementedError

    def model_file(self) -> str | None:
        return None

    def count_frames(self, indexes: Sequence[VideoIndex]) -> int:
        """What progress counts up to. Raises InputError if the order does not fit its footage."""
        raise NotImplementedError

    def inputs(self) -> set[str]:
        return {video.sha256 for video in self.footage()} | set(filter(None, [self.model_file()]))


class TrackOrder(BaseOrder):
    """Returns `track.csv`, `motion.csv`, `track.png`, `summary.json` and, with `film`, `track.mp4`."""

    kind: Literal["track"] = "track"
    video: NewVideo
    settings: TrackSettings
    backbone: Annotated[str, Field(pattern=HUB_NAME, description="A name on Hugging Face.")] | None = None
    film: bool = False

    def footage(self) -> Sequence[NewVideo]:
        return [self.video]

    def count_frames(self, indexes: Sequence[VideoIndex]) -> int:
        self.settings.box_inside(*indexes[0].stream.size)
        return len(self.settings.frames(indexes[0].frame_count))


class Lesson(NewVideo):
    drawing: Drawing


class TrainOrder(BaseOrder):
    """Returns `model.safetensors`, and what a `RenderOrder` does for `previews` of the first video."""

    kind: Literal["train"] = "train"
    lessons: tuple[Lesson, ...] = Field(min_length=1, max_length=MAX_LESSONS)
    start: Sha256 | None = Field(None, description="A model to refine.")
    rounds: int | None = Field(None, ge=1, le=1000)
    seed: int = Field(0, ge=0, le=MAX_ID)
    previews: _Stills = ()

    def footage(self) -> Sequence[NewVideo]:
        return self.lessons

    def model_file(self) -> str | None:
        return self.start

    def count_frames(self, indexes: Sequence[VideoIndex]) -> int:
        """Training has no frames to count, so this is in hundredths of the work."""
        if len({lesson.name for lesson in self.lessons}) < len(self.lessons):
            raise LabelError("two videos have the same name; give each its own")
        if not (self.start or any(lesson.drawing.boxes for lesson in self.lessons)):
            raise LabelError("no frame has a box; draw a few around the animal")
        for lesson, index in zip(self.lessons, indexes, strict=True):
            lesson.drawing.check_fit(index.frame_count, *index.stream.size)
        _require_frames(self.previews, indexes[0])
        return 100


class RenderOrder(BaseOrder):
    """Returns `heat-FRAME.png` and `seen.json` (whether it shows an animal) for `stills`, `heatmap.mp4` for `film`."""

    kind: Literal["render"] = "render"
    video: NewVideo
    model: Sha256
    analysis: Analysis = Field(default_factory=lambda: Analysis.of())
    stills: _Stills = ()
    film: FrameRange | None = None

    def footage(self) -> Sequence[NewVideo]:
        return [self.video]

    def model_file(self) -> str | None:
        return self.model

    def count_frames(self, indexes: Sequence[VideoIndex]) -> int:
        if not (self.stills or self.film):
            raise InputError("there is nothing to render; give stills or a film")
        _require_frames([*self.stills, self.film.end_frame if self.film else 0], indexes[0])
        return len(self.stills) + (self.film.end_frame + 1 - self.film.start_frame if self.film else 0)


def _require_frames(frames: Sequence[int], index: VideoIndex) -> None:
    if max(frames, default=0) >= index.frame_count:
        raise InputError(f"there is no frame {max(frames)}; the video has frames 0 to {index.frame_count - 1}")


Order: TypeAlias = TrackOrder | TrainOrder | RenderOrder
"""The union of the kinds."""


class Advance(Message):
    frames_done: int = Field(ge=0, le=MAX_ID)
    checkpoint: Sha256 | None = Field(None, description="A file sent for this attempt, from which any can go on.")


class Delivery(Message):
    """An order's result, as JSON in its report."""

    files: dict[Annotated[str, Field(pattern=FILE_NAME)], Sha256] = Field(min_length=1, max_length=64)
