"""The verdict, both ways. `--against` stands in for a compiler that is honest or at fault."""

import shlex
import sys
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import bell, make_model, node, save_case


@pytest.fixture
def judge(assay, tmp_path):
    def run(model, inputs, other=None, *options, status=0):
        against = ["--against", *save_case(tmp_path, other, name="other")] if other else []
        return assay.report(
            "verify", *save_case(tmp_path, model, inputs), *against, *options, status=status
        )

    return run


def notes(report):
    return " ".join(report["notes"])


def layers(weights, inputs, last=None):
    nodes = [
        node("MatMul", ["x", "w"], ["product"], name="dense"),
        node("Relu", ["product"], ["active"]),
        last or node("Softmax", ["active"], ["y"]),
    ]
    return make_model(nodes, inputs, constants={"w": weights})


INPUTS = {"x": bell(8, 96)}
WEIGHTS = bell(96, 40, seed=1) / 10


def test_the_readme_examples(assay, testdata):
    model = testdata / "classifier.onnx"
    assert assay("verify", model).stdout.startswith("AGREES")
    assay.report("verify", model, "--against", testdata / "classifier_folded_correctly.onnx")
    report = assay.report(
        "verify", model, "--against", testdata / "classifier_folded.onnx", status=1
    )
    assert report["first_wrong"]["node"] == "depthwise/norm"
    assert report["first_wrong"]["tensors"] == ["depthwise/conv_out", "depthwise/norm_out"]
    assert len(report["wrong"]) == 1
    assert report["diagnosis"]["cause"]["text"] == "as if epsilon were 0"
    assert "--precision" not in notes(report)


def test_a_small_gain_is_caught_and_the_resolution_holds(judge):
    model = layers(WEIGHTS, INPUTS)
    resolution = judge(model, INPUTS)["resolution"]
    assert resolution < 2e-5
    faulty = layers(WEIGHTS * np.float32(1 + 2 * resolution), INPUTS)
    first = judge(model, INPUTS, faulty, status=1)["first_wrong"]
    assert (first["index"], first["node"], first["op"]) == (0, "dense", "MatMul")


def test_outputs_alone_catch_a_fault_but_blame_no_node(judge):
    model = layers(WEIGHTS, INPUTS)
    judge(model, INPUTS, None, "--outputs-only")
    faulty = layers(WEIGHTS.astype(np.float16).astype(np.float32), INPUTS)
    assert judge(model, INPUTS, faulty, "--outputs-only", status=1)["first_wrong"] is None


def test_a_fault_that_a_relu_hides_from_the_outputs_is_still_wrong(judge):
    inputs = {"x": np.abs(INPUTS["x"])}
    weights = WEIGHTS.copy()
    weights[:, 3] = -1
    faulty = weights.copy()
    faulty[:, 3] = -2
    report = judge(layers(weights, inputs), inputs, layers(faulty, inputs), status=1)
    assert report["outputs"][0]["verdict"] == "agrees"
    assert report["first_wrong"]["tensors"] == ["product"]


def test_every_faulty_node_is_listed(judge):
    faulty = layers(WEIGHTS * 2, INPUTS, node("Softmax", ["active"], ["y"], axis=0))
    report = judge(layers(WEIGHTS, INPUTS), INPUTS, faulty, status=1)
    assert [entry["node"] for entry in report["wrong"]] == ["dense", "#2"]


@pytest.mark.parametrize(
    ("last", "words"),
    [
        (node("Transpose", ["active"], ["y"]), "f32[40,8], not f32[8,40]"),
        (node("Cast", ["active"], ["y"], to=TensorProto.DOUBLE), "f64[8,40], not f32[8,40]"),
    ],
)
def test_another_shape_or_type_is_wrong(judge, last, words):
    report = judge(layers(WEIGHTS, INPUTS), INPUTS, layers(WEIGHTS, INPUTS, last), status=1)
    assert words in report["outputs"][0]["mismatch"]
    assert report["first_wrong"]["index"] == 2


