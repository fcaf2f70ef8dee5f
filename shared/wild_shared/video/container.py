"""Opening a user's file, and nothing but that file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from posixpath import splitext
from typing import TYPE_CHECKING, TypeAlias

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from wild_shared.errors import VideoError

if TYPE_CHECKING:
    from wild_shared.video.exif import Exif

Packet: TypeAlias = "av.Packet[VideoStream]"

_VIDEO_ENDINGS = (
    "264 265 3gp asf avi dav dv flv h264 h265 hevc m2t m2ts m2v m4v mjpeg mjpg mkv mod mov mp4 mpeg mpg mts mxf ogv "
    "tod ts vob webm wmv"
)
VIDEO_SUFFIXES = frozenset(f".{ending}" for ending in _VIDEO_ENDINGS.split())
PICTURE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png"})
_START_TAGS = ("com.apple.quicktime.creationdate", "creation_time")

# Playlists and scripts are formats too, and would open other files and addresses.
_FORMATS = (
    "asf,avi,bmp_pipe,dhav,dv,flv,h264,hevc,jpeg_pipe,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mxf,ogg,png_pipe,"
    "image2,yuv4mpegpipe"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "file", "pattern_type": "none"}


def is_picture(name: str) -> bool:
    return splitext(name)[1].lower() in PICTURE_SUFFIXES


@contextmanager
def open_video(path: Path, skip: int = 0) -> Iterator[tuple[InputContainer, VideoStream]]:
    """The container and its main picture stream. Raises VideoError with the cause, but not the file's name.

    A transport stream can be opened part-way, after `skip` bytes.
    """
    try:
        if path.stat().st_size == 0:
            raise VideoError("the file is empty; copy it from the camera again")
        container = av.open(
            f"file:{path.absolute()}",
            format="mpegts" if skip else None,
            container_options={**_OPTIONS, "skip_initial_bytes": str(skip)},
            metadata_errors="ignore",
        )
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise VideoError(f"cannot open the file ({error.strerror}); check its path and permissions") from error
    except av.FFmpegError as error:
        raise VideoError(_why_unreadable(path)) from error
    with container:
        streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        streams = [s for s in streams if s.codec_context is not None]
        if not streams:
            raise VideoError("the file holds no video that can be decoded; convert it to H.264")
        yield container, max(streams, key=lambda stream: stream.width * stream.height)


def packets(container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
    """The stream's packets in decoding order, as far as the file can be read."""
    with suppress(av.InvalidDataError, av.EOFError):
        yield from (packet for packet in container.demux(stream) if packet.size)


def exif_of(path: Path, container: InputContainer, stream: VideoStream) -> "Exif | None":
    """None unless the file is a JPEG."""
    if container.format.name in ("image2", "jpeg_pipe") and stream.codec_context.name == "mjpeg":
        from wild_shared.video.exif import read_exif  # only pictures pay for loading Pillow

        return read_exif(path)
    return None


def start_time(container: InputContainer, stream: VideoStream) -> str | None:
    """The start that a video declares. Phones write one with its offset, which comes first."""
    tags = {name.lower(): text for name, text in (stream.metadata | container.metadata).items()}
    return next((tags[name][:64] for name in _START_TAGS if name in tags), None)


def _why_unreadable(path: Path) -> str:
    with path.open("rb") as file:
        if file.read(8)[4:] == b"ftyp":
            return "the MP4 has no usable index, as when recording is cut off; repair it with a tool such as untrunc"
    return "not a video or picture that can be read; check the file, or convert it to H.264, JPEG or PNG"
