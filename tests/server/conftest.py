import pytest

from lab import Lab
from served import served


@pytest.fixture
def lab(tmp_path, database):
    with Lab(tmp_path / "data", database=database) as opened:
        yield opened


@pytest.fixture
def api(tmp_path, database):
    with served(tmp_path / "data", database=database) as opened:
        yield opened
