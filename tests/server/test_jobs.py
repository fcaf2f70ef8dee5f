"""Uploads, jobs, slices and results over real HTTP."""

import csv
import io
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from footage import moving_pictures, random_model
from lab import answer, failure
from processes import until
from wild_server.footage.slicing import remove_idle_slices
from wild_shared.files import sha256
from wild_shared.model import Model
from wild_shared.video.slices import Slice
from wild_shared.video.writer import video_writer


def series(researcher, job=1):
    video = researcher.ok("GET", f"/jobs/{job}/videos")[0]["id"]
    return list(csv.DictReader(io.StringIO(researcher.ok("GET", f"/jobs/{job}/videos/{video}/series.csv").decode())))


def work(client, story="true"):
    while given := client.claim(4).assignments:
        client.report(*(answer(assignment, story) for assignment in given))


def test_an_upload_that_breaks_off_goes_on_from_where_it_was(api):
    researcher, content = api.account("researcher"), bytes(range(256)) * 4000
    path = f"/files/{sha256(content)}"
    with socket.create_connection(("127.0.0.1", researcher.base_url.port)) as connection:
        head = f"PUT /api/v1{path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {researcher.token}\r\n"
        connection.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content[:300_000])
        received = until(lambda: researcher.ok("GET", path)["received"])

    assert researcher.put(path, params={"offset": 300_001}, content=content[300_001:]).status_code == 409
    assert researcher.ok("PUT", path, params={"offset": received}, content=content[received:])["complete"]
    assert api.site.files.path(sha256(content)).read_bytes() == content


def test_an_upload_over_the_limit_or_with_another_hash_is_not_kept(api):
    admin, path = api.account("admin"), f"/files/{sha256(b'right')}"
    assert admin.put(path, content=b"wrong").status_code == 422
    assert admin.put(path, params={"size": 2}, content=b"right").status_code == 413
    admin.ok("PATCH", "/policy", json={"max_upload_gb": 4e-9})
    assert "over the limit" in admin.put(path, content=b"right").json()["reason"]

    assert admin.ok("GET", path) == {"received": 0, "complete": False}
    assert list(api.site.files) == []


def test_an_unusable_video_is_named_with_its_cause_and_the_job_goes_on(api):
    researcher = api.account("researcher")
    playlist = f"ffconcat version 1.0\nfile {researcher.upload(api.clip(seed=2))}\n".encode()
    contents = {"good": api.clip(), "small": api.clip(size=(48, 48)), "text": b"hello", "playlist": playlist}
    videos = [{"name": name, "sha256": researcher.upload(content)} for name, content in contents.items()]
    request = {"model": researcher.upload(random_model().to_bytes()), "videos": videos, "analysis": {"scale": 0.5}}
    job = researcher.ok("POST", "/jobs", json=request)
    problems = [video["problem"] for video in researcher.ok("GET", "/jobs/1/videos")]

    assert (job["state"], job["frames"], problems[0]) == ("running", 60, None)
    assert "larger --scale" in problems[1]
    assert all("not a video" in problem for problem in problems[2:])
    assert "not a Wildgrid model" in researcher.post("/jobs", json=request | {"model": sha256(b"hello")}).text


@pytest.mark.parametrize("names", [["../up"], ["/root"], ["a//b"], [""], ["same", "same"]])
def test_names_that_would_misplace_results_are_refused(api, names):
    videos = [{"name": name, "sha256": sha256(b"")} for name in names]

    assert api.account("researcher").post("/jobs", json={"model": sha256(b""), "videos": videos}).status_code == 422


def test_the_same_request_is_the_same_job_until_it_is_cancelled(api):
    researcher, clip = api.account("researcher"), api.clip()
    assert [researcher.submit(clip)["id"], researcher.submit(clip)["id"]] == [1, 1]
    researcher.ok("POST", "/jobs/1/cancel")

    assert researcher.submit(clip)["id"] == 2


def test_a_waiting_claim_is_answered_by_a_new_job_and_then_by_its_cancelling(api):
    researcher, volunteer = api.account("researcher"), api.account("volunteer")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(volunteer.claim, wait_s=30)
        researcher.submit(api.clip())
        (assignment,) = waiting.result().assignments
        waiting = pool.submit(volunteer.claim, held=(assignment.attempt,), wait_s=30)
        researcher.ok("POST", "/jobs/1/cancel")

        assert waiting.result().drop == [assignment.attempt]


