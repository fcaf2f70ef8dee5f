"""Wildgrid from Python: `wild.train`, `wild.detect` and `wild.submit` do what the commands of those names do."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wild_shared import __version__
from wild_shared.errors import WildError

if TYPE_CHECKING:
    from wild.models.evaluation import evaluate
    from wild.models.training import train
    from wild.remote.coordinator import Coordinator
    from wild.remote.submission import submit
    from wild.results.exporting import export
    from wild.results.importing import import_labels
    from wild.results.reporting import report
    from wild.scanning.detection import detect
    from wild.tracking.evaluation import evaluate_tracker
    from wild.tracking.local import track
    from wild.tracking.remote import submit_track
    from wild_shared.model import Model
    from wild_shared.settings import Analysis
    from wild_shared.tracks import Track

# Loaded on first use, so that `wild --help` does not wait for OpenCL and FFmpeg.
_HOMES = {
    "Analysis": "wild_shared.settings",
    "Coordinator": "wild.remote.coordinator",
    "Model": "wild_shared.model",
    "Track": "wild_shared.tracks",
    "detect": "wild.scanning.detection",
    "evaluate": "wild.models.evaluation",
    "evaluate_tracker": "wild.tracking.evaluation",
    "export": "wild.results.exporting",
    "import_labels": "wild.results.importing",
    "report": "wild.results.reporting",
    "submit": "wild.remote.submission",
    "submit_track": "wild.tracking.remote",
    "track": "wild.tracking.local",
    "train": "wild.models.training",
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
