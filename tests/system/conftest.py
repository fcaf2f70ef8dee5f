import pytest

import wild
from footage import random_model, write_clip
from processes import Cluster


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """A folder with `footage/`, `model`, and in `detected/` what `wild detect` makes of them."""
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "footage" / "nest ü").mkdir(parents=True)
    write_clip(folder / "footage" / "a.mp4", count=120)
    write_clip(folder / "footage" / "nest ü" / "a.mp4", count=40, seed=1)
    random_model().save(folder / "model")
    wild.detect(folder / "footage", folder / "model", folder / "detected")
    return folder


@pytest.fixture
def cluster(tmp_path, database):
    with Cluster(tmp_path, database=database) as running:
        yield running
