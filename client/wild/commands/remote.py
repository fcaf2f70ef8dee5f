"""The commands of `wild` that talk to a coordinator. Each imports what it needs when it runs."""

import json
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wild.commands import options, summaries
from wild_client.options import Server, Token

if TYPE_CHECKING:
    from wild.remote.coordinator import Coordinator
    from wild_shared.protocol.jobs import Job

JobId = Annotated[int, typer.Argument(metavar="JOB", min=1, help="Its number, from `wild jobs`.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_OUTPUT = typer.Option("--output", "-o", metavar="DIR", help="Where the results go.")
_FAILURES_SHOWN = 10


def register(app: typer.Typer) -> None:
    for command in (submit, jobs, status, fetch, cancel, retry, share, delete, dashboard):
        app.command()(command)


def submit(
    paths: options.Paths,
    model: options.OptionalModel = None,
    deployments: options.Deployments = None,
    stride: options.Stride = None,
    scale: options.Scale = None,
    fps: options.Fps = None,
    frame_rate: options.FrameRate = None,
    masks: options.Masks = None,
    nest: options.Nest = None,
    smooth: options.Smooth = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the job, and fetch its results to -o.")] = False,
    output: Annotated[Path | None, _OUTPUT] = None,
    name: Annotated[str | None, typer.Option(help="The job's name. [default: that of the first PATH]")] = None,
    house_only: Annotated[bool, typer.Option("--house-only", help="Keep the footage on the lab's machines.")] = False,
    public: Annotated[bool, typer.Option("--public", help="Also use volunteers from open sign-up.")] = False,
    adaptive: Annotated[bool, typer.Option("--adaptive", help="Only spot-check trusted volunteers.")] = False,
    unit_frames: Annotated[int | None, typer.Option(metavar="N", min=1, help="Frames in a unit, at most.")] = None,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="The paths are in an archive on the coordinator.")
    ] = False,
    dry_run: options.DryRun = False,
    server: Server = None,
    token: Token = None,
) -> None:
    """Send footage to a coordinator, to be scanned by its volunteers."""
    options.require_model(model, deployments)
    if wait and not output:
        raise typer.BadParameter("--wait needs -o DIR for the results")
    if house_only and public:
        raise typer.BadParameter("give --house-only or --public, not both")
    analysis = options.analysis(
        stride=stride, scale=scale, fps=fps, frame_rate=frame_rate, masks=masks, nest=nest, smooth=smooth
    )
    if dry_run:
        from wild.scanning import detection

        summary = detection.detect(paths, model, None, deployments=deployments, dry_run=True, **dict(analysis))
        print(summaries.remote_estimate(summary, copies=1 if house_only else 2, upload=not in_place))
        _end_with(summary.failed)

    # httpx loads its own command line if click is installed, which would be a tenth of a short job's time.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from wild.remote import submission

    done = submission.submit(
        paths,
        model,
        output,
        deployments=deployments,
        in_place=in_place,
        server=server,
        token=token,
        name=name,
        audience="house" if house_only else "anyone" if public else "invited",
        replication="adaptive" if adaptive else "quorum",
        unit_frames=unit_frames,
        on_note=_note,
        **dict(analysis),
    )
    summaries.print_skipped(done.skipped)
    for job in done.jobs:
        _describe(job)
    failed = len(done.failed)
    if output:
        print(
            f"{len(done.outcomes) - failed} done, {len(done.skipped)} skipped, {failed} failed. Results are in {output}"
        )
    elif len(done.jobs) == 1:
        print(f"Get the results with `wild fetch {done.jobs[0].id} --wait -o DIR`.")
    elif done.jobs:
        print("Get the results by running this command again with `--wait -o DIR`.")
    _end_with(done.outcomes)


def jobs(as_json: AsJson = False, server: Server = None, token: Token = None) -> None:
    """List your jobs and those shared with you."""
    with _open(server, token) as lab:
        found = lab.jobs()
    if as_json:
        print(json.dumps([job.model_dump(mode="json") for job in found], indent=2))
        return
    for job in found:
        progress = f"{job.validated:,}/{job.units:,} units"
        print(f"{job.id:>5}  {job.state:<9}  {progress:>18}  {job.created.astimezone():%Y-%m-%d %H:%M}  {job.name}")
    if not found:
        print("No jobs yet. Start one with `wild submit`.")