def test_a_missing_output_is_wrong(judge):
    nodes = [node("Relu", ["x"], ["a"]), node("Neg", ["x"], ["b"])]
    report = judge(
        make_model(nodes, INPUTS, ["a", "b"]), INPUTS, make_model(nodes[:1], INPUTS), status=1
    )
    assert [output["verdict"] for output in report["outputs"]] == ["agrees", "wrong"]


def test_nan_against_a_number_is_wrong_and_all_nan_is_inconclusive(judge):
    inputs = {"x": -1 - np.abs(bell(50))}
    root = make_model([node("Sqrt", ["x"], ["y"])], inputs)
    assert judge(root, inputs, status=4)["verdict"] == "inconclusive"
    judge(root, inputs, make_model([node("Abs", ["x"], ["y"])], inputs), status=1)
    judge(make_model([node("Abs", ["x"], ["y"])], inputs), inputs, root, status=1)


def test_an_envelope_as_wide_as_the_signal_is_inconclusive_without_taps(judge):
    inputs = {"x": bell(200) + 3}
    nodes = [node("Mul", ["x", "big"], ["angle"]), node("Sin", ["angle"], ["y"])]
    model = make_model(nodes, inputs, constants={"big": np.float32(1.1e8)})
    judge(model, inputs, None, "--outputs-only", status=4)


def test_a_consumer_may_compute_from_further_upstream(judge):
    inputs = {"x": bell(500) + 20}
    product = node("Mul", ["x", "k"], ["t"])

    def fused(k):
        wide = [
            node("Cast", ["x"], ["x64"], to=TensorProto.DOUBLE),
            node("Mul", ["x64", "k64"], ["t64"]),
            node("Exp", ["t64"], ["y64"]),
            node("Cast", ["y64"], ["y"], to=TensorProto.FLOAT),
        ]
        constants = {"k": np.float32(3.3), "k64": np.float64(np.float32(k))}
        return make_model([product, *wide], inputs, constants=constants)

    model = make_model(
        [product, node("Exp", ["t"], ["y"])], inputs, constants={"k": np.float32(3.3)}
    )
    assert "further upstream" in notes(judge(model, inputs, fused(3.3)))
    assert judge(model, inputs, fused(3.30002), status=1)["first_wrong"]["op"] == "Exp"


def test_a_noisy_region_upstream_clears_no_fault(judge):
    inputs = {"x": bell(300)}
    noisy = [node("Add", ["x", "big"], ["up"]), node("Sub", ["up", "big"], ["down"])]
    constants = {"big": np.float32(3e7)}
    model, faulty = (
        make_model([*noisy, node(op, ["down"], ["y"])], inputs, constants=constants)
        for op in ("Tanh", "Atan")
    )
    assert judge(model, inputs, faulty, status=1)["first_wrong"]["op"] == "Tanh"


def test_a_tap_that_its_consumer_contradicts_is_ignored(judge):
    """An optimizer gave the first node's name to the result of the second."""
    nodes = [node("Abs", ["x"], ["a"]), node("Sqrt", ["a"], ["b"]), node("Neg", ["b"], ["y"])]
    renamed = [node("Abs", ["x"], ["t"]), node("Sqrt", ["t"], ["a"]), node("Neg", ["a"], ["y"])]
    report = judge(make_model(nodes, INPUTS), INPUTS, make_model(renamed, INPUTS))
    assert "not what its consumers saw" in notes(report)


@pytest.mark.parametrize("options", [[], ["--outputs-only"]])
def test_equal_terms_drift_honestly_but_may_not_be_dropped(judge, options):
    inputs = {"x": np.full((4, 20000), 0.1, np.float32)}

    def sequential_sum(end):
        nodes = [
            node("CumSum", ["x", "one"], ["partial"]),
            node("Gather", ["partial", "end"], ["y"], axis=1),
        ]
        return make_model(nodes, inputs, constants={"one": np.int64(1), "end": np.array([end])})

    ones = {"w": np.ones((20000, 1), np.float32)}
    model = make_model([node("MatMul", ["x", "w"], ["y"])], inputs, constants=ones)
    judge(model, inputs, sequential_sum(-1), *options)
    judge(model, inputs, sequential_sum(-100), *options, status=1)


