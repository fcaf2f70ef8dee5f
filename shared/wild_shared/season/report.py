"""A season's report: recordings in, tables out. `wild report`, Python and the coordinator all build it here."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wild_shared.season import rows
from wild_shared.season.nests import Nest
from wild_shared.season.placing import ReportOptions, place
from wild_shared.season.recordings import Recording, State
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
        return list(self._notes())

    def _notes(self) -> Iterator[str]:
        files = [file for nest in self.subjects for file in nest.files]
        if failed := [file.recording for file in files if not file.recording.stretches]:
            share = f"{len(failed):,} of {len(files):,} files"
            yield f"{share} gave no results, so their time is unknown, such as {failed[0].name}: {failed[0].problem}"
        loose = [file for nest in self.subjects for file in nest.loose]
        for doubt, count in Counter(file.doubt for file in loose).items():
            example = next(file.recording.name for file in loose if file.doubt == doubt)
            share = f"{count:,} of {len(files):,} files"
            yield f"{share} have no clock time and are in no day or hour, such as {example}: {doubt}"
        if warned := sum(bool(file.recording.notes) for file in files):
            yield f"{warned:,} of {len(files):,} files have notes from their scan; see files.csv"
        used = {file.deployment.folder for file in files}
        if unused := [row.folder for row in self.options.deployments if row.folder not in used]:
            yield f"no results lie in {len(unused):,} of the deployments' folders, such as {unused[0]}; check its name"
        if self.options.deployments and (unlisted := used - {row.folder for row in self.options.deployments}):
            yield f"{len(unlisted):,} of the folders have no row in the deployments, such as {min(unlisted) or '.'}"
        for nest in self.subjects:
            if len({file.recording.method for file in nest.files} - {None}) > 1:
                yield f"the files of {nest.name} were analysed with different models or settings; see the methods"
        known = [bout for nest in self.subjects for bout in nest.all_bouts if bout.state is not State.UNKNOWN]
        if cut := sum(not bout.whole for bout in known):
            yield f"{cut:,} of {len(known):,} bouts were cut short by unknown time, and are left out of the lengths"
