"""The limits that a volunteer sets, and when they stop work."""

import os
import sys
import tomllib
from datetime import time
from pathlib import Path
from typing import Annotated

import psutil
from pydantic import Field, ValidationError

from wild_shared.errors import InputError
from wild_shared.records import Record, first_problem

MONTHLY_GB = 50
TEMPLATE = f"""\
# Limits for wild-client. Remove a "#" to set one. A running client follows changes,
# except that cores, devices and low_priority are read when it starts.

# cores = 2                  # default: all
# devices = ["pocl-cpu"]     # ids from `wild devices`; default: each piece of hardware once
# hours = ["22:00-07:00"]    # local times at which to work; default: always
# on_battery = false         # whether to work when unplugged
# low_priority = true        # give way to your own programs
# disk_gb = 2                # video kept on this disk at once
# monthly_gb = {MONTHLY_GB}            # downloads in a calendar month; inf for no cap
# mbit_per_s = 20            # download rate; default: no limit
"""
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d"


class Limits(Record):
    cores: int | None = Field(None, ge=1)
    devices: tuple[str, ...] = ()
    hours: tuple[Annotated[str, Field(pattern=rf"^{_CLOCK}-({_CLOCK}|24:00)$")], ...] = ()
    on_battery: bool = False
    low_priority: bool = True
    disk_gb: float = Field(2, gt=0, le=1e6)
    monthly_gb: float = Field(MONTHLY_GB, ge=0, allow_inf_nan=True)
    mbit_per_s: float | None = Field(None, ge=0.01)

    def for_the_house(self) -> "Limits":
        """The lab's own machine has no cap, takes whole videos and works unplugged, unless its file says otherwise."""
        return self.model_copy(update={"monthly_gb": float("inf"), "disk_gb": 1000, "on_battery": True} | self._given())

    def _given(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.model_fields_set}


def read_limits(path: Path) -> Limits:
    try:
        return Limits.model_validate(tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {})
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}; correct or remove that line") from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML ({error}); correct or remove that line") from error


def reason_to_rest(limits: Limits, clock: time, *, paused: bool, unplugged: bool) -> str | None:
    if paused:
        return "paused; `wild-client resume` goes on"
    if unplugged and not limits.on_battery:
        return "paused on battery"
    if limits.hours and not any(_within(span, f"{clock:%H:%M}") for span in limits.hours):
        return f"paused outside the hours {', '.join(limits.hours)}"
    return None


def _within(span: str, clock: str) -> bool:
    start, end = span.split("-")
    return start <= clock < end if start < end else clock >= start or clock < end


def is_unplugged() -> bool:
    battery = psutil.sensors_battery() if hasattr(psutil, "sensors_battery") else None
    return battery is not None and battery.power_plugged is False


def give_way() -> None:
    """Call before starting threads: on Linux, each has its own priority and inherits it."""
    if sys.platform == "win32":
        psutil.Process().nice(psutil.IDLE_PRIORITY_CLASS)
    else:
        os.nice(19)
