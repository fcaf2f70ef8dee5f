"""Reviewing results: bouts, a person's corrections of them, and blind checks."""

from typing import NamedTuple, Self

from pydantic import Field, model_validator

from wild_shared.protocol.base import MAX_JOB_VIDEOS, Message, Name, Reply, Sha256
from wild_shared.protocol.jobs import NewJob, NewVideo
from wild_shared.protocol.labelling import Frame, FrameRange
from wild_shared.season.recordings import State


class Meaning(NamedTuple):
    state: State
    """What reports count it as."""
    in_view: bool | None
    """What training learns from it; None for nothing."""


BEHAVIOURS = {
    "on nest": Meaning(State.ON, True),
    "off nest": Meaning(State.OFF, None),
    "empty": Meaning(State.OFF, False),
    "flying": Meaning(State.OFF, True),
    "brooding": Meaning(State.ON, True),
    "feeding": Meaning(State.ON, True),
    "unknown": Meaning(State.UNKNOWN, None),
}


class Mark(FrameRange):
    behaviour: Name = Field(description=f"One of {', '.join(BEHAVIOURS)}, or the lab's own.")
    state: State | None = Field(None, description="What reports count a behaviour of the lab's own as.")

    @model_validator(mode="after")
    def _has_a_meaning(self) -> Self:
        if self.state is None and self.behaviour not in BEHAVIOURS:
            raise ValueError("a behaviour of the lab's own needs a state; give on, off or unknown")
        return self

    @property
    def meaning(self) -> Meaning:
        own = Meaning(self.state or State.UNKNOWN, True if self.state is State.ON else None)
        return BEHAVIOURS.get(self.behaviour, own)


class Correction(Message):
    """One step of a review. It wins over the model, and over earlier corrections."""

    marks: tuple[Mark, ...] = Field(min_length=1, max_length=100)


class Bout(Reply):
    start_frame: int
    end_frame: int
    start_s: float | None
    end_s: float | None
    behaviour: str
    state: State
    confidence: float | None
    reviewer: str | None = Field(description="Who confirmed or corrected it.")


class Review(Reply):
    bouts: list[Bout] = Field(description="They cover the video without overlap.")
    notes: list[str]
    last_correction: int | None
    behaviours: dict[str, State] = Field(description="The usual ones, and those that the lab has added.")


class Chart(Reply):
    """The red total. Where there are many frames, the lowest and the highest of each group stand for it."""

    frames: list[int]
    seconds: list[float]
    red: list[int | None]


class Doubt(Reply):
    video: int
    name: str
    bout: Bout


class Queue(Reply):
    left: int = Field(description="Bouts that nobody has reviewed.")
    doubts: list[Doubt] = Field(description="The first of them, most doubtful first.")


class Sample(Reply):
    """A frame to judge without seeing the model's answer."""

    nest: str
    video: int
    sha256: str
    frame: int


class Check(Message):
    frame: Frame
    state: State


class ErrorRate(Reply):
    nest: str
    checked: int = Field(description="Frames that both a person and the model judged.")
    wrong: int
    rate: float | None
    low: float
    high: float = Field(description="With `low`, Wilson's 95% interval.")


class ScannedVideo(NewVideo):
    scan: Sha256 = Field(description="The uploaded `scan.safetensors` of its result folder.")


class ScannedJob(NewJob):
    """What `wild detect` has already scanned."""

    videos: tuple[ScannedVideo, ...] = Field(min_length=1, max_length=MAX_JOB_VIDEOS)
