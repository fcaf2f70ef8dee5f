"""Sending result folders and their footage to a coordinator, as jobs that are already done."""

import json
from collections import defaultdict
from pathlib import Path

from wild.progress import progress_bar
from wild.remote.coordinator import Coordinator, in_parallel, noting_failure
from wild.results.stored import StoredResults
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
    stored = StoredResults(results, footage)
    if not 0 < len(stored.names) <= MAX_JOB_VIDEOS:
        raise InputError(f"{results} holds {len(stored.names):,} results; name a folder with 1 to {MAX_JOB_VIDEOS:,}")
    model_hash, failures = lab.upload(model), dict[str, str]()

    def send(name: str) -> tuple[Analysis, ScannedVideo] | None:
        sent = None
        with noting_failure(failures, name):
            analysis, video = _analysis(stored.read(name, RECORD_FILE), network), stored.source(name)
            if video is None or not video.is_file():
                raise InputError(f"its footage is not at {video or 'a known place'}; give its folder with --footage")
            scan = stored.root / name / SCAN_FILE
            sent = analysis, ScannedVideo(name=name, sha256=lab.upload(video), scan=lab.upload(scan))
        bar.advance()
        return sent

    alike = defaultdict(list)
    with progress_bar("Uploading", len(stored.names)) as bar:
        for analysis, video in filter(None, in_parallel(send, stored.names)):
            alike[analysis].append(video)
    title = one_line(name or results.resolve().name or "results", 100)
    jobs = [
        lab.adopt(ScannedJob(name=title, model=model_hash, videos=tuple(videos), analysis=key, audience=Audience.HOUSE))
        for key, videos in alike.items()
    ]
    failures |= {video.name: video.problem for job in jobs for video in lab.videos(job.id) if video.problem}
    return jobs, dict(sorted(failures.items()))


def _analysis(content: bytes, network: str) -> Analysis:
    try:
        record = json.loads(content)
        analysis, scanned_with = Analysis.model_validate(record["analysis"]), record["scan"]["network"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ResultError(f"its {RECORD_FILE} has been changed; run `wild detect` again") from error
    if scanned_with != network:
        raise ResultError("it was scanned with another model; give that one with --model")
    return analysis
