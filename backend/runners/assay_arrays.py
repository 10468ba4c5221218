"""Between the protocol's tensors and NumPy arrays. Numbers are shared, not copied."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from assay_protocol import RefusalError, Tensor, decode_strings, encode_strings

Array = Any  # numpy.typing is slow to import

NUMPY_TYPES = {
    "f64": "<f8",
    "f32": "<f4",
    "f16": "<f2",
    "bool": "|b1",
    "i8": "|i1",
    "u8": "|u1",
    "i16": "<i2",
    "u16": "<u2",
    "i32": "<i4",
    "u32": "<u4",
    "i64": "<i8",
    "u64": "<u8",
    "string": "|O",
}
PROTOCOL_TYPES = {code: name for name, code in NUMPY_TYPES.items()}

# The protocol gives each of these a byte. Runtimes pack them, lowest bits first.
PACKED_BITS = {"i4": 4, "u4": 4, "f4e2m1": 4, "i2": 2, "u2": 2}

# Repeated, it is 123 as an int8, 1.3e36 as a float32, and far from zero in every other type.
UNWRITTEN_BYTE = 0x7B


def to_array(tensor: Tensor) -> Array:
    if tensor.type not in NUMPY_TYPES:
        raise RefusalError(f"NumPy has no type for {tensor.type}")
    if tensor.type == "string":
        texts = [text.decode() for text in decode_strings(tensor.data)]
        return np.array(texts, dtype=object).reshape(tensor.shape)
    return np.frombuffer(tensor.data, NUMPY_TYPES[tensor.type]).reshape(tensor.shape)


def from_array(array: Array) -> Tensor:
    name = PROTOCOL_TYPES.get(array.dtype.str)
    if name is None:
        raise RefusalError(f"the protocol has no type for {array.dtype}")
    if name == "string":
        return Tensor(name, array.shape, encode_strings([text.encode() for text in array.flat]))
    return Tensor(name, array.shape, array.ravel().view(np.uint8).data)


def mark_unwritten(array: Array) -> None:
    """Fills an output before a run, so that one that is never written cannot pass by luck."""
    if array.dtype.kind == "b":
        array.flat = [True, False, False]
    elif array.dtype.kind in "fiu":
        array.reshape(-1).view(np.uint8).fill(UNWRITTEN_BYTE)


def packed_size(type_name: str, count: int) -> int:
    """In bytes, for a type that NumPy lacks."""
    return (count * (16 if type_name == "bf16" else PACKED_BITS.get(type_name, 8)) + 7) // 8


def pack(tensor: Tensor) -> Array:
    """The bytes of `tensor` as a runtime stores them."""
    elements = np.frombuffer(tensor.data, np.uint8)
    if tensor.type not in PACKED_BITS:
        return elements
    bits = np.unpackbits(elements[:, None], 1, PACKED_BITS[tensor.type], bitorder="little")
    return np.packbits(bits, bitorder="little")


def unpack(type_name: str, shape: list[int], stored: bytes) -> Tensor:
    if type_name not in PACKED_BITS:
        return Tensor(type_name, shape, memoryview(stored))
    width = PACKED_BITS[type_name]
    bits = np.unpackbits(np.frombuffer(stored, np.uint8), None, bitorder="little")
    elements = np.packbits(bits.reshape(-1, width)[: math.prod(shape)], 1, bitorder="little")
    if type_name.startswith("i"):
        elements = ((elements << (8 - width)).view(np.int8) >> (8 - width)).view(np.uint8)
    return Tensor(type_name, shape, elements.ravel().data)
