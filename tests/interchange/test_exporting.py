import json
import shutil

import cv2
import numpy as np
import pytest

import wild
from processes import run
from seasons import read_rows
from wild_shared.errors import InputError
from wild_shared.video.index import index_video
from wild_shared.video.reader import read_pictures


@pytest.fixture(scope="module")
def scanned(tmp_path_factory, lesson, nest_model):
    folder = tmp_path_factory.mktemp("scanned")
    (folder / "in/nést").mkdir(parents=True)
    video = shutil.copy(lesson[0], folder / "in/nést/a.mp4")
    ((_, picture),) = read_pictures(video, index_video(video), [5])
    cv2.imwrite(str(folder / "in/still.png"), picture.rgb()[..., ::-1])
    (folder / "in/empty.avi").touch()
    wild.detect(folder / "in", nest_model, folder / "out")
    return folder


def test_a_boris_project_holds_each_videos_bouts_as_paired_states(scanned, tmp_path):
    assert list(wild.export("boris", scanned / "out", tmp_path / "p.boris")) == ["empty.avi"]
    observation = json.loads((tmp_path / "p.boris").read_text(encoding="ascii"))["observations"]["nést/a.mp4"]
    assert observation["file"]["1"] == [(scanned / "in/nést/a.mp4").as_posix()]
    assert list(observation["media_info"]["fps"].values()) == [10]
    times = [time for time, _, behavior, *_ in observation["events"] if behavior == "present"]
    assert times == pytest.approx([0, 7.2, 11.8, 15], abs=0.6)
    with pytest.raises(InputError, match="may hold corrections"):
        wild.export("boris", scanned / "out", tmp_path / "p.boris")


def test_megadetector_json_has_what_timelapse_needs_and_can_teach_a_model(scanned, tmp_path, lesson):
    assert run("wild", "export", "megadetector", scanned / "out", "-o", tmp_path / "md.json").returncode == 0
    video, still, empty = json.loads((tmp_path / "md.json").read_text())["images"]
    assert (video["file"], video["frame_rate"]) == ("nést/a.mp4", 10)
    assert set(video["frames_processed"]) >= set(range(0, 150, 10))
    assert not any(80 <= found["frame_number"] <= 110 for found in video["detections"])
    for x, y, w, h in (entry["detections"][0]["bbox"] for entry in (video, still)):
        assert x < 0.5 < x + w < 0.8 and y < 0.62 < y + h < 0.95
    assert "frame_rate" not in still and "empty" in empty["failure"] and empty["frames_processed"] == []

    found = wild.import_labels("megadetector", tmp_path / "md.json", scanned / "in", tmp_path / "labels")
    taught = wild.train(found.videos, boxes=found.boxes, presence=found.presence, epochs=3)
    wild.detect(lesson[0], taught, tmp_path / "again")
    present = np.array([row["present"] == "1" for row in read_rows(tmp_path / "again/lesson.mp4/series.csv")])
    assert present[:55].all() and not present[80:110].any()


@pytest.fixture
def tracks(tmp_path):
    header = "frame,time_s,x,y,w,h,confidence\n"
    (tmp_path / "a.csv").write_text(header + "0,0,0,4.5,30,20,1\n1,0.1,,,,,0.1\n2,0.2,3,6,30,20,0.8\n")
    (tmp_path / "b.csv").write_text(header + "2,0.2,50,60,10,10,0.5\n")
    return [tmp_path / "a.csv", tmp_path / "b.csv"]


def test_mot_counts_frames_and_pixels_from_one(tracks, tmp_path):
    wild.export("mot", tracks, tmp_path / "mot.txt")
    assert (tmp_path / "mot.txt").read_text().split() == [
        "1,1,1,5.5,30,20,1,-1,-1,-1",
        "3,1,4,7,30,20,0.8,-1,-1,-1",
        "3,2,51,61,10,10,0.5,-1,-1,-1",
    ]


def test_via_has_the_exact_header_and_whole_track_numbers(tracks, tmp_path):
    wild.export("via", tracks, tmp_path / "via.csv")
    assert (tmp_path / "via.csv").read_text().splitlines()[0] == (
        "filename,file_size,file_attributes,region_count,region_id,region_shape_attributes,region_attributes"
    )
    last = read_rows(tmp_path / "via.csv")[-1]
    assert json.loads(last["region_shape_attributes"]) == {"name": "rect", "x": 50, "y": 60, "width": 10, "height": 10}
    assert (json.loads(last["file_attributes"]), last["region_attributes"][:11]) == ({"frame": 2}, '{"track": 2')
