"""The trackers by name."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from wild_kernels.tracking.backbones import Backbone
from wild_kernels.tracking.default.tracker import DefaultTracker
from wild_kernels.tracking.frames import Frame, Rect
from wild_kernels.tracking.rfcft import Rfcft
from wild_kernels.tracking.state import Tracker
from wild_shared.errors import ModelError
from wild_shared.track_settings import Method, default_backbone


def check_backbone(method: Method, backbone: Backbone) -> None:
    if backbone.is_transformer != (method == "default"):
        family = "a DINOv2" if method == "default" else "a VGG or ResNet"
        raise ModelError(f"the method {method} needs {family} backbone, such as {default_backbone(method)}")


def start_tracker(method: Method, backbone: Backbone, frame: Frame, rect: Rect) -> Tracker:
    check_backbone(method, backbone)
    if method == "default":
        return DefaultTracker(backbone, frame, rect)
    return Rfcft(backbone, frame, rect, update=method != "rfcft-nu", selection=method != "rfcft-nf")


@contextmanager
def cores_for_the_backbone() -> Iterator[None]:
    """NumPy's threads would spin between its small products, on the cores that the backbone needs."""
    with threadpool_limits(1, "blas"):
        yield
