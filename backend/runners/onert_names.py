"""The names of a model's outputs, which onert knows only by position."""

from __future__ import annotations

import json
import os

from assay_flatbuffer import read_outputs


def output_names(model: str, manifest: str) -> list[str]:
    """The host lists those of several models in the MANIFEST, which need not exist."""
    if os.path.exists(manifest):
        with open(manifest, "rb") as text:
            listed: list[str] = json.load(text).get("output-names")
        if listed:
            return listed
    return [output.name for output in read_outputs(model)]
