"""`wild submit`: from footage to jobs on a coordinator, and back to folders of results."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from wild.arguments import Paths, as_paths
from wild.outcomes import Outcome, Summary
from wild.progress import progress_bar
from wild.recipes import Recipe, recipes_for
from wild.remote.coordinator import Coordinator, in_parallel, noting_failure
from wild.results.problems import update_problems
from wild_shared.errors import InputError
from wild_shared.model import Model
from wild_shared.protocol.base import MAX_JOB_VIDEOS, one_line
from wild_shared.protocol.jobs import Job, JobOptions, JobState, NewJob, NewVideo
from wild_shared.records import first_problem
from wild_shared.results.features import ARITHMETIC
from wild_shared.settings import Analysis
from wild_shared.sources import Source, find_sources


@dataclass(frozen=True)
class Submission(Summary):
    """Its outcomes are of the files that failed and, after waiting, of those that did not."""

    jobs: list[Job]
    """One for each deployment, and the earlier ones that already hold some of the files."""

    @property
    def job(self) -> Job | None:
        """The newest; None if no file could be used."""
        return max(self.jobs, key=lambda job: job.id, default=None)


def submit(
    paths: Paths,
    model: Model | str | Path | None,
    output: str | Path | None = None,
    *,
    deployments: str | Path | None = None,
    in_place: bool = False,
    server: str | None = None,
    token: str | None = None,
    name: str | None = None,
    audience: str = "invited",
    replication: str = "quorum",
    unit_frames: int | None = None,
    progress: bool = True,
    on_note: Callable[[str], None] | None = None,
    **analysis: Any,
) -> Submission:
    """Upload footage and start jobs. With `output`, wait for them and write the folders that `wild.detect` would.

    `analysis` takes the fields of `wild.Analysis`; it and `model` serve where the `deployments` table gives none.
    With `in_place`, the paths are in an archive on the coordinator. A file that cannot be used is reported and does
    not stop the others. Calling again uploads and scans nothing twice.
    """
    model = Model.load(model) if isinstance(model, str | Path) else model
    given = as_paths(paths)
    sources, skipped = ([], []) if in_place and given else find_sources(given, Path(output) if output else None)
    if len(sources) > MAX_JOB_VIDEOS:
        raise InputError(f"{len(sources):,} files are over the limit of {MAX_JOB_VIDEOS:,} a job; submit fewer")
    title = one_line(name or given[0].resolve().name or "job", 100)
    choices = {"name": title, "audience": audience, "replication": replication, "unit_frames": unit_frames}
    try:
        options = JobOptions.model_validate(choices | {"analysis": Analysis.of(**analysis)})
    except ValidationError as error:
        raise InputError(first_problem(error)) from error
    with Coordinator(server, token, on_note) as lab:
        errors: dict[str, str] = {}
        held: dict[str, NewVideo] = {}
        if in_place:
            listing = lab.use_archive(map(Path.as_posix, given))
            held, errors = {video.name: video for video in listing.videos}, dict(listing.unusable)
            sources, skipped = [Source(Path(listing.root, n), n) for n in held], list(map(Path, listing.skipped))
        recipes = recipes_for(sources, model, options.analysis, deployments)
        errors |= {name: recipe for name, recipe in recipes.items() if isinstance(recipe, str)}
        groups: dict[Recipe, list[NewVideo]] = {}
        for video in _send(lab, [source for source in sources if source.name not in errors], held, errors, progress):
            if isinstance(recipe := recipes[video.name], Recipe):
                groups.setdefault(recipe, []).append(video)
        shares = _start_jobs(lab, groups, options, unreadable=set(errors))
        outcomes = {name: Outcome(name, error=error) for name, error in errors.items()}
        jobs = []
        for job, names in shares:
            if output is None:
                found = [Outcome(v.name, error=v.problem) for v in lab.videos(job.id) if v.problem and v.name in names]
            else:
                job, found = _collect(lab, job, output, names, [] if in_place else sources, progress)
            outcomes |= {outcome.name: outcome for outcome in found}
            jobs.append(job)
    if output is not None:
        update_problems(Path(output), {name: outcome.error for name, outcome in outcomes.items()})
    return Submission([outcomes[name] for name in sorted(outcomes)], skipped, jobs)


def _send(
    lab: Coordinator, sources: list[Source], held: dict[str, NewVideo], errors: dict[str, str], progress: bool
) -> list[NewVideo]:
    """The files that the coordinator now has, even those that it cannot read. Causes go to `errors`."""

    def send(source: Source) -> NewVideo | None:
        shown, video = 0.0, held.get(source.name)

        def advance(share: float) -> None:
            nonlocal shown
            bar.advance(share - shown)
            shown = share

        with noting_failure(errors, source.name):
            video = video or NewVideo(name=source.name, sha256=lab.upload(source.path, advance))
            lab.index(video.sha256)
        advance(1)
        return video

    with progress_bar("Indexing" if held else "Uploading", len(sources), show=progress) as bar:
        return [video for video in in_parallel(send, sources) if video]


def _start_jobs(
    lab: Coordinator, groups: dict[Recipe, list[NewVideo]], options: JobOptions, unreadable: set[str]
) -> list[tuple[Job, set[str]]]:
    """Each job with the names that it answers for. An unreadable file joins a job, so that its reports list it."""
    earlier = [job for job in lab.jobs() if job.state is not JobState.CANCELLED and job.arithmetic == ARITHMETIC]
    account = lab.account().name if earlier else None
    shares = []
    for recipe, videos in groups.items():
        with TemporaryDirectory() as folder:
            Path(folder, "model").write_bytes(recipe.model.to_bytes())
            model = lab.upload(Path(folder, "model"))
        name = one_line(f"{options.name}: {recipe.nest}", 100) if recipe.nest else options.name
        question = (account, name, model, recipe.analysis, options.audience, options.replication)
        left = {video.name: video for video in videos}
        for job in earlier:
            if left and (job.owner, job.name, job.model, job.analysis, job.audience, job.replication) == question:
                had = [video for video in lab.videos(job.id) if video.name in left]
                had = [v for v in had if v.sha256 == left[v.name].sha256 and (v.name in unreadable or not v.problem)]
                if had:
                    shares.append((job, {left.pop(video.name).name for video in had}))
        if left.keys() - unreadable:
            own = dict(options) | {"name": name, "analysis": recipe.analysis}
            shares.append((lab.create(NewJob(model=model, videos=tuple(left.values()), **own)), set(left)))
    return shares


def _collect(
    lab: Coordinator, job: Job, output: str | Path, names: set[str], sources: list[Source], progress: bool
) -> tuple[Job, list[Outcome]]:
    while True:
        job = lab.wait(job.id, progress=progress)
        outcomes = lab.fetch(job.id, output, progress=progress, sources=sources, names=names)
        if lab.job(job.id).revision == job.revision:  # if not, an audit reopened units meanwhile
            return job, outcomes
