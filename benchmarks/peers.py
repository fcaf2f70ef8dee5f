"""The same scan in other frameworks, arranged as well as we know how.

A peer is charged for inference only. Colour conversion, cutting windows out, each window's mean and deviation, and
everything after the scores are free, and its windows come from one small array that stays in cache.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import product

import numpy as np

from wild_kernels.runtime import available_cores
from wild_kernels.scanning.grid import Grid
from wild_shared.model import LEAK, Network
from wild_shared.onnx_export import Graph
from wild_shared.records import Array

FRAMEWORKS = {
    "ONNX Runtime": "onnxruntime",
    "OpenVINO fp32": "openvino",
    "OpenVINO bf16": "openvino",
    "PyTorch": "torch",
}
Step = Callable[[], Array]


@dataclass(frozen=True)
class Arrangement:
    framework: str
    shared: bool
    """The first layer and its pooling run once on the frame."""
    threads: int
    """For each frame in hand; the machine holds as many frames as that leaves room for."""
    batch: int
    """Windows at a time."""
    band: int = 10_000
    """Rows of the frame that the shared layer takes at a time."""

    def __str__(self) -> str:
        layout = "a frame a core" if self.threads == 1 else "all cores on a frame"
        return f"{layout}, {self.batch} windows" + (f", bands of {self.band} rows" if self.band < 10_000 else "")


def arrangements() -> list[Arrangement]:
    installed = [name for name, module in FRAMEWORKS.items() if find_spec(module)]
    layouts = [(1, 16), (1, 48), (1, 128), (1, 512), (available_cores(), 128), (available_cores(), 1350)]
    return [
        Arrangement(framework, shared, threads, batch, band)
        for framework, (threads, batch), (shared, band) in product(
            installed, layouts, [(False, 10_000), (True, 10_000), (True, 60)]
        )
    ]


def frame_runner(how: Arrangement, network: Network, grid: Grid) -> Callable[[], None]:
    """A function that does one frame's inference."""
    rng = np.random.default_rng(0)
    windows = grid.rows * grid.columns
    batches = -(-windows // how.batch)
    count, filters = -(-windows // batches), network.widths[0]
    if not how.shared:
        steps = [stage(how, network, "whole", rng.standard_normal((count, 3, 32, 32), np.float32))] * batches
    else:
        bands = -(-(grid.height - 5) // how.band)
        frame = rng.standard_normal((1, 3, -(-(grid.height - 5) // bands) + 5, grid.width), np.float32)
        shapes = [(count, filters, 14, 14), (count, 1, 1, 1), (count, filters, 1, 1)]
        steps = [stage(how, network, "odd" if grid.stride % 2 else "even", frame)] * bands
        steps += [stage(how, network, "rest", *(rng.standard_normal(shape, np.float32) for shape in shapes))] * batches

    def run() -> None:
        for step in steps:
            step()

    return run


def stage(how: Arrangement, network: Network, part: str, *inputs: Array) -> Step:
    """One part of the network, bound to its inputs.

    `whole` takes standardised windows. `odd` and `even` are the shared layer, pooled as such strides need. `rest`
    takes pooled windows with the gain and level that standardise them.
    """
    if how.framework.startswith("PyTorch"):
        return _torch(how, network, part, inputs)
    graph = Graph(network)
    if part == "rest":
        maps = graph.activated(graph.node("Add", graph.node("Mul", "0", "1"), "2"))
    else:
        maps = graph.pooled(graph.convolved("0", "conv1"), 2, 1 if part == "odd" else 2)
    if part in ("whole", "rest"):
        maps = graph.after_first_pooling(graph.activated(maps) if part == "whole" else maps)
    shapes = {str(place): list(array.shape) for place, array in enumerate(inputs)}
    model = graph.finish(shapes, maps, "out", ["n", 2] if part in ("whole", "rest") else list("nchw"))
    return (_onnxruntime if how.framework == "ONNX Runtime" else _openvino)(how, model, inputs)


def _onnxruntime(how: Arrangement, model: bytes, inputs: tuple[Array, ...]) -> Step:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = how.threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    out = session.run(None, {str(place): array for place, array in enumerate(inputs)})[0]
    binding = session.io_binding()
    for place, array in enumerate(inputs):
        binding.bind_cpu_input(str(place), array)
    binding.bind_output("out", "cpu", 0, np.float32, out.shape, out.ctypes.data)

    def step() -> Array:
        session.run_with_iobinding(binding)
        return out

    return step


def _openvino(how: Arrangement, model: bytes, inputs: tuple[Array, ...]) -> Step:
    import openvino

    core = openvino.Core()
    settings = {
        "INFERENCE_PRECISION_HINT": "bf16" if how.framework.endswith("bf16") else "f32",
        "INFERENCE_NUM_THREADS": how.threads,
        "NUM_STREAMS": 1,
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    for place, array in enumerate(inputs):
        request.set_input_tensor(place, openvino.Tensor(array))
    return lambda: request.infer(share_outputs=True)[0]


def torch_layers(weights, maps, first: bool = True):
    """Table I in PyTorch, to the two outputs before softmax; from the first layer, or from after its pooling."""
    from torch.nn import functional as f

    def convolved(maps, layer: str, padding: int = 0):
        return f.conv2d(maps, weights[f"{layer}.weight"], weights[f"{layer}.bias"], padding=padding)

    maps = f.leaky_relu_(f.max_pool2d(convolved(maps, "conv1"), 2) if first else maps, LEAK)
    maps = f.leaky_relu_(convolved(maps, "conv2", 1), LEAK)
    maps = f.leaky_relu_(f.max_pool2d(convolved(maps, "conv3"), 3), LEAK)
    maps = f.leaky_relu_(convolved(maps, "conv4", 1), LEAK)
    return f.linear(maps.flatten(1), weights["dense.weight"].flatten(1), weights["dense.bias"])


def _torch(how: Arrangement, network: Network, part: str, inputs: tuple[Array, ...]) -> Step:
    import torch
    from torch.nn import functional as f

    torch.backends.cudnn.benchmark = True
    device = "cuda" if how.framework.endswith("cuDNN") else "cpu"

    def placed(array: Array):
        tensor = torch.from_numpy(array.copy()).to(device)
        return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor

    weights = {name: placed(array) for name, array in network.weights.items()}
    first, *others = map(placed, inputs)

    @torch.inference_mode()
    def step() -> Array:
        if torch.get_num_threads() != how.threads:
            torch.set_num_threads(how.threads)
        if part in ("odd", "even"):
            maps = f.conv2d(first, weights["conv1.weight"], weights["conv1.bias"])
            return f.max_pool2d(maps, 2, 1 if part == "odd" else 2)
        maps = torch.addcmul(others[1], first, others[0]) if others else first
        return torch_layers(weights, maps, first=not others).softmax(1).cpu().numpy()

    return step
