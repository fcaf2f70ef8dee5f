import os
import shutil

import pytest

from storage.seaweed import seaweed, unused


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if not shutil.which("weed"):
        assert not os.environ.get("CI"), "CI must install SeaweedFS"
        pytest.skip("needs SeaweedFS's `weed` on the PATH")
    with seaweed(tmp_path_factory.mktemp("s3")) as address:
        yield address


@pytest.fixture
def bucket(s3):
    return unused(s3)
