"""A researcher's library of footage and models, and the labels drawn on that footage."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from wild_shared.errors import LabelError
from wild_shared.labels import EMPTY, PRESENT, UNKNOWN, Labels
from wild_shared.protocol.base import MAX_ID, Message, Name, Reply, Sha256
from wild_shared.protocol.jobs import NewVideo, Upload
from wild_shared.settings import Box, Masks

MAX_LESSONS = 64
MAX_STRETCHES = 20_000
_BRIEF_FRAMES, _MOST_BRIEF = 300, 24
Frame = Annotated[int, Field(ge=0, le=MAX_ID)]


class Shelf(StrEnum):
    VIDEO = "video"
    MODEL = "model"


class FrameRange(Message):
    start_frame: Frame
    end_frame: Frame = Field(description="Inclusive.")

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.end_frame < self.start_frame:
            raise ValueError("the range ends before it starts; swap its ends")
        return self


class Presence(FrameRange):
    present: bool = Field(description="Whether an animal is in view.")


class FrameBox(Message):
    frame: Frame
    box: Box


class Drawing(Message):
    """All that has been drawn on one video."""

    boxes: tuple[FrameBox, ...] = Field((), max_length=1000, description="Every animal in each of some frames.")
    stretches: tuple[Presence, ...] = Field((), max_length=MAX_STRETCHES, description="Later ones win, and boxes win.")
    masks: Masks = ()
    nest: Box | None = None

    def check_fit(self, frames: int, width: int, height: int) -> None:
        """Raises LabelError if something lies outside the video."""
        used = [*(item.frame for item in self.boxes), *(stretch.end_frame for stretch in self.stretches)]
        if max(used, default=0) >= frames:
            raise LabelError(f"frame {max(used)} is labelled, but the video has frames 0 to {frames - 1}; remove it")
        for box in filter(None, [*(item.box for item in self.boxes), *self.masks, self.nest]):
            if min(box.w, box.h) < 2 or box.x + box.w > width or box.y + box.h > height:
                numbers = ",".join(map(str, box))
                raise LabelError(f"the box {numbers} is too thin or leaves the {width}x{height} picture; draw it again")

    def labels(self, frames: int) -> Labels:
        labels = Labels(np.full(frames, UNKNOWN, np.int8))
        for stretch in self.stretches:
            labels.presence[stretch.start_frame : stretch.end_frame + 1] = PRESENT if stretch.present else EMPTY
        for frame, box in sorted({(item.frame, item.box) for item in self.boxes}):
            labels.presence[frame] = PRESENT
            labels.boxes.setdefault(frame, []).append(box)
        # Training only samples empty frames, and would pass over a brief mistake that someone has pointed out.
        brief = [s for s in self.stretches if not s.present and s.end_frame - s.start_frame < _BRIEF_FRAMES]
        for frame in [(stretch.start_frame + stretch.end_frame) // 2 for stretch in brief[-_MOST_BRIEF:]]:
            if labels.presence[frame] == EMPTY:
                labels.boxes[frame] = []
        return labels


class Redrawing(Message):
    drawing: Drawing
    revision: int = Field(ge=0, le=MAX_ID, description="That of the entry as it was read.")


class NewEntry(NewVideo):
    shelf: Shelf = Shelf.VIDEO


class Entry(Reply):
    id: int
    shelf: Shelf
    name: str
    sha256: str
    created: datetime
    width: int | None
    height: int | None
    frames: int | None
    duration_s: float | None
    drawing: Drawing
    revision: int


class Arrival(Upload):
    entry: Entry | None = Field(description="Once the whole file is there.")


class NewTraining(Message):
    name: Name = "model"
    videos: tuple[Annotated[int, Field(ge=1, le=MAX_ID)], ...] = Field(
        min_length=1, max_length=MAX_LESSONS, description="Library entries. Heat maps are made of the first."
    )
    start: Sha256 | None = Field(None, description="A model to refine.")
    rounds: int | None = Field(None, ge=1, le=1000)
    seed: int = Field(0, ge=0, le=MAX_ID)
