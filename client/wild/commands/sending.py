"""The commands of `wild` that send footage to a coordinator."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from wild.commands import options, summaries
from wild.progress import print_note
from wild_client.options import Server, Token


def register(app: typer.Typer) -> None:
    app.command()(submit)
    app.command()(upload)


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
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="Where the results go.")] = None,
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
        summaries.end_with(summary.failed)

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
        on_note=print_note,
        **dict(analysis),
    )
    summaries.print_skipped(done.skipped)
    for job in done.jobs:
        summaries.print_job(job)
    failed = len(done.failed)
    if output:
        print(
            f"{len(done.outcomes) - failed} done, {len(done.skipped)} skipped, {failed} failed. Results are in {output}"
        )
    elif len(done.jobs) == 1:
        print(f"Get the results with `wild fetch {done.jobs[0].id} --wait -o DIR`.")
    elif done.jobs:
        print("Get the results by running this command again with `--wait -o DIR`.")
    summaries.end_with(done.outcomes)


def upload(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="The -o folder of `wild detect`.")],
    model: options.ModelPath,
    footage: options.Footage = None,
    name: Annotated[str | None, typer.Option(help="The job's name. [default: that of DIR]")] = None,
    server: Server = None,
    token: Token = None,
) -> None:
    """Send results and their footage to a coordinator for review, without scanning again."""
    from wild.remote.coordinator import Coordinator
    from wild.remote.uploading import upload_results

    with Coordinator(server, token, print_note) as lab:
        jobs, failures = upload_results(lab, results, model, footage, name)
    for video, cause in failures.items():
        print(f"error: {video}: {cause}", file=sys.stderr)
    for job in jobs:
        print(f"Job {job.id} has {job.frames:,} frames to review; `wild dashboard` signs a browser in.")
    raise typer.Exit(bool(failures))
