"""The commands of `wild` that make, judge and export models."""

import json
import time
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from wild.arguments import check_outputs
from wild.commands import options
from wild.progress import print_note
from wild_shared.commands import new_app

Videos = Annotated[list[Path] | None, typer.Argument(metavar="VIDEO...", help="Labelled videos or pictures.")]
Boxes = Annotated[list[Path] | None, typer.Option(metavar="CSV", help="frame,x,y,w,h; once for each video.")]
Presence = Annotated[
    list[Path] | None, typer.Option(metavar="CSV", help="start_frame,end_frame[,present]; once for each video.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL")]


def register(app: typer.Typer) -> None:
    app.command()(train)
    app.command()(evaluate)
    models = new_app("Look into a model, or export it.")
    for command in (show, onnx, strip):
        models.command()(command)
    app.add_typer(models, name="model")


def train(
    output: options.OutputFile,
    videos: Videos = None,
    boxes: Boxes = None,
    presence: Presence = None,
    box: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="One box, which is tracked for more.")] = None,
    frame: Annotated[int | None, typer.Option(metavar="N", min=0, help="The frame of --box. [default: 0]")] = None,
    positives: Annotated[list[Path] | None, typer.Option(metavar="DIR", help="Crops of the animal.")] = None,
    negatives: Annotated[list[Path] | None, typer.Option(metavar="DIR", help="Crops without it.")] = None,
    start: Annotated[Path | None, typer.Option("--from", metavar="MODEL", help="A model to refine.")] = None,
    recipe: Annotated[Literal["default", "paper"], typer.Option(help="How to train.")] = "default",
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same model.")] = 0,
    scale: Annotated[
        float | None, typer.Option(metavar="F", min=0.01, max=8, help="Working scale. [default: from the boxes]")
    ] = None,
    epochs: Annotated[int | None, typer.Option(metavar="N", min=1, max=1000, help="[default: 8; paper: 5]")] = None,
    widths: Annotated[
        str | None, typer.Option(metavar="A,B,C,D", help="Filters in each convolution. [default: 6,7,10,5]")
    ] = None,
    device: options.Devices = None,
) -> None:
    """Train a model on a few boxes, or refine one."""
    from wild.models import training

    if widths and not all(part.strip().isdecimal() for part in widths.split(",")):
        raise typer.BadParameter("--widths takes four whole numbers, such as 8,12,16,8")
    if frame is not None and box is None:
        raise typer.BadParameter("--frame says where --box is; give both")
    started = time.monotonic()
    model = training.train(
        videos or (),
        boxes=boxes or (),
        presence=presence or (),
        box=None if box is None else options.parse_box(box),
        frame=frame or 0,
        positives=positives or (),
        negatives=negatives or (),
        start=start,
        recipe=recipe,
        seed=seed,
        scale=scale,
        epochs=epochs,
        widths=[int(part) for part in widths.split(",")] if widths else None,
        devices=device or (),
        output=output,
        on_note=print_note,
    )
    print(f"Trained in {time.monotonic() - started:.1f} s at scale {model.scale:g}. The model is {output}")
    if model.calibration.typical <= model.calibration.threshold:
        print_note("it cannot tell its own examples apart; check the labels, or add some")


def evaluate(
    videos: Annotated[list[Path], typer.Argument(metavar="VIDEO...", help="Labelled videos.")],
    model: options.ModelPath,
    presence: Presence = None,
    boxes: Boxes = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Where the figures and the plot go.")
    ] = None,
    edge_frames: Annotated[int, typer.Option(metavar="N", min=0, help="Frames left out at each labelled edge.")] = 3,
    stride: options.Stride = None,
    scale: options.Scale = None,
    fps: options.Fps = None,
    frame_rate: options.FrameRate = None,
    masks: options.Masks = None,
    smooth: options.Smooth = None,
    device: options.Devices = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure a model on labelled footage that it was not trained on."""
    from wild.models import evaluation

    analysis = options.analysis(stride=stride, scale=scale, fps=fps, frame_rate=frame_rate, masks=masks, smooth=smooth)
    scores = evaluation.evaluate(
        videos,
        model,
        presence=presence or (),
        boxes=boxes or (),
        output=output,
        edge_frames=edge_frames,
        devices=device or (),
        **dict(analysis),
    )
    if as_json:
        print(json.dumps(asdict(scores), indent=2))
        return
    for measure in fields(scores):
        value = getattr(scores, measure.name)
        shown = "-" if value is None else f"{value:.3f}" if isinstance(value, float) else value
        print(f"{shown:>8}  {measure.metadata['meaning']}")


def show(model: ModelFile) -> None:
    """Print a model's sizes, scale, calibration and lineage as JSON."""
    from wild_shared.model import Model

    loaded = Model.load(model)
    facts = {
        "network": loaded.network.digest,
        "widths": loaded.network.widths,
        "scale": loaded.scale,
        "calibration": loaded.calibration.model_dump(exclude={"views"}),
        "lineage": loaded.lineage,
        "crops": len(loaded.memory.animals) + len(loaded.memory.grounds),
    }
    print(json.dumps(facts, indent=2))


def onnx(model: ModelFile, output: options.OutputFile) -> None:
    """Export the network: float32 [n,3,32,32] RGB in 0..255, to softmax [n,2] with the animal second."""
    from wild_shared.files import write_file
    from wild_shared.model import Model
    from wild_shared.onnx_export import to_onnx

    check_outputs([output], [model])
    write_file(output, to_onnx(Model.load(model).network))


def strip(model: ModelFile, output: options.OutputFile) -> None:
    """Copy a model without its crops of the footage, for publishing. It detects the same, and refines less well."""
    from wild_shared.model import Memory, Model

    check_outputs([output], [model])
    replace(Model.load(model), memory=Memory()).save(output)
