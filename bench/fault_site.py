"""One node of an ONNX model, and the edits from which faults are made.

Edits add nodes before or after the node, or give it its own copy of a constant. So every original
tensor keeps its name, and no other node changes, even one that shares the constant.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from ort_session import Array, Tensors, run_model


class Subject:
    """A clean model, its inputs, and what unoptimized onnxruntime computes for every tensor."""

    def __init__(self, model: onnx.ModelProto, inputs: Tensors) -> None:
        self.model = model
        self.inputs = inputs
        self.outputs = [output.name for output in model.graph.output]
        self.variables = set(inputs)
        """The tensors that depend on an input."""
        for node in model.graph.node:
            if self.variables.intersection(node.input):
                self.variables.update(name for name in node.output if name)
        self.computed = sorted(self.variables - inputs.keys())
        """The variables that nodes compute."""
        every_tensor = [name for node in model.graph.node for name in node.output if name]
        self.values = {
            **{tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer},
            **inputs,
            **run_model(model, inputs, expose=every_tensor),
        }

    @cached_property
    def sites(self) -> list["Site"]:
        """The nodes whose result depends on an input: no compiler can fold these away."""
        nodes = enumerate(self.model.graph.node)
        return [Site(self, index) for index, node in nodes if node.output[0] in self.variables]


class Site:
    """A node of the clean model and the values around it."""

    def __init__(self, subject: Subject, index: int) -> None:
        self.subject = subject
        self.index = index
        self.node: onnx.NodeProto = subject.model.graph.node[index]
        self.op: str = self.node.op_type
        self.tensor: str = self.node.output[0]
        self.result = subject.values[self.tensor]

    def __str__(self) -> str:
        return f"#{self.index} {self.op}"

    def operand(self, position: int) -> Array:
        return self.subject.values[self.node.input[position]]

    def has_operand(self, position: int) -> bool:
        return position < len(self.node.input) and bool(self.node.input[position])

    def has_constant(self, position: int) -> bool:
        return (
            self.has_operand(position) and self.node.input[position] not in self.subject.variables
        )

    def attribute(self, name: str, default: Any = None) -> Any:
        found = (helper.get_attribute_value(a) for a in self.node.attribute if a.name == name)
        return next(found, default)


class Edit:
    """Nodes that take the place of a site's node. They start as a copy of it, `self.node`."""

    def __init__(self, site: Site, rng: np.random.Generator) -> None:
        self.site = site
        self.rng = rng
        self.node = onnx.NodeProto()
        self.node.CopyFrom(site.node)
        self._before: list[onnx.NodeProto] = []
        self._after: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._names_made = 0

    def _fresh_name(self) -> str:
        self._names_made += 1
        return f"planted_{self._names_made}"

    def _name_of(self, operand: str | float | Array) -> str:
        if isinstance(operand, str):
            return operand
        value = operand if isinstance(operand, np.ndarray) else np.array(operand, np.float32)
        self._constants.append(numpy_helper.from_array(value, self._fresh_name()))
        return self._constants[-1].name

    def _make(self, op: str, operands: Iterable[str | float | Array], **attributes: Any) -> Any:
        inputs = [self._name_of(operand) for operand in operands]
        return helper.make_node(op, inputs, [self._fresh_name()], **attributes)

    def before(self, op: str, *operands: str | float | Array, **attributes: Any) -> str:
        """Adds a node ahead of the site's node, and returns its output."""
        self._before.append(self._make(op, operands, **attributes))
        return str(self._before[-1].output[0])

    def after(self, op: str, *operands: str | float | Array, **attributes: Any) -> str:
        """Adds a node behind the site's node. The last one added computes the site's tensor."""
        self._after.append(self._make(op, operands, **attributes))
        return str(self._after[-1].output[0])

    def honest_result(self) -> str:
        """Renames the node's output, for nodes added by `after` to spoil it."""
        self.node.output[0] = self._fresh_name()
        return str(self.node.output[0])

    def replace(self, op: str, *operands: str | float | Array, **attributes: Any) -> None:
        self.node = self._make(op, operands, **attributes)
        self.node.name = self.site.node.name

    def set_operand(self, position: int, operand: str | Array) -> None:
        self.node.input[position] = self._name_of(operand)

    def set_attribute(self, name: str, value: Any) -> None:
        self.drop_attribute(name)
        self.node.attribute.append(helper.make_attribute(name, value))

    def drop_attribute(self, name: str) -> None:
        for attribute in [a for a in self.node.attribute if a.name == name]:
            self.node.attribute.remove(attribute)

    def pick(self, count: int) -> int:
        return int(self.rng.integers(count))

    def finish(self) -> onnx.ModelProto:
        """A copy of the model with the edit made."""
        nodes = [*self._before, self.node, *self._after]
        nodes[-1].output[0] = self.site.tensor
        clean = self.site.subject.model
        model = onnx.ModelProto()
        model.CopyFrom(clean)
        del model.graph.node[self.site.index :]
        model.graph.node.extend([*nodes, *clean.graph.node[self.site.index + 1 :]])
        model.graph.initializer.extend(self._constants)
        if model.ir_version < onnx.IR_VERSION_2019_1_22:  # initializers had to be inputs too
            model.graph.input.extend(
                helper.make_tensor_value_info(c.name, c.data_type, c.dims) for c in self._constants
            )
        return model
