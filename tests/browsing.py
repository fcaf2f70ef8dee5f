"""Headless Chromium, and the steps that the web app's tests share."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from lab import answer

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)
expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
        yield browser
        browser.close()


def watched_page(browser, **options):
    """Its `faults` are the errors that it logs, and anything that it asks of another machine."""
    page = browser.new_page(**options)
    page.faults = faults = []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda request: "http://127.0.0.1:" in request.url or faults.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    return page


def sign_in(page, address, token):
    page.goto(f"{address}/sign-in")
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def go_to(page, frame):
    page.get_by_role("spinbutton", name="Frame").fill(str(frame))
    page.keyboard.press("Enter")
    expect(page.locator("#picture")).to_have_attribute("data-frame", str(frame))


def drag(page, box):
    """Over a rectangle of the video's own pixels."""
    page.locator("#picture").scroll_into_view_if_needed()
    a, d, e, f = page.evaluate("(m => [m.a, m.d, m.e, m.f])(document.querySelector('#picture').getScreenCTM())")
    x, y, w, h = box
    page.mouse.move(a * x + e, d * y + f)
    page.mouse.down()
    page.mouse.move(a * (x + w) + e, d * (y + h) + f, steps=2)
    page.mouse.up()


def drop(page, *paths):
    """Files and folders, as the operating system hands them over."""
    data = {"items": [], "files": [*map(str, paths)], "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 200, "y": 200, "data": data})


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_text(encoding="utf-8-sig")


def scanned(api, researcher, clip, **options):
    """The number of a video in a new job, whose units have made-up answers."""
    job = researcher.submit(clip, **options)
    house = api.account("house")
    while given := house.claim().assignments:
        house.report(*map(answer, given))
    return researcher.ok("GET", f"/jobs/{job['id']}/videos")[0]["id"]
