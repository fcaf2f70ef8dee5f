"""Training from boxes that all lie on the nest."""

import csv

import cv2
import pytest

import wild
from footage import NEST_SIZE, real
from wild.demo.scene import NestScene

# The bird faces the other way from 9 s to 14 s, which no box shows.
RECESS = [("sits", 14), ("leaves", 1), ("away", 6), ("returns", 1), ("sits", 2)]
STAY = [("sits", 18)]


def woven(picture, _):
    """A rim and two stalks, which are in every box and nowhere else."""
    cv2.ellipse(picture, (160, 138), (34, 20), 0, 0, 180, (40, 25, 10), 5)
    cv2.line(picture, (135, 105), (170, 160), (90, 200, 60), 2)
    return cv2.line(picture, (185, 105), (150, 160), (90, 200, 60), 2)


def grey_from_six_seconds(picture, time):
    picture = woven(picture, time)
    return picture if time < 6 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2)


@pytest.fixture(scope="module")
def recess(tmp_path_factory):
    return NestScene(RECESS, NEST_SIZE, seed=1).film(tmp_path_factory.mktemp("recess") / "recess.mp4", effect=woven)


def trained_on_the_first_seconds(video, folder):
    scene = NestScene(STAY, NEST_SIZE)
    rows = [",".join(map(str, (frame, *scene.box(frame / 10)))) for frame in range(0, 60, 6)]
    (folder / "boxes.csv").write_text("\n".join(["frame,x,y,w,h", *rows]))
    return wild.train(video, boxes=folder / "boxes.csv")


def answers(video, model, folder):
    outcome = wild.detect(video, model, folder / "results").outcomes[0]
    with (outcome.folder / "series.csv").open() as file:
        return [row["present"] for row in csv.DictReader(file)]


def test_the_empty_nest_is_found_among_the_unlabelled_frames_and_learnt(recess, tmp_path):
    model = trained_on_the_first_seconds(recess, tmp_path)

    present = answers(recess, model, tmp_path)

    (frames,) = model.trained_on.values()
    assert len(set(frames) & set(range(149, 212))) > 20 and len(set(frames) & set(range(60, 140))) > 10
    assert set(present[:140] + present[222:]) == {"1"} and set(present[153:208]) == {"0"}


@pytest.mark.thorough
def test_the_empty_nest_is_learnt_in_each_light_that_the_boxes_show(tmp_path):
    scene = NestScene([("sits", 3), ("away", 3)] * 2, NEST_SIZE, seed=1)
    video = scene.film(tmp_path / "dusk.mp4", effect=grey_from_six_seconds)

    model = wild.train(video, boxes=scene.write_labels(tmp_path)[0], epochs=1)

    (frames,) = model.trained_on.values()
    assert all(len(set(frames) & set(away)) > 20 for away in (range(30, 60), range(90, 120)))


def test_a_bird_that_only_turns_is_not_learnt_as_empty_and_the_nest_it_later_leaves_is_not_the_bird(recess, tmp_path):
    video = NestScene(STAY, NEST_SIZE, seed=1).film(tmp_path / "stay.mp4", effect=woven)
    model = trained_on_the_first_seconds(video, tmp_path)

    present = answers(recess, model, tmp_path)

    assert [max(frames) for frames in model.trained_on.values()] == [54]
    assert set(present[:135]) == {"1"} and "1" not in present[155:205]


@pytest.mark.thorough
def test_a_bird_in_another_light_is_not_learnt_as_empty(tmp_path):
    video = NestScene(STAY, NEST_SIZE, seed=1).film(tmp_path / "night.mp4", effect=grey_from_six_seconds)

    model = trained_on_the_first_seconds(video, tmp_path)

    assert [max(frames) for frames in model.trained_on.values()] == [54]


@pytest.mark.thorough
def test_boxes_alone_tell_a_real_grouse_from_her_nest():
    names = ("video.mp4", "boxes.csv", "presence.csv")
    video, boxes, presence = (real("detect", "wah_grouse_leaves_a", name) for name in names)

    model = wild.train(video, boxes=boxes)

    assert wild.evaluate(video, model, presence=presence).balanced_accuracy >= 0.95


def test_a_real_raccoon_that_turns_its_back_is_not_absent(tmp_path):
    """The rough boxes are model-labelled. It is in plain view up to frame 380, and then sinks into the grass."""
    video = real("detect", "wah_raccoon", "video.mp4")
    rows = ["frame,x,y,w,h", "0,950,420,620,660", "110,950,420,620,660", "223,1000,420,560,620"]
    (tmp_path / "boxes.csv").write_text("\n".join(rows))

    model = wild.train(video, boxes=tmp_path / "boxes.csv")

    assert answers(video, model, tmp_path)[:381].count("0") < 20
