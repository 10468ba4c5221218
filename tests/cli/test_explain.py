"""`assay explain`, and the pattern and cause in `verify`. `--against` plays the faulty compiler."""

import json

import lite_models as lite
import numpy as np
import pytest
from guides import run_guide
from onnx import TensorProto
from onnx_models import bell, make_model, node, save_case

F32 = np.float32


@pytest.fixture
def explain(assay, tmp_path):
    """Each side is a list of nodes, or that and its constants."""

    def run(inputs, ours, theirs=None, *options, status=1, command="explain", backend="reference"):
        def model(side):
            nodes, constants = side if isinstance(side, tuple) else (side, {})
            return make_model(nodes, inputs, constants=constants)

        case = save_case(tmp_path, model(ours), inputs)
        if theirs:
            case += ["--against", *save_case(tmp_path, model(theirs), name="other")]
        return assay.report(command, *case, "--backend", backend, *options, status=status)

    return run


def one(op, *constants, **attributes):
    names = [f"c{i}" if c is not None else "" for i, c in enumerate(constants)]
    values = {name: c for name, c in zip(names, constants, strict=True) if name}
    return [node(op, ["x", *names], ["y"], **attributes)], values


def then(side, op, *constants, **attributes):
    """Spoils the result of `side` with one more node."""
    (first,), values = side
    inner = type(first)()
    inner.CopyFrom(first)
    inner.output[0] = "inner"
    more = {f"d{i}": c for i, c in enumerate(constants)}
    return [inner, node(op, ["inner", *more], ["y"], **attributes)], values | more


def edited(array, where, factor=0):
    array = array.copy()
    array[where] *= factor
    return array


def lines(report):
    return [step["text"] for step in report["element"]["steps"]]


IMAGE, ROWS = bell(1, 6, 12, 11), bell(16, 43)
FILTER, BIAS, MATRIX = bell(8, 6, 3, 3, seed=1), bell(8, seed=2), bell(43, 19, seed=3)
SQUARE, GAIN = bell(43, 43, seed=4), bell(43, seed=5)
SAME = {"pads": [1] * 4}
CONV, DENSE = one("Conv", FILTER, BIAS, **SAME), one("MatMul", MATRIX)
POOL = {"kernel_shape": [3, 3], **SAME}
SIZES, PADS = np.array([1, 6, 17, 20]), np.array([0, 0, 1, 2, 0, 0, 2, 1])

