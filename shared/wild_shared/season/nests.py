"""A nest: its files, its bouts, and the days that they fall on."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from wild_shared.season import clocks
from wild_shared.season.bouts import Bout, join
from wild_shared.season.deployments import Mode
from wild_shared.season.placing import Placed
from wild_shared.season.recordings import State

HOUR = 3_600_000
_LONGEST_PAUSE = 14 * 24 * HOUR
"""Days without footage get rows, unless the pause is longer than this, as after a camera's clock was reset."""


class Day(NamedTuple):
    date: date
    start: int
    end: int

    @property
    def hours(self) -> list[tuple[int, int]]:
        """23 or 25 of them when daylight saving begins or ends."""
        return list(pairwise([*range(self.start, self.end, HOUR), self.end]))


@dataclass(frozen=True, eq=False)
class Nest:
    name: str
    files: list[Placed]
    bouts: list[Bout]
    """In clock time."""
    loose: dict[Placed, list[Bout]]
    """The bouts of each file whose clock time is unknown."""

    @classmethod
    def of(cls, name: str, files: list[Placed], bridge: int) -> "Nest":
        loose = {file: join([file], bridge) for file in files if file.start is None and file.recording.stretches}
        return cls(name, files, join([file for file in files if file.start is not None], bridge), loose)

    @cached_property
    def zone(self) -> tzinfo:
        name = self.files[0].deployment.zone
        return clocks.parse_zone(name) if name else UTC

    @property
    def triggered(self) -> bool:
        return self.files[0].deployment.recording is Mode.TRIGGERED

    @cached_property
    def only_moments(self) -> bool:
        """It has only still pictures, and nothing says what lies between them."""
        stills = all(file.recording.frames == 1 for file in self.files if file.recording.stretches)
        return stills and not (self.triggered or any(file.deployment.frame_interval_s for file in self.files))

    @cached_property
    def all_bouts(self) -> list[Bout]:
        return [*self.bouts, *(bout for bouts in self.loose.values() for bout in bouts)]

    @cached_property
    def days(self) -> list[Day]:
        days: list[Day] = []
        for bout in self.bouts:
            pause = bout.state is State.UNKNOWN and bout.end - bout.start > _LONGEST_PAUSE
            if pause or (days and bout.end <= days[-1].end):
                continue
            first, last = (clocks.local(at, self.zone).date() for at in (bout.start, bout.end - 1))
            first = max(first, days[-1].date + timedelta(1)) if days else first
            dates = (first + timedelta(count) for count in range((last - first).days + 1))
            days += (Day(day, self._midnight(day), self._midnight(day + timedelta(1))) for day in dates)
        return days

    def starting(self, start: int, end: int) -> list[Bout]:
        return self.bouts[bisect_left(self.starts, start) : bisect_left(self.starts, end)]

    def touching(self, start: int, end: int) -> list[Bout]:
        near = self.bouts[max(bisect_right(self.starts, start) - 1, 0) : bisect_left(self.starts, end)]
        return [bout for bout in near if bout.end > start]

    def time_in(self, state: State, start: int, end: int) -> int:
        return self._time_before(state, end) - self._time_before(state, start)

    def _time_before(self, state: State, instant: int) -> int:
        if not (count := bisect_right(self.starts, instant)):
            return 0
        last = self.bouts[count - 1]
        return self._totals[state][count - 1] - (last.state is state) * max(last.end - instant, 0)

    @cached_property
    def starts(self) -> list[int]:
        return [bout.start for bout in self.bouts]

    @cached_property
    def _totals(self) -> dict[State, list[int]]:
        return {
            state: list(accumulate((bout.end - bout.start) * (bout.state is state) for bout in self.bouts))
            for state in (State.ON, State.OFF)
        }

    def _midnight(self, day: date) -> int:
        return clocks.instant(datetime.combine(day, time()), self.zone)
