import json

import cv2
import numpy as np
import pytest

from meadow import RESNET, scene, walk
from processes import run
from wild_kernels.tracking.scoring import Curves
from wild_kernels.tracking.sequences import find_truths, read_sequence


def lay_out(folder, truth="groundtruth.txt", separator=",", count=6):
    """As OTB and LaSOT do: numbered pictures, and boxes that count from 1."""
    pictures, truths = scene(walk(count, end=(80, 66)))
    (folder / "img").mkdir(parents=True)
    for number, picture in enumerate(pictures, 1):
        cv2.imwrite(str(folder / "img" / f"{number:04}.jpg"), picture[..., ::-1])
    np.savetxt(folder / truth, truths + np.array([1, 1, 0, 0]), "%d", separator)
    return truths


def test_the_measures_are_those_worked_out_by_hand():
    truths = np.array([[0, 0, 100, 100]] * 4 + [[np.nan] * 4])
    boxes = np.array([[0, 0, 100, 100], [20, 0, 100, 100], [0, 0, 100, 42], [np.nan] * 4, [5, 5, 5, 5]])

    curves = Curves.of(boxes, truths)

    # The overlaps 1, 2/3, 0.42 and 0 are above 20, 14, 9 and 0 of the 21 thresholds.
    assert (curves.precision, curves.success, curves.auc) == pytest.approx((0.5, 0.5, 43 / 84))


def test_otb_and_lasot_folders_are_read_with_their_absences_and_attributes(tmp_path):
    truths = lay_out(tmp_path / "otb" / "Bird1", "groundtruth_rect.txt", "\t")
    lay_out(tmp_path / "otb" / "Pair", "groundtruth_rect.2.txt", " ")
    (tmp_path / "otb" / "Pair" / "groundtruth_rect.1.txt").touch()
    (tmp_path / "otb" / "Bird1" / "attrs.txt").write_text("DEF, FM\n")
    lay_out(tmp_path / "lasot" / "bird" / "bird-1")
    (tmp_path / "lasot" / "bird" / "bird-1" / "out_of_view.txt").write_text("0,0,1,0,0,0")
    (tmp_path / "lasot" / "att").mkdir()
    (tmp_path / "lasot" / "att" / "bird-1.txt").write_text("0,1,0,0,0,0,0,0,0,0,0,1,0,0")

    bird, pair, lasot = (read_sequence(path) for name in ("otb", "lasot") for path in find_truths(tmp_path / name))

    assert [(each.name, each.attributes) for each in (bird, pair, lasot)] == [
        ("Bird1", ("DEF", "FM")),
        ("Pair-2", ()),
        ("bird-1", ("POC", "OV")),
    ]
    assert (bird.truths == truths).all() and (pair.truths == truths).all()
    assert np.isnan(lasot.truths[:, 0]).tolist() == [False, False, True, False, False, False]


def test_the_command_scores_by_attribute_plots_and_goes_on_past_a_bad_sequence(tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    for name in ("a", "b", "broken"):
        lay_out(data / name)
    (data / "a" / "attrs.txt").write_text("FM")
    (data / "broken" / "groundtruth.txt").write_text("1,2,30,40\n1,2,3\n")

    done = run(
        "wild", "evaluate-tracker", data, "--method", "default", "--method", "rfcft", "--backbone", RESNET, "-o", out
    )

    assert done.returncode == 1 and "broken" in done.stderr and "line 2" in done.stderr
    for figures in (scores := json.loads((out / "scores.json").read_text())).values():
        assert {name: each["sequences"] for name, each in figures.items()} == {
            "all": 2,
            "attribute FM": 1,
            "sequence a": 1,
            "sequence b": 1,
        }
        assert figures["all"]["precision"] == figures["all"]["success"] == 1
    assert list(scores) == ["default", "rfcft"]
    assert all(cv2.imread(str(out / name)).std() > 5 for name in ("plots.png", "plots-FM.png"))
