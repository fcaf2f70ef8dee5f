"""A session on one device: its queue, its buffers, and kernels that are compiled once and kept on disk."""

import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

import numpy as np
import pyopencl as cl

from wild_kernels.devices import Device
from wild_kernels.runtime import cache_folder
from wild_shared.files import sha256, write_file
from wild_shared.model import DEVIATION_FLOOR, LEAK, Widths
from wild_shared.records import Array

_POLL_S = 0.0002

# Some drivers chat while they compile. The self-test judges what they built.
warnings.filterwarnings("ignore", category=cl.CompilerWarning)


class Session:
    """Not for use by two threads at once."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.compute_units: int = device.handle.max_compute_units
        self.local_bytes: int = device.handle.local_mem_size
        self._context = cl.Context([device.handle])
        self._queue = cl.CommandQueue(self._context)
        self._buffers: dict[str, cl.Buffer] = {}
        self._kernels: dict[str, dict[str, cl.Kernel]] = {}

    def kernels(self, sources: Sequence[str], widths: Widths, macros: Mapping[str, int]) -> dict[str, cl.Kernel]:
        """The kernels in the named files of `cl/`, compiled for a network's layer sizes."""
        sizes = {f"C{layer}": width for layer, width in enumerate(widths, 1)}
        defined = {**macros, **sizes, "LEAK": f"{LEAK}f", "DEVIATION_FLOOR": f"{DEVIATION_FLOOR}f"}
        source = "".join(f"#define {name} {value}\n" for name, value in defined.items()) + source_text(sources)
        if source not in self._kernels:
            self._kernels[source] = {kernel.function_name: kernel for kernel in self._build(source).all_kernels()}
        return self._kernels[source]

    def buffer(self, name: str, size: int) -> cl.Buffer:
        """Scratch memory of at least `size` bytes, kept under `name` from one call to the next."""
        if name not in self._buffers or self._buffers[name].size < size:
            self._buffers.pop(name, None)
            self._buffers[name] = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)
        return self._buffers[name]

    def upload(self, array: Array) -> cl.Buffer:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self._context, flags, hostbuf=np.ascontiguousarray(array))

    def lend(self, array: Array) -> cl.Buffer:
        """Let kernels read `array`, which must live until the next `read`. A CPU reads it where it is."""
        if self.device.kind == "cpu":
            return cl.Buffer(self._context, cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR, hostbuf=array)
        buffer = self.buffer("lent", array.nbytes)
        cl.enqueue_copy(self._queue, buffer, array)
        return buffer

    def run(self, kernel: cl.Kernel, items: Sequence[int], group: Sequence[int], *arguments: Any) -> None:
        """Queue a kernel. Python's int and float are passed as OpenCL's."""
        for place, value in enumerate(arguments):
            exact = (
                np.int32(value) if isinstance(value, int) else np.float32(value) if isinstance(value, float) else value
            )
            kernel.set_arg(place, exact)
        self._last = cl.enqueue_nd_range_kernel(self._queue, kernel, tuple(items), tuple(group))

    def read(self, buffer: cl.Buffer, into: Array) -> Array:
        """Wait for the queued kernels and copy `buffer` out."""
        if self.device.kind != "cpu":
            # GPU drivers spin a core while they wait.
            self._queue.flush()
            while self._last.command_execution_status > cl.command_execution_status.COMPLETE:
                time.sleep(_POLL_S)
        cl.enqueue_copy(self._queue, into, buffer)
        self._last.wait()  # raises if the kernel failed, which the copy alone need not
        return into

    def _build(self, source: str) -> cl.Program:
        path = cache_folder() / "kernels" / sha256(f"{self.device.fingerprint}\n{source}".encode())
        with suppress(OSError, cl.Error):
            program = cl.Program(self._context, [self.device.handle], [path.read_bytes()])
            program.build()
            return program
        program = cl.Program(self._context, source)
        program.build(["-cl-std=CL1.2"], cache_dir=False)  # type: ignore[arg-type]
        with suppress(OSError):
            write_file(path, program.binaries[0], durable=True)
        return program


def source_text(names: Sequence[str]) -> str:
    return "\n".join((files("wild_kernels") / "cl" / name).read_text(encoding="utf-8") for name in names)
