"""From labelled scenes to a calibrated model: the one function behind `wild train` and a `train` unit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from wild_kernels.engine import Engine
from wild_kernels.programs import Session
from wild_kernels.training import paper
from wild_kernels.training import recipe as default
from wild_kernels.training.calibration import calibrate, frame_scores, with_doubt
from wild_kernels.training.material import MOST_PIXELS, LabelledVideo, Scene, remembered_scenes, unlabelled_scenes
from wild_kernels.training.vacancies import Seat, blind_videos, empty_scenes, erased_scenes, has_blind_spot
from wild_kernels.training.windows import clear_windows
from wild_shared.errors import LabelError
from wild_shared.model import LIKE_THE_BOXES, TABLE_I, Model, Network, Widths

_SCOUTING_ROUNDS = 4


@dataclass(eq=False)
class Course:
    """What to learn, and how. Raises LabelError unless there are examples both with and without the animal."""

    videos: list[LabelledVideo]
    scenes: list[Scene]
    """Those that the earlier model remembers are added."""
    scale: float
    earlier: Model | None = None
    recipe: Literal["default", "paper"] = "default"
    seed: int = 0
    epochs: int | None = None
    widths: Widths = TABLE_I

    def __post_init__(self) -> None:
        if self.earlier:
            self.scenes = self.scenes + remembered_scenes(self.earlier.memory)
        if not any(scene.boxes for scene in self.scenes):
            raise LabelError("no example shows the animal; draw a few boxes and give them with --boxes")
        if not any(clear_windows(scene)[::4, ::4].any() for scene in self.scenes):
            raise LabelError(
                "no example is free of the animal; mark some empty frames with --presence, or give --negatives"
            )


@dataclass(frozen=True)
class _Inferred:
    """Unlabelled frames of the videos whose labels never show the animal's place without it."""

    empty: list[Scene] = field(default_factory=list)
    unvacated: list[Scene] = field(default_factory=list)
    """The place does not look empty in these."""
    occupied: list[Scene] = field(default_factory=list)
    """Those of them that look like the boxes. They are learnt, but may barely show the animal, so do not calibrate."""


def learn(
    engine: Engine, course: Course, advance: Callable[[float], None], on_note: Callable[[str], None] = lambda _: None
) -> Model:
    """`advance` is told each further share of the work that is done, and `on_note` what was assumed."""
    earlier, scenes, rng = course.earlier, course.scenes, np.random.default_rng(course.seed)
    chosen = paper if course.recipe == "paper" else default
    network = earlier.network if earlier else chosen.initial_network(course.widths, rng)
    # Training is a long chain of small steps, which suits a CPU.
    session = Session(min(engine.devices, key=lambda device: device.kind != "cpu"))
    gauges, inferred = scenes, _Inferred()
    if course.recipe == "paper":
        model = Model(paper.fit(session, scenes, network, course.epochs or paper.EPOCHS, rng, advance), course.scale)
    else:
        inferred = _infer(engine, session, course, network, on_note)
        gauges = course.scenes + inferred.empty
        if has_blind_spot(gauges, earlier.calibration if earlier else None):
            gauges += _erased(blind_videos(gauges).values())
        scenes = gauges + inferred.occupied
        rounds = course.epochs or default.ROUNDS
        network, memory = default.fit(engine, session, scenes, network, rounds, rng, advance, bool(earlier))
        model = Model(network, course.scale, memory=memory)
    calibration = calibrate(engine, model, gauges, earlier.calibration if earlier else None)
    if inferred.unvacated:
        calibration = with_doubt(engine, model, calibration, inferred.empty, inferred.unvacated)
    trained_on = dict(earlier.trained_on) if earlier else {}
    for number, video in enumerate(course.videos):
        frames = {scene.frame for scene in scenes if scene.video == number and scene.frame is not None}
        trained_on[video.index.digest] = tuple(sorted(frames.union(trained_on.get(video.index.digest, ()))))
    lineage = (*earlier.lineage, earlier.network.digest) if earlier else ()
    return replace(model, calibration=calibration, lineage=lineage, trained_on=trained_on)


def _infer(
    engine: Engine, session: Session, course: Course, start: Network, on_note: Callable[[str], None]
) -> _Inferred:
    found, blind = _Inferred(), blind_videos(course.scenes)
    share = (MOST_PIXELS - sum(scene.rgb[..., 0].size for scene in course.scenes)) // max(len(blind), 1)
    changed = {}
    for number, boxed in blind.items():
        seat, unlabelled = Seat(boxed), unlabelled_scenes(course.videos, number, course.scale, share)
        if vacancies := seat.changed(unlabelled):
            changed[number] = seat, unlabelled, vacancies
    if not changed:
        return found
    rng, lessons = np.random.default_rng(course.seed), course.scenes + _erased(blind[number] for number in changed)
    scout, _ = default.fit(engine, session, lessons, start, _SCOUTING_ROUNDS, rng, lambda _: None, bool(course.earlier))
    # A model that has seen empty frames needs these only if it would take them for the animal.
    earlier = course.earlier.calibration if course.earlier else None
    known_below = earlier.threshold if earlier and not earlier.blind_spot else -np.inf
    for number, (seat, unlabelled, vacancies) in changed.items():
        video = course.videos[number]
        scores = dict(zip(unlabelled, frame_scores(engine, scout, unlabelled), strict=True))
        bar = LIKE_THE_BOXES * np.median(frame_scores(engine, scout, blind[number]))
        empty = empty_scenes(vacancies, np.array([scores[each.scene] < bar for each in vacancies]), video.index.times)
        if empty and np.median([scores[scene] for scene in empty]) > known_below:
            unvacated = seat.unvacated(unlabelled, empty)
            occupied = [replace(scene, present=True) for scene in unvacated if scores[scene] >= bar]
            found = _Inferred(found.empty + empty, found.unvacated + unvacated, found.occupied + occupied)
            on_note(
                f"every box is in one place, which looks empty in {len(empty)} unlabelled frames from {empty[0].frame} "
                f"to {empty[-1].frame} of {video.path.name} and occupied in {len(occupied)} others; they were learnt "
                "so, which --presence overrules"
            )
    return found


def _erased(videos: Iterable[list[Scene]]) -> list[Scene]:
    return [crop for boxed in videos for crop in erased_scenes(boxed)]
