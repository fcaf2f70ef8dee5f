"""A researcher at a real coordinator, with a token and a browser, and the timing of what they do."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import wild
from benchmarks import clips
from browsing import chromium, sign_in
from processes import Cluster
from served import Client
from wild_shared.protocol.base import API
from wild_shared.results.outputs import SCAN_FILE

Way = Callable[[], Callable[[], object]]
"""Prepares one run, and returns what is to be timed."""
POLL_MS = 20


class Bench:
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

    def download(self, control):
        with self.page.expect_download() as download:
            self.page.dispatch_event(control, "click")
        download.value.path()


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