def winograd(weights, inputs):
    """F(4x4, 3x3) on the points 0, 1, -1, 2, -2 and infinity, as three convolutions."""
    powers = np.vander([0.0, 1, -1, 2, -2], 6, increasing=True)

    def evaluation(terms):
        return np.vstack([powers[:, :terms], np.eye(terms)[-1]])

    data, filters, results = np.linalg.inv(evaluation(6)).T, evaluation(3), evaluation(4)
    outputs, channels = weights.shape[:2]
    constants = {
        "b": np.einsum("ik,jl,cd->ijcdkl", data, data, np.eye(channels)).reshape(
            -1, channels, 6, 6
        ),
        "g": np.einsum("ik,jl,ockl->ijoc", filters, filters, weights).reshape(-1, channels, 1, 1),
        "a": np.einsum("ik,jl,cd->ijcdkl", results, results, np.eye(outputs)).reshape(
            -1, outputs, 4, 4
        ),
    }
    nodes = [
        node("Conv", ["x", "b"], ["tiles"], strides=[4, 4]),
        node("Conv", ["tiles", "g"], ["products"], group=36),
        node("ConvTranspose", ["products", "a"], ["y"], strides=[4, 4]),
    ]
    return make_model(
        nodes, inputs, constants={k: v.astype(np.float32) for k, v in constants.items()}
    )


def test_winograd_agrees_with_a_note_but_not_with_float16_weights(judge):
    inputs = {"x": np.maximum(bell(1, 8, 34, 34), 0) ** 3}
    weights = bell(8, 8, 3, 3, seed=2)
    model = make_model([node("Conv", ["x", "w"], ["y"])], inputs, constants={"w": weights})
    assert "fast convolution" in notes(judge(model, inputs, winograd(weights, inputs)))
    judge(model, inputs, winograd(weights, inputs), "--outputs-only")
    for options in ([], ["--outputs-only"]):
        judge(model, inputs, winograd(weights.astype(np.float16), inputs), *options, status=1)


def test_either_side_of_a_step_is_legal_and_is_named(judge):
    inputs = {"x": np.arange(1, 400, dtype=np.float32) * 41}
    tail = [node("Floor", ["q"], ["whole"], name="floor"), node("Neg", ["whole"], ["y"])]
    model = make_model(
        [node("Div", ["x", "k"], ["q"]), *tail], inputs, constants={"k": np.float32(41)}
    )
    by_reciprocal = [node("Mul", ["x", "k"], ["q"]), *tail]
    other = make_model(by_reciprocal, inputs, constants={"k": np.float32(1 / 41)})
    report = judge(model, inputs, other)
    assert report["outputs"][0]["max_abs_error"] == 1
    assert "amplified at node #1 floor" in notes(report)
    judge(model, inputs, other, "--outputs-only")


def test_an_exact_tie_has_one_answer(judge):
    inputs = {"x": np.arange(-50, 50, dtype=np.float32)}
    halve = node("Mul", ["x", "half"], ["h"])
    half_up = [node("Add", ["h", "half"], ["raised"]), node("Floor", ["raised"], ["y"])]
    model, other = (
        make_model([halve, *tail], inputs, constants={"half": np.float32(0.5)})
        for tail in ([node("Round", ["h"], ["y"])], half_up)
    )
    assert judge(model, inputs, other, status=1)["first_wrong"]["op"] == "Round"


@pytest.mark.parametrize(("x", "status"), [(1.5 + 2**-19, 0), (1.5, 1), (1.501, 1)])
def test_a_zero_point_may_be_added_before_rounding_except_at_a_tie(judge, x, status):
    """In float32 the first sum is 130.5, which goes to the even 130."""
    inputs = {"x": np.float32([x, 3, -7])}
    constants = {"one": np.float32(1), "zero": np.uint8(129)}
    model = make_model(
        [node("QuantizeLinear", ["x", "one", "zero"], ["y"])], inputs, None, constants
    )
    nodes = [
        node("Add", ["x", "offset"], ["sum"]),
        node("Round", ["sum"], ["whole"]),
        node("Cast", ["whole"], ["y"], to=TensorProto.UINT8),
    ]
    offset = np.float32(129 if x < 1.501 else 128.998)
    judge(model, inputs, make_model(nodes, inputs, None, {"offset": offset}), status=status)


