import cv2
import numpy as np
import pytest

import wild
from footage import NEST_SIZE, real, texture
from wild.demo.scene import NestScene
from wild.models.training import labelled_videos
from wild_kernels.training import paper
from wild_kernels.training.material import Scene, choose_scale, read_scenes
from wild_kernels.training.outlines import outline
from wild_shared.errors import InputError
from wild_shared.model import TABLE_I
from wild_shared.settings import Box

VISIT = [("away", 3), ("returns", 1), ("sits", 4), ("leaves", 1), ("away", 3)]


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("visit"), NestScene(VISIT, NEST_SIZE, seed=5)
    return scene.film(folder / "visit.mp4"), *scene.write_labels(folder)


def accuracy(model, clip):
    return wild.evaluate(clip[0], model, presence=clip[2]).balanced_accuracy


def test_the_same_seed_gives_the_same_model_and_another_seed_another(lesson):
    video, boxes, presence = lesson
    models = [wild.train(video, boxes=boxes, presence=presence, seed=seed, epochs=1).to_bytes() for seed in (3, 3, 4)]
    assert models[0] == models[1] != models[2]


def test_ten_boxes_give_a_model_that_is_right_on_other_footage(nest_model, visit):
    scores = wild.evaluate(visit[0], nest_model, boxes=visit[1], presence=visit[2])
    assert (scores.balanced_accuracy, scores.event_precision, scores.event_recall, scores.located) == (1, 1, 1, 1)
    assert scores.boundary_error_s <= 0.2 and scores.window_accuracy > 0.9


@pytest.mark.thorough
def test_the_papers_recipe_learns_the_nest_too(lesson, visit):
    model = wild.train(lesson[0], boxes=lesson[1], presence=lesson[2], recipe="paper", epochs=2)
    assert wild.evaluate(visit[0], model, boxes=visit[1], presence=visit[2]).window_accuracy > 0.8


def test_the_papers_initialisation_and_schedule():
    weights = paper.initial_network((32, 32, 32, 32), np.random.default_rng(0)).weights
    assert [weights[f"conv{n}.weight"].std() for n in (1, 2)] == pytest.approx(np.sqrt([2 / 26, 2 / 10]), rel=0.05)
    assert [paper.learning_rate(epoch) for epoch in (0, 4, 5, 10)] == [1e-3, 1e-3, 5e-4, 2.5e-4]


def test_strides_balance_the_classes_and_keep_windows_on_their_side_of_the_box():
    box = Box(100, 60, 80, 50)
    scenes = [Scene(texture(400, 300), True, [box], video=0)] * 3 + [Scene(texture(400, 300), False, video=0)] * 9
    positives, negatives = paper.strided_examples(scenes)
    assert len(positives) == pytest.approx(len(negatives), rel=0.1)
    assert (positives[:, 1:] >= (100, 60)).all() and (positives[:, 1:] + 32 <= (180, 110)).all()
    beside = negatives[negatives[:, 0] < 3, 1:]
    assert ((beside + 32 <= (100, 60)) | (beside >= (180, 110))).any(axis=1).all()


def test_folders_of_crops_train_a_model(tmp_path, visit):
    scene = NestScene(VISIT, NEST_SIZE, seed=6)
    for name in ("yes", "no"):
        (tmp_path / name).mkdir()
    for time in np.arange(3.4, 8.6, 0.4):
        x, y, w, h = scene.box(time)
        cv2.imwrite(str(tmp_path / f"yes/{time:.1f}.png"), scene.picture(time)[y : y + h, x : x + w, ::-1])
    cv2.imwrite(str(tmp_path / "no/empty.jpg"), scene.picture(0)[..., ::-1])
    assert accuracy(wild.train(positives=tmp_path / "yes", negatives=tmp_path / "no", epochs=3), visit) > 0.95