def status(job: JobId, as_json: AsJson = False, server: Server = None, token: Token = None) -> None:
    """Show a job's progress, what it is waiting for, and why units failed."""
    with _open(server, token) as lab:
        found = lab.job(job)
        if as_json:
            print(found.model_dump_json(indent=2))
            return
        _describe(found)
        if found.waiting_for:
            print(f"Waiting for {found.waiting_for}.")
        for unit in islice(lab.units(job, "failed"), _FAILURES_SHOWN if found.failed else 0):
            cause = next((attempt.error for attempt in unit.attempts if attempt.error), "its answers disagree")
            print(f"Failed: {unit.video!r}, frames {unit.first_frame} to {unit.stop_frame - 1}: {cause}")


def fetch(
    job: JobId,
    output: Annotated[Path, _OUTPUT],
    wait: Annotated[bool, typer.Option("--wait", help="First wait for the job to end.")] = False,
    server: Server = None,
    token: Token = None,
) -> None:
    """Download a job's results. Frames that are not yet validated are unknown in them."""
    with _open(server, token) as lab:
        _describe(found := lab.wait(job) if wait else lab.job(job))
        outcomes = lab.fetch(job, output) if found.kind == "scan" else []
        if found.kind != "scan":
            lab.fetch_files(job, output)
    print(f"Results are in {output}")
    _end_with(outcomes)


def cancel(job: JobId, server: Server = None, token: Token = None) -> None:
    """Stop a job. What is validated can still be fetched."""
    with _open(server, token) as lab:
        _describe(lab.cancel(job))


def retry(job: JobId, server: Server = None, token: Token = None) -> None:
    """Ask again for a job's failed units."""
    with _open(server, token) as lab:
        _describe(lab.retry(job))


def share(
    job: JobId,
    researcher: Annotated[str, typer.Argument(metavar="NAME")],
    remove: Annotated[bool, typer.Option("--remove", help="Stop sharing.")] = False,
    server: Server = None,
    token: Token = None,
) -> None:
    """Let another researcher see a job and fetch its results."""
    with _open(server, token) as lab:
        names = lab.share(job, researcher, shared=not remove).shared_with
    print(f"Job {job} is shared with {', '.join(names) or 'nobody'}.")


def delete(
    job: JobId,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    server: Server = None,
    token: Token = None,
) -> None:
    """Remove a job from the coordinator, with its results and the footage that nothing else uses."""
    with _open(server, token) as lab:
        if not yes:
            typer.confirm(f"Delete job {job} ({lab.job(job).name}) and its results for good?", abort=True)
        lab.delete(job)
    print(f"Job {job} is deleted.")


def dashboard(server: Server = None, token: Token = None) -> None:
    """Print a link that signs a browser in to the dashboard, once."""
    with _open(server, token) as lab:
        print(lab.dashboard())


def _open(server: str | None, token: str | None) -> "Coordinator":
    from wild.remote.coordinator import Coordinator

    return Coordinator(server, token, _note)


def _note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


def _describe(job: "Job") -> None:
    progress = f"{job.validated:,} of {job.units:,} units validated"
    if job.kind != "scan":
        progress = f"{job.frames_done:,} of {job.frames:,} frames done"
    failed = f", {job.failed:,} failed (`wild retry {job.id}` asks again)" if job.failed else ""
    print(f"Job {job.id} ({job.name}) is {job.state}: {progress}{failed}.")
    if job.changed:
        when = f"{job.changed.astimezone():%Y-%m-%d %H:%M}"
        print(
            f"{job.reopened} units were reopened and {job.corrected} corrected; results from before {when} are stale."
        )


def _end_with(outcomes: Sequence[summaries.Ended]) -> None:
    for outcome in outcomes:
        summaries.print_outcome(outcome)
    raise typer.Exit(any(outcome.error for outcome in outcomes))
