"""Each feature through REST and in the browser, on a usual input and on ten times that, beside the same done locally.

python -m benchmarks.remote [--processor] [FEATURE...]

The coordinator, its house volunteer and Chromium share this machine. REST is timed from the first request until the
result is downloaded, and the browser from the click until the result shows. Footage is uploaded beforehand, and each
run has a copy of its own, so that nothing is answered from an earlier one. A ratio's floor is the local work plus what
the interface takes to do nothing: an empty request for each file or frame, and in the browser also one empty page.
"""

import argparse
import csv
import heapq
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import wild
from benchmarks import clips
from benchmarks.measuring import machine, table
from benchmarks.slicing import keep
from browsing import chromium, drop, sign_in
from processes import Cluster
from served import Client
from wild.demo.scene import NestScene
from wild_server.review.bouts import doubt
from wild_server.review.subjects import read_bouts
from wild_shared.protocol.base import API
from wild_shared.results.outputs import RECORD_FILE, SCAN_FILE
from wild_shared.results.series import Series
from wild_shared.season.placing import ReportOptions
from wild_shared.season.recordings import read_recording
from wild_shared.season.report import Report
from wild_shared.video.index import index_video
from wild_shared.video.reader import read_pictures

Way = Callable[[], Callable[[], object]]
"""Prepares one run, and returns what is to be timed."""
ZONE, POLL_MS = "Europe/Oslo", 10


class Case(NamedTuple):
    size: str
    local: Way
    rest: Way | None
    browser: Way
    requests: int = 1


class Bench:
    """A researcher with a token and a browser."""

    def __init__(self, folder, address, rest, page):
        self.folder, self.address, self.rest, self.page = folder, address, rest, page
        self.model, self._numbers, self._seasons = rest.upload(clips.model().read_bytes()), count(), {}
        rest.ok("POST", "/library", json={"name": "model", "sha256": self.model, "shelf": "model"})

    def path(self, ending=""):
        return self.folder / f"{next(self._numbers)}{ending}"

    def copy(self, video):
        """An MP4 may end in a `free` box, which changes its hash and nothing else."""
        (path := self.path(".mp4")).write_bytes(video.read_bytes() + b"\0\0\0\x10free" + os.urandom(8))
        return path

    def shelve(self, video, **drawing):
        """The number of a new copy in the library, and that copy as a job names it."""
        footage = {"name": (path := self.copy(video)).name, "sha256": self.rest.upload(path.read_bytes())}
        entry = self.rest.ok("POST", "/library", json=footage)["id"]
        self.rest.ok("PUT", f"/library/{entry}/drawing", json={"revision": 0, "drawing": drawing})
        return entry, footage

    def finish(self, route, **body):
        """Make a job and wait for it. Returns its route."""
        job = self.rest.ok("POST", route, json=body)
        while job["state"] == "running":
            job = self.rest.ok("GET", f"/jobs/{job['id']}", params={"revision": job["revision"], "wait_s": 20})
        assert not job["failed"], job
        return f"/jobs/{job['id']}"

    def first_video(self, job):
        return self.rest.ok("GET", f"{job}/videos", params={"limit": 1})[0]["id"]

    def season(self, videos):
        """Results of so many videos: their folders here, and the route of a job that has them."""
        if videos not in self._seasons:
            _, footage = self.shelve(clips.noisy())
            scanned = wild.detect(clips.noisy(), clips.model(), self.path(), progress=False).outcomes[0].folder
            names = [f"nest {n % 10}/202605{1 + n // 240:02}_{n // 10 % 24:02}0000.mp4" for n in range(videos)]
            footage["scan"] = self.rest.upload((scanned / SCAN_FILE).read_bytes())
            job = self.finish("/scans", model=self.model, videos=[footage | {"name": name} for name in names])
            self._seasons[videos] = dict.fromkeys(names, scanned), job
        return self._seasons[videos]

    def visit(self, path, ready):
        self.page.goto(self.address + path)
        self.shows(ready)

    def shows(self, selector):
        """Playwright's own waits back off by up to half a second."""
        self.page.wait_for_function("selector => document.querySelector(selector)", arg=selector, polling=POLL_MS)

    def clicking(self, control, result):
        return lambda: (self.page.dispatch_event(control, "click"), self.shows(result))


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
        return lambda: _download(bench.page, "#report button")

    rest = lambda: lambda: bench.rest.ok("POST", "/reports", json=body)  # noqa: E731
    return Case(f"{len(folders):,} videos", lambda: local, rest, browser)


def _download(page, control: str) -> None:
    with page.expect_download() as download:
        page.dispatch_event(control, "click")
    download.value.path()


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
    """One flushed write, and the most doubtful bouts again."""
    folders, job = bench.season(100 * times)
    video = bench.first_video(job)

    def rest():
        mark = {"start_frame": 0, "end_frame": 9, "behaviour": "feeding"}
        bench.rest.ok("POST", f"/reviews/{video}/corrections", json={"marks": [mark]})
        bench.rest.ok("GET", f"{job}/queue")

    def browser():
        rest()
        bench.visit(f"/results/{video}?frame=0", "[data-frame]")
        return bench.clicking("[value=flying]", "[value=flying][aria-pressed=true]")

    local = lambda: (keep(b"a correction", bench.folder, None), _most_doubtful(folders))  # noqa: E731
    return Case(f"{len(folders):,} videos", lambda: local, lambda: rest, browser)


def _most_doubtful(folders: dict[str, Path]) -> object:
    bouts = (bout for f in folders.values() for bout in read_bouts((f / "events.csv").read_bytes(), region=False))
    return heapq.nsmallest(50, bouts, key=doubt)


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

    return Case(size, lambda: lambda: [_jpegs(video, index, run) for run in runs], rest, browser, len(frames))


def _jpegs(video: Path, index, frames: list[int]) -> object:
    return [cv2.imencode(".jpg", picture.rgb()[..., ::-1]) for _, picture in read_pictures(video, index, frames)]


def processor_seconds() -> float:
    """Of this process and all that it has started."""
    total = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def measure(way: Way, clock: Callable[[], float]) -> float:
    """The best run. Quick ones are repeated, and the first of them warms up."""
    runs: list[float] = []
    while not runs or (len(runs) < 3 and sum(runs) < 1) or (len(runs) < 2 and runs[0] < 3):
        work = way()
        started = clock()
        work()
        runs.append(clock() - started)
    return min(runs)


@contextmanager
def open_bench() -> Iterator[Bench]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        cluster = stack.enter_context(Cluster(folder, house=True))
        token = cluster.token("researcher", "researcher")
        headers = {"Authorization": f"Bearer {token}"}
        rest = stack.enter_context(
            Client(base_url=cluster.address + API, headers=headers, trust_env=False, timeout=300)
        )
        page = stack.enter_context(chromium()).new_page(bypass_csp=True)
        page.set_default_timeout(300_000)
        sign_in(page, cluster.address, token)
        yield Bench(folder, cluster.address, rest, page)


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
        request = measure(lambda: lambda: [bench.rest.ok("GET", "/me") for _ in range(50)], clock) / 50
        page = measure(lambda: lambda: bench.visit("/leaderboard", "#leaders"), clock)
        print(f"One request takes {request:.4f} s, and one empty page {page:.3f} s.")
        columns = ("Local", "REST", "Times the floor", "Browser", "Times the floor")
        row = table("Features, in seconds", "Feature", "Input", *columns)
        for name in names:
            for times in (1, 10):
                case = features[name](bench, times)
                cells = [f"{(local := measure(case.local, clock)):.2f}"]
                for way, least in ((case.rest, 0), (case.browser, page)):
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