def test_refining_on_another_place_keeps_the_first_and_records_the_lineage(nest_model, visit, tmp_path):
    scene = NestScene(VISIT, NEST_SIZE, seed=7)
    negative = (
        scene.film(tmp_path / "other.mp4", effect=lambda picture, _: 255 - picture),
        *scene.write_labels(tmp_path, boxes=3),
    )
    (tmp_path / "empty.csv").write_text("start_frame,end_frame,present\n0,9,0\n")
    refined = wild.train(negative[0], boxes=negative[1], presence=tmp_path / "empty.csv", start=nest_model, epochs=3)
    assert refined.lineage == (wild.Model.load(nest_model).network.digest,)
    assert accuracy(refined, visit) > 0.97 and accuracy(refined, negative) > 0.97


def test_a_stretch_marked_empty_is_enough_to_refine_away_a_lookalike(nest_model, visit, tmp_path):
    def with_decoy(picture, _):
        cv2.ellipse(picture, (70, 60), (26, 15), 0, 0, 360, (236, 236, 232), cv2.FILLED)
        return cv2.ellipse(picture, (66, 57), (17, 8), 0, 0, 360, (150, 158, 170), cv2.FILLED)

    scene = NestScene(VISIT, NEST_SIZE, seed=8)
    video = scene.film(tmp_path / "decoy.mp4", effect=with_decoy)
    (tmp_path / "empty.csv").write_text("start_frame,end_frame,present\n0,20,0\n")
    refined = wild.train(video, presence=tmp_path / "empty.csv", start=nest_model, epochs=3)
    reds = []
    for number, model in enumerate((nest_model, refined)):
        folder = wild.detect(video, model, tmp_path / str(number)).outcomes[0].folder
        reds.append(np.loadtxt(folder / "series.csv", delimiter=",", skiprows=1, usecols=2)[-20:].mean())
    assert reds[1] == 0 < reds[0]
    assert accuracy(refined, visit) > 0.97


@pytest.mark.thorough
def test_many_videos_share_one_table_through_its_video_column(lesson, visit, tmp_path):
    rows = [f"{video.name},{row}" for video, boxes, _ in (lesson, visit) for row in boxes.read_text().split()[1:]]
    (tmp_path / "all.csv").write_text("\n".join(["video,frame,x,y,w,h", *rows]))
    videos = [lesson[0], visit[0]]
    together = wild.train(videos, boxes=tmp_path / "all.csv", epochs=1)
    assert together.to_bytes() == wild.train(videos, boxes=[lesson[1], visit[1]], epochs=1).to_bytes()
    assert [len(frames) for frames in together.trained_on.values()] == [10, 10]


def test_the_animal_is_found_inside_a_loose_box(lesson):
    scenes = read_scenes(labelled_videos(*lesson), 1.0)
    sitting = next(scene for scene in scenes if scene.boxes)
    x, y, w, h = sitting.boxes[0]
    rows, columns = np.nonzero(outline(sitting, Box(x - 20, y - 20, w + 40, h + 40), scenes))
    assert [columns.min(), rows.min(), columns.max(), rows.max()] == pytest.approx([20, 20, 20 + w, 20 + h], abs=9)


def test_frames_that_were_trained_on_are_not_scored(nest_model, lesson):
    with pytest.raises(InputError, match="trained on"):
        wild.evaluate(lesson[0], nest_model, boxes=lesson[1])


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "nothing to learn"), ({"recipe": "best"}, "no recipe"), ({"seed": -1}, "seed"), ({"scale": 0}, "scale")],
)
def test_what_cannot_be_trained_is_refused_with_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        wild.train(**options)


def labelled(name):
    return tuple(real("detect", name, file) for file in ("video.mp4", "boxes.csv", "presence.csv"))


@pytest.mark.parametrize(("name", "least", "most"), [("wah_grouse_leaves_a", 0.03, 0.1), ("trap_cat_ir", 0.4, 1)])
def test_the_working_scale_follows_the_size_of_the_animal(name, least, most):
    assert least <= choose_scale(labelled_videos(*labelled(name)), 38) <= most


def test_a_model_of_one_feeder_clip_is_right_minutes_and_weeks_away():
    video, boxes, presence = labelled("feeder_a")
    model = wild.train(video, boxes=boxes, presence=presence)
    assert model.network.widths == TABLE_I
    assert accuracy(model, labelled("feeder_b")) >= 0.97
    assert accuracy(model, labelled("feeder_otherday")) >= 0.90
