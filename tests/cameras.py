"""A small file of each kind that cameras and recorders write."""

from fractions import Fraction

import av
import numpy as np

from footage import encode, moving_pictures, remux

OPEN_GOP = {"x264-params": "open-gop=1:keyint=8:min-keyint=8:scenecut=0:bframes=3:b-adapt=0"}
REORDERED = {"bf": "2", "g": "8"}


def plain(name, codec, pixels="yuv420p", **options):
    return lambda folder: encode(folder / name, moving_pictures(40), codec, pixels, options)


def edit_list(folder):
    def earlier(_, packet):
        shift = round(0.2 / packet.time_base)
        packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
        return packet

    return remux(KINDS["open GOP in MP4"](folder), folder / "edited.mp4", earlier)


def late_start(folder):
    whole = KINDS["open GOP in MPEG-TS"](folder).read_bytes()
    (folder / "late.ts").write_bytes(whole[len(whole) // 188 // 4 * 188 :])
    return folder / "late.ts"


def dim_light(folder):
    times = [40 * n if n < 20 else 800 + 200 * (n - 20) for n in range(40)]
    return encode(folder / "dim.mp4", moving_pictures(40), "libx264", options=OPEN_GOP, times=times)


def write_4k(path, frames):
    """One second is encoded, and then repeated."""
    with av.open(path, "w") as out:
        stream = out.add_stream("libx264", 25, width=3840, height=2160, options={"preset": "ultrafast"})
        rgb = np.random.default_rng(0).integers(0, 255, (135, 240, 3), np.uint8).repeat(16, 0).repeat(16, 1)
        frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format="yuv420p")
        encoded = []
        for number in range(26):
            frame.pts = number
            encoded += stream.encode(frame if number < 25 else None)
        for number in range(frames):
            packet = av.Packet(bytes(encoded[number % 25]))
            packet.stream, packet.pts, packet.dts, packet.time_base = stream, number, number, Fraction(1, 25)
            packet.is_keyframe = number % 25 == 0
            out.mux(packet)
    return path


KINDS = {
    "open GOP in MP4": plain("open.mp4", "libx264", **OPEN_GOP),
    "open GOP in Matroska": plain("open.mkv", "libx264", **OPEN_GOP),
    "open GOP in AVI": plain("open.avi", "libx264", **OPEN_GOP),
    "open GOP in MPEG-TS": plain("open.ts", "libx264", **OPEN_GOP),
    "raw H.264": plain("raw.h264", "libx264", **OPEN_GOP),
    "interlaced H.264": plain("fields.mts", "libx264", **{"x264-params": "interlaced=1:keyint=8"}),
    "intra refresh": plain("refresh.mp4", "libx264", **{"x264-params": "intra-refresh=1:keyint=6:bframes=0:ref=1"}),
    "10-bit H.264": plain("deep.mp4", "libx264", "yuv422p10le", g="8"),
    "HEVC": plain("hevc.mp4", "libx265", **{"x265-params": "keyint=8:log-level=none"}),
    "MPEG-2 in a program stream": plain("two.mpeg", "mpeg2video", **REORDERED),
    "MPEG-4 in AVI": plain("four.avi", "mpeg4", **REORDERED),
    "MJPEG": plain("trail.avi", "mjpeg", "yuvj422p"),
    "WMV": plain("lab.wmv", "wmv2", g="8"),
    "VP9": plain("web.webm", "libvpx-vp9", g="8", deadline="realtime"),
    "uncompressed": plain("raw.avi", "rawvideo", "bgr24"),
    "edit list": edit_list,
    "MPEG-TS that starts late": late_start,
    "rate drops in dim light": dim_light,
}
