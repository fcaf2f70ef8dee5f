"""What a decoder needs to know about a video stream, with nothing else from its file."""

from enum import IntFlag
from typing import Any, Literal, cast

import av
from pydantic import Field

from wild_shared.errors import VideoError
from wild_shared.records import Record
from wild_shared.settings import MAX_PIXELS, MAX_SIDE


class Flag(IntFlag):
    """Facts about one packet."""

    KEY = 1
    """Starts a group of pictures."""
    CLEAN = 2
    """A key after which no packet refers to an earlier one."""
    DAMAGED = 4
    WANTED = 8
    """In a slice: its frame is to be analysed."""


class Stream(Record):
    codec: str = Field(pattern=r"^[\w.-]{1,40}$")
    codec_tag: str = Field("", max_length=4)
    pixel_format: str | None = Field(None, pattern=r"^\w{1,40}$")
    bits_per_sample: int = Field(0, ge=0, le=128)
    coded_width: int = Field(ge=1, le=MAX_SIDE)
    coded_height: int = Field(ge=1, le=MAX_SIDE)
    quarter_turns: Literal[0, 1, 2, 3] = Field(0, description="Anticlockwise, to make the picture upright.")
    colorspace: int = Field(2, ge=0, le=255, description="FFmpeg's number, for frames that carry none.")
    color_range: int = Field(0, ge=0, le=2)
    reorder_depth: int = Field(0, ge=0, le=16)
    numbered: bool = Field(True, description="Each packet's frame number is known; if not, frames are counted.")

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the upright picture."""
        width, height = self.coded_width, self.coded_height
        return (height, width) if self.quarter_turns % 2 else (width, height)

    def decoder(self, setup: bytes) -> av.VideoCodecContext:
        """A decoder that gives the same pixels on every machine. `setup` is the codec's extradata."""
        try:
            context = cast(av.VideoCodecContext, av.CodecContext.create(self.codec, "r"))
            if context.type != "video":
                raise ValueError(self.codec)
            context.width, context.height = self.coded_width, self.coded_height
            context.bits_per_coded_sample = self.bits_per_sample
            context.reorder_depth = self.reorder_depth
            if self.pixel_format:
                context.pix_fmt = self.pixel_format
            if len(self.codec_tag) == 4:
                context.codec_tag = self.codec_tag
            context.extradata = setup or None
            # One thread: with more, which frames show damage depends on timing.
            context.thread_count = 1
            # H.264 marks the frames that it patched up; other decoders must be told to report damage.
            strictness = "0" if self.codec == "h264" else "explode"
            context.options = {
                "flags": "+bitexact",
                "idct": "simple",
                "err_detect": strictness,
                "max_pixels": str(MAX_PIXELS),
            }
            context.open()
        except (ValueError, av.FFmpegError) as error:
            raise VideoError(f"this {self.codec} stream cannot be decoded; convert the video to H.264") from error
        return context


def numbered_packet(content: bytes, number: int) -> "av.Packet[Any]":
    """A packet whose frame will carry `number` as its `pts`."""
    # Decoders read past the end and need zeros there, which only a packet that FFmpeg allocated has.
    packet = av.Packet(len(content))
    packet.update(content)
    packet.pts = number
    return packet
