"""Building an ONNX graph node by node."""

from typing import Any

import onnx
from onnx import helper, numpy_helper

from wild_shared.records import Array

_OPSET, _IR_VERSION = 17, 8
Shape = list[int | str]


class Nodes:
    """Builds any graph. `node` adds one, and returns the name of its output."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self._constants.append(numpy_helper.from_array(value, f"constant_{len(self._constants)}"))
            names.append(value if isinstance(value, str) else self._constants[-1].name)
        output = f"{operator.lower()}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def serialised(self, inputs: dict[str, Shape], outputs: dict[str, tuple[str, Shape]]) -> bytes:
        """`outputs` gives each public name its node and shape."""

        def declared(name: str, shape: Shape) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        named = [helper.make_node("Identity", [result], [name]) for name, (result, _) in outputs.items()]
        ins = [declared(*each) for each in inputs.items()]
        outs = [declared(name, shape) for name, (_, shape) in outputs.items()]
        graph = helper.make_graph([*self._nodes, *named], "wildgrid", ins, outs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="wildgrid")
        return bytes(model.SerializeToString())
