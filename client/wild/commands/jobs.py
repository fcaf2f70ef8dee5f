"""The commands of `wild` that follow and steer jobs on a coordinator."""

import json
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from wild.commands import options
from wild.commands.summaries import end_with, print_job
from wild.progress import print_note
from wild_client.options import Server, Token

if TYPE_CHECKING:
    from wild.remote.coordinator import Coordinator

JobId = Annotated[int, typer.Argument(metavar="JOB", min=1, help="Its number, from `wild jobs`.")]
_FAILURES_SHOWN = 10


def register(app: typer.Typer) -> None:
    for command in (jobs, status, fetch, cancel, retry, share, delete, dashboard):
        app.command()(command)


def jobs(as_json: options.AsJson = False, server: Server = None, token: Token = None) -> None:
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


def status(job: JobId, as_json: options.AsJson = False, server: Server = None, token: Token = None) -> None:
    """Show a job's progress, what it is waiting for, and why units failed."""
    with _open(server, token) as lab:
        found = lab.job(job)
        if as_json:
            print(found.model_dump_json(indent=2))
            return
        print_job(found)
        if found.waiting_for:
            print(f"Waiting for {found.waiting_for}.")
        for unit in islice(lab.units(job, "failed"), _FAILURES_SHOWN if found.failed else 0):
            cause = next((attempt.error for attempt in unit.attempts if attempt.error), "its answers disagree")
            print(f"Failed: {unit.video!r}, frames {unit.first_frame} to {unit.stop_frame - 1}: {cause}")


def fetch(
    job: JobId,
    output: options.Results,
    wait: Annotated[bool, typer.Option("--wait", help="First wait for the job to end.")] = False,
    server: Server = None,
    token: Token = None,
) -> None:
    """Download a job's results. Frames that are not yet validated are unknown in them."""
    with _open(server, token) as lab:
        print_job(found := lab.wait(job) if wait else lab.job(job))
        outcomes = lab.fetch(job, output) if found.kind == "scan" else []
        if found.kind != "scan":
            lab.fetch_files(job, output)
    print(f"Results are in {output}")
    end_with(outcomes)


def cancel(job: JobId, server: Server = None, token: Token = None) -> None:
    """Stop a job. What is validated can still be fetched."""
    with _open(server, token) as lab:
        print_job(lab.cancel(job))


def retry(job: JobId, server: Server = None, token: Token = None) -> None:
    """Ask again for a job's failed units."""
    with _open(server, token) as lab:
        print_job(lab.retry(job))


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

    return Coordinator(server, token, print_note)
