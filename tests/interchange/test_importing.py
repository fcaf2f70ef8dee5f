import json
from xml.etree import ElementTree

import cv2
import pytest

import wild
from footage import real, texture, write_clip
from processes import run
from wild_shared.errors import InputError
from wild_shared.labels import read_labels
from wild_shared.video.index import index_video

BOX = (24, 16, 48, 32)
"""In a 96x64 picture: the middle half each way."""


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """Clips of 20 frames at 10 a second, and a picture."""
    folder = tmp_path_factory.mktemp("footage")
    for name in ("A/one.mp4", "A/two.mp4", "B/one.mp4"):
        write_clip(folder / name, count=20)
    cv2.imwrite(str(folder / "A/still.jpg"), texture(96, 64))
    return folder


def imported(tmp_path, format, content, footage, **choices):
    """Each file's presence as text, and its boxes, as training reads them."""
    if isinstance(content, str | dict):
        (tmp_path / "labels").write_text(content if isinstance(content, str) else json.dumps(content))
        content = tmp_path / "labels"
    found = wild.import_labels(format, content, footage, tmp_path / "out", **choices)
    labels = read_labels({video: index_video(video) for video in found.videos}, [found.boxes], [found.presence])
    return {
        "/".join(video.parts[-2:]): ("".join(".#?"[state] for state in own.presence), own.boxes)
        for video, own in labels.items()
    }


SOURCE = "player #1:C:/films/A/one.mp4;C:/films/A/two.mp4"
BORIS = {
    "old aggregated": "Observation id\tMedia file\tTotal length\tSubject\tBehavior\t"
    "Behavior type\tStart (s)\tStop (s)\n"
    "#1\tA/one.mp4\t4.000\tf\tsit\tSTATE\t1.500\t2.300\n#1\tA/two.mp4\t4.000\tf\tsit\tSTATE\t3.000\t3.200\n"
    "#1\tA/two.mp4\t4.000\tf\tcall\tPOINT\t3.700\t3.700\n",
    "old tabular": "Observation id,x\nPlayer #1,A/one.mp4\nPlayer #1,A/two.mp4\nTime offset (s),10.0\n\n"
    "Time,Media file path,Total length,Subject,Behavior,Status\n"
    "11.500,A/one.mp4,2.000,f,sit,START\n12.300,A/two.mp4,2.000,f,sit,STOP\n"
    "13.000,A/two.mp4,2.000,f,sit,START\n13.200,A/two.mp4,2.000,f,sit,STOP\n",
    "new aggregated": "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Behavior type,"
    f"Start (s),Stop (s),Media file name\nx,{SOURCE},0,2.000;2.000,f,sit,STATE,1.500,2.300,one.mp4\n"
    f"x,{SOURCE},0,2.000;2.000,f,sit,STATE,3.000,3.200,two.mp4\n",
    "new tabular": "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Behavior type,Time\n"
    + "".join(
        f"x,{SOURCE},0.0,2.000;2.000,f,sit,{kind},{time}\n"
        for kind, time in [("START", 1.5), ("STOP", 2.3), ("START", 3), ("STOP", 3.2)]
    ),
}


@pytest.mark.parametrize("layout", BORIS)
def test_boris_seconds_run_on_across_the_files_of_an_observation(tmp_path, footage, layout):
    assert imported(tmp_path, "boris", BORIS[layout], footage) == {
        "A/one.mp4": ("...............#####", {}),
        "A/two.mp4": ("###.......##........", {}),
    }


def test_a_boris_point_event_marks_the_frame_on_show(tmp_path, footage):
    found = imported(tmp_path, "boris", BORIS["old aggregated"], footage, labels=["call"])
    assert found["A/two.mp4"][0] == "." * 17 + "#.."


CVAT = """<annotations><meta><task><start_frame>0</start_frame><stop_frame>9</stop_frame>
<original_size><width>192</width><height>128</height></original_size></task><source>two.mp4</source></meta>
<track label="bird"><box frame="2" outside="0" xtl="48" ytl="32" xbr="144" ybr="96"/>
<box frame="3" outside="1" xtl="48" ytl="32" xbr="144" ybr="96"/></track>
<track label="bird"><polygon frame="5" outside="0" points="48,32;144,40;90,96"/></track>
<track label="egg"><box frame="8" outside="0" xtl="1" ytl="1" xbr="20" ybr="20"/></track></annotations>"""