# The input, the model, the faulty model, the kind of cause, and words of the cause or the pattern.
FAULTS = {
    "one bias": (IMAGE, CONV, one("Conv", FILTER, edited(BIAS, 5), **SAME), "dropped_bias",
                 ["c1[5] were 0", "all in channel 5"]),
    "all biases": (IMAGE, CONV, one("Conv", FILTER, **SAME), "dropped_bias", ['"c1" were 0']),
    "bias twice": (IMAGE, CONV, one("Conv", FILTER, 2 * BIAS, **SAME), "repeated_term", []),
    "one weight": (IMAGE, CONV, one("Conv", edited(FILTER, (2, 4, 0, 1)), BIAS, **SAME),
                   "dropped_term", ["c0[2,4,0,1]"]),
    "an input channel": (IMAGE, CONV, one("Conv", edited(FILTER, np.s_[:, 5]), BIAS, **SAME),
                         "dropped_term", ["index 5 of axis 1"]),
    "the tail of a sum": (ROWS, DENSE, one("MatMul", edited(MATRIX, np.s_[40:])), "dropped_term",
                          ["indices 40 to 42"]),
    "the tail of a row": (ROWS, DENSE, then(DENSE, "Mul", (np.arange(19) < 16).astype(F32)),
                          "unwritten", ["last 3 columns (the tail after vectors of 4)"]),
    "flipped": (IMAGE, CONV, one("Conv", FILTER[:, :, ::-1, ::-1], BIAS, **SAME), "flipped", []),
    "transposed": (ROWS, one("MatMul", SQUARE), one("MatMul", SQUARE.T), "transposed", []),
    "other strides": (ROWS, DENSE, one("MatMul", MATRIX.reshape(19, 43).T), "transposed", []),
    "half weights": (ROWS, DENSE, one("MatMul", MATRIX.astype(np.float16).astype(F32)),
                     "precision", ['"c0" were rounded to float16']),
    "half arithmetic": (ROWS, DENSE, ([node("Cast", ["x"], ["h"], to=TensorProto.FLOAT16),
                                       node("MatMul", ["h", "w"], ["p"]),
                                       node("Cast", ["p"], ["y"], to=TensorProto.FLOAT)],
                                      {"w": MATRIX.astype(np.float16)}), "precision", ["result"]),
    "gain": (ROWS, DENSE, then(DENSE, "Mul", F32(1.003)), "gain", ["by 1.003"]),
    "offset": (ROWS, DENSE, then(DENSE, "Add", F32(0.25)), "offset", ["0.25 were added"]),
    "clamp": (ROWS, DENSE, then(DENSE, "Min", F32(6)), "saturation", ["at most 6"]),
    "stray relu": (ROWS, DENSE, then(DENSE, "Relu"), "saturation", ["at least 0"]),
    "window": (IMAGE, CONV, one("Conv", FILTER, BIAS, pads=[0, 1, 2, 1]), "shifted_index",
               ["later on axis 2"]),
    "divisor": (IMAGE, one("AveragePool", **POOL), one("AveragePool", count_include_pad=1, **POOL),
                "padding", ["all on the border"]),
    "pad mode": (IMAGE, one("Pad", PADS, mode="reflect"), one("Pad", PADS, mode="edge"), "padding",
                 ["repeated the edge"]),
    "coordinates": (IMAGE, one("Resize", None, None, SIZES, mode="linear"),
                    one("Resize", None, None, SIZES, mode="linear",
                        coordinate_transformation_mode="align_corners"),
                    "coordinates", ["align"]),
    "axis": (ROWS, one("Softmax"), one("Softmax", axis=0), "axis", []),
    "epsilon": (ROWS, one("LayerNormalization", GAIN),
                one("LayerNormalization", GAIN, epsilon=2e-3), "epsilon", ["were 0.002"]),
    "swapped": (ROWS, one("Sub", GAIN), ([node("Sub", ["c0", "x"], ["y"])], {"c0": GAIN}),
                "swapped_operands", []),
    "gelu": (ROWS, one("Gelu"), one("Gelu", approximate="tanh"), "function", ["gelu_tanh"]),
    "slope": (ROWS, one("LeakyRelu", alpha=0.1), one("LeakyRelu", alpha=0.2), "constant",
              ["were 0.2", "all where x is at most"]),
    "exclusive": (ROWS, one("CumSum", np.array(1)), one("CumSum", np.array(1), reverse=1),
                  "attribute", ["reverse"]),
    "cast": (ROWS * 9, one("Cast", to=TensorProto.INT32),
             then(one("Floor"), "Cast", to=TensorProto.INT32), "rounding", ["down"]),
    "quantize": (ROWS, one("QuantizeLinear", F32(0.125), np.int8(3)),
                 then(one("Sub", F32(0.0625)), "QuantizeLinear", F32(0.125), np.int8(3)),
                 "rounding", ["rounded down"]),
}  # fmt: skip


@pytest.mark.parametrize("name", FAULTS)
def test_names_the_cause(explain, name):
    x, ours, theirs, kind, words = FAULTS[name]
    found = explain({"x": x}, ours, theirs)["diagnosis"]
    assert found["cause"] and found["cause"]["kind"] == kind, found
    for word in words:
        assert word in found["cause"]["text"] + found["pattern"], found


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("count", [1, 3, 300])
def test_names_no_cause_for_noise(explain, seed, count):
    rng = np.random.default_rng(seed)
    noise = np.zeros((16, 19), F32)
    noise.flat[rng.choice(noise.size, count, replace=False)] = rng.normal(0, 0.1, count)
    found = explain({"x": ROWS}, DENSE, then(DENSE, "Add", noise))["diagnosis"]
    assert found["wrong_elements"] > 0
    assert found["cause"] is None


