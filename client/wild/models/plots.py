"""The picture of an evaluation: scores, labels and decisions along each video."""

from pathlib import Path

import numpy as np

from wild.models.metrics import Scores, Truth
from wild_shared.files import replacing
from wild_shared.labels import PRESENT


def write_plot(path: Path, truths: list[Truth], scores: Scores) -> None:
    from matplotlib.figure import Figure

    shown = truths[:12]
    figure = Figure(figsize=(10, 1 + 2.2 * len(shown)), layout="constrained")
    for axes, truth in zip(figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True):
        times, decision = truth.times[:-1], truth.decision
        axes.plot(times, np.where(decision.known, truth.scores, np.nan), color="#20242a", linewidth=0.8, label="score")
        bands = [
            (truth.labels == PRESENT, 0, 1, "#cfe3f2", "labelled present"),
            (decision.present, 0, 0.05, "#0072b2", "found"),
            (~decision.known, 0, 0.05, "#828282", "unknown"),
            (truth.counted & ~truth.right, 0.95, 1, "#d55e00", "wrong"),
        ]
        for where, low, high, colour, label in bands:
            axes.fill_between(
                times,
                low,
                high,
                where=where,
                color=colour,
                step="post",
                transform=axes.get_xaxis_transform(),
                label=label,
            )
        axes.set(xlabel="Time (s)", ylabel="Log-odds", xlim=(0, truth.times[-1]))
        axes.set_title(truth.name, loc="left", parse_math=False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    if scores.balanced_accuracy is not None:
        figure.suptitle(f"Balanced frame accuracy {scores.balanced_accuracy:.3f}")
    with replacing(path) as draft:
        figure.savefig(draft, format="png", dpi=110)
