"""The protocol's version, its limits, and the types that its messages are made of."""

from typing import Annotated

from pydantic import ConfigDict, Field

from wild_shared.records import Record

PROTOCOL = 1
"""Raised by any change that an older volunteer would misread. New fields in replies do not raise it."""
API = "/api/v1"
DIGEST_HEADER = "X-Content-SHA256"

MAX_BODY_BYTES = 64 << 10
MAX_JOB_BYTES = 16 << 20
MAX_REPORT_BYTES = 48 << 20
MAX_JOB_VIDEOS = 50_000
MAX_JOB_UNITS = 2_000_000
MAX_UNIT_ROWS = 250_000
"""Its result must fit in MAX_REPORT_BYTES as base64."""
MAX_SLICE_BYTES = 1 << 30
MAX_BATCH = 64
"""Attempts in one claim or report."""
MAX_WAIT_S = 30

_PRINTABLE = r"^[^\x00-\x1f\x7f-\x9f]*$"
MAX_ID = 2**31 - 1
SHA256_PATTERN = "^[0-9a-f]{64}$"

Sha256 = Annotated[str, Field(pattern=SHA256_PATTERN)]
Name = Annotated[str, Field(min_length=1, max_length=100, pattern=_PRINTABLE)]
Line = Annotated[str, Field(max_length=500, pattern=_PRINTABLE)]


def one_line(text: str, limit: int = 500) -> str:
    """Any text as a `Line`, or with a limit of 100 as a `Name`."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:limit])


class Message(Record):
    """What a client sends. Unknown fields are refused, so that a misspelt option is not passed over."""

    model_config = ConfigDict(defer_build=False)  # FastAPI needs a body's schema at once


class Reply(Record):
    """What the coordinator sends. Clients pass over fields that a newer coordinator adds."""

    model_config = ConfigDict(extra="ignore")


class Refusal(Reply):
    """The body of every response that is not a success."""

    code: str = Field(description="A stable word for programs.")
    reason: str = Field(description="One line for a person: the cause and the remedy.")


class Health(Reply):
    status: str
    version: str
    protocol: int
    arithmetic: int