def test_two_faults_at_once_have_no_cause(explain):
    theirs = one("Conv", edited(FILTER, (2, 4, 0, 1)), edited(BIAS, 5), **SAME)
    found = explain({"x": IMAGE}, CONV, theirs)["diagnosis"]
    assert (found["cause"], found["pattern"]) == (None, "all in channels 2,5")


@pytest.mark.parametrize("mode", [[], ["--outputs-only"]])
def test_verify_gives_the_pattern_and_the_cause(explain, mode):
    x, ours, theirs, *_ = FAULTS["one bias"]
    report = explain({"x": x}, ours, theirs, *mode, command="verify", backend="onnxruntime")
    assert report["diagnosis"]["pattern"] == "all in channel 5"
    assert report["diagnosis"]["cause"]["text"] == "as if c1[5] were 0"


def test_finds_the_first_nan(explain):
    poison = np.zeros_like(ROWS)
    poison[3, 7] = poison[9, 2] = np.nan
    found = explain({"x": ROWS}, one("Relu"), then(one("Relu"), "Add", poison))["diagnosis"]
    assert "2 are NaN, the first at [3,7]" in found["pattern"]


def test_shows_a_sum_that_is_right(explain):
    inputs = {"x": np.array([[1, 2, 3]], F32)}
    gemm = one("Gemm", np.array([[4, 0], [-5, 1], [6, 0]], F32), np.array([0.5, 7], F32))
    report = explain(inputs, gemm, None, "--at", "y[0,0]", "--terms", 2, status=0)
    (step,) = report["element"]["steps"]
    assert step["text"] == "3 products 12 + c1[0] 0.5 = 12.5"
    assert step["details"] == ["x[0,2] 3 * c0[2,0] 6 = 18", "x[0,1] 2 * c0[1,0] -5 = -10",
                               "and 1 more"]  # fmt: skip
    assert (report["element"]["true"], report["element"]["got"]) == (12.5, 12.5)
    assert report["diagnosis"] is None


@pytest.mark.parametrize(
    ("side", "at", "expected"),
    [
        (one("Transpose", perm=[0, 1, 3, 2]), "[0,0,2,1]", "picks x[0,0,1,2] 6 = 6"),
        (one("AveragePool", **POOL), "[0,0,0,0]", "sum of 4 elements / 4 = 2.5"),
        (one("ReduceMax", np.array([3])), "[0,0,-1,0]", "max of 4 elements = 7"),
        (one("LayerNormalization", np.ones(4, F32)), "[0,0,1,0]", "mean 5.5) / sqrt(variance 1.25"),
        (one("Softmax"), "0,0,0,3", "- max 3) / 1.553002"),
        (one("Resize", None, None, np.array([1, 1, 2, 8]), mode="linear"), "[0,0,0,2]",
         "coordinate 0.75: cell 0 * 0.25 + cell 1 * 0.75"),
    ],
)  # fmt: skip
def test_shows_each_kind_of_step(explain, side, at, expected):
    inputs = {"x": np.arange(8, dtype=F32).reshape(1, 1, 2, 4)}
    assert expected in json.dumps(explain(inputs, side, None, "--at", at, status=0)["element"])


def test_a_node_is_judged_on_the_backends_own_operands(explain):
    def side(gain):
        nodes = [node("Mul", ["x", "gain"], ["scaled"]), node("Neg", ["scaled"], ["y"], name="n")]
        return nodes, {"gain": F32(gain)}

    inputs = {"x": np.array([1, 2], F32)}
    for option in (["--node", "n", "--at", "[1]"], ["--node", "#1", "--at", "1"], ["--at", "y[1]"]):
        report = explain(inputs, side(2), side(3), *option, status=0)
        assert lines(report) == ["negate(scaled[1] 6) = -6"]
        assert (report["model_verdict"], report["first_wrong"]["index"]) == ("wrong", 0)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (["--node", "#9"], 'no node is called "#9"'),
        (["--at", "z[0]"], 'no tensor is called "z"'),
        (["--at", "x[0,0]"], "an input or a weight"),
        (["--at", "y[0,43]"], "outside f32[16,43]"),
        (["--at", "y[0,0,0]"], "has 2 axes"),
        (["--at", "y[a]"], "is no index"),
    ],
)
def test_says_what_is_wrong_with_a_request(explain, option, message):
    assert message in explain({"x": ROWS}, one("Relu"), None, *option, status=2)["error"]


