"""Each feature through REST and in the browser, on a usual input and on ten times that, beside the same done locally.

python -m benchmarks.remote [--processor] [FEATURE...]

The coordinator, its house volunteer and Chromium share this machine. REST is timed from the first request until the
result is downloaded, and the browser from the click until the result shows. Footage is uploaded beforehand, and each
run has a copy of its own, so that nothing is answered from an earlier one. A ratio's floor is the local work plus what
the interface takes to do nothing: an empty request for each file or frame, and in the browser also one empty page
and the painting of each frame.
"""

import argparse
import csv
import heapq
import os
import sys
import time
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import wild
from benchmarks import clips
from benchmarks.measuring import machine, table
from benchmarks.researcher import POLL_MS, Bench, Way, measure, open_bench, processor_seconds
from benchmarks.slicing import keep
from browsing import drop
from wild.demo.scene import NestScene
from wild_server.review.bouts import Signed, doubt, lay_over
from wild_server.review.subjects import read_bouts
from wild_shared.protocol.review import Mark
from wild_shared.results.outputs import RECORD_FILE, SCAN_FILE
from wild_shared.results.series import Series
from wild_shared.season.placing import ReportOptions
from wild_shared.season.recordings import read_recording
from wild_shared.season.report import Report
from wild_shared.video.index import index_video
from wild_shared.video.reader import read_pictures

ZONE = "Europe/Oslo"


class Case(NamedTuple):
    size: str
    local: Way
    rest: Way | None
    browser: Way
    requests: int = 1
    paintings: int = 0


def upload(bench: Bench, times: int) -> Case:
    """Hashing, a flushed write and indexing. `benchmarks.slicing` has REST."""
    return _uploading(bench, f"{8 * times} files of 30 s", [clips.noisy()] * 8 * times)


def long_upload(bench: Bench, times: int) -> Case:
    """As for upload."""
    return _uploading(bench, f"one of {5 * times} min", [clips.noisy(10 * times)])


def _uploading(bench: Bench, size: str, videos: list[Path]) -> Case:
    def browser():
        paths = [*map(bench.copy, videos)]
        os.sync()
        bench.visit("/footage", "#drop")
        done = "() => /^[^.]+ in your library.$/.test(document.querySelector('#tally').textContent)"
        return lambda: (drop(bench.page, *paths), bench.page.wait_for_function(done, polling=POLL_MS))

    def local():
        for video in videos:
            keep(video.read_bytes(), bench.folder, None)
            keep(index_video(video).to_bytes(), bench.folder, None)

    return Case(size, lambda: local, None, browser, len(videos))


def training(bench: Bench, times: int) -> Case:
    """`wild.train`. The coordinator also returns eight heat maps."""
    video, folder = clips.noisy(times), bench.path()
    folder.mkdir()
    boxes, presence = NestScene([*clips.SCRIPT] * times, clips.PAPER_SIZE).write_labels(folder, boxes=10 * times)
    drawn, in_view = ([[*map(int, row)] for row in [*csv.reader(path.open())][1:]] for path in (boxes, presence))
    stretches = [(0, 300 * times - 1, False), *((start, end, True) for start, end in in_view)]
    drawing = {
        "boxes": [{"frame": frame, "box": box} for frame, *box in drawn],
        "stretches": [dict(zip(("start_frame", "end_frame", "present"), s, strict=True)) for s in stretches],
    }

    def rest():
        entry, _ = bench.shelve(video, **drawing)
        return lambda: bench.rest.ok("GET", f"{bench.finish('/trainings', videos=[entry])}/files/model.safetensors")

    def browser():
        bench.visit(f"/footage/{bench.shelve(video, **drawing)[0]}", "[data-frame]")
        return bench.clicking("#train", "#previews li")

    return Case(f"{10 * times} boxes", lambda: lambda: wild.train(video, boxes=boxes, presence=presence), rest, browser)


def scanning(bench: Bench, times: int) -> Case:
    """`wild.detect`."""
    video = clips.noisy(times)

    def scan(footage):
        job = bench.finish("/jobs", model=bench.model, videos=[footage])
        return bench.rest.ok("GET", f"{job}/videos/{bench.first_video(job)}/series.csv")

    def rest():
        _, footage = bench.shelve(video)
        return lambda: scan(footage)

    def browser():
        bench.visit(f"/scan?video={bench.shelve(video)[0]}", "[name=name][placeholder]")
        bench.page.select_option("[name=model]", bench.model)
        return bench.clicking("#job .primary", "h1 .badge.done")

    return Case(f"{300 * times:,} frames", _detecting(bench, video), rest, browser)


