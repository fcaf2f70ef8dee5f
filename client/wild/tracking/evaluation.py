"""`wild evaluate-tracker`: one-pass precision and success on labelled sequences."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wild.progress import progress_bar
from wild.tracking.plots import draw_curves
from wild_kernels.tracking.backbones import Backbone, backbone_source, load_backbone
from wild_kernels.tracking.frames import Frame, clipped, from_box, grown, to_box
from wild_kernels.tracking.methods import check_backbone, cores_for_the_backbone, start_tracker
from wild_kernels.tracking.scoring import Curves
from wild_kernels.tracking.sequences import LabelledSequence, find_truths, read_sequence, sequence_name
from wild_kernels.tracking.unit import as_row
from wild_shared.commands import explain
from wild_shared.errors import InputError
from wild_shared.files import write_file
from wild_shared.records import Array
from wild_shared.track_settings import Method, TrackSettings, default_backbone


@dataclass(frozen=True, eq=False)
class Run:
    """One method on one sequence."""

    sequence: LabelledSequence
    boxes: Array
    seconds: float
    """Of tracking, without reading the pictures."""

    @property
    def curves(self) -> Curves:
        return Curves.of(self.boxes, self.sequence.truths)


@dataclass(frozen=True)
class Evaluation:
    runs: dict[str, list[Run]]
    """By method."""
    errors: list[str] = field(default_factory=list)
    """One for each sequence that could not be used."""

    def figures(self) -> dict[str, dict[str, dict[str, float]]]:
        """By method, then for `all`, for each `attribute NAME` and for each `sequence NAME`."""
        return {
            method: {name: figures(group) for name, group in _groups(runs).items()}
            for method, runs in self.runs.items()
            if runs
        }


def evaluate_tracker(
    folder: str | Path,
    output: str | Path | None = None,
    *,
    methods: Sequence[Method] = ("default",),
    backbone: str | Path | None = None,
    loosen: float = 1.0,
    progress: bool = True,
    on_note: Callable[[str], None] = lambda _: None,
) -> Evaluation:
    """Start each method on each sequence's first box, times `loosen` each way, and never correct it.

    `backbone` is for the methods that can use it.
    `output` gets `scores.json`, `plots.png` and a plot for each attribute.
    """
    truths = find_truths(Path(folder))
    networks = _backbones(methods, backbone, on_note)
    evaluation = Evaluation({method: [] for method in networks})
    with progress_bar("Evaluating", len(truths), show=progress) as bar:
        for truth in truths:
            try:
                sequence = read_sequence(truth)
                runs = {method: one_pass(method, network, sequence, loosen) for method, network in networks.items()}
            except (InputError, OSError) as error:
                evaluation.errors.append(f"{sequence_name(truth)}: {explain(error)}")
            else:
                for method, run in runs.items():
                    evaluation.runs[method].append(run)
            bar.advance()
    if output and len(evaluation.errors) < len(truths):
        write_file(Path(output, "scores.json"), json.dumps(evaluation.figures(), indent=2).encode() + b"\n")
        _write_plots(Path(output), {method: _groups(runs) for method, runs in evaluation.runs.items()})
    return evaluation


def one_pass(method: Method, backbone: Backbone, sequence: LabelledSequence, loosen: float = 1.0) -> Run:
    reading = 0.0

    def frames() -> Iterator[Frame]:
        nonlocal reading
        asked = time.perf_counter()
        for picture in sequence.pictures():
            reading += time.perf_counter() - asked
            yield Frame(picture)
            asked = time.perf_counter()

    with cores_for_the_backbone():
        started, stream = time.perf_counter(), frames()
        first = next(stream)
        rect = clipped(grown(from_box(sequence.truths[0]), loosen), first.size)
        sightings = start_tracker(method, backbone, first, rect).follow(stream)
        boxes = np.array([to_box(rect), *(as_row(sighting)[:4] for sighting in sightings)])
        return Run(sequence, boxes, time.perf_counter() - started - reading)


def figures(runs: Sequence[Run]) -> dict[str, float]:
    """Every sequence counts alike, in the speed too."""
    curves = Curves.mean([run.curves for run in runs])
    return {
        "sequences": len(runs),
        "precision": round(curves.precision, 4),
        "success": round(curves.success, 4),
        "auc": round(curves.auc, 4),
        "fps": round(len(runs) / sum(run.seconds / len(run.boxes) for run in runs), 1),
    }


def _backbones(
    methods: Iterable[Method], source: str | Path | None, on_note: Callable[[str], None]
) -> dict[Method, Backbone]:
    names = [TrackSettings.of(box=(0, 0, 9, 9), method=method).method for method in methods]
    if not names:
        raise InputError("there is no method to evaluate; name one")
    given = load_backbone(backbone_source(source), on_note=on_note) if source else None
    suited = [name for name in names if given and given.is_transformer == (name == "default")]
    if given and not suited:
        check_backbone(names[0], given)
    others = {default_backbone(name) for name in names if name not in suited}
    usual = {name: load_backbone(name, on_note=on_note) for name in others}
    return {name: given if given and name in suited else usual[default_backbone(name)] for name in names}


def _groups(runs: list[Run]) -> dict[str, list[Run]]:
    groups = {"all": runs}
    for name in sorted({name for run in runs for name in run.sequence.attributes}):
        groups[f"attribute {name}"] = [run for run in runs if name in run.sequence.attributes]
    for run in runs:
        groups.setdefault(f"sequence {run.sequence.name}", []).append(run)
    return groups


def _write_plots(folder: Path, groups: Mapping[str, Mapping[str, list[Run]]]) -> None:
    for name, runs in next(iter(groups.values())).items():
        kind, _, attribute = name.partition(" ")
        if kind != "sequence":
            curves = {method: Curves.mean([run.curves for run in own[name]]) for method, own in groups.items()}
            ending = "".join(letter if letter.isalnum() else "_" for letter in attribute[:40])
            title = f"{attribute or 'All sequences'} ({len(runs)})"
            write_file(folder / (f"plots-{ending}.png" if ending else "plots.png"), draw_curves(title, curves))
