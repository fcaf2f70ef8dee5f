"""For a machine with a GPU: its bits against the CPU's, its speed beside PyTorch with cuDNN, and the paper's Table II.

python -m benchmarks.devices [DEVICE...]
"""

import sys
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from itertools import product

from benchmarks import clips
from benchmarks.measuring import detect_seconds, machine, rate, table
from benchmarks.network import our_rate, peak, plain_multiply_adds
from benchmarks.peers import Arrangement, frame_runner
from benchmarks.scan import PAPER_GRID, network
from wild_kernels.devices import choose_devices
from wild_kernels.engine import Engine
from wild_shared.settings import ScanSettings
from wild_shared.video.index import index_video
from wild_shared.video.slices import cut_slice
from wild_shared.video.spans import plan_spans

SETTINGS = [ScanSettings(stride=15), ScanSettings(stride=4, scale=0.37), ScanSettings(stride=32)]
REPEATS = 20


def fingerprints(engine: Engine) -> list[str]:
    index = index_video(clips.noisy())
    frames = index.select(None)
    piece = cut_slice(clips.noisy(), index, plan_spans(index, frames)[0], frames)
    return [engine.scan(piece, network(), settings).fingerprint for settings in SETTINGS]


def cudnn_rate() -> float | None:
    """Frames a second at the best of several arrangements, with everything already on the card."""
    if not find_spec("torch") or not import_module("torch").cuda.is_available():
        return None
    rates = []
    for shared, frames in product((True, False), (1, 8, 32)):
        # Frames stacked into one tall picture, as a batch of them.
        grid = replace(PAPER_GRID, height=PAPER_GRID.height * frames)
        run = frame_runner(Arrangement("PyTorch with cuDNN", shared, 1, 10**6, 10**6), network(), grid)
        rates.append(grid.rows / PAPER_GRID.rows * rate([run], 1))
    return max(rates)


def main() -> None:
    ids = [choices[0].id for choices in choose_devices(sys.argv[1:])]
    print(machine())
    row = table(
        "704x480 at stride 15, in frames a second",
        "Devices",
        "Same bits",
        "The network alone",
        "Share of peak",
        "`wild detect`",
    )
    answers, speeds = [], []
    for chosen in [[one] for one in ids] + [ids] * (len(ids) > 1):
        with Engine(chosen) as engine:
            answers.append(fingerprints(engine))
            speeds.append(our_rate(engine, network(), PAPER_GRID, 3))
            share = plain_multiply_adds(network(), PAPER_GRID) * speeds[-1] / sum(map(peak, engine.devices))
        whole = (
            300 * REPEATS / detect_seconds(clips.noisy(REPEATS), clips.model(), *(f"--device={one}" for one in chosen))
        )
        row(
            " and ".join(chosen),
            "yes" if answers[-1] == answers[0] else "NO",
            f"{speeds[-1]:.0f}",
            f"{share:.0%}",
            f"{whole:.0f}",
        )
    if len(ids) > 1:
        print(f"\nTogether, the devices reach {speeds[-1] / sum(speeds[:-1]):.0%} of their sum on the network.")
    theirs = cudnn_rate()
    print(f"{ids[0]} is {speeds[0] / theirs:.1f}x PyTorch with cuDNN." if theirs else "PyTorch with CUDA is not here.")
    sys.exit(any(answer != answers[0] for answer in answers))


if __name__ == "__main__":
    main()
