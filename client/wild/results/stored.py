"""Reading back a folder of results, as `wild detect` or `wild fetch` left it."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from wild.results.folders import EVENTS_FILE, recorded_source
from wild.results.problems import PROBLEMS_FILE, read_problems
from wild_shared.commands import explain
from wild_shared.errors import InputError
from wild_shared.results.outputs import RECORD_FILE, SCAN_FILE
from wild_shared.results.series import Series
from wild_shared.season.recordings import EventRow, Recording, read_events, read_recording
from wild_shared.sources import absolute

T = TypeVar("T")


class StoredResults:
    """`footage` is the folder that was scanned, if it has moved since or was never on this machine."""

    def __init__(self, folder: str | Path, footage: str | Path | None = None) -> None:
        self.root, self._footage = absolute(folder), absolute(footage) if footage else None
        for given in (self.root, self._footage):
            if given and not given.is_dir():
                raise InputError(f"{given} is not a folder; check the path")
        self.names: list[str] = []
        if (self.root / RECORD_FILE).exists():
            self.names.append(self.root.name)
            self.root = self.root.parent
            self._failures: dict[str, str] = {}
        else:
            self._failures = self._walk()
        self.problems = {name: self._failures[name] for name in sorted(self._failures.keys() - set(self.names))}
        if not self.names and not self.problems:
            raise InputError(f"{folder} holds no results; name the -o folder of `wild detect` or `wild fetch`")

    def each(self, read: Callable[[str], T]) -> Iterator[T]:
        """What `read` makes of each name. Where it fails, the cause goes to `problems`."""
        for name in self.names:
            try:
                yield read(name)
            except (InputError, OSError) as error:
                self.problems[name] = explain(error)

    def read(self, name: str, file: str) -> bytes:
        with open(f"{self.root}/{name}/{file}", "rb", buffering=0) as content:  # noqa: PTH123 - twice as fast
            return content.read()

    def events(self, name: str) -> list[EventRow]:
        return read_events(self.read(name, EVENTS_FILE))

    def series(self, name: str) -> Series:
        return Series.from_bytes(self.read(name, SCAN_FILE))

    def recordings(self) -> list[Recording]:
        """Of every file, also those that failed."""
        whole = self.each(lambda name: read_recording(name, self.read(name, RECORD_FILE), self.read(name, EVENTS_FILE)))
        found = [
            replace(each, notes=[*each.notes, f"the last run on it failed: {why}"])
            if (why := self._failures.get(each.name))
            else each
            for each in self._without_moved(list(whole))
        ]
        return [*found, *(Recording(name, problem=cause) for name, cause in self.problems.items())]

    def source(self, name: str) -> Path | None:
        return self._footage / name if self._footage else recorded_source(f"{self.root}/{name}")

    def _without_moved(self, recordings: list[Recording]) -> list[Recording]:
        """Footage that was renamed and then scanned again has results twice. Those under its new name count."""
        copies = Counter(each.footage for each in recordings)
        twins = {each.name: self.source(each.name) for each in recordings if copies[each.footage] > 1}
        gone = {name for name, source in twins.items() if source and not source.exists()}
        kept = {each.footage for each in recordings if twins.get(each.name) and each.name not in gone}
        return [each for each in recordings if not (each.name in gone and each.footage in kept)]

    def _walk(self) -> dict[str, str]:
        """Fills `names`, and returns why files have no results, or none from the last run."""
        problems: dict[str, str] = {}
        for above in (self.root, *self.root.parents):
            lead = f"{self.root.relative_to(above).as_posix()}/".removeprefix("./")
            problems |= {name[len(lead) :]: why for name, why in read_problems(above).items() if name.startswith(lead)}

        def unlisted(error: OSError) -> None:
            problems[Path(error.filename).relative_to(self.root).as_posix()] = explain(error)

        seen = set()
        for parent, folders, files in os.walk(self.root, onerror=unlisted, followlinks=True):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            name = Path(parent).relative_to(self.root).as_posix()
            # Most folders are results, and are known by one look for their record.
            done = {folder for folder in folders if os.access(f"{parent}/{folder}/{RECORD_FILE}", os.F_OK)}
            self.names += (f"{name}/{folder}".removeprefix("./") for folder in done)
            folders[:] = sorted(set(folders) - done)
            if SCAN_FILE in files or recorded_source(parent):
                problems.setdefault(name, "its scan is unfinished; run `wild detect` again")
            elif PROBLEMS_FILE in files and name != ".":
                problems |= {f"{name}/{own}": why for own, why in read_problems(Path(parent)).items()}
        self.names.sort()
        return problems
