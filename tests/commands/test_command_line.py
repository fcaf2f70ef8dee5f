"""The `wild` command as a user runs it."""

import csv
import json
import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy

import wild as api
from footage import random_model, write_clip
from wild_kernels.runtime import driver_advice


def wild(*arguments, folder=None, **environment):
    command = [sys.executable, "-m", "wild", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)


def test_the_package_exports_what_the_manual_names():
    assert api.__all__ == [
        "Analysis",
        "Coordinator",
        "Model",
        "Track",
        "WildError",
        "__version__",
        "detect",
        "evaluate",
        "evaluate_tracker",
        "export",
        "import_labels",
        "report",
        "submit",
        "submit_track",
        "track",
        "train",
    ]
    assert all(getattr(api, name) for name in api.__all__)


def test_help_loads_no_heavy_library():
    loaded = wild("--help", PYTHONPROFILEIMPORTTIME="1").stderr.split()
    assert "typer" in loaded and not {"numpy", "av", "pyopencl", "pydantic", "httpx"} & set(loaded)


def test_devices_lists_a_usable_one():
    devices = json.loads(wild("devices", "--json").stdout)
    assert all({"id", "name", "platform", "usable"} <= set(device) for device in devices)
    assert any(device["usable"] for device in devices)


def test_train_evaluate_export_and_detect(lesson, tmp_path):
    video, boxes, presence = lesson
    commands = [
        ("train", video, "--boxes", boxes, "--epochs", 2, "-o", "nest.model"),
        ("evaluate", video, "--model", "nest.model", "--presence", presence, "-o", "judged"),
        ("model", "onnx", "nest.model", "-o", "nest.onnx"),
        ("model", "strip", "nest.model", "-o", "bare.model"),
        ("detect", video, "--model", "bare.model", "-o", "out", "--fps", 2, "--mask", "0,0,40,12"),
        ("model", "show", "bare.model"),
    ]
    runs = [wild(*command, folder=tmp_path) for command in commands]
    assert [run.returncode for run in runs] == [0] * 6, [run.stderr for run in runs]
    assert json.loads(runs[-1].stdout)["crops"] == 0
    assert json.loads((tmp_path / "judged/evaluation.json").read_text())["auc"] > 0.95
    assert (tmp_path / "judged/evaluation.png").read_bytes().startswith(b"\x89PNG")
    assert onnxruntime.InferenceSession(tmp_path / "nest.onnx").get_inputs()[0].shape == ["n", 3, 32, 32]
    assert (tmp_path / "out/lesson.mp4/series.csv").read_text().splitlines()[2].startswith("5,0.500,")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    write_clip(folder / "clip.mp4", count=5)
    random_model().save(folder / "good.model")
    (folder / "half.model").write_bytes((folder / "good.model").read_bytes()[:3000])
    safetensors.numpy.save_file({"weight": np.zeros(3)}, folder / "foreign.model")
    broken = random_model()
    broken.network.weights["conv2.bias"][0] = np.nan
    broken.save(folder / "nan.model")
    (folder / "boxes.csv").write_text("frame,x,y,w,h\n1,500,10,40,40\n")
    (folder / "no-drivers").mkdir()
    return folder


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("detect boxes.csv --model good.model -o out", "not a video or picture"),
        ("detect gone.mp4 --model good.model -o out", "does not exist"),
        ("detect clip.mp4 --model clip.mp4 -o out", "not a Wildgrid model"),
        ("detect clip.mp4 --model half.model -o out", "not a whole safetensors file"),
        ("detect clip.mp4 --model foreign.model -o out", "another program made it"),
        ("detect clip.mp4 --model nan.model -o out", "conv2.bias holds values that are not finite"),
        ("detect clip.mp4 --model good.model -o out --scale 0.1", "smaller than one 32x32 window"),
        ("detect clip.mp4 --model good.model -o out --mask 0,0,96,64", "masks cover every window"),
        ("detect clip.mp4 --model good.model -o out --nest 500,0,9,9", "outside the 96x64 picture"),
        ("detect clip.mp4 --model good.model -o out --device abacus", "there is no device 'abacus'"),
        ("detect clip.mp4 --model good.model -o .", "choose another -o folder"),
        ("train clip.mp4 --boxes boxes.csv -o good.model", "row 2: the box 500,10,40,40 is outside"),
        ("train clip.mp4 --boxes boxes.csv -o clip.mp4", "is one of the inputs"),
        ("train clip.mp4 --boxes boxes.csv -o no-drivers", "no-drivers is a folder"),
        ("model strip good.model -o good.model", "is one of the inputs"),
    ],
)
def test_bad_input_gets_one_line_with_cause_and_remedy_and_loses_nothing(desk, command, cause):
    before = {path: path.read_bytes() for path in desk.glob("*.*")}
    run = wild(*command.split(), folder=desk)
    (line,) = run.stderr.splitlines()
    assert run.returncode == 1 and cause in line and "; " in line
    assert before == {path: path.read_bytes() for path in desk.glob("*.*")}


