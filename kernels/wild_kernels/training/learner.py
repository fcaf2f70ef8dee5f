"""Running the training kernels on one device."""

from dataclasses import dataclass
from itertools import accumulate
from math import prod

import numpy as np

from wild_kernels.programs import Session
from wild_kernels.training.examples import EXAMPLE, FIELD_PLACES, Bank
from wild_shared.errors import LabelError
from wild_shared.model import MAX_WEIGHT, Network, weight_shapes
from wild_shared.records import Array

_SOURCES = ("lanes.cl", "examples.cl", "train.cl")
_LANES = 16
_FIELDS = EXAMPLE.itemsize // 4


@dataclass(frozen=True)
class Optimiser:
    batch: int
    momentum: float
    decay: float
    """L2 on every weight but the biases."""
    forgetting: float = 0.0
    """0 for Nesterov momentum; for Adam, how fast the mean square of a gradient follows it."""


class Learner:
    """A network under training. The same examples give the same weights on every device."""

    def __init__(self, session: Session, network: Network, bank: Bank, optimiser: Optimiser) -> None:
        self._session, self._widths, self._optimiser = session, network.widths, optimiser
        sizes = {name: prod(shape) for name, shape in weight_shapes(network.widths).items()}
        self._count = sum(sizes.values())
        self._padded = -(-self._count // _LANES) * _LANES
        self._stacks = -(-optimiser.batch // _LANES)
        self._groups = min(self._stacks, session.compute_units)
        self._steps = 0

        c1, c2, c3, c4 = network.widths
        scratch = 3072 + (784 + 256) * c1 + (196 + 256) * c2 + (144 + 36 + 256) * c3 + 52 * c4 + max(196 * c1, 16 * c3)
        starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
        macros = {name.removesuffix(".weight").upper(): at for name, at in starts.items() if name.endswith(".weight")}
        macros |= {"LANES": _LANES, "FIELDS": _FIELDS, "PARAMETERS": self._padded, "SCRATCH_SIZE": scratch}
        self._kernels = session.kernels(_SOURCES, network.widths, macros | FIELD_PLACES)

        state = np.zeros((3, self._padded), np.float32)
        state[2, : self._count] = np.repeat([name.endswith(".weight") for name in sizes], list(sizes.values()))
        self._state = session.upload(state)
        self._weights = session.upload(np.pad(network.flat(), (0, self._padded - self._count)))
        self._bank = session.upload(bank.pixels)
        self._scratch = session.upload(np.zeros((self._groups, scratch, _LANES), np.float32))
        self._gradients = session.upload(np.zeros((self._stacks, self._padded), np.float32))

    def run(self, examples: Array, rates: Array) -> Array:
        """Take a step at each rate, on the next batch of examples. Returns each example's log-odds before its step."""
        session, optimiser, steps = self._session, self._optimiser, len(rates)
        fields = np.ascontiguousarray(examples).view(np.uint32).reshape(steps, optimiser.batch, _FIELDS)
        # Lanes beyond the batch repeat its last example, with no weight.
        stacked = np.pad(fields, ((0, 0), (0, self._stacks * _LANES - optimiser.batch), (0, 0)), "edge")
        weights = stacked[..., FIELD_PLACES["WEIGHT"]].view(np.float32)
        weights[:, optimiser.batch :] = 0
        weights /= optimiser.batch
        table = session.upload(stacked.reshape(-1, _LANES, _FIELDS).transpose(0, 2, 1))
        scores = np.empty((steps, self._stacks * _LANES), np.float32)
        out = session.buffer("odds", scores.nbytes)

        learn = (self._stacks, self._bank, table, self._weights, self._scratch, self._gradients, out)
        update = (self._stacks, optimiser.momentum, optimiser.forgetting, optimiser.decay)
        update_buffers = (self._gradients, self._weights, self._state)
        for step, rate in enumerate(self._unbiased(rates).tolist()):
            # A kernel keeps its arguments, so after the first step only the leading one is set.
            session.run(self._kernels["learn"], (self._groups,), (1,), step, *(() if step else learn))
            session.run(self._kernels["update"], (1,), (1,), rate, *(() if step else update + update_buffers))
        self._steps += steps
        return session.read(out, scores)[:, : optimiser.batch].ravel()

    def network(self) -> Network:
        flat = self._session.read(self._weights, np.empty(self._count, np.float32))
        if not (np.abs(flat) <= MAX_WEIGHT).all():
            raise LabelError(
                "training diverged; check that the labels do not contradict each other, or try another --seed"
            )
        return Network.from_flat(self._widths, flat)

    def gradient(self) -> Network:
        """Of the last batch's mean cross-entropy, shaped like the weights."""
        return Network.from_flat(self._widths, self._session.read(self._gradients, np.empty(self._count, np.float32)))

    def _unbiased(self, rates: Array) -> Array:
        """Adam's running means start at zero, which its first steps make up for."""
        if not self._optimiser.forgetting:
            return rates.astype(float)
        taken = self._steps + 1 + np.arange(len(rates))
        return np.asarray(
            rates * np.sqrt(1 - (1 - self._optimiser.forgetting) ** taken) / (1 - self._optimiser.momentum**taken)
        )
