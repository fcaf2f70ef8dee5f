"""`wild upload`: hand results of `wild detect` to a coordinator, for review in its web app."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from wild.commands import options
from wild_client.options import Server, Token


def register(app: typer.Typer) -> None:
    app.command()(upload)


def upload(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="The -o folder of `wild detect`.")],
    model: options.ModelPath,
    footage: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the footage is now, if it has moved since the scan.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The job's name. [default: that of DIR]")] = None,
    server: Server = None,
    token: Token = None,
) -> None:
    """Send results and their footage to a coordinator for review, without scanning again."""
    from wild.remote.coordinator import Coordinator
    from wild.remote.uploading import upload_results

    with Coordinator(server, token, lambda note: print(f"note: {note}", file=sys.stderr)) as lab:
        jobs, failures = upload_results(lab, results, model, footage, name)
    for video, cause in failures.items():
        print(f"error: {video}: {cause}", file=sys.stderr)
    for job in jobs:
        print(f"Job {job.id} has {job.frames:,} frames to review; `wild dashboard` signs a browser in.")
    raise typer.Exit(bool(failures))
