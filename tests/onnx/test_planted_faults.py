"""Faults planted in a quantized model and in two recurrent ones are caught and blamed."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_models import node
from test_real_models import arguments


def edit_constant(graph, name, change):
    """Changes an initializer or a Constant node of the graph."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    tensor = tensors[name]
    tensor.CopyFrom(
        numpy_helper.from_array(change(numpy_helper.to_array(tensor).copy()), tensor.name)
    )


def gain(values):
    return values * np.float32(1 + 2e-4)


def nth(graph, op, index):
    return [candidate for candidate in graph.node if candidate.op_type == op][index]


def ties_round_up(graph):
    active = nth(graph, "Relu", 5).output
    target = next(n for n in graph.node if n.op_type == "QuantizeLinear" and n.input[0] in active)
    x, scale = target.input[:2]
    half = numpy_helper.from_array(np.float32(0.5))
    steps = [
        node("Constant", [], ["half"], value=half),
        node("Div", [x, scale], ["steps"]),
        node("Add", ["steps", "half"], ["raised"]),
        node("Floor", ["raised"], ["whole"]),
        node("Mul", ["whole", scale], ["rounded"]),
    ]
    target.input[0] = "rounded"
    graph.node.extend(steps)
    return target


def one_bias_off(graph):
    producer = {name: n for n in graph.node for name in n.output}
    quantize = producer[producer[nth(graph, "Conv", 20).input[2]].input[0]]
    step = numpy_helper.to_array(producer[quantize.input[1]].attribute[0].t)

    def raise_one(bias):
        bias[3] -= np.sign(bias[3] + step / 2) * step
        return bias

    edit_constant(graph, quantize.input[0], raise_one)
    return quantize


def recurrent_gain(graph):
    target = nth(graph, "GRU", 3)
    edit_constant(graph, target.input[1], gain)
    return target


def filter_gain(graph):
    target = nth(graph, "Conv", 2)
    edit_constant(graph, target.input[1], gain)
    return target


@pytest.mark.parametrize(
    ("name", "plant"),
    [
        ("retinaface_qdq", ties_round_up),
        ("retinaface_qdq", one_bias_off),
        ("gtcrn", recurrent_gain),
        ("gtcrn", filter_gain),
        ("silero_vad", filter_gain),
    ],
)
def test_fault_is_caught_and_blamed(assay, shared, tmp_path, name, plant):
    folder = shared / "corpus" / "onnx" / name
    model = onnx.load(folder / "model.onnx")
    target = plant(model.graph)
    onnx.save(model, tmp_path / "faulty.onnx")
    report = assay.report(
        "verify", *arguments(folder), "--against", tmp_path / "faulty.onnx", status=1
    )
    assert set(target.output) & set(report["first_wrong"]["tensors"])
    assert len(report["wrong"]) == 1
