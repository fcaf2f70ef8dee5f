"""Bringing one video's results from a coordinator into its folder."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from wild.results.folders import ResultFolder
from wild_client.connection import Refused
from wild_shared.commands import explain
from wild_shared.errors import InputError
from wild_shared.files import write_file
from wild_shared.protocol.jobs import JobVideo
from wild_shared.results.outputs import RECORD_FILE, RESULT_FILES, SCAN_FILE
from wild_shared.results.series import Series


@dataclass(frozen=True)
class Outcome:
    """What became of one file. One whose units did not all succeed has both a folder and an error."""

    name: str
    folder: Path | None = None
    notes: list[str] = field(default_factory=list)
    error: str | None = None


def fetch_video(download: Callable[[str, Path], None], video: JobVideo, output: Path, source: Path | None) -> Outcome:
    """`source` is the footage on this machine, if it is known."""
    folder = output / video.name
    try:
        if video.problem:
            raise InputError(video.problem)
        if Path(video.name).anchor or ".." in Path(video.name).parts:
            raise InputError("its name would lead out of the output folder; rename it and submit it again")
        with TemporaryDirectory() as drafts:
            for name in RESULT_FILES:
                download(f"{video.id}/{name}", Path(drafts, name))
            contents = {name: Path(drafts, name).read_bytes() for name in RESULT_FILES}
        series = Series.from_bytes(contents[SCAN_FILE])
        if video.validated == video.units and not series.features["decoded"].any():
            raise InputError("no frame of the file can be decoded; copy it from the camera again")
        ResultFolder(folder, source).claim(series.scan)
        (folder / RECORD_FILE).unlink(missing_ok=True)
        for name, content in contents.items():
            write_file(folder / name, content)
    except (InputError, OSError, Refused) as error:
        return Outcome(video.name, error=explain(error))
    return Outcome(video.name, folder, json.loads(contents[RECORD_FILE])["notes"], _shortfall(video))


def _shortfall(video: JobVideo) -> str | None:
    if video.failed:
        return f"{video.failed} of {video.units} units failed and their frames are unknown; see `wild status`"
    if video.validated < video.units:
        return f"only {video.validated} of {video.units} units are validated; the other frames are unknown"
    return None
