"""The names of a model's outputs, which onert knows only by position."""

from __future__ import annotations

import json
import mmap
import os
import struct

# Field numbers, alike in TFLite and Circle.
MODEL_SUBGRAPHS = 2
SUBGRAPH_TENSORS = 0
SUBGRAPH_OUTPUTS = 2
TENSOR_NAME = 3


def names_in_flatbuffer(file: mmap.mmap) -> list[str]:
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

    subgraph = follow(vector(follow(0), MODEL_SUBGRAPHS)[0])
    tensors = vector(subgraph, SUBGRAPH_TENSORS)
    outputs = [follow(tensors[number("i", at)]) for at in vector(subgraph, SUBGRAPH_OUTPUTS)]
    names = [vector(tensor, TENSOR_NAME, 1) for tensor in outputs]
    return [file[name.start : name.stop].decode(errors="replace") for name in names]


def output_names(model: str, manifest: str) -> list[str]:
    """The host lists those of several models in the MANIFEST, which need not exist."""
    if os.path.exists(manifest):
        with open(manifest, "rb") as text:
            listed: list[str] = json.load(text).get("output-names")
        if listed:
            return listed
    with open(model, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        return names_in_flatbuffer(mapped)
