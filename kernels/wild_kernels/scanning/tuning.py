"""Choosing a device's mapping by a short trial, once for each driver and kernel source."""

import json
import time
from contextlib import suppress
from dataclasses import asdict

import numpy as np
import pyopencl as cl

from wild_kernels.devices import Device
from wild_kernels.programs import Session, source_text
from wild_kernels.runtime import cache_folder
from wild_kernels.scanning.batches import batched
from wild_kernels.scanning.grid import Grid
from wild_kernels.scanning.scanner import SOURCES, Mapping, Scanner
from wild_kernels.scanning.selftest import known_network, self_test
from wild_shared.errors import DeviceError
from wild_shared.files import sha256, write_file
from wild_shared.video.picture import Picture

_TRIAL_S = 20.0
"""No further candidate is started after this long."""


def candidates(device: Device) -> list[Mapping]:
    """The likeliest first. On a CPU they share one compiled program, as compiling takes longer than the trial."""
    if device.kind == "cpu":
        lanes = cpu_lanes(device)
        # 256-bit x86 has 16 vector registers; AVX-512 and Arm have 32.
        return [Mapping(lanes, 1, 1, strip, 12 if lanes == 8 else 24) for strip in (360, 180, 720)]
    shapes = [(1, 64, 8), (1, 128, 16), (1, 32, 4), (1, 256, 16), (4, 64, 4)]
    fitting = [shape for shape in shapes if shape[1] <= device.handle.max_work_group_size] or [(1, 1, 1)]
    return [Mapping(*shape, strip) for shape in fitting for strip in (120, 45)]


def cpu_lanes(device: Device) -> int:
    return min(max(1 << int(device.handle.native_vector_width_float).bit_length() - 1, 4), 16)


def open_scanner(device: Device) -> Scanner:
    """The device's fastest scanner, having just passed the self-test. Raises DeviceError or an OpenCL error."""
    session = Session(device)
    options = candidates(device)
    key = sha256(f"{device.fingerprint}{session.compute_units}{options}{source_text(SOURCES)}".encode())
    path = cache_folder() / "tuning" / f"{key}.json"
    try:
        mapping = Mapping(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        mapping = _trial(session, options)
        with suppress(OSError):
            write_file(path, json.dumps(asdict(mapping)).encode())
    scanner = Scanner(session, mapping)
    self_test(scanner)
    return scanner


def _trial(session: Session, options: list[Mapping]) -> Mapping:
    picture = Picture.from_rgb(np.random.default_rng(0).integers(0, 256, (240, 704, 3), np.uint8))
    batch = next(batched(((number, picture) for number in range(32)), Grid(704, 240, 15)))
    deadline = time.monotonic() + _TRIAL_S
    timings: dict[Mapping, float] = {}
    failure: Exception = DeviceError("no mapping fits")
    for mapping in options:
        scanner = Scanner(session, mapping)
        try:
            self_test(scanner)
            for _ in range(3):
                started = time.perf_counter()
                scanner.scores(known_network(), batch)
                timings[mapping] = min(timings.get(mapping, np.inf), time.perf_counter() - started)
        except (cl.Error, DeviceError) as error:
            failure = error
        if timings and time.monotonic() > deadline:
            break
    if not timings:
        raise failure
    # A later candidate must win by more than the noise of so short a trial.
    return next(mapping for mapping, seconds in timings.items() if seconds <= 1.05 * min(timings.values()))
