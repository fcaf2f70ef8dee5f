"""The footage of orders and reviews, on its way to the house and to researchers."""

import os
import time
from contextlib import closing
from queue import SimpleQueue

import pytest

from footage import random_model, write_clip
from lab import answer
from served import served
from wild_client.connection import Connection
from wild_client.home import Home
from wild_client.inputs import KEPT_S, RecentInputs
from wild_client.manners import Limits
from wild_client.outbox import Outbox
from wild_client.workbench import Workbench


@pytest.fixture
def api(tmp_path):
    with served(tmp_path / "data") as opened:
        yield opened


@pytest.fixture
def in_place(api, tmp_path):
    """A clip in an archive, and how a request names it."""
    api.site.archives = [archive := tmp_path / "archive"]
    archive.mkdir()
    clip = write_clip(archive / "clip.mp4")
    return clip, api.account("researcher").ok("POST", "/archives/videos", json={"paths": [str(clip)]})["videos"][0]


def test_the_house_downloads_footage_in_place_once_for_two_orders(api, in_place, engine, tmp_path):
    (clip, video), researcher, house = in_place, api.account("researcher"), api.account("house")
    model, home, ended, downloaded = researcher.upload(random_model().to_bytes()), Home(tmp_path), SimpleQueue(), []
    with closing(Connection(api.address, house.token)) as connection:
        bench = Workbench(engine, connection, home, outbox := Outbox(home.outbox), Limits, lambda _, e: ended.put(e))
        for frame in (1, 2):
            researcher.ok("POST", "/orders", json={"kind": "render", "video": video, "model": model, "stills": [frame]})
            bench.take(*house.claim().assignments)
            assert ended.get() is None
            outbox.send(connection)
            downloaded.append(home.downloaded)

    assert "heat-2.png" in researcher.ok("GET", "/jobs/2")["files"]
    assert downloaded[0] > clip.stat().st_size
    assert downloaded[1] - downloaded[0] == 2  # the last byte of each, with its hash


def test_footage_in_place_that_now_leads_out_of_the_archive_is_not_sent(api, in_place, tmp_path):
    (clip, video), researcher = in_place, api.account("researcher")
    entry = researcher.ok("POST", "/library", json=video)["id"]
    assert researcher.ok("GET", f"/library/{entry}/file") == clip.read_bytes()
    clip.symlink_to(clip.rename(tmp_path / "outside.mp4"))

    assert "no longer in an archive" in researcher.get(f"/library/{entry}/file").json()["reason"]


def test_recent_inputs_give_way_to_work_and_go_after_an_hour(tmp_path):
    recent = RecentInputs(kept := tmp_path / "kept")
    for name, age in {"stale": KEPT_S + 60, "older": 120, "newer": 60}.items():
        (kept / name).write_bytes(bytes(100))
        os.utime(kept / name, (time.time() - age,) * 2)
    recent.trim(1000)
    assert {path.name for path in kept.iterdir()} == {"older", "newer"}
    recent.trim(199)

    assert [path.name for path in kept.iterdir()] == ["newer"]


def test_a_job_says_which_of_its_videos_have_corrections(api):
    researcher, house = api.account("researcher"), api.account("house")
    researcher.submit(api.clip())
    house.report(answer(*house.claim().assignments))
    assert researcher.ok("GET", "/jobs/1/corrected") == []
    marks = [{"start_frame": 0, "end_frame": 9, "behaviour": "on nest"}]
    researcher.ok("POST", "/reviews/1/corrections", json={"marks": marks})

    assert researcher.ok("GET", "/jobs/1/corrected") == [1]
    assert api.account("researcher", "other").get("/jobs/1/corrected").status_code == 404
