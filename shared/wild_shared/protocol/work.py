"""How a volunteer gets work and answers it.

claim (waits for work; also the heartbeat) -> download the network and the slice -> scan -> report
"""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from wild_shared.protocol.base import MAX_BATCH, MAX_WAIT_S, Line, Message, Name, Reply, Sha256
from wild_shared.protocol.orders import Order
from wild_shared.settings import ScanSettings

ATTEMPT_PATTERN = "^[0-9a-f]{24}$"
AttemptId = Annotated[str, Field(pattern=ATTEMPT_PATTERN)]


class DeviceInfo(Message):
    name: Line
    vendor: Line
    platform: Line
    kind: Line


class Machine(Message):
    key: Name = Field(description="Random, and kept by the machine: it tells an account's machines apart.")
    name: Name
    version: Name
    devices: tuple[DeviceInfo, ...] = Field(min_length=1, max_length=32)

    @property
    def vendor(self) -> str:
        """Machines that are equal in this would share a driver's faults."""
        return ", ".join(sorted({f"{device.vendor} ({device.platform})" for device in self.devices}))


class Claim(Message):
    protocol: int
    arithmetic: int
    machine: Machine
    held: tuple[AttemptId, ...] = Field((), max_length=1024, description="Their leases are renewed.")
    want: int = Field(0, ge=0, le=MAX_BATCH)
    max_bytes: int | None = Field(None, ge=0, le=2**53, description="Room for the new slices, in all.")
    wait_s: float = Field(0, ge=0, le=MAX_WAIT_S, description="How long to wait if there is no news.")


class Assignment(Reply):
    """One attempt. It does not say which unit, video or job it is for."""

    attempt: AttemptId
    kind: str = "scan"
    network: Sha256 | None = Field(None, description="Of a scan.")
    settings: ScanSettings | None = Field(None, description="Of a scan.")
    order: Order | None = Field(None, description="Of any other kind.")
    checkpoint: Sha256 | None = Field(None, description="From which the order can go on.")
    rows: int
    size: int = Field(description="Bytes of video in the slice, at most.")


class Work(Reply):
    assignments: list[Assignment] = Field(description="New attempts, and those leased earlier but not listed as held.")
    drop: list[AttemptId] = Field(description="Held attempts to stop work on. Claim again at once.")
    reason: str | None = Field(description="Why no attempt was given.")


class Outcome(StrEnum):
    ANSWERED = "answered"
    ERROR = "error"
    """The unit cannot be computed."""
    RELEASED = "released"
    """Given back for a reason that lies with the machine."""


class Report(Message):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    attempt: AttemptId
    outcome: Outcome
    result: bytes | None = Field(None, description="A scan result or a `Delivery`, for the outcome `answered`.")
    error: Line = ""

    @model_validator(mode="after")
    def _result_goes_with_an_answer(self) -> Self:
        if (self.result is None) == (self.outcome is Outcome.ANSWERED):
            raise ValueError("a result goes with the outcome `answered`, and with no other")
        return self


class Reports(Message):
    reports: tuple[Report, ...] = Field(max_length=MAX_BATCH)


class Receipt(Reply):
    """The report is dealt with and need not be kept. A receipt never tells whether an answer agreed with others."""

    attempt: AttemptId
    recorded: bool
    reason: str | None = None
