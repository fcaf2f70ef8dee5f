"""Pretrained networks: fetched from Hugging Face or a folder, turned into a graph once, and run on ONNX Runtime."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import platformdirs

from wild_kernels.runtime import available_cores
from wild_shared.errors import ModelError
from wild_shared.files import sha256, write_file
from wild_shared.records import Array
from wild_shared.track_settings import HUB_NAME

PATCH = 14
"""The side of a DINOv2 patch, in pixels."""
WEIGHTS_FILE = "model.safetensors"
GRAPH_VERSION = 1
"""Raised by any change to `graphs`, so that cached ones are built again."""


class Backbone:
    """Call it with an RGB picture. A CNN gives three layers at strides 4, 8 and 16; DINOv2 gives one at PATCH."""

    def __init__(self, graph: Path, cores: int | None = None) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
        import onnxruntime  # type: ignore[import-untyped]

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cores or min(available_cores(), 8)
        options.log_severity_level = 3
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise ModelError("the backbone's layers do not fit together; choose another --backbone") from error
        self.identity = graph.stem
        shapes = {each.name: each.shape for each in self._session.get_inputs()}
        self._positions: int = shapes["down"][1] if "down" in shapes else 0

    @property
    def is_transformer(self) -> bool:
        return bool(self._positions)

    def __call__(self, picture: Array) -> list[Array]:
        inputs = {"picture": picture.astype(np.float32)}
        if self.is_transformer:
            for name, pixels in zip(("down", "across"), picture.shape, strict=False):
                inputs[name] = _resampling(self._positions, pixels // PATCH)
        return list(self._session.run(None, inputs))


def load_backbone(
    source: str | Path, cores: int | None = None, on_note: Callable[[str], None] = lambda _: None
) -> Backbone:
    """A `str` is a name on Hugging Face; a `Path` is a safetensors file or its folder. Raises ModelError."""
    weights, identity = None, str(source)
    if isinstance(source, Path):
        weights = source / WEIGHTS_FILE if source.is_dir() else source
        if not weights.is_file():
            raise ModelError(f"the backbone {weights} does not exist; give a folder that holds {WEIGHTS_FILE}")
        identity = f"{weights.resolve()} {weights.stat().st_size} {weights.stat().st_mtime_ns}"
    folder = platformdirs.user_cache_path("wildgrid", appauthor=False) / "backbones"
    graph = folder / f"{sha256(os.fsencode(identity))[:24]}-{GRAPH_VERSION}.onnx"
    if graph.exists():
        with suppress(ModelError):
            return Backbone(graph, cores)
    from wild_kernels.tracking.graphs import build_graph

    write_file(graph, build_graph(weights or _download(str(source), on_note)), durable=True)
    return Backbone(graph, cores)


def backbone_source(text: str | Path) -> str | Path:
    """What a user on this machine means: a path, unless there is none and it reads as a name."""
    return text if isinstance(text, str) and re.match(HUB_NAME, text) and not Path(text).exists() else Path(text)


def _download(name: str, on_note: Callable[[str], None]) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(name, WEIGHTS_FILE), str):
        return Path(cached)
    try:
        size = hub.get_hf_file_metadata(hub.hf_hub_url(name, WEIGHTS_FILE)).size or 0
        on_note(f"downloading the backbone {name} ({size / 1e6:.0f} MB) from Hugging Face; this happens once")
        return Path(hub.hf_hub_download(name, WEIGHTS_FILE))
    except Exception as error:  # the hub's own errors, and those of whichever HTTP library it uses
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"it answers {status}" if status else type(error).__name__
        other = "timm/vgg16.tv_in1k" if "vgg19" in name else "another name"
        raise ModelError(
            f"cannot get the backbone {name} from Hugging Face ({cause}); check the name and the network, "
            f"or give --backbone {other} or a folder that holds {WEIGHTS_FILE}"
        ) from error


@cache
def _resampling(old: int, new: int) -> Array:
    """Bicubic interpolation as a [new, old] matrix."""
    return cv2.resize(np.eye(old, dtype=np.float32), (old, new), interpolation=cv2.INTER_CUBIC)
