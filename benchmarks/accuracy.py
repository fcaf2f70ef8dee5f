"""Accuracy on real footage, beside the paper's recipe and background subtraction, and on a generated day.

WILD_TEST_DATA=... python -m benchmarks.accuracy [real] [day]
"""

import csv
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import wild
from benchmarks import clips
from benchmarks.measuring import table
from wild.demo.scene import NestScene, Script
from wild.models.training import labelled_videos
from wild_shared.labels import PRESENT, UNKNOWN
from wild_shared.results.smoothing import runs
from wild_shared.video.reader import read_pictures

SEEDS = (0, 1, 2)
EDGE = 3
AWAY = 5
"""Frames either side of a trained-on frame that are not scored."""


def data(clip: str, name: str = "video.mp4") -> Path:
    return Path(os.environ["WILD_TEST_DATA"], "detect", clip, name)


@dataclass(frozen=True)
class Lesson:
    """Some of a clip's labels: all of them, or the boxes at `rows` and the stretch `empty`."""

    clip: str
    rows: slice | None = None
    empty: range = range(0)

    def boxes(self) -> list[list[str]]:
        return list(csv.reader(data(self.clip, "boxes.csv").read_text().splitlines()))[1:][self.rows or slice(None)]

    def train(self, folder: Path, **options) -> wild.Model:
        boxes = write(folder / "boxes.csv", "frame,x,y,w,h", self.boxes())
        empty = [(self.empty[0], self.empty[-1], 0)] if self.empty else []
        presence = write(folder / "empty.csv", "start_frame,end_frame,present", empty)
        return wild.train(
            data(self.clip), boxes=boxes, presence=presence if self.rows else data(self.clip, "presence.csv"), **options
        )

    def frames(self) -> list[int]:
        return [*(int(row[0]) for row in self.boxes()), *self.empty]


A = Lesson("feeder_a")
THREE_FRAMES = Lesson("feeder_otherday", slice(0, None, 4))
CASES = [
    ("`feeder_a` to `feeder_b`", [A], "feeder_b"),
    ("`feeder_a` to `feeder_otherday`", [A], "feeder_otherday"),
    ("`feeder_a`, 10 boxes only, to `feeder_b`", [Lesson("feeder_a", slice(0, None))], "feeder_b"),
    ("refined on 3 frames of `feeder_otherday`", [A, THREE_FRAMES], "feeder_otherday"),
    ("that refined model on `feeder_b`", [A, THREE_FRAMES], "feeder_b"),
    (
        "`trap_cat_ir`: 6 boxes, 20 empty frames",
        [Lesson("trap_cat_ir", slice(0, None, 2), range(340, 360))],
        "trap_cat_ir",
    ),
    ("`trap_cat_ir`: 12 boxes only", [Lesson("trap_cat_ir", slice(0, None))], "trap_cat_ir"),
    (
        "`wah_grouse_leaves_a`: 8 boxes, 60 empty frames",
        [Lesson("wah_grouse_leaves_a", slice(0, None), range(600, 660))],
        "wah_grouse_leaves_a",
    ),
    ("`wah_grouse_leaves_a`: 8 boxes only", [Lesson("wah_grouse_leaves_a", slice(0, None))], "wah_grouse_leaves_a"),
]


def write(path: Path, header: str, rows) -> Path:
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def held_out(clip: str, lessons: list[Lesson]) -> np.ndarray:
    """The clip's labels, unknown at their edges and near every frame trained on."""
    labels = labelled_videos(data(clip), (), data(clip, "presence.csv"))[0].labels.presence
    for edge in np.flatnonzero(np.diff(labels)) + 1:
        labels[max(edge - EDGE, 0) : edge + EDGE] = UNKNOWN
    for frame in (frame for lesson in lessons if lesson.clip == clip for frame in lesson.frames()):
        labels[max(frame - AWAY, 0) : frame + AWAY + 1] = UNKNOWN
    return labels


