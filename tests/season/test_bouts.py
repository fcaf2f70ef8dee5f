"""Joining plain stretches into bouts, days and hours."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wild_shared.errors import InputError
from wild_shared.season.page import render_page
from wild_shared.season.placing import ReportOptions
from wild_shared.season.recordings import Recording, State, Stretch
from wild_shared.season.report import Report

STATES = {"#": State.ON, ".": State.OFF, "?": State.UNKNOWN}


def clip(name, script, step=60, **fields):
    """A letter of `script` for each `step` seconds."""
    stretches = [Stretch(n * step, (n + 1) * step, STATES[letter], 0.9) for n, letter in enumerate(script)]
    return Recording(name, stretches, len(script) * step, **fields)


def report(*recordings, zone="Europe/Oslo", **options):
    return Report.of(recordings, ReportOptions(zone=zone, **options))


def lengths(made):
    return [(row.state, row.duration_s) for row in made.bouts]


@pytest.mark.parametrize(
    ("start", "script", "expected"),
    [
        ("100210", "#.", [("off", 60), ("on", 130), ("off", 60)]),
        ("100211", "#.", [("off", 60), ("on", 60), ("unknown", 11), ("on", 60), ("off", 60)]),
        ("100203", ".#", [("off", 60), ("on", 60), ("unknown", 3), ("off", 60), ("on", 60)]),
        ("100200", ".#", [("off", 60), ("on", 60), ("off", 60), ("on", 60)]),
        ("100130", "#.", [("off", 60), ("on", 90), ("off", 60)]),
    ],
)
def test_a_short_gap_is_bridged_only_if_both_sides_agree_and_overlaps_count_once(start, script, expected):
    assert lengths(report(clip("20260501_100000.mp4", ".#"), clip(f"20260501_{start}.mp4", script))) == expected


@given(st.lists(st.tuples(st.integers(0, 60), st.text("#.?", min_size=1, max_size=15)), min_size=1, max_size=6))
def test_any_files_give_each_second_the_state_of_the_earliest_file_that_knows_it(files):
    files, origin = sorted(dict(files).items()), datetime(2026, 5, 1, 23, 59, 30, tzinfo=UTC)
    truth = np.full(80, "unknown")
    for start, script in reversed(files):
        for second, letter in enumerate(script, start):
            truth[second] = truth[second] if letter == "?" else STATES[letter].value
    clips = (clip(f"{origin + timedelta(seconds=start):%Y%m%d%H%M%S}.avi", script, 1) for start, script in files)
    made = report(*clips, zone="UTC", bridge_s=0)
    found = [row.state for row in made.bouts for _ in range(int(row.duration_s))]
    assert found == truth[files[0][0] : max(start + len(script) for start, script in files)].tolist()
    assert sum(row.on_s or 0 for row in made.hours) == (truth == "on").sum()
    assert sum(row.off_bouts or 0 for row in made.days) == sum(row.state == "off" for row in made.bouts)
    assert b"nan" not in render_page(made)


def test_a_day_leaves_cut_short_bouts_out_of_lengths_and_counts_a_bout_once():
    first, second = report(clip("2026-05-01 23.50.00.mp4", "..##.###....#?.#")).days
    assert (first.off_bouts, first.mean_off_s, first.longest_off_s, first.bouts_cut_short) == (3, 150, 240, 1)
    assert (first.constancy, first.visits, first.coverage) == (0.5, 2, "partial")
    assert (first.first_departure[11:19], first.last_return[11:19]) == ("23:54:00", "23:55:00")
    assert (second.off_bouts, second.mean_off_s, second.constancy, second.first_departure) == (1, None, 0.4, None)


def test_a_persons_correction_wins_and_is_marked():
    plain = clip("20260501_100000.mp4", "###.")
    corrected = Recording(plain.name, [*plain.stretches, Stretch(60, 90, State.OFF, reviewed=True)], 240)
    rows = report(corrected).bouts
    assert [(row.state, row.duration_s, row.reviewed) for row in rows] == [
        ("on", 60, False),
        ("off", 30, True),
        ("on", 90, False),
        ("off", 60, False),
    ]


def test_triggered_clips_give_visits_and_no_constancy():
    clips = clip("A/20260501_100000.avi", "#.", 5), clip("A/20260501_110000.avi", ".#", 5)
    made = report(*clips, deployments=[{"folder": "A", "recording": "triggered"}])
    assert [(row.visits, row.constancy, row.off_bouts, row.visits_per_h) for row in made.days] == [
        (2, None, None, None)
    ]
    assert {row.constancy for row in made.hours} == {None}


@pytest.mark.parametrize(
    ("name", "zone", "cause"),
    [
        ("PICT0001.AVI", "UTC", "shows no start time"),
        ("20260501_100000.mp4", None, "give --zone"),
        ("20260329_023000.mp4", "Europe/Oslo", "daylight saving skips"),
        ("20261025_023000.mp4", "Europe/Oslo", "daylight saving repeats"),
    ],
)
def test_no_clock_time_is_invented(name, zone, cause):
    made = report(clip(name, "#.#"), zone=zone)
    assert [(row.start, row.start_offset_s) for row in made.bouts] == [(None, 0), (None, 60), (None, 120)]
    assert made.days == made.hours == [] and cause in made.notes[0]
    assert made.nests[0].constancy == pytest.approx(2 / 3)
    assert name.encode() in render_page(made)


def test_files_in_the_repeated_hour_are_placed_by_their_neighbours():
    times = ["0135", "0200", "0225", "0250", "0215", "0240", "0305"]
    made = report(*(clip(f"20261025_{time}00.mp4", "#" * 25) for time in times))
    assert lengths(made) == [("on", 175 * 60)]
    assert [row.hour for row in made.hours][:5] == [0, 1, 2, 2, 3] and len(made.hours) == 25


@pytest.mark.parametrize(
    ("name", "created", "options", "start"),
    [
        ("ch01_20260501T101500Z.mp4", None, {}, "12:15:00.000+02:00"),
        ("2026-05-01/10-15-00.mp4", None, {}, "10:15:00.000+02:00"),
        ("20260501_101500-20260501_111500.mp4", None, {}, "10:15:00.000+02:00"),
        ("n7 05012026 x 1015PM.mp4", None, {"clock": "%m%d%Y*%I%M%p"}, "22:15:00.000+02:00"),
        ("2026-05-01 03.15.00 pm.mp4", None, {}, "15:15:00.000+02:00"),
        ("2026-05-01_03-15-00_PM_cam1.mp4", None, {}, "15:15:00.000+02:00"),
        ("20260501_031500_amsel.mp4", None, {}, "03:15:00.000+02:00"),
        ("20260501_101500_PM3.mp4", None, {}, "10:15:00.000+02:00"),
        ("20260501T101500Z-20260501T111500Z.mp4", None, {}, "12:15:00.000+02:00"),
        ("2026-05-01/101500123.mp4", None, {}, "10:15:00.000+02:00"),
        ("PXL_20260501_101500123.mp4", None, {}, "10:15:00.000+02:00"),
        ("2026-05-01T10-15-00-0400.mp4", None, {}, "16:15:00.000+02:00"),
        ("20260501_101500-0400.mp4", None, {}, "10:15:00.000+02:00"),
        ("20260501_101500_UTC.mp4", None, {}, "12:15:00.000+02:00"),
        ("20260501_101500/IMG_1.mp4", None, {}, "10:15:00.000+02:00"),
        ("x/IMG_1.mp4", None, {"starts": {"img_1": "2026-05-01T10:15"}}, "10:15:00.000+02:00"),
        ("x/IMG_1.mp4", None, {"starts": {"D:\\may\\x\\IMG_1.MP4": "2026-05-01T10:15"}}, "10:15:00.000+02:00"),
        ("1777630500.ts", None, {"clock": "%s"}, "12:15:00.000+02:00"),
        ("a.mp4", "2026-05-01T10:15:00.000000Z", {"clock": "container"}, "10:15:00.000+02:00"),
        ("a.mp4", "2026-05-01T10:15:00.000000Z", {"clock": "container-utc"}, "12:15:00.000+02:00"),
        ("a.mov", "2026-05-01T10:15:00-0400", {"clock": "container"}, "16:15:00.000+02:00"),
        ("a.avi", "2026-05-01 10:15:00", {"clock": "container", "camera_zone": "UTC+1"}, "11:15:00.000+02:00"),
        (
            "x/20260101_000000.avi",
            None,
            {"starts": {"x\\20260101_000000.avi": "2026-05-01T10:15"}},
            "10:15:00.000+02:00",
        ),
    ],
)
def test_the_start_comes_from_the_name_the_container_or_a_table(name, created, options, start):
    assert report(clip(name, "#", created=created), **options).bouts[0].start == f"2026-05-01T{start}"


def test_a_time_just_short_of_a_minute_is_never_written_with_sixty_seconds():
    stretches = [Stretch(0, 299.9996, State.ON), Stretch(299.9996, 400, State.OFF)]
    assert report(Recording("20260501_235500.mp4", stretches, 400)).bouts[1].start_local == "2026-05-02 00:00:00"


def test_a_camera_whose_clock_was_reset_adds_one_day_and_not_decades():
    made = report(clip("20000101_000000.avi", "#"), clip("20260501_100000.avi", "#"), clip("20260503_100000.avi", "."))
    assert [(row.date[5:], row.constancy) for row in made.days] == [
        ("01-01", 1),
        ("05-01", 1),
        ("05-02", None),
        ("05-03", 0),
    ]


def test_a_start_that_fits_two_files_is_refused():
    with pytest.raises(InputError, match="fits several files"):
        report(clip("A/a.avi", "#"), clip("B/a.avi", "#"), starts={"a.avi": "2026-05-01T10:15"})


@pytest.mark.parametrize("name", ["=cmd()", "+1", "-x", "@a", "<script>alert(1)<"])
def test_names_stay_text(name):
    made = report(clip(f"{name}/20260501_100000.avi", "#.", notes=[name]))
    assert made.csv("days").splitlines()[1].decode().startswith(name if name[0] == "<" else f"'{name}")
    assert b"<script" not in render_page(made)


def test_counters_and_a_folders_time_that_several_videos_share_are_no_start():
    names = ("2026-05-10/05010023.MP4", "20260501_0001234.mp4", "20260501_080000/a.mp4", "20260501_080000/b.mp4")
    assert [row.start for row in report(*(clip(name, "#") for name in names)).files] == [None] * 4


def test_a_start_that_fits_no_file_and_footage_that_overlaps_are_named():
    clips = clip("a_20260501_100000.mp4", "#" * 60), clip("b_20260501_103000.mp4", "." * 60)
    notes = " ".join(report(*clips, starts={"c.mp4": "2026-05-01T10:15"}).notes)
    assert "fit no file, such as that of c.mp4" in notes
    assert report(clip("a.mp4", "#"), starts={"cam2/a.mp4": "2026-05-01T10:15"}).files[0].start is None
    assert "0.50 h of the footage of nest overlaps" in notes
    assert "overlaps" not in " ".join(report(clips[0], clip("20260501_105955.mp4", "#")).notes)


def test_a_time_lapse_is_reported_in_real_time_and_its_offsets_in_the_files():
    lapse = clip("20260501_100000.mp4", "#.#", 2, frames=60)
    made = report(lapse, frame_interval_s=30)
    assert lengths(made) == [("on", 600), ("off", 600), ("on", 600)]
    assert [(row.start_local[11:], row.start_offset_s) for row in made.bouts][1] == ("10:10:00", 2)


def test_stills_give_visits_only_if_their_interval_is_known():
    times = ("100000", "100101", "100200", "100302", "100400")
    stills = [clip(f"20260501_{time}.jpg", state, 0.04, frames=1) for time, state in zip(times, ".##.#", strict=True)]
    unspaced, spaced = report(*stills), report(*stills, frame_interval_s=60)
    assert unspaced.nests[0].visits is None and "--frame-interval" in " ".join(unspaced.notes)
    assert lengths(spaced) == [("off", 61), ("on", 121), ("off", 60), ("on", 58)] and spaced.nests[0].visits == 2


def test_a_folder_whose_name_is_not_unicode_is_a_nest():
    made = report(clip("R\udcf8d/20260501_100000.mp4", "#."))
    assert b"R?d,on" in made.csv("bouts") and b"R?d" in render_page(made)
