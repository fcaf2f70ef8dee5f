"""Command-line options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wild_shared.errors import InputError

if TYPE_CHECKING:
    from wild_shared.settings import Analysis

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Videos, pictures or folders of them.")]
ModelPath = Annotated[Path, typer.Option("--model", "-m", metavar="MODEL", help="A model from `wild train`.")]
OptionalModel = Annotated[
    Path | None,
    typer.Option("--model", "-m", metavar="MODEL", help="A model, for folders that name none of their own."),
]
Results = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the results go.")]
OutputFile = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")]
Footage = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder that was scanned, if it has moved.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Deployments = Annotated[Path | None, typer.Option(metavar="CSV", help="Each folder's nest, model, clock and more.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only estimate time, disk and traffic.")]
Devices = Annotated[
    list[str] | None, typer.Option("--device", metavar="ID", help="A device from `wild devices`; repeat for more.")
]
Stride = Annotated[int | None, typer.Option(metavar="N", help="Pixels between windows. [default: 15]")]
Scale = Annotated[float | None, typer.Option(metavar="F", help="Working scale. [default: the model's]")]
Fps = Annotated[float | None, typer.Option(metavar="F", help="Analyse at most this many frames a second.")]
FrameRate = Annotated[float | None, typer.Option(metavar="F", help="Frame rate of footage that has no timestamps.")]
Masks = Annotated[
    list[str] | None, typer.Option("--mask", metavar="X,Y,W,H", help="A region to ignore; repeat for more.")
]
Nest = Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="The nest, to tell on-nest from present.")]
Smooth = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Clear evidence needed to start or end a bout. [default: 1]")
]


@contextmanager
def as_usage() -> Iterator[None]:
    """Around the checking of options, so that a bad one exits with 2."""
    try:
        yield
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


def parse_box(text: str) -> tuple[int, int, int, int]:
    try:
        x, y, w, h = (round(float(part)) for part in text.split(","))
    except (ValueError, OverflowError):
        raise typer.BadParameter(f"{text!r} is not a box; give four numbers as X,Y,W,H") from None
    return x, y, w, h


def analysis_values(
    *, masks: list[str] | None = None, nest: str | None = None, smooth: float | None = None, **numbers: Any
) -> dict[str, Any]:
    """Fields of `Analysis`, unchecked. `numbers` are stride, scale, fps and frame_rate; None is the default."""
    given = {
        **numbers,
        "masks": [parse_box(mask) for mask in masks or ()],
        "nest": parse_box(nest) if nest else None,
        "smooth_s": smooth,
    }
    return {name: value for name, value in given.items() if value is not None}


def analysis(**given: Any) -> "Analysis":
    """The analysis that the options ask for; `given` is as for `analysis_values`."""
    from wild_shared.settings import Analysis

    with as_usage():
        return Analysis.of(**analysis_values(**given))


def require_model(model: Path | None, deployments: Path | None) -> None:
    if not (model or deployments):
        raise typer.BadParameter("give --model, or --deployments with a model column")
