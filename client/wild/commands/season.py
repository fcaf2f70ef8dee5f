"""The commands of `wild` that report, export and import."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from wild.commands import options
from wild.progress import print_note


def register(app: typer.Typer) -> None:
    app.command()(report)
    app.command()(export)
    app.command("import")(import_labels)


def report(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="The -o folder of detect, submit or fetch.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Where it goes. [default: RESULTS]")
    ] = None,
    deployments: options.Deployments = None,
    zone: Annotated[str | None, typer.Option(metavar="NAME", help="Such as Europe/Oslo or UTC-05:00.")] = None,
    camera_zone: Annotated[
        str | None, typer.Option(metavar="NAME", help="What the cameras' clocks were set to. [default: --zone]")
    ] = None,
    clock: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="Where a file's start is: name, container (EXIF for a JPEG), container-utc or a pattern such as "
            "%d%m%y_%H%M%S. [default: name]",
        ),
    ] = None,
    starts: Annotated[Path | None, typer.Option(metavar="CSV", help="file,start; comes before --clock.")] = None,
    bridge: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The longest gap to bridge. [default: 10]")
    ] = None,
    frame_interval: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Real time between the frames of a time-lapse.")
    ] = None,
    footage: options.Footage = None,
    no_thumbnails: Annotated[bool, typer.Option("--no-thumbnails", help="Put no pictures in the page.")] = False,
) -> None:
    """Join results into bouts, nest-days and hourly attendance, as CSV tables and an HTML page."""
    from wild.results import reporting

    chosen = {"zone": zone, "camera_zone": camera_zone, "clock": clock, "bridge_s": bridge}
    chosen["frame_interval_s"] = frame_interval
    with options.as_usage():
        reporting.report_options(None, None, **chosen)
    output = output or results
    made = reporting.report(
        results, output, deployments=deployments, starts=starts, footage=footage, thumbnails=not no_thumbnails, **chosen
    )
    for note in made.notes:
        print_note(note)
    bouts = sum(row.state != "unknown" for row in made.bouts)
    print(
        f"Nests: {len(made.nests):,}; nest-days: {len(made.days):,}; bouts: {bouts:,}; "
        f"hours observed: {sum(row.observed_h for row in made.nests):,.2f}. The tables and report.html are in {output}"
    )


def export(
    format: Annotated[
        Literal["boris", "megadetector", "mot", "via"],
        typer.Argument(metavar="FORMAT", help="boris, megadetector, mot or via."),
    ],
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="A results folder; for mot and via, track files.")
    ],
    output: options.OutputFile,
    footage: options.Footage = None,
    every: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, max=86_400, help="Time between MegaDetector's frames.")
    ] = 1,
) -> None:
    """Write results for BORIS or Timelapse, or tracks for MOT tools or movement."""
    from wild.results import exporting

    for name, cause in exporting.export(format, paths, output, footage=footage, every_s=every).items():
        print_note(f"{name} has no results: {cause}")
    print(f"Wrote {output}")


def import_labels(
    format: Annotated[
        Literal["boris", "coco", "cvat", "megadetector", "yolo"],
        typer.Argument(metavar="FORMAT", help="boris, coco, cvat, megadetector or yolo."),
    ],
    path: Annotated[Path, typer.Argument(metavar="LABELS", help="The other tool's file; for yolo, its folder.")],
    footage: Annotated[list[Path], typer.Argument(metavar="PATH...", help="The footage that it labels.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the two tables go.")],
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A class or behaviour that means the animal; repeatable.")
    ] = None,
    threshold: Annotated[float, typer.Option(metavar="F", min=0, max=1, help="MegaDetector's least confidence.")] = 0.5,
    first_frame: Annotated[int, typer.Option(metavar="N", help="The number of a video's first picture.")] = 0,
    complete: Annotated[bool, typer.Option("--complete", help="Every frame of the CVAT task was labelled.")] = False,
    frame_rate: options.FrameRate = None,
) -> None:
    """Turn another tool's labels into the boxes and presence that train and evaluate take."""
    from wild.results import importing

    choices = {"labels": label or (), "threshold": threshold, "first_frame": first_frame, "complete": complete}
    rate = options.analysis(frame_rate=frame_rate).frame_rate
    found = importing.import_labels(format, path, footage, output, frame_rate=rate, **choices)
    if found.unmatched:
        print_note(f"{len(found.unmatched):,} labelled files are not among the footage, such as {found.unmatched[0]}")
    print(
        f"Boxes: {found.box_count:,}; frames with the animal: {found.frames_present:,}; empty: {found.frames_empty:,}; "
        f"files: {len(found.videos):,}. Use --boxes {found.boxes} --presence {found.presence}"
    )
