"""OpenCV 4 refuses an ONNX output that declares no shape, as taps do, though it never uses one."""

from __future__ import annotations

from collections.abc import Callable

MODEL_GRAPH = 7
GRAPH_OUTPUT = 12
VARINT, DELIMITED = 0, 2
FIXED_BYTES = {1: 8, 5: 4}
# type { tensor_type { shape {} } }, which a reader merges into any type that is already there.
EMPTY_SHAPE = b"\x12\x04\x0a\x02\x12\x00"


def read_varint(data: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def with_fields_changed(
    message: memoryview, number: int, change: Callable[[memoryview], bytes]
) -> bytes:
    pieces: list[bytes | memoryview] = []
    at = kept = 0
    while at < len(message):
        key, at = read_varint(message, at)
        if key & 7 in FIXED_BYTES:
            at += FIXED_BYTES[key & 7]
            continue
        value, start = read_varint(message, at)
        if key == number << 3 | DELIMITED:
            changed = change(message[start : start + value])
            pieces += [message[kept:at], varint(len(changed)), changed]
            kept = start + value
        at = start if key & 7 == VARINT else start + value
    return b"".join([*pieces, message[kept:]])


def with_shaped_outputs(model: bytes) -> bytes:
    def change_graph(graph: memoryview) -> bytes:
        return with_fields_changed(graph, GRAPH_OUTPUT, lambda info: bytes(info) + EMPTY_SHAPE)

    return with_fields_changed(memoryview(model), MODEL_GRAPH, change_graph)
