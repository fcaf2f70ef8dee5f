"""The coordinator's background work. Any process may do any of it, at any time."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from wild_server.footage.slicing import remove_idle_slices
from wild_server.jobs.backlog import merge_finished
from wild_server.jobs.pulse import take_pulse
from wild_server.scheduling.sweeps import Sweeper
from wild_server.site import Site
from wild_server.storage.catalogue import collect
from wild_server.storage.database import OUTAGES, fault_of

log = logging.getLogger("wild_server")


def _chores() -> list[tuple[Callable[[Site], None], float]]:
    """Each with the seconds between its runs."""
    return [
        (Sweeper(), 5),
        (merge_finished, 1),
        (take_pulse, 2),
        (remove_idle_slices, 20),
        (partial(collect, strays=True), 3600),
    ]


@contextmanager
def doing_chores(site: Site) -> Iterator[None]:
    stop = threading.Event()

    def repeat(chore: Callable[[Site], None], seconds: float) -> None:
        while not stop.wait(seconds):
            try:
                chore(site)
            except (*OUTAGES, OSError) as error:
                log.error("storage failed in background work", extra={"cause": fault_of(error)})
            except Exception:
                log.exception("background work failed; it will be tried again")

    threads = [threading.Thread(target=repeat, args=chore, daemon=True) for chore in _chores()]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(5)
