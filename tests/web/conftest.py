import os
import shutil

import pytest

from browsing import chromium, watched_page


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        assert not os.environ.get("CI"), "CI must install chromium"
        pytest.skip("chromium is not on PATH")
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser):
    page = watched_page(browser)
    yield page
    faults = list(page.faults)
    page.context.close()
    assert faults == []
