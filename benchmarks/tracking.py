"""The trackers beside OpenCV's CSRT and a box that never moves.

WILD_TEST_DATA=... CSRT_PYTHON=... python -m benchmarks.tracking [PART...]

The parts are default, loose, csrt, rfcft, ablations, returns and train.
CSRT_PYTHON is a Python that has opencv-contrib-python-headless, which cannot share an environment with Wildgrid.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import wild
from benchmarks.accuracy import EDGE, A, data
from benchmarks.measuring import machine, table
from wild.tracking.evaluation import Run, figures, one_pass
from wild_kernels.tracking.backbones import load_backbone
from wild_kernels.tracking.scoring import Curves
from wild_kernels.tracking.sequences import LabelledSequence, find_truths, read_sequence
from wild_shared.track_settings import default_backbone
from wild_shared.video.picture import Picture

VGG16 = "timm/vgg16.tv_in1k"
ABSENCE = slice(1014, 1284)
"""The panda's."""
CUT_EVERY = 20


@cache
def sequences() -> list[LabelledSequence]:
    return [read_sequence(truth) for truth in find_truths(Path(os.environ["WILD_TEST_DATA"], "track"))]


class Timed:
    """A backbone that adds up its own time."""

    def __init__(self, name: str) -> None:
        self._backbone, self.seconds = load_backbone(name), 0.0
        self.is_transformer = self._backbone.is_transformer

    def __call__(self, picture: np.ndarray) -> list[np.ndarray]:
        started = time.perf_counter()
        features = self._backbone(picture)
        self.seconds += time.perf_counter() - started
        return features


@cache
def ours(method: str, backbone: str, loosen: float = 1.0) -> tuple[list[Run], float]:
    """The runs, and their time as a multiple of the backbone's."""
    timed, runs, own = Timed(backbone), [], 0.0
    for sequence in sequences():
        runs.append(one_pass(method, timed, sequence, loosen))
        own, timed.seconds = own + timed.seconds / len(sequence.truths), 0.0
    return runs, sum(run.seconds / len(run.boxes) for run in runs) / own


def csrt(sequence: LabelledSequence) -> Run:
    frames = np.array([picture.rgb()[..., ::-1] for picture in sequence.pictures()])
    header = json.dumps({"box": sequence.truths[0].round().astype(int).tolist(), "shape": frames.shape[1:]})
    command = [os.environ["CSRT_PYTHON"], Path(__file__).with_name("tracking_peer.py")]
    done = subprocess.run(command, input=f"{header}\n".encode() + frames.tobytes(), stdout=subprocess.PIPE, check=True)
    reply = json.loads(done.stdout)
    return Run(sequence, np.array(reply["boxes"], float), reply["seconds"])


@dataclass(frozen=True, eq=False)
class WithCuts(LabelledSequence):
    """Every CUT_EVERY frames, the picture jumps to the other half of a frame twice as wide."""

    @classmethod
    def of(cls, sequence: LabelledSequence, count: int = 300) -> "WithCuts":
        truths = sequence.truths[:count].copy()
        truths[np.arange(len(truths)) // CUT_EVERY % 2 == 1, 0] += next(sequence.pictures()).planes[0].shape[1]
        return cls(sequence.name, sequence.footage, truths, ())

    def pictures(self) -> Iterator[Picture]:
        whole = next(sequence for sequence in sequences() if sequence.name == self.name)
        other = next(sequences()[sequences().index(whole) - 1].pictures()).rgb()
        for number, picture in zip(range(len(self.truths)), whole.pictures(), strict=False):
            rgb = picture.rgb()
            # The other half is the top strip of another sequence, stretched.
            rows = np.linspace(0, len(other) // 8, len(rgb)).astype(int)
            filling = other[rows][:, np.linspace(0, other.shape[1] - 1, rgb.shape[1]).astype(int)]
            yield Picture.from_rgb(np.hstack([filling, rgb] if number // CUT_EVERY % 2 else [rgb, filling]))


def report(row: Callable[..., None], name: str, runs: list[Run], overhead: float | None = None) -> None:
    each = figures(runs)
    speed = f"{each['fps']:.0f}" if each["fps"] < 1e6 else ""
    scores = (f"{each[key]:.3f}" for key in ("auc", "success", "precision"))
    row(name, *scores, speed, f"{overhead:.2f}x" if overhead else "", " ".join(f"{r.curves.auc:.2f}" for r in runs))


def returns() -> None:
    dino = default_backbone("default")
    panda = next(run for run in ours("default", dino)[0] if "panda" in run.sequence.name)
    after = Curves.of(panda.boxes[ABSENCE.stop :], panda.sequence.truths[ABSENCE.stop :])
    absent = np.isnan(panda.sequence.truths[ABSENCE, 0])
    print(f"\nThe panda: precision {after.precision:.3f} after frame {ABSENCE.stop}; lost in", end=" ")
    print(f"{np.isnan(panda.boxes[ABSENCE, 0])[absent].sum()} of the {absent.sum()} frames of its absence.")
    backbone = load_backbone(dino)
    cut = [one_pass("default", backbone, WithCuts.of(sequence)) for sequence in sequences()]
    curves = Curves.mean([run.curves for run in cut])
    print(f"With a cut every {CUT_EVERY} frames: AUC {curves.auc:.3f}, success {curves.success:.3f}.")


def train() -> None:
    def accuracy(model: wild.Model) -> float:
        presence = data("feeder_b", "presence.csv")
        return wild.evaluate([data("feeder_b")], model, presence=[presence], edge_frames=EDGE).balanced_accuracy

    row = table("Trained on `feeder_a`, scored on `feeder_b`", "Labels", "Balanced accuracy")
    with TemporaryDirectory() as folder:
        row("ten boxes and presence", f"{accuracy(A.train(Path(folder))):.3f}")
    for frame, *box in (map(int, line) for line in A.boxes()[1::3]):
        row(f"one box, on frame {frame}", f"{accuracy(wild.train(data('feeder_a'), box=box, frame=frame)):.3f}")


def main() -> None:
    parts = sys.argv[1:] or ["default", "loose", "csrt", "rfcft", "ablations", "returns", "train"]
    print(machine())
    header = ("Tracker", "AUC", "Success", "Precision", "Frames a second", "Time over its backbone's", "AUC of each")
    row = table("One pass, averaged over sequences", *header)
    still = [Run(each, np.tile(each.truths[0], (len(each.truths), 1)), 1e-9) for each in sequences()]
    report(row, "the first box, never moved", still)
    if "csrt" in parts and os.environ.get("CSRT_PYTHON"):
        report(row, "OpenCV's CSRT", [csrt(sequence) for sequence in sequences()])
    for part, name, *arguments in (
        ("default", "default", "default", default_backbone("default")),
        ("loose", "default, first box 20% too large", "default", default_backbone("default"), 1.2),
        ("rfcft", "rfcft, VGG16", "rfcft", VGG16),
        ("ablations", "rfcft-nu, VGG16", "rfcft-nu", VGG16),
        ("ablations", "rfcft-nf, VGG16", "rfcft-nf", VGG16),
    ):
        if part in parts:
            report(row, name, *ours(*arguments))
    for part in (returns, train):
        if part.__name__ in parts:
            part()


if __name__ == "__main__":
    main()
