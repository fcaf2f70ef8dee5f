"""A season's report: recordings in, tables out. `wild report`, Python and the coordinator all build it here."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wild_shared.season import rows
from wild_shared.season.nests import Nest
from wild_shared.season.notes import season_notes
from wild_shared.season.placing import ReportOptions, place
from wild_shared.season.recordings import Recording
from wild_shared.tables import format_table

PAGE = "report.html"
TABLES = {
    "bouts": rows.BoutRow._fields,
    "days": rows.DayRow._fields,
    "hours": rows.HourRow._fields,
    "nests": rows.NestRow._fields,
    "files": rows.FileRow._fields,
}


@dataclass(frozen=True, eq=False)
class Report:
    """Each table is a list of named tuples, which `pandas.DataFrame(report.days)` takes as it is."""

    options: ReportOptions
    subjects: list[Nest]

    @classmethod
    def of(cls, recordings: Iterable[Recording], options: ReportOptions, root: str | Path = "") -> "Report":
        """`root` is the folder below which the recordings are named."""
        bridge = round(options.bridge_s * 1000)
        return cls(options, [Nest.of(name, files, bridge) for name, files in place(recordings, options, root).items()])

    @cached_property
    def bouts(self) -> list[rows.BoutRow]:
        return [row for nest in self.subjects for row in rows.bout_rows(nest)]

    @cached_property
    def days(self) -> list[rows.DayRow]:
        return [row for nest in self.subjects for row in rows.day_rows(nest)]

    @cached_property
    def hours(self) -> list[rows.HourRow]:
        return [row for nest in self.subjects for row in rows.hour_rows(nest)]

    @cached_property
    def nests(self) -> list[rows.NestRow]:
        return [row for nest in self.subjects for row in rows.nest_rows(nest)]

    @cached_property
    def files(self) -> list[rows.FileRow]:
        return [row for nest in self.subjects for row in rows.file_rows(nest)]

    def csv(self, table: str) -> bytes:
        """One of TABLES."""
        return format_table(TABLES[table], getattr(self, table))

    @cached_property
    def notes(self) -> list[str]:
        """What to know before using the tables."""
        return list(season_notes(self.subjects, self.options))
