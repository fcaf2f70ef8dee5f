"""Scanning speed beside ONNX Runtime, OpenVINO and PyTorch, and through each way of asking for a scan.

python -m benchmarks.scan [SECTION...]
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
import psutil

from benchmarks import clips
from benchmarks.measuring import detect_seconds, machine, seconds, table, wild
from benchmarks.network import our_rate, peak, peer_rate, plain_multiply_adds
from benchmarks.peers import Arrangement, arrangements, frame_runner
from wild.cluster import node
from wild_kernels.engine import Engine
from wild_kernels.runtime import available_cores
from wild_kernels.scanning.grid import Grid
from wild_shared.model import Model, Network
from wild_shared.results.features import FEATURES, ScanResult
from wild_shared.video.decoding import decode_slice
from wild_shared.video.index import index_video
from wild_shared.video.slices import Slice, cut_slice
from wild_shared.video.spans import plan_spans
from wild_shared.video.writer import video_writer

PAPER_GRID = Grid(*clips.PAPER_SIZE, 15)
REPEATS = 40
FRAMES = 300 * REPEATS


@cache
def network() -> Network:
    return Model.load(clips.model()).network


@cache
def best_arrangements() -> dict[Arrangement, float]:
    """Frames a second of each framework's best arrangement, with and without sharing; fastest first."""
    rates = {how: peer_rate(how, network(), PAPER_GRID, 0.15) for how in arrangements()}
    best = {}
    for kind in {(how.framework, how.shared) for how in rates}:
        finalists = sorted((how for how in rates if (how.framework, how.shared) == kind), key=rates.get)[-3:]
        speed, how = max(
            ((peer_rate(how, network(), PAPER_GRID, 0.5), how) for how in finalists), key=lambda pair: pair[0]
        )
        best[how] = speed
    return dict(sorted(best.items(), key=lambda pair: -pair[1]))


def peers() -> None:
    with Engine() as engine:
        ours, limit = our_rate(engine, network(), PAPER_GRID, 2), sum(map(peak, engine.devices))
        names = ", ".join(f"{device.name} ({device.platform})" for device in engine.devices)
    print(f"\nDevices: {names}; peak {limit / 1e9:.0f} G multiply-adds a second.")
    work = plain_multiply_adds(network(), PAPER_GRID)
    row = table(
        "The network alone, 704x480, stride 15", "", "Best arrangement", "ms a frame", "Share of peak", "Wildgrid is"
    )
    row("Wildgrid", "", f"{1000 / ours:.2f}", f"{work * ours / limit:.0%}", "")
    for how, speed in best_arrangements().items():
        name = f"{how.framework}, {'first layer shared' if how.shared else 'window by window'}"
        row(name, how, f"{1000 / speed:.2f}", f"{work * speed / limit:.0%}", f"{ours / speed:.1f}x")