def test_train_reads_paths_that_come_from_a_generator(desk):
    with pytest.raises(api.WildError, match="row 2: the box 500,10,40,40 is outside"):
        api.train(desk.glob("*.mp4"), boxes=desk.glob("*.csv"))


@pytest.mark.parametrize("option", ["--stride=0", "--mask=1,2,3", "--fps=nan"])
def test_bad_usage_exits_with_2(desk, option):
    assert wild("detect", "clip.mp4", "--model", "good.model", "-o", "out", option, folder=desk).returncode == 2


@pytest.mark.skipif(sys.platform != "linux", reason="hides drivers through the Linux loader")
def test_without_a_driver_the_message_says_what_to_install(desk):
    hidden = {"OCL_ICD_VENDORS": str(desk / "no-drivers"), "OCL_ICD_FILENAMES": "", "WILD_SYSTEM_OPENCL": "1"}
    run = wild("detect", "clip.mp4", "--model", "good.model", "-o", "out", folder=desk, **hidden)
    assert run.returncode == 1 and run.stderr.count("\n") == 1 and "PoCL (" in run.stderr
    assert wild("devices", "--json", **hidden).stdout == "[]\n"


@pytest.mark.parametrize(
    ("system", "named", "unnamed"),
    [
        (("linux", "x86_64", ["ubuntu", "debian"]), ["apt install pocl-opencl-icd", "`cpu` extra"], ["conda"]),
        (("linux", "aarch64", ["fedora"]), ["dnf install pocl"], ["apt", "`cpu` extra"]),
        (("linux", "x86_64", []), ["conda install"], ["apt"]),
        (("win32", "AMD64", []), ["driver", "`cpu` extra"], ["PoCL"]),
        (("darwin", "x86_64", []), ["macOS", "conda install"], ["`cpu` extra"]),
    ],
)
def test_the_advice_names_only_what_this_system_can_install(system, named, unnamed):
    advice = driver_advice(*system)
    assert [words for words in named + unnamed if words in advice] == named


def test_the_demo_finds_the_events_of_its_script(tmp_path):
    run = wild("demo", "--exit", "-o", tmp_path, WILD_ARCHIVES=str(tmp_path / "of a real deployment"))
    assert run.returncode == 0 and "Dashboard: http://127.0.0.1:" in run.stdout, run.stderr
    with (tmp_path / "results/nest.mp4/events.csv").open() as file:
        events = [(row["kind"], float(row["start_s"]), float(row["end_s"])) for row in csv.DictReader(file)]
    assert [times for kind, *times in events if kind == "on_nest"] == [
        pytest.approx(t, abs=0.6) for t in ([0, 28], [70.5, 90])
    ]
    assert any(kind == "peak" and 49 < start < end < 52 for kind, start, end in events)
