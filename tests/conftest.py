import os

import pytest
from hypothesis import HealthCheck, settings

import wild
from databases import KINDS, new_database
from footage import NEST_SIZE
from served import served
from wild.demo.scene import NestScene
from wild_kernels.devices import list_devices
from wild_kernels.engine import Engine

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def engine():
    with Engine() as engine:
        yield engine


@pytest.fixture(params=list_devices(), ids=lambda device: device.id)
def device(request):
    return request.param


@pytest.fixture
def two_devices():
    devices = list_devices()
    if len(devices) < 2:
        assert not os.environ.get("CI"), "CI must install two OpenCL runtimes"
        pytest.skip("needs two OpenCL devices")
    return devices[:2]


@pytest.fixture(params=KINDS)
def database(request):
    """What to give `Site` or `--database`, for each kind of database in turn."""
    with new_database(request.param) as url:
        yield url


@pytest.fixture
def api(tmp_path, database):
    with served(tmp_path / "data", database) as opened:
        yield opened


@pytest.fixture
def postgres():
    with new_database("postgres") as url:
        yield url


@pytest.fixture(scope="session")
def lesson(tmp_path_factory):
    """A labelled clip of the generated nest: the video, its boxes and its presence."""
    folder = tmp_path_factory.mktemp("lesson")
    scene = NestScene([("sits", 6), ("leaves", 1.5), ("away", 4), ("returns", 1.5), ("sits", 2)], NEST_SIZE, seed=1)
    return scene.film(folder / "lesson.mp4"), *scene.write_labels(folder)


@pytest.fixture(scope="session")
def nest_model(lesson):
    """The path of a model trained on `lesson` with the defaults."""
    video, boxes, presence = lesson
    wild.train(video, boxes=boxes, presence=presence, output=video.with_name("nest.model"))
    return video.with_name("nest.model")
