"""Small generated clips and models for tests."""

import os
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from wild_shared.model import TABLE_I, Model, Network, weight_shapes
from wild_shared.video.writer import video_writer

NEST_SIZE = (320, 214)


def real(*parts):
    """A path in the real test footage; skips the test where there is none."""
    if not os.environ.get("WILD_TEST_DATA"):
        pytest.skip("WILD_TEST_DATA is not set")
    return Path(os.environ["WILD_TEST_DATA"], *parts)


def random_model(seed=0, widths=TABLE_I):
    """Untrained weights whose scores vary widely from window to window."""
    rng = np.random.default_rng(seed)
    weights = {
        name: rng.normal(0, np.sqrt(2 / np.prod(shape[1:])) if len(shape) > 1 else 0.1, shape).astype(np.float32)
        for name, shape in weight_shapes(widths).items()
    }
    return Model(Network(widths, weights))


def texture(width, height, seed=0):
    """An RGB picture with both coarse and fine detail."""
    rng = np.random.default_rng(seed)
    coarse = cv2.resize(rng.uniform(30, 225, (height // 12 + 2, width // 12 + 2, 3)), (width, height))
    return np.clip(coarse + rng.normal(0, 12, (height, width, 3)), 0, 255).astype(np.uint8)


def moving_pictures(count, size=(96, 64), seed=0):
    """Pictures that all differ: a disc crosses a texture that drifts."""
    ground = texture(*size, seed)
    for number in range(count):
        picture = np.roll(ground, number // 3, axis=1)
        cv2.circle(picture, (number * 5 % size[0], number * 2 % size[1]), 11, (250, 240, 230), cv2.FILLED)
        yield picture


def write_clip(path, count=60, size=(96, 64), rate=10, gop=10, seed=0):
    """H.264 with B-frames and a key every `gop` frames."""
    options = {"preset": "veryfast", "x264-params": f"keyint={gop}:min-keyint={gop}:scenecut=0:bframes=2"}
    with video_writer(path, size, rate, options) as write:
        for number, picture in enumerate(moving_pictures(count, size, seed)):
            write(picture, number / rate)
    return path


def encode(path, pictures, codec, pixels="yuv420p", options=None, times=None, rate=25, prepare=None, **container):
    """Write RGB pictures in any format. `times` are in milliseconds; `prepare(stream)` may set tags."""
    pictures = list(pictures)
    with av.open(path, "w", **container) as out:
        stream = out.add_stream(codec, rate, options=options or {})
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = pixels
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        context = stream.codec_context
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24").reformat(
                format=pixels,
                dst_colorspace="ITU709" if context.colorspace == 1 else "ITU601",
                dst_color_range="JPEG" if context.color_range == 2 or "yuvj" in pixels or "gray" in pixels else "MPEG",
            )
            frame.pts = times[number] if times else number
            out.mux(stream.encode(frame))
        out.mux(stream.encode(None))
    return path


def remux(source, path, change=lambda place, packet: packet, **container):
    """Copy packets to another container. `change` may alter each one, or drop it by returning None."""
    with av.open(source) as old, av.open(path, "w", **container) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for place, packet in enumerate(packet for packet in old.demux(video=0) if packet.size):
            if packet := change(place, packet):
                packet.stream = stream
                new.mux(packet)
    return path


def sequential_frames(path):
    """One plain decode from start to end."""
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.options = {"flags": "+bitexact", "idct": "simple"}
        for packet in container.demux(stream):
            with suppress(av.InvalidDataError):
                yield from packet.decode()