@pytest.mark.parametrize(("zero", "status"), [(131, 0), (131.001, 1)])
def test_a_zero_point_may_be_scaled_apart(judge, zero, status):
    inputs = {"q": np.arange(256, dtype=np.uint8)}
    scale = np.float32(0.0371)
    nodes = [node("DequantizeLinear", ["q", "scale", "zero"], ["y"])]
    model = make_model(nodes, inputs, None, {"scale": scale, "zero": np.uint8(131)})
    nodes = [
        node("Cast", ["q"], ["real"], to=TensorProto.FLOAT),
        node("Mul", ["real", "scale"], ["scaled"]),
        node("Sub", ["scaled", "offset"], ["y"]),
    ]
    offset = np.nextafter(np.float32(zero) * scale, np.float32(9))
    other = make_model(nodes, inputs, None, {"scale": scale, "offset": offset})
    judge(model, inputs, other, status=status)


@pytest.mark.parametrize(("when", "status"), [("tapped", 0), ("always", 1)])
def test_a_fault_that_needs_a_quantized_tap_is_not_the_models(judge, when, status):
    nodes = [
        node("QuantizeLinear", ["x", "scale"], ["q"]),
        node("DequantizeLinear", ["q", "scale"], ["real"]),
        node("MatMul", ["real", "w"], ["y"]),
    ]
    model = make_model(nodes, INPUTS, constants={"scale": np.float32(0.03), "w": WEIGHTS})
    runner = Path(__file__).parents[1] / "support" / "upset_runner.py"
    backend = "exec:" + shlex.join([sys.executable, str(runner), when])
    report = judge(model, INPUTS, None, "--backend", backend, status=status)
    assert ("wrong only when" in notes(report)) == (when == "tapped")


@pytest.mark.parametrize(("when", "status"), [("tapped", 3), ("always", 1)])
def test_a_failure_under_taps_does_not_hide_wrong_outputs(judge, when, status):
    nodes = [node("Relu", ["x"], ["real"]), node("MatMul", ["real", "w"], ["y"])]
    model = make_model(nodes, INPUTS, constants={"w": WEIGHTS})
    runner = Path(__file__).parents[1] / "support" / "upset_runner.py"
    backend = "exec:" + shlex.join([sys.executable, str(runner), when, "untappable"])
    report = judge(model, INPUTS, None, "--backend", backend, status=status)
    assert "too many outputs" in (notes(report) if status == 1 else report["error"])


def test_undefined_elements_are_left_out_and_the_rest_is_judged(judge):
    inputs = {"x": np.float32([1e10, -1e10, np.nan, 5.5, -3.5])}
    cast = node("Cast", ["c"], ["y"], to=TensorProto.INT8)
    model = make_model(
        [node("Identity", ["x"], ["c0"]), node("Cast", ["c0"], ["y"], to=TensorProto.INT8)], inputs
    )
    limits = {"low": np.float32(-100), "high": np.float32(100)}
    saturating = make_model(
        [node("Clip", ["x", "low", "high"], ["c"]), cast], inputs, constants=limits
    )
    assert "undefined" in notes(judge(model, inputs, saturating))
    judge(model, inputs, saturating, "--outputs-only")
    judge(model, inputs, make_model([node("Round", ["x"], ["c"]), cast], inputs), status=1)


@pytest.mark.parametrize(("dtype", "gain"), [(np.float16, 1.02), (np.float64, 1 + 1e-12)])
def test_other_float_types_are_judged_at_their_own_precision(judge, dtype, gain):
    inputs = {"x": INPUTS["x"].astype(dtype)}
    model = layers(WEIGHTS.astype(dtype), inputs)
    judge(model, inputs)
    faulty = layers((WEIGHTS.astype(np.float64) * gain).astype(dtype), inputs)
    assert judge(model, inputs, faulty, status=1)["first_wrong"]["node"] == "dense"


def test_float16_may_be_computed_wider_than_declared(judge):
    """x·x overflows float16, and onnxruntime never stores it."""
    inputs = {"x": np.float16([300, 400, 2, 3])}
    model = make_model(
        [node("Mul", ["x", "x"], ["square"]), node("Div", ["square", "x"], ["y"])], inputs
    )
    judge(model, inputs)


