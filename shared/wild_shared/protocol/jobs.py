"""What a researcher uploads, asks for and gets back."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, Field

from wild_shared.protocol.base import MAX_JOB_VIDEOS, MAX_UNIT_ROWS, Message, Name, Reply, Sha256
from wild_shared.settings import Analysis

SCAN = "scan"
"""The kind of job that is cut up and replicated. The other kinds are in `orders`."""


class Audience(StrEnum):
    """Whose machines may see a job's footage."""

    HOUSE = "house"
    INVITED = "invited"
    ANYONE = "anyone"


class Replication(StrEnum):
    QUORUM = "quorum"
    """Two accounts must agree on every unit."""
    ADAPTIVE = "adaptive"
    """A trusted account's answer stands alone, but for spot checks."""


class JobState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    """Every unit is validated or has failed. The job runs again if one is reopened."""
    CANCELLED = "cancelled"


class UnitState(StrEnum):
    OPEN = "open"
    VALIDATED = "validated"
    FAILED = "failed"
    """Its frames are unknown until it is retried."""
    CANCELLED = "cancelled"


class AttemptState(StrEnum):
    LEASED = "leased"
    ANSWERED = "answered"
    ERROR = "error"
    RELEASED = "released"
    """The volunteer gave it back."""
    EXPIRED = "expired"
    """Its heartbeat stopped or its deadline passed. A late answer still counts."""
    CANCELLED = "cancelled"
    """No longer needed."""


class Verdict(StrEnum):
    """What became of an answer."""

    PENDING = "pending"
    VALID = "valid"
    INVALID = "invalid"
    VOID = "void"
    """Its account was caught."""
    UNDECIDED = "undecided"
    """Its unit failed or was cancelled."""


class Upload(Reply):
    received: int = Field(description="Bytes that the coordinator has from this account; send on from here.")
    complete: bool


class Video(Reply):
    sha256: str
    width: int
    height: int
    frames: int
    duration_s: float | None


def _stays_below(name: str) -> str:
    if "\0" in name or {"", ".", ".."} & set(name.split("/")):
        raise ValueError("must be a relative path with forward slashes and no dot segments")
    return name


class NewVideo(Message):
    name: Annotated[str, Field(max_length=1000, description="Where its results go."), AfterValidator(_stays_below)]
    sha256: Sha256


Priority = Annotated[int, Field(ge=-100, le=100, description="Higher goes first; equal jobs share the fleet.")]


class JobOptions(Message):
    name: Name = "job"
    analysis: Analysis = Field(default_factory=lambda: Analysis.of())
    audience: Audience = Audience.INVITED
    replication: Replication = Replication.QUORUM
    unit_frames: int | None = Field(None, ge=1, le=MAX_UNIT_ROWS, description="Cuts still fall on keyframes.")


class NewJob(JobOptions):
    model: Sha256
    videos: tuple[NewVideo, ...] = Field(min_length=1, max_length=MAX_JOB_VIDEOS)


class JobChange(Message):
    priority: Priority


class Share(Message):
    account: Name


class Progress(Reply):
    units: int
    validated: int
    failed: int
    frames: int
    frames_validated: int


class Job(Progress):
    id: int
    name: str
    kind: str
    owner: str
    shared_with: list[str]
    state: JobState
    audience: Audience
    replication: Replication
    priority: int
    analysis: Analysis
    model: str | None = Field(description="The hash of its model file.")
    arithmetic: int
    created: datetime
    finished: datetime | None
    videos: int
    frames_done: int = Field(description="Those validated or, of an order, computed so far.")
    files: list[str] = Field(description="What a finished order returned.")
    computing: int = Field(description="Attempts that volunteers hold now.")
    waiting_for: str | None = Field(description="What keeps a running job from going on.")
    revision: int = Field(description="Grows whenever a unit's state or accepted answer changes, or an order advances.")
    reopened: int = Field(description="Times that a validated unit was thrown into doubt.")
    corrected: int = Field(description="Times that a unit's accepted answer was replaced by a different one.")
    changed: datetime | None = Field(description="The last of either. Results fetched before then are stale.")


class JobVideo(Progress):
    id: int
    name: str
    sha256: str
    problem: str | None = Field(description="Why the video cannot be analysed; it then has no results.")


class AttemptInfo(Reply):
    volunteer: str
    vendor: str
    state: AttemptState
    verdict: Verdict | None
    error: str | None
    leased: datetime
    seconds: float | None


class Unit(Reply):
    id: int
    video: str
    first_frame: int
    stop_frame: int
    state: UnitState
    attempts: list[AttemptInfo]
