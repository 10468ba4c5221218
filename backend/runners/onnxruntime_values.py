"""Values into and out of an onnxruntime session.

`run` takes strings, sequences and optionals but cannot return a type that NumPy lacks.
`run_with_ort_values` returns any tensor, but takes and gives nothing else.
"""

from __future__ import annotations

import ctypes
import math
from typing import Any

import onnxruntime as ort
from assay_arrays import NUMPY_TYPES, from_array, pack, packed_size, to_array, unpack
from assay_protocol import Container, RefusalError, Tensor, Value

# The protocol's name, then ONNX's name and number.
ELEMENT_TYPES = [
    ("f32", "float", 1),
    ("u8", "uint8", 2),
    ("i8", "int8", 3),
    ("u16", "uint16", 4),
    ("i16", "int16", 5),
    ("i32", "int32", 6),
    ("i64", "int64", 7),
    ("string", "string", 8),
    ("bool", "bool", 9),
    ("f16", "float16", 10),
    ("f64", "double", 11),
    ("u32", "uint32", 12),
    ("u64", "uint64", 13),
    ("bf16", "bfloat16", 16),
    ("f8e4m3fn", "float8e4m3fn", 17),
    ("f8e4m3fnuz", "float8e4m3fnuz", 18),
    ("f8e5m2", "float8e5m2", 19),
    ("f8e5m2fnuz", "float8e5m2fnuz", 20),
    ("u4", "uint4", 21),
    ("i4", "int4", 22),
    ("f4e2m1", "float4e2m1", 23),
    ("f8e8m0", "float8e8m0", 24),
    ("u2", "uint2", 25),
    ("i2", "int2", 26),
]
ONNX_NUMBERS = {name: number for name, _, number in ELEMENT_TYPES}
FORMS = {
    "tensor": "tensor({})",
    "list": "seq(tensor({}))",
    "optional_tensor": "optional(tensor({}))",
    "optional_list": "optional(seq(tensor({})))",
}
# From onnxruntime's spelling of a type to the protocol's form and element type.
DECLARED_TYPES = {
    pattern.format(onnx_name): (form, name)
    for form, pattern in FORMS.items()
    for name, onnx_name, _ in ELEMENT_TYPES
}


def to_ort_value(value: Value) -> Any:
    if isinstance(value, Container) or value.type == "string":
        raise RefusalError(
            "its Python API cannot take a string, sequence or optional "
            "and also return a type that NumPy lacks"
        )
    if value.type in NUMPY_TYPES:
        return ort.OrtValue.ortvalue_from_numpy(to_array(value))
    if not hasattr(ort.OrtValue, "ortvalue_from_numpy_with_onnx_type"):
        raise RefusalError(f"the Python API of release {ort.__version__} cannot take {value.type}")
    result = ort.OrtValue.ortvalue_from_shape_and_type(value.shape, ONNX_NUMBERS[value.type])
    stored = pack(value)
    if stored.size:
        ctypes.memmove(result.data_ptr(), stored.ctypes.data, stored.size)
    return result


def from_ort_value(value: Any, type_name: str) -> Tensor:
    if type_name in NUMPY_TYPES:
        return from_array(value.numpy())
    size = packed_size(type_name, math.prod(value.shape()))
    return unpack(type_name, value.shape(), ctypes.string_at(value.data_ptr(), size))


def to_feed(value: Value) -> Any:
    if isinstance(value, Tensor):
        return to_array(value) if value.type in NUMPY_TYPES else to_ort_value(value)
    if value.form == "list":
        return [to_array(item) for item in value.items if isinstance(item, Tensor)]
    return to_feed(value.items[0]) if value.items else None


def from_result(result: Any, form: str, type_name: str) -> Value:
    if form == "tensor":
        return from_array(result)
    if form == "list":
        return Container(type_name, form, [from_array(item) for item in result])
    inner = "list" if form == "optional_list" else "tensor"
    items = [] if result is None else [from_result(result, inner, type_name)]
    return Container(type_name, form, items)


def run_session(session: Any, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
    asked = set(outputs)
    types = {}
    for output in session.get_outputs():
        if output.name in asked:
            if output.type.lower() not in DECLARED_TYPES:
                raise RefusalError(f"the protocol cannot carry '{output.name}', a {output.type}")
            types[output.name] = DECLARED_TYPES[output.type.lower()]

    values: dict[str, Value] = {}
    tensors = [name for name, (form, _) in types.items() if form == "tensor"]
    if any(types[name][1] not in NUMPY_TYPES for name in tensors):
        feeds = {name: to_ort_value(value) for name, value in inputs.items()}
        for name, result in zip(tensors, session.run_with_ort_values(tensors, feeds)):
            values[name] = from_ort_value(result, types[name][1])
    rest = [name for name in types if name not in values]
    if rest:
        feeds = {name: to_feed(value) for name, value in inputs.items()}
        for name, result in zip(rest, session.run(rest, feeds)):
            if result is not None or types[name][0].startswith("optional"):
                values[name] = from_result(result, *types[name])
    return values
