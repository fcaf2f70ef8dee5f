"""Sending result folders and their footage to a coordinator, as jobs that are already done."""

import json
from collections import defaultdict
from pathlib import Path

from wild.progress import progress_bar
from wild.remote.coordinator import Coordinator, in_parallel
from wild.results.folders import ResultFolder
from wild_client.connection import Refused
from wild_shared.commands import explain
from wild_shared.errors import InputError, ResultError
from wild_shared.model import Model
from wild_shared.protocol.base import MAX_JOB_VIDEOS, one_line
from wild_shared.protocol.jobs import Audience, Job
from wild_shared.protocol.review import ScannedJob, ScannedVideo
from wild_shared.results.outputs import RECORD_FILE, SCAN_FILE
from wild_shared.settings import Analysis


def upload_results(
    lab: Coordinator, results: Path, model: Path, footage: Path | None = None, name: str | None = None
) -> tuple[list[Job], dict[str, str]]:
    """A job for each set of analysis options, and the cause for each video that could not be used."""
    network = Model.load(model).network.digest
    folders = sorted(record.parent for record in results.rglob(RECORD_FILE))
    if not 0 < len(folders) <= MAX_JOB_VIDEOS:
        raise InputError(
            f"{results} holds {len(folders):,} results; name a -o folder of `wild detect` with 1 to {MAX_JOB_VIDEOS:,}"
        )
    model_hash, failures = lab.upload(model), {}

    def send(folder: Path) -> tuple[Analysis, ScannedVideo] | None:
        below = folder.relative_to(results).as_posix() if folder != results else results.resolve().name
        try:
            analysis, video = _analysis(folder, network), _footage(folder, footage / below if footage else None)
            return analysis, ScannedVideo(name=below, sha256=lab.upload(video), scan=lab.upload(folder / SCAN_FILE))
        except (InputError, OSError, ValueError, Refused) as error:
            if isinstance(error, Refused) and error.shuts_out:
                raise
            bad_name = isinstance(error, ValueError)
            failures[below] = "its path is too long or is not Unicode; rename it" if bad_name else explain(error)
            return None
        finally:
            bar.advance()

    alike = defaultdict(list)
    with progress_bar("Uploading", len(folders), show=True) as bar:
        for analysis, video in filter(None, in_parallel(send, folders)):
            alike[analysis].append(video)
    title = one_line(name or results.resolve().name or "results", 100)
    jobs = [
        lab.adopt(ScannedJob(name=title, model=model_hash, videos=tuple(videos), analysis=key, audience=Audience.HOUSE))
        for key, videos in alike.items()
    ]
    failures |= {video.name: video.problem for job in jobs for video in lab.videos(job.id) if video.problem}
    return jobs, dict(sorted(failures.items()))


def _analysis(folder: Path, network: str) -> Analysis:
    try:
        record = json.loads((folder / RECORD_FILE).read_bytes())
        analysis, scanned_with = Analysis.model_validate(record["analysis"]), record["scan"]["network"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ResultError(f"its {RECORD_FILE} has been changed; run `wild detect` again") from error
    if scanned_with != network:
        raise ResultError("it was scanned with another model; give that one with --model")
    return analysis


def _footage(folder: Path, moved: Path | None) -> Path:
    video = moved or ResultFolder(folder, None).recorded_source()
    if video is None or not video.is_file():
        raise InputError(f"its footage is not at {video or 'a known place'}; give its folder with --footage")
    return video
