"""`verify` on onnxruntime, over ONNX's node cases: every alarm is a known fault."""

import json

import pytest
from onnx_cases import all_cases, case_id

# What onnxruntime 1.32 gets wrong. In each, it differs from the shipped value too.
REAL_FAULTS = {}

CASES = [
    pytest.param(case, id=case_id(case), marks=[pytest.mark.heavy] if i % 16 else [])
    for i, case in enumerate(all_cases(["node"]))
    if "image_decoder" not in case.name
]


@pytest.mark.parametrize("case", CASES)
def test_raises_only_real_alarms(assay, case):
    data = case / "test_data_set_0"
    inputs = ["--inputs", data] if any(data.glob("input_*")) else []
    result = assay("verify", case / "model.onnx", *inputs, "--json", "-")
    report = json.loads(result.stdout)
    if result.returncode == 3 and "--outputs-only" not in report["error"]:
        pytest.skip("onnxruntime does not run it")
    if case.name in REAL_FAULTS:
        assert result.returncode == 1, REAL_FAULTS[case.name]
    elif result.returncode == 4:
        assert any("random" in note for note in report["notes"]), result.stderr
    else:
        assert result.returncode == 0, result.stderr
