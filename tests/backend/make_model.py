"""Writes the ONNX model whose graph is given as text, for the C++ tests."""

import sys

import onnx.parser

model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + sys.argv[1])
for weight in model.graph.initializer:
    if weight.name == "external":
        weight.ClearField("float_data")
        weight.data_location = onnx.TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="weights/w.bin")
# An output named tap... has only a name, as those that `verify` adds.
for output in model.graph.output:
    if output.name.startswith("tap"):
        output.ClearField("type")
sys.stdout.buffer.write(model.SerializeToString())
