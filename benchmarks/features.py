"""Each feature from Python and from the command line, on a usual input and on ten times that, beside its floor.

python -m benchmarks.features [FEATURE...]

A floor is the work that the feature cannot do without, timed alone. Python is timed after one call to warm up. The
command's floor also includes starting Python with the libraries that the work needs, and for OpenCL a device.
"""

import csv
import io
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

import wild
from benchmarks import clips, measuring
from benchmarks.measuring import machine, seconds, table
from benchmarks.network import our_rate
from benchmarks.scan import PAPER_GRID, decoding_seconds, encoding_seconds, network
from benchmarks.season import write_season
from wild.demo.scene import NestScene
from wild.models.training import labelled_videos
from wild_kernels.engine import Engine
from wild_kernels.tracking.backbones import load_backbone
from wild_kernels.tracking.frames import Frame, from_box
from wild_kernels.tracking.methods import cores_for_the_backbone, start_tracker
from wild_kernels.training.course import Course, learn
from wild_kernels.training.material import read_scenes
from wild_shared.results.outputs import RECORD_FILE, SCAN_FILE
from wild_shared.track_settings import default_backbone
from wild_shared.video.index import index_video
from wild_shared.video.reader import read_pictures

TABLES = "import typer, numpy, pydantic.main"
VIDEO = f"{TABLES}, av, cv2"
OPENCL = f"{VIDEO}, wild_kernels.devices as d, pyopencl; pyopencl.Context([d.list_devices()[0].handle])"


@dataclass(frozen=True)
class Case:
    size: str
    call: Callable[[Path], object]
    """Given a new path to write to."""
    command: tuple[object, ...]
    """Without `-o`."""
    floor: Callable[[Path], float]
    """Seconds, given what `call` wrote."""
    start: str
    """Python that the command cannot do without."""


def training(folder: Path, times: int) -> Case:
    """Floor: the recipe alone, on frames that are already read."""
    video = clips.noisy(times)
    boxes, presence = NestScene([*clips.SCRIPT] * times, clips.PAPER_SIZE).write_labels(folder, boxes=10 * times)

    def floor(output: Path) -> float:
        labelled, scale = labelled_videos(video, boxes, presence), wild.Model.load(output).scale
        course = Course(labelled, read_scenes(labelled, scale), scale)
        with Engine() as engine:
            return seconds(lambda: learn(engine, course, lambda _: None))

    return Case(
        f"{10 * times} boxes",
        lambda output: wild.train(video, boxes=boxes, presence=presence, output=output),
        ("train", video, "--boxes", boxes, "--presence", presence),
        floor,
        OPENCL,
    )


def scanning(_: Path, times: int) -> Case:
    """Floor: decoding alone, plus the network alone."""
    video = clips.noisy(times)
    return _detecting(f"{300 * times:,} frames", video, lambda _: _scan_seconds(300 * times))


def pictures(folder: Path, times: int, enlarged: int = 4) -> Case:
    """Floor: decoding alone, the network alone, compressing the charts, and writing the same files."""
    with av.open(clips.noisy()) as container:
        frame = cv2.resize(next(container.decode(video=0)).to_ndarray(format="bgr24"), None, fx=enlarged, fy=enlarged)
    grain = np.random.default_rng(0).normal(0, 3, (*frame.shape[:2], 1)).repeat(3, 2)
    cv2.imwrite(str(first := folder / "0.jpg"), cv2.add(frame, grain, dtype=cv2.CV_8U), [cv2.IMWRITE_JPEG_QUALITY, 85])
    for number in range(1, count := 50 * times):
        os.link(first, folder / f"{number}.jpg")

    def floor(output: Path) -> float:
        chart = cv2.imread(str(output / "0.jpg/series.png"), cv2.IMREAD_UNCHANGED)

        def recode(_: int) -> None:
            cv2.imread(str(first))
            cv2.imencode(".png", chart)

        with ThreadPoolExecutor() as threads:
            coding = seconds(lambda: list(threads.map(recode, range(count))))
        return coding + count * _network_seconds() + _writing_seconds(output)

    scale = wild.Model.load(clips.model()).scale / enlarged
    return _detecting(f"{count} of {frame.shape[1]}x{frame.shape[0]}", folder, floor, scale=scale)


