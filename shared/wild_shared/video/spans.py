"""Where a video is cut into units, and which packets each unit needs."""

from itertools import pairwise

import numpy as np

from wild_shared.records import Array, Record
from wild_shared.video.index import VideoIndex
from wild_shared.video.stream import Flag

UNIT_BYTES = 24 << 20
UNIT_FRAMES = 9000
_LONGEST_LEAD = 16
"""Groups of pictures that a unit may decode only to get started."""


class Span(Record):
    """One unit's share of a video: packets `[start, stop)`, which hold frames `[first_frame, stop_frame)`."""

    lead: int
    """The packet at which decoding starts: `start`, or an earlier key if frames after `start` refer back."""
    start: int
    stop: int
    first_frame: int
    stop_frame: int
    rows: int
    """Frames to analyse, and so rows in the result."""
    size: int
    """Bytes in the packets, at most."""


def plan_spans(
    index: VideoIndex, frames: Array, max_bytes: int = UNIT_BYTES, max_frames: int = UNIT_FRAMES
) -> list[Span]:
    """Cut at keys into spans that cover `frames` once, in order. Only a single group of pictures exceeds a limit."""
    table = index.packets
    keys = np.flatnonzero(table["flags"] & Flag.KEY)
    edges = np.append(keys, len(table))
    byte_at = np.append(0, np.cumsum(table["size"], dtype=np.int64))[edges]
    frame_at = np.append(0, np.cumsum(table["frame"] >= 0))[edges]
    cuts = [0]
    while (at := cuts[-1]) < len(keys):
        by_bytes = np.searchsorted(byte_at, byte_at[at] + max_bytes, "right")
        by_frames = np.searchsorted(frame_at, frame_at[at] + max_frames, "right")
        cuts.append(max(at + 1, int(min(by_bytes, by_frames)) - 1))
    spans = []
    for first, last in pairwise(cuts):
        lead = first if table["flags"][keys[first]] & Flag.CLEAN else max(first - 1, 0)
        low, high = np.searchsorted(frames, frame_at[[first, last]])
        if high > low:
            spans.append(
                Span(
                    lead=int(edges[lead]),
                    start=int(edges[first]),
                    stop=int(edges[last]),
                    first_frame=int(frame_at[first]),
                    stop_frame=int(frame_at[last]),
                    rows=int(high - low),
                    size=int(byte_at[last] - byte_at[lead]),
                )
            )
    return spans


def widen(index: VideoIndex, span: Span) -> Span | None:
    """A safer cut for a span whose frames did not match the index, or None if there is none."""
    flags = index.packets["flags"][: span.start + 1]
    keys = np.flatnonzero(flags & Flag.KEY)[-_LONGEST_LEAD:]
    lead = int(max(keys[flags[keys] & Flag.CLEAN > 0], default=keys[0]))
    if lead >= span.lead:
        return None
    return span.model_copy(update={"lead": lead, "size": int(index.packets["size"][lead : span.stop].sum())})


def needed_packets(index: VideoIndex, span: Span, frames: Array) -> tuple[Array, Array]:
    """The places of the packets that decoding the span's share of `frames` takes, and which of them are wanted."""
    table = index.packets[span.lead : span.stop]
    low, high = np.searchsorted(frames, [span.first_frame, span.stop_frame])
    wanted = np.isin(table["frame"], frames[low:high])
    needed = np.ones(len(table), bool)
    if index.stream.numbered:
        # A packet is needed if a wanted one follows before the next clean key; one more may be its second field.
        places = np.arange(len(table))
        clean = np.where(table["flags"] & Flag.CLEAN, places, len(table))
        next_clean = np.minimum.accumulate(np.append(clean[1:], len(table))[::-1])[::-1]
        needed = np.minimum.accumulate(np.where(wanted, places, len(table))[::-1])[::-1] < next_clean
        needed[1:] |= needed[:-1] & (table["frame"][1:] < 0)
    return span.lead + np.flatnonzero(needed), wanted[needed]
