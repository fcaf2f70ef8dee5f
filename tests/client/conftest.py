import pytest

from served import served


@pytest.fixture
def api(tmp_path):
    with served(tmp_path / "data") as opened:
        yield opened
