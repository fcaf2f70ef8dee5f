"""A track as a picture and as a video."""

import io
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from wild_kernels.tracking.motion import Motion
from wild_shared.records import Array
from wild_shared.results.smoothing import runs
from wild_shared.tracks import Track
from wild_shared.video.index import VideoIndex
from wild_shared.video.reader import read_pictures
from wild_shared.video.writer import video_writer

_YELLOW, _BLACK, _WHITE = (255, 214, 10), (0, 0, 0), (255, 255, 255)
_TRAIL = 50
"""Frames."""
_MOST_SEGMENTS = 20_000


def draw_trajectory(path: Path, index: VideoIndex, frame: int, motion: Motion) -> bytes:
    """A PNG: the path over the picture of `frame`, beside distance and speed against time."""
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    track, clock, (width, height) = motion.track, motion.clock, index.stream.size
    label = "Time (s)" if motion.speed_unit.endswith("/s") else "Frame"
    figure = Figure(figsize=(12, 5), layout="constrained")
    axes = figure.subplot_mosaic("pd;ps", width_ratios=[3, 2])
    for _, picture in read_pictures(path, index, [frame]):
        axes["p"].imshow(picture.rgb(), extent=(0, width, height, 0), alpha=0.65)
    step = len(clock) // _MOST_SEGMENTS + 1
    centres = track.centres[::step]
    line = LineCollection(list(np.stack([centres[:-1], centres[1:]], axis=1)), cmap="plasma", linewidth=2)
    line.set(array=clock[::step][1:], clim=(clock[0], max(clock[-1], clock[0] + 1e-3)), capstyle="round")
    axes["p"].add_collection(line, autolim=False)
    x, y, w, h = track.boxes[frame - track.frames[0]]
    axes["p"].add_patch(Rectangle((x, y), w, h, fill=False, edgecolor="white", linewidth=1.5))
    axes["p"].set(title=f"Trajectory, over frame {frame}", xlabel="x (px)", ylabel="y (px)")
    figure.colorbar(line, ax=axes["p"], label=label, shrink=0.7)

    edges = [clock[[max(start - 1, 0), min(stop, len(clock) - 1)]] for start, stop in runs(~track.found)]
    for key, values, name in (
        ("d", motion.distance, f"Distance ({motion.unit})"),
        ("s", motion.speed, f"Speed ({motion.speed_unit})"),
    ):
        chart = axes[key]
        chart.plot(clock, values, color="#00508c", linewidth=1.2)
        gaps = [(start, stop - start) for start, stop in edges]
        chart.broken_barh(gaps, (0, 1), transform=chart.get_xaxis_transform(), color="0.88", label="not seen")
        chart.set(ylabel=name, xmargin=0, ylim=(0, None))
        chart.spines[["top", "right"]].set_visible(False)
    axes["s"].set_xlabel(label)
    if edges:
        axes["d"].legend(loc="upper left", framealpha=1)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110)
    return content.getvalue()


def write_film(
    output: Path, path: Path, index: VideoIndex, track: Track, on_progress: Callable[[int], None] = lambda _: None
) -> None:
    """The tracked frames as H.264, with the box and the recent path drawn in."""
    size, centres, found, font = index.stream.size, track.centres, track.found, cv2.FontFace("sans")
    thickness, letters = max(min(size) // 240, 1), max(min(size) // 28, 11)
    first, seen_since = int(track.frames[0]), 0
    with video_writer(output, size, index.frame_count / index.times[-1]) as write:
        for number, picture in read_pictures(path, index, track.frames):
            rgb, row = picture.rgb(), number - first
            if found[row]:
                x, y, w, h = track.boxes[row]
                trail = centres[max(row - _TRAIL, seen_since) : row + 1]
                corners = np.array([(x, y), (x + w, y), (x + w, y + h), (x, y + h), (x, y)])
                _outlined(rgb, [corners, trail[~np.isnan(trail[:, 0])]], thickness)
            else:
                seen_since = row + 1
            text = f"{number}  {f'{track.confidence[row]:.2f}' if found[row] else 'lost'}"
            for colour, offset in ((_BLACK, 1), (_WHITE, 0)):
                cv2.putText(rgb, text, (letters // 2 + offset, letters * 4 // 3 + offset), colour, font, letters)
            write(rgb, float(index.times[number] - index.times[first]))
            on_progress(row + 1)


def _outlined(rgb: Array, lines: list[Array], thickness: int) -> None:
    points = [line.round().astype(np.int32) for line in lines]
    for colour, extra in ((_BLACK, 2), (_YELLOW, 0)):
        cv2.polylines(rgb, points, False, colour, thickness + extra, cv2.LINE_AA)
