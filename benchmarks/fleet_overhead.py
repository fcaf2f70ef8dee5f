"""A coordinator with its house volunteer against `wild detect`: `python -m benchmarks.fleet_overhead`.

Each side is timed as a whole command, in turns, and its best run counts. Uploading and indexing are charged each time.
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from benchmarks import clips
from processes import Cluster, run, until


def timed(*arguments):
    started = time.perf_counter()
    done = run("wild", *arguments)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="*", metavar="VIDEO", help="default: generated 704x480 clips")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Cluster(folder := Path(name), house=True) as cluster:
        until(lambda: "Idle" in cluster.output("server"))
        for video in options.videos or [clips.ten_seconds(), *map(clips.noisy, (1, 4, 20))]:
            local, remote, job = [], [], [video, "--model", clips.model(), "-o"]
            for _ in range(options.runs):
                local.append(timed("detect", *job, folder / "local"))
                remote.append(timed("submit", "--wait", *job, folder / "remote", *cluster.access()))
                one, other = ((folder / side / video.name / "series.csv").read_bytes() for side in ("local", "remote"))
                assert one == other
                with cluster.coordinator() as lab:
                    lab.delete(lab.jobs()[0].id)
                for side in ("local", "remote"):
                    shutil.rmtree(folder / side)
            frames = one.count(b"\n") - 1
            print(
                f"{video.name}, {frames:,} frames: detect {frames / min(local):.0f} a second,"
                f" submit {frames / min(remote):.0f} ({min(local) / min(remote):.0%})"
            )


if __name__ == "__main__":
    main()
