"""Verdicts at a lower precision, both ways, on a backend that emulates one."""

import numpy as np
import pytest
from lowered_runner import lowered_backend
from onnx import TensorProto
from onnx_models import bell, make_model, node, save_case

heavy = pytest.mark.heavy


@pytest.fixture
def network(tmp_path):
    inputs = {"x": bell(2, 8, 12, 12)}
    nodes = [
        node("Conv", ["x", "w", "b"], ["features"], name="conv"),
        node("Relu", ["features"], ["active"]),
        node("Mul", ["active", "k"], ["scaled"], name="scale"),
        node("Reshape", ["scaled", "rows"], ["flat"]),
        node("MatMul", ["flat", "v"], ["logits"], name="dense"),
        node("Softmax", ["logits"], ["y"]),
    ]
    constants = {
        "w": bell(16, 8, 3, 3, seed=1) / 8,
        "b": bell(16, seed=2),
        "k": np.float32(0.3),
        "rows": np.int64([32, 100]),
        "v": bell(100, 24, seed=3) / 10,
    }
    return save_case(tmp_path, make_model(nodes, inputs, constants=constants), inputs)


@pytest.mark.parametrize(
    ("precision", "style"),
    [
        ("bf16", "all"),
        ("bf16", "folded"),
        pytest.param("tf32", "factors", marks=heavy),
        pytest.param("bf16", "factors", marks=heavy),
        pytest.param("fp16", "all", marks=heavy),
        pytest.param("fp16", "folded", marks=heavy),
    ],
)
def test_honest_rounding_agrees_at_the_precision_reported(assay, network, precision, style):
    report = assay.report("verify", *network, "--backend", lowered_backend(precision, style))
    assert (report["precision"], report["agrees_at"]) == (precision, None)
    assert report["nodes_checked"] == 6


@pytest.mark.parametrize(
    ("precision", "style", "name", "gain"),
    [
        ("bf16", "all", "dense", 1.002),  # half a roundoff
        pytest.param("bf16", "all", "conv", 1.002, marks=heavy),
        pytest.param("bf16", "all", "scale", 1.04, marks=heavy),
        pytest.param("bf16", "folded", "dense", 1.01, marks=heavy),
        pytest.param("fp16", "all", "dense", 1.0005, marks=heavy),
        pytest.param("tf32", "factors", "dense", 1.0005, marks=heavy),
    ],
)
def test_a_small_gain_still_shows(assay, network, precision, style, name, gain):
    backend = lowered_backend(precision, style, gain=(name, gain))
    report = assay.report("verify", *network, "--backend", backend, status=1)
    assert [each["node"] for each in report["wrong"]] == [name]


@heavy
def test_tf32_allows_no_rounding_outside_products(assay, tmp_path):
    inputs = {"x": bell(100)}
    case = save_case(tmp_path, square(inputs), inputs)
    backend = lowered_backend("fp16", reports="tf32")
    report = assay.report("verify", *case, "--backend", backend, status=1)
    assert report["agrees_at"] == "fp16"


@pytest.mark.parametrize(
    ("precision", "style", "reports", "options"),
    [
        ("bf16", "all", "bf16", ["--precision", "fp32"]),
        ("fp16", "all", "fp32", []),
        pytest.param("bf16", "all", "fp32", ["--outputs-only"], marks=heavy),
        pytest.param("tf32", "factors", "fp32", [], marks=heavy),
        pytest.param("bf16", "folded", "fp16", [], marks=heavy),
    ],
)
def test_a_lower_precision_than_stated_is_wrong_and_named(
    assay, network, precision, style, reports, options
):
    backend = lowered_backend(precision, style, reports)
    result = assay("verify", *network, "--backend", backend, *options, "--json", "-")
    assert result.returncode == 1
    assert f'"agrees_at": "{precision}"' in result.stdout
    assert f"but agrees at {precision}" in result.stderr


@heavy
def test_a_fault_beside_a_lower_precision_names_none(assay, network):
    backend = lowered_backend("bf16", reports="fp32", gain=("dense", 1.1))
    assert assay.report("verify", *network, "--backend", backend, status=1)["agrees_at"] is None


def test_equal_terms_round_alike(assay, tmp_path):
    """Each factor is almost half an ulp from bfloat16, so the errors never average out."""
    almost = np.float32(1 + 2**-8 - 2**-12)
    inputs = {"x": np.full((16, 256), almost)}
    weights = {"w": np.full((256, 16), almost / np.float32(1.37))}
    model = make_model([node("MatMul", ["x", "w"], ["y"])], inputs, constants=weights)
    backend = lowered_backend("bf16", "folded")
    assay.report("verify", *save_case(tmp_path, model, inputs), "--backend", backend)


def through(narrow, wide, inputs):
    nodes = [
        node("Cast", ["x"], ["narrow"], to=narrow),
        node("Mul", ["narrow", "narrow"], ["square"]),
        node("Cast", ["square"], ["y"], to=wide),
    ]
    return make_model(nodes, inputs)


def square(inputs):
    nodes = [node("Mul", ["x", "x"], ["square"]), node("Identity", ["square"], ["y"])]
    return make_model(nodes, inputs)


def test_float64_computed_in_float32_is_named(assay, tmp_path):
    inputs = {"x": bell(100, dtype=np.float64)}
    model = make_model([node("Mul", ["x", "x"], ["y"])], inputs)
    other = save_case(
        tmp_path, through(TensorProto.FLOAT, TensorProto.DOUBLE, inputs), name="other"
    )
    case = save_case(tmp_path, model, inputs)
    assert assay.report("verify", *case, "--against", *other, status=1)["agrees_at"] == "fp32"


def test_a_float16_copy_is_judged_at_the_precision_asked(assay, tmp_path):
    inputs = {"x": bell(100)}
    other = through(TensorProto.FLOAT16, TensorProto.FLOAT, inputs)
    case = [*save_case(tmp_path, square(inputs), inputs), "--against"]
    case += save_case(tmp_path, other, name="other")
    assert assay.report("verify", *case, status=1)["agrees_at"] == "fp16"
    assert assay.report("verify", *case, "--precision", "fp16")["nodes_checked"] == 2


@heavy
@pytest.mark.parametrize(("value", "status"), [(-1e9, 0), (1e5, 1)])
def test_only_a_mask_may_overflow_float16(assay, tmp_path, value, status):
    inputs = {"x": bell(4, 8), "mask": np.float32([0] * 7 + [value])}
    nodes = [node("Add", ["x", "mask"], ["masked"]), node("Softmax", ["masked"], ["y"])]
    case = save_case(tmp_path, make_model(nodes, inputs), inputs)
    assay.report("verify", *case, "--backend", lowered_backend("fp16"), status=status)


@heavy
@pytest.mark.parametrize("style", ["all", "products", "folded"])
@pytest.mark.parametrize("name", ["mnist", "basic_pitch", "gtcrn", "ultraface_slim"])
def test_real_models_raise_no_alarm_in_bfloat16(assay, shared, name, style):
    folder = shared / "corpus" / "onnx" / name
    case = [folder / "model.onnx", "--inputs", folder / "inputs.npz"]
    assay.report("verify", *case, "--backend", lowered_backend("bf16", style))
