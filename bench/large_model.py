#!/usr/bin/env python3
"""Runs a generated model with gigabytes of external weights, and reports the peak memory."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

WIDTH = 8192
ALLOWANCE_MB = 500
ROOT = Path(__file__).resolve().parent.parent


def write_model(folder: Path, layers: int) -> None:
    """Each layer's weights are a cyclic shift, so that the result is known."""
    size = WIDTH * WIDTH * 4
    weights = []
    with open(folder / "weights.bin", "wb") as file:
        for layer in range(layers):
            for row in range(WIDTH):
                file.write(np.eye(1, WIDTH, (row + 1) % WIDTH, dtype=np.float32).tobytes())
            tensor = TensorProto(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=[WIDTH, WIDTH])
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in {"location": "weights.bin", "offset": layer * size}.items():
                tensor.external_data.add(key=key, value=str(value))
            weights.append(tensor)
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(layers)]
    ends = [
        helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [4, WIDTH]) for i in (0, layers)
    ]
    graph = helper.make_graph(nodes, "large", ends[:1], ends[1:], weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), folder / "model.onnx"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=12, help="268 MB each")
    layers = parser.parse_args().layers
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_model(folder, layers)
        x = np.random.default_rng(0).standard_normal((4, WIDTH), np.float32)
        np.save(folder / "x.npy", x)
        binary = os.environ.get("ASSAY_BINARY", ROOT / "build" / "assay")
        command = [binary, "run", "model.onnx", "--inputs", "x.npy", "-o", "y.npy"]
        subprocess.run(command, cwd=folder, check=True)
        np.testing.assert_array_equal(np.load(folder / "y.npy"), np.roll(x, layers, axis=1))
        size_mb = (folder / "weights.bin").stat().st_size / 1e6
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    print(f"weights {size_mb:,.0f} MB, peak resident memory {peak_mb:,.0f} MB")
    sys.exit(peak_mb > size_mb + ALLOWANCE_MB)


if __name__ == "__main__":
    main()
