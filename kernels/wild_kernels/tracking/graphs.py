"""ONNX graphs of the pretrained backbones, built from their safetensors files. Layer counts come from the weights."""

from itertools import count, pairwise, takewhile
from math import isqrt
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from wild_shared.errors import ModelError
from wild_shared.onnx_nodes import Nodes, Shape
from wild_shared.records import Array

Weights = dict[str, Array]
_MEAN = np.array([123.675, 116.28, 103.53], np.float32)
_DEVIATION = np.array([58.395, 57.12, 57.375], np.float32)
"""ImageNet's, in grey levels."""
_CLASSIFIERS = ("pre_logits.", "head.", "classifier.", "fc.")
_HEAD_WIDTH = 64


def build_graph(path: Path) -> bytes:
    """The graph's input is `picture`, [row, column, RGB] in 0..255. Its outputs are [row, column, channel]."""
    try:
        with safe_open(path, "np") as file:
            names = [name for name in file.keys() if not name.startswith(_CLASSIFIERS)]  # noqa: SIM118
            weights = {name: file.get_tensor(name).astype(np.float32, copy=False) for name in names}
        for first, build in (("features.0.weight", _vgg), ("bn1.weight", _resnet), ("embeddings.cls_token", _dinov2)):
            if first in weights:
                return build(weights)
    except SafetensorError as error:
        raise ModelError(f"{path} is not a whole safetensors file; delete it and get it again") from error
    except (KeyError, IndexError, TypeError, ValueError):
        pass
    raise ModelError(f"{path} holds no plain VGG or ResNet from timm, and no DINOv2; choose another --backbone")


def _standardised(graph: Nodes) -> str:
    picture = graph.node("Div", graph.node("Sub", "picture", _MEAN), _DEVIATION)
    return graph.node("Unsqueeze", graph.node("Transpose", picture, perm=[2, 0, 1]), np.array([0]))


def _three_layers(graph: Nodes, layers: list[str]) -> bytes:
    outputs: dict[str, tuple[str, Shape]] = {}
    for name, layer in zip(("shallow", "medium", "deep"), layers, strict=True):
        maps = graph.node("Squeeze", graph.node("Transpose", layer, perm=[0, 2, 3, 1]), np.array([0]))
        outputs[name] = maps, [f"{name}_{axis}" for axis in ("rows", "columns", "channels")]
    return graph.serialised({"picture": ["rows", "columns", 3]}, outputs)


def _vgg(weights: Weights) -> bytes:
    """The last convolution of blocks 3, 4 and 5: conv3-4, conv4-4 and conv5-4 in VGG19."""
    if any(name.endswith("running_mean") for name in weights):
        raise ValueError
    graph, ends = Nodes(), []
    maps = _standardised(graph)
    places = sorted(int(name.split(".")[1]) for name in weights if name.endswith(".weight"))
    for before, place in pairwise([-2, *places]):
        if place - before > 2:  # a pooling stands between them
            ends.append(maps)
            maps = graph.node("MaxPool", maps, kernel_shape=[2, 2], strides=[2, 2])
        layer = weights[f"features.{place}.weight"], weights[f"features.{place}.bias"]
        maps = graph.node("Relu", graph.node("Conv", maps, *layer, pads=[1] * 4))
    return _three_layers(graph, [*ends[2:], maps])


