"""Wildgrid from Python: `wild.train`, `wild.detect` and `wild.submit` do what the commands of those names do."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wild_shared import __version__
from wild_shared.errors import WildError

if TYPE_CHECKING:
    from wild.detection import detect
    from wild.evaluation import evaluate
    from wild.remote import Coordinator, submit
    from wild.training import train
    from wild_shared.model import Model
    from wild_shared.settings import Analysis

# Loaded on first use, so that `wild --help` does not wait for OpenCL and FFmpeg.
_HOMES = {
    "Analysis": "wild_shared.settings",
    "Coordinator": "wild.remote",
    "Model": "wild_shared.model",
    "detect": "wild.detection",
    "evaluate": "wild.evaluation",
    "submit": "wild.remote",
    "train": "wild.training",
}

__all__ = ["Analysis", "Coordinator", "Model", "WildError", "__version__", "detect", "evaluate", "submit", "train"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wild' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
