"""A Dask scheduler, which has no Wildgrid, and workers: real processes on loopback."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from crashes import poisoned_path
from processes import until

pytest.importorskip("distributed")

NO_WILDGRID = "import sys; sys.modules['wild'] = sys.modules['wild_shared'] = sys.modules['wild_kernels'] = None"


class Dask:
    """Ends every process that it started when its `with` block does."""

    def __init__(self, folder, *options):
        self.folder, self.processes = folder, []
        contact = folder / "scheduler.json"
        where = ("--host", "127.0.0.1", "--port", 0, "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        self.scheduler = self._start("dask_scheduler", (*where, "--scheduler-file", contact, *options), NO_WILDGRID)
        until(lambda: contact.exists() and contact.read_text().endswith("}"))
        self.address = json.loads(contact.read_text())["address"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            self.kill(process)

    def add_worker(self, *options, hook="", **environment):
        """`hook` runs as each of its processes starts."""
        where = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        options = (self.address, *where, "--no-nanny", "--nthreads", 1, "--local-directory", self.folder, *options)
        return self._start("dask_worker", options, hook, **environment)

    def kill(self, process):
        family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        process.kill()
        process.wait()
        for child in family:
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def _start(self, program, options, hook, **environment):
        (home := self.folder / str(len(self.processes))).mkdir()
        if hook:
            (home / "sitecustomize.py").write_text(hook)
            environment["PYTHONPATH"] = str(home)
        with (home / "log").open("wb") as log:
            line = [sys.executable, "-m", f"distributed.cli.{program}", *map(str, options)]
            self.processes.append(
                subprocess.Popen(line, cwd=home, env=os.environ | environment, stdout=log, stderr=log)
            )
        return self.processes[-1]


@pytest.fixture
def start_dask(tmp_path_factory):
    return lambda *options: Dask(tmp_path_factory.mktemp("dask"), *options)


@pytest.fixture
def empty(start_dask):
    """A scheduler with no workers yet."""
    with start_dask() as dask:
        yield dask


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One worker of two threads, whose decoder crashes on the footage of `crashes`."""
    with Dask(folder := tmp_path_factory.mktemp("dask")) as dask:
        dask.add_worker("--nthreads", 2, PYTHONPATH=poisoned_path(folder))
        yield dask