def _resnet(weights: Weights) -> bytes:
    """Stages 1 to 3, which have the strides of VGG's three layers."""
    graph, ends = Nodes(), []

    def convolved(maps: str, layer: str, norm: str, stride: int = 1) -> str:
        kernel = weights[f"{layer}.weight"]
        maps = graph.node("Conv", maps, kernel, pads=[kernel.shape[2] // 2] * 4, strides=[stride] * 2)
        terms = (weights[f"{norm}.{term}"] for term in ("weight", "bias", "running_mean", "running_var"))
        return graph.node("BatchNormalization", maps, *terms)

    maps = graph.node("Relu", convolved(_standardised(graph), "conv1", "bn1", 2))
    maps = graph.node("MaxPool", maps, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in (1, 2, 3):
        for number, block in enumerate(_numbered(weights, f"layer{stage}.", ".conv1.weight")):
            stride = 2 if stage > 1 and number == 0 else 1
            steps = 3 if f"{block}.conv3.weight" in weights else 2
            branch = maps
            for step in range(1, steps + 1):
                branch = graph.node("Relu", branch) if step > 1 else branch
                branch = convolved(branch, f"{block}.conv{step}", f"{block}.bn{step}", stride ** (step == steps - 1))
            if f"{block}.downsample.0.weight" in weights:
                maps = convolved(maps, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            maps = graph.node("Relu", graph.node("Add", branch, maps))
        ends.append(maps)
    return _three_layers(graph, ends)


def _dinov2(weights: Weights) -> bytes:
    """Two more inputs, `down` and `across`, are the matrices that resample the position embedding to the grid."""
    graph = Nodes()
    first, positions = np.split(weights["embeddings.position_embeddings"][0], [1])
    side, width = isqrt(len(positions)), positions.shape[1]
    kernel, bias = (weights[f"embeddings.patch_embeddings.projection.{term}"] for term in ("weight", "bias"))
    patches = graph.node("Conv", _standardised(graph), kernel, bias, strides=kernel.shape[2:])
    rows = graph.node("MatMul", "down", positions.reshape(side, -1))
    places = graph.node("MatMul", "across", graph.node("Reshape", rows, np.array([-1, side, width])))
    grid = graph.node("Add", graph.node("Transpose", patches, perm=[0, 2, 3, 1]), places)
    tokens = graph.node("Reshape", grid, np.array([-1, width]))
    tokens = graph.node("Concat", weights["embeddings.cls_token"][0] + first, tokens, axis=0)
    for block in _numbered(weights, "encoder.layer.", ".norm1.weight"):
        tokens = _block(graph, weights, block, tokens, width)
    tokens = graph.node("Slice", _normed(graph, weights, "layernorm", tokens), np.array([1]), np.array([2**31]))
    features = graph.node("Reshape", graph.node("LpNormalization", tokens, axis=1), graph.node("Shape", places))
    inputs: dict[str, Shape] = {"picture": ["rows", "columns", 3], "down": ["m", side], "across": ["n", side]}
    return graph.serialised(inputs, {"patches": (features, ["m", "n", width])})


def _block(graph: Nodes, weights: Weights, block: str, tokens: str, width: int) -> str:
    def dense(values: str, layer: str, scale: Array | float = 1.0) -> str:
        matrix, bias = weights[f"{block}.{layer}.weight"].T * scale, weights[f"{block}.{layer}.bias"] * scale
        return graph.node("Add", graph.node("MatMul", values, matrix), bias)

    def heads(layer: str, order: list[int], scale: float = 1.0) -> str:
        values = dense(normed, f"attention.attention.{layer}", scale)
        split = graph.node("Reshape", values, np.array([-1, width // _HEAD_WIDTH, _HEAD_WIDTH]))
        return graph.node("Transpose", split, perm=order)

    normed = _normed(graph, weights, f"{block}.norm1", tokens)
    scores = graph.node("MatMul", heads("query", [1, 0, 2], _HEAD_WIDTH**-0.5), heads("key", [1, 2, 0]))
    mixed = graph.node("MatMul", graph.node("Softmax", scores, axis=-1), heads("value", [1, 0, 2]))
    mixed = graph.node("Reshape", graph.node("Transpose", mixed, perm=[1, 0, 2]), np.array([-1, width]))
    tokens = graph.node("Add", tokens, dense(mixed, "attention.output.dense", weights[f"{block}.layer_scale1.lambda1"]))
    hidden = dense(_normed(graph, weights, f"{block}.norm2", tokens), "mlp.fc1")
    # GELU, in the form that ONNX Runtime fuses into one step.
    erf = graph.node("Erf", graph.node("Div", hidden, np.array(2**0.5, np.float32)))
    doubled = graph.node("Mul", hidden, graph.node("Add", erf, np.array(1, np.float32)))
    hidden = graph.node("Mul", doubled, np.array(0.5, np.float32))
    return graph.node("Add", tokens, dense(hidden, "mlp.fc2", weights[f"{block}.layer_scale2.lambda1"]))


def _normed(graph: Nodes, weights: Weights, layer: str, tokens: str) -> str:
    return graph.node("LayerNormalization", tokens, weights[f"{layer}.weight"], weights[f"{layer}.bias"], epsilon=1e-6)


def _numbered(weights: Weights, prefix: str, suffix: str) -> list[str]:
    return list(takewhile(lambda name: name + suffix in weights, (f"{prefix}{number}" for number in count())))
