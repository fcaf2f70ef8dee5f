import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
from safetensors.numpy import save

import wild
from footage import NEST_SIZE, sequential_frames
from processes import run
from wild.demo.scene import NestScene
from wild.models.tracked_labels import add_track
from wild_kernels.tracking.scoring import overlaps
from wild_shared.labels import EMPTY, PRESENT, UNKNOWN, Labels
from wild_shared.tracks import Track


def text(box):
    return ",".join(f"{value:g}" for value in box)


def test_track_writes_the_table_the_picture_the_film_and_the_motion(stroll, tmp_path):
    (video, truths), files = stroll, {name: tmp_path / name for name in ("picture", "film", "motion", "output")}
    options = [part for name, path in files.items() for part in (f"--{name}", path)]

    done = run("wild", "track", video, "--box", text(truths[0]), *options)

    assert (done.returncode, done.stderr) == (0, "") and "Found in 30 of 30 frames" in done.stdout
    assert files["output"].read_text().startswith("frame,time_s,x,y,w,h,confidence\n0,0.0,")
    found = Track.load(files["output"])
    assert overlaps(found.boxes, truths).min() > 0.6
    assert float(files["motion"].read_text().split()[-1].split(",")[2]) == pytest.approx(182, rel=0.05)
    assert cv2.imread(str(files["picture"])).std() > 20
    frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in sequential_frames(files["film"])]
    x, y, w, _ = found.boxes[20].round().astype(int)
    assert len(frames) == 30 and frames[20][y, x : x + w, 0].mean() > 170


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["--box", "400,10,30,30"], 1, "outside the 320x214 picture"),
        (["--box", "10,10,30,30", "--frame", "30"], 1, "frames 0 to 29"),
        (["--box", "10,10,30,30", "--backbone", "no/such/folder"], 1, "does not exist"),
        (["--box", "10,10,0,30"], 2, "at least 4"),
    ],
)
def test_bad_input_gets_one_line(stroll, tmp_path, options, status, cause):
    done = run("wild", "track", stroll[0], *options, "-o", tmp_path / "a.csv")

    assert done.returncode == status and cause in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_no_output_replaces_the_footage(stroll):
    with pytest.raises(wild.WildError, match="name of the video"):
        wild.track(stroll[0], stroll[1][0], film=stroll[0])


class Hub(BaseHTTPRequestHandler):
    """Has one model, of 2 MB, which is no backbone."""

    content = save({"other": np.zeros(500_000, np.float32)})

    def do_HEAD(self):
        known = self.path.startswith("/lab/known/")
        self.send_response(200 if known else 404)
        for name, value in {"ETag": '"abc"', "X-Repo-Commit": "0" * 40}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", len(self.content) if known else 0)
        self.end_headers()
        return known

    def do_GET(self):
        if self.do_HEAD():
            self.wfile.write(self.content)

    def log_message(self, *_):
        pass


def test_a_first_download_says_its_size_and_a_missing_backbone_says_what_to_do(stroll, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        place = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "NO_PROXY": "127.0.0.1",
        }
        command = ["track", stroll[0], "--box", "9,9,30,30", "-o", tmp_path / "a.csv", "--backbone"]
        known, missing = (run("wild", *command, name, **place).stderr for name in ("lab/known", "lab/missing"))
        hub.shutdown()

    assert "downloading the backbone lab/known (2 MB)" in known and "holds no plain VGG" in known
    assert missing.count("\n") == 1 and "lab/missing" in missing and "404" in missing and "--backbone" in missing


@pytest.mark.thorough
def test_one_box_trains_a_model_that_works_on_another_day(lesson, tmp_path):
    day = NestScene([("away", 4), ("returns", 1.5), ("sits", 4), ("leaves", 1.5), ("away", 3)], NEST_SIZE, seed=5)
    frame, box = lesson[1].read_text().split()[1].split(",", 1)

    done = run("wild", "train", lesson[0], "--box", box, "--frame", frame, "-o", tmp_path / "model")

    assert done.returncode == 0, done.stderr
    scores = wild.evaluate(day.film(tmp_path / "day.mp4"), tmp_path / "model", presence=day.write_labels(tmp_path)[1])
    assert scores.balanced_accuracy > 0.9


def test_labels_come_from_confident_frames_and_yield_to_what_a_person_said():
    rows = np.array([[0, 5, 5, 9, 9, 0.9]] * 4 + [[0, 5, 5, 9, 9, 0.2]] + [[0, *[np.nan] * 4, 0]] * 5)
    rows[9, 5] = np.nan
    given = Labels(np.full(11, UNKNOWN, np.int8))
    given.presence[[3, 7]] = EMPTY, PRESENT

    labels = add_track(given, Track.of(np.arange(10), rows), 0, margin=1)

    assert labels.presence.tolist() == [*[PRESENT] * 3, EMPTY, UNKNOWN, UNKNOWN, EMPTY, PRESENT, *[UNKNOWN] * 3]
    assert list(labels.boxes) == [0, 1, 2]
