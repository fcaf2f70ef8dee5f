"""What the coordinator asks of the process that parses video."""

from pathlib import Path

from wild_shared.records import Record
from wild_shared.settings import Analysis
from wild_shared.video.spans import Span

UNUSABLE = 3
"""The exit status with which the output file holds a cause in place of a result."""


class Cut(Record):
    index: Path
    span: Span
    analysis: Analysis


class Stills(Record):
    index: Path
    first: int
    stop: int
    side: int


class Task(Record):
    """Index `video`, with `cut` make a slice of it, or with `stills` make JPEGs of some frames."""

    video: Path
    output: Path
    seconds: int
    memory: int
    cut: Cut | None = None
    stills: Stills | None = None
