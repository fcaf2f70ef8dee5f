"""The commands of `wild` that follow one animal."""

import json
import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from wild.commands import options
from wild.progress import print_note
from wild_client.options import Server, Token


class MethodName(StrEnum):
    DEFAULT = "default"
    RFCFT = "rfcft"
    RFCFT_NU = "rfcft-nu"
    RFCFT_NF = "rfcft-nf"


Backbone = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A name on Hugging Face, or a folder. [default: facebook/dinov2-small; for rfcft timm/vgg19.tv_in1k]",
    ),
]
_METHODS = "default, rfcft, or its ablations rfcft-nu and rfcft-nf"


def register(app: typer.Typer) -> None:
    app.command()(track)
    app.command()(evaluate_tracker)


def track(
    video: Annotated[Path, typer.Argument(metavar="VIDEO")],
    box: Annotated[str, typer.Option(metavar="X,Y,W,H", help="Around the animal.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="CSV", help="The track.")],
    frame: Annotated[int, typer.Option(metavar="N", min=0, help="The frame that the box is on.")] = 0,
    method: Annotated[MethodName, typer.Option(metavar="NAME", help=f"{_METHODS}.")] = MethodName.DEFAULT,
    backbone: Backbone = None,
    first: Annotated[int, typer.Option(metavar="N", min=0, help="Track back to this frame.")] = 0,
    last: Annotated[int | None, typer.Option(metavar="N", min=0, help="Track on to this frame.")] = None,
    picture: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw trajectory, distance and speed.")] = None,
    film: Annotated[Path | None, typer.Option(metavar="MP4", help="Write the video with the box drawn in.")] = None,
    motion: Annotated[Path | None, typer.Option(metavar="CSV", help="Write distance and speed by frame.")] = None,
    px_per_m: Annotated[float | None, typer.Option(metavar="F", help="Give distance and speed in metres.")] = None,
    frame_rate: options.FrameRate = None,
    submit: Annotated[bool, typer.Option("--submit", help="Track on a coordinator's house volunteer.")] = False,
    server: Server = None,
    token: Token = None,
) -> None:
    """Follow one animal from one box, forwards and backwards. If interrupted, run it again to go on."""
    from wild_kernels.tracking.motion import Motion
    from wild_shared.track_settings import TrackSettings
    from wild_shared.tracks import Track

    started = time.monotonic()
    choices = {"frame": frame, "method": method.value, "first": first, "last": last, "frame_rate": frame_rate}
    with options.as_usage():
        settings = TrackSettings.of(box=options.parse_box(box), px_per_m=px_per_m, **choices)
    given: dict[str, Any] = {"picture": picture, "film": film, "motion": motion, "backbone": backbone, **dict(settings)}
    if submit:
        from wild.tracking.remote import submit_track

        submit_track(video, output=output, server=server, token=token, on_note=print_note, **given)
        found = Track.load(output)
    else:
        from wild.tracking import local

        found = local.track(video, output=output, on_note=print_note, **given)
    facts = Motion.of(found, px_per_m).summary()
    if facts["undecoded"]:
        print_note(f"{facts['undecoded']:,} frames are damaged; their box and confidence are empty")
    speed = f" at a mean {facts['mean_speed']:,.2f} {facts['speed_unit']}" if facts["mean_speed"] else ""
    print(
        f"Found in {facts['found']:,} of {facts['frames']:,} frames, in {time.monotonic() - started:.1f} s. "
        f"It moved {facts['distance']:,.{2 if px_per_m else 0}f} {facts['distance_unit']}{speed}. The track is {output}"
    )


def evaluate_tracker(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Sequences, laid out as OTB or LaSOT or as videos.")],
    method: Annotated[list[MethodName] | None, typer.Option(metavar="NAME", help=f"{_METHODS}; repeat it.")] = None,
    backbone: Backbone = None,
    loosen: Annotated[float, typer.Option(metavar="F", min=0.5, max=2, help="Scale each first box.")] = 1.0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Where the scores and plots go.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure trackers in one pass: precision at 20 px, success at 0.5, and AUC."""
    from wild.tracking.evaluation import evaluate_tracker

    methods: Any = [each.value for each in method or [MethodName.DEFAULT]]
    evaluation = evaluate_tracker(folder, output, methods=methods, backbone=backbone, loosen=loosen, on_note=print_note)
    if as_json:
        print(json.dumps(evaluation.figures(), indent=2))
    for name, groups in () if as_json else evaluation.figures().items():
        print(f"Precision  Success    AUC  Frames/s  {name}")
        for group, each in groups.items():
            count = "" if group.startswith("sequence") else f" ({each['sequences']})"
            print("{precision:9.3f}{success:9.3f}{auc:7.3f}{fps:10.1f}".format_map(each), f" {group}{count}")
    for error in evaluation.errors:
        print(f"error: {error}", file=sys.stderr)
    raise typer.Exit(bool(evaluation.errors))
