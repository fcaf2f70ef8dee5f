import pytest

from lab import Lab
from served import served


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path / "data") as opened:
        yield opened


@pytest.fixture
def api(tmp_path):
    with served(tmp_path / "data") as opened:
        yield opened
