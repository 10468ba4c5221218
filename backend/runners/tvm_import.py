"""From a model's file to a Relax module, by TVM's own importers."""

from __future__ import annotations

import contextlib
import io
from typing import Any

from assay_flatbuffer import read_outputs
from assay_protocol import import_runtime
from tvm import relax

Shapes = dict[str, list[int]]
# Each output's name in order, with its NumPy type if the file declares one.
Outputs = list[tuple[str, Any]]


class OnnxModel:
    def __init__(self, path: str) -> None:
        onnx = import_runtime("onnx", "onnx")
        self.proto = onnx.load(path, format="protobuf")
        self.outputs: Outputs = []
        for output in self.proto.graph.output:
            number = output.type.tensor_type.elem_type
            dtype = onnx.helper.tensor_dtype_to_np_dtype(number) if number else None
            self.outputs.append((output.name, dtype))

    def to_relax(self, shapes: Shapes) -> Any:
        from tvm.relax.frontend.onnx import from_onnx

        try:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                return from_onnx(self.proto, shapes)
        except Exception:
            # It prints the operator that failed, and then pages of its operands.
            print(printed.getvalue().partition(", with inputs")[0][-200:], flush=True)
            raise


class LiteModel:
    def __init__(self, path: str, content: bytes) -> None:
        self.model = import_runtime("tflite", "tflite").Model.GetRootAsModel(content, 0)
        self.outputs: Outputs = [(output.name, None) for output in read_outputs(path)]

    def to_relax(self, shapes: Shapes) -> Any:
        from tvm.relax.frontend.tflite import from_tflite

        return from_tflite(self.model, shapes)


def read_model(path: str) -> OnnxModel | LiteModel:
    with open(path, "rb") as file:
        start = file.read(8)
        return LiteModel(path, start + file.read()) if start[4:] == b"TFL3" else OnnxModel(path)


def probe_module() -> Any:
    """y = relu(x), on which the passes show their names."""
    builder = relax.BlockBuilder()
    x = relax.Var("x", relax.TensorType([1], "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            y = builder.emit_output(relax.op.nn.relu(x))
        builder.emit_func_output(y)
    return builder.get()
