"""Values into and out of a LiteRT interpreter."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from assay_arrays import Array, from_array, mark_unwritten, to_array
from assay_protocol import RefusalError, Tensor, Value, decode_strings, encode_strings

# These read only a shape, so LiteRT may compute them, and what follows them, once before any run.
SHAPE_READERS = ("SHAPE", "RANK", "ZEROS_LIKE")


def to_litert(value: Value, dtype: Any) -> Array:
    if not isinstance(value, Tensor):
        raise RefusalError("LiteRT takes only tensors")
    if value.type == "string":
        return np.array(decode_strings(value.data), dtype=object).reshape(value.shape)
    if value.type == "bf16":
        return np.frombuffer(value.data, dtype).reshape(value.shape)
    array = to_array(value)
    return array.view(dtype)[..., 0] if np.dtype(dtype).kind == "c" else array


def from_litert(array: Array) -> Tensor:
    if array.dtype.kind in "OS":
        return Tensor("string", array.shape, encode_strings(list(array.flat)))
    if array.dtype.name == "bfloat16":
        return Tensor("bf16", array.shape, array.ravel().view(np.uint8).data)
    if array.dtype.kind == "c":
        return from_array(np.stack([array.real, array.imag], -1))
    return from_array(array)


class Session:
    def __init__(self, interpreter: Any) -> None:
        self.interpreter = interpreter
        self.inputs = interpreter.get_input_details()
        self.outputs = {each["name"]: each["index"] for each in interpreter.get_output_details()}
        self.rewritten = self.computed_in_every_run() & {
            each["index"]
            for each in interpreter.get_output_details()
            if each["dtype"] != np.bytes_  # a view of strings crashes LiteRT
        }
        self.shapes: list[list[int]] | None = None

    def computed_in_every_run(self) -> set[int]:
        graph = self.interpreter._interpreter
        inputs = {each["index"] for each in self.inputs}
        reached = set(inputs)
        for node in range(graph.NumNodes()):
            is_reached = not reached.isdisjoint(graph.NodeInputs(node))
            if is_reached and graph.NodeName(node) not in SHAPE_READERS:
                reached.update(graph.NodeOutputs(node))
        return reached - inputs

    def allocate(self, shapes: list[list[int]]) -> None:
        if shapes == self.shapes:
            return
        self.shapes = None
        for declared, shape in zip(self.interpreter.get_input_details(), shapes):
            if list(declared["shape"]) != shape:
                self.interpreter.resize_tensor_input(declared["index"], shape)
        self.interpreter.allocate_tensors()
        self.shapes = shapes

    def read(self, index: int) -> Array:
        """LiteRT refuses to give a tensor without elements."""
        graph = self.interpreter._interpreter
        shape = graph.TensorSize(index, 0)
        if not all(shape):
            return np.zeros(shape, graph.TensorType(index, 0))
        return np.asarray(self.interpreter.get_tensor(index))

    def run(self, inputs: Sequence[Value], outputs: list[str]) -> dict[str, Value]:
        if len(inputs) != len(self.inputs):
            raise RefusalError(f"the model has {len(self.inputs)} inputs, not {len(inputs)}")
        arrays = [to_litert(value, each["dtype"]) for value, each in zip(inputs, self.inputs)]
        self.allocate([list(array.shape) for array in arrays])
        for index in self.rewritten:
            # A tensor whose size is found during the run has no memory yet.
            with suppress(ValueError):
                mark_unwritten(self.interpreter.tensor(index)())
        for declared, array in zip(self.inputs, arrays):
            self.interpreter.set_tensor(declared["index"], array)
        self.interpreter.invoke()
        return {
            name: from_litert(self.read(self.outputs[name]))
            for name in outputs
            if name in self.outputs
        }
