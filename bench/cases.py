"""Runs each case from a public bug report on the packages that it pins, and checks assay's verdict,
the node that it blames and the passes that it names. Exits 1 if any is not as the case says."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from environment import CACHE, SHARED, AssayError, assay_report, require_binary
from tables import print_table

Case = dict[str, Any]


def is_installed(pin: str, environment: Path) -> bool:
    name, version = pin.split("==")
    record = f"{re.sub('[-.]', '_', name)}-{version}.dist-info"
    return any(environment.glob(f"lib/*/site-packages/{record}/RECORD"))


def pinned_environment(backend: str, packages: list[str], folder: Path) -> Path:
    """Named after the backend and its release, which is the first of the packages."""
    environment = folder / f"{backend}-{packages[0].split('==')[1]}"
    python = environment / "bin" / "python3"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    if not all(is_installed(pin, environment) for pin in packages):
        print(f"installing {' '.join(packages)}", file=sys.stderr)
        flags = ["--no-deps"] if backend == "openvino" else []  # which leaves out its telemetry
        pip = [sys.executable, "-m", "pip", "--python", str(python), "install", "--quiet"]
        subprocess.run([*pip, "--disable-pip-version-check", *flags, *packages], check=True)
    return python


def pass_arguments(case: Case, python: Path) -> list[str]:
    """Where the case has a rewritten file, its passes are those of the program that wrote it."""
    if "against" not in case:
        return ["--backend", case["backend"]]
    if case["backend"] == "tvm":
        return ["--backend", "tvm:passes=" + "+".join(case["passes"])]
    tool = f"{shlex.quote(str(python))} -m onnxoptimizer {{in}} {{out}} -p {{pass}}"
    return ["--tool", tool, "--passes", ",".join(["eliminate_deadend", *case["passes"]])]


def computes_right(arguments: list[str | Path], folder: Path) -> bool:
    """By NumPy, not by assay: some faults lie in kernels that only some processors run."""
    with tempfile.TemporaryDirectory() as scratch:
        assay_report("run", *arguments, "-o", f"{scratch}/got.npz")
        got = dict(np.load(f"{scratch}/got.npz"))

    def matches(file: str) -> bool:
        return all(
            got[name].shape == value.shape and np.allclose(got[name], value, 1e-6, 1e-6, True)
            for name, value in np.load(folder / file).items()
        )

    return matches("expected.npz") and not matches("observed.npz")


def check(folder: Path, environments: Path) -> tuple[list[str], list[str]]:
    """What assay said, and in what that differs from the case."""
    case = json.loads((folder / "case.json").read_text())
    python = pinned_environment(case["backend"], case["packages"], environments)
    common: list[str | Path] = [next(folder.glob("model.[ot]*")), "--inputs", folder / "inputs.npz"]
    common += ["--python", python, "--precision", "fp32"]
    against: list[str | Path] = ["--against", folder / case["against"]] if "against" in case else []
    report = assay_report("verify", *common, *against, "--backend", case["backend"])
    is_missed = (case["verdict"], report["verdict"]) == ("wrong", "agrees") and not against
    if is_missed and computes_right([*common, "--backend", case["backend"]], folder):
        recorded = f"recorded:{folder / 'observed.npz'}"
        verdict = assay_report("verify", *common, "--backend", recorded)["verdict"]
        said = f"no fault on this processor; {verdict} as recorded"
        return [said, "", ""], [] if verdict == "wrong" else ["not wrong"]
    blame = report.get("first_wrong") or {"tensors": [], "hidden_by_taps": False}

    misses = [] if report["verdict"] == case["verdict"] else [f"not {case['verdict']}"]
    if case["verdict"] == "wrong":
        if not blame["tensors"] or not set(blame["tensors"]) <= set(case["first_wrong"]):
            misses.append("blame")
        if blame["hidden_by_taps"] != case["hidden_by_taps"]:
            misses.append("hidden by taps")

    named: list[str] = []
    has_own_passes = case["backend"] in ("onnxruntime", "tvm") and "against" not in case
    if case["passes"] or has_own_passes:
        gated = assay_report("passes", *common, *pass_arguments(case, python))
        named = gated["passes"]
        count = len(case["passes"]) if case.get("passes_jointly") else min(len(case["passes"]), 1)
        if len(named) != count or not set(named) <= set(case["passes"]):
            misses.append("passes")
        if gated["verdict"] != case["verdict"]:
            misses.append(f"passes says {gated['verdict']}")
    return [report["verdict"], " ".join(blame["tensors"]), " ".join(named)], misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the cases to run (default: all)")
    parser.add_argument("--cases", type=Path, default=SHARED / "cases")
    parser.add_argument("--environments", type=Path, default=CACHE / "environments")
    parser.add_argument("--skip", action="append", default=[], metavar="NAME")
    arguments = parser.parse_args()
    require_binary()
    known = sorted(path.parent.name for path in arguments.cases.glob("*/case.json"))
    if unknown := set(arguments.names + arguments.skip) - set(known):
        parser.error(f"{arguments.cases} has no case {', '.join(sorted(unknown))}")
    if not known:
        parser.error(f"{arguments.cases} holds no cases")

    rows = []
    for name in (name for name in arguments.names or known if name not in arguments.skip):
        start = time.monotonic()
        try:
            said, misses = check(arguments.cases / name, arguments.environments.absolute())
        except AssayError as error:
            said, misses = ["", "", ""], [str(error)]
        result = "MISS: " + ", ".join(misses) if misses else "ok"
        rows.append([name, *said, f"{time.monotonic() - start:.1f}", result])
        print(f"{name}: {result}", file=sys.stderr)
    print_table("Cases", ["case", "verdict", "blamed", "passes", "seconds", "result"], rows)
    sys.exit(any(row[-1] != "ok" for row in rows))


if __name__ == "__main__":
    main()
