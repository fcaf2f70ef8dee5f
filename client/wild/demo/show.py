"""Running the demo: film, train, start a coordinator and two volunteers, submit, and compare with the script."""

import csv
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from wild.demo.scene import NestScene, Script
from wild.models.training import train
from wild.remote import submission
from wild.remote.coordinator import Coordinator
from wild_kernels.engine import Engine
from wild_shared.errors import ServerError

RATE = 10
LABELLED: Script = [("sits", 10), ("leaves", 1.5), ("away", 6), ("returns", 1.5), ("sits", 4)]
WATCHED: Script = [
    ("sits", 28),
    ("leaves", 1.5),
    ("away", 20),
    ("flies past", 1.5),
    ("away", 18),
    ("returns", 1.5),
    ("sits", 19.5),
]
_START_S = 60


def demo(folder: Path, *, stay: bool) -> None:
    """Leave the footage, model and results in `folder`. With `stay`, serve the dashboard until interrupted."""
    with Engine() as engine:
        _say(f"Computing on {', '.join(device.name for device in engine.devices)}")
    _say("Filming a generated nest")
    lesson, watched = NestScene(LABELLED, seed=1), NestScene(WATCHED, seed=2)
    options = {"preset": "veryfast", "g": "50"}
    labelled, footage = (
        lesson.film(folder / "labelled.mp4", RATE, options),
        watched.film(folder / "nest.mp4", RATE, options),
    )
    boxes, presence = lesson.write_labels(folder, RATE)
    with ExitStack() as stack:
        work = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        _say("Training on ten boxes")
        train(labelled, boxes=boxes, presence=presence, epochs=4, output=folder / "nest.model")

        _say("Starting a coordinator and two volunteers")
        data = ("--data", str(work / "coordinator"))
        server = stack.enter_context(
            _running(work / "server.log", {}, "wild_server", "serve", *data, "--port", "0", "--no-house")
        )
        address = _address(server, work / "server.log")
        for name in ("volunteer-1", "volunteer-2"):
            (work / name).mkdir()
            (work / name / "config.toml").write_text("on_battery = true\n")
            settings = {"WILD_SERVER": address, "WILD_TOKEN": _token(name, "volunteer", data)}
            stack.enter_context(
                _running(work / f"{name}.log", settings, "wild_client", "run", "--data", str(work / name))
            )

        _say("Scanning: both volunteers compute every unit, and must agree to the bit")
        token = _token("demo", "admin", data)
        results = folder / "results"
        done = submission.submit(
            footage, folder / "nest.model", results, server=address, token=token, unit_frames=150, nest=watched.nest
        )
        if done.failed:
            raise ServerError(f"the demo's job failed: {done.failed[0].error}")
        _compare(watched, results / footage.name / "events.csv")
        with Coordinator(address, token) as lab:
            print(f"\nChart:     {results / footage.name / 'series.png'}\nDashboard: {lab.dashboard()}", flush=True)
        if stay:
            print("Press Ctrl+C to stop.", flush=True)
            with suppress(KeyboardInterrupt):
                while server.poll() is None:
                    time.sleep(0.5)


def _say(step: str) -> None:
    print(f"{step} ...", flush=True)


def _environment() -> dict[str, str]:
    """The demo must never reach a real deployment's database, bucket or archives."""
    harmless = ("WILD_CACHE", "WILD_SYSTEM_OPENCL")
    return {name: value for name, value in os.environ.items() if name in harmless or not name.startswith("WILD_")}


@contextmanager
def _running(log: Path, settings: dict[str, str], *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    with (
        log.open("wb") as file,
        subprocess.Popen(
            [sys.executable, "-m", *arguments], env=_environment() | settings, stdout=file, stderr=file
        ) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()


def _address(server: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + _START_S
    while not (found := re.search(rb"(http://127\.0\.0\.1:\d+)\D", log.read_bytes())):
        if server.poll() is not None or time.monotonic() > deadline:
            raise ServerError(f"the coordinator did not start: {log.read_text(errors='replace')[-300:]}")
        time.sleep(0.05)
    return found[1].decode()


def _token(name: str, role: str, data: tuple[str, ...]) -> str:
    command = [sys.executable, "-m", "wild_server", "token", name, "--role", role, *data]
    return subprocess.run(command, env=_environment(), check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def _compare(scene: NestScene, events: Path) -> None:
    with events.open(encoding="utf-8") as file:
        found = [(row["kind"], float(row["start_s"]), float(row["end_s"])) for row in csv.DictReader(file)]
    print(f"\n{'The script':<32}What Wildgrid found")
    for doing, start, end in scene.acts():
        matching = [f"{kind} {a:.1f}-{b:.1f} s" for kind, a, b in found if start <= (a + b) / 2 < end]
        print(f"{f'{doing} {start:.1f}-{end:.1f} s':<32}{', '.join(matching)}")