def test_a_bfloat16_model_is_judged_at_its_own_precision(judge):
    inputs = {"x": INPUTS["x"]}
    narrow = node("Cast", ["x"], ["x16"], to=TensorProto.BFLOAT16)
    weights = WEIGHTS.astype(ml_dtypes.bfloat16)
    product = node("MatMul", ["x16", "w"], ["p"])
    widen = node("Cast", ["p"], ["y"], to=TensorProto.FLOAT)
    model = make_model([narrow, product, widen], inputs, constants={"w": weights})

    def in_float32(gain):
        nodes = [
            narrow,
            node("Cast", ["x16"], ["x32"], to=TensorProto.FLOAT),
            node("MatMul", ["x32", "w32"], ["p32"]),
            node("Cast", ["p32"], ["p"], to=TensorProto.BFLOAT16),
            widen,
        ]
        return make_model(
            nodes, inputs, constants={"w32": weights.astype(np.float32) * np.float32(gain)}
        )

    judge(model, inputs, in_float32(1))
    assert judge(model, inputs, in_float32(1.1), status=1)["first_wrong"]["op"] == "MatMul"


def test_an_opaque_operator_is_taken_on_trust_and_the_rest_is_judged(judge):
    def model(weights):
        nodes = [
            node("MatMul", ["x", "w"], ["square"], name="dense"),
            node("Inverse", ["square"], ["inverse"], domain="com.microsoft"),
            node("Tanh", ["inverse"], ["y"]),
        ]
        return make_model(nodes, INPUTS, constants={"w": weights[:, :8]})

    assert "(com.microsoft.Inverse): not checked" in notes(judge(model(WEIGHTS), INPUTS))
    assert (
        judge(model(WEIGHTS), INPUTS, model(WEIGHTS * 1.001), status=1)["first_wrong"]["node"]
        == "dense"
    )


def test_a_random_draw_is_taken_from_the_backend(judge):
    def model(op):
        return make_model(
            [node("RandomNormalLike", ["x"], ["draw"]), node(op, ["x", "draw"], ["y"])], INPUTS
        )

    assert "random" in notes(judge(model("Add"), INPUTS))
    assert judge(model("Add"), INPUTS, model("Sub"), status=1)["first_wrong"]["op"] == "Add"


def test_a_fixed_tolerance_replaces_the_noise_rules(judge):
    model, faulty = layers(WEIGHTS, INPUTS), layers(WEIGHTS * 1.001, INPUTS)
    judge(model, INPUTS, faulty, "--atol", 1e-2)
    assert (
        judge(model, INPUTS, faulty, "--atol", 1e-6, "--rtol", 1e-5, status=1)["first_wrong"][
            "index"
        ]
        == 0
    )


def test_a_fault_at_a_later_step_names_that_step(judge):
    inputs = {"state": np.float32([1, 2])}
    grow = node("Add", ["state", "state"], ["next"])
    clipped = [node("Add", ["state", "state"], ["sum"]), node("Min", ["sum", "limit"], ["next"])]
    model = make_model([grow], inputs)
    other = make_model(clipped, inputs, constants={"limit": np.float32(10)})
    judge(model, inputs, other, "--steps", 2, "--carry", "next=state")
    report = judge(model, inputs, other, "--steps", 4, "--carry", "next=state", status=1)
    assert report["first_wrong"]["step"] == 2


def test_the_kept_file_holds_all_three_roles_and_replays(assay, testdata, tmp_path):
    args = [testdata / "classifier.onnx", "--against", testdata / "classifier_folded.onnx"]
    first = assay.report("verify", *args, "--samples", 2, "-o", tmp_path / "kept.h5", status=1)
    paths = []
    with h5py.File(tmp_path / "kept.h5") as file:
        file.visit(paths.append)
    assert all(any(role in path for path in paths) for role in ("inputs", "reference", "backend"))
    again = assay.report("verify", *args, "--inputs", tmp_path / "kept.h5", status=1)
    assert (again["cases"], again["outputs"]) == (2, first["outputs"])
