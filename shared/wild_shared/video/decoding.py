"""Decoding a slice into exactly the frames that one sequential decode of the file gives."""

from collections import deque
from collections.abc import Iterator

import av
import numpy as np

from wild_shared.records import Array
from wild_shared.video.bitstream import Bitstream
from wild_shared.video.slices import Slice
from wild_shared.video.stream import Flag, numbered_packet

_HELD_BACK = 4
"""Frames kept waiting where frames are reordered: one may be shown before the damaged frame that it refers to."""


def decode_slice(piece: Slice) -> Iterator[tuple[int, av.VideoFrame]]:
    """The wanted frames with their numbers, ascending. From damage until the next key, frames are left out."""
    damage = _Damage(piece)
    numbers, wanted = piece.frames.tolist(), set(piece.wanted.tolist())
    group_first = _group_first_frames(piece)
    waiting: deque[tuple[int, int, av.VideoFrame]] = deque()
    hold = _HELD_BACK if piece.stream.reorder_depth else 0
    number = last = -1

    def release(keep: int) -> Iterator[tuple[int, av.VideoFrame]]:
        nonlocal last
        while len(waiting) > keep:
            place, ready, frame = waiting.popleft()
            if ready > last and ready in wanted and not damage.reaches(place):
                last = ready
                yield ready, frame

    for place, frame in _decoded(piece, damage):
        if numbers[place] < 0:
            continue
        number = numbers[place] if piece.stream.numbered else max(number + 1, group_first[place])
        waiting.append((place, number, frame))
        yield from release(hold)
    yield from release(0)


def _decoded(piece: Slice, damage: "_Damage") -> Iterator[tuple[int, av.VideoFrame]]:
    """Every frame that comes out, with the place of its packet."""
    decoder = piece.stream.decoder(piece.setup)
    skips, skipping = [*_skippable(piece).tolist(), False], False
    for place, content in enumerate([*piece.packets, None]):
        if content == b"":
            continue
        if skips[place] != skipping:
            skipping = skips[place]
            decoder.skip_frame = "NONREF" if skipping else "DEFAULT"
        try:
            frames = decoder.decode(None if content is None else numbered_packet(content, place))
        except av.FFmpegError:
            damage.note(min(place, len(piece.packets) - 1))
            continue
        for frame in frames:
            source = min(place, len(piece.packets) - 1) if frame.pts is None else frame.pts
            if frame.is_corrupt:
                damage.note(source)
            yield source, frame


def _skippable(piece: Slice) -> Array:
    """Packets that the decoder may pass over if no other refers to them. It would mispair skipped fields."""
    unwanted = piece.flags & Flag.WANTED == 0
    syntax = Bitstream(piece.stream.codec, piece.setup)
    possible = unwanted.any() and piece.stream.numbered and (piece.frames >= 0).all()
    return np.asarray(unwanted & (possible and not any(map(syntax.in_upper_layer, piece.packets))))


def _group_first_frames(piece: Slice) -> list[int]:
    """For each packet, the lowest frame number in its group of pictures."""
    groups = np.cumsum(piece.flags & Flag.KEY, dtype=np.int64)
    first = np.full(len(groups) + 1, np.iinfo(np.int32).max)
    np.minimum.at(first, groups[piece.frames >= 0], piece.frames[piece.frames >= 0])
    return list(first[groups].tolist())


class _Damage:
    """Which packets are spoilt: a damaged one, the rest of its group, and the next group's frames that lean on it."""

    def __init__(self, piece: Slice) -> None:
        self._piece = piece
        self._keys = np.append(np.flatnonzero(piece.flags & Flag.KEY), len(piece.packets))
        self._spoilt = np.zeros(len(piece.packets), bool)
        for place in np.flatnonzero(piece.flags & Flag.DAMAGED).tolist():
            self.note(place)

    def note(self, place: int) -> None:
        group = int(np.searchsorted(self._keys, place, "right"))
        key = self._keys[group]
        self._spoilt[place:key] = True
        if key < len(self._spoilt) and not self._piece.flags[key] & Flag.CLEAN:
            following = slice(key, self._keys[group + 1])
            frames = self._piece.frames[following]
            self._spoilt[following] |= frames < frames[0] if self._piece.stream.numbered else True

    def reaches(self, place: int) -> bool:
        return bool(self._spoilt[place])
