"""The `wild` command."""

import atexit
import gc

from wild.commands import jobs, models, scanning, season, sending, tracking
from wild_shared.commands import new_app, run

app = new_app("Find animals in nest-camera video, on this machine or on volunteers'.")
for group in (scanning, models, tracking, season, sending, jobs):
    group.register(app)


def main() -> None:
    atexit.register(gc.freeze)  # collecting the libraries' objects at the end would be a tenth of a short command
    run(app)
