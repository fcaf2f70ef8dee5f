"""The commands of `wild` that scan without a coordinator of the user's own."""

import json
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from wild.commands import options, summaries
from wild_shared.errors import DeviceError, InputError


def register(app: typer.Typer) -> None:
    for command in (demo, devices, detect):
        app.command()(command)


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where its files go.")] = Path(
        "wild-demo"
    ),
    leave: Annotated[bool, typer.Option("--exit", help="Leave when the results are in.")] = False,
) -> None:
    """Run the whole system on a generated nest scene."""
    from wild.demo import show

    show.demo(output, stay=not leave)


def devices(as_json: options.AsJson = False) -> None:
    """List the OpenCL devices, and test each one."""
    from wild_kernels.engine import survey_devices
    from wild_kernels.runtime import how_to_get_a_driver

    rows = survey_devices()
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    for row in rows:
        verdict = row["problem"] or ("usable" if row["default"] else "usable, when named with --device")
        print(f"{row['id']:<24} {row['name']} ({row['platform']}): {verdict}")
    if not any(row["usable"] for row in rows):
        raise DeviceError(f"no usable OpenCL device; {how_to_get_a_driver()}")


def detect(
    paths: options.Paths,
    output: options.Results,
    model: options.OptionalModel = None,
    deployments: options.Deployments = None,
    stride: options.Stride = None,
    scale: options.Scale = None,
    fps: options.Fps = None,
    frame_rate: options.FrameRate = None,
    masks: options.Masks = None,
    nest: options.Nest = None,
    smooth: options.Smooth = None,
    device: options.Devices = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Scan on the workers of this Dask scheduler.")
    ] = None,
    heatmap: Annotated[bool, typer.Option("--heatmap", help="Also write the red and blue prediction video.")] = False,
    overlay: Annotated[bool, typer.Option("--overlay", help="Write it laid over the footage.")] = False,
    dry_run: options.DryRun = False,
) -> None:
    """Scan footage on this machine or a cluster, and write each file's series, events and chart."""
    from wild.scanning import detection

    options.require_model(model, deployments)
    started = time.monotonic()
    given: dict[str, Any] = {"stride": stride, "scale": scale, "fps": fps, "frame_rate": frame_rate}
    given |= {"masks": masks, "nest": nest, "smooth": smooth}
    try:
        summary = detection.detect(
            paths,
            model,
            output,
            deployments=deployments,
            devices=device or (),
            scheduler=scheduler,
            heatmap=heatmap,
            overlay=overlay,
            dry_run=dry_run,
            on_outcome=summaries.print_outcome,
            **options.analysis_values(**given),
        )
    except InputError:
        options.analysis(**given)  # only now, since checking here as well as in the child would slow every start
        raise
    summaries.print_skipped(summary.skipped)
    if dry_run:
        print(summaries.local_estimate(summary))
    else:
        print(f"{summaries.tally(summary, time.monotonic() - started)} Results are in {output}")
    raise typer.Exit(bool(summary.failed))
