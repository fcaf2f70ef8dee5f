"""Starting a helper process of this package, and telling a crash from an ending."""

import os
import subprocess
import sys
from typing import BinaryIO

_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "  # Ctrl-C is the parent's
    "sys.path[:] = sys.argv[1:]; from {module} import main; main()"
)
_WINDOWS_FAULTS = 0xC0000000
_WINDOWS_ABORT = 3


def start_child(module: str) -> "subprocess.Popen[bytes]":
    """Run `main` of a module. Unlike with multiprocessing, the user's own script is not run again."""
    command = [sys.executable, "-P", "-c", _START.format(module=module), *map(str, sys.path)]
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """In the child: the pipes from and to its parent, out of reach of drivers that print."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    return pipes


def crashed(status: int) -> bool:
    return status < 0 or status >= _WINDOWS_FAULTS or status == _WINDOWS_ABORT
