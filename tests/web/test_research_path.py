"""From footage to a corrected table, with nothing but a browser and the coordinator's own house volunteer."""

import csv

from playwright.sync_api import expect

from browsing import downloaded, drag, go_to, sign_in
from footage import NEST_SIZE
from processes import Cluster
from wild.demo.scene import NestScene

SCRIPT = [("sits", 5), ("leaves", 1), ("away", 5), ("returns", 1), ("sits", 3)]


def test_a_researcher_uploads_labels_trains_scans_corrects_and_downloads(tmp_path, page):
    scene = NestScene(SCRIPT, NEST_SIZE, seed=1)
    video = scene.film(tmp_path / "nest.mp4")
    with Cluster(tmp_path, house=True) as cluster:
        sign_in(page, cluster.address, cluster.token("researcher", "researcher"))
        page.get_by_role("link", name="Upload footage").click()
        page.get_by_label("Choose videos").set_input_files(video)
        page.get_by_role("link", name="nest.mp4").click()

        for frame in (5, 25, 45, 53, 117, 135):
            go_to(page, frame)
            drag(page, scene.box(frame / 10))
        go_to(page, 65)
        page.keyboard.press("i")
        go_to(page, 105)
        page.keyboard.press("e")
        expect(page.locator("#tally")).to_contain_text("Boxes: 6. Empty frames: 41.")
        page.get_by_text("More videos, and rounds").click()
        page.get_by_label("Rounds").fill("3")
        page.get_by_role("button", name="Train").click()
        expect(page.locator("#previews li")).to_have_count(8, timeout=200_000)
        expect(page.locator("#preview-9 .badge")).to_have_text("animal")
        expect(page.locator("#preview-84 .badge")).to_have_text("empty")
        expect(page.locator("#train")).to_have_text("Refine")
        with cluster.coordinator() as lab:
            assert [job.kind for job in lab.jobs()] == ["train"]

        page.get_by_role("link", name="Scan with a model").click()
        page.get_by_role("button", name="Submit the job").click()
        page.get_by_role("link", name="Review", exact=True).click()
        expect(page.locator("#left")).to_have_text("3 to review")
        expect(page.locator("#filling")).to_have_text("")
        page.locator("#queue").get_by_role("button", name="empty").click()
        page.keyboard.press("h")
        page.wait_for_selector("dialog[open]")
        expect(page.locator("dialog video")).to_have_js_property("videoWidth", NEST_SIZE[0])
        page.keyboard.press("Escape")
        go_to(page, 70)
        page.keyboard.press("[")
        expect(page.locator("#extent")).to_contain_text("frames 70\N{EN DASH}")
        page.keyboard.press("4")
        expect(page.locator("#behaviour")).to_have_text("flying")
        bouts = list(csv.DictReader(downloaded(page, page.get_by_role("link", name="Bouts")).splitlines()))

        with page.expect_response("**/chart?start=*") as detail:
            page.keyboard.press("+")
        assert len(detail.value.json()["frames"]) < 60
        page.keyboard.press("j")
        expect(page.locator("#behaviour")).to_have_text("on nest")
        results = page.url

        page.get_by_role("button", name="Label and train").click()
        page.get_by_role("button", name="Frame 9 is wrong").click()
        expect(page.locator("#tally")).to_contain_text("Empty frames: 42.")
        page.keyboard.press("z")
        page.keyboard.press("m")
        drag(page, (0, 0, 40, 20))
        page.get_by_text("More videos, and rounds").click()
        page.get_by_label("Rounds").fill("1")
        page.get_by_role("button", name="Refine").click()
        expect(page.locator("[name=start] option:checked")).to_have_text("nest detector (2)")
        page.reload()
        expect(page.locator("#tally")).to_contain_text("Boxes: 6. Empty frames: 41.")
        expect(page.locator("#shapes .mask")).to_have_count(1)

        page.goto(results)
        page.locator(".heading p a").click()
        report = list(csv.DictReader(downloaded(page, page.get_by_role("button", name="Download")).splitlines()))
        page.get_by_role("link", name="Blind review").click()
        page.get_by_role("button", name="On the nest").click()
        expect(page.locator("#rates")).to_contain_text("of 1")
        page.goto("about:blank")

    assert [(bout["behaviour"], bout["reviewer"]) for bout in bouts] == [
        ("on nest", ""),
        ("on nest", "researcher"),
        ("flying", "researcher"),
        ("on nest", ""),
    ]
    assert (bouts[2]["start_frame"], bouts[2]["start_s"]) == ("70", "7.0")
    assert abs(int(bouts[2]["end_frame"]) - 110) <= 8
    assert [(bout["state"], bout["reviewed"]) for bout in report] == [("on", "0"), ("off", "1"), ("on", "0")]
    assert float(report[1]["start_offset_s"]) == 7
