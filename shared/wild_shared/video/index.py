"""The index of a video: which packet holds which frame, and when it is shown. Built without decoding the video."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import av
import numpy as np
from av.video.stream import VideoStream
from pydantic import ValidationError

from wild_shared.errors import VideoError
from wild_shared.files import sha256
from wild_shared.records import Array, Record, first_problem, pack, unpack
from wild_shared.settings import MAX_PIXELS
from wild_shared.video.bitstream import Bitstream
from wild_shared.video.container import Packet, exif_of, open_video, packets, start_time
from wild_shared.video.stream import Flag, Stream, numbered_packet

NO_STAMP = np.iinfo(np.int64).min
NOMINAL_RATE = 25.0
"""Spaces the frames of footage that has no timestamps, for smoothing only."""
_LEADING_PACKETS = 18
"""More than any encoder puts between a key and the first frame that is shown after it."""
_PADDED = 0.25
"""Blanks in this share of a file's packets are its encoder's padding, and not damage."""

PACKET = np.dtype(
    [("position", "<i8"), ("stamp", "<i8"), ("size", "<u4"), ("crc", "<u4"), ("frame", "<i4"), ("flags", "u1")]
)
"""`stamp` is for seeking; `frame` is -1 for a packet that shows none."""
_DEMUXED = np.dtype([*PACKET.descr, ("pts", "<i8"), ("duration", "<i8"), ("blanks", "?")])


class _Header(Record):
    format: Literal["index/1"]
    stream: Stream
    timed: bool
    shortened: bool
    created: str | None


@dataclass(frozen=True, eq=False)
class VideoIndex:
    stream: Stream
    setup: bytes
    packets: Array
    times: Array
    """Seconds from the first frame to each frame, and then to the end of the last."""
    timed: bool
    """False if the file has no timestamps; `times` are then nominal."""
    shortened: bool
    """The file ends before the length that it declares."""
    created: str | None = None
    """The container's start time, as written there. It stays out of slices, since it dates the footage."""

    @property
    def frame_count(self) -> int:
        return len(self.times) - 1

    @cached_property
    def digest(self) -> str:
        """Names the footage, whatever its file is called: the index holds a checksum of every packet."""
        return sha256(self.setup + self.packets["crc"].tobytes())

    def at_rate(self, frame_rate: float | None) -> "VideoIndex":
        """The index with a user's rate standing in for missing timestamps."""
        if self.timed or frame_rate is None:
            return self
        times = np.arange(len(self.times)) / frame_rate
        return replace(self, times=times, timed=True)

    def select(self, fps: float | None) -> Array:
        """The frames to analyse: all, or the first in each `1 / fps` seconds."""
        if fps is None:
            return np.arange(self.frame_count)
        if not self.timed:
            raise VideoError("--fps needs times and the file has no timestamps; give its rate with --frame-rate")
        ticks = np.floor(self.times[:-1] * fps + 1e-6)
        return np.flatnonzero(np.diff(ticks, prepend=-1))

    def to_bytes(self) -> bytes:
        header = _Header(
            format="index/1", stream=self.stream, timed=self.timed, shortened=self.shortened, created=self.created
        )
        setup = np.frombuffer(self.setup, np.uint8)
        return pack(header, {"setup": setup, "packets": self.packets.view(np.uint8), "times": self.times})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        header, arrays = unpack(content, _Header)
        table = arrays["packets"].view(PACKET)
        return cls(
            header.stream,
            arrays["setup"].tobytes(),
            table,
            arrays["times"],
            header.timed,
            header.shortened,
            header.created,
        )


def index_video(path: Path) -> VideoIndex:
    """Read a video or picture once. Raises VideoError with the cause, but not the file's name."""
    with open_video(path) as (container, source):
        context = source.codec_context
        setup = context.extradata or b""
        table, opening = _demux(container, source, Bitstream(context.name, setup))
        first_key = int(np.argmax(table["flags"] & Flag.KEY))
        table["flags"][first_key] |= Flag.KEY
        shown = (table["frame"] >= 0) & (np.arange(len(table)) >= first_key)

        stream, exif = _describe(source), exif_of(path, container, source)
        # Decoding is most of a picture's cost, and here it would only find the rotation.
        decoded = [] if exif and exif.upright else _decode_opening(source.codec_context, opening)
        if decoded:
            stream = stream.model_copy(update={"quarter_turns": round(decoded[0].rotation / 90) % 4})
        if context.name == "h264" and decoded and decoded[0].interlaced_frame and container.format.name != "avi":
            second = _second_fields(table, source)
            shown &= ~second
            table["flags"][second] &= Flag.DAMAGED.value
        if not table["flags"][first_key] & Flag.CLEAN:
            # Frames that lean on footage from before the file began are never shown.
            later = [frame.pts for frame in decoded if frame.pts]
            shown[first_key + 1 : first_key + min(later, default=0)] = False
        if not shown.any():
            raise VideoError("the file holds no readable frames; copy it from the camera again")

        pts, stamps = table["pts"][shown], table["stamp"][shown]
        invented = container.format.name in ("avi", "asf") or bool((np.diff(pts) > 0).all())
        numbered = not stream.reorder_depth or not (invented or (pts == NO_STAMP).any())
        groups = np.cumsum(table["flags"] & Flag.KEY)[shown]
        order = np.lexsort((pts, groups)) if numbered and stream.reorder_depth else np.arange(len(pts))
        table["frame"] = -1
        table["frame"][np.flatnonzero(shown)[order]] = np.arange(len(order))

        times, timed = _times(pts[order] if numbered else stamps, source)
        return VideoIndex(
            stream.model_copy(update={"numbered": numbered}),
            setup,
            table[list(PACKET.names or ())].astype(PACKET),
            times,
            timed,
            shortened=container.format.name.startswith("mov") and len(table) < len(source.index_entries),
            created=exif.taken if exif else start_time(container, source),
        )


