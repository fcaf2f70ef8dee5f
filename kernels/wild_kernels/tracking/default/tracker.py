"""Following the animal, with a look at it only as often as the picture changes.

found:  the guide carries the box until doubt has built up -> a look outlines the animal -> the carried boxes are mended
lost:   nothing is learnt; a search window now and then -> a look at the best place -> back through the missed frames
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from wild_kernels.tracking.backbones import Backbone
from wild_kernels.tracking.default.appearance import Appearance
from wild_kernels.tracking.default.guide import Guide
from wild_kernels.tracking.default.outline import WHOLE, Expectation, find_others, find_outline
from wild_kernels.tracking.default.search import Search
from wild_kernels.tracking.default.views import View, look, window_around
from wild_kernels.tracking.frames import Frame, Rect, at_edge, clipped, grown, moved
from wild_kernels.tracking.state import Sighting, Tracker
from wild_shared.records import Array

LONGEST_GAP = 8
"""Frames between looks."""
MOST_DOUBT = 1.2
"""The guide's shortfalls from a perfect peak, summed over frames, that call for a look."""
KEEP, LEARN = 0.45, 0.55
"""The likeness needed to stay with the animal, and to learn from it."""
SIZE_RATE, AREA_RATE = 0.1, 0.25
"""How fast the usual size and area follow the outline. A sudden shrinking is more often something in front."""
MOSTLY_OUT = 0.4
"""At the frame's edge, an animal with less than this share of its usual area has left."""
SEARCH_GAP = 3
"""Frames between searches, at least."""
SEARCH_PATCHES = 256
WORTH_A_LOOK = 0.35
HINDSIGHT = 16
"""Frames kept while the animal is lost, to follow it back through once it is found."""
_LOST = Sighting(None, 0.0)


class Finding(NamedTuple):
    view: View
    outline: Array
    others: Array
    rect: Rect
    likeness: float
    confidence: float
    """The likeness, less any doubt about the colours. It is only reported."""


