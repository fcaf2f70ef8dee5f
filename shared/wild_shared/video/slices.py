"""A slice: one unit's packets, copied without re-encoding and without sound or metadata."""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import av
import numpy as np

from wild_shared.errors import VideoError
from wild_shared.records import Array, Record, pack, unpack
from wild_shared.video.bitstream import Bitstream
from wild_shared.video.container import Packet, open_video, packets
from wild_shared.video.index import NO_STAMP, VideoIndex
from wild_shared.video.spans import Span, needed_packets
from wild_shared.video.stream import Flag, Stream


class _Header(Record):
    format: Literal["slice/1"]
    stream: Stream


@dataclass(frozen=True, eq=False)
class Slice:
    stream: Stream
    setup: bytes
    packets: list[bytes]
    frames: Array
    """Each packet's frame number in the whole video, or -1."""
    flags: Array

    @property
    def wanted(self) -> Array:
        """The numbers of the frames to analyse, ascending: one for each row of the result."""
        return np.sort(self.frames[self.flags & Flag.WANTED > 0])

    def to_bytes(self) -> bytes:
        arrays: dict[str, Array] = {
            "setup": np.frombuffer(self.setup, np.uint8),
            "content": np.frombuffer(b"".join(self.packets), np.uint8),
            "sizes": np.array([len(packet) for packet in self.packets], np.int64),
            "frames": self.frames,
            "flags": self.flags,
        }
        return pack(_Header(format="slice/1", stream=self.stream), arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        try:
            header, arrays = unpack(content, _Header)
            sizes, frames, flags = arrays["sizes"], arrays["frames"], arrays["flags"]
            if not (sizes.shape == frames.shape == flags.shape and sizes.sum() == arrays["content"].size):
                raise ValueError("its tables disagree")
            parts = [part.tobytes() for part in np.split(arrays["content"], np.cumsum(sizes))[:-1]]
            return cls(header.stream, arrays["setup"].tobytes(), parts, frames, flags)
        except (ValueError, KeyError, TypeError) as error:
            raise VideoError(f"the slice cannot be read ({error}); upgrade Wildgrid if it is old") from error


def cut_slice(path: Path, index: VideoIndex, span: Span, frames: Array) -> Slice:
    """Cut one span, in time that grows with the span and not the file. `frames` is as for `plan_spans`."""
    places, wanted = needed_packets(index, span, frames)
    table = index.packets[places]
    contents = _read_in_place(path, table) or _read_by_demuxing(path, index, places)
    syntax = Bitstream(index.stream.codec, index.setup)
    flags = table["flags"] | wanted.astype(np.uint8) * Flag.WANTED.value
    return Slice(index.stream, syntax.scrubbed_setup(), [syntax.scrub(c) for c in contents], table["frame"], flags)


def _read_in_place(path: Path, table: Array) -> list[bytes] | None:
    """MP4, AVI and raw streams store each packet whole at its position."""
    contents = []
    with path.open("rb") as file:
        for position, size, crc in table[["position", "size", "crc"]].tolist():
            file.seek(max(position, 0))
            contents.append(file.read(size))
            if zlib.crc32(contents[-1]) != crc:
                return None
    return contents


def _read_by_demuxing(path: Path, index: VideoIndex, places: Array) -> list[bytes]:
    """Seek to a little before the packets if that works, and read from the start if it does not."""
    table, first = index.packets, int(places[0])
    earlier_keys = table[np.flatnonzero(table["flags"][:first] & Flag.KEY)]
    needed = set(places.tolist())
    for near in [earlier_keys[-2], None] if len(earlier_keys) > 2 else [None]:
        with suppress(av.FFmpegError, *(() if near is None else (VideoError,))), ExitStack() as stack:
            container, source = stack.enter_context(open_video(path))
            if near is not None and container.format.name == "mpegts" and near["position"] > 0:
                # By bytes, since its timestamps start again where recordings were joined.
                container, source = stack.enter_context(open_video(path, int(near["position"])))
            elif near is not None and near["stamp"] != NO_STAMP:
                container.seek(int(near["stamp"]), stream=source)
            run = _verified_run(packets(container, source), table, first, int(places[-1]))
            contents = [content for place, content in run if place in needed]
            if len(contents) == len(places):
                return contents
    raise VideoError("the file has changed since it was indexed; run the command again once it is whole")


def _verified_run(source: Iterator[Packet], table: Array, first: int, last: int) -> Iterator[tuple[int, bytes]]:
    """Packets `first` to `last` with their places, ending early at one that is not the index's."""
    place, opening = first, table[first]
    for packet in source:
        if place == first:
            stamp = next((s for s in (packet.dts, packet.pts) if s is not None), NO_STAMP)
            same_place = packet.pos == opening["position"] if opening["position"] >= 0 else stamp == opening["stamp"]
            if not same_place or zlib.crc32(memoryview(packet)) != opening["crc"]:
                continue
        elif zlib.crc32(memoryview(packet)) != table["crc"][place]:
            return
        yield place, bytes(packet)
        if (place := place + 1) > last:
            return
