"""Merging in the background."""

from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from footage import random_model
from lab import answer
from served import served
from wild_server.jobs import backlog
from wild_server.storage.tables import answers, job_videos, outputs, units
from wild_shared.results.outputs import render_results
from wild_shared.results.series import Series
from wild_shared.settings import Analysis

VIDEOS = 40


@pytest.fixture
def api(tmp_path):
    """With a job of many clips, each of them scanned and none merged."""
    with served(tmp_path / "data") as opened:
        researcher, house = opened.account("researcher"), opened.account("house")
        clip = researcher.upload(opened.clip())
        videos = [{"name": f"{number}.mp4", "sha256": clip} for number in range(VIDEOS)]
        researcher.ok("POST", "/jobs", json={"model": researcher.upload(random_model().to_bytes()), "videos": videos})
        while given := house.claim(8).assignments:
            house.report(*map(answer, given))
        yield opened


def merged(api):
    with api.site.database.read() as db:
        return set(db.scalars(sa.select(job_videos.c.id).where(job_videos.c.merged == job_videos.c.revision)))


def test_a_video_that_cannot_be_merged_is_named_once_and_holds_up_no_other(api, caplog):
    with api.site.database.write() as db:
        first = sa.select(units.c.id).where(units.c.job_video_id == 1)
        db.execute(answers.update().where(answers.c.unit_id.in_(first)).values(content=b"rot"))
    for _ in range(4):
        backlog.merge_finished(api.site)

    assert merged(api) == set(range(2, VIDEOS + 1))
    assert caplog.text.count("video 1 cannot be merged") == 1


def test_the_review_queue_does_not_wait_for_the_background(api):
    queue = api.account("researcher").ok("GET", "/jobs/1/queue", params={"limit": 500})

    assert {doubt["video"] for doubt in queue["doubts"]} == set(range(1, VIDEOS + 1))


def test_while_one_process_merges_another_does_not(api):
    with api.site.database.lock("merging"):
        backlog.merge_finished(api.site)

    assert merged(api) == set()


@pytest.mark.parametrize(("busy", "seconds"), [(True, 10), (False, 1)])
def test_merging_takes_a_tenth_of_the_time_while_attempts_are_out(api, monkeypatch, busy, seconds):
    if busy:
        api.account("researcher").submit(api.clip(seed=2))
        assert api.account("house").claim().assignments
    clock, starts, real = SimpleNamespace(now=0.0), [], backlog.merge_videos

    def sleep(seconds):
        clock.now += seconds

    def merge_in_a_second(site, videos):
        starts.append(clock.now)
        sleep(1)
        real(site, videos)

    monkeypatch.setattr(backlog, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    monkeypatch.setattr(backlog, "merge_videos", merge_in_a_second)
    for _ in range(20):
        backlog.merge_finished(api.site)
        sleep(1)

    assert starts[1] - starts[0] == pytest.approx(seconds)
    assert len(merged(api)) == VIDEOS


def test_the_chart_is_drawn_when_asked_for_and_equals_a_local_one(api):
    researcher = api.account("researcher")
    series = Series.from_bytes(researcher.ok("GET", "/jobs/1/videos/1/scan.safetensors"))
    with api.site.database.read() as db:
        assert "series.png" not in db.scalars(sa.select(outputs.c.name)).all()
    local = render_results("0.mp4", series, random_model(), Analysis())[1]

    assert [researcher.ok("GET", "/jobs/1/videos/1/series.png") for _ in range(2)] == [local["series.png"]] * 2
