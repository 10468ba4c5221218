"""Reduces each wrong case from a public bug report on the packages that it pins, and runs the
script that comes with it. Exits 1 if a node outside the faulty pattern is left, or the script does
not show the fault."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import Case, computes_right, pinned_environment
from environment import CACHE, SHARED, assay_report, require_binary
from tables import print_table

TRIGGERS = {"reducemax_after_concat_lost": ["joined"]}


def faulty_pattern(case: Case, name: str) -> set[str]:
    """The results of its nodes: those that may be blamed, and any that only set the fault off."""
    return {*case["first_wrong"], *TRIGGERS.get(name, ())}


def check(folder: Path, case: Case, environments: Path, out: Path) -> list[object]:
    python = pinned_environment(case["backend"], case["packages"], environments)
    model = next(folder.glob("model.[ot]*"))
    arguments: list[str | Path] = [model, "--inputs", folder / "inputs.npz", "--python", python]
    arguments += ["--precision", "fp32", "--backend", case["backend"]]
    report = assay_report("reduce", *arguments, "-o", out)
    if not report["files"]:
        is_absent = computes_right(arguments, folder)
        return ["", "", "no fault on this processor" if is_absent else "MISS: nothing written"]
    shown = subprocess.run([python, out / "repro.py"], capture_output=True, text=True, check=False)
    result = "ok"
    left = {tensor["name"] for tensor in assay_report("inspect", out / model.name)["tensors"]}
    pattern = faulty_pattern(case, folder.name)
    if report["nodes"] > len(left & pattern):
        result = "MISS: too large"
    if shown.returncode != 1 or not shown.stdout.endswith("WRONG\n"):
        result = f"MISS: the script says {(shown.stdout + shown.stderr).splitlines()[-1:]}"
    return [" ".join(report["ops"]), report["attempts"], result]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the cases to run (default: all)")
    parser.add_argument("--environments", type=Path, default=CACHE / "environments")
    options = parser.parse_args()
    require_binary()
    rows = []
    for path in sorted((SHARED / "cases").glob("*/case.json")):
        case, name = json.loads(path.read_text()), path.parent.name
        if case["verdict"] != "wrong" or "against" in case or name not in (options.names or [name]):
            continue
        with tempfile.TemporaryDirectory() as out:
            rows.append(
                [name, *check(path.parent, case, options.environments.absolute(), Path(out))]
            )
    if not rows:
        parser.error(f"{SHARED} has no such cases")
    print_table("Reduced cases", ["case", "nodes left", "attempts", "result"], rows)
    sys.exit(any(str(row[-1]).startswith("MISS") for row in rows))


if __name__ == "__main__":
    main()