@pytest.mark.parametrize(("complete", "presence"), [(False, "??#..#????"), (True, "..#..#....")])
def test_cvat_tracks_skip_what_is_outside(tmp_path, footage, complete, presence):
    found = imported(tmp_path, "cvat", CVAT, footage, labels=["bird"], complete=complete)
    assert found == {"A/two.mp4": (presence + "?" * 10, {2: [BOX], 5: [BOX]})}


def coco(*names):
    return {
        "images": [{"id": n, "file_name": name, "width": 48, "height": 32} for n, name in enumerate(names)],
        "annotations": [{"image_id": 0, "category_id": 1, "bbox": [12, 8, 24, 16]}],
        "categories": [{"id": 1, "name": "bird"}],
    }


def test_coco_pictures_are_footage_or_numbered_frames_of_it(tmp_path, footage):
    data = coco("B/one_frame_0003.png", "B/one.mp4_0004.jpg", "still.jpg", "elsewhere.jpg")
    assert imported(tmp_path, "coco", data, footage, first_frame=1) == {
        "A/still.jpg": (".", {}),
        "B/one.mp4": ("??#." + "?" * 16, {2: [BOX]}),
    }


def test_yolo_boxes_are_normalised_centres(tmp_path, footage):
    (labels := tmp_path / "set/labels/train").mkdir(parents=True)
    (tmp_path / "set/data.yaml").write_text("names: [egg, bird]")
    (labels / "frame_000001.txt").write_text("1 0.5 0.5 0.5 0.5\r\n0 0.1 0.1 0.1 0.1\r\n")
    (labels / "frame_000002.txt").write_text("")
    found = imported(tmp_path, "yolo", tmp_path / "set", footage / "A/one.mp4", labels=["bird"])
    assert found == {"A/one.mp4": ("?#." + "?" * 17, {1: [BOX]})}


def test_megadetector_teaches_only_what_it_is_sure_of(tmp_path, footage):
    box = {"category": "1", "bbox": [0.25, 0.25, 0.5, 0.5]}
    found = [box | {"conf": conf, "frame_number": frame} for frame, conf in [(0, 0.9), (2, 0.3), (4, 0.02)]]
    images = [
        {"file": "A/one.mp4", "frames_processed": [0, 2, 4, 6], "detections": found},
        {"file": "C/two.mp4", "frames_processed": [0], "detections": []},
        {"file": "A\\still.jpg", "detections": [box | {"conf": 0.8}]},
        {"file": "B/one.mp4", "failure": "Failure video access", "detections": None},
    ]
    assert imported(tmp_path, "megadetector", {"images": images}, footage) == {
        "A/one.mp4": ("#???.?." + "?" * 13, {0: [BOX]}),
        "A/still.jpg": ("#", {0: [BOX]}),
    }


