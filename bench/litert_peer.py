"""Times the reference beside LiteRT's reference kernels, on one thread."""

import statistics
from functools import partial
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from environment import SHARED, assay_report
from processes import best_of, seconds_of
from tables import print_table

# Below this, starting assay costs more than running the model.
SHORTEST_SECONDS = 0.005


def ready_interpreter(folder: Path) -> Interpreter:
    lite = Interpreter(
        model_path=str(folder / "model.tflite"),
        num_threads=1,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
    )
    with np.load(folder / "inputs.npz") as inputs:
        for one in lite.get_input_details():
            lite.resize_tensor_input(one["index"], inputs[one["name"]].shape)
        lite.allocate_tensors()
        for one in lite.get_input_details():
            lite.set_tensor(one["index"], inputs[one["name"]])
    lite.invoke()
    return lite


def assay_seconds(folder: Path, scratch: Path) -> float:
    case = (folder / "model.tflite", "--inputs", folder / "inputs.npz")
    report = assay_report("run", *case, "--threads", "1", "-o", scratch / "outputs.npz")
    return float(report["seconds"]["run"])


def compare_litert(runs: int, scratch: Path) -> None:
    rows, ratios = [], []
    for expected in sorted(SHARED.glob("corpus/tflite/*/expected.npz")):
        folder = expected.parent
        theirs = partial(seconds_of, ready_interpreter(folder).invoke)
        if best_of(runs, [theirs])[0] < SHORTEST_SECONDS:
            continue
        times = best_of(runs, [partial(assay_seconds, folder, scratch), theirs])
        ratios.append(times[1] / times[0])
        rows.append([folder.name, *(f"{1000 * t:.1f} ms" for t in times), f"{ratios[-1]:.1f}"])
    if not rows:
        print(f"no TFLite model under {SHARED} is slow enough to time")
        return
    print_table(
        "Run a TFLite model (LiteRT's reference kernels are warm)",
        ["model", "assay", "LiteRT", "LiteRT / assay"],
        [*rows, ["geometric mean", "", "", f"{statistics.geometric_mean(ratios):.1f}"]],
    )