def heatmap(bench: Bench, times: int) -> Case:
    """`wild.detect` with `overlay`."""
    video, film = clips.repeated(clips.ten_seconds(), times), {"start_frame": 0, "end_frame": 100 * times - 1}
    scanned = wild.detect(video, clips.model(), bench.path(), progress=False).outcomes[0].folder

    def rest():
        order = {"kind": "render", "video": bench.shelve(video)[1], "model": bench.model, "film": film}
        return lambda: bench.rest.ok("GET", f"{bench.finish('/orders', **order)}/files/heatmap.mp4")

    def browser():
        footage = bench.shelve(video)[1] | {"scan": bench.rest.upload((scanned / SCAN_FILE).read_bytes())}
        number = bench.first_video(bench.finish("/scans", model=bench.model, videos=[footage]))
        bench.rest.ok("POST", f"/reviews/{number}/corrections", json={"marks": [film | {"behaviour": "on nest"}]})
        bench.visit(f"/results/{number}", "[data-frame]")
        return bench.clicking("#film", "dialog[open]")

    return Case(f"{100 * times:,} frames", _detecting(bench, video, overlay=True), rest, browser)


def _detecting(bench: Bench, video: Path, **options: bool) -> Way:
    return lambda: lambda: wild.detect(video, clips.model(), bench.path(), progress=False, **options)


def tracking(bench: Bench, times: int) -> Case:
    """`wild.track` with its picture and its motion table."""
    video = clips.repeated(clips.ten_seconds(), times)
    box = [*map(int, NestScene(clips.SCRIPT, clips.PAPER_SIZE).box(0))]

    def local():
        wild.track(video, box, bench.path(".csv"), picture=bench.path(".png"), motion=bench.path(), progress=False)

    def rest():
        order = {"kind": "track", "video": bench.shelve(video)[1], "settings": {"box": box}}
        return lambda: bench.rest.ok("GET", f"{bench.finish('/orders', **order)}/files/track.csv")

    def browser():
        bench.visit(f"/footage/{bench.shelve(video, boxes=[{'frame': 0, 'box': box}])[0]}", "[data-frame]")
        bench.page.check("#whole")
        return bench.clicking("#track", "#shapes .tracked")

    return Case(f"{100 * times:,} frames", lambda: local, rest, browser)


def report(bench: Bench, times: int) -> Case:
    """Reading the result folders and making the one table, as `wild.report` does."""
    folders, job = bench.season(100 * times)
    body = {"jobs": [int(job.rpartition("/")[2])], "zone": ZONE}

    def local():
        small = (
            (name, *((f / file).read_bytes() for file in (RECORD_FILE, "events.csv"))) for name, f in folders.items()
        )
        Report.of([read_recording(*files) for files in small], ReportOptions(zone=ZONE)).csv("bouts")

    def browser():
        bench.visit(job, "#zones option")
        bench.page.fill("[name=zone]", ZONE)
        return lambda: bench.download("#report button")

    def rest():
        bench.rest.ok("POST", "/reports", json=body)

    return Case(f"{len(folders):,} videos", lambda: local, lambda: rest, browser)


def review(bench: Bench, times: int) -> Case:
    """Opening a review: reading every video's bouts for the 50 most doubtful, and one video's series and frame."""
    folders, job = bench.season(100 * times)
    video, digest = (bench.rest.ok("GET", f"{job}/videos", params={"limit": 1})[0][key] for key in ("id", "sha256"))
    routes = (f"/reviews/{video}", f"/reviews/{video}/chart", f"{job}/queue", f"/videos/{digest}/frames/60")
    index = index_video(clips.noisy())

    def local():
        _most_doubtful(folders)
        Series.from_bytes((next(iter(folders.values())) / SCAN_FILE).read_bytes())
        _jpegs(clips.noisy(), index, [60])

    return Case(
        f"{len(folders):,} videos",
        lambda: local,
        lambda: lambda: [bench.rest.ok("GET", route) for route in routes],
        lambda: lambda: bench.visit(f"/results/{video}", "[data-frame]"),
    )


def correcting(bench: Bench, times: int) -> Case:
    """One flushed write, and the most doubtful bouts again. The videos are all one file, so each has the correction."""
    folders, job = bench.season(100 * times)
    video, mark = bench.first_video(job), {"start_frame": 0, "end_frame": 9, "behaviour": "feeding"}

    def rest():
        bench.rest.ok("POST", f"/reviews/{video}/corrections", json={"marks": [mark]})
        bench.rest.ok("GET", f"{job}/queue")

    def browser():
        rest()
        bench.visit(f"/results/{video}?frame=0", "[data-frame]")
        return bench.clicking("[value=flying]", "[value=flying][aria-pressed=true]")

    def local():
        keep(b"a correction", bench.folder, None)
        _most_doubtful(folders, Signed(Mark(**mark), "researcher"))

    return Case(f"{len(folders):,} videos", lambda: local, lambda: rest, browser, requests=2)


def _most_doubtful(folders: dict[str, Path], *marks: Signed) -> object:
    found = (read_bouts((folder / "events.csv").read_bytes(), region=False) for folder in folders.values())
    corrected = (lay_over(bouts, marks, None) if marks else bouts for bouts in found)
    return heapq.nsmallest(50, (bout for bouts in corrected for bout in bouts if not bout.reviewer), key=doubt)


