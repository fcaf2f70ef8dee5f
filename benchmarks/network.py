"""The network alone: Wildgrid, the peers, and the machine's multiply-add peak."""

from itertools import repeat

import numpy as np
import pyopencl as cl

from benchmarks.measuring import rate, seconds
from benchmarks.peers import Arrangement, frame_runner
from wild_kernels.devices import Device
from wild_kernels.engine import Engine
from wild_kernels.runtime import available_cores
from wild_kernels.scanning.batches import Batch, batched
from wild_kernels.scanning.grid import Grid
from wild_shared.model import Network
from wild_shared.video.picture import Picture

_PEAK = """
kernel void peak(global TYPE *out, float a, float b, int rounds) {
    TYPE sums[12];
    for (int i = 0; i < 12; i++) sums[i] = get_global_id(0) + i;
    for (int round = 0; round < rounds; round++)
        _Pragma("unroll") for (int i = 0; i < 12; i++) sums[i] = fma(sums[i], (TYPE)a, (TYPE)b);
    for (int i = 1; i < 12; i++) sums[0] += sums[i];
    out[get_global_id(0)] = sums[0];
}
"""


def peak(device: Device) -> float:
    """Multiply-adds a second, in registers."""
    cpu = device.kind == "cpu"
    lanes = device.handle.native_vector_width_float if cpu else 1
    items, rounds = device.handle.max_compute_units * (8 if cpu else 8192), 2_000_000 if cpu else 20_000
    context = cl.Context([device.handle])
    queue, out = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 4 * lanes * items)
    kernel = cl.Program(context, _PEAK.replace("TYPE", f"float{lanes}" if lanes > 1 else "float")).build().peak
    arguments = (out, np.float32(0.5), np.float32(1), np.int32(rounds))
    return (
        12
        * lanes
        * items
        * rounds
        / seconds(lambda: kernel(queue, (items,), (1,) if cpu else None, *arguments).wait(), 5)
    )


def plain_multiply_adds(network: Network, grid: Grid) -> int:
    """In one frame by plain convolution, with the first layer shared."""
    a, b, c, d = network.widths
    window = 9 * (196 * a * b + 144 * b * c + 16 * c * d) + 32 * d
    return (grid.width - 4) * (grid.height - 4) * 75 * a + grid.rows * grid.columns * window


def noise_batch(grid: Grid) -> Batch:
    rng = np.random.default_rng(0)
    halved = ((grid.height + 1) // 2, (grid.width + 1) // 2)
    luma, first, second = (
        rng.integers(0, 256, shape, np.uint8) for shape in ((grid.height, grid.width), halved, halved)
    )
    colour = (4096, 0, 5743, -733056, 4096, -1410, -2925, 556928, 4096, 7258, 0, -926976)
    return next(batched(enumerate(repeat(Picture((luma, first, second), colour))), grid))


def our_rate(engine: Engine, network: Network, grid: Grid, duration: float = 1.0) -> float:
    """Frames a second from YUV in memory to scores, so with colour conversion and standardising."""
    batch = noise_batch(grid)
    scores = engine.scorer(network)(repeat(batch))
    try:
        for _ in range(6 * len(engine.devices)):
            next(scores)
        return len(batch) * rate([lambda: next(scores)], duration)
    finally:
        scores.close()
        engine.self_test()  # waits for the batches that were under way


def peer_rate(how: Arrangement, network: Network, grid: Grid, duration: float = 1.0) -> float:
    return rate([frame_runner(how, network, grid) for _ in range(available_cores() // how.threads)], duration)