def background_subtraction(clip: str, labels: np.ndarray) -> float:
    """MOG2's count of foreground pixels, at the threshold and history that suit these very labels best."""
    video = labelled_videos(data(clip), (), data(clip, "presence.csv"))[0]
    width, height = video.index.stream.size
    size = (min(width, 480), height * min(width, 480) // width)
    pictures = [picture.rgb() for _, picture in read_pictures(video.path, video.index, range(len(labels)), size)]
    best = 0.5
    for history, rate in ((100, -1), (500, -1), (500, 0.001)):
        subtractor = cv2.createBackgroundSubtractorMOG2(history)
        counts = np.array(
            [np.count_nonzero(subtractor.apply(picture, learningRate=rate) == 255) for picture in pictures]
        )
        above = counts > np.unique(counts)[:, None]
        best = max(best, (above[:, labels == PRESENT].mean(axis=1) + 1 - above[:, labels == 0].mean(axis=1)).max() / 2)
    return best


def real() -> None:
    row = table(
        "Balanced frame accuracy, median of three seeds", "Case", "Default", "Each seed", "`--recipe paper`", "MOG2"
    )
    with TemporaryDirectory() as place:
        folder, models = Path(place), {}

        def model(lessons: list[Lesson], recipe: str, seed: int) -> wild.Model:
            if (key := repr((lessons, recipe, seed))) not in models:
                start = model(lessons[:-1], recipe, seed) if lessons[:-1] else None
                models[key] = lessons[-1].train(folder, recipe=recipe, seed=seed, start=start)
            return models[key]

        for name, lessons, clip in CASES:
            labels = held_out(clip, lessons)
            ranges = [(start, stop - 1, answer) for answer in (0, 1) for start, stop in runs(labels == answer)]
            truth = write(folder / "truth.csv", "start_frame,end_frame,present", ranges)
            ours, papers = (
                [
                    wild.evaluate(data(clip), model(lessons, recipe, seed), presence=truth).balanced_accuracy
                    for seed in SEEDS
                ]
                for recipe in ("default", "paper")
            )
            each = ", ".join(f"{value:.3f}" for value in ours)
            row(
                name,
                f"{median(ours):.3f}",
                each,
                f"{median(papers):.3f}",
                f"{background_subtraction(clip, labels):.3f}",
            )

        mouse = Lesson("mouse_openfield_labelled", slice(0, None, 12))
        everywhere = data(mouse.clip, "boxes.csv")
        found = [
            wild.evaluate(data(mouse.clip), model([mouse], "default", seed), boxes=everywhere).located for seed in SEEDS
        ]
    print(f"\nMouse, 10 boxes: best region centred in the true box in {', '.join(f'{share:.1%}' for share in found)}.")


def day_script(rng: np.random.Generator) -> Script:
    """A day of incubation. In some recesses the bird flies past, or stands beside the nest."""
    script = []
    while sum(seconds for _, seconds in script) < 24 * 3600:
        script += [("sits", int(rng.integers(300, 2400))), ("leaves", 2), ("away", int(rng.integers(20, 400)))]
        if rng.random() < 0.5:
            script += [[("flies past", 2), ("stands by", 45)][rng.integers(2)], ("away", int(rng.integers(20, 200)))]
        script.append(("returns", 2))
    return [*script, ("sits", 600)]


def day() -> None:
    size, rng = (320, 214), np.random.default_rng(0)
    lesson, scene = NestScene(clips.SCRIPT, size, seed=1), NestScene(day_script(rng), size, seed=2, noise=5)

    def weather(picture: np.ndarray, time: float) -> np.ndarray:
        """The sun's arc, infrared at night, and now and then two frames from another time."""
        hour = time / 3600 % 24
        if time % 997 < 2:
            return scene.picture((time + 700) % scene.seconds)
        if not 5 < hour < 20:
            return cv2.convertScaleAbs(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2), alpha=0.7)
        return cv2.convertScaleAbs(picture, alpha=0.45 + 0.7 * np.sin(np.pi * (hour - 5) / 15))

    footage = clips.kept("day.mp4", lambda path: scene.film(path, 1, {"preset": "ultrafast", "crf": "30"}, weather))
    sitting = [end - start for doing, start, end in scene.acts() if doing == "sits"]
    row = table("A generated day at one frame a second", "", "Off-nest bouts", "Time on the nest", "Unknown")
    row("The script", len(sitting) - 1, f"{sum(sitting) / scene.seconds:.2%}", "")
    for seed in SEEDS:
        with TemporaryDirectory() as place:
            boxes, presence = lesson.write_labels(Path(place))
            model = wild.train(lesson.film(Path(place, "lesson.mp4")), boxes=boxes, presence=presence, seed=seed)
            events = wild.detect(footage, model, place, nest=scene.nest).outcomes[0].events
        on, unknown = (
            [event.end_s - event.start_s for event in events if event.kind == kind] for kind in ("on_nest", "unknown")
        )
        row(f"Seed {seed}", len(on) - 1, f"{sum(on) / scene.seconds:.2%}", f"{sum(unknown):.0f} s")


if __name__ == "__main__":
    for section in sys.argv[1:] or ("real", "day"):
        {"real": real, "day": day}[section]()
