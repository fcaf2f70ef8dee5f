import pytest

from lab import Lab


@pytest.fixture
def lab(tmp_path, database):
    with Lab(tmp_path / "data", database=database) as opened:
        yield opened
