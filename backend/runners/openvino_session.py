"""Values into and out of a model that OpenVINO has compiled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from assay_arrays import NUMPY_TYPES, from_array, pack, packed_size, to_array, unpack
from assay_protocol import RefusalError, Tensor, Value, decode_strings, encode_strings

# The types that NumPy lacks, by the protocol's names.
RAW_TYPES = {
    "bf16": "bf16",
    "f8e4m3fn": "f8e4m3",
    "f8e5m2": "f8e5m2",
    "f8e8m0": "f8e8m0",
    "f4e2m1": "f4e2m1",
    "i4": "i4",
    "u4": "u4",
    "u2": "u2",
}
PROTOCOL_NAMES = {theirs: ours for ours, theirs in RAW_TYPES.items()}


def positions_by_name(ports: Sequence[Any]) -> dict[str, int]:
    """A port also has the names of the tensors that were merged into it, so its own comes first."""
    positions = {name: i for i, port in enumerate(ports) for name in port.get_names()}
    for i, port in enumerate(ports):
        own = port.get_node().get_friendly_name().rsplit("/sink_port_", 1)[0]
        if own in port.get_names() or own not in positions:
            positions[own] = i
    # GraphDef's "x" is OpenVINO's "x:0".
    bare = {name[:-2]: i for name, i in positions.items() if name.endswith(":0")}
    return {**bare, **positions}


def bytes_of(tensor: Any) -> Any:
    return tensor.data.reshape(-1).view(np.uint8)


class Session:
    def __init__(self, ov: Any, model: Any, compiled: Any) -> None:
        self.ov = ov
        self.request = compiled.create_infer_request()
        # Compiling keeps the order of the ports, but moves their names about.
        self.inputs = positions_by_name(model.inputs)
        self.outputs = positions_by_name(model.outputs)

    def to_openvino(self, value: Value) -> Any:
        if not isinstance(value, Tensor):
            raise RefusalError("OpenVINO takes only tensors")
        if value.type == "string":
            return self.ov.Tensor(np.array(decode_strings(value.data)).reshape(value.shape))
        if value.type in NUMPY_TYPES:
            array = to_array(value)
            tensor = self.ov.Tensor(self.ov.Type(array.dtype), self.ov.Shape(list(value.shape)))
            tensor.data[...] = array
            return tensor
        if value.type not in RAW_TYPES:
            raise RefusalError(f"OpenVINO has no type for {value.type}")
        element_type = getattr(self.ov.Type, RAW_TYPES[value.type])
        tensor = self.ov.Tensor(element_type, self.ov.Shape(list(value.shape)))
        bytes_of(tensor)[...] = pack(value)
        return tensor

    @staticmethod
    def from_openvino(tensor: Any) -> Tensor:
        name = tensor.get_element_type().get_type_name()
        shape = list(tensor.get_shape())
        if name == "string":
            return Tensor(
                name, shape, encode_strings([each.encode() for each in tensor.str_data.flat])
            )
        if name in PROTOCOL_NAMES:
            size = packed_size(PROTOCOL_NAMES[name], tensor.get_size())
            return unpack(PROTOCOL_NAMES[name], shape, bytes_of(tensor)[:size].tobytes())
        return from_array(tensor.data)

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        for name, value in inputs.items():
            if name in self.inputs:  # it drops those that nothing reads
                self.request.set_input_tensor(self.inputs[name], self.to_openvino(value))
        self.request.infer(share_outputs=True)
        return {
            name: self.from_openvino(self.request.get_output_tensor(self.outputs[name]))
            for name in outputs
            if name in self.outputs
        }

    def reset(self) -> None:
        self.request.reset_state()
