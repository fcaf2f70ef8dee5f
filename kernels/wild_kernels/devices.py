"""The OpenCL devices of this machine, under names that stay the same from run to run."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import pyopencl as cl

from wild_kernels.runtime import how_to_get_a_driver
from wild_shared.errors import DeviceError


@dataclass(frozen=True)
class Device:
    id: str
    name: str
    platform: str
    vendor: str
    """Who made the driver: the party whose faults two results could share."""
    kind: Literal["cpu", "gpu", "other"]
    driver: str
    hardware: Hashable = field(repr=False)
    """Equal for two devices that are one piece of hardware."""
    handle: cl.Device = field(repr=False, compare=False)

    @property
    def fingerprint(self) -> str:
        """Changes when compiled kernels or tuning may no longer fit."""
        return "|".join([self.platform, self.handle.platform.version, self.name, self.handle.version, self.driver])


def list_devices() -> list[Device]:
    """Every device, GPUs first. Of two that are the same hardware, the one to prefer comes first."""
    devices = []
    ids: Counter[str] = Counter()
    for platform in _platforms():
        vendors: Counter[int] = Counter()
        maker = "pocl" if "pocl" in platform.vendor.lower() else _slug(platform.name).split("-")[0]
        with suppress(cl.Error):
            for handle in platform.get_devices():
                kind = _kind(handle)
                stem = f"{maker}-{'cpu' if kind == 'cpu' else _slug(handle.name).removeprefix(f'{maker}-')}"
                ids[stem] += 1
                vendors[handle.vendor_id] += 1
                device = Device(
                    id=stem if ids[stem] == 1 else f"{stem}-{ids[stem]}",
                    name=handle.name.strip(),
                    platform=platform.name.strip(),
                    vendor=maker,
                    kind=kind,
                    driver=handle.driver_version,
                    hardware="cpu" if kind == "cpu" else (handle.vendor_id, vendors[handle.vendor_id]),
                    handle=handle,
                )
                devices.append(device)
    return sorted(devices, key=lambda device: (device.kind != "gpu", device.vendor != "pocl", device.id))


def choose_devices(ids: Sequence[str] = ()) -> list[list[Device]]:
    """For each worker, the devices that it may use, best first: the named ones, or one per piece of hardware."""
    devices = list_devices()
    if not devices:
        raise DeviceError(f"no OpenCL device found; {how_to_get_a_driver()}")
    by_id = {device.id: device for device in devices}
    if unknown := [name for name in ids if name not in by_id]:
        raise DeviceError(f"there is no device {unknown[0]!r}; choose from {', '.join(by_id)}")
    if ids:
        return [[by_id[name]] for name in dict.fromkeys(ids)]
    by_hardware: dict[Hashable, list[Device]] = {}
    for device in devices:
        by_hardware.setdefault(device.hardware, []).append(device)
    return list(by_hardware.values())


def _platforms() -> list[cl.Platform]:
    try:
        return [platform for platform in cl.get_platforms() if "FPGA Emulation" not in platform.name]
    except cl.Error:
        return []


def _kind(handle: cl.Device) -> Literal["cpu", "gpu", "other"]:
    return "gpu" if handle.type & cl.device_type.GPU else "cpu" if handle.type & cl.device_type.CPU else "other"


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", re.sub(r"\((r|tm)\)", "", name.lower())).strip("-")
