"""Just enough of each codec's syntax to find clean keys and to remove what is not picture.

Cameras write positions, serial numbers and thumbnails into the video stream itself, and volunteers must not get them.
"""

import re
import zlib
from collections.abc import Callable, Iterator

_START = b"\x00\x00\x01"
_RECOVERY_POINT = 6
_BLANKS = (bytes(16), b"\xff" * 32)
_NOT_FF = re.compile(rb"[^\xff]")
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
# Decoders work around the bugs of the encoders that these name.
_MPEG_USER_DATA = re.compile(rb"\x00\x00\x01\xb2(?!Lavc|FFmpe|DivX|XviD).*?(?=\x00\x00\x01|\Z)", re.DOTALL)


class Bitstream:
    """Reads and scrubs the packets of one stream. `setup` is the codec's extradata."""

    def __init__(self, codec: str, setup: bytes) -> None:
        self._codec = codec
        self._setup = setup
        self._prefix = 0
        """Bytes in the length before each NAL unit; 0 where start codes separate them."""
        at = {"h264": 4, "hevc": 21}.get(codec)
        if at is not None and len(setup) > at and not setup.startswith((_START, b"\x00" + _START)):
            self._prefix = (setup[at] & 3) + 1

    def is_clean_key(self, packet: bytes, reorders: bool) -> bool:
        """Whether a packet that the container calls a key cuts every tie to earlier packets."""
        if self._codec == "h264":
            return any(unit[0] & 31 == 5 for unit in self._units(packet))
        if self._codec == "hevc":
            return any(unit[0] >> 1 & 63 in (19, 20) for unit in self._units(packet))
        return not reorders

    def is_placeholder(self, size: int) -> bool:
        """Xvid and DivX pack two frames in one packet and send a stub later, which may pose as a key."""
        return self._codec == "mpeg4" and size < 20

    def in_upper_layer(self, packet: bytes) -> bool:
        """HEVC's upper temporal layers may refer to frames that are marked as not referred to."""
        return self._codec == "hevc" and any(int.from_bytes(unit[1:2]) & 7 > 1 for unit in self._units(packet))

    def has_blanks(self, packet: bytes) -> bool:
        """Whether part of an HEVC picture is what a failed card reads as. FFmpeg decodes that without complaint.

        The format forbids such zeros, and its arithmetic coder does not give such a run of ones.
        """
        if self._codec != "hevc" or not any(blank in packet for blank in _BLANKS):
            return False
        return any(unit[0] >> 1 & 63 < 32 and blank in unit for unit in self._units(packet) for blank in _BLANKS)

    def fails_checksum(self, packet: bytes) -> bool:
        """FFmpeg does not check a PNG's own sums, and shows what is left of the picture as if it were whole."""
        chunks = _png_chunks(packet) if self._codec == "png" else ()
        return any(zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]) for chunk in chunks)

    def scrub(self, packet: bytes) -> bytes:
        """The packet with the same picture and no metadata."""
        if self._codec in ("h264", "hevc"):
            units = filter(None, map(_h264_unit if self._codec == "h264" else _hevc_unit, self._units(packet)))
            if self._prefix:
                return b"".join([len(unit).to_bytes(self._prefix) + unit for unit in units])
            return b"".join([b"\x00" + _START + unit for unit in units])
        return _SCRUBBERS.get(self._codec, bytes)(packet)

    def scrubbed_setup(self) -> bytes:
        if self._codec == "theora":
            return _theora_setup(self._setup)
        if self._prefix:
            return _hevc_setup(self._setup) if self._codec == "hevc" else self._setup
        return self._setup if self._codec in ("mjpeg", "png") else self.scrub(self._setup)

    def _units(self, packet: bytes) -> Iterator[bytes]:
        if not self._prefix:
            yield from filter(None, (unit.rstrip(b"\x00") for unit in packet.split(_START)[1:]))
            return
        at = 0
        while at + self._prefix < len(packet):
            start = at + self._prefix
            at = start + int.from_bytes(packet[at:start])
            if at > start:
                yield packet[start:at]


