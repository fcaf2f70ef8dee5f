"""A filmed season with a known script: three nests over the three days around the start of summer time in Oslo."""

import csv
from datetime import UTC, datetime, timedelta, timezone
from fractions import Fraction
from zoneinfo import ZoneInfo

import av
import numpy as np

from footage import NEST_SIZE
from wild.demo.scene import NestScene

OSLO = ZoneInfo("Europe/Oslo")
BEGINS = datetime(2026, 3, 27, 23, tzinfo=UTC)
"""Midnight in Oslo. The second day has 23 hours."""
DAY_EDGES = (0, 24 * 3600, 47 * 3600, 71 * 3600)
FRAME_S, FRAMES = 300, 71
"""A time-lapse camera: twelve such files cover the season."""
UNKNOWN, OFF, ON = -1, 0, 1
DEPLOYMENTS = """folder,nest,clock,camera_zone,correction_s,active_to,exclude,zone,notes
A,,,,,,2026-03-28 09:00 to 2026-03-28 10:30,Europe/Oslo,=1+1
B,Bjørk <b>,container,UTC+1,-200,,,Europe/Oslo,
C,,%d%m%y-%H%M%S,,,2026-03-30 12:00,,Europe/Oslo,raided
"""


def film_season(folder):
    """Writes `folder/footage` and `folder/deployments.csv`. Returns each nest's state in each second."""
    scenes = {ON: NestScene([("sits", 99)], NEST_SIZE, seed=2), OFF: NestScene([("away", 99)], NEST_SIZE, seed=2)}
    pictures = {state: [scene.picture(time / 10) for time in range(4)] for state, scene in scenes.items()}
    truths = {}
    for seed, nest in enumerate("ABC"):
        lengths = np.random.default_rng(seed).integers([6, 2], [30, 8], (80, 2)).ravel()
        script = np.repeat(np.resize([ON, OFF], len(lengths)), lengths)[: 12 * FRAMES]
        script[FRAMES - 1 :: FRAMES] = script[FRAMES - 2 :: FRAMES]  # so that a last frame may come early
        truths[nest] = truth = np.repeat(script, FRAME_S)
        for number, states in enumerate(script.reshape(12, FRAMES)):
            start, end = number * FRAMES * FRAME_S, (number + 1) * FRAMES * FRAME_S
            # Every other file stops four seconds early, as a recorder does that closes its file.
            early = 4 * (number % 2 == 0)
            path, tags = _name(folder / "footage" / nest, nest, number, BEGINS + timedelta(seconds=start))
            if (nest, number) == ("A", 7):
                truth[start - 4 : end] = UNKNOWN
                continue
            _film(path, [pictures[state][n % 4] for n, state in enumerate(states)], early, tags)
            if (nest, number) == ("B", 5):
                path.write_bytes(path.read_bytes()[:3000])
                truth[start - 4 : end] = UNKNOWN
            elif early and states[-1] != script[(number + 1) * FRAMES]:
                truth[end - 4 : end] = UNKNOWN
    truths["A"][9 * 3600 : 10 * 3600 + 1800] = UNKNOWN
    (folder / "deployments.csv").write_text(DEPLOYMENTS, encoding="utf-8")
    return {"A": truths["A"], "Bjørk <b>": truths["B"], "C": truths["C"][: 59 * 3600]}


def _name(folder, nest, number, start):
    folder.mkdir(parents=True, exist_ok=True)
    if nest == "B":  # Its clock stays on winter time, and is 200 s fast.
        shown = start.astimezone(timezone(timedelta(hours=1))) + timedelta(seconds=200)
        return folder / f"PICT{number:04}.MP4", {"creation_time": f"{shown:%Y-%m-%dT%H:%M:%S}Z"}
    return folder / start.astimezone(OSLO).strftime(
        "cam1_%Y%m%d_%H%M%S.mp4" if nest == "A" else "%d%m%y-%H%M%S.mkv"
    ), {}


def _film(path, pictures, early, tags):
    with av.open(path, "w") as out:
        out.metadata.update(tags)
        stream = out.add_stream("libx264", Fraction(1, FRAME_S), options={"preset": "ultrafast", "crf": "20"})
        stream.width, stream.height = NEST_SIZE
        stream.codec_context.time_base = stream.time_base = Fraction(1, 1)
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            # A file ends one usual step after its last frame.
            frame.pts, frame.time_base = number * FRAME_S - early * (number == len(pictures) - 1), Fraction(1, 1)
            out.mux(stream.encode(frame))
        out.mux(stream.encode(None))


def scripted_bouts(truth):
    """State, start and end in seconds."""
    edges = [0, *(np.flatnonzero(np.diff(truth)) + 1).tolist(), len(truth)]
    names = {UNKNOWN: "unknown", OFF: "off", ON: "on"}
    return [(names[truth[start]], start, end) for start, end in zip(edges, edges[1:], strict=False)]  # noqa: RUF007


def seconds(stamp):
    return (datetime.fromisoformat(stamp) - BEGINS).total_seconds()


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
