"""The labels that an import gathers, and the footage that another tool's names refer to."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from math import isfinite
from pathlib import PurePosixPath

import numpy as np

from wild_shared.errors import LabelError, VideoError
from wild_shared.labels import EMPTY, PRESENT, UNKNOWN, Labels
from wild_shared.paths import Parts, path_parts, tails
from wild_shared.results.smoothing import runs
from wild_shared.settings import Box
from wild_shared.sources import Source
from wild_shared.tables import format_table
from wild_shared.video.container import is_picture
from wild_shared.video.index import VideoIndex, index_video

_NUMBERED = re.compile(r"(.{0,255}?)[-_. ]?(frame|image|img)?[-_. ]?(\d{1,9})", re.IGNORECASE)


@dataclass(frozen=True)
class Choices:
    """The options of `wild import`."""

    labels: Sequence[str] = ()
    """The classes or behaviours that mean the animal."""
    threshold: float = 0.5
    first_frame: int = 0
    """The number in the name of a picture of a video's first frame."""
    complete: bool = False
    """In a CVAT task, every frame was looked at."""
    frame_rate: float | None = None

    def wanted(self, known: Iterable[str], usual: Sequence[str] = ()) -> set[str]:
        """The chosen labels; else those of `usual` that the file has; else its only one."""
        names, given = set(known), {self.labels} if isinstance(self.labels, str) else set(self.labels)
        chosen = given or names.intersection(usual) or (names if len(names) < 2 else set())
        if names and not (chosen and chosen <= names):
            listed = ", ".join(map(repr, sorted(names)[:20]))
            raise LabelError(f"the file's labels are {listed}; say which mean the animal with --label")
        return chosen


class Clip:
    """A video or picture with its labels so far."""

    def __init__(self, source: Source, frame_rate: float | None) -> None:
        self.source, self._frame_rate = source, frame_rate
        self.is_picture = is_picture(source.path.name)
        self.used = False

    @cached_property
    def index(self) -> VideoIndex:
        try:
            return index_video(self.source.path).at_rate(self._frame_rate)
        except VideoError as error:
            raise VideoError(f"{self.source.name}: {error}") from error

    @cached_property
    def labels(self) -> Labels:
        self.used = True
        return Labels(np.full(self.index.frame_count, UNKNOWN, np.int8))

    def mark(self, frame: int, state: int) -> None:
        """An animal that is marked stays."""
        presence = self.labels.presence
        if not 0 <= frame < len(presence):
            raise LabelError(
                f"frame {frame} is labelled, but {self.source.name} has frames 0 to {self.index.frame_count - 1}; "
                "check that it is the footage that was labelled, and --first-frame"
            )
        if state > presence.item(frame):
            presence[frame] = state

    def add_box(self, frame: int, box: Sequence[float], size: Sequence[float] = (1, 1)) -> None:
        """`box` is x, y, w, h in a picture of `size`. One too small to learn from only marks the frame."""
        self.mark(frame, PRESENT)
        width, height = self.index.stream.size
        x, y, w, h = box[0] / size[0], box[1] / size[1], box[2] / size[0], box[3] / size[1]
        if not all(map(isfinite, (x, y, w, h))) or min(w, h) < 0 or max(x, y) > 1 or min(x + w, y + h) < 0:
            raise LabelError(f"a box in frame {frame} of {self.source.name} is outside the picture; check the format")
        left, right = round(max(x, 0) * width), round(min(x + w, 1) * width)
        top, bottom = round(max(y, 0) * height), round(min(y + h, 1) * height)
        if min(right - left, bottom - top) >= 2:
            self.labels.boxes.setdefault(frame, []).append(Box(left, top, right - left, bottom - top))


