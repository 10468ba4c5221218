"""How verify judges quantized models: any honest rounding passes, and a small fault does not."""

import numpy as np
import pytest
from lite_models import Tensor, const, one_node, options, result, run_reference, save_case
from lite_quantized import CASES, I8, I16, U8, seeded_model
from zeroed_biases import draw_faults


def resnet(shared):
    folder = shared / "corpus" / "tflite" / "resnet8_int8"
    return [folder / "model.tflite", "--inputs", folder / "inputs.npz"]


@pytest.mark.parametrize("kernels", ["xnnpack", "builtin"])
@pytest.mark.parametrize("dtype", [U8, I8, I16, np.float32])
def test_other_kernels_are_honest(assay, tmp_path, dtype, kernels):
    names = [name for name, (_, dtypes) in CASES.items() if dtype in dtypes]
    case = save_case(tmp_path, *seeded_model(names, dtype, 4))
    done = assay("verify", *case, "--backend", f"litert:kernels={kernels}")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [
        ("reference", [2, -1, 1, 3]),  # 1.25 is rounded to 1.5 first, and -1.25 to -1
        ("double", [2, -1, 1, 3]),
        ("single", [1, -1, 1, 3]),
        ("xnnpack", [1, -1, 0, 2]),  # ties go to even
    ],
)
def test_profiles_round_a_quarter_of_each_sum(assay, tmp_path, rounding, expected):
    x = Tensor(np.array([5, -5, 2, 10], I8).reshape(1, 1, 4, 1), 1.0)
    operands = x, const(np.ones((1, 1, 1, 1), I8), 1.0), const([0], 1.0)
    table = options("Conv2D", strideW=1, strideH=1)
    case = one_node("CONV_2D", *operands, results=result(I8, 4.0), options=table)
    (y,) = run_reference(assay, tmp_path, *case, "--rounding", rounding).values()
    assert y.ravel().tolist() == expected


@pytest.mark.parametrize("kernels", ["reference", "xnnpack"])
@pytest.mark.parametrize("mode", [[], ["--outputs-only"]])
def test_names_the_profile_that_matches(assay, shared, kernels, mode):
    report = assay.report(
        "verify", *resnet(shared), "--backend", f"litert:kernels={kernels}", *mode
    )
    assert kernels in report["roundings"]
    assert report["worst_node_steps"] < 0.51


def test_a_demanded_profile_is_held_to_the_bit(assay, shared):
    assay.report("verify", *resnet(shared), "--rounding", "xnnpack")
    report = assay.report("verify", *resnet(shared), "--rounding", "reference", status=1)
    assert report["first_wrong"]["max_error_steps"] == 1


def test_outputs_alone_prove_nothing_without_a_profile(assay, shared):
    """Some of the generated cases saturate, and so match every profile."""
    model, *given = resnet(shared)
    how = ("--backend", "litert:kernels=builtin", "--outputs-only")
    for inputs in (given, ("--samples", 25, "--seed", 10)):
        assert assay.report("verify", model, *inputs, *how, status=4)["roundings"] == []


def test_a_zeroed_bias_element_is_blamed(assay, shared, tmp_path):
    case = resnet(shared)
    faulty = tmp_path / "faulty.tflite"
    for fault in draw_faults(case[0].read_bytes(), 4, seed=0):
        faulty.write_bytes(fault.model)
        report = assay.report("verify", *case, "--against", faulty, status=1)
        assert [wrong["index"] for wrong in report["wrong"]] == [fault.node]


def dense_layer(x, scale, dtype, zeroed=0):
    weights = np.random.default_rng(0).integers(-127, 128, (8, 32)).astype(I8)
    weights[:, :zeroed] = 0
    y = result() if dtype == np.float32 else result(dtype, scale)
    table = options("FullyConnected")
    return one_node("FULLY_CONNECTED", x, const(weights, 0.01), None, results=y, options=table)


@pytest.mark.parametrize("mode", [[], ["--outputs-only"]])
@pytest.mark.parametrize("dtype", [I8, np.float32])
def test_a_dropped_term_is_wrong(assay, tmp_path, dtype, mode):
    values = np.random.default_rng(1).integers(-128, 128, (16, 32)).astype(dtype)
    x = Tensor(values, None if dtype == np.float32 else 1.0)
    case = save_case(tmp_path, *dense_layer(x, 8.0, dtype))
    other = save_case(tmp_path, *dense_layer(x, 8.0, dtype, zeroed=1), name="other")[0]
    assay.report("verify", *case, "--against", other, *mode, status=1)
