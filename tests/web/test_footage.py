"""Uploading, choosing videos for a job, and reports, in a real browser."""

import csv

from playwright.sync_api import expect

from browsing import downloaded, drop, scanned, sign_in
from databases import sqlite_only
from footage import random_model, write_clip

pytestmark = sqlite_only


def open_footage(api, page):
    researcher = api.account("researcher")
    sign_in(page, api.address, researcher.token)
    page.goto(f"{api.address}/footage")
    return researcher


def test_a_dropped_season_keeps_its_nests_apart_and_its_sidecar_files_out(api, page, tmp_path):
    for seed, name in enumerate(("season/east/a.mp4", "season/west/b.MP4", "season/$RECYCLE.BIN/c.mp4", "odd.mp4")):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write_clip(tmp_path / "clip.mp4", seed=seed).rename(tmp_path / name)
    (tmp_path / "season/east/a.xml").write_text("<camera/>")
    researcher = open_footage(api, page)
    drop(page, tmp_path / "season", (tmp_path / "odd.mp4").rename(tmp_path / "odd.clip"))
    expect(page.locator("#tally")).to_have_text("3 files in your library. 2 files passed over as not footage.")
    expect(page.locator("#videos li")).to_have_count(3)

    model = {"name": "model", "shelf": "model", "sha256": researcher.upload(random_model().to_bytes())}
    researcher.ok("POST", "/library", json=model)
    page.get_by_role("link", name="New job").click()
    page.get_by_label("odd.clip").uncheck()
    expect(page.locator("#nests option")).to_have_text(["2 nests: east, west", "1 nest: season"])
    page.get_by_role("button", name="Submit the job").click()

    expect(page.locator("h1")).to_contain_text("season")
    expect(page.locator("#videos tbody th")).to_have_text(["east/a.mp4", "west/b.MP4"])


def test_a_file_that_vanishes_fails_and_one_dropped_twice_is_sent_once(api, page, tmp_path):
    gone, kept = (write_clip(tmp_path / name, seed=seed) for seed, name in enumerate(("gone.mp4", "kept.mp4")))
    open_footage(api, page)
    page.route("**/unhashed/part*gone*", lambda route: (gone.unlink(), route.continue_()), times=1)
    page.get_by_label("Choose videos").set_input_files([gone, kept, kept])

    expect(page.locator("#tally")).to_have_text("1 file in your library. 1 file failed.")
    expect(page.locator("#uploads")).to_contain_text("gone.mp4the file can no longer be read")
    page.faults[:] = [fault for fault in page.faults if "ERR_FILE_NOT_FOUND" not in fault]


def test_a_table_of_days_says_what_it_lacks_instead_of_coming_empty(api, page):
    researcher = api.account("researcher")
    scanned(api, researcher, api.clip(), video_name="undated.mp4")
    scanned(api, researcher, api.clip(), video_name="20260501_120000.mp4")
    sign_in(page, api.address, researcher.token)
    download = page.get_by_role("button", name="Download")

    def ask(job, zone):
        page.goto(f"{api.address}/jobs/{job}")
        page.get_by_label("Table").select_option("days.csv")
        page.get_by_label("Time zone").fill(zone)

    for zone, cause in (("", "give the cameras' time zone"), ("Europe/Oslo", "the table Files gives the cause")):
        ask(1, zone)
        download.click()
        expect(page.locator("#toast")).to_contain_text(cause)
    ask(2, "Europe/Oslo")
    assert "nest,2026-05-01," in downloaded(page, download)


def test_a_report_joins_the_chosen_jobs_and_names_a_file_that_another_displaces(api, page):
    researcher = api.account("researcher")
    for seed, name in enumerate(("east/a.mp4", "west/a.mp4", "west/a.mp4", "south/a.mp4")):
        scanned(api, researcher, api.clip(seed=seed), video_name=name)
    sign_in(page, api.address, researcher.token)
    page.goto(f"{api.address}/jobs/1")
    page.get_by_text("Add other jobs").click()
    for job in (2, 3):
        page.get_by_label(f"job {job}, 1 video").check()
    page.get_by_label("Table").select_option("files.csv")

    rows = list(csv.DictReader(downloaded(page, page.get_by_role("button", name="Download")).splitlines()))

    assert [row["file"] for row in rows] == ["east/a.mp4", "west/a.mp4", "west/a.mp4 (job 2)"]
    assert "job 3 has another file" in rows[2]["problem"]
