"""Plants faults in real models, and compares `check` with `verify --outputs-only`.

Exits with 1 if `check` misses a fault that `verify --outputs-only` catches. The stored bounds alone
are counted too: they allow at once for all that the verdict tries in turn.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import faults
import models
import onnx
from environment import assay_report, require_binary, scratch_root
from fault_site import Subject
from planted_faults import Drawer
from tables import print_table


def catches(model: models.Model, drawer: Drawer, count: int, folder: Path) -> Iterator[list[bool]]:
    """For each fault: whether verify, check and the bounds call it wrong."""
    golden, faulty, results = folder / "golden.h5", folder / "faulty.onnx", folder / "results.npz"
    inputs = "--inputs", model.inputs_path
    assay_report("golden", model.path, *inputs, "-o", golden)
    for draw in drawer.draw(model.name, Subject(onnx.load(model.path), model.inputs()), count):
        onnx.save(draw.fault.model, faulty)
        assay_report("run", faulty, *inputs, "--backend", "onnxruntime", "-o", results)
        reports = (
            assay_report("verify", model.path, *inputs, "--against", faulty, "--outputs-only"),
            assay_report("check", golden, results),
            assay_report("check", golden, results, "--bounds"),
        )
        caught = [report["verdict"] == "wrong" for report in reports]
        if len(set(caught)) > 1:
            print(f"differs: {model.name} {draw.kind} {draw.seed}: {caught}", file=sys.stderr)
        yield caught


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    models.add_option(parser)
    parser.add_argument("--count", type=int, default=20, help="faults a model (default 20)")
    parser.add_argument("--seed", type=int, default=0, help="picks the faults (default 0)")
    options = parser.parse_args()
    require_binary()
    drawer = Drawer(list(faults.KINDS), options.seed)
    with tempfile.TemporaryDirectory(dir=scratch_root()) as scratch:
        found = {
            model.name: list(catches(model, drawer, options.count, Path(scratch)))
            for model in models.available(options.models)
        }
    found["all"] = [caught for rows in found.values() for caught in rows]
    print_table(
        "Faults caught from the outputs alone",
        ["model", "planted", "verify", "check", "check --bounds"],
        ([name, len(rows), *map(sum, zip(*rows, strict=True))] for name, rows in found.items()),
    )
    is_missed = any(by_verify and not by_check for by_verify, by_check, _ in found["all"])
    return 1 if is_missed or not found["all"] else 0


if __name__ == "__main__":
    sys.exit(main())