def seeking(bench: Bench, times: int) -> Case:
    """Decoding up to each of ten frames, and a JPEG of it."""
    frames = np.linspace(7, 300 * times - 8, 10).astype(int).tolist()
    return _viewing(bench, f"10 of {300 * times:,} frames", clips.noisy(times), frames, around=1)


def stepping(bench: Bench, times: int) -> Case:
    """Decoding the frames once, and a JPEG of each."""
    return _viewing(bench, f"{48 * times} frames", clips.noisy(2), [*range(1, 48 * times + 1)], around=32)


_VIEW = """async ([frames, stepping]) => {
    const [picture, number, forward] = ["picture", "number", "forward"].map((id) => document.getElementById(id));
    for (const frame of frames) {
        const shown = new Promise((done) => new MutationObserver((_, watch) => done(watch.disconnect()))
            .observe(picture, { attributeFilter: ["data-frame"] }));
        if (stepping) forward.click();
        else Object.assign(number, { value: frame }).dispatchEvent(new Event("change"));
        await shown;
    }
}"""


def _viewing(bench: Bench, size: str, video: Path, frames: list[int], around: int) -> Case:
    index, runs = index_video(video), [frames] if around > 1 else [[frame] for frame in frames]

    def rest():
        route = f"/videos/{bench.shelve(video)[1]['sha256']}/frames"
        return lambda: [bench.rest.ok("GET", f"{route}/{frame}", params={"around": around}) for frame in frames]

    def browser():
        bench.visit(f"/footage/{bench.shelve(video)[0]}", "[data-frame]")
        return lambda: bench.page.evaluate(_VIEW, [frames, around > 1])

    return Case(
        size, lambda: lambda: [_jpegs(video, index, run) for run in runs], rest, browser, len(frames), len(frames)
    )


def _jpegs(video: Path, index, frames: list[int]) -> list[np.ndarray]:
    pictures = (picture.rgb()[..., ::-1] for _, picture in read_pictures(video, index, frames))
    return [cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1] for picture in pictures]


_PAINT = """async (addresses) => {
    for (const src of addresses) {
        const picture = Object.assign(new Image(), { src });
        await picture.decode();
        document.body.replaceChildren(picture);
    }
}"""


def idle_seconds(bench: Bench, clock: Callable[[], float]) -> tuple[float, float, float]:
    """Of an empty request, of an empty page, and of a bare page painting a JPEG that it already has."""
    jpegs = _jpegs(clips.noisy(), index_video(clips.noisy()), [*range(30)])

    def painting():
        bench.page.goto("about:blank")
        as_files = "jpegs => jpegs.map(jpeg => URL.createObjectURL(new Blob([Uint8Array.fromBase64(jpeg)])))"
        addresses = bench.page.evaluate(as_files, [b64encode(jpeg).decode() for jpeg in jpegs])
        return lambda: bench.page.evaluate(_PAINT, addresses)

    return (
        measure(lambda: lambda: [bench.rest.ok("GET", "/me") for _ in range(50)], clock) / 50,
        measure(lambda: lambda: bench.visit("/leaderboard", "#leaders"), clock),
        measure(painting, clock) / len(jpegs),
    )


FEATURES = (upload, long_upload, scanning, heatmap, training, tracking, report, review, correcting, seeking, stepping)


def main() -> None:
    features = {feature.__name__: feature for feature in FEATURES}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--processor", action="store_true", help="count processor time, for a busy machine")
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=", ".join(features))
    options = parser.parse_args()
    if unknown := set(options.features) - set(features):
        parser.error(f"no feature {unknown.pop()}; choose from {', '.join(features)}")
    names, clock = options.features or features, processor_seconds if options.processor else time.perf_counter
    print(machine())
    with open_bench() as bench:
        request, page, painting = idle_seconds(bench, clock)
        print(f"An empty request takes {request:.4f} s, an empty page {page:.3f} s and a painting {painting:.3f} s.")
        columns = ("Local", "REST", "Times the floor", "Browser", "Times the floor")
        row = table("Features, in seconds", "Feature", "Input", *columns)
        for name in names:
            for times in (1, 10):
                case = features[name](bench, times)
                cells = [f"{(local := measure(case.local, clock)):.2f}"]
                for way, least in ((case.rest, 0), (case.browser, page + case.paintings * painting)):
                    taken = way and measure(way, clock)
                    cells += (
                        [f"{taken:.2f}", f"{taken / (local + case.requests * request + least):.1f}"]
                        if way
                        else ["", ""]
                    )
                    bench.page.goto("about:blank")
                row(name, case.size, *cells)
    print("", *(f"- {name}, locally. {features[name].__doc__}" for name in names), sep="\n")


if __name__ == "__main__":
    main()
