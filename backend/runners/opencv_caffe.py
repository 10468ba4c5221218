"""From OpenCV's view of a Caffe net, by layers, to Caffe's own, by blobs."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from assay_arrays import Array

TOKEN = re.compile(rb"""\#[^\r\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[{}<>]|[\w.]+""")


class Writer(NamedTuple):
    layer: str
    type: str
    position: int


def layers_of(prototxt: bytes) -> Iterator[dict[bytes, list[str]]]:
    """The type and the quoted values of each layer, by field."""
    depth = 0
    key = outer = b""
    fields: dict[bytes, list[str]] = {}
    for token in TOKEN.findall(prototxt):
        if token in (b"{", b"<"):
            if depth == 0:
                outer, fields = key, {}
            depth += 1
        elif token in (b"}", b">"):
            depth -= 1
            if depth == 0 and outer in (b"layer", b"layers"):
                yield fields
        elif token[:1] in (b'"', b"'"):
            if depth == 1:
                text = ast.literal_eval(token.decode("latin-1")).encode("latin-1")
                fields.setdefault(key, []).append(text.decode(errors="replace"))
                key = b""
        elif not token.startswith(b"#"):
            if depth == 1 and key == b"type":  # the old form has no quotes
                fields[key] = [token.decode().title()]
            key = token


def read_writers(prototxt: bytes, known_layers: set[str]) -> dict[str, Writer]:
    writers: dict[str, Writer] = {}
    seen: Counter[str] = Counter()
    for fields in layers_of(prototxt):
        name, kind = (fields.get(key, [""])[0] for key in (b"name", b"type"))
        layer = f"{name}_{seen[name]}" if seen[name] else name  # as OpenCV renames a repetition
        seen[name] += 1
        for position, top in enumerate(fields.get(b"top", []) if kind != "Input" else []):
            # Recent releases make a convolution for each top, and call it by that name.
            is_own_layer = kind == "Convolution" and top in known_layers
            # A Split makes only the copies that are read.
            place = 0 if is_own_layer or kind == "Split" else position
            writers[top] = Writer(top if is_own_layer else layer, kind, place)
    return writers


def as_caffe_detections(table: Array, images: int) -> Array:
    """OpenCV lists an image's detections by score, and fills the table with rows of zeros. Caffe
    lists them by class first, and has blanks only if it found nothing."""
    used = np.flatnonzero(table[0, 0].any(axis=1))
    if used.size:
        rows = table[0, 0, used]
        return rows[np.lexsort((rows[:, 1], rows[:, 0]))][None, None]
    blanks = np.full((1, 1, images, 7), -1, np.float32)
    blanks[0, 0, :, 0] = np.arange(images)
    return blanks
