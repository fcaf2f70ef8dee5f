"""Wildgrid from Python: `wild.train`, `wild.detect` and `wild.submit` do what the commands of those names do."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wild_shared import __version__
from wild_shared.errors import WildError

if TYPE_CHECKING:
    from wild.detection import detect
    from wild.evaluation import evaluate
    from wild.exchange import export, import_labels
    from wild.remote import Coordinator
    from wild.reporting import report
    from wild.submission import submit
    from wild.track_evaluation import evaluate_tracker
    from wild.track_remote import submit_track
    from wild.tracking import track
    from wild.training import train
    from wild_shared.model import Model
    from wild_shared.settings import Analysis
    from wild_shared.tracks import Track

# Loaded on first use, so that `wild --help` does not wait for OpenCL and FFmpeg.
_HOMES = {
    "Analysis": "wild_shared.settings",
    "Coordinator": "wild.remote",
    "Model": "wild_shared.model",
    "Track": "wild_shared.tracks",
    "detect": "wild.detection",
    "evaluate": "wild.evaluation",
    "evaluate_tracker": "wild.track_evaluation",
    "export": "wild.exchange",
    "import_labels": "wild.exchange",
    "report": "wild.reporting",
    "submit": "wild.submission",
    "submit_track": "wild.track_remote",
    "track": "wild.tracking",
    "train": "wild.training",
}

__all__ = [
    "Analysis",
    "Coordinator",
    "Model",
    "Track",
    "WildError",
    "__version__",
    "detect",
    "evaluate",
    "evaluate_tracker",
    "export",
    "import_labels",
    "report",
    "submit",
    "submit_track",
    "track",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wild' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
