"""`verify` on onnxruntime, over ONNX's node cases: every alarm is a known fault."""

import json

import onnx
import pytest
from onnx_cases import all_cases, assert_matches, case_id, read_outputs

# What onnxruntime 1.32 gets wrong. In each, it differs from the shipped value too.
MASKED = "masked scores come out as -3.4e38, not as minus infinity"
REAL_FAULTS = {
    "test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask_causal": MASKED,
    "test_attention_4d_with_past_and_present_qk_matmul_bias_4d_mask_causal": MASKED,
    "test_maxunpool_export_with_output_shape": "it counts the indices in output_shape",
}

CASES = [
    pytest.param(case, id=case_id(case), marks=[pytest.mark.heavy] if i % 16 else [])
    for i, case in enumerate(all_cases(["node"]))
    if "image_decoder" not in case.name
]


@pytest.mark.parametrize("case", CASES)
def test_raises_only_real_alarms(assay, case, tmp_path):
    data = case / "test_data_set_0"
    inputs = ["--inputs", data] if any(data.glob("input_*")) else []
    result = assay("verify", case / "model.onnx", *inputs, "--json", "-")
    report = json.loads(result.stdout)
    if result.returncode == 3 and "--outputs-only" not in report["error"]:
        pytest.skip("onnxruntime does not run it")
    if case.name in REAL_FAULTS:
        assert result.returncode == 1, REAL_FAULTS[case.name]
        model = onnx.load(case / "model.onnx")
        backend = ["--backend", "onnxruntime", "-o", f"{tmp_path / data.name}/"]
        assay.report("run", case / "model.onnx", *inputs, *backend)
        pair = read_outputs(model, tmp_path / data.name), read_outputs(model, data)
        with pytest.raises(AssertionError):
            assert_matches(*pair)
    elif result.returncode == 4:
        assert any("random" in note for note in report["notes"]), result.stderr
    else:
        assert result.returncode == 0, result.stderr
