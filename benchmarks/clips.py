"""Generated footage and a model for it, made once and kept in the cache folder."""

from collections.abc import Callable
from pathlib import Path

import av

import wild
from wild.demo.scene import NestScene, Script
from wild_kernels.runtime import cache_folder
from wild_shared.files import replacing

SCRIPT: Script = [("sits", 12), ("leaves", 1), ("away", 7), ("flies past", 1), ("away", 5), ("returns", 1), ("sits", 3)]
PAPER_SIZE = (704, 480)


def kept(name: str, make: Callable[[Path], object]) -> Path:
    path = cache_folder() / "benchmarks" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        make(path)
    return path


def noisy(repeats: int = 1) -> Path:
    """30 s a repeat of the paper's kind of video: 10 frames a second at 1 Mbit/s, with sensor noise and wind."""
    options = {"preset": "medium", "x264-params": "bitrate=1000:keyint=100"}
    return repeated(
        kept("noisy.mp4", lambda path: NestScene(SCRIPT, PAPER_SIZE, noise=5).film(path, 10, options)), repeats
    )


def still(repeats: int = 1) -> Path:
    """The same with no noise, wind or change of light."""
    scene = NestScene(SCRIPT, PAPER_SIZE, noise=0, calm=True)
    options = {"preset": "medium", "x264-params": "keyint=100"}
    return repeated(kept("still.mp4", lambda path: scene.film(path, 10, options)), repeats)


def large(size: tuple[int, int], seconds: int, repeats: int = 1) -> Path:
    """Noisy, 30 frames a second at 0.1 bits a pixel, with a key every two seconds."""
    options = {"preset": "veryfast", "x264-params": f"bitrate={size[0] * size[1] * 3 // 1000}:keyint=60"}
    script: Script = [("sits", seconds - 1), ("leaves", 1)]
    name = f"{size[0]}x{size[1]}-{seconds}s.mp4"
    return repeated(kept(name, lambda path: NestScene(script, size, noise=5).film(path, 30, options)), repeats)


def ten_seconds() -> Path:
    """The first group of pictures of `noisy`, as a file."""
    return kept("ten-seconds.mp4", lambda path: _remux(noisy(), path, 1, 100))


def repeated(clip: Path, repeats: int) -> Path:
    return clip if repeats == 1 else kept(f"{clip.stem}-x{repeats}.mp4", lambda path: _remux(clip, path, repeats))


def model() -> Path:
    """Trained on `noisy` at full scale."""

    def train(path: Path) -> None:
        boxes, presence = NestScene(SCRIPT, PAPER_SIZE).write_labels(path.parent)
        wild.train(noisy(), boxes=boxes, presence=presence, scale=1, output=path)

    return kept("nest.model", train)


def _remux(clip: Path, path: Path, repeats: int, count: int | None = None) -> None:
    with replacing(path) as draft, av.open(draft, "w", format="mp4") as out:
        for repeat in range(repeats):
            with av.open(clip) as source:
                video = source.streams.video[0]
                stream = out.streams.video[0] if repeat else out.add_stream_from_template(video)
                packets = [packet for packet in source.demux(video) if packet.size][:count]
                shift = repeat * round(len(packets) / video.guessed_rate / video.time_base)
                for packet in packets:
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    out.mux(packet)
