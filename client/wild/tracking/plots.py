"""The precision and success plots of a tracker's evaluation."""

import io
from collections.abc import Mapping

from wild_kernels.tracking.scoring import DISTANCES, OVERLAPS, Curves


def draw_curves(title: str, curves: Mapping[str, Curves]) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.2), layout="constrained")
    figure.suptitle(title, parse_math=False)
    precision, success = figure.subplots(1, 2)
    for (method, each), style in zip(curves.items(), ("-", "--", "-.", ":"), strict=False):
        precision.plot(DISTANCES, each.precisions, style, label=f"{method} [{each.precision:.3f}]")
        success.plot(OVERLAPS, each.successes, style, label=f"{method} [{each.auc:.3f}]")
    precision.set(title="Precision plot [at 20 px]", xlabel="Location error threshold (px)", ylabel="Precision")
    success.set(title="Success plot [AUC]", xlabel="Overlap threshold", ylabel="Success rate")
    for chart, corner in ((precision, "lower right"), (success, "lower left")):
        chart.set(xmargin=0, ylim=(0, 1.02))
        chart.grid(color="0.9")
        chart.legend(loc=corner)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110)
    return content.getvalue()
