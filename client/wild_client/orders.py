"""Computing an order: what each kind does, and the desk that it works at. Only house volunteers get orders."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import NoneType
from typing import Any

from wild_client.backoff import Backoff
from wild_client.connection import Connection, Refused, Unavailable
from wild_kernels.engine import Engine
from wild_shared.errors import Cancelled, InputError
from wild_shared.files import write_file
from wild_shared.protocol.orders import Advance, Delivery, RenderOrder, TrackOrder, TrainOrder
from wild_shared.protocol.work import Assignment
from wild_shared.track_settings import default_backbone
from wild_shared.video.index import index_video

PROGRESS_S = 1.0
"""The least time between two words of progress."""


@dataclass
class Desk:
    """What the function of a kind has to work with. The files that it writes into `results` are delivered."""

    assignment: Assignment
    connection: Connection
    folder: Path
    """Holds each input under its hash."""
    engine: Engine
    cores: int | None
    stop: threading.Event
    _done: int = 0
    _told: float = 0

    @property
    def results(self) -> Path:
        return self.folder / "results"

    @property
    def checkpoint(self) -> bytes | None:
        """The last that any attempt kept."""
        return (self.folder / self.assignment.checkpoint).read_bytes() if self.assignment.checkpoint else None

    def advance(self, frames_done: int) -> None:
        """Call it often. Raises Cancelled when the work is to stop."""
        if self.stop.is_set():
            raise Cancelled
        self._done = frames_done
        if time.monotonic() >= self._told + PROGRESS_S:
            self._tell(None)

    def keep(self, checkpoint: bytes) -> None:
        """Store it on the coordinator, so that any house volunteer can go on from it."""
        write_file(self.folder / "checkpoint", checkpoint)
        self._tell(self.folder / "checkpoint")

    def fulfil(self) -> bytes:
        """Compute the order and send its files. Returns the result for the report."""
        assert self.assignment.order
        self.results.mkdir(exist_ok=True)
        try:
            KINDS[self.assignment.order.kind](self.assignment.order, self)
            files = {path.name: self._send(path) for path in sorted(self.results.glob("[!.]*"))}
        except Refused as refusal:
            if refusal.shuts_out:
                raise
            raise Cancelled if refusal.code == "not_found" else InputError(str(refusal)) from None
        return Delivery(files=files).model_dump_json().encode()

    def _tell(self, checkpoint: Path | None) -> None:
        with suppress(Unavailable):  # the work goes on while the coordinator is away
            digest = self.connection.upload(self._route("files"), checkpoint) if checkpoint else None
            advance = Advance(frames_done=self._done, checkpoint=digest)
            self.connection.call("PUT", self._route("progress"), NoneType, advance)
        self._told = time.monotonic()

    def _send(self, path: Path) -> str:
        backoff = Backoff(longest_s=60)
        while not self.stop.is_set():
            try:
                return self.connection.upload(self._route("files"), path)
            except Unavailable:
                self.stop.wait(backoff.pause())
        raise Cancelled

    def _route(self, ending: str) -> str:
        return f"/work/attempts/{self.assignment.attempt}/{ending}"


def track(order: TrackOrder, desk: Desk) -> None:
    from wild_kernels.tracking.backbones import load_backbone
    from wild_kernels.tracking.drawing import draw_trajectory, write_film
    from wild_kernels.tracking.motion import Motion
    from wild_kernels.tracking.unit import Watch, track_video

    video, settings = desk.folder / order.video.sha256, order.settings
    index = index_video(video).at_rate(settings.frame_rate)
    backbone = load_backbone(order.backbone or default_backbone(settings.method), desk.cores)
    found = track_video(video, index, settings, backbone, Watch(desk.advance, desk.keep, desk.checkpoint))
    motion = Motion.of(found, settings.px_per_m)
    found.save(desk.results / "track.csv")
    write_file(desk.results / "motion.csv", motion.to_csv())
    write_file(desk.results / "summary.json", json.dumps(motion.summary(), indent=2).encode() + b"\n")
    write_file(desk.results / "track.png", draw_trajectory(video, index, settings.frame, motion))
    if order.film:
        write_film(desk.results / "track.mp4", video, index, found, lambda _: desk.advance(len(found.frames)))


def train(order: TrainOrder, desk: Desk) -> None:
    from wild_client import lessons

    lessons.train(order, desk)


def render(order: RenderOrder, desk: Desk) -> None:
    from wild_client import lessons

    lessons.render(order, desk)


KINDS: dict[str, Callable[[Any, Desk], None]] = {"track": track, "train": train, "render": render}
