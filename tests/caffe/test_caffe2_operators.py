"""Each Caffe2 operator against what Caffe2 itself gave."""

import numpy as np
import pytest
from caffe2_cases import CASES, RECORD, M, op
from caffe_models import results


def save(folder, text, inputs):
    (folder / "predict.pbtxt").write_text(text)
    np.savez(folder / "inputs.npz", **inputs)
    return [folder / "predict.pbtxt", "--inputs", folder / "inputs.npz"]


@pytest.fixture(scope="module")
def recorded():
    return np.load(RECORD)


@pytest.mark.parametrize("name", CASES)
def test_an_operator_matches_caffe2(assay, tmp_path, recorded, name):
    text, inputs, outputs = CASES[name]
    got = results(assay, tmp_path, *save(tmp_path, text, inputs))
    for key in outputs:
        np.testing.assert_allclose(got[key], recorded[f"{name}:{key}"], 1e-5, 4e-6, strict=True)


def test_a_blob_that_is_used_again_has_a_name_for_each_value(assay, tmp_path):
    text = op("Negative", "x", "a") + op("Relu", "a", "a") + op("Exp", "a", "b")
    text += op("Sqr", "b", "a") + op("Negative", "a", "b")
    got = results(assay, tmp_path, *save(tmp_path, text, {"x": M}), "--all")
    assert list(got) == ["a@0", "a", "b@2", "a@3", "b"]
    np.testing.assert_array_equal(got["a"], np.maximum(-M, 0))
    cut = results(assay, tmp_path, *save(tmp_path, text, {"a@3": M}))
    np.testing.assert_array_equal(cut["b"], -M)


def test_the_init_net_runs_first_and_its_dummy_input_is_an_input(assay, tmp_path):
    init = op("ConstantFill", "", "x", shape=[1]) + op("Sqr", "w", "w")
    init = op("GivenTensorFill", "", "w", shape=[2], values=[2.0, 3.0]) + init
    (tmp_path / "init.pbtxt").write_text(init)
    (tmp_path / "predict.pbtxt").write_text(op("Mul", "x w", "y"))
    model = [tmp_path / "predict.pbtxt", "--weights", tmp_path / "init.pbtxt"]
    assert "--shape x=" in assay("run", *model, "-o", tmp_path / "out.npz").stderr
    y = results(assay, tmp_path, *model, "--shape", "x=3x2", "--inputs-out", tmp_path / "x.npz")[
        "y"
    ]
    np.testing.assert_array_equal(y, np.load(tmp_path / "x.npz")["x"] * np.float32([4, 9]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (op("Relu", "x", "y", cap=6.0), 'unknown attribute "cap"'),
        (op("Warp", "x", "y"), "#0 (Warp): unknown operator"),
        (op("Dropout", "x", "y"), "it is training"),
        (op("Relu", "x", "y") + 'external_output: "z"', 'nothing writes the output "z"'),
        (
            op("GivenTensorFill", "", "y", shape=[3], values=[1.0]) + op("Relu", "x", "z"),
            "1 values for the shape [3]",
        ),
    ],
)
def test_what_cannot_be_computed_is_named(assay, tmp_path, text, message):
    result = assay("run", *save(tmp_path, text, {"x": M}), "-o", tmp_path / "out.npz")
    assert result.returncode == 2
    assert message in result.stderr


def test_a_backend_gets_no_fill_for_a_blob_that_is_fed(assay, tmp_path):
    init = op("GivenTensorFill", "", "w", shape=[2], values=[2.0, 3.0])
    (tmp_path / "init.pbtxt").write_text(init)
    case = save(tmp_path, op("Mul", "x w", "y"), {"x": M, "w": M})
    assay.report("verify", *case, "--weights", tmp_path / "init.pbtxt", "--backend", "reference")


def test_there_is_no_default_backend(assay, tmp_path):
    result = assay("verify", *save(tmp_path, op("Relu", "x", "y"), {"x": M}))
    assert result.returncode == 2
    assert "Caffe2 has no default backend" in result.stderr
