"""Where a frame's score stops meaning "empty" and starts meaning "occupied", from the labelled frames."""

from collections import defaultdict

import numpy as np

from wild_kernels.engine import Engine
from wild_kernels.scanning.regions import supported
from wild_kernels.scanning.view import cell_detail, describe_view
from wild_kernels.training.material import Scene, score_scenes
from wild_kernels.training.vacancies import has_blind_spot
from wild_kernels.training.windows import clear_windows
from wild_shared.model import MOST_VIEWS, Calibration, Model, Network
from wild_shared.records import Array
from wild_shared.results.features import FEATURES
from wild_shared.results.visibility import clarity
from wild_shared.settings import DEFAULT_STRIDE

_SHARE_OF_GAP, _MOST_ABOVE_EMPTY = 0.35, 3.0
"""On other days an animal's score falls further than the ground's rises, so the threshold keeps near the ground."""
_USUAL_GAP = 20.0
"""A network that parts its examples by more has larger scores altogether, and larger noise in them."""
_VIEWS_OF_A_KIND = 3


def calibrate(engine: Engine, model: Model, scenes: list[Scene], earlier: Calibration | None) -> Calibration:
    """`earlier` is that of the model which this one refines; its views are kept."""
    occupied, empty = defaultdict(list), defaultdict(list)
    for scene, scores in zip(scenes, score_scenes(engine, model.network, scenes, DEFAULT_STRIDE), strict=True):
        backed = _backed(scores)
        if scene.present:
            occupied[scene.video].append(backed.max())
        # The ground around a boxed animal stands in for an empty frame, of which there may be none.
        if (clear := clear_windows(scene)[::DEFAULT_STRIDE, ::DEFAULT_STRIDE]).any():
            empty[scene.video].append(np.minimum(backed, scores)[clear].max() if scene.present else backed.max())
    low = float(np.median([np.quantile(scores, 0.95) for scores in empty.values()] or [-_MOST_ABOVE_EMPTY]))
    high = float(np.median([np.quantile(scores, 0.1) for scores in occupied.values()]))
    gap = high - low
    stretch = max(gap / _USUAL_GAP, 1)
    threshold = low + (min(_SHARE_OF_GAP * gap, _MOST_ABOVE_EMPTY * stretch) if gap > 0 else gap / 2)
    sides = [max(box.w, box.h) / model.scale for scene in scenes if scene.video is not None for box in scene.boxes]
    blind = has_blind_spot(scenes, earlier)
    typical = float(np.median([np.median(scores) for scores in occupied.values()])) if blind else high
    usual_size = earlier.animal_size if earlier else 64 / model.scale
    contrasts, clarities, views = _views(scenes)
    filmed = {max(scene.rgb.shape[:2]) for scene in scenes if scene.video is not None}
    if earlier and earlier.views:  # what it does not record of its footage stays unknown
        clarities, filmed = [*clarities, earlier.clarity], filmed.union(earlier.sides) if earlier.sides else set()
    return Calibration(
        threshold=round(threshold, 2),
        spread=round(float(np.clip(abs(gap) / 10, 0.1, 0.7 * stretch)), 2),
        typical=round(typical, 2),
        animal_size=round(float(np.median(sides)), 1) if sides else usual_size,
        contrast=round(min([*contrasts, *([earlier.contrast] if earlier else [])], default=1.0), 2),
        clarity=round(min(clarities, default=0), 4),
        sides=tuple(sorted(filmed))[:MOST_VIEWS],
        blind_spot=blind,
        views=(*(earlier.views if earlier else ()), *views)[-MOST_VIEWS:],
    )


def with_doubt(
    engine: Engine, model: Model, calibration: Calibration, empty: list[Scene], unvacated: list[Scene]
) -> Calibration:
    """Where the empty place was only inferred, a score that frames unlike it also get is no proof of absence."""
    ground, unlike = (frame_scores(engine, model.network, scenes) for scenes in (empty, unvacated))
    lowest = float(max(np.quantile(ground, 0.9), np.quantile(unlike, 0.02)))
    return calibration.model_copy(update={"doubt": round(max(calibration.threshold - lowest, 0), 2)})


def frame_scores(engine: Engine, network: Network, scenes: list[Scene]) -> Array:
    """Each scene's score, as a scan would give its strongest region."""
    return np.array([_backed(scores).max() for scores in score_scenes(engine, network, scenes, DEFAULT_STRIDE)])


def _backed(scores: Array) -> Array:
    return np.asarray(supported(scores[None], DEFAULT_STRIDE)[0] / 3)


def _views(scenes: list[Scene]) -> tuple[list[float], list[float], list[str]]:
    """Each video's contrast and clarity, and the layouts of a few of its occupied and empty frames."""
    kinds = defaultdict(list)
    for scene in scenes:
        if scene.levels is not None:
            kinds[scene.video, scene.present].append(scene.levels)
    contrasts, clarities, views = [], [], []
    for frames in kinds.values():
        levels, features = np.concatenate(frames), np.zeros(len(frames), FEATURES)
        describe_view(levels, features)
        contrasts.append(float(np.median(features["contrast"])) / 256)
        clarities.append(float(np.median(clarity(features))))
        step = -(-len(frames) // _VIEWS_OF_A_KIND)
        for layout, detail in zip(features["layout"][::step], np.abs(cell_detail(levels[::step])), strict=True):
            views.append((layout.tobytes() + np.packbits(detail > np.median(detail)).tobytes()).hex())
    return contrasts, clarities, views
