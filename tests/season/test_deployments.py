import json
from datetime import datetime

import pytest

import wild
from footage import random_model, write_clip
from processes import run
from wild_shared.errors import InputError
from wild_shared.season.deployments import read_deployments, read_starts


def table(folder, text):
    (folder / "table.csv").write_text(text, encoding="utf-8")
    return folder / "table.csv"


def test_a_table_is_read_as_a_spreadsheet_saves_it(tmp_path):
    text = (
        "\ufeffSeason 2026;;\r\nFolder;Nest region;Mask;Time zone;Correction;Active from;Active to;Exclude;Clutch\r\n"
        '#12\\cam;1,2,30,40;"0 0 9 9; 5 5 9 9";UTC-5;-0:03:20;25.04.2026 7:30;5/31/2026;2026-05-02;4\r\n'
    )
    (row,) = read_deployments(table(tmp_path, text)).rows
    assert (row.region, len(row.mask), row.zone, row.correction_s) == ((1, 2, 30, 40), 2, "UTC-5", -200)
    times = row.active_from, row.active_to, *row.exclude[0]
    assert times == tuple(map(datetime.fromisoformat, ["2026-04-25 07:30", "2026-06-01", "2026-05-02", "2026-05-03"]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("folder,zone\nA,Oslo", "row 2: zone: 'Oslo' is not a time zone"),
        ("folder,zone\nA,../x", "not a time zone"),
        ("folder,active_to\nA,01/05/2026", "day or the month first"),
        ("folder,active_from,active_to\nA,2026-05-02,2026-04-01", "swap them"),
        ("folder,mask\nA,1 2 3", "not a box"),
        ("folder,clock\nA,%Y%m", "not a clock"),
        ("folder,clock\nA,%Y%m%d_%I%M", "morning from evening"),
        ("folder;correction_s\n1.5;1.200", "may be thousands or decimals"),
        ("folder,recording\nA,sometimes", "'continuous' or 'triggered'"),
        ("folder,exlude\nA,", "call it exclude"),
        ("folder\nA\nA/", "two rows"),
        ("nest\nA", "no header row with folder"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_deployments(table(tmp_path, text))


def test_a_frame_rate_is_never_in_the_tens_of_thousands(tmp_path):
    assert read_deployments(table(tmp_path, "folder;frame_rate\nA;29.970")).rows[0].frame_rate == 29.97


def test_a_start_needs_its_time_of_day(tmp_path):
    with pytest.raises(InputError, match="no time of day"):
        read_starts(table(tmp_path, "file,start\na.avi,2026-05-01"))


def test_the_deepest_folder_wins_and_a_row_may_name_the_folder_that_was_given(tmp_path):
    rows = read_deployments(table(tmp_path, "folder\nA\nA/late\nlate\ndisk/B\n."))
    names = [("A/x.avi", ""), ("A/late/x.avi", ""), ("C/late/x.avi", ""), ("x.avi", "/mnt/A"), ("B/x.avi", "/disk")]
    assert [rows.find(*name).folder for name in names] == ["A", "A/late", ".", "A", "disk/B"]


@pytest.fixture
def nests(tmp_path):
    for seed, nest in enumerate("ABC"):
        write_clip(tmp_path / "in" / nest / "a.mp4", count=10, seed=seed)
        random_model(seed).save(tmp_path / f"{nest}.model")
    return table(tmp_path, "folder,model,mask,region\nA,A.model,0 0 20 20,\nB,B.model,,10 10 40 40\n")


def test_each_nest_gets_its_own_model_and_refining_one_scans_only_that_nest(tmp_path, nests):
    def scanned(model):
        return [
            o.error or o.scanned
            for o in wild.detect(tmp_path / "in", model, tmp_path / "out", deployments=nests).outcomes
        ]

    assert scanned(None) == [10, 10, "no row of the deployments covers it; add one, or give --model"]
    assert scanned(tmp_path / "C.model") == [0, 0, 10]
    random_model(7).save(tmp_path / "B.model")
    assert scanned(tmp_path / "C.model") == [0, 10, 0]
    records = [json.loads((tmp_path / "out" / nest / "a.mp4/record.json").read_text()) for nest in "ABC"]
    assert [record["scan"]["network"] for record in records] == [random_model(n).network.digest for n in (0, 7, 2)]
    assert (records[0]["analysis"]["masks"], records[1]["analysis"]["nest"]) == ([[0, 0, 20, 20]], [10, 10, 40, 40])
    assert not any(row.files_failed for row in wild.report(tmp_path / "out").nests)


def test_a_dry_run_writes_nothing_and_counts_only_what_is_left(tmp_path, nests):
    arguments = tmp_path / "in", tmp_path / "C.model", tmp_path / "out"
    estimate = wild.detect(*arguments, deployments=nests, dry_run=True).estimate
    assert not (tmp_path / "out").exists()
    wild.detect(*arguments, deployments=nests)
    written, read = (sum(f.stat().st_size for f in (tmp_path / d).rglob("*") if f.is_file()) for d in ("out", "in"))
    assert (estimate.frames, estimate.footage_bytes) == (30, read) and estimate.seconds > 0
    assert written / 3 < estimate.result_bytes < written * 3
    write_clip(tmp_path / "in/A/b.mp4", count=25)
    done = run(
        "wild", "detect", arguments[0], "-m", arguments[1], "-o", arguments[2], "--deployments", nests, "--dry-run"
    )
    assert done.stdout.startswith("1 to scan (about 25 frames") and "3 already done" in done.stdout
