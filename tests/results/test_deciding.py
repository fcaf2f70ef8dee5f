"""From footage to events, on generated scenes whose truth is known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import wild
from footage import NEST_SIZE, real, texture
from wild.demo.scene import NestScene

STAY = [("sits", 12)]
EMPTY = [("away", 12)]


@pytest.fixture
def watch(nest_model, tmp_path):
    def watch(script, effect=None, rate=10, calm=False, **options):
        scene = NestScene(script, NEST_SIZE, seed=3, calm=calm, noise=0 if calm else 3)
        if options.pop("with_nest", False):
            options["nest"] = scene.nest
        if not (tmp_path / "clip.mp4").exists():
            scene.film(tmp_path / "clip.mp4", rate, effect=effect)
        return wild.detect(tmp_path / "clip.mp4", nest_model, tmp_path / "out", **options).outcomes[0]

    return watch


def story(outcome, *, also=()):
    """Kinds with their start and end, to the nearest second."""
    shown = {"absent", "present", "on_nest", "unknown", *also}
    return [(event.kind, round(event.start_s), round(event.end_s)) for event in outcome.events if event.kind in shown]


def during(start, end, change):
    return lambda picture, time: change(picture) if start <= time < end else picture


def noisy(picture, deviation):
    return cv2.add(
        picture, np.random.default_rng(int(picture.sum())).normal(0, deviation, picture.shape), dtype=cv2.CV_8U
    )


def infrared(picture):
    """Grey, and lit from the middle."""
    y, x = np.ogrid[-1 : 1 : picture.shape[0] * 1j, -1 : 1 : picture.shape[1] * 1j]
    grey = picture[..., :2].mean(axis=2) * (1.1 - 0.4 * (x * x + y * y))
    return grey.clip(0, 255).astype(np.uint8)[..., None].repeat(3, 2)


BLINDING = {
    "darkness": lambda picture: noisy(picture // 40, 3),
    "fog": lambda picture: (cv2.GaussianBlur(picture, (0, 0), 6) * 0.08 + 185).astype(np.uint8),
    "a covered lens": lambda picture: noisy(cv2.resize(texture(24, 24)[:2, :2] // 3, picture.shape[1::-1]), 2),
    "a knocked camera": lambda picture: cv2.resize(picture[:100, :130][::-1], picture.shape[1::-1]),
    "a camera that sees another place": lambda picture: texture(*picture.shape[1::-1]),
}


@pytest.mark.parametrize(("script", "kind"), [(STAY, "present"), (EMPTY, "absent")])
def test_an_animal_that_is_always_or_never_there_is_so_throughout(watch, script, kind):
    outcome = watch(script)
    assert story(outcome, also=["peak", "two_animals"]) == [(kind, 0, 12)]
    assert outcome.notes == [] and outcome.events[0].confidence > 0.85


def test_an_animal_that_sits_motionless_for_an_hour_stays_present(watch):
    assert story(watch([("away", 60), ("sits", 3600), ("away", 60)], rate=0.5, calm=True)) == [
        ("absent", 0, 60),
        ("present", 60, 3660),
        ("absent", 3660, 3720),
    ]


@pytest.mark.parametrize("cause", BLINDING)
@pytest.mark.parametrize(("script", "kind"), [(STAY, "present"), (EMPTY, "absent")])
def test_what_cannot_be_seen_is_unknown(watch, cause, script, kind):
    outcome = watch(script, during(4, 8, BLINDING[cause]))
    assert story(outcome) == [(kind, 0, 4), ("unknown", 4, 8), (kind, 8, 12)]
    assert "unknown" in outcome.notes[0]
    assert (outcome.folder / "series.csv").read_text().splitlines()[61].endswith(",")


@pytest.mark.parametrize("cause", ["darkness", "a camera that sees another place"])
def test_a_whole_file_that_shows_nothing_is_unknown(watch, cause):
    assert story(watch(STAY, during(0, 12, BLINDING[cause]))) == [("unknown", 0, 12)]


def test_at_dusk_a_sitting_bird_becomes_unknown_and_never_absent(watch):
    outcome = watch([("sits", 60)], lambda picture, time: noisy(cv2.convertScaleAbs(picture, alpha=0.93**time), 2))
    (first, _, fades), *between, (last, _, _) = story(outcome)
    assert (first, last) == ("present", "unknown") and fades > 15
    assert "absent" not in [kind for kind, _, _ in between]


def test_bouts_go_on_through_the_switch_to_infrared(watch):
    outcome = watch([("sits", 8), ("away", 4), ("sits", 4)], during(4, 99, infrared), with_nest=True)
    assert story(outcome) == [("on_nest", 0, 8), ("absent", 8, 12), ("on_nest", 12, 16)]


def test_a_bird_beside_the_nest_is_not_on_it_and_deciding_again_needs_no_scan(watch):
    script = [("sits", 4), ("stands by", 4), ("sits", 4)]
    assert story(watch(script)) == [("present", 0, 12)]
    again = watch(script, with_nest=True)
    assert story(again) == [("on_nest", 0, 4), ("present", 4, 8), ("on_nest", 8, 12)]
    assert again.scanned == 0


def test_two_animals_at_once_are_an_event(watch):
    mate = NestScene([("stands by", 1)], NEST_SIZE, seed=3).picture(0)

    def joined(picture):
        picture[55:125, 210:305] = mate[55:125, 210:305]
        return picture

    outcome = watch(STAY, during(3, 7, joined), with_nest=True)
    assert story(outcome, also=["two_animals"]) == [("on_nest", 0, 12), ("two_animals", 3, 7)]


def test_a_bird_that_flashes_past_is_a_peak_and_does_not_split_the_absence(watch):
    outcome = watch([("away", 5), ("flies past", 0.6), ("away", 6.4)], rate=25)
    assert story(outcome, also=["peak"]) == [("absent", 0, 12), ("peak", 5, 6)]


def test_a_few_wrong_frames_do_not_split_a_bout(watch):
    empty = NestScene(EMPTY, NEST_SIZE, seed=3).picture(5)
    assert story(watch(STAY, during(5, 5.5, lambda _: empty), with_nest=True)) == [("on_nest", 0, 12)]


def test_what_lies_under_a_mask_is_ignored(watch):
    outcome = watch([("stands by", 6), ("sits", 6)], masks=[(225, 65, 70, 50)])
    assert story(outcome) == [("absent", 0, 6), ("present", 6, 12)]


def test_a_model_that_does_not_fit_says_so_and_names_frames_to_label(watch):
    outcome = watch([("sits", 6), ("away", 6)], lambda picture, _: 255 - picture[::-1])
    assert "label frames" in " ".join(outcome.notes)
    assert ("absent", 0, 12) not in story(outcome)


def test_a_bird_in_an_untrained_view_is_found_but_less_surely(nest_model, tmp_path):
    model, clip = wild.Model.load(nest_model), NestScene(STAY, NEST_SIZE).film(tmp_path / "a.mp4")
    elsewhere = model.calibration.model_copy(update={"views": (np.random.default_rng(0).bytes(64).hex(),)})

    known, unknown = (
        wild.detect(clip, each, tmp_path / "out").outcomes[0] for each in (model, replace(model, calibration=elsewhere))
    )

    assert story(known) == story(unknown) == [("present", 0, 12)]
    assert unknown.events[0].confidence < 0.75 < 0.9 < known.events[0].confidence


def test_a_real_empty_chamber_that_slightly_resembles_the_feeder_is_unknown(tmp_path):
    video, boxes, presence = (real("detect", "feeder_a", name) for name in ("video.mp4", "boxes.csv", "presence.csv"))
    model = wild.train(video, boxes=boxes, presence=presence)

    outcome = wild.detect(real("formats", "wmv3_empty_chamber.wmv"), model, tmp_path).outcomes[0]

    assert "absent" not in [kind for kind, _, _ in story(outcome)] and "does not know" in " ".join(outcome.notes)


def test_a_misted_lens_never_makes_a_sitting_bird_absent(watch):
    def mist(picture):
        return (cv2.GaussianBlur(picture, (0, 0), 14) * 0.6 + 70).astype(np.uint8)

    assert "absent" not in [kind for kind, _, _ in story(watch(STAY, during(4, 12, mist)))]


def test_glare_that_leaves_the_bird_visible_costs_no_frame_of_its_visit(watch):
    script = [("away", 3), ("returns", 1), ("sits", 4), ("leaves", 1), ("away", 3)]
    outcome = watch(script, lambda picture, _: cv2.convertScaleAbs(picture, alpha=0.8, beta=45))
    assert [kind for kind, _, _ in story(outcome)] == ["absent", "present", "absent"]


def test_the_same_view_at_another_resolution_is_unknown_until_the_scale_fits(nest_model, tmp_path):
    clip = NestScene([("sits", 2), ("away", 2)], (960, 642)).film(tmp_path / "a.mp4")

    large = wild.detect(clip, nest_model, tmp_path / "out").outcomes[0]
    fitted = wild.detect(clip, nest_model, tmp_path / "out", scale=float(large.notes[0].split("--scale ")[1]))

    assert story(large) == [("unknown", 0, 4)]
    assert story(fitted.outcomes[0]) == [("present", 0, 2), ("absent", 2, 4)]


def test_a_model_that_never_saw_the_nest_empty_warns_when_it_finds_the_bird_throughout(tmp_path):
    scene = NestScene(STAY, NEST_SIZE)
    model = wild.train(clip := scene.film(tmp_path / "a.mp4"), boxes=scene.write_labels(tmp_path)[0], epochs=2)
    assert "never seen the animal's place empty" in " ".join(
        wild.detect(clip, model, tmp_path / "out").outcomes[0].notes
    )


def test_to_such_a_model_a_steady_score_far_below_its_boxes_is_unknown(nest_model, tmp_path):
    model, clip = wild.Model.load(nest_model), NestScene([("sits", 6), ("away", 6)], NEST_SIZE).film(tmp_path / "a.mp4")
    blind = model.calibration.model_copy(update={"blind_spot": True, "typical": 3 * model.calibration.typical})

    outcome = wild.detect(clip, replace(model, calibration=blind), tmp_path / "out").outcomes[0]

    assert story(outcome) == [("unknown", 0, 6), ("absent", 6, 12)]
    assert "label frames" in outcome.notes[0]