def _h264_unit(unit: bytes) -> bytes:
    kind = unit[0] & 31
    if kind == 6:
        return _recovery_point(unit)
    return unit if kind in (1, 2, 3, 4, 5, 7, 8, 9, 10, 11) else b""


def _recovery_point(unit: bytes) -> bytes:
    """Of an H.264 SEI unit, the one message that decoding depends on."""
    body = unit[1:].replace(b"\x00\x00\x03", b"\x00\x00")
    at = 0
    while at < len(body) - 2:
        start, numbers = at, []
        for _ in ("type", "size"):
            last = found.start() if (found := _NOT_FF.search(body, at)) else max(len(body), at)
            numbers.append(sum(body[at : last + 1]))
            at = last + 1
        at += numbers[1]
        if numbers[0] == _RECOVERY_POINT:
            return unit[:1] + re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\x00\x00\x03", body[start:at] + b"\x80")
    return b""


def _hevc_unit(unit: bytes) -> bytes:
    return unit if unit[0] >> 1 & 63 < 38 else b""


def _hevc_setup(setup: bytes) -> bytes:
    """An hvcC record without its arrays of SEI units."""
    arrays: list[bytes] = []
    at = 23
    while at + 3 <= len(setup):
        start, at = at, at + 3
        for _ in range(int.from_bytes(setup[start + 1 : at])):
            at += 2 + int.from_bytes(setup[at : at + 2])
        if setup[start] & 63 < 38 and len(arrays) < 255:
            arrays.append(setup[start:at])
    return setup[:22] + bytes([len(arrays)]) + b"".join(arrays)


def _theora_setup(setup: bytes) -> bytes:
    """Blanks the comment header, which lies between the markers of the second and third headers."""
    # Where the three lengths precede their headers, the last two bytes are the third one's length.
    return re.sub(rb"(?s)(?<=\x81theora).*?(?=..\x82theora)", lambda found: bytes(len(found[0])), setup, count=1)


def _jpeg(packet: bytes) -> bytes:
    """Drops comments, application segments but AVI1 and Adobe's, and whatever trails the picture."""
    parts: list[bytes] = []
    at, fields = 0, 1
    while found := _JPEG_MARKER.search(packet, at):
        start, marker = found.start(), found[0][1]
        if parts and parts[-1][:2] == b"\xff\xda":
            parts.append(packet[at:start])
        at = start + 2 + (0 if marker in (0xD8, 0xD9) else int.from_bytes(packet[start + 2 : start + 4]))
        segment = packet[start:at]
        if segment[4:8] == b"AVI1" and segment[8:9] != b"\x00" and len(parts) == 1:
            fields = 2
        if not (0xE0 <= marker <= 0xEF or marker == 0xFE) or segment[4:8] in (b"AVI1", b"Adob"):
            parts.append(segment)
        if marker == 0xD9 and (fields := fields - 1) == 0:
            return b"".join(parts)
    return b"".join([*parts, packet[at:]])


def _png(packet: bytes) -> bytes:
    return b"".join([packet[:8], *_png_chunks(packet)])


def _png_chunks(packet: bytes) -> Iterator[bytes]:
    """Those that the picture needs."""
    at = 8
    while at < len(packet):
        start, at = at, at + 12 + int.from_bytes(packet[at : at + 4])
        if packet[start + 4 : start + 8] in (b"IHDR", b"PLTE", b"IDAT", b"IEND"):
            yield packet[start:at]


def _mpeg(packet: bytes) -> bytes:
    return _MPEG_USER_DATA.sub(b"", packet) if _START + b"\xb2" in packet else packet


_SCRUBBERS: dict[str, Callable[[bytes], bytes]] = {
    "mjpeg": _jpeg,
    "png": _png,
    "mpeg1video": _mpeg,
    "mpeg2video": _mpeg,
    "mpeg4": _mpeg,
}
