"""Running the scan kernels on one device."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyopencl as cl

from wild_kernels.programs import Session
from wild_kernels.scanning.batches import Batch
from wild_kernels.scanning.weights import pack_weights
from wild_shared.model import Network, Widths
from wild_shared.records import Array
from wild_shared.settings import WINDOW

SOURCES = ("lanes.cl", "winograd.cl", "colour.cl", "scan.cl")
_RING_ROWS = 32
_GROUPS_PER_UNIT = 8


@dataclass(frozen=True)
class Mapping:
    """How the work is laid on a device. It changes the speed and never the bits."""

    lanes: int
    """Pictures in a vector."""
    group: int
    """Work-items that share a window."""
    tiles: int
    """Tiles of a 3x3 convolution in hand at once."""
    strip: int
    """Pixels across that a work-group takes."""
    accumulators: int = 24
    """Vectors that the first layer keeps in registers."""

    def maps_size(self, widths: Widths) -> int:
        """Vectors that one window's layers take."""
        first, second, third, _ = widths
        return 18 * 18 * first + 14 * 14 * second + (12 * 12 + 16) * third + 4 + self.tiles * 36 * max(widths[:3])


class Scanner:
    """Not for use by two threads at once."""

    def __init__(self, session: Session, mapping: Mapping) -> None:
        self.session = session
        self.mapping = mapping
        self._prepared = lru_cache(maxsize=8)(self._prepare)

    def scores(self, network: Network, batch: Batch) -> Array:
        """Each window's log-odds in 65,536ths, as int32 [frame, row, column]."""
        session, grid, lanes = self.session, batch.grid, self.mapping.lanes
        kernels, weights = self._prepared(network)

        # With fewer frames than lanes, each frame is cut into bands to fill them.
        bands = min(max(lanes // len(batch), 1), grid.rows)
        rows = -(-grid.rows // bands)
        band_height = (rows - 1) * grid.stride + WINDOW
        stacks = -(-len(batch) * bands // lanes)
        strip, groups = self._strips(grid.columns, grid.stride, stacks)
        ring_pitch = ((strip - 1) * grid.stride + WINDOW + 4) * network.widths[0] | 1
        scratch_size = groups * (_RING_ROWS * ring_pitch + self.mapping.maps_size(network.widths))

        scores = np.empty((stacks, rows, grid.columns, lanes), np.int32)
        planes = session.lend(batch.content)
        rgb = session.buffer("rgb", stacks * band_height * (batch.pitch + 8) * 3 * lanes)
        sums = session.buffer("sums", stacks * band_height * grid.columns * 8 * lanes)
        scratch = session.buffer("scratch", scratch_size * 4 * lanes)
        out = session.buffer("scores", scores.nbytes)
        items = 1 if self.mapping.group == 1 else 32
        session.run(
            kernels["to_rgb"],
            (-(-band_height // items) * items, stacks),
            (items, 1),
            *(planes, rgb, sums, np.array([*batch.colour, 0, 0, 0, 0], np.int32)),
            *(len(batch), grid.width, grid.height, batch.pitch, int(batch.halved)),
            *(bands, rows * grid.stride, band_height, grid.stride, grid.columns),
        )
        session.run(
            kernels["scan"],
            (groups * self.mapping.group,),
            (self.mapping.group,),
            *(rgb, sums, weights, scratch, out),
            *(batch.pitch, band_height, grid.stride, rows, grid.columns, strip, ring_pitch, stacks),
        )
        session.read(out, scores)
        by_slot = scores.transpose(0, 3, 1, 2).reshape(-1, rows, grid.columns)[: len(batch) * bands]
        return np.ascontiguousarray(by_slot.reshape(len(batch), -1, grid.columns)[:, : grid.rows])

    def _strips(self, columns: int, stride: int, stacks: int) -> tuple[int, int]:
        """Window columns in a strip, and work-groups: strips of even width that keep every compute unit busy."""
        units = self.session.compute_units
        strips = max(-(-columns * stride // self.mapping.strip), 1)
        if self.mapping.group == 1:
            strips = -(-strips * stacks // units) * units // stacks
        strip = -(-columns // strips)
        return strip, min(stacks * -(-columns // strip), units * (1 if self.mapping.group == 1 else _GROUPS_PER_UNIT))

    def _prepare(self, network: Network) -> tuple[dict[str, cl.Kernel], cl.Buffer]:
        mapping = self.mapping
        packed, offsets = pack_weights(network)
        maps_size = mapping.maps_size(network.widths)
        macros = {
            **offsets,
            "LANES": mapping.lanes,
            "GROUP": mapping.group,
            "TILES": mapping.tiles,
            "ACCUMULATORS": mapping.accumulators,
            "WIDEST": max(network.widths[:3]),
            "MAPS_SIZE": maps_size,
            "LOCAL_MAPS": int(mapping.group > 1 and maps_size * 4 * mapping.lanes <= self.session.local_bytes),
        }
        return self.session.kernels(SOURCES, network.widths, macros), self.session.upload(packed)
