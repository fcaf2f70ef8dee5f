"""What became of each file of a batch. Nothing heavy is loaded here, as `wild detect` only waits for its child."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from wild_shared.results.events import Event


class Estimate(NamedTuple):
    """What scanning would take."""

    frames: int = 0
    seconds: float | None = 0
    """On this machine; None if it has no device to try."""
    footage_bytes: int = 0
    result_bytes: int = 0


@dataclass(frozen=True)
class Outcome:
    """What became of one file. One that was only partly scanned has both results and an error."""

    name: str
    source: Path | None = None
    """None if the footage is not on this machine."""
    folder: Path | None = None
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    scanned: int = 0
    """Frames that `detect` scanned in this run; 0 if an earlier scan still held."""
    estimate: Estimate | None = None
    """In a dry run, for a file that is still to be scanned."""
    events_csv: bytes = field(default=b"", repr=False)

    @cached_property
    def events(self) -> "list[Event]":
        """As in events.csv. Times are NaN if the footage has none."""
        from wild_shared.results.events import Event, Kind
        from wild_shared.season.recordings import read_events

        return [Event(Kind(row.kind), *row[1:]) for row in read_events(self.events_csv)]


@dataclass(frozen=True)
class Summary:
    outcomes: list[Outcome]
    skipped: list[Path]
    """Files in the folders that are not footage."""

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.error]

    @property
    def estimate(self) -> Estimate:
        """The total of a dry run."""
        parts = [outcome.estimate for outcome in self.outcomes if outcome.estimate]
        return Estimate(
            sum(part.frames for part in parts),
            None if any(part.seconds is None for part in parts) else sum(part.seconds or 0 for part in parts),
            sum(part.footage_bytes for part in parts),
            sum(part.result_bytes for part in parts),
        )
