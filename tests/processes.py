"""A coordinator and volunteers as real processes, on loopback."""

import os
import subprocess
import sys
import time

import httpx
import psutil

from wild.remote.coordinator import Coordinator
from wild_server.people.accounts import grant_token
from wild_server.site import Site
from wild_shared.files import write_file
from wild_shared.protocol.people import Role

ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("WILD_SERVER", "WILD_TOKEN")}


def command(package, *arguments):
    return [sys.executable, "-m", package, *map(str, arguments)]


def run(package, *arguments, **environment):
    """Run one of the three commands to its end."""
    line = command(package, *arguments)
    return subprocess.run(line, capture_output=True, text=True, timeout=300, env=ENVIRONMENT | environment)


def until(condition, seconds=120):
    """The first true value of `condition()`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


class Cluster:
    """Ends every process that it started when its `with` block does."""

    def __init__(self, folder, house=False, options=(), database=None):
        self.database, self.options = database, options
        self.folder, self.data, self.house = folder, folder / "server", house
        self.processes, self.tokens, self.port = {}, {}, 0

    def __enter__(self):
        self.start_server()
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name, children=True)

    @property
    def address(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def site(self):
        """The options that name the coordinator's data to `wild-server`."""
        return ["--data", self.data, *(["--database", self.database] if self.database else [])]

    def start(self, name, package, *arguments):
        return self.start_command(name, command(package, *arguments), env=ENVIRONMENT)

    def start_command(self, name, line, **options):
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(line, stdout=log, stderr=log, **options)
        return self.processes[name]

    def output(self, name):
        return (self.folder / f"{name}.log").read_text()

    def start_server(self):
        house = [] if self.house else ["--no-house"]
        server = self.start("server", "wild_server", "serve", *self.site, "--port", self.port, *house, *self.options)
        if not self.port:
            until(lambda: "Data is in" in self.output("server") or server.poll() is not None)
            self.port = int(self.output("server").split("Listening on http://127.0.0.1:")[1].split()[0])
        until(self._healthy)

    def _healthy(self):
        assert self.processes["server"].poll() is None, self.output("server")
        try:
            return httpx.get(f"{self.address}/health", trust_env=False, verify=False).is_success
        except httpx.TransportError:
            return False

    def token(self, name, role="volunteer"):
        if name not in self.tokens:
            with Site(self.data, self.database) as site:
                self.tokens[name] = grant_token(site, name, Role(role))
        return self.tokens[name]

    def access(self, name="researcher", role="researcher"):
        """The options that make a command act as an account."""
        return ["--server", self.address, "--token", self.token(name, role)]

    def configure(self, name, config=""):
        (self.folder / name).mkdir(exist_ok=True)
        write_file(self.folder / name / "config.toml", f"on_battery = true\n{config}".encode())

    def start_volunteer(self, name, role="volunteer", config=""):
        self.configure(name, config)
        return self.start(name, "wild_client", "run", "--data", self.folder / name, *self.access(name, role))

    def coordinator(self, name="researcher", role="researcher"):
        return Coordinator(self.address, self.token(name, role))

    def kill(self, name, children=False):
        process = self.processes.pop(name)
        family = psutil.Process(process.pid).children(recursive=True) if children and process.poll() is None else []
        process.kill()
        process.wait()
        for child in family:
            try:
                child.kill()
            except psutil.NoSuchProcess:
                continue
