"""The known-answer test that a device passes before it is used: decoding, scaling, colour, network and features."""

import hashlib
from functools import cache
from importlib.resources import files
from math import prod

import numpy as np

from wild_kernels.scanning.scanner import Scanner
from wild_kernels.scanning.unit import scan_slice
from wild_shared.errors import DeviceError
from wild_shared.files import sha256
from wild_shared.model import TABLE_I, Network, weight_shapes
from wild_shared.settings import ScanSettings
from wild_shared.video.slices import Slice

CASES = (
    ("h264.slice", ScanSettings(stride=15)),
    ("mpeg4.slice", ScanSettings(stride=7, scale=0.45)),
    ("mjpeg.slice", ScanSettings(stride=32)),
)
"""Slices of a few generated frames, in the package's `known` folder."""
ANSWER = "a5c1b8407cf5c75e1c80b68fdfc9b7f8c22ce9865ad7d1929d4901fd8d9a5ab8"
"""Of ARITHMETIC version 1. A change that alters it must raise that version."""


@cache
def known_network() -> Network:
    """Weights from a hash, which unlike a random generator will never change."""
    count = sum(prod(shape) for shape in weight_shapes(TABLE_I).values())
    return Network.from_flat(TABLE_I, np.frombuffer(hashlib.shake_128(b"wildgrid").digest(count), np.int8) / 400)


def known_slice(name: str) -> Slice:
    return Slice.from_bytes((files("wild_kernels") / "known" / name).read_bytes())


def answer(scanner: Scanner) -> str:
    results = (
        scan_slice(
            known_slice(name), settings, lambda batches: ((b, scanner.scores(known_network(), b)) for b in batches)
        )
        for name, settings in CASES
    )
    return sha256(b"".join(result.to_bytes() for result in results))


def self_test(scanner: Scanner) -> None:
    if answer(scanner) != ANSWER:
        raise DeviceError("wrong answer in the self-test")
