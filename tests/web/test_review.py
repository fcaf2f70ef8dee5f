"""The library, corrections, blind review and uploaded results, through the API."""

import csv

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wild
from browsing import scanned
from footage import random_model, write_clip
from lab import answer
from processes import run
from wild_server.review.bouts import Signed, found_bouts, lay_over, wilson
from wild_server.review.views import extremes
from wild_shared.files import sha256
from wild_shared.labels import EMPTY, PRESENT, UNKNOWN
from wild_shared.protocol.labelling import Drawing
from wild_shared.protocol.orders import MODEL_FILE, Delivery
from wild_shared.protocol.review import BEHAVIOURS, Mark
from wild_shared.protocol.work import Outcome, Report
from wild_shared.season.recordings import EventRow
from wild_shared.video.index import index_video
from wild_shared.video.reader import read_pictures


def mark(start, end, behaviour, **more):
    return {"marks": [{"start_frame": start, "end_frame": end, "behaviour": behaviour, **more}]}


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29), st.sampled_from(list(BEHAVIOURS))), max_size=6))
def test_each_frame_takes_its_last_correction_or_else_the_models_answer(steps):
    events = [EventRow("present", 0, 11, 0, 1.2, 0.9), EventRow("absent", 12, 29, 1.2, 3, 0.8)]
    expected, marks = [("on nest", None)] * 12 + [("empty", None)] * 18, []
    for *ends, behaviour in steps:
        marks.append(Signed(Mark(start_frame=min(ends), end_frame=max(ends), behaviour=behaviour), "someone"))
        expected[min(ends) : max(ends) + 1] = [(behaviour, "someone")] * (max(ends) + 1 - min(ends))
    bouts = lay_over(found_bouts(events, region=False), marks, np.arange(31) / 10)

    assert [(b.behaviour, b.reviewer) for b in bouts for _ in range(b.start_frame, b.end_frame + 1)] == expected
    assert [(b.start_s, b.end_s) for b in bouts] == [(b.start_frame / 10, (b.end_frame + 1) / 10) for b in bouts]


def test_an_animal_that_passes_is_not_part_of_an_empty_bout():
    rows = [("absent", 0, 19), ("peak", 5, 7), ("peak", 18, 22), ("present", 20, 29), ("peak", 25, 26)]
    bouts = found_bouts([EventRow(*row, row[1], row[2] + 1, 0.9) for row in rows], region=False)

    assert [(bout.behaviour, bout.start_frame, bout.end_frame, bout.end_s) for bout in bouts] == [
        ("empty", 0, 4, 5),
        ("off nest", 5, 7, 8),
        ("empty", 8, 17, 18),
        ("off nest", 18, 19, 20),
        ("on nest", 20, 29, 30),
    ]


@pytest.mark.parametrize(("wrong", "checked"), [(0, 20), (1, 29), (81, 263), (15, 15)])
def test_the_interval_ends_where_the_score_test_rejects(wrong, checked):
    for end in wilson(wrong, checked):
        assert (wrong / checked - end) ** 2 == pytest.approx(1.96**2 * end * (1 - end) / checked, abs=1e-5)


@given(st.lists(st.integers(-1, 99), min_size=1, max_size=200))
def test_a_thinned_chart_keeps_its_peak_its_gaps_and_its_ends(values):
    shown = extremes(np.array(values), 5)

    assert len(shown) <= 12
    assert (shown[0], shown[-1]) == (0, len(values) - 1)
    assert {min(values), max(values)} <= {values[place] for place in shown}


def test_later_stretches_win_boxes_win_and_a_brief_mistake_is_always_learnt_from():
    stretches = [(0, 6, True), (2, 4, False), (9, 9, False)]
    keys = ("start_frame", "end_frame", "present")
    drawing = Drawing(
        stretches=[dict(zip(keys, s, strict=True)) for s in stretches], boxes=[{"frame": 9, "box": (0, 0, 9, 9)}]
    )
    labels = drawing.labels(10)

    assert labels.presence.tolist() == [PRESENT] * 2 + [EMPTY] * 3 + [PRESENT] * 2 + [UNKNOWN] * 2 + [PRESENT]
    assert labels.boxes == {9: [(0, 0, 9, 9)], 3: []}


