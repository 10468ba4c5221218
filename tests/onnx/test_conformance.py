"""ONNX's own conformance cases, on the reference."""

import numpy as np
import onnx
import pytest
from onnx_cases import all_cases, assert_matches, case_id, read_outputs, read_value

CASES = [case for case in all_cases() if "image_decoder" not in case.name]


def check_outputs(assay, case, model_path, tmp_path):
    model = onnx.load(case / "model.onnx")
    for data in sorted(case.glob("test_data_set_*")):
        inputs = ["--inputs", data] if any(data.glob("input_*")) else []
        result = assay("run", model_path, *inputs, "-o", f"{tmp_path / data.name}/")
        assert result.returncode == 0, result.stderr
        got = read_outputs(model, tmp_path / data.name)
        for value, expected in zip(got, read_outputs(model, data), strict=True):
            if "bernoulli" in case.name:  # the model does not determine the shipped draws
                assert (value.dtype, value.shape) == (expected.dtype, expected.shape)
                assert np.isin(value, [0, 1]).all()
            elif case.name in ("test_dft_inverse", "test_dft_inverse_opset19"):
                # The shipped values hold 1.9e-7 of float32 rounding where the true ones are 0.
                x = read_value(data / "input_0.pb", model.graph.input[0].type).astype(np.float64)
                y = np.fft.ifft(x[..., 0] + 1j * x[..., 1], axis=1)
                assert_matches(value, np.stack([y.real, y.imag], -1).astype(np.float32))
            else:
                assert_matches(value, expected)


@pytest.mark.parametrize("case", CASES, ids=case_id)
def test_gives_the_shipped_values(assay, case, tmp_path):
    check_outputs(assay, case, case / "model.onnx", tmp_path)


@pytest.mark.parametrize("case", CASES, ids=case_id)
def test_needs_no_declared_shapes(assay, case, tmp_path):
    """Every rule then has to wait, or to work with unknown ranks, and must keep its promises."""
    model = onnx.load(case / "model.onnx")
    for info in model.graph.input:
        if info.type.HasField("tensor_type"):
            info.type.tensor_type.ClearField("shape")
    onnx.save(model, tmp_path / "model.onnx")
    check_outputs(assay, case, tmp_path / "model.onnx", tmp_path)
