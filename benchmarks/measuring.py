"""Timing, and printing tables."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from wild_kernels.runtime import available_cores


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The best of some runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def rate(workers: Sequence[Callable[[], object]], duration: float) -> float:
    """Calls a second, with each worker called over and over on its own thread, after one call to warm up."""
    together = threading.Barrier(len(workers))

    def loop(work: Callable[[], object]) -> float:
        work()
        together.wait()
        calls, started = 0, time.perf_counter()
        while (passed := time.perf_counter() - started) < duration or not calls:
            work()
            calls += 1
        return calls / passed

    with ThreadPoolExecutor(len(workers)) as threads:
        return sum(threads.map(loop, workers))


def wild(*arguments: object) -> str:
    command = [sys.executable, "-m", "wild", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def detect_seconds(path: Path, model: Path, *options: object, repeats: int = 2) -> float:
    """The whole `wild detect` command, from the start of its process until its files are written."""
    with TemporaryDirectory() as folder:
        outputs = (Path(folder, str(number)) for number in range(repeats))
        return seconds(lambda: wild("detect", path, "--model", model, "-o", next(outputs), *options), repeats)


def table(title: str, *header: str) -> Callable[..., None]:
    """Print a Markdown table's heading, and return a function that prints a row."""

    def row(*cells: object) -> None:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    print(f"\n### {title}\n")
    row(*header)
    row(*["---"] * len(header))
    return row


def machine() -> str:
    load = f", load average {os.getloadavg()[0]:.1f} at the start" if hasattr(os, "getloadavg") else ""
    return f"{available_cores()} cores{load}"
