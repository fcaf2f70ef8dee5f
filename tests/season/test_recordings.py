import shutil

import wild
from footage import random_model, remux, write_clip
from wild_shared.season.recordings import read_recording


def test_events_that_a_spreadsheet_has_sorted_leave_the_same_gap(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4")
    gappy = remux(clip, tmp_path / "gappy.ts", lambda place, packet: None if 10 <= place < 40 else packet)
    record = (wild.detect(gappy, random_model(), tmp_path / "out").outcomes[0].folder / "record.json").read_bytes()
    events = b"kind,start_frame,end_frame,start_s,end_s,duration_s,confidence\n"
    events += b"absent,20,29,5.0,6.0,1.0,0.9\npresent,0,19,0.0,5.0,5.0,0.9\n"

    stretches = read_recording("gappy.ts", record, events).stretches

    assert [stretch[:3] for stretch in stretches] == [(0, 1, "on"), (4, 5, "on"), (5, 6, "off")]


def scanned(tmp_path, *names):
    for seed, name in enumerate(names):
        write_clip(tmp_path / "footage" / name, count=10, seed=seed)
    wild.detect(tmp_path / "footage", random_model(), tmp_path / "out")
    return tmp_path / "footage", tmp_path / "out"


def test_a_glimpse_is_a_visit_only_for_a_triggered_camera(tmp_path):
    _, out = scanned(tmp_path, "a.mp4")
    (out / "a.mp4/events.csv").write_text("header\nabsent,0,9,0,1,1,0.9\npeak,0,2,0,0.3,0.3,0.9\n")
    (tmp_path / "table.csv").write_text("folder,recording\n.,triggered\n")

    assert [wild.report(out, deployments=table).nests[0].visits for table in (None, tmp_path / "table.csv")] == [0, 1]


def test_footage_that_was_moved_counts_once_and_a_copy_counts_again(tmp_path):
    footage, out = scanned(tmp_path, "a.mp4", "b.mp4")
    (footage / "a.mp4").rename(footage / "moved.mp4")
    shutil.copy(footage / "b.mp4", footage / "copy.mp4")
    wild.detect(footage, random_model(), out)

    assert [row.file for row in wild.report(out).files] == ["b.mp4", "copy.mp4", "moved.mp4"]


def test_old_results_say_that_the_last_run_failed_or_had_another_region(tmp_path):
    footage, out = scanned(tmp_path, "a.mp4")
    (footage / "a.mp4").write_bytes(b"")
    wild.detect(footage, random_model(), out)
    (tmp_path / "table.csv").write_text("folder,region\n.,1 1 20 20\n")

    made = wild.report(out, deployments=tmp_path / "table.csv")

    assert "the last run on it failed: the file is empty" in made.files[0].notes
    assert "without their deployment's region" in " ".join(made.notes)


def test_a_report_follows_links_to_other_results_once(tmp_path):
    _, out = scanned(tmp_path, "N1/a.mp4", "N2/a.mp4")
    (out / "N2").symlink_to((out / "N2").rename(tmp_path / "elsewhere"))
    (out / "N1/loop").symlink_to(out)

    assert [row.file for row in wild.report(out).files] == ["N1/a.mp4", "N2/a.mp4"]