def small_pictures(folder: Path, times: int) -> Case:
    """Floor: as for pictures."""
    return pictures(folder, times, enlarged=1)


def heatmap(_: Path, times: int, option: str = "heatmap") -> Case:
    """Floor: as for scanning, plus encoding the film alone."""
    video = clips.noisy(times)

    def floor(output: Path) -> float:
        return _scan_seconds(300 * times) + times * encoding_seconds(output / video.name / "heatmap.mp4", 300)

    return _detecting(f"{300 * times:,} frames", video, floor, option)


def overlay(folder: Path, times: int) -> Case:
    """Floor: as for the heat map."""
    return heatmap(folder, times, "overlay")


def tracking(_: Path, times: int) -> Case:
    """Floor: the tracker alone, on frames that are already decoded."""
    video, count = clips.noisy(), 25 * times
    box = NestScene(clips.SCRIPT, clips.PAPER_SIZE).box(0)

    def floor(_: Path) -> float:
        backbone = load_backbone(default_backbone("default"))
        first, *rest = (Frame(picture) for _, picture in read_pictures(video, index_video(video), range(count)))
        with cores_for_the_backbone():
            return seconds(lambda: list(start_tracker("default", backbone, first, from_box(box)).follow(rest)))

    return Case(
        f"{count} frames",
        lambda output: wild.track(video, box, output, last=count - 1),
        ("track", video, "--box", ",".join(map(str, box)), "--last", count - 1),
        floor,
        f"{VIDEO}, onnxruntime",
    )


def report(folder: Path, times: int) -> Case:
    """Floor: parsing the inputs and writing the outputs with Python's own csv and json."""
    write_season(folder, wild.Model.load(clips.model()), 10, 1000 * times, 6)
    return Case(
        f"{1000 * times:,} videos",
        lambda output: wild.report(folder, output, zone="Europe/Oslo"),
        ("report", folder, "--zone", "Europe/Oslo"),
        lambda output: _converting_seconds(lambda: _below(folder, "events.csv", RECORD_FILE), output.iterdir()),
        f"{TABLES}, jinja2",
    )


def boris(folder: Path, times: int) -> Case:
    """Floor: as for the report."""
    write_season(folder, wild.Model.load(clips.model()), 10, 1000 * times, 6)
    return _exporting(f"{1000 * times:,} videos", "boris", folder, lambda: _below(folder, "events.csv"))


def megadetector(folder: Path, times: int) -> Case:
    """Floor: as for the report."""
    scanned = wild.detect(clips.noisy(), clips.model(), folder).outcomes[0].folder
    for number in range(1, 200 * times):
        (copy := folder / f"{number}.mp4").mkdir()
        for path in scanned.iterdir():
            os.link(path, copy / path.name)
    return _exporting(
        f"{200 * times:,} videos", "megadetector", folder, lambda: _below(folder, "events.csv", SCAN_FILE)
    )


def mot(folder: Path, times: int) -> Case:
    """Floor: as for the report."""
    count, track = 9000 * times, folder / "track.csv"
    values = np.random.default_rng(0).uniform(0.1, 1, (count, 6)) * [1, 500, 300, 90, 90, 1]
    wild.Track.of(np.arange(count), values).save(track)
    return _exporting(f"{count:,} frames", "mot", track, lambda: [track])


def coco(folder: Path, times: int) -> Case:
    """Floor: as for the report, plus indexing the video."""
    video, labels, frames = clips.noisy(4 * times), folder / "labels.json", range(1200 * times)
    content = {
        "images": [{"id": n, "file_name": f"frame_{n:06}.png", "width": 704, "height": 480} for n in frames],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": [n % 500, 200.5, 90, 70]} for n in frames],
        "categories": [{"id": 1, "name": "bird"}],
    }
    labels.write_text(json.dumps(content))
    return Case(
        f"{len(frames):,} boxes",
        lambda output: wild.import_labels("coco", labels, video, output),
        ("import", "coco", labels, video),
        lambda output: _converting_seconds(lambda: [labels], output.iterdir()) + seconds(lambda: index_video(video)),
        f"{TABLES}, av",
    )


