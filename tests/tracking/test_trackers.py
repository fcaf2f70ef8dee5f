import numpy as np
import pytest

from footage import real
from meadow import RESNET, scene, walk
from wild.tracking.evaluation import one_pass
from wild_kernels.tracking.backbones import load_backbone
from wild_kernels.tracking.frames import Frame, from_box, grown
from wild_kernels.tracking.methods import cores_for_the_backbone, start_tracker
from wild_kernels.tracking.scoring import overlaps
from wild_kernels.tracking.sequences import read_sequence
from wild_kernels.tracking.unit import Watch, as_row, track_video
from wild_shared.track_settings import TrackSettings
from wild_shared.video.index import index_video
from wild_shared.video.picture import Picture

METHODS = ("rfcft", "rfcft-nf")


def follow(method, backbone, pictures, box, loosen=1):
    """The boxes of all pictures but the first, and the tracker."""
    first, *others = (Frame(Picture.from_rgb(picture)) for picture in pictures)
    with cores_for_the_backbone():
        tracker = start_tracker(method, backbone, first, grown(from_box(box), loosen))
        return np.array([as_row(sighting)[:4] for sighting in tracker.follow(others)]), tracker


def test_rfcft_on_vgg16_follows_an_animal_that_moves_and_grows():
    pictures, truths = scene(walk(25, (60, 60, 16), (170, 80, 22)))

    boxes, _ = follow("rfcft", load_backbone("timm/vgg16.tv_in1k"), pictures, truths[0])

    assert overlaps(boxes, truths[1:]).min() > 0.65
    assert boxes[-1, 2] > 1.15 * truths[0, 2]


def test_rfcft_learns_nothing_from_unreliable_frames_unless_its_update_is_ablated():
    pictures, truths = scene([(100, 70)] * 6 + [None] * 2)
    backbone, learnt = load_backbone(RESNET), {}
    for method in ("rfcft", "rfcft-nu"):
        before, after = (follow(method, backbone, part, truths[0])[1] for part in (pictures[:6], pictures))
        learnt[method] = (before.filters[0].template != after.filters[0].template).any()

    assert learnt == {"rfcft": False, "rfcft-nu": True}


def test_only_rfcft_with_selection_listens_to_hog(monkeypatch):
    pictures, truths = scene(walk(5, end=(80, 66)))
    backbone = load_backbone(RESNET)
    with_hog = {method: follow(method, backbone, pictures, truths[0])[1].reliability.means for method in METHODS}
    monkeypatch.setattr("wild_kernels.tracking.rfcft.hog", lambda grey: np.ones((1, 8, 8, 2)))
    without = {method: follow(method, backbone, pictures, truths[0])[1].reliability.means for method in METHODS}

    assert [(with_hog[method] == without[method]).all() for method in METHODS] == [False, True]


@pytest.mark.parametrize("loosen", [1, 1.2])
def test_the_default_follows_an_animal_that_moves_and_grows_even_from_a_loose_box(dino, loosen):
    pictures, truths = scene(walk(30, (60, 60, 16), (220, 80, 28)))

    boxes, _ = follow("default", dino, pictures, truths[0], loosen)

    assert overlaps(boxes, truths[1:]).mean() > 0.7


def test_the_default_says_lost_learns_nothing_meanwhile_and_finds_the_animal_across_the_frame(dino):
    pictures, truths = scene([(50, 50)] * 6 + [None] * 20 + [(270, 175)] * 10)

    boxes, _ = follow("default", dino, pictures, truths[0])
    soon, later = (follow("default", dino, pictures[:count], truths[0])[1] for count in (7, 26))

    assert np.isnan(boxes[5:25]).all()
    assert overlaps(boxes[25:], truths[26:]).min() > 0.5
    assert (soon.appearance.weights == later.appearance.weights).all()


def test_the_default_misses_no_frame_at_a_cut(dino):
    pictures, truths = scene([(50, 50)] * 7 + [(270, 175)] * 9)

    boxes, _ = follow("default", dino, pictures, truths[0])

    assert overlaps(boxes, truths[1:]).min() > 0.5


def test_the_default_stays_with_its_individual_beside_a_twin(dino):
    pictures, truths = scene(walk(24, (60, 50), (240, 50)))
    twins, _ = scene(walk(24, (240, 100), (60, 100)))
    for picture, twin in zip(pictures, twins, strict=True):
        picture[76:] = twin[76:]

    boxes, _ = follow("default", dino, pictures, truths[0])

    assert overlaps(boxes, truths[1:]).min() > 0.5


@pytest.mark.parametrize("method", ["default", "rfcft"])
@pytest.mark.parametrize("box", [(0, 0, 320, 214), (316, 210, 4, 4), (0, 100, 320, 4)])
def test_any_box_even_on_a_blank_picture_gives_a_row_for_each_frame(dino, method, box):
    backbone = dino if method == "default" else load_backbone(RESNET)
    for pictures in (scene([None] * 4)[0], np.zeros((4, 214, 320, 3), np.uint8)):
        boxes, _ = follow(method, backbone, pictures, box)

        seen = boxes[~np.isnan(boxes[:, 0])]
        assert len(boxes) == 3 and (seen[:, :2] >= -1e-6).all() and (seen[:, :2] + seen[:, 2:] <= [320.1, 214.1]).all()


def test_the_default_follows_a_real_goat_closely(dino):
    sequence = read_sequence(real("track", "davis-goat", "groundtruth.txt"))

    assert one_pass("default", dino, sequence).curves.auc > 0.75


def test_the_default_does_not_stay_on_the_nest_that_a_real_grouse_has_left(dino):
    video = real("detect", "wah_grouse_leaves_a", "video.mp4")
    settings = TrackSettings(box=(600, 160, 1125, 920), frame=168, first=168, last=380)

    track = track_video(video, index_video(video), settings, dino, Watch())

    assert track.found[track.frames < 250].all() and track.found[track.frames > 300].mean() < 0.1
