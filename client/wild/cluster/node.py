"""What runs on a Dask worker. Each of its threads hands units to a child process, so that a crash ends only that."""

from typing import Any

from wild.processes import hired
from wild_shared.commands import explain
from wild_shared.errors import DeviceError, InputError


def scan_unit(order: dict[str, Any]) -> tuple[Any, ...]:
    """`order` holds the slice, network, settings and devices, and whether scores are wanted. The reply is one of:

    ("scanned", result, batches)    ("refused", the unit's fault)    ("failed", a bug)    ("crashed",)

    It raises only for a fault of this worker.
    """
    ready, reply = False, ("crashed",)
    with hired("wild.cluster.child") as child:
        try:
            for message in child.ask(order):
                match message:
                    case ("ready",):
                        ready = True
                    case ("scanned", *_):
                        reply = message
        except Exception as error:
            if not ready or isinstance(error, DeviceError):
                raise
            return ("refused", explain(error)) if isinstance(error, InputError) else ("failed", str(error))
        if not ready:
            raise DeviceError(f"its scanning process ended with status {child.status}; run `wild devices` there")
    return reply