class DefaultTracker(Tracker):
    def __init__(self, backbone: Backbone, frame: Frame, rect: Rect) -> None:
        self._backbone = backbone
        near = look(backbone, frame, window_around(rect, frame))
        mirrored = look(backbone, frame, window_around(rect, frame, 2.0), mirrored=True)
        self.appearance = Appearance([near, mirrored, look(backbone, frame, window_around(rect, frame, 5.0))], rect)
        self.outline, self.window = self.appearance.first_outline, near.window
        alone = Expectation(self.outline, np.zeros_like(self.outline), near.inside(rect), float(self.outline.sum()))
        self.others = find_others(near.fine(self.appearance.kinship(near)), self.outline, alone)
        self.rect, self.velocity, self.found, self.confidence = near.extent(self.outline), np.zeros(2), True, 1.0
        self.usual_size, self.usual_area = self.rect[2:], self.outline.sum() * near.pixel_area
        self.guide, self.search = Guide(frame, self.rect), Search(frame)

    def follow(self, frames: Iterable[Frame]) -> Iterator[Sighting]:
        stream = iter(frames)
        missed: list[Frame] = []
        while True:
            if self.found:
                if not (carried := self._carry(stream)):
                    return
                yield from (sightings := self._settle(carried))
                if self.found:
                    continue
                missed = [frame for frame, _ in carried[len(sightings) :]]
                self.search.restart(missed[-1])
            elif fresh := list(islice(stream, SEARCH_GAP)):
                missed += fresh
            else:
                yield from [_LOST] * len(missed)
                return
            if finding := self._search(missed[-1]):
                yield from self._return(missed, finding)
            else:
                yield from [_LOST] * len(missed[:-HINDSIGHT])
                missed = missed[-HINDSIGHT:]

    def _carry(self, stream: Iterator[Frame]) -> list[tuple[Frame, Rect]]:
        """The frames up to the next that needs a look, each with the guide's rectangle."""
        carried, rect, doubt = [], self.rect, 0.0
        for frame in stream:
            before, (rect, peak) = rect, self.guide.carry(frame, moved(rect, self.velocity))
            rect[:2] = np.clip(rect[:2], 0, frame.size)
            self.velocity = (rect[:2] - before[:2]) / 2
            carried.append((frame, rect))
            if (doubt := doubt + 1 - peak) >= MOST_DOUBT or len(carried) == LONGEST_GAP:
                break
        return carried

    def _settle(self, carried: list[tuple[Frame, Rect]]) -> list[Sighting]:
        """Look at the last frame, and spread the guide's error over the others. Stops short if the animal is lost."""
        frame, guess = carried[-1]
        if not (finding := self._find(frame, guess)):
            sightings = self._settle(carried[:-1]) if carried[:-1] else []
            self.found = False
            return sightings
        sightings = []
        for number, (_, rect) in enumerate(carried, 1):
            share = number / len(carried)
            confidence = self.confidence + share * (finding.confidence - self.confidence)
            sightings.append(Sighting(clipped(rect + share * (finding.rect - guess), frame.size), confidence))
        self._adopt(frame, finding)
        return sightings

    def _search(self, frame: Frame) -> Finding | None:
        last = np.concatenate([self.rect[:2], self.usual_size])
        if (window := self.search.next_window(frame, last, SEARCH_GAP)) is None:
            return None
        view = look(self._backbone, frame, window, patches=SEARCH_PATCHES)
        scores = view.fine(self.appearance.scores(view) + self.appearance.kinship(view)) / 2
        if scores.max() < WORTH_A_LOOK:
            return None
        _, parts = cv2.connectedComponents((scores > 0.6 * scores.max()).astype(np.uint8))
        finding = self._find(frame, view.extent(parts == parts.flat[scores.argmax()]), anew=True)
        return finding if finding and self.appearance.recognises(finding.view, finding.outline) else None

    def _return(self, missed: list[Frame], finding: Finding) -> list[Sighting]:
        """The animal is found in the last of these frames. Follow it back through the others."""
        sightings = [Sighting(finding.rect, finding.confidence)]
        earlier: Finding | None = finding
        for frame in missed[-2::-1]:
            earlier = earlier and self._find(frame, earlier.rect, anew=True)
            sightings.append(Sighting(earlier.rect, earlier.confidence) if earlier else _LOST)
        self.found, self.velocity = True, np.zeros(2)
        self._adopt(missed[-1], finding)
        return sightings[::-1]

    def _find(self, frame: Frame, guess: Rect, *, anew: bool = False) -> Finding | None:
        """Outline the animal near `guess`. Unless `anew`, it is expected to have the last outline."""
        usual = np.minimum(self.usual_size, 1.5 * guess[2:]) if anew else self.usual_size  # it may be far off now
        room = np.concatenate([guess[:2], np.maximum(guess[2:], usual)])
        view = look(self._backbone, frame, window_around(room, frame))
        if anew:
            animal, others = view.inside(guess), np.zeros(view.size[::-1], bool)
        else:
            before = moved(self.window, guess[:2] - self.rect[:2])
            animal, others = (view.carried(mask, before) > 0.5 for mask in (self.outline, self.others))
        expected = Expectation(animal, others, view.inside(grown(room, 1.15)), self.usual_area / view.pixel_area)
        outline = find_outline(self.appearance.evidence(view, animal), expected)
        if not outline.any():
            return None
        likeness = self.appearance.likeness(view, outline)
        rect = view.extent(outline)
        if likeness < KEEP or (at_edge(rect, frame.size) and outline.sum() < MOSTLY_OUT * expected.area):
            return None
        if not (faith := self.appearance.colour_faith(view, outline)):
            return None
        others = find_others(view.fine(self.appearance.kinship(view)), outline, expected)
        return Finding(view, outline, others, rect, likeness, likeness * faith)

    def _adopt(self, frame: Frame, finding: Finding) -> None:
        self.rect, self.confidence = finding.rect, finding.confidence
        self.outline, self.others, self.window = finding.outline, finding.others, finding.view.window
        self.guide = Guide(frame, finding.rect)
        area = finding.outline.sum() * finding.view.pixel_area
        if finding.likeness >= LEARN and area > WHOLE * self.usual_area:
            self.appearance.learn(finding.view, finding.outline, finding.others)
        # An animal that shrinks at the edge is leaving, and will come back at its old size.
        pace = 0.1 if area < self.usual_area and at_edge(finding.rect, frame.size) else 1
        self.usual_size = self.usual_size + pace * SIZE_RATE * (finding.rect[2:] - self.usual_size)
        self.usual_area += pace * AREA_RATE * (area - self.usual_area)
