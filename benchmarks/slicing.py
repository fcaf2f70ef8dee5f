"""How fast a coordinator moves footage: `python -m benchmarks.slicing`. The bucket needs SeaweedFS's `weed`.

Slices are asked for over HTTP by the daemon's own code, each for the first time, and checked against their hashes. The
coordinator, the store and that code share this machine. With a bucket, no original is in the coordinator's cache.
"""

import argparse
import hashlib
import itertools
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import psutil

import processes
from benchmarks import clips
from benchmarks.measuring import detect_seconds, machine, seconds, table
from lab import answer, claim_body
from storage.seaweed import seaweed, unused, variables
from wild_client.connection import PATIENT, Connection
from wild_kernels.runtime import available_cores
from wild_server.jobs.results import merge_videos
from wild_server.site import Site
from wild_server.storage.bucket import connect
from wild_shared.files import file_sha256
from wild_shared.model import Model
from wild_shared.protocol.jobs import Job, JobVideo, NewJob, NewVideo, Video
from wild_shared.protocol.work import Receipt, Reports, Work
from wild_shared.results.outputs import SCAN_FILE, render_results
from wild_shared.results.series import Series
from wild_shared.settings import Analysis
from wild_shared.video.index import index_video

AT_ONCE = 4
STORAGES = ("folder", "bucket", "bucket-no-links")


def each(work, items):
    """The seconds that it takes for all."""
    with ThreadPoolExecutor(AT_ONCE) as threads:
        return seconds(lambda: list(threads.map(work, items)))


def distinct_copies(video, count, folder):
    """They differ in the last bytes of the last packet, which nothing here decodes."""
    paths = [shutil.copyfile(video, folder / f"{number}.mp4") for number in range(count)]
    last = index_video(video).packets[-1]
    for number, path in enumerate(paths):
        with path.open("r+b") as file:
            file.seek(int(last["position"] + last["size"]) - 4)
            file.write(f"{number:04}".encode())
    os.sync()
    return paths


def keep(content, folder, bucket):
    """The least that storing takes: hashing, and a flushed write or a request to the store."""
    name = hashlib.sha256(content).hexdigest() + os.urandom(4).hex()
    if bucket:
        bucket.put(name, content)
    else:
        with (folder / name).open("wb") as file:
            file.write(content)
            os.fsync(file.fileno())


def processor_seconds(pid):
    """Of a process and all below it."""
    family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in family)


def measure(video, count, address):
    """Returns the frames, slicing's seconds on the clock and in the coordinator, and other steps' (taken, needed)."""
    for name in [name for name in processes.ENVIRONMENT if name.startswith(("WILD_S3", "WILD_STORAGE"))]:
        del processes.ENVIRONMENT[name]
    processes.ENVIRONMENT.update(variables(address) if address else {})
    bucket = address and connect(unused(address), address.endpoint)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = stack.enter_context(processes.Cluster(folder))
        lab, house = (
            stack.enter_context(closing(Connection(cluster.address, cluster.token(role, role))))
            for role in ("researcher", "house")
        )
        model = lab.upload("/files", clips.model())
        lab.call("PUT", f"/videos/{lab.upload('/files', clips.ten_seconds())}", Video)  # the parser has started
        paths = distinct_copies(video, count, folder)
        digests = {path: file_sha256(path) for path in paths}
        steps = [
            (
                each(lambda path: lab.upload("/files", path, digests[path]), paths),
                each(lambda path: keep(path.read_bytes(), folder, bucket), paths),
            ),
            (
                each(lambda path: lab.call("PUT", f"/videos/{digests[path]}", Video, timeout=PATIENT), paths),
                seconds(lambda: [keep(index_video(path).to_bytes(), folder, bucket) for path in paths]),
            ),
        ]
        videos = tuple(NewVideo(name=path.name, sha256=digest) for path, digest in digests.items())
        job = lab.call("POST", "/jobs", Job, NewJob(model=model, videos=videos))
        site = stack.enter_context(Site(cluster.data, storage=address))
        stack.enter_context(site.database.lock("merging"))  # so that the coordinator leaves it to be timed here
        for digest in digests.values():
            (cluster.data / "cache" / digest).unlink(missing_ok=True)
        before = processor_seconds(cluster.processes["server"].pid)
        slicing = slice_all(house, folder), processor_seconds(cluster.processes["server"].pid) - before
        ids = [video.id for video in lab.call("GET", f"/jobs/{job.id}/videos", list[JobVideo], limit=500)]
        merging = seconds(lambda: merge_videos(site, ids))
        lab.download(f"/jobs/{job.id}/videos/{ids[0]}/{SCAN_FILE}", folder / SCAN_FILE)
        series, network = Series.from_bytes((folder / SCAN_FILE).read_bytes()), Model.load(clips.model())

        def merge_alone(number):
            for content in render_results(str(number), series, network, Analysis(), chart=False)[1].values():
                keep(content, folder, bucket)

        return job.frames, slicing, [*steps, (merging, seconds(lambda: [merge_alone(video) for video in ids]))]


def slice_all(house, folder):
    """Claiming and answering are not timed. Each answer differs, as real ones do."""

    def fetch(assignment):
        target = folder / assignment.attempt
        house.download(f"/work/attempts/{assignment.attempt}/slice", target, by_link=True)
        target.unlink()

    spent, lengths = 0.0, itertools.count(1)
    while given := house.call("POST", "/work/claims", Work, claim_body(want=32)).assignments:
        spent += each(fetch, given)
        reports = tuple(answer(assignment, "x" * next(lengths)) for assignment in given)
        house.call("POST", "/work/reports", list[Receipt], Reports(reports=reports))
    return spent


def scan_rate():
    return 6000 / detect_seconds(clips.noisy(20), clips.model(), repeats=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--storage", choices=STORAGES, action="append", help="default: all")
    parser.add_argument("--size", type=int, choices=[1, 10], action="append", help="default: both")
    options = parser.parse_args()
    footage = [
        pair for size in options.size or [1, 10] for pair in ((clips.noisy(), 20 * size), (clips.noisy(20 * size), 1))
    ]
    print(machine())
    scanned, results = scan_rate(), []
    with ExitStack() as stack:
        server = None
        for storage in options.storage or STORAGES:
            if storage != "folder" and not server:
                server = stack.enter_context(seaweed(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
                connect(unused(server), server.endpoint).put("ready", bytes(1 << 20))
            for video, count in footage:
                address = None if storage == "folder" else unused(server)
                address = replace(address, public_endpoint=None) if storage == "bucket-no-links" else address
                results.append((storage, count, *measure(video, count, address)))
    scanned = max(scanned, scan_rate())
    print(f"This machine scans {scanned:.0f} frames a second.")
    columns = ("Sliced, frames a second", "Times the scan", "The coordinator alone", "Upload", "Indexing", "Merging")
    row = table("Slicing, and other steps' seconds (with those of the bare work)", "Storage", "Footage", *columns)
    for storage, count, frames, (clock, own), steps in results:
        ratios = (f"{frames / spent / scanned:.0f}" for spent in (clock, own / available_cores()))
        times = (f"{taken:.2f} ({needed:.2f})" for taken, needed in steps)
        row(storage, f"{count} x {frames // count:,} frames", f"{frames / clock:,.0f}", *ratios, *times)


if __name__ == "__main__":
    main()
