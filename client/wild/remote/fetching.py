"""Bringing one video's results from a coordinator into its folder."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from wild.outcomes import Outcome
from wild.results.folders import ResultFolder
from wild_client.connection import Refused
from wild_shared.commands import explain
from wild_shared.errors import InputError
from wild_shared.files import write_file
from wild_shared.protocol.jobs import JobVideo
from wild_shared.results.outputs import RECORD_FILE, RESULT_FILES, SCAN_FILE
from wild_shared.results.series import Series


def fetch_video(
    download: Callable[[str, Path], None], video: JobVideo, output: Path, source: Path | None, *, revised: bool = False
) -> Outcome:
    """`source` is the footage on this machine, if it is known. `revised` says that earlier downloads may be wrong."""
    folder, shortfall = ResultFolder(output / video.name, source), _shortfall(video)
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
        if shortfall and not revised and _is_fuller(folder.stored_series(), series):
            raise InputError(f"{shortfall}, so the fuller results in {folder.path} were kept")
        folder.claim(series.scan)
        (folder.path / RECORD_FILE).unlink(missing_ok=True)
        for name, content in contents.items():
            write_file(folder.path / name, content)
        notes, events = folder.findings()
    except (InputError, OSError, Refused) as error:
        return Outcome(video.name, source, error=explain(error))
    return Outcome(video.name, source, folder.path, notes, shortfall, events_csv=events)


def _is_fuller(stored: Series | None, fetched: Series) -> bool:
    return stored is not None and bool(stored.features["decoded"].mean() > fetched.features["decoded"].mean())


def _shortfall(video: JobVideo) -> str | None:
    if video.failed:
        return f"{video.failed} of {video.units} units failed and their frames are unknown; see `wild status`"
    if video.validated < video.units:
        return f"only {video.validated} of {video.units} units are validated; the other frames are unknown"
    return None
