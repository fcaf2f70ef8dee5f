"""Orders: jobs of one unit that a house volunteer computes whole, and that return files.

claim -> download the inputs and any checkpoint -> compute, sending progress and checkpoints -> upload -> report

A new kind is a subclass of `BaseOrder` that joins `Order`, and a function in `wild_client.orders.KINDS`.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from wild_shared.protocol.base import MAX_ID, Message, Name, Sha256
from wild_shared.protocol.jobs import NewVideo
from wild_shared.track_settings import HUB_NAME, TrackSettings
from wild_shared.video.index import VideoIndex

FILE_NAME = r"^[a-z][a-z0-9-]{0,40}\.[a-z0-9]{1,12}$"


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


Order: TypeAlias = TrackOrder
"""The union of the kinds."""


class Advance(Message):
    frames_done: int = Field(ge=0, le=MAX_ID)
    checkpoint: Sha256 | None = Field(None, description="A file sent for this attempt, from which any can go on.")


class Delivery(Message):
    """An order's result, as JSON in its report."""

    files: dict[Annotated[str, Field(pattern=FILE_NAME)], Sha256] = Field(min_length=1, max_length=64)