def _demux(container: av.container.InputContainer, source: VideoStream, syntax: Bitstream) -> tuple[Array, list[bytes]]:
    """A row for each packet, and the packets from the first key on that tell how the video opens."""
    reorders = source.codec_context.has_b_frames
    opening: list[bytes] = []
    wanted = 0

    def row(packet: Packet) -> tuple[int, ...]:
        nonlocal wanted
        content = bytes(packet)
        flags = Flag.DAMAGED.value if packet.is_corrupt or syntax.fails_checksum(content) else 0
        if packet.is_keyframe and not syntax.is_placeholder(packet.size):
            clean = syntax.is_clean_key(content, reorders)
            flags |= Flag.KEY | Flag.CLEAN if clean else Flag.KEY
            wanted = wanted or (2 if clean else _LEADING_PACKETS)
        if len(opening) < wanted:
            opening.append(content)
        pts = NO_STAMP if packet.pts is None else packet.pts
        stamp = pts if packet.dts is None else packet.dts
        position = -1 if packet.pos is None else packet.pos
        crc, blanks = zlib.crc32(content), syntax.has_blanks(content)
        return position, stamp, packet.size, crc, -packet.is_discard, flags, pts, packet.duration or 0, blanks

    table = np.fromiter(map(row, packets(container, source)), _DEMUXED)
    if not len(table) or not source.width:
        raise VideoError("the file holds no readable frames; check that it is a video or picture, and whole")
    if table["blanks"].mean() < _PADDED:
        table["flags"][table["blanks"]] |= Flag.DAMAGED.value
    return table, opening


def _describe(source: VideoStream) -> Stream:
    context = source.codec_context
    if context.width * context.height > MAX_PIXELS:
        raise VideoError(f"{context.width}x{context.height} is over {MAX_PIXELS // 10**6} megapixels; shrink it first")
    tag = ""
    with suppress(UnicodeDecodeError):
        tag = context.codec_tag
    try:
        return Stream(
            codec=context.name,
            codec_tag=tag if tag.isprintable() else "",
            pixel_format=context.pix_fmt,
            bits_per_sample=context.bits_per_coded_sample,
            coded_width=context.width,
            coded_height=context.height,
            colorspace=context.colorspace,
            color_range=context.color_range,
            reorder_depth=context.reorder_depth,
        )
    except ValidationError as error:
        raise VideoError(f"the video is past a limit ({first_problem(error)}); convert it to H.264") from error


def _decode_opening(decoder: av.VideoCodecContext, opening: list[bytes]) -> list[av.VideoFrame]:
    """Each frame's `pts` is its packet's place in `opening`. Only the container's own decoder knows the rotation."""
    decoder.thread_count = 1
    frames = []
    for place, content in enumerate(opening):
        with suppress(av.FFmpegError):
            frames += decoder.decode(numbered_packet(content, place))
    with suppress(av.FFmpegError):
        frames += decoder.decode(None)
    return frames


def _second_fields(table: Array, source: VideoStream) -> Array:
    """Marks every other packet in each run of packets that last half a frame."""
    rate = source.codec_context.framerate or source.guessed_rate or 0
    half = table["duration"] * float((source.time_base or 0) * rate) < 0.75
    places = np.arange(len(table))
    run_start = np.maximum.accumulate(np.where(half, 0, places + 1))
    return np.asarray(half & ((places - run_start) % 2 == 1))


def _times(stamps: Array, source: VideoStream) -> tuple[Array, bool]:
    """Times that never run backwards, from stamps in display order, and whether they are real."""
    known = np.flatnonzero(stamps != NO_STAMP)
    declared = source.codec_context.framerate
    if len(known) < 2 or source.time_base is None or stamps[known].min() == stamps[known].max():
        return np.arange(len(stamps) + 1) / float(declared or NOMINAL_RATE), bool(declared) or len(stamps) == 1
    steps = np.diff(np.interp(np.arange(len(stamps)), known, stamps[known] - stamps[known[0]]))
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else 1
    ticks = np.cumsum(np.concatenate([[0], np.where(steps > 0, steps, usual), [usual]]))
    return ticks * source.time_base.numerator / source.time_base.denominator, True
