"""The outputs of a TFLite or Circle model, for runtimes that forget their names or layouts."""

from __future__ import annotations

import mmap
import struct
from typing import NamedTuple

# Field numbers, alike in TFLite and Circle.
MODEL_SUBGRAPHS = 2
SUBGRAPH_TENSORS = 0
SUBGRAPH_OUTPUTS = 2
TENSOR_SHAPE = 0
TENSOR_NAME = 3


class Output(NamedTuple):
    name: str
    shape: tuple[int, ...]


def outputs_in(file: mmap.mmap) -> list[Output]:
    def number(code: str, at: int) -> int:
        return int(struct.unpack_from("<" + code, file, at)[0])

    def follow(at: int) -> int:
        return at + number("I", at)

    def vector(table: int, field: int, width: int = 4) -> range:
        """Where each element is."""
        vtable = table - number("i", table)
        entry = 4 + 2 * field
        offset = number("H", vtable + entry) if entry < number("H", vtable) else 0
        if offset == 0:
            return range(0)
        first = follow(table + offset) + 4
        return range(first, first + width * number("I", first - 4), width)

    def output(tensor: int) -> Output:
        name = vector(tensor, TENSOR_NAME, 1)
        shape = tuple(number("i", at) for at in vector(tensor, TENSOR_SHAPE))
        return Output(file[name.start : name.stop].decode(errors="replace"), shape)

    subgraph = follow(vector(follow(0), MODEL_SUBGRAPHS)[0])
    tensors = vector(subgraph, SUBGRAPH_TENSORS)
    return [output(follow(tensors[number("i", at)])) for at in vector(subgraph, SUBGRAPH_OUTPUTS)]


def read_outputs(path: str) -> list[Output]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        return outputs_in(mapped)
