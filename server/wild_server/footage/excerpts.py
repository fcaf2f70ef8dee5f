"""Fetching only one unit's stretch of a long video from a bucket."""

import zlib
from pathlib import Path

from wild_server.storage.store import Store
from wild_shared.video.index import VideoIndex
from wild_shared.video.spans import Span

MOST_BYTES = 128 << 20


def write_excerpt(store: Store, digest: str, index: VideoIndex, span: Span, target: Path) -> bool:
    """Make `target` a sparse file with the span's packets in their places, if that is all that a cut will read.

    It is so in MP4, AVI and raw streams, which store each packet whole. Returns False if the whole video is needed,
    or is hardly larger.
    """
    packets = index.packets[span.lead : span.stop]
    start, stop = int(packets["position"].min()), int((packets["position"] + packets["size"]).max())
    if start < 0 or stop - start > MOST_BYTES or 2 * len(packets) > len(index.packets):
        return False
    try:
        content = store.excerpt(digest, start, stop)
    except FileNotFoundError:  # it is used in place
        return False
    for position, size, crc in packets[["position", "size", "crc"]].tolist():
        if zlib.crc32(content[position - start : position - start + size]) != crc:
            return False
    with target.open("wb") as file:
        file.seek(start)
        file.write(content)
    return True
