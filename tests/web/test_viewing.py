"""Tracks over the picture, the tracker's proposals and review by keyboard, in a real browser."""

import numpy as np
import pytest
from playwright.sync_api import expect

import wild
from browsing import drag, go_to, scanned, sign_in
from databases import sqlite_only
from footage import encode, moving_pictures, random_model
from lab import answer
from processes import until
from wild_shared.files import sha256
from wild_shared.protocol.orders import Delivery
from wild_shared.protocol.work import Outcome, Report

pytestmark = sqlite_only


@pytest.fixture
def researcher(api, page):
    researcher = api.account("researcher")
    sign_in(page, api.address, researcher.token)
    return researcher


def deliver_track(house, path):
    """The animal is at x = frame, and the tracker is surest on every fifth frame and unsure from frame 50."""
    (held,) = until(lambda: house.claim().assignments)
    sure = [0.3 if frame >= 50 else 0.9 if frame % 5 == 3 else 0.7 for frame in range(60)]
    rows = np.array([(frame / 10, frame, 8, 20, 16, sure[frame]) for frame in range(60)])
    wild.Track.of(np.arange(60), rows).save(path)
    digest = sha256(path.read_bytes())
    house.ok("PUT", f"/work/attempts/{held.attempt}/files/{digest}", content=path.read_bytes())
    result = Delivery(files={"track.csv": digest}).model_dump_json().encode()
    house.report(Report(attempt=held.attempt, outcome=Outcome.ANSWERED, result=result))
    return held.order.settings


def test_a_track_is_drawn_on_both_pages_and_its_proposals_outlast_a_reload(api, page, researcher, tmp_path):
    clip = api.clip()
    video = scanned(api, researcher, clip)
    researcher.ok("POST", "/library", json={"name": "clip.mp4", "sha256": sha256(clip)})
    page.goto(f"{api.address}/footage/1")
    go_to(page, 12)
    page.keyboard.press("e")
    go_to(page, 13)
    page.keyboard.press("e")
    go_to(page, 1)
    drag(page, (1, 8, 20, 16))
    page.get_by_label("Track the whole video").check()
    page.keyboard.press("t")
    settings = deliver_track(api.account("house"), tmp_path / "track.csv")
    assert (settings.frame, settings.box, settings.last) == (1, (1, 8, 20, 16), None)
    expect(page.locator("#timeline .proposed")).to_have_count(9)

    page.reload()
    page.get_by_role("button", name="Keep 9 proposed boxes").click()
    expect(page.locator("#accept")).to_be_hidden()
    expect(page.locator("#saved")).to_have_text("Saved")
    boxes = researcher.ok("GET", "/library")[0]["drawing"]["boxes"]
    assert boxes == [{"frame": n, "box": [n, 8, 20, 16]} for n in (1, 8, 10, *range(18, 50, 5))]
    expect(page.get_by_role("link", name="Track's files")).to_have_attribute("href", "/jobs/2")

    page.goto(f"{api.address}/results/{video}?frame=2")
    expect(page.locator("#shapes rect.tracked")).to_have_attribute("x", "2")
    expect(page.locator("#shapes polyline")).to_have_attribute("points", "12,16 11,16 10,16")


def test_stepping_has_the_next_block_decoded_and_playing_stops_at_the_last_frame(api, page, researcher):
    researcher.ok("POST", "/library", json={"name": "clip.mp4", "sha256": researcher.upload(api.clip())})
    page.goto(f"{api.address}/footage/1?frame=20")
    expect(page.locator("#picture")).to_have_attribute("data-frame", "20")
    with page.expect_request("**/frames/32?*around=32"):
        page.keyboard.press("ArrowRight")
    go_to(page, 55)
    page.evaluate("for (let presses = 0; presses < 3; presses++) document.querySelector('#play').click()")

    expect(page.locator("#picture")).to_have_attribute("data-frame", "59")
    expect(page.locator("#play")).to_have_text("Play")


def test_a_key_pressed_while_the_next_video_loads_does_not_relabel_the_last_one(api, page, researcher):
    videos = [{"name": f"{seed}.mp4", "sha256": researcher.upload(api.clip(seed=seed))} for seed in range(2)]
    researcher.ok("POST", "/jobs", json={"model": researcher.upload(random_model().to_bytes()), "videos": videos})
    house = api.account("house")
    house.report(*map(answer, house.claim(2).assignments))
    researcher.ok("POST", "/reports", json={"jobs": [1]})  # merges both
    page.goto(f"{api.address}/results/1")
    expect(page.locator("#left")).to_have_text("2 to review")
    page.route("**/results/2*", lambda route: route.fulfill(status=204))  # the browser stays, as on a slow line
    with page.expect_request("**/results/2*"):
        page.keyboard.press("c")
    page.evaluate("""async () => {
        const { pause } = await import("/static/tools.js");
        document.querySelector("[value=flying]").click();
        await pause(300);
    }""")

    assert "flying" not in [bout["behaviour"] for bout in researcher.ok("GET", "/reviews/1")["bouts"]]


def test_untimed_footage_is_charted_by_frame_and_its_note_names_a_remedy_on_the_pages(api, page, researcher, tmp_path):
    raw = encode(tmp_path / "raw.h264", moving_pictures(60), "libx264").read_bytes()
    header_without_a_rate = bytes.fromhex("000000016764000aacd9462640")
    video = scanned(api, researcher, header_without_a_rate + raw[raw.index(b"\0\0\0\1\x68") :])
    page.add_init_script("""
        const write = CanvasRenderingContext2D.prototype.fillText;
        CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
            document.body.dataset.written += `|${text}`;
            write.call(this, text, ...place);
        };""")
    page.goto(f"{api.address}/results/{video}")

    expect(page.locator("#notes")).to_contain_text("give its rate under More options of a new job")
    assert "0:0" not in page.wait_for_selector("body[data-written*='|frame 20']").get_attribute("data-written")
