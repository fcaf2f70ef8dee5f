"""Store a small sample of all that users keep, made by the installed version, in tests/released/VERSION.tar.xz.

Run it once for each release that changes a format. Every later version must open every sample whole.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

import wild
from wild.demo.scene import NestScene, Script

TARGET = Path(__file__).resolve().parents[1] / "tests" / "released" / wild.__version__
SCRIPT: Script = [("sits", 4), ("leaves", 1), ("away", 3), ("returns", 1), ("sits", 1)]
RECORDED = [
    *("/me", "/jobs", "/accounts", "/tokens", "/invitations", "/policy", "/log", "/library"),
    *("/jobs/1/videos", "/jobs/1/units", "/jobs/1/error-rates", "/reviews/1", "/jobs/2/units"),
]
DOWNLOADED = [f"/jobs/1/videos/1/{name}" for name in ("series.csv", "events.csv", "scan.safetensors", "record.json")]


def command(package: str, line: str) -> list[str]:
    return [sys.executable, "-m", package, *line.split()]


def run(package: str, line: str) -> str:
    return subprocess.run(command(package, line), check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@contextmanager
def running(package: str, line: str) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command(package, line), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def work_alone() -> None:
    scene = NestScene(SCRIPT, (240, 160), noise=0, calm=True)
    scene.film(Path("nest.mp4"), options={"crf": "30", "x264-params": "keyint=20"})
    scene.write_labels(Path())
    run("wild", "train nest.mp4 --boxes boxes.csv --presence presence.csv -o nest.model")
    run("wild", "detect nest.mp4 --model nest.model -o results")
    run("wild", "track nest.mp4 --box 90,70,50,40 -o track.csv")


def work_with_a_coordinator(api: httpx.Client) -> dict[str, Any]:
    def call(method: str, path: str, body: object = None) -> Any:
        return json.loads(api.request(method, path, json=body).raise_for_status().content or "null")

    def volunteer(name: str, role: str) -> str:
        return f"run --data ../{name} --token {run('wild_server', f'token {name} --role {role} --data lab')}"

    with running("wild_client", volunteer("bench", "house")):
        run("wild", "submit nest.mp4 --model nest.model --unit-frames 40 --wait -o ../fetched")
    run("wild", "submit nest.mp4 --model nest.model --unit-frames 40 --stride 12")
    with running("wild_client", volunteer("wren", "volunteer")):  # its answers then await a second
        while any(not unit["attempts"] or not unit["attempts"][0]["verdict"] for unit in call("GET", "/jobs/2/units")):
            time.sleep(0.2)
    call("POST", "/reviews/1/corrections", {"marks": [{"start_frame": 5, "end_frame": 14, "behaviour": "on nest"}]})
    call("POST", "/reviews/1/checks", {"frame": 60, "state": "off"})
    drawing = {"boxes": [{"frame": 3, "box": [90, 70, 50, 40]}], "nest": [80, 60, 70, 60]}
    call("PUT", "/library/1/drawing", {"revision": 0, "drawing": drawing})
    call("POST", "/invitations", {"note": "bird club", "uses": 20})
    call("PATCH", "/policy", {"monthly_gb": 500})
    downloads = {path: api.get(path).raise_for_status().headers["X-Content-SHA256"] for path in DOWNLOADED}
    return {"time": time.time(), "replies": {path: call("GET", path) for path in RECORDED}, "downloads": downloads}


def main() -> None:
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, "sample")).mkdir()
        with chdir(folder):
            work_alone()
            token = run("wild_server", "token keeper --role admin --data lab")
            with running("wild_server", "serve --data lab --port 0 --no-house") as server:
                assert server.stdout
                address = server.stdout.readline().split()[-1]
                os.environ.update(WILD_SERVER=address, WILD_TOKEN=token)
                headers = {"Authorization": f"Bearer {token}"}
                with httpx.Client(base_url=f"{address}/api/v1", headers=headers, trust_env=False) as api:
                    seen = work_with_a_coordinator(api)
            # Nothing in the sample says which machine made it.
            for account in seen["replies"]["/accounts"]:
                account["machines"] = [machine | {"name": "machine"} for machine in account["machines"]]
            with closing(sqlite3.connect("lab/wildgrid.db")) as db:
                db.executescript("UPDATE machines SET name = 'machine'; VACUUM")
            source = Path("results/nest.mp4/.source.json")
            source.write_text(source.read_text().replace(str(folder.resolve()), "/sample"))
            Path("seen.json").write_text(json.dumps(seen | {"token": token}, indent=1))
        print(shutil.make_archive(str(TARGET), "xztar", folder))


if __name__ == "__main__":
    main()
