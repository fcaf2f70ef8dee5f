import os
import subprocess
import sys

import psutil

import wild
from crashes import POISONED_WIDTH, poisoned_path
from footage import random_model, write_clip
from processes import command, until
from seasons import read_rows

SCRIPT = """
import wild
print("script ran")
for outcome in wild.detect("in", "model", "out").outcomes:
    print(outcome.name, outcome.scanned, "crash" in (outcome.error or ""), bool(outcome.events))
"""


def test_files_that_crash_the_decoder_stop_neither_the_batch_nor_an_unguarded_script(tmp_path):
    for seed, name in enumerate(["a", "b fatal", "d", "e", "f", "g odd"]):
        write_clip(tmp_path / "in" / f"{name}.mp4", count=20, seed=seed)
    write_clip(tmp_path / "in" / "c.mp4", count=50, size=(POISONED_WIDTH, 64))
    random_model().save(tmp_path / "model")
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": poisoned_path(tmp_path)}
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert done.stdout.splitlines() == [
        "script ran",
        "a.mp4 20 False True",
        "b fatal.mp4 0 True False",
        "c.mp4 50 True True",
        *(f"{name}.mp4 20 False True" for name in "def"),
        "g odd.mp4 0 False False",
    ], done.stderr
    rows = read_rows(tmp_path / "out/c.mp4/series.csv")
    assert [int(row["frame"]) for row in rows if row["red"] == row["present"] == ""] == [*range(20, 30)]
    again = wild.detect(tmp_path / "in", tmp_path / "model", tmp_path / "out")
    assert [outcome.scanned for outcome in again.outcomes] == [0, 20, 50, 0, 0, 0, 20] and not again.failed


def test_the_worker_does_not_outlive_a_killed_command(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", count=600, size=(320, 240))
    random_model().save(tmp_path / "model")
    line = command("wild", "detect", clip, "-m", tmp_path / "model", "-o", tmp_path / "out", "--stride", 1)
    with subprocess.Popen(line) as process:
        until((tmp_path / "out/a.mp4").exists)
        (worker,) = psutil.Process(process.pid).children()
        process.kill()
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert not (tmp_path / "out/a.mp4/record.json").exists()
