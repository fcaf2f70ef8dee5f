"""The house volunteer that `serve` keeps running, so that a lab with no volunteers still gets results."""

import logging
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from wild_server.people.accounts import grant_token
from wild_server.site import Site
from wild_shared.files import write_file
from wild_shared.protocol.people import Role

log = logging.getLogger("wild_server")
LONGEST_PAUSE_S = 600
_SECRETS = ("WILD_DATABASE", "WILD_S3_", "PGPASS")
"""Variables that the volunteer, which decodes untrusted video, is not given."""


@contextmanager
def house_volunteer(site: Site, address: str) -> Iterator[None]:
    """Of the coordinators that share a data folder, one runs it, and another takes over when that one ends."""
    stop = threading.Event()

    def take_turn() -> None:
        while not stop.is_set():
            try:
                with FileLock(site.folder / "house.lock", timeout=0.5):
                    _supervise(site, address, stop)
            except Timeout:
                continue
            except Exception:
                log.exception("the house volunteer could not be started; trying again in a minute")
                stop.wait(60)

    thread = threading.Thread(target=take_turn, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _supervise(site: Site, address: str, stop: threading.Event) -> None:
    label = f"started by coordinator {_folder_name(site)}"
    # It ends when its standard input closes, so it does not outlive a coordinator that is killed.
    command = [sys.executable, "-P", "-m", "wild_client", "run", "--data", str(site.folder / "house"), "--attached"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_SECRETS)}
    pause = 1
    while not stop.is_set():
        started, token = time.monotonic(), grant_token(site, "house", Role.HOUSE, label, replace=True)
        environment |= {"WILD_SERVER": address, "WILD_TOKEN": token}  # a new one, in case the last was revoked
        with (
            _logged() as output,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment, start_new_session=True
            ) as process,
        ):
            while process.poll() is None:
                if stop.wait(0.5):
                    return _end(process)
        pause = 2 if time.monotonic() - started > LONGEST_PAUSE_S else min(pause * 2, LONGEST_PAUSE_S)
        log.warning("the house volunteer ended", extra={"status": process.returncode, "restart_s": pause})
        stop.wait(pause)
    return None


@contextmanager
def _logged() -> Iterator[int]:
    """A pipe whose lines become events in the coordinator's log."""

    def relay() -> None:
        with os.fdopen(source, errors="replace") as lines:
            for line in lines:
                log.info(line.rstrip(), extra={"source": "house"})

    source, sink = os.pipe()
    threading.Thread(target=relay, daemon=True).start()
    try:
        yield sink
    finally:
        os.close(sink)


def _folder_name(site: Site) -> str:
    """Tells this data folder's house token from those of other coordinators."""
    path = site.folder / "house.name"
    if not path.exists():
        write_file(path, secrets.token_hex(4).encode())
    return path.read_text()


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=10)
    process.kill()