def test_a_correction_outlasts_its_job_wins_in_the_next_ones_report_and_reaches_training(api):
    researcher, clip = api.account("researcher"), api.clip()
    video = scanned(api, researcher, clip)
    researcher.ok("POST", f"/reviews/{video}/corrections", json=mark(10, 19, "preening", state="on"))
    researcher.ok("DELETE", "/jobs/1")
    video = scanned(api, researcher, clip, analysis={"stride": 8})
    review = researcher.ok("GET", f"/reviews/{video}")
    (bout,) = [bout for bout in review["bouts"] if bout["reviewer"]]
    report = list(csv.DictReader(researcher.ok("POST", "/reports", json={"jobs": [2]}).decode().splitlines()))

    assert (bout["start_frame"], bout["end_frame"], bout["behaviour"]) == (10, 19, "preening")
    assert review["behaviours"]["preening"] == "on"
    assert [(row["state"], float(row["start_offset_s"])) for row in report if row["reviewed"] == "1"] == [
        ("on", bout["start_s"])
    ]
    assert all(doubt["bout"]["start_frame"] != 10 for doubt in researcher.ok("GET", "/jobs/2/queue")["doubts"])
    researcher.ok("POST", "/trainings", json={"videos": [1], "start": sha256(random_model().to_bytes())})
    (lesson,) = api.account("house").claim().assignments[0].order.lessons
    assert np.flatnonzero(lesson.drawing.labels(60).presence == PRESENT).tolist() == list(range(10, 20))
    undone = researcher.ok("DELETE", f"/reviews/{video}/corrections/{review['last_correction']}")
    assert not any(bout["reviewer"] for bout in undone["bouts"])


def test_only_the_owner_corrects_and_only_those_it_is_shared_with_see_frames(api):
    owner, other = api.account("researcher", "owner"), api.account("researcher", "other")
    video = scanned(api, owner, clip := api.clip())

    def statuses():
        reading = (f"/reviews/{video}", f"/reviews/{video}/chart", f"/videos/{sha256(clip)}/frames/0")
        writing = other.post(f"/reviews/{video}/corrections", json=mark(0, 1, "empty"))
        return {other.get(path).status_code for path in (*reading, "/jobs/1/queue")}, writing.status_code

    assert statuses() == ({404}, 404)
    owner.ok("POST", "/jobs/1/share", json={"account": "other"})
    assert statuses() == ({200}, 403)
    for bad in (mark(0, 10**6, "empty"), mark(5, 4, "empty"), mark(0, 1, "preening")):
        assert owner.post(f"/reviews/{video}/corrections", json=bad).status_code == 422
    owner.ok("POST", f"/reviews/{video}/corrections", json=mark(0, 1, "=1+1", state="off"))
    assert b",'=1+1," in owner.ok("GET", f"/reviews/{video}/bouts.csv")


def test_an_upload_without_a_hash_resumes_and_its_frames_are_those_of_the_analysis(api):
    researcher, path = api.account("researcher"), write_clip(api.site.folder.parent / "clip.mp4")
    content, route = path.read_bytes(), "/files/unhashed/part"
    query = {"key": "k", "name": "nest/ü.mp4", "size": len(content)}
    assert researcher.ok("PUT", route, params=query, content=content[:999])["entry"] is None
    offset = researcher.ok("GET", route, params={"key": "k"})["received"]
    entry = researcher.ok("PUT", route, params=query | {"offset": offset}, content=content[offset:])["entry"]
    pictures = [picture.rgb().astype(int) for _, picture in read_pictures(path, index_video(path), range(60))]

    assert (offset, entry["sha256"], entry["frames"]) == (999, sha256(content), 60)
    for frame, around in ((37, 1), (21, 16), (22, 16)):
        jpeg = researcher.ok("GET", f"/videos/{entry['sha256']}/frames/{frame}", params={"around": around})
        shown = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
        assert np.argmin([np.abs(picture - shown).mean() for picture in pictures]) == frame
    assert researcher.get(f"/videos/{entry['sha256']}/frames/60").status_code == 404
    assert researcher.put(route, params=query | {"size": 5}, content=b"notes").status_code == 422
    assert not api.site.files.has(sha256(b"notes"))
    researcher.ok("DELETE", f"/library/{entry['id']}")
    assert not api.site.files.has(entry["sha256"])


def test_labels_that_do_not_fit_or_would_overwrite_newer_ones_are_refused(api):
    researcher = api.account("researcher")
    researcher.ok("POST", "/library", json={"name": "a.mp4", "sha256": researcher.upload(api.clip())})
    second = researcher.ok("POST", "/library", json={"name": "a.mp4", "sha256": researcher.upload(api.clip(seed=1))})

    def redraw(revision, frame=0, box=(0, 0, 9, 9)):
        body = {"revision": revision, "drawing": {"boxes": [{"frame": frame, "box": box}]}}
        return researcher.put("/library/1/drawing", json=body).status_code

    assert second["name"] == "a (2).mp4"
    assert "no frame has a box" in researcher.post("/trainings", json={"videos": [1]}).json()["reason"]
    assert [redraw(0), redraw(0), redraw(1, frame=60), redraw(1, box=(0, 0, 9999, 9))] == [200, 409, 422, 422]