def test_a_slice_resumes_is_cut_again_if_lost_and_goes_when_its_unit_is_settled(api):
    api.account("researcher").submit(api.clip(), unit_frames=20)
    house = api.account("house")
    (assignment,) = house.claim().assignments
    path = f"/work/attempts/{assignment.attempt}/slice"
    whole = house.get(path)
    api.site.slices.remove(whole.headers["X-Content-SHA256"])

    assert house.get(path, headers={"Range": "bytes=100-"}).content == whole.content[100:]
    assert Slice.from_bytes(whole.content).wanted.tolist() == list(range(20))
    assert Model.from_bytes(house.get(path.replace("slice", "network")).content).network.digest == assignment.network
    remove_idle_slices(api.site)
    assert list(api.site.slices) == [sha256(whole.content)]
    house.report(answer(assignment))
    remove_idle_slices(api.site)
    assert list(api.site.slices) == []


def test_downloading_a_slice_again_comes_out_of_the_budget(api):
    admin, volunteer = api.account("admin"), api.account("volunteer")
    admin.submit(api.clip())
    (assignment,) = volunteer.claim().assignments
    admin.ok("PATCH", "/policy", json={"monthly_gb": 2.5 * assignment.size / 1e9, "mbit_per_s": 50})

    assert [volunteer.get(f"/work/attempts/{assignment.attempt}/slice").status_code for _ in range(3)] == [
        200,
        200,
        429,
    ]


def test_frames_of_a_failed_unit_are_unknown(api):
    researcher, house = api.account("researcher"), api.account("house")
    researcher.submit(api.clip(), unit_frames=20)
    for _ in range(2):
        house.report(failure(*house.claim().assignments))
    work(house)
    rows = series(researcher)

    assert [(row["red"], row["present"]) for row in rows[:20]] == [("", "")] * 20
    assert [row["red"] for row in rows[20:]] == ["4"] * 40


def test_the_series_is_corrected_when_colluders_are_caught(api):
    researcher = api.account("researcher")
    researcher.submit(api.clip(), unit_frames=10)
    for name in "ab":
        work(api.account("volunteer", name), "a long lie")
    assert {row["red"] for row in series(researcher)} == {"10"}
    work(api.account("house"))

    assert {row["red"] for row in series(researcher)} == {"4"}
    assert researcher.ok("GET", "/jobs/1")["corrected"] == 6
    assert [entry["action"] for entry in api.account("admin").ok("GET", "/log")].count("caught") == 2


def test_a_unit_whose_frames_did_not_come_out_is_asked_again_with_a_wider_cut(api, tmp_path):
    options = {"x264-params": "keyint=10:min-keyint=10:scenecut=0:bframes=3:b-adapt=0:open-gop=1"}
    with video_writer(tmp_path / "open.mp4", (96, 64), 10, options) as write:
        for number, picture in enumerate(moving_pictures(60)):
            write(picture, number / 10)
    researcher, house = api.account("researcher"), api.account("house")
    researcher.submit((tmp_path / "open.mp4").read_bytes(), unit_frames=10)
    *others, last = house.claim(10).assignments
    narrow = house.get(f"/work/attempts/{last.attempt}/slice").content
    house.report(*map(answer, others), answer(last, "short", mismatch=True))
    (again,) = house.claim().assignments
    wide = house.get(f"/work/attempts/{again.attempt}/slice").content
    house.report(answer(again, "still short", mismatch=True))

    assert len(Slice.from_bytes(wide).packets) > len(Slice.from_bytes(narrow).packets)
    assert researcher.ok("GET", "/jobs/1")["state"] == "done"
    assert series(researcher)[-1]["red"] == str(len("still short"))


def test_deleting_a_job_frees_what_nothing_else_uses(api):
    one, other, house, clip = (*(api.account("researcher", name) for name in "ab"), api.account("house"), api.clip())
    for researcher, name in ((one, "first"), (one, "second"), (other, "third")):
        researcher.submit(clip, name=name)
    work(house)
    expected = series(one)
    one.ok("DELETE", "/jobs/1")
    assert one.ok("GET", f"/files/{sha256(clip)}")["complete"]
    one.ok("DELETE", "/jobs/2")
    assert not one.ok("GET", f"/files/{sha256(clip)}")["complete"]
    assert series(other, 3) == expected
    other.ok("DELETE", "/jobs/3")

    assert list(api.site.files) == []
    assert house.ok("GET", "/me")["valid"] == 3
