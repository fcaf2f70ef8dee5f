"""One file with what is asked of it, and where it is cut into units."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from wild.recipes import Recipe
from wild_shared.model import Network
from wild_shared.records import Array
from wild_shared.settings import ScanSettings
from wild_shared.video.index import VideoIndex, index_video
from wild_shared.video.slices import Slice, cut_slice
from wild_shared.video.spans import UNIT_BYTES, UNIT_FRAMES, Span, plan_spans
from wild_shared.video.stream import Flag


@dataclass(frozen=True, eq=False)
class Footage:
    path: Path
    index: VideoIndex
    frames: Array
    network: Network
    settings: ScanSettings

    @classmethod
    def of(cls, path: Path, recipe: Recipe) -> Self:
        """Reads the whole file. Raises InputError if the recipe does not fit it."""
        model, chosen = recipe.model, recipe.analysis
        index = index_video(path).at_rate(chosen.frame_rate)
        chosen.check_fit(*index.stream.size, model.scale)
        return cls(path, index, index.select(chosen.fps), model.network, chosen.scan_settings(model.scale))

    def cut(self, span: Span) -> Slice:
        return cut_slice(self.path, self.index, span, self.frames)

    def units(self, most_frames: int = UNIT_FRAMES) -> list[Span]:
        """By default, those that a coordinator makes."""
        return plan_spans(self.index, self.frames, max_frames=min(most_frames, UNIT_FRAMES))

    def divide(self, units: list[Span], frames: float, size: int = UNIT_BYTES) -> list[Span]:
        """Parts of about this many frames or bytes, for more machines or cores to share.

        They start only at clean keys. How far damage reaches past any other key depends on where decoding began.
        """
        return [part for unit in units for part in self._parts(unit, frames, size) if part.rows]

    def _parts(self, unit: Span, frames: float, size: int) -> list[Span]:
        table = self.index.packets[unit.start : unit.stop]
        frame_at = np.append(0, np.cumsum(table["frame"] >= 0))
        byte_at = np.append(0, np.cumsum(table["size"], dtype=np.int64))
        keys = np.union1d(0, np.flatnonzero(table["flags"] & Flag.CLEAN))
        shares = np.maximum(frame_at[keys] / frames, byte_at[keys] / size).astype(int)
        edges = [*keys[np.unique(shares, return_index=True)[1]].tolist(), len(table)]
        row_at = np.searchsorted(self.frames, unit.first_frame + frame_at)
        return [
            Span(
                lead=unit.start + first if first else unit.lead,
                start=unit.start + first,
                stop=unit.start + last,
                first_frame=unit.first_frame + frame_at[first],
                stop_frame=unit.first_frame + frame_at[last],
                rows=row_at[last] - row_at[first],
                size=byte_at[last] - byte_at[first] + (0 if first else unit.size - byte_at[-1]),
            )
            for first, last in pairwise(edges)
        ]
