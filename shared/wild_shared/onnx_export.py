"""The network as an ONNX graph, for use outside Wildgrid."""

import numpy as np

from wild_shared.model import DEVIATION_FLOOR, LEAK, Network
from wild_shared.onnx_nodes import Nodes, Shape
from wild_shared.settings import WINDOW


class Graph(Nodes):
    """Builds a graph from a network's layers. Each method adds nodes and returns the name of their output."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._weights = network.weights

    def standardised(self, windows: str) -> str:
        centred = self.node("Sub", windows, self.node("ReduceMean", windows, axes=[1, 2, 3]))
        deviation = self.node("Sqrt", self.node("ReduceMean", self.node("Mul", centred, centred), axes=[1, 2, 3]))
        return self.node("Div", centred, self.node("Add", deviation, np.array(DEVIATION_FLOOR, np.float32)))

    def convolved(self, maps: str, layer: str, padding: int = 0) -> str:
        weights = self._weights[f"{layer}.weight"], self._weights[f"{layer}.bias"]
        return self.node("Conv", maps, *weights, pads=[padding] * 4)

    def activated(self, maps: str) -> str:
        return self.node("LeakyRelu", maps, alpha=LEAK)

    def pooled(self, maps: str, side: int, step: int | None = None) -> str:
        return self.node("MaxPool", maps, kernel_shape=[side, side], strides=[step or side] * 2)

    def after_first_pooling(self, maps: str) -> str:
        maps = self.activated(self.convolved(maps, "conv2", 1))
        maps = self.pooled(self.activated(self.convolved(maps, "conv3")), 3)
        flat = self.node("Flatten", self.activated(self.convolved(maps, "conv4", 1)))
        dense = self._weights["dense.weight"].reshape(2, -1), self._weights["dense.bias"]
        return self.node("Softmax", self.node("Gemm", flat, *dense, transB=1), axis=1)

    def finish(self, inputs: dict[str, Shape], result: str, name: str, shape: Shape) -> bytes:
        return self.serialised(inputs, {name: (result, shape)})


def to_onnx(network: Network) -> bytes:
    """From `windows`, float32 [n, 3, 32, 32] of RGB in 0..255, to `probabilities`, [n, 2] with the animal second."""
    graph = Graph(network)
    maps = graph.pooled(graph.activated(graph.convolved(graph.standardised("windows"), "conv1")), 2)
    return graph.finish(
        {"windows": ["n", 3, WINDOW, WINDOW]}, graph.after_first_pooling(maps), "probabilities", ["n", 2]
    )
