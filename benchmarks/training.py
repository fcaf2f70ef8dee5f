"""Training speed beside PyTorch, on the same network and batch size.

python -m benchmarks.training
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import clips
from benchmarks.measuring import machine, rate, seconds, table, wild
from benchmarks.peers import torch_layers
from wild.demo.scene import NestScene
from wild_kernels.engine import Engine
from wild_kernels.programs import Session
from wild_kernels.runtime import available_cores
from wild_kernels.training import paper, recipe
from wild_kernels.training.augmentation import vary_light, vary_pose
from wild_kernels.training.examples import Bank
from wild_kernels.training.learner import Learner, Optimiser
from wild_shared.model import TABLE_I

NETWORK = recipe.initial_network(TABLE_I, np.random.default_rng(0))
STEPS = 500


def ours(optimiser: Optimiser) -> float:
    """Examples a second, with cutting, augmenting and standardising them."""
    rng, count = np.random.default_rng(0), STEPS * optimiser.batch
    bank = Bank(list(rng.integers(0, 256, (100, 150, 200, 4), np.uint8)))
    examples = bank.examples(rng.integers(0, 100, count), rng.uniform(16, 130, (count, 2)), rng.integers(0, 2, count))
    vary_pose(examples["ground"], rng)
    vary_light(examples, rng)
    examples["paste"] = optimiser.batch > 1
    with Engine() as engine:
        learner = Learner(Session(engine.devices[-1]), NETWORK, bank, optimiser)
        return count * rate([lambda: learner.run(examples, np.full(STEPS, 1e-4))], 3)


def pytorch(optimiser: Optimiser, threads: int, channels_last: bool) -> float:
    """Examples a second, on one batch that is already made."""
    import torch

    torch.set_num_threads(threads)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    weights = {name: torch.tensor(array) for name, array in NETWORK.weights.items()}
    weights = {
        name: (w.contiguous(memory_format=layout) if w.ndim == 4 else w).requires_grad_() for name, w in weights.items()
    }
    windows = torch.randn(optimiser.batch, 3, 32, 32).contiguous(memory_format=layout)
    labels = torch.randint(0, 2, (optimiser.batch,))
    stepper = (
        torch.optim.AdamW(weights.values(), 1e-4, fused=True)
        if optimiser.forgetting
        else torch.optim.SGD(weights.values(), 1e-5, optimiser.momentum, nesterov=True, fused=True)
    )

    def step() -> None:
        stepper.zero_grad()
        torch.nn.functional.cross_entropy(torch_layers(weights, windows), labels).backward()
        stepper.step()

    return optimiser.batch * rate([step], 1.5)


def main() -> None:
    print(machine())
    row = table("Training, in examples a second", "Recipe", "Wildgrid", "PyTorch at its best layout", "Wildgrid is")
    for name, optimiser in (("default, batches of 64", recipe.OPTIMISER), ("paper, one at a time", paper.OPTIMISER)):
        theirs = max(pytorch(optimiser, threads, last) for threads in (1, available_cores()) for last in (False, True))
        speed = ours(optimiser)
        row(name, f"{speed:,.0f}", f"{theirs:,.0f}", f"{speed / theirs:.1f}x")
    with TemporaryDirectory() as place:
        boxes, presence = NestScene(clips.SCRIPT, clips.PAPER_SIZE).write_labels(Path(place))
        command = ("train", clips.noisy(), "--boxes", boxes, "--presence", presence, "-o", Path(place, "model"))
        print(f"\n`wild train` on ten boxes of 704x480 footage: {seconds(lambda: wild(*command), 2):.1f} s.")


if __name__ == "__main__":
    main()