def peer_with_decoding(how: Arrangement, clip: Path, frames: int = 600) -> float:
    """Frames a second, with a decoder for each frame in hand."""
    runners = [frame_runner(how, network(), PAPER_GRID) for _ in range(available_cores() // how.threads)]

    def watch(run) -> None:
        with av.open(clip) as container:
            container.streams.video[0].thread_count = how.threads
            container.streams.video[0].thread_type = "AUTO"
            for _ in islice(container.decode(video=0), frames):
                run()

    with ThreadPoolExecutor(len(runners)) as threads:
        return frames * len(runners) / seconds(lambda: list(threads.map(watch, runners)))


def decoding_seconds(clip: Path, fps: float | None = None) -> float:
    """Decoding alone, of only the packets that the chosen frames need, with a decoder on each core."""
    index = index_video(clip)
    frames = index.select(fps)
    spans = plan_spans(index, frames, max_frames=-(-index.frame_count // (2 * available_cores())))
    pieces = [cut_slice(clip, index, span, frames) for span in spans]
    with ThreadPoolExecutor(available_cores()) as threads:
        return seconds(lambda: list(threads.map(lambda piece: sum(1 for _ in decode_slice(piece)), pieces)), 2)


def detect() -> None:
    title = f"`wild detect` on {FRAMES:,} frames of 704x480 H.264 at stride 15, in ms a frame"
    row = table(title, "Footage", "Decoding alone", "Wildgrid", "Best peer", "Wildgrid is")
    for name, clip in (("noisy", clips.noisy(REPEATS)), ("still", clips.still(REPEATS))):
        ours = FRAMES / detect_seconds(clip, clips.model())
        speed, how = max(
            ((peer_with_decoding(how, clip), how) for how in list(best_arrangements())[:3]), key=lambda pair: pair[0]
        )
        decoding = 1000 * decoding_seconds(clips.repeated(clip.with_name(f"{name}.mp4"), 4)) / 1200
        row(
            name,
            f"{decoding:.2f}",
            f"{1000 / ours:.2f}",
            f"{1000 / speed:.2f} ({how.framework})",
            f"{ours / speed:.1f}x",
        )


def cluster() -> None:
    from distributed import LocalCluster

    frames, title = FRAMES // 2, "`wild detect --scheduler` on this machine's own cores, in frames a second"
    row = table(title, "Footage", "Local", "Through Dask", "Share")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=available_cores(), threads_per_worker=1, **loopback) as dask, clips_folder(60) as many:
        remote, long = ("--scheduler", dask.scheduler_address), clips.noisy(REPEATS // 2)
        detect_seconds(clips.noisy(4), clips.model(), *remote, repeats=1)  # starts the workers' engines
        for name, path, options in (
            (f"one file of {frames:,} frames", long, ()),
            ("60 ten-second clips", many, ()),
            ("the file, with `--heatmap`", long, ("--heatmap",)),
        ):
            there, here = (
                frames / detect_seconds(path, clips.model(), *options, *to, repeats=1) for to in (remote, ())
            )
            row(name, f"{here:.0f}", f"{there:.0f}", f"{there / here:.0%}")
        with dask.get_client() as client:
            client.run(answer_at_once)
        most = 2 * FRAMES / detect_seconds(clips.noisy(2 * REPEATS), clips.model(), *remote)
        row(f"{2 * FRAMES:,} frames, to workers that answer without scanning", "", f"{most:.0f}", "")


def answer_at_once() -> None:
    """On a Dask worker: leave only the cost of cutting, sending and merging."""

    def scan_unit(order: dict) -> tuple:
        features = np.zeros(len(Slice.from_bytes(order["slice"]).wanted), FEATURES)
        features["decoded"] = 1
        return "scanned", ScanResult(features, bytes(32)).to_bytes(), []

    node.scan_unit = scan_unit


@contextmanager
def clips_folder(count: int) -> Iterator[Path]:
    with TemporaryDirectory(dir=clips.ten_seconds().parent) as place:
        for number in range(count):
            os.link(clips.ten_seconds(), Path(place, f"{number:04}.mp4"))
        yield Path(place)


def sizes() -> None:
    strides = (3, 8, 15, 16, 32)
    best = list(best_arrangements())
    row = table(
        "The network alone: times the best peer's speed", "Picture", *(f"Stride {stride}" for stride in strides)
    )
    with Engine() as engine:
        for size in ((320, 240), clips.PAPER_SIZE, (1920, 1080), (3840, 2160)):
            cells = []
            for stride in strides:
                grid = Grid(*size, stride)
                rivals = [how for how in best if how.shared][:2] + [how for how in best if not how.shared][
                    : 2 * (stride > 8)
                ]
                rivals = {replace(how, band=band) for how in rivals for band in (60, how.band)[: 1 + how.shared]}
                theirs = max(peer_rate(how, network(), grid, 0.3) for how in rivals)
                cells.append(f"{our_rate(engine, network(), grid, 0.7) / theirs:.1f}x")
            row("x".join(map(str, size)), *cells)


def sampling() -> None:
    row = table("`wild detect` beside decoding the frames that it needs", "Case", "Decoding alone", "Wildgrid", "Ratio")
    cases = [
        ("1080p, `--scale 0.25`", clips.large((1920, 1080), 10, 12), ("--scale", 0.25), None),
        ("4K, `--scale 0.125`", clips.large((3840, 2160), 4, 8), ("--scale", 0.125), None),
        ("1080p, `--scale 0.25 --fps 1`", clips.large((1920, 1080), 10, 48), ("--scale", 0.25, "--fps", 1), 1),
        ("704x480, `--fps 1`", clips.noisy(2 * REPEATS), ("--fps", 1), 1),
    ]
    for name, clip, options, fps in cases:
        alone, ours = decoding_seconds(clip, fps), detect_seconds(clip, clips.model(), *options)
        row(name, f"{alone:.1f} s", f"{ours:.1f} s", f"{ours / alone:.2f}")


def folder() -> None:
    with clips_folder(1000) as place:
        many = 100_000 / detect_seconds(place, clips.model(), repeats=1)
    one = FRAMES / detect_seconds(clips.repeated(clips.ten_seconds(), FRAMES // 100), clips.model())
    row = table("1,000 ten-second clips, in frames a second", "The folder", "One long file of the same", "Share")
    row(f"{many:.0f}", f"{one:.0f}", f"{many / one:.0%}")


def encoding_seconds(film: Path, frames: int) -> float:
    """Encoding the first frames of a heat map again."""
    with av.open(film) as container:
        pictures = [frame.to_ndarray() for frame in islice(container.decode(video=0), frames)]

    def encode() -> None:
        with video_writer(film.with_name("again.mp4"), clips.PAPER_SIZE, 10) as write:
            for number, picture in enumerate(pictures):
                write(picture, number / 10)

    return seconds(encode, 2)


def heatmap() -> None:
    clip = clips.noisy(10)
    plain, painted = detect_seconds(clip, clips.model()), detect_seconds(clip, clips.model(), "--heatmap")
    with TemporaryDirectory() as place:
        wild("detect", clips.noisy(), "--model", clips.model(), "-o", place, "--heatmap")
        encoding = 10 * encoding_seconds(Path(place, "noisy.mp4", "heatmap.mp4"), 300)
    row = table("`--heatmap` on 3,000 frames", "Scanning", "Encoding alone", "With `--heatmap`", "Ratio to their sum")
    row(f"{plain:.1f} s", f"{encoding:.1f} s", f"{painted:.1f} s", f"{painted / (plain + encoding):.2f}")


def start() -> None:
    with TemporaryDirectory() as place:
        cv2.imwrite(str(picture := Path(place, "one.png")), np.zeros((480, 704, 3), np.uint8))
        first = detect_seconds(picture, clips.model(), repeats=5)
    row = table("Starting, with kernels cached", "`wild --help`", "`wild detect` on one picture, to its last file")
    row(f"{seconds(lambda: wild('--help'), 5):.2f} s", f"{first:.2f} s")


def peak_megabytes(*command: object) -> float:
    """Resident memory of a command and its children, sampled."""
    with subprocess.Popen(
        [sys.executable, *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        process, most = psutil.Process(child.pid), 0
        while child.poll() is None:
            with suppress(psutil.Error):
                most = max(most, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.02)
    assert child.returncode == 0, command
    return most / 1e6


def memory() -> None:
    runtime = "import time, wild_kernels, pyopencl; pyopencl.create_some_context(False); time.sleep(0.3)"
    cells = [peak_megabytes("-c", runtime)]
    for repeats in (1, 10):
        with TemporaryDirectory() as place:
            clip = clips.large((1920, 1080), 10, repeats)
            cells.append(peak_megabytes("-m", "wild", "detect", clip, "--model", clips.model(), "-o", place))
    row = table(
        "Peak memory at 1080p, full scale", "Python with the OpenCL runtimes alone", "300 frames", "3,000 frames"
    )
    row(*(f"{cell:.0f} MB" for cell in cells))


SECTIONS = {
    section.__name__: section for section in (peers, detect, cluster, sizes, sampling, folder, heatmap, start, memory)
}


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"no section {unknown.pop()}; choose from {', '.join(SECTIONS)}")
    print(machine())
    for name in sys.argv[1:] or SECTIONS:
        SECTIONS[name]()


if __name__ == "__main__":
    main()
