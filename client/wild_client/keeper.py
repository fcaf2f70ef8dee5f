"""Running the daemon in a process of its own, and starting it again if a unit crashes it.

The keeper writes the daemon's settings as one line. A second line asks it to stop; if the input just ends, the keeper
was killed, and the daemon ends as abruptly.
"""

import json
import logging
import os
import signal
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from wild_client.backoff import Backoff
from wild_shared.children import crashed, start_child, take_pipes
from wild_shared.commands import explain
from wild_shared.errors import WildError

STEADY_S = 120
"""A daemon that ran this long is started again without delay."""
log = logging.getLogger("wild_client")


class Keeper:
    def __init__(self, folder: Path, server: str, token: str) -> None:
        self._settings = json.dumps([str(folder), server, token]).encode() + b"\n"
        self._news: SimpleQueue[bool] = SimpleQueue()
        """True for a request to stop, False for the daemon's end."""

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._news.put(True)

    def run(self) -> int:
        """The daemon's exit status, once it has ended by itself or on request."""
        pauses = Backoff(0.2, 600)
        while True:
            started = time.monotonic()
            status, stopped = self._run_once()
            if stopped or not crashed(status):
                return 0 if crashed(status) else status
            if time.monotonic() - started > STEADY_S:
                pauses.reset()
            log.warning("The computing process crashed with status %d; starting it again", status)
            if self._wait(pauses.pause()):
                return 0

    def _run_once(self) -> tuple[int, bool]:
        with start_child("wild_client.keeper") as child:
            assert child.stdin

            def watch() -> None:
                child.wait()
                self._news.put(False)

            threading.Thread(target=watch, daemon=True).start()
            stopped, line = False, self._settings
            while True:
                with suppress(OSError):
                    os.write(child.stdin.fileno(), line)
                if not self._wait(float("inf")):
                    return child.returncode, stopped
                stopped, line = True, b"stop\n"

    def _wait(self, seconds: float) -> bool:
        """In short steps, because Windows delivers Ctrl-C only between them."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            with suppress(Empty):
                return self._news.get(timeout=min(left, 1))
        return False


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log.setLevel(logging.INFO)


def main() -> None:
    orders, _ = take_pipes()
    folder, server, token = json.loads(orders.readline() or sys.exit())
    asked = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: asked.set())

    def listen() -> None:
        while orders.readline():
            asked.set()
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    from wild_client.connection import Connection
    from wild_client.daemon import Daemon
    from wild_client.home import Home

    start_logging()
    try:
        with closing(Connection(server, token)) as connection:
            daemon = Daemon(Home(Path(folder)), connection)

            def stop_when_asked() -> None:
                asked.wait()
                daemon.stop()

            threading.Thread(target=stop_when_asked, daemon=True).start()
            daemon.run()
    except (WildError, OSError) as error:
        print(f"error: {explain(error)}", file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
