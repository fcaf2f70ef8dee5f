"""The house volunteer that `serve` keeps running, so that a lab with no volunteers still gets results."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from wild_server.people.accounts import grant_token
from wild_server.site import Site
from wild_shared.protocol.people import Role

log = logging.getLogger("wild_server")
LONGEST_PAUSE_S = 600


@contextmanager
def house_volunteer(site: Site, address: str) -> Iterator[None]:
    token = grant_token(site, "house", Role.HOUSE, "started by the coordinator", replace=True)
    # It ends when its standard input closes, so it does not outlive a coordinator that is killed.
    command = [sys.executable, "-P", "-m", "wild_client", "run", "--data", str(site.folder / "house"), "--attached"]
    environment = os.environ | {"WILD_SERVER": address, "WILD_TOKEN": token}
    stop = threading.Event()

    def supervise() -> None:
        pause = 1
        while not stop.is_set():
            started = time.monotonic()
            with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True) as process:
                while process.poll() is None:
                    if stop.wait(0.5):
                        return _end(process)
            pause = 2 if time.monotonic() - started > LONGEST_PAUSE_S else min(pause * 2, LONGEST_PAUSE_S)
            log.warning(
                "the house volunteer ended with status %d; starting it again in %d s", process.returncode, pause
            )
            stop.wait(pause)
        return None

    thread = threading.Thread(target=supervise, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=10)
    process.kill()
