"""Measurements of Wildgrid beside its peers. Each module with a `main` runs as `python -m benchmarks.NAME`."""

import os
import sys

# Peers must not phone home. OpenVINO falls back to a stub where its telemetry package cannot be imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