@pytest.mark.parametrize(
    ("format", "content", "cause"),
    [
        ("boris", BORIS["old tabular"].rpartition("13.200")[0], "START has no STOP"),
        ("boris", BORIS["old aggregated"].replace("4.000", "9.000"), "not as long as the files"),
        ("boris", BORIS["new aggregated"].replace("sit", "fly", 1), "say which mean the animal"),
        ("boris", BORIS["new aggregated"].replace("3.200", "32.000"), "outside the footage"),
        ("cvat", CVAT[:200], "not CVAT video XML"),
        ("cvat", CVAT.replace("egg", "bird").replace('"8"', '"80"'), "has frames 0 to 19"),
        ("coco", coco("one_3.png"), "fits 2 files"),
        ("coco", coco("other.png"), "labels none of the footage"),
        ("coco", "[" * 100_000, "not COCO JSON"),
        ("megadetector", coco("still.jpg"), "not MegaDetector JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_that_cannot_be_trusted_is_refused_with_its_cause(tmp_path, footage, format, content, cause):
    with pytest.raises(InputError, match=cause):
        imported(tmp_path, format, content, footage)
    assert not (tmp_path / "out").exists()


def test_the_command_keeps_labels_that_are_already_there(tmp_path, footage):
    (tmp_path / "coco.json").write_text(json.dumps(coco("still.jpg")))
    arguments = "wild", "import", "coco", tmp_path / "coco.json", footage, "-o", tmp_path
    assert "Boxes: 1;" in run(*arguments).stdout
    (tmp_path / "boxes.csv").write_text("mine")
    assert run(*arguments).returncode == 1 and (tmp_path / "boxes.csv").read_text() == "mine"


def test_the_other_tools_own_samples_are_read(tmp_path):
    samples, films = real("interchange"), tmp_path / "films"
    for seconds in (180, 360):
        write_clip(films / f"video_test_25fps_{seconds}s.mp4", count=seconds, rate=1)
    write_clip(films / "t.mp4", count=20, size=(50, 40))
    write_clip(films / "video_with_person.mp4", count=61, size=(100, 100))
    for name in ("b.jpg", "1.jpg"):
        cv2.imwrite(str(films / name), texture(150, 100))

    def read(format, name, **choices):
        return imported(tmp_path / name.replace("/", "-"), format, samples / name, films, **choices)

    long = "films/video_test_25fps_360s.mp4"
    aggregated = read("boris", "boris/test_export_aggregated_events_test_full_1.tsv")
    assert aggregated[long][0][46:76] == ".." + "#" * 26 + ".."  # 227.765 to 253.490 s, after a file of 180
    tabular = read("boris", "boris/test_export_events_tabular.csv")
    assert tabular == read("boris", "boris/test_export_events_tabular.tsv") and tabular[long][0][:9] == "....####."
    corners = ElementTree.parse(samples / "cvat/annotations_for_video.xml").find("track/box").attrib
    boxes = read("cvat", "cvat/annotations_for_video.xml", labels=["II"])["films/t.mp4"][1]
    assert boxes == {10: [(2 * float(corners["xtl"]), 2 * float(corners["ytl"]), 14, 2)]}
    assert read("coco", "coco/instances_val.json", labels=["a"])["films/b.jpg"][1] == {0: [(0, 0, 30, 20)]}
    assert read("yolo", "yolo", labels=["label_2"])["films/1.jpg"][1] == {0: [(0, 20, 40, 20)]}
    people = read("megadetector", "megadetector/spec_example_v1.6.json", labels=["person"])
    assert people["films/video_with_person.mp4"][1] == {0: [(10, 20, 30, 40)], 20: [(11, 21, 31, 41)]}


def test_a_detection_of_an_unlisted_category_does_not_leave_its_frame_empty(tmp_path, footage):
    detection = {"category": "7", "conf": 0.9, "bbox": [0.25, 0.25, 0.5, 0.5]}
    with pytest.raises(InputError, match="category '7'"):
        imported(tmp_path, "megadetector", {"images": [{"file": "A/still.jpg", "detections": [detection]}]}, footage)


def test_a_cameras_stills_are_not_frames_of_its_video(tmp_path, footage):
    video = {"file": "two.mp4", "frames_processed": [0], "detections": []}
    stills = [{"file": name, "detections": []} for name in ("IMG_0005.JPG", "0007.JPG")]

    found = imported(tmp_path, "megadetector", {"images": [video, *stills]}, footage / "A/two.mp4")

    assert found == {"A/two.mp4": ("." + "?" * 19, {})}


@pytest.mark.parametrize("own", [[{"file": "A/still.jpg", "failure": "unreadable"}], []], ids=["failed", "unlisted"])
def test_another_cameras_picture_of_the_same_name_gives_no_label(tmp_path, footage, own):
    images = [{"file": f"{camera}/two.mp4", "frames_processed": [0], "detections": []} for camera in "AC"]
    images.append({"file": "C/still.jpg", "detections": []})

    assert list(imported(tmp_path, "megadetector", {"images": images + own}, footage / "A")) == ["A/two.mp4"]
