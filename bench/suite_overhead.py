"""A suite of one-node models on onnxruntime, against a loop that only loads and runs them there."""

import argparse
import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from environment import BINARY, require_binary, scratch_root
from onnx import TensorProto, helper, numpy_helper
from processes import best_of, peak_memory, wall_seconds
from tables import print_table

BARE_LOOP = """
import glob, sys
import numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[2])
for path in glob.glob(sys.argv[1] + "/*.onnx"):
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    session.run(None, {x.name: numpy.ones(x.shape, "f") for x in session.get_inputs()})
"""
UNARY = ["Relu", "Sigmoid", "Tanh", "Exp", "Softmax", "ReduceSum", "Transpose"]
BINARY_OPS = ["Add", "Mul", "MatMul", "Conv"]


def one_node_model(seed: int) -> onnx.ModelProto:
    random = np.random.default_rng(seed)
    op = str(random.choice(UNARY + BINARY_OPS))
    shape = [int(size) for size in random.integers(3, 13, 4)]
    weights = {"MatMul": [shape[3], 8], "Conv": [4, shape[1], 3, 3]}.get(op, shape[3:])
    values = random.standard_normal(weights).astype(np.float32)
    constants = [numpy_helper.from_array(values, "w")] if op in BINARY_OPS else []
    graph = helper.make_graph(
        [helper.make_node(op, ["x", *(constant.name for constant in constants)], ["y"])],
        f"model{seed}",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        constants,
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def measure(folder: Path, count: int, runs: int) -> list[str]:
    models, cache, out = (folder / name for name in ("models", "cache", "out"))
    models.mkdir()
    for seed in range(count):
        onnx.save(one_node_model(seed), models / f"{seed}.onnx")
    suite: list[str | Path] = [BINARY, "suite", models, "--cache", cache, "-o", out]

    def cold() -> float:
        shutil.rmtree(cache, ignore_errors=True)
        return wall_seconds(suite)

    def bare_loop(threads: str) -> float:
        return wall_seconds([sys.executable, "-c", BARE_LOOP, models, threads])

    # By default onnxruntime starts a pool of threads for each model, as it does under assay.
    loops = [partial(bare_loop, "0"), partial(bare_loop, "1")]
    bare, lean, *times = best_of(runs, [*loops, cold, partial(wall_seconds, suite)])
    results = json.loads((out / "results.json").read_text())
    assert results["counts"]["agrees"] == count
    memory = peak_memory(suite)
    return [
        f"{count:,}",
        f"{bare:.2f} s",
        f"{lean:.2f} s",
        *(f"{seconds:.2f} s ({seconds / bare:.1f}x, {seconds / lean:.1f}x)" for seconds in times),
        results["run"]["reference_runs"],
        f"{memory.tree / 1e6:.0f} MB",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    require_binary()
    rows = []
    for count in arguments.models:
        with tempfile.TemporaryDirectory(dir=scratch_root()) as folder:
            rows.append(measure(Path(folder), count, arguments.runs))
    header = [
        "models",
        "bare loop",
        "on one thread",
        "cold",
        "warm",
        "warm reference runs",
        "memory",
    ]
    print_table("A suite of one-node models", header, rows)


if __name__ == "__main__":
    main()
