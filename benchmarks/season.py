"""`python -m benchmarks.season`: how a report grows with a season, and what long 4K footage takes to scan."""

import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from benchmarks import clips
from benchmarks.measuring import machine, table
from benchmarks.scan import peak_megabytes
from cameras import write_4k
from wild_shared.files import write_file
from wild_shared.model import Model
from wild_shared.results.features import ARITHMETIC, FEATURES
from wild_shared.results.outputs import RECORD_FILE, render_results
from wild_shared.results.series import Scan, Series
from wild_shared.settings import Analysis, ScanSettings

SEASONS = ((10, 1000, 6), (10, 10_000, 6), (10, 1000, 60), (60, 40_000, 6))
"""Nests, files, and minutes in a file. The bird changes its mind every four minutes, on average."""


def run(*arguments: object) -> tuple[float, float]:
    """Seconds that a `wild` command takes, and the most megabytes that its processes hold together."""
    started = time.perf_counter()
    memory = peak_megabytes("-m", "wild", *arguments)
    return time.perf_counter() - started, memory


def write_season(folder: Path, model: Model, nests: int, files: int, minutes: int) -> None:
    """The two files that a report reads of each video, with one true record and random events."""
    dice, seconds = np.random.default_rng(0), minutes * 60
    features = np.zeros(seconds, FEATURES)
    features["decoded"], features["red"] = 1, dice.integers(0, 900_000, seconds)
    facts = {"footage": "", "clock": "", "network": model.network.digest, "settings": ScanSettings(), "fps": 1}
    shape = {"width": 704, "height": 480, "frame_count": seconds, "timed": True, "shortened": False}
    scan = Scan.model_validate(facts | shape | {"arithmetic": ARITHMETIC})
    series = Series(scan, np.arange(seconds), np.arange(seconds + 1.0), features)
    record = render_results("video", series, model, Analysis.of())[1][RECORD_FILE]
    for number in range(files):
        start = datetime(2026, 3, 20, tzinfo=UTC) + timedelta(minutes=minutes * (number // nests))
        edges = np.unique([0, *dice.integers(0, seconds, dice.poisson(minutes / 4)), seconds]).tolist()
        kinds = np.resize(dice.permutation(["present", "absent"]), len(edges))
        rows = (f"{k},{a},{b - 1},{a},{b},{b - a},0.9\n" for k, a, b in zip(kinds, edges, edges[1:], strict=False))
        own = folder / f"nest {number % nests}" / f"{start:%Y%m%dT%H%M%SZ}.mp4"
        write_file(own / "events.csv", ("header\n" + "".join(rows)).encode())
        write_file(own / RECORD_FILE, record.replace(b'"footage": ""', b'"footage": "%d"' % number))


def main() -> None:
    print(machine())
    model = Model.load(clips.model())
    row = table("wild report", "Nests", "Files", "Hours", "Seconds", "Memory, MB", "Page, MB")
    for nests, files, minutes in SEASONS:
        with TemporaryDirectory() as name:
            write_season(Path(name), model, nests, files, minutes)
            seconds, memory = run("report", name, "--zone", "Europe/Oslo")
            page = Path(name, "report.html").stat().st_size / 1e6
        row(nests, f"{files:,}", f"{files * minutes // 60:,}", f"{seconds:.1f}", f"{memory:.0f}", f"{page:.1f}")
    row = table("wild detect --fps 0.1 on 4K", "Minutes", "Seconds", "Memory, MB")
    for minutes in (5, 60):
        with TemporaryDirectory() as name:
            write_4k(video := Path(name, "4k.mp4"), minutes * 1500)
            seconds, memory = run("detect", video, "-m", clips.model(), "-o", Path(name, "out"), "--fps", 0.1)
        row(minutes, f"{seconds:.1f}", f"{memory:.0f}")


if __name__ == "__main__":
    main()
