"""The scan kernels against the plain reference, and against each other."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import reference
from footage import random_model, texture
from wild_kernels.programs import Session
from wild_kernels.scanning import selftest
from wild_kernels.scanning.batches import batched
from wild_kernels.scanning.grid import Grid
from wild_kernels.scanning.pixels import WHOLE, probabilities
from wild_kernels.scanning.scanner import Mapping, Scanner
from wild_kernels.scanning.tuning import candidates, open_scanner
from wild_shared.onnx_export import to_onnx
from wild_shared.video.picture import Picture, _yuv_colour

NETWORK = random_model().network
GPU_MAPPING = Mapping(lanes=1, group=64, tiles=8, strip=45)
scanner_of = cache(open_scanner)


def pictures(count, width, height, halved=False):
    for seed in range(count):
        rgb = texture(width, height, seed)
        planes = (rgb[..., 0], rgb[::2, ::2, 1], rgb[::2, ::2, 2])
        yield Picture(planes, _yuv_colour(1, False)) if halved else Picture.from_rgb(rgb)


def scores(scanner, network, shown, stride):
    height, width = shown[0].planes[0].shape
    return np.concatenate([scanner.scores(network, b) for b in batched(enumerate(shown), Grid(width, height, stride))])


def worst_error(scanner, network, shown, stride):
    got = probabilities(scores(scanner, network, shown, stride)[-1]) / WHOLE
    return np.abs(got - reference.window_probabilities(network, shown[-1].rgb(), stride)).max()


@given(st.integers(32, 140), st.integers(32, 140), st.integers(3, 40), st.integers(1, 19), st.booleans())
@example(32, 32, 15, 1, True)
@example(45, 41, 1, 2, True)
@example(701, 233, 15, 17, True)
@example(333, 479, 100, 1, False)
def test_scores_are_within_1e_4_of_a_float64_window_by_window_reference(device, width, height, stride, count, halved):
    assert worst_error(scanner_of(device), NETWORK, list(pictures(count, width, height, halved)), stride) < 1e-4


@pytest.mark.parametrize("level", [0, 128, 253])
def test_so_are_those_of_nearly_flat_pictures(device, level):
    rgb = (level + np.random.default_rng(0).integers(0, 3, (70, 90, 3))).astype(np.uint8)
    rgb[:, :40] = level
    assert worst_error(scanner_of(device), NETWORK, [Picture.from_rgb(rgb)], 5) < 1e-4


def test_a_wider_network_needs_no_new_code(engine):
    wide = random_model(widths=(8, 12, 11, 6)).network
    assert worst_error(scanner_of(engine.devices[0]), wide, list(pictures(2, 99, 77)), 11) < 1e-4


@given(st.integers(32, 400), st.integers(32, 120), st.integers(4, 33), st.integers(2, 20))
def test_two_runtimes_give_the_same_bits_and_a_frame_scores_alike_in_any_batch(
    two_devices, width, height, stride, count
):
    shown = list(pictures(count, width, height, halved=True))
    first, second = (scanner_of(device) for device in two_devices)
    together = scores(first, NETWORK, shown, stride)
    assert np.array_equal(together, scores(second, NETWORK, shown, stride))
    assert np.array_equal(together[-1:], scores(second, NETWORK, shown[-1:], stride))


@pytest.mark.parametrize("mapping", [GPU_MAPPING, Mapping(4, 32, 4, 120), Mapping(8, 1, 1, 60, 12)], ids=str)
def test_every_mapping_gives_the_known_answer(device, mapping):
    assert selftest.answer(Scanner(Session(device), mapping)) == selftest.ANSWER


def test_the_known_answer_is_that_of_the_reference(engine):
    scanner = Scanner(Session(engine.devices[0]), candidates(engine.devices[0])[0])
    assert worst_error(scanner, selftest.known_network(), list(pictures(1, 94, 76)), 15) < 1e-4
    assert selftest.answer(scanner) == selftest.ANSWER


UNDER_OCLGRIND = """
import hashlib, numpy as np
from wild_kernels.devices import list_devices
from wild_kernels.programs import Session
from wild_kernels.scanning import batches, grid, scanner, selftest
from wild_shared.video.picture import Picture
picture = Picture.from_rgb(np.random.default_rng(0).integers(0, 256, (47, 47, 3), np.uint8))
batch = next(batches.batched([(0, picture)], grid.Grid(47, 47, 15)))
device = list_devices()[0]
found = scanner.Scanner(Session(device), scanner.Mapping(1, 64, 8, 45)).scores(selftest.known_network(), batch)
print(device.platform, *found.ravel())
"""


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")
def test_the_gpu_mapping_has_no_races_or_stray_accesses_under_oclgrind(engine, tmp_path):
    # pyopencl's wheel brings its own loader, so Oclgrind is named as the only driver rather than preloaded.
    (library,) = Path(shutil.which("oclgrind")).parents[1].glob("lib*/**/liboclgrind-rt-icd.so")
    (tmp_path / "oclgrind.icd").write_text(str(library))
    settings = {
        "OCL_ICD_VENDORS": str(tmp_path),
        "OCL_ICD_FILENAMES": "",
        "WILD_SYSTEM_OPENCL": "1",
        "WILD_CACHE": str(tmp_path),
    }
    run = subprocess.run(
        [sys.executable, "-c", UNDER_OCLGRIND],
        env={**os.environ, **settings, "OCLGRIND_DATA_RACES": "1", "OCLGRIND_BUILD_OPTIONS": "-Drestrict="},
        capture_output=True,
        text=True,
    )
    picture = Picture.from_rgb(np.random.default_rng(0).integers(0, 256, (47, 47, 3), np.uint8))
    expected = scores(scanner_of(engine.devices[0]), selftest.known_network(), [picture], 15)
    assert run.stderr == ""
    assert run.stdout.split() == ["Oclgrind", *map(str, expected.ravel())]


def test_the_onnx_export_is_the_same_network():
    windows = np.array([texture(32, 32, seed).transpose(2, 0, 1) for seed in range(9)], np.float32)
    (got,) = onnxruntime.InferenceSession(to_onnx(NETWORK)).run(None, {"windows": windows})
    assert got == pytest.approx(reference.softmax(reference.outputs(NETWORK.weights, windows)), abs=1e-5)
