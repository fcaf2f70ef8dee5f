import os

import pytest
from hypothesis import HealthCheck, settings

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
