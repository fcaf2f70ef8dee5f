import pytest

from meadow import film, walk
from wild_kernels.tracking.backbones import load_backbone
from wild_shared.track_settings import default_backbone


@pytest.fixture(scope="session")
def dino():
    return load_backbone(default_backbone("default"))


@pytest.fixture(scope="session")
def stroll(tmp_path_factory):
    """A video of 30 frames in which the bird walks 182 px, and its true boxes."""
    path = tmp_path_factory.mktemp("stroll") / "stroll.mp4"
    return path, film(path, walk(30))
