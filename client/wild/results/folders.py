"""A source's result folder on the researcher's disk: whose it is, and what in it is still good."""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wild_shared.errors import InputError, ResultError
from wild_shared.files import sha256, write_file
from wild_shared.results.features import ScanResult
from wild_shared.results.outputs import RECORD_FILE, RESULT_FILES, SCAN_FILE
from wild_shared.results.series import Scan, Series
from wild_shared.season.recordings import read_events
from wild_shared.video.spans import Span

_OWNER = ".source.json"
_UNITS = ".units"
EVENTS_FILE = "events.csv"
HEATMAP = "heatmap.mp4"


@dataclass(frozen=True)
class ResultFolder:
    path: Path
    source: Path | None
    """None if the footage is not on this machine."""

    def __post_init__(self) -> None:
        with suppress(OSError):
            _ = self.source and self._status

    @cached_property
    def _status(self) -> os.stat_result:
        """From before the source is read: one that is still being copied must not later count as done."""
        assert self.source
        return self.source.stat()

    def answers(self, question: str) -> bool:
        """Whether a scan for `question` was finished, and the source's size and date are as they were."""
        return _owner(self.path).items() >= self._identity(question).items() and (self.path / SCAN_FILE).exists()

    def finished(self, question: str, decision: str) -> bool:
        """Whether the results are whole, answer `question`, and were written under `decision`."""
        whole = all((self.path / name).exists() for name in RESULT_FILES)
        if whole and _owner(self.path) == self._identity(question) | {"decision": decision}:
            with suppress(OSError, ResultError, ValueError, KeyError, TypeError):
                notes, events = self.findings()
                return isinstance(notes, list) and bool(read_events(events))
        return False

    def findings(self) -> tuple[list[str], bytes]:
        """The notes, and the content of events.csv."""
        return json.loads((self.path / RECORD_FILE).read_bytes())["notes"], (self.path / EVENTS_FILE).read_bytes()

    def unchanged_series(self, question: str) -> Series | None:
        """The stored series, if the folder `answers` the question."""
        return self.stored_series() if self.answers(question) else None

    def claim(self, scan: Scan) -> Series | None:
        """Take the folder for `scan`, clearing away results of any other. Returns its series if that is here whole.

        Raises InputError rather than replace the results of another source.
        """
        if not self.path.exists():
            self.mark(question=None)
            return None
        if self.path.is_file():
            raise InputError(f"{self.path} is a file, so the results cannot go there; choose another -o folder")
        stored, owner = self.stored_series(), recorded_source(self.path)
        own = self.source is not None and owner == self.source
        if stored and not own and stored.scan.footage != scan.footage:
            whose = owner or "other footage"
            raise InputError(f"{self.path} holds the results of {whose}; choose another -o folder, or delete it")
        self.mark(question=None)
        if stored and stored.scan == scan and stored.features["decoded"].all():
            return stored
        for name in (*reversed(RESULT_FILES), HEATMAP, "heatmap.png"):
            (self.path / name).unlink(missing_ok=True)
        return None

    def mark(self, question: str | None, decision: str | None = None) -> None:
        """Record the source and, once there are results, the question that they answer and how they were decided."""
        identity = self._identity(question) if self.source else _owner(self.path) | {"question": None}
        write_file(self.path / _OWNER, json.dumps(identity | {"decision": decision}).encode())
        if question:
            shutil.rmtree(self.path / _UNITS, ignore_errors=True)

    def saved_unit(self, scan: Scan, span: Span) -> ScanResult | None:
        """A unit that an interrupted run finished."""
        with suppress(OSError, ResultError):
            return ScanResult.from_bytes(self._unit_path(scan, span).read_bytes(), span.rows)
        return None

    def save_unit(self, scan: Scan, span: Span, result: ScanResult) -> None:
        write_file(self._unit_path(scan, span), result.to_bytes(), durable=True)

    def _unit_path(self, scan: Scan, span: Span) -> Path:
        return self.path / _UNITS / sha256((scan.model_dump_json() + span.model_dump_json()).encode())[:32]

    def _identity(self, question: str | None) -> dict[str, object]:
        status = self._status
        return {"path": str(self.source), "size": status.st_size, "modified": status.st_mtime_ns, "question": question}

    def stored_series(self) -> Series | None:
        with suppress(OSError, ResultError):
            return Series.from_bytes((self.path / SCAN_FILE).read_bytes())
        return None


def recorded_source(folder: str | Path) -> Path | None:
    path = _owner(folder).get("path")
    return Path(path) if isinstance(path, str) else None


def _owner(folder: str | Path) -> dict[str, object]:
    with suppress(OSError, ValueError, TypeError), open(f"{folder}/{_OWNER}", "rb") as file:  # noqa: PTH123
        return dict(json.load(file))
    return {}
