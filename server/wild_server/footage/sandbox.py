"""Running tasks in the processes that parse video. The coordinator itself never opens an upload as video."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from queue import LifoQueue

import psutil

from wild_server.footage.tasks import UNUSABLE, Task
from wild_shared.errors import VideoError
from wild_shared.protocol.base import one_line

_PASSED_ON = ("PATH", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "SYSTEMROOT", "LANG", "LC_ALL")
"""The rest of the environment may hold secrets."""
_MALLOC = {"hugetlb": 1, "mmap_threshold": 32 << 20, "top_pad": 32 << 20, "trim_threshold": 1 << 30}
_SETTINGS = {
    "OMP_NUM_THREADS": "1",
    # Most of a cut's time goes on touching new memory. With these, glibc takes it in large pages and uses it again.
    "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{name}={value}" for name, value in _MALLOC.items()),
}


class Sandbox:
    """Parsers start when first needed and then stay, so that a task costs milliseconds."""

    def __init__(self) -> None:
        self._parsers = [_Parser() for _ in range(max(2, min(os.cpu_count() or 2, 8)))]
        self._idle: LifoQueue[_Parser] = LifoQueue()
        for parser in reversed(self._parsers):
            self._idle.put(parser)

    def warm_up(self) -> None:
        for parser in self._parsers[:2]:
            parser.start()

    def run(self, task: Task) -> None:
        """Leaves the result in `task.output`. Raises VideoError with the cause."""
        parser = self._idle.get()
        try:
            status = parser.run(task)
        finally:
            self._idle.put(parser)
        if status == UNUSABLE:
            with task.output.open(encoding="utf-8", errors="replace") as cause:
                raise VideoError(one_line(cause.read(1000)))
        if status:
            with task.output.open("ab", buffering=0) as output:
                output.write(bytes(1 << 16))  # raises if the fault is a full disk, and not the video
            limits = f"{task.seconds} s or {task.memory >> 20} MiB"
            raise VideoError(f"reading the file crashed or took over {limits}; check it, or convert it to H.264")

    def close(self) -> None:
        for parser in self._parsers:
            parser.stop()


class _Parser:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> "subprocess.Popen[bytes]":
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "wild_server.footage.parser"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={name: os.environ[name] for name in _PASSED_ON if name in os.environ} | _SETTINGS,
                start_new_session=True,
            )
        return self._process

    def run(self, task: Task) -> int:
        process = self.start()
        assert process.stdin and process.stdout
        timer = threading.Timer(task.seconds, _kill, [process])
        timer.daemon = True
        timer.start()
        try:
            process.stdin.write(task.model_dump_json().encode() + b"\n")
            line = process.stdout.readline()
            return int(line) if line else process.wait()
        finally:
            timer.cancel()
            timer.join()

    def stop(self) -> None:
        if self._process:
            with self._process as process:
                _kill(process)
            self._process = None


def _kill(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
        process.wait()