def _detecting(size: str, path: Path, floor: Callable[[Path], float], *flags: str, **values: float) -> Case:
    options = [*(f"--{flag}" for flag in flags), *(f"--{name}={value}" for name, value in values.items())]
    return Case(
        size,
        lambda output: wild.detect(path, clips.model(), output, **dict.fromkeys(flags, True), **values),
        ("detect", path, "--model", clips.model(), *options),
        floor,
        OPENCL,
    )


def _exporting(size: str, format: str, path: Path, inputs: Callable[[], Iterable[Path]]) -> Case:
    return Case(
        size,
        lambda output: wild.export(format, path, output),
        ("export", format, path),
        lambda output: _converting_seconds(inputs, [output]),
        TABLES,
    )


@cache
def _network_seconds() -> float:
    with Engine() as engine:
        return 1 / our_rate(engine, network(), PAPER_GRID, 1)


@cache
def _scan_seconds(frames: int) -> float:
    return frames * (decoding_seconds(clips.noisy(4)) / 1200 + _network_seconds())


def _below(folder: Path, *names: str) -> list[str]:
    return [f"{parent}/{name}" for parent, _, files in os.walk(folder) for name in names if name in files]


def _converting_seconds(inputs: Callable[[], Iterable[Path | str]], outputs: Iterable[Path]) -> float:
    def parsed(path: Path | str) -> object:
        with open(path, "rb") as file:  # noqa: PTH123
            content = file.read()
        if content.startswith(b"{"):
            return json.loads(content)
        if str(path).endswith((".safetensors", ".html")):
            return content
        return [[*map(_number, row)] for row in csv.reader(content.decode().splitlines())]

    def write(content: object) -> None:
        if isinstance(content, list):
            csv.writer(io.StringIO()).writerows(content)
        elif isinstance(content, dict):
            json.dumps(content)

    written = [*map(parsed, outputs)]
    return seconds(lambda: ([parsed(path) is None for path in inputs()], [*map(write, written)]), 2)


def _number(cell: str) -> float | str:
    return float(cell) if cell.replace(".", "", 1).isdigit() else cell


def _writing_seconds(output: Path) -> float:
    files = {path.relative_to(output): path.read_bytes() for path in output.rglob("*") if path.is_file()}

    def write() -> None:
        for name, content in files.items():
            (output / "again" / name).parent.mkdir(parents=True, exist_ok=True)
            (output / "again" / name).write_bytes(content)

    return seconds(write)


@cache
def _start_seconds(code: str) -> float:
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}
    return seconds(lambda: subprocess.run([sys.executable, "-c", code], check=True, env=environment), 3)


def measure(case: Case, folder: Path, warm_up: bool) -> tuple[float, float, float]:
    """Seconds of the floor, the call and the command. Quick ones are repeated."""
    outputs = (folder / f"output {number}" for number in range(100))

    def best(work: Callable[[Path], object], more: bool = False) -> float:
        first = seconds(lambda: work(next(outputs)))
        return min(first, seconds(lambda: work(next(outputs)))) if more or first < 2 else first

    call = best(case.call, warm_up)
    return case.floor(folder / "output 0"), call, best(lambda output: measuring.wild(*case.command, "-o", output))


FEATURES = (
    training,
    scanning,
    pictures,
    small_pictures,
    heatmap,
    overlay,
    tracking,
    report,
    boris,
    megadetector,
    mot,
    coco,
)


def main() -> None:
    features = {feature.__name__: feature for feature in FEATURES}
    if unknown := set(sys.argv[1:]) - set(features):
        sys.exit(f"no feature {unknown.pop()}; choose from {', '.join(features)}")
    print(machine())
    columns = ("Floor", "Python", "Times the floor", "Start", "Command", "Times floor and start")
    row = table("Features, in seconds", "Feature", "Input", *columns)
    for name in sys.argv[1:] or features:
        for times in (1, 10):
            with TemporaryDirectory() as inputs, TemporaryDirectory() as outputs:
                case = features[name](Path(inputs), times)
                floor, call, command = measure(case, Path(outputs), warm_up=times == 1 and name != "training")
            start = _start_seconds(case.start)
            figures = (floor, call, call / floor, start, command, command / (floor + start))
            row(name, case.size, *(f"{figure:.2f}" for figure in figures))
    print("", *(f"- {name}. {features[name].__doc__}" for name in sys.argv[1:] or features), sep="\n")


if __name__ == "__main__":
    main()