def quantized_layer(weights, bias, zero_point=-7, activation=1, scale=2.0, result_zero=-100):
    values = np.random.default_rng(1).integers(-128, 128, (64, 24)).astype(np.int8)
    x = lite.Tensor(values, 0.5, zero_point)
    table = lite.options("FullyConnected", fusedActivationFunction=activation)
    operands = x, lite.const(weights, 0.01), lite.const(bias, 0.005)
    y = lite.result(np.int8, scale, result_zero)
    return lite.one_node("FULLY_CONNECTED", *operands, results=y, options=table)


WEIGHTS = np.random.default_rng(0).integers(-127, 128, (8, 24)).astype(np.int8)
BIASES = np.arange(8, dtype=np.int32) * 300 + 200


@pytest.mark.parametrize(
    ("theirs", "words"),
    [
        ((WEIGHTS, edited(BIASES, 3)), "[3] were 0"),
        ((edited(WEIGHTS, (2, 9)), BIASES), "[2,9] were left out"),
        ((WEIGHTS, BIASES, 0), "zero point were not subtracted"),
        ((WEIGHTS, BIASES, -6), "were -6, not -7"),
        ((WEIGHTS, BIASES, -7, 0), "activation were skipped"),
        ((WEIGHTS, BIASES, -7, 1, 2 / 1.05), "multiplied by 1.05"),
        ((WEIGHTS, BIASES, -7, 1, 2.0, -99), "1 were added"),
    ],
)
def test_explains_quantized_tflite(assay, tmp_path, theirs, words):
    case = lite.save_case(tmp_path, *quantized_layer(WEIGHTS, BIASES))
    other = lite.save_case(tmp_path, quantized_layer(*theirs)[0], name="other")
    report = assay.report("explain", *case, "--against", *other, status=1)
    assert words in report["diagnosis"]["cause"]["text"]
    assert " * 0.0025 + zero point -100" in lines(report)[-1]


@pytest.mark.parametrize("saturates", [True, False])
def test_pairs_of_products_that_saturate(assay, tmp_path, saturates):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 256, (1, 3, 6, 7), np.uint8)
    w = rng.integers(-127, 128, (4, 3, 3, 3), np.int8)
    padded = np.pad(x[0].astype(np.int32), [(0, 0), (1, 1), (1, 1)], constant_values=114)
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    products = np.einsum("chwij,ocij->ohwijc", patches, w.astype(np.int32)).reshape(4, 6, 7, 27)
    pairs = np.add.reduceat(products, np.arange(0, 27, 2), axis=-1)
    # The other fault has the same wrong elements, and other values.
    kept = pairs.clip(-32768, 32767) if saturates else np.where(abs(pairs) > 32768, 7, pairs)
    y = kept.sum(-1) - 114 * w.sum((1, 2, 3))[:, None, None]
    np.savez(tmp_path / "got.npz", y=y[None].astype(np.int32))
    nodes, constants = one("ConvInteger", w, np.uint8(114), pads=[1, 1, 1, 1])
    case = save_case(tmp_path, make_model(nodes, {"x": x}, constants=constants), {"x": x})
    report = assay.report("verify", *case, "--backend", f"recorded:{tmp_path}/got.npz", status=1)
    assert ("each pair of products" in str(report["diagnosis"]["cause"])) == saturates


def test_the_guide_runs(assay, testdata):
    run_guide(assay, "debugging.md", testdata.parent, "## One wrong number")
