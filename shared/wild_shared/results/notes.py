"""What a researcher should know before trusting a video's events."""

import numpy as np

from wild_shared.model import Calibration
from wild_shared.records import Array
from wild_shared.results.presence import Decision
from wild_shared.results.series import Series
from wild_shared.results.smoothing import CLEAR
from wild_shared.settings import WINDOW

_MOST_DOUBTFUL = 0.2
"""The share of frames with weak or overruled evidence above which a model does not fit."""
_SUGGESTED = 3


def notes(series: Series, decision: Decision, calibration: Calibration) -> list[str]:
    found, count = [], len(series.frames)
    if missing := int((series.features["decoded"] == 0).sum()):
        found.append(f"{missing} of {count} frames could not be read or scanned, and are unknown")
    if series.scan.shortened:
        found.append("the file is cut short: it ends before the length that it declares")
    if not series.scan.timed:
        found.append("the file has no timestamps, so times are left empty; give its rate with --frame-rate")
    if decision.fitting_scale:
        effect = "the animal may be missed" if decision.known.any() else "every frame is unknown"
        cause = f"the model was trained on this view at another size, so {effect}"
        found.append(f"{cause}; scan such files with --scale {decision.fitting_scale:.3g}")
    if series.scan.settings.stride > WINDOW:
        found.append(f"a stride over {WINDOW} leaves gaps between the windows, in which an animal is missed")
    if decision.dim.any():
        share = f"{decision.dim.sum()} of {count} frames are too dark, hazy or covered to judge, and are unknown"
        found.append(f"{share}; if you can judge them, {_advice(series, decision.dim)}")
    if decision.strange.any():
        share = f"{decision.strange.sum()} of {count} frames show a view that the model does not know, and are unknown"
        found.append(f"{share}; unless the camera was knocked, {_advice(series, decision.strange)}")
    elif not decision.familiar:
        found.append(f"the model was not trained on this view; check the events, and {_advice(series, decision.known)}")
    if decision.unsure.any():
        share = f"{decision.unsure.sum()} of {count} frames may show the animal or its empty place, and are unknown"
        found.append(f"{share}, since no label showed that place empty; {_advice(series, decision.unsure)}")
    elif calibration.blind_spot and decision.present.any() and decision.present[decision.known].all():
        never = "the model has never seen the animal's place empty, and may take that place for the animal"
        found.append(f"{never}; mark an empty stretch with --presence and refine with `wild train --from`")
    agreeing = np.where(decision.present, decision.bouts.evidence, -decision.bouts.evidence)
    doubtful = decision.known & (agreeing < CLEAR // 2)
    if doubtful.sum() > _MOST_DOUBTFUL * decision.known.sum():
        share = f"it is unsure of {doubtful.sum() / decision.known.sum():.0%} of the frames"
        found.append(f"the model does not fit this video: {share}; {_advice(series, doubtful)}")
    return found


def _advice(series: Series, wanted: Array) -> str:
    frames = series.frames[wanted]
    spread = np.unique(frames[(2 * np.arange(_SUGGESTED) + 1) * len(frames) // (2 * _SUGGESTED)] if len(frames) else 0)
    return f"label frames {', '.join(map(str, spread))} and refine with `wild train --from`"
