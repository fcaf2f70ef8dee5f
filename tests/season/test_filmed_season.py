"""From a disk of footage to the tables of a paper."""

import shutil

import numpy as np
import pytest

import wild
from processes import run
from seasons import DAY_EDGES, OFF, ON, film_season, read_rows, scripted_bouts, seconds


@pytest.fixture(scope="module")
def season(tmp_path_factory, nest_model):
    folder = tmp_path_factory.mktemp("season")
    truths = film_season(folder)
    table = ["--deployments", folder / "deployments.csv"]
    scanning = run("wild", "detect", folder / "footage", "-m", nest_model, "-o", folder / "results", *table)
    assert scanning.returncode == 1 and "34 scanned" in scanning.stdout and "1 failed" in scanning.stdout
    reporting = run("wild", "report", folder / "results", "-o", folder / "report", *table, TZ="Asia/Tokyo")
    assert reporting.returncode == 0 and "bouts were cut short" in reporting.stderr, reporting.stderr
    return folder, truths


def test_the_bouts_are_those_of_the_script(season):
    folder, truths = season
    rows = read_rows(folder / "report/bouts.csv")
    for nest, truth in truths.items():
        found = [(row["state"], seconds(row["start"]), seconds(row["end"])) for row in rows if row["nest"] == nest]
        assert found == scripted_bouts(truth)
    assert {row["start"][-6:] for row in rows} == {"+01:00", "+02:00"}
    assert any(float(row["bridged_s"]) == 4 and row["start_file"] != row["end_file"] for row in rows)
    assert any(row["state"] == "on" and row["start"][:10] != row["end"][:10] for row in rows)


def test_each_days_and_hours_constancy_is_that_of_the_script(season):
    folder, truths = season
    days, hours = (read_rows(folder / "report" / name) for name in ("days.csv", "hours.csv"))
    assert [row["date"] for row in days] == ["2026-03-28", "2026-03-29", "2026-03-30"] * 3
    for number, row in enumerate(days):
        start, end = DAY_EDGES[number % 3 : number % 3 + 2]
        on, off = ((truths[row["nest"]][start:end] == state).sum() for state in (ON, OFF))
        assert float(row["constancy"]) == pytest.approx(on / (on + off), abs=1e-6)
        assert float(row["unknown_h"]) == pytest.approx((end - start - on - off) / 3600, abs=1e-6)
        offs = [bout for bout in scripted_bouts(truths[row["nest"]]) if bout[0] == "off" and start <= bout[1] < end]
        assert int(row["off_bouts"]) == len(offs)
    assert len(hours) == 3 * 71
    for row in hours:
        hour = truths[row["nest"]][int(seconds(row["start"])) :][:3600]
        assert (float(row["on_s"] or 0), float(row["observed_s"])) == (np.sum(hour == ON), np.sum(hour >= OFF))


def test_the_corrupt_file_is_named_and_python_gives_the_same_tables(season):
    folder, _ = season
    report = wild.report(folder / "results", deployments=folder / "deployments.csv")
    assert [row.file for row in report.files if row.problem] == ["B/PICT0005.MP4"]
    for table in ("bouts", "days", "hours", "nests", "files"):
        assert report.csv(table) == (folder / f"report/{table}.csv").read_bytes()
    assert read_rows(folder / "report/nests.csv")[0]["notes"] == "'=1+1"


def test_one_nests_folder_is_reported_alone_with_the_same_table(season):
    folder, _ = season
    whole, part = (
        wild.report(folder / name, deployments=folder / "deployments.csv") for name in ("results", "results/B")
    )
    assert part.days == [row for row in whole.days if row.nest == "Bjørk <b>"]
    assert part.nests[0].files_failed == 1


def test_the_page_stands_alone_and_shows_names_as_text(season):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := (season[0] / "report/report.html").as_uri())
        assert page.locator(".nest h2").all_text_contents() == ["A", "Bjørk <b>", "C"]
        assert page.locator("svg.actogram").count() == 3
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [240] * 48
        assert f"Wildgrid {wild.__version__}" in page.locator(".methods").text_content()
        assert [url for url in requests if not url.startswith("data:")] == [address]
