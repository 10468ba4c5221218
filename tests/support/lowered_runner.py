"""A runner that computes at a lower precision: onnxruntime, unoptimized, with rounding written into
the graph. It owes nothing to assay's own model of rounding."""

import argparse
import shlex
import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from rewriting_runner import serve

PRODUCTS = ("Conv", "ConvTranspose", "MatMul", "Gemm")
ELEMENTWISE = ("Add", "Sub", "Mul", "Div", "Concat", "Where", "PRelu")
HALF_TYPES = {"fp16": TensorProto.FLOAT16, "bf16": TensorProto.BFLOAT16}
STYLES = {
    "all": "every operand and result is rounded",
    "products": "only the operands and results of products are",
    "factors": "only the factors of products are",
    "folded": "as all, but a scale is folded into the weights first",
}


def lowered_backend(precision, style="all", reports=None, gain=()):
    """The value of --backend. `gain` is the name of a node and a factor for its first operand."""
    words = [sys.executable, __file__, precision, style, reports or precision, *map(str, gain)]
    return "exec:" + shlex.join(words)


class Rewriter:
    def __init__(self, model, settings):
        self.graph = model.graph
        self.settings = settings
        self.nodes = []
        typed = onnx.shape_inference.infer_shapes(model).graph
        self.floats = {
            info.name
            for info in [*typed.input, *typed.value_info, *typed.output]
            if info.type.tensor_type.elem_type == TensorProto.FLOAT
        } | {each.name for each in self.graph.initializer if each.data_type == TensorProto.FLOAT}
        self.constants = {each.name for each in self.graph.initializer}
        self.data = {info.name for info in self.graph.input} - self.constants

    def emit(self, op, *inputs, **attributes):
        name = f"lowered_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def constant(self, value):
        return self.emit("Constant", value=numpy_helper.from_array(np.asarray(value, np.float32)))

    def scaled(self, name, factor):
        return self.emit("Mul", name, self.constant(factor))

    def rounded(self, name):
        if self.settings.precision == "tf32":  # Veltkamp's split keeps the upper 11 bits
            large = self.scaled(name, 2**13 + 1)
            return self.emit("Sub", large, self.emit("Sub", large, name))
        if name in self.constants:  # converters clamp these
            edge = 65504 if self.settings.precision == "fp16" else 2.0**127 * (2 - 2**-7)
            name = self.emit("Clip", name, self.constant(-edge), self.constant(edge))
        narrow = self.emit("Cast", name, to=HALF_TYPES[self.settings.precision])
        return self.emit("Cast", narrow, to=TensorProto.FLOAT)

    def add(self, node):
        style = self.settings.style
        is_product = node.op_type in PRODUCTS
        if node.op_type == "Shape" or self.data.isdisjoint(node.input):
            self.constants.update(node.output)
            return self.nodes.append(node)
        self.data.update(node.output)
        if not is_product and style in ("products", "factors"):
            return self.nodes.append(node)
        is_folded = is_product and style == "folded"
        if is_folded:
            node.input[1] = self.scaled(node.input[1], 1.37)
            self.floats.add(node.input[1])
        count = 2 if is_product else len(node.input) if node.op_type in ELEMENTWISE else 1
        for i, name in enumerate(node.input[:count]):
            node.input[i] = self.rounded(name) if name in self.floats else name
        if self.settings.gain[:1] == [node.name]:
            node.input[0] = self.scaled(node.input[0], float(self.settings.gain[1]))
        if is_folded and len(node.input) > 2:
            node.input[2] = self.rounded(self.scaled(node.input[2], 1.37))

        results = [name for name in node.output if name in self.floats and style != "factors"]
        node.output[:] = [name + " (wide)" if name in results else name for name in node.output]
        self.nodes.append(node)
        for name in results:
            wide = self.scaled(name + " (wide)", 1 / 1.37) if is_folded else name + " (wide)"
            self.nodes.append(helper.make_node("Identity", [self.rounded(wide)], [name]))
        return None

    def rewrite(self):
        for node in self.graph.node:
            copy = onnx.NodeProto()
            copy.CopyFrom(node)
            self.add(copy)
        del self.graph.node[:]
        self.graph.node.extend(self.nodes)


def lower(model, settings):
    if model.opset_import[0].version < 13:  # Cast knows no bfloat16 before
        model = onnx.version_converter.convert_version(model, 13)
    Rewriter(model, settings).rewrite()
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("precision", choices=["tf32", "fp16", "bf16"])
    parser.add_argument("style", choices=STYLES)
    parser.add_argument("reports")
    parser.add_argument("gain", nargs="*")
    arguments = parser.parse_args()
    serve(lambda model: lower(model, arguments), arguments.reports)