def test_uploaded_results_keep_their_bytes_and_blind_checks_count_mistakes(api, tmp_path, lesson, nest_model):
    researcher, results = api.account("researcher"), tmp_path / "results"
    wild.detect(lesson[0], nest_model, results, progress=False)
    access = ("--server", api.address, "--token", researcher.token)
    random_model().save(tmp_path / "other")
    refused = run("wild", "upload", results, "--model", tmp_path / "other", *access)
    done = run("wild", "upload", results, "--model", nest_model, *access)

    assert (refused.returncode, "another model" in refused.stderr, done.returncode) == (1, True, 0)
    for name in ("series.csv", "events.csv"):
        assert researcher.ok("GET", f"/jobs/1/videos/1/{name}") == (results / "lesson.mp4" / name).read_bytes()
    assert api.account("house").claim().assignments == []
    assert researcher.ok("POST", "/reports", json={"jobs": [1]}).count(b",on,") == 2
    sure = [doubt["bout"]["confidence"] for doubt in researcher.ok("GET", "/jobs/1/queue")["doubts"]]
    assert sure == sorted(sure) != []

    for frame, state in ((10, "on"), (20, "on"), (95, "off"), (100, "on"), (30, "unknown")):
        researcher.ok("POST", "/reviews/1/checks", json={"frame": frame, "state": state})
    researcher.ok("POST", "/reviews/1/corrections", json=mark(0, 149, "on nest"))
    (rate,) = researcher.ok("GET", "/jobs/1/error-rates")
    assert (rate["checked"], rate["wrong"], rate["rate"]) == (4, 1, 0.25)
    assert set(researcher.ok("GET", "/jobs/1/sample")) == {"nest", "video", "sha256", "frame"}

    scan = sha256((results / "lesson.mp4" / "scan.safetensors").read_bytes())
    video = {"name": "other.mp4", "sha256": researcher.upload(api.clip(size=(320, 240))), "scan": scan}
    researcher.ok("POST", "/scans", json={"model": sha256(nest_model.read_bytes()), "videos": [video]})
    assert "another video" in researcher.ok("GET", "/jobs/2/videos")[0]["problem"]


def test_corrections_follow_footage_that_is_moved_in_its_archive(api, tmp_path):
    api.site.archives, researcher = [tmp_path / "archive"], api.account("researcher")
    clip, model = write_clip(tmp_path / "archive/old/a.mp4"), researcher.upload(random_model().to_bytes())

    def scan(folder):
        videos = researcher.ok("POST", "/archives/videos", json={"paths": [str(folder)]})["videos"]
        researcher.ok("POST", "/jobs", json={"model": model, "videos": videos})
        house = api.account("house")
        house.report(*map(answer, house.claim(8).assignments))

    scan(clip.parent)
    researcher.ok("POST", "/reviews/1/corrections", json=mark(0, 59, "brooding"))
    scan(clip.parent.rename(tmp_path / "archive/new"))
    review = researcher.ok("GET", "/reviews/2")

    assert [bout["behaviour"] for bout in review["bouts"]] == ["brooding"]
    assert researcher.ok("POST", "/reports", json={"jobs": [2]}).splitlines()[1].endswith(b",1")
    assert researcher.ok("GET", "/jobs/2/queue")["left"] == 0
    assert not researcher.ok("DELETE", f"/reviews/2/corrections/{review['last_correction']}")["last_correction"]


def test_a_video_that_is_uploaded_again_in_its_folder_moves_there(api):
    researcher = api.account("researcher")
    entry = {"sha256": researcher.upload(api.clip())}
    names = [
        researcher.ok("POST", "/library", json=entry | {"name": n})["name"] for n in ("a.mp4", "east/a.mp4", "b.mp4")
    ]

    assert names == ["a.mp4", "east/a.mp4", "east/a.mp4"]


def test_a_cancelled_job_does_not_hide_a_finished_one_in_a_report(api):
    researcher, clip = api.account("researcher"), api.clip()
    scanned(api, researcher, clip)
    finished = researcher.ok("POST", "/reports", json={"jobs": [1]})
    researcher.ok("POST", f"/jobs/{researcher.submit(clip, name='again')['id']}/cancel")

    assert researcher.ok("POST", "/reports", json={"jobs": [1, 2]}) == finished


def test_training_again_brings_back_a_model_that_was_taken_out_of_the_library(api):
    researcher, house, model = api.account("researcher"), api.account("house"), random_model(1).to_bytes()
    researcher.ok("POST", "/library", json={"name": "a.mp4", "sha256": researcher.upload(api.clip())})
    drawing = {"boxes": [{"frame": 0, "box": (0, 0, 40, 40)}]}
    researcher.ok("PUT", "/library/1/drawing", json={"revision": 0, "drawing": drawing})
    researcher.ok("POST", "/trainings", json={"videos": [1]})
    (held,) = house.claim().assignments
    house.ok("PUT", f"/work/attempts/{held.attempt}/files/{sha256(model)}", content=model)
    result = Delivery(files={MODEL_FILE: sha256(model)}).model_dump_json().encode()
    house.report(Report(attempt=held.attempt, outcome=Outcome.ANSWERED, result=result))
    researcher.ok("DELETE", "/library/2")

    assert researcher.ok("POST", "/trainings", json={"videos": [1]})["id"] == 1
    assert [entry["sha256"] for entry in researcher.ok("GET", "/library", params={"shelf": "model"})] == [sha256(model)]