class Sheet:
    def __init__(self, sources: Iterable[Source], choices: Choices) -> None:
        self.choices = choices
        self.clips = [Clip(source, choices.frame_rate) for source in sources]
        self.videos = [clip for clip in self.clips if not clip.is_picture]
        self.unmatched: set[str] = set()
        """Names in the file that are not among the footage."""
        self._by_tail: dict[Parts, list[Clip]] = {}
        for clip in self.clips:
            *folders, name = path_parts(str(clip.source.path))
            for ending in {name, PurePosixPath(name).stem}:
                for tail in tails((*folders, ending)):
                    self._by_tail.setdefault(tail, []).append(clip)

    def match(self, names: Iterable[str]) -> dict[str, Clip]:
        """Each clip goes to the name that shares most of the end of its path."""
        claims: dict[Clip, list[tuple[int, str]]] = {}
        given = set(names)
        for name in given:
            if found := self._nearest(name):
                claims.setdefault(found[1], []).append((found[0], name))
        matched, foreign = {}, set[Parts]()
        for clip, rivals in claims.items():
            (depth, name), *others = sorted(rivals, reverse=True)
            if others and others[0][0] == depth:
                raise LabelError(f"{name!r} and {others[0][1]!r} both fit {clip.source.name}; keep their folders")
            matched[name] = clip
            foreign.update(path_parts(other)[:-1] for _, other in others)
        # A folder that holds namesakes of the footage is another camera's, and so are its other files.
        matched = {name: clip for name, clip in matched.items() if path_parts(name)[:-1] not in foreign}
        self.unmatched |= given - set(matched)
        return matched

    def match_frames(self, names: Iterable[str]) -> dict[str, tuple[Clip, int]]:
        """As `match`, but a picture that is not among the footage may be a numbered frame of a video that is."""
        given = set(names)
        matched = {name: (clip, 0) for name, clip in self.match(given).items()}
        nearest, named = cache(self._nearest), {clip for clip, _ in matched.values()}
        for name in given - set(matched):
            *folders, last = path_parts(name) or ("",)
            if numbered := _NUMBERED.fullmatch(last.rpartition(".")[0] if is_picture(last) else last):
                found = nearest("/".join([*folders, numbered[1]]))
                bare = not numbered[1] and numbered[2] != "IMG"  # which is a camera's own picture
                clip = found[1] if found else self.videos[0] if len(self.videos) == 1 and bare else None
                if clip and not clip.is_picture and clip not in named:
                    matched[name] = clip, int(numbered[3]) - self.choices.first_frame
                    self.unmatched.remove(name)
        if len(set(matched.values())) < len(matched):
            raise LabelError("several pictures name the same frame; begin each name with its video's, or import fewer")
        return matched

    def tables(self) -> dict[str, bytes]:
        """boxes.csv and presence.csv, as `wild train` and `wild evaluate` read them."""
        used = [clip for clip in self.clips if clip.used]
        boxes = (
            (clip.source.name, frame, *box)
            for clip in used
            for frame, found in sorted(clip.labels.boxes.items())
            for box in sorted(set(found))
        )
        ranges = sorted(
            (clip.source.name, int(start), int(stop) - 1, state)
            for clip in used
            for state in (EMPTY, PRESENT)
            for start, stop in runs(clip.labels.presence == state)
        )
        return {
            "boxes.csv": format_table(("video", "frame", "x", "y", "w", "h"), boxes),
            "presence.csv": format_table(("video", "start_frame", "end_frame", "present"), ranges),
        }

    def _nearest(self, name: str) -> tuple[int, Clip] | None:
        parts = path_parts(name)[-64:]
        for depth in range(len(parts), 0, -1):
            clips = self._by_tail.get(parts[-depth:], [])
            # What is left of the name must not contradict the folders below the one that was given.
            if clips := [c for c in clips if depth == len(parts) or depth > c.source.name.count("/")]:
                if len(clips) > 1:
                    raise LabelError(f"{name!r} fits {len(clips)} files of the footage; give only the one labelled")
                return depth, clips[0]
        return None
