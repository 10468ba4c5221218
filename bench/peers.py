"""Times assay beside the tools that do the same jobs, and prints the ratios as Markdown.

run: the reference beside onnxruntime and ONNX's ReferenceEvaluator.
litert: the reference beside LiteRT's reference kernels.
verify: a whole process beside Polygraphy's comparison of every tensor.
diff: two large HDF5 files beside h5diff.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import h5py
import models
import numpy as np
from environment import BINARY, assay_report, require_binary, scratch_root
from litert_peer import compare_litert
from onnx.reference import ReferenceEvaluator
from ort_session import Tensors, open_session
from processes import Command, best_of, peak_memory, seconds_of, wall_seconds
from tables import print_table

JOBS = ("run", "litert", "verify", "diff")
DIFF_DATASETS = 16
DIFF_DATASET_SHAPE = (2000, 4000)  # 32 MB of float32, so 512 MB a file
DIFF_TOLERANCE = "1e-4"


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{2 if seconds < 0.01 else 0}f} ms"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"


def reference_seconds(model: models.Model, threads: int, scratch: Path) -> float:
    options = ("--threads", str(threads), "-o", scratch / "outputs.npz")
    report = assay_report("run", model.path, "--inputs", model.inputs_path, *options)
    return float(report["seconds"]["run"])


def run_seconds(model: models.Model, runs: int, scratch: Path) -> list[float]:
    """Of assay on one thread and on two, onnxruntime, and ReferenceEvaluator, without loading."""
    inputs = model.inputs()
    session = open_session(model.path, "all")
    evaluator = ReferenceEvaluator(str(model.path))

    def warm_onnxruntime_seconds() -> float:
        return min(seconds_of(lambda: session.run(None, inputs)) for _ in range(3))

    return best_of(
        runs,
        [
            partial(reference_seconds, model, 1, scratch),
            partial(reference_seconds, model, 2, scratch),
            warm_onnxruntime_seconds,
            partial(seconds_of, lambda: evaluator.run(None, inputs)),
        ],
    )


def compare_run(chosen: Sequence[models.Model], runs: int, scratch: Path) -> None:
    rows, ratios = [], []
    for model in chosen:
        one, two, runtime, evaluator = times = run_seconds(model, runs, scratch)
        ratios.append((one / runtime, two / runtime, evaluator / one))
        rows.append([model.name, *map(milliseconds, times), *(f"{r:.2f}" for r in ratios[-1])])
    means = [f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)]
    print_table(
        "Run a model (onnxruntime is optimized, warm and on one thread)",
        [
            *("model", "assay", "2 threads", "onnxruntime", "ReferenceEvaluator"),
            *("assay / onnxruntime", "2 threads / onnxruntime", "ReferenceEvaluator / assay"),
        ],
        [*rows, ["geometric mean", "", "", "", "", *means]],
    )


def polygraphy_command(model: models.Model, scratch: Path) -> Command:
    """Polygraphy at its fastest: both runs in one process, no log, and no JSON to read or write."""
    loader = scratch / f"load_{model.name}.py"
    loader.write_text(
        "import numpy\n"
        "def load_data():\n"
        f"    yield dict(numpy.load({str(model.inputs_path.resolve())!r}))\n"
    )
    return [
        *(Path(sys.executable).with_name("polygraphy"), "run", model.path, "--model-type", "onnx"),
        *("--onnxrt", "--onnxrt", "--onnx-outputs", "mark", "all"),
        *("--data-loader-script", loader, "--silent"),
    ]


def compare_verify(chosen: Sequence[models.Model], runs: int, scratch: Path) -> None:
    times, memory = [], []
    for model in chosen:
        commands: list[Command] = [
            [BINARY, "verify", model.path, "--inputs", model.inputs_path],
            polygraphy_command(model, scratch),
        ]
        ours, theirs = map(peak_memory, commands)
        memory.append(
            [
                model.name,
                *map(megabytes, (ours.largest_process, theirs.largest_process)),
                f"{ours.largest_process / theirs.largest_process:.2f}",
                *map(megabytes, (ours.tree, theirs.tree)),
                f"{ours.tree / theirs.tree:.2f}",
            ]
        )
        times.append([model.name, *race(commands, runs)])
    print_table(
        "Verify every tensor: wall time",
        ["model", "assay", "Polygraphy", "Polygraphy / assay"],
        times,
    )
    print_table(
        "Verify every tensor: peak memory",
        [
            *("model", "assay, largest process", "Polygraphy", "assay / Polygraphy"),
            *("assay, all processes", "Polygraphy", "assay / Polygraphy"),
        ],
        memory,
    )


def race(commands: Sequence[Command], runs: int) -> list[str]:
    """Table cells for assay's command and a peer's: both times, and how much faster assay is."""
    ours, theirs = best_of(runs, [partial(wall_seconds, command) for command in commands])
    return [milliseconds(ours), milliseconds(theirs), f"{theirs / ours:.1f}"]


def write_tensors(path: Path, tensors: Tensors) -> Path:
    with h5py.File(path, "w") as file:
        file.update(tensors)
    return path


def compare_diff(runs: int, scratch: Path) -> None:
    rng = np.random.default_rng(0)
    tensors = {
        f"tensor{index}": rng.standard_normal(DIFF_DATASET_SHAPE, np.float32)
        for index in range(DIFF_DATASETS)
    }
    first = write_tensors(scratch / "first.h5", tensors)
    second = write_tensors(scratch / "second.h5", tensors)
    equal = race([[BINARY, "diff", first, second], ["h5diff", first, second]], runs)
    for values in tensors.values():
        values += 1e-6 * rng.standard_normal(values.shape, np.float32)
    write_tensors(second, tensors)
    close = race(
        [
            [BINARY, "diff", first, second, "--atol", DIFF_TOLERANCE],
            ["h5diff", f"--delta={DIFF_TOLERANCE}", first, second],
        ],
        runs,
    )
    print_table(
        f"Compare two HDF5 files of {megabytes(first.stat().st_size)}",
        ["files", "assay", "h5diff", "h5diff / assay"],
        [["equal", *equal], [f"different, within {DIFF_TOLERANCE}", *close]],
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    models.add_option(parser)
    parser.add_argument("--runs", type=int, default=3, help="keep the best of so many (default 3)")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    require_binary()
    chosen = models.available(options.models) if {"run", "verify"} & set(options.jobs) else []
    with tempfile.TemporaryDirectory(dir=scratch_root()) as scratch:
        if chosen and "run" in options.jobs:
            compare_run(chosen, options.runs, Path(scratch))
        if "litert" in options.jobs:
            compare_litert(options.runs, Path(scratch))
        if chosen and "verify" in options.jobs:
            compare_verify(chosen, options.runs, Path(scratch))
        if "diff" in options.jobs:
            compare_diff(options.runs, Path(scratch))


if __name__ == "__main__":
    main()
