"""The process in which one thread of a Dask worker scans."""

import threading
from functools import lru_cache
from typing import Any

from wild.processes import Tell, serve
from wild_kernels.engine import Engine
from wild_shared.errors import DeviceError
from wild_shared.model import Model, Network
from wild_shared.records import Array
from wild_shared.settings import ScanSettings
from wild_shared.video.slices import Slice


class _Scans:
    def __init__(self) -> None:
        self._engines: dict[tuple[str, ...], Engine] = {}

    def answer(self, order: dict[str, Any], tell: Tell, stop: threading.Event) -> None:
        """Tells `ready` once a failure would be the unit's fault and not the machine's, then `scanned`."""
        devices, piece = tuple(order["devices"]), Slice.from_bytes(order["slice"])
        network, settings = _network(order["network"]), ScanSettings.model_validate_json(order["settings"])
        if devices not in self._engines:
            self._engines[devices] = Engine(devices, cores=1)
        batches: list[tuple[list[int], Array]] = []

        def keep(numbers: list[int], scores: Array, _: object) -> None:
            batches.append((numbers, scores))

        tell("ready")
        try:
            result = self._engines[devices].scan(
                piece, network, settings, stop=stop, observer=keep if order["scores"] else None
            )
        except DeviceError:
            self._engines.pop(devices).close()
            raise
        tell("scanned", result.to_bytes(), batches)


@lru_cache(maxsize=8)
def _network(content: bytes) -> Network:
    """A device keeps its kernels and weights for as long as it is handed the same object."""
    return Model.from_bytes(content).network


def main() -> None:
    serve(_Scans().answer)
