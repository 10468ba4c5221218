"""Casts and quantized operators, against onnxruntime and hand calculation."""

import numpy as np
import pytest
from onnx import TensorProto, compose
from onnx_models import assert_same_as_onnxruntime, bell, make_model, node, run_reference, save_case

F, U8, I8 = np.float32, np.uint8, np.int8


def whole(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max + 1, shape).astype(dtype)


def scales(*shape):
    return (0.01 + np.abs(bell(*shape, seed=5)) / 50).astype(F)


def quantized(*shape, dtype=U8, scale=0.03, zero=7, seed=0):
    return [whole(dtype, *shape, seed=seed), F(scale), dtype(zero)]


def one_node(op, operands, outputs=1, version=21, **attributes):
    """The first operand is the model's input and the rest are constants; None is left out."""
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(operands)]
    values = {name: np.asarray(x) for name, x in zip(names, operands, strict=True) if name}
    inputs = {"x0": values.pop("x0")}
    domain, _, op = op.rpartition(".")
    made = node(op, names, [f"y{i}" for i in range(outputs)], domain=domain, **attributes)
    return make_model([made], inputs, constants=values, opset=version), inputs


def contrib(op, operands, **attributes):
    return one_node(f"com.microsoft.{op}", operands, **attributes)


def n_bits(bits, depth, zero_points=None, rest=(), dtype=F, rows=(2, 5), **attributes):
    blocks = -(-depth // 32)
    zero_points = {
        None: None,
        "packed": whole(U8, 24, -(-blocks * bits // 8), seed=2),
        "real": 4 * np.abs(bell(24, blocks)),
    }[zero_points]
    weights = [whole(U8, 24, blocks, 4 * bits), scales(24, blocks).astype(dtype), zero_points]
    operands = [bell(*rows, depth, dtype=dtype), *weights, *rest]
    return contrib("MatMulNBits", operands, K=depth, N=24, bits=bits, block_size=32, **attributes)


def block_gather(bits, zero_points):
    zero_points = whole(U8, 9, -(-3 * bits // 8), seed=3) if zero_points else None
    operands = [whole(U8, 9, 6 * bits), np.array([[8, -2], [0, 3]]), scales(9, 3), zero_points]
    return contrib("GatherBlockQuantized", operands, bits=bits, block_size=16)


X = 3 * bell(4, 6, 50)
OUT = [F(0.021), U8(101)]
HALVES = [F(0.5), U8(101)]  # with an odd zero point, ties show when it is added
# Seven bits, since processors without VNNI saturate sums of u8·i8 pairs.
FILTER = [whole(I8, 6, 2, 3, 3) // 2, scales(6), np.zeros(6, I8)]
MATRIX = whole(I8, 40, 9) // 2
CONV = [*FILTER, F(0.2), U8(90), np.arange(6, dtype=np.int32) * 300]
BIAS = bell(9, seed=4)

# fmt: off
CASES = {
    "per tensor": one_node("QuantizeLinear", [X, *OUT], version=10),
    "exact ties": one_node("QuantizeLinear", [np.arange(-40, 40, dtype=F) / 4, *HALVES]),
    "per axis": one_node("QuantizeLinear", [X, scales(6), whole(I8, 6)], axis=-2),
    "short last block": one_node(
        "QuantizeLinear", [X, scales(4, 6, 4), whole(I8, 4, 6, 4)], axis=2, block_size=16),
    "16 bits": one_node("QuantizeLinear", [X, F(1e-4)], output_dtype=TensorProto.INT16),
    "empty": one_node("QuantizeLinear", [bell(0, 3), *OUT]),
    "dequantize blocks": one_node(
        "DequantizeLinear", [whole(U8, 4, 6), scales(2, 6), whole(U8, 2, 6)], axis=0, block_size=2),
    "dequantize sums": one_node("DequantizeLinear", [whole(np.int32, 40), scales(1)]),
    "dynamic": one_node("DynamicQuantizeLinear", [X], outputs=3),
    "dynamic zeros": one_node("DynamicQuantizeLinear", [np.zeros(5, F)], outputs=3),
    "integer matmul": one_node(
        "MatMulInteger", [whole(U8, 2, 3, 40), whole(U8, 40, 9), U8(3), whole(U8, 9)]),
    "integer conv pads with the zero point": one_node(
        "ConvInteger", [whole(U8, 1, 2, 5, 6), whole(U8, 3, 2, 3, 3), U8(9), U8(4)], pads=[1] * 4),
    "conv": one_node("QLinearConv", [*quantized(2, 4, 9, 8), *CONV], group=2, pads=[1, 0, 1, 2]),
    "matmul": one_node(
        "QLinearMatMul", [*quantized(2, 7, 40), MATRIX, scales(9), np.zeros(9, I8), F(1), U8(99)]),
    "channels last": contrib(
        "QLinearConv", [*quantized(2, 9, 8, 2), *CONV], channels_last=1, strides=[2, 1]),
    "contrib quantize": contrib("QuantizeLinear", [X, scales(6), whole(I8, 6)], axis=1),
    "contrib dequantize": contrib("DequantizeLinear", quantized(30, dtype=np.uint16)),
    "add": contrib(
        "QLinearAdd", [*quantized(60, 70), *quantized(70, scale=0.02, zero=200), F(0.04), U8(31)]),
    "add to a scalar": contrib("QLinearAdd", [U8(9), *OUT, *quantized(70, scale=0.0137), *OUT]),
    "add ties": contrib(
        "QLinearAdd", [*quantized(99, scale=0.25), *quantized(99, scale=0.25, seed=1), *HALVES]),
    "mul": contrib(
        "QLinearMul",
        [*quantized(60, 70, dtype=I8), *quantized(70, dtype=I8), F(0.0713), I8(0)]),
    "mul ties": contrib(
        "QLinearMul", [*quantized(99, scale=0.25), U8(8), F(1), U8(7), *HALVES]),
    "concat": contrib("QLinearConcat", [*OUT, *quantized(9, 30), whole(U8, 9, 2), *OUT], axis=1),
    "sigmoid": contrib("QLinearSigmoid", [*quantized(900, zero=128), F(1 / 256), U8(0)]),
    "leaky": contrib("QLinearLeakyRelu", [*quantized(900, zero=128), *OUT], alpha=0.13),
    "softmax": contrib(
        "QLinearSoftmax", [*quantized(9, 4, 3), F(1 / 256), U8(0)], axis=1, opset=13),
    "old softmax": contrib(
        "QLinearSoftmax", [*quantized(9, 4, 3), F(1 / 256), U8(0)], axis=1, opset=11),
    "average": contrib(
        "QLinearAveragePool", [*quantized(2, 9, 8, 3), F(0.0713), U8(5)],
        kernel_shape=[3, 2], pads=[1, 0, 1, 1], channels_last=1),
    "average ties": contrib(
        "QLinearAveragePool", [*quantized(1, 3, 9, 8, scale=0.5, zero=120), *HALVES],
        kernel_shape=[2, 2]),
    "global": contrib("QLinearGlobalAveragePool", [*quantized(9, 30, 4, 3, zero=120), *OUT]),
    "global ties": contrib(
        "QLinearGlobalAveragePool", [*quantized(9, 2, 2, 30, scale=0.5, zero=120), *HALVES],
        channels_last=1),
    "where": contrib("QLinearWhere", [X > 0, *quantized(50), whole(U8, 6, 1), *OUT, *OUT]),
    "max pool": contrib("NhwcMaxPool", [whole(I8, 2, 9, 8, 3)], kernel_shape=[3, 2], pads=[1] * 4),
    "gemm": contrib(
        "QGemm", [*quantized(40, 7), MATRIX.T, scales(9), np.zeros(9, I8),
                  np.arange(9, dtype=np.int32) * 500, F(0.7), U8(99)],
        transA=1, transB=1, alpha=0.7),
    "gemm to float": contrib("QGemm", [*quantized(7, 40), MATRIX, F(0.1), I8(2)]),
    "to float": contrib(
        "MatMulIntegerToFloat",
        [whole(U8, 2, 7, 40), MATRIX, F(0.1), scales(9), U8(9), None, BIAS]),
    "dynamic matmul": contrib(
        "DynamicQuantizeMatMul", [bell(7, 40), MATRIX, scales(9), None, BIAS]),
    "2 bits": n_bits(2, 96, "packed"),
    "4 bits": n_bits(4, 96, "packed", [None, bell(24)]),
    "4 bits, one row, short block": n_bits(4, 80, rows=(1,)),
    "4 bits, real zero points": n_bits(4, 96, "real"),
    # Without zero points, since onnxruntime ignores packed ones when it is given these indices.
    "4 bits, block indices": n_bits(4, 96, None, [np.arange(96, dtype=np.int32) % 3]),
    "8 bits": n_bits(8, 64, "packed"),
    "gather 2 bits": block_gather(2, zero_points=False),
    "gather 4 bits": block_gather(4, zero_points=True),
    "gather 8 bits": block_gather(8, zero_points=True),
    "to text": one_node("Cast", [F([1.5, -1e-7, 1 / 3, np.nan, -np.inf])], to=TensorProto.STRING),
    "from text": one_node("Cast", [np.array(["1e-5", "-inf", "+3.5"])], to=TensorProto.FLOAT),
    "long from text": one_node("Cast", [np.array(["9007199254740993"])], to=TensorProto.INT64),
}
COARSE = {
    "float16 weights": n_bits(4, 96, "packed", dtype=np.float16),
    "8-bit activations": n_bits(4, 80, "packed", accuracy_level=4),
    "8-bit activations and weights": n_bits(8, 96, accuracy_level=4),
    "float16 quotient": one_node("QuantizeLinear", [X.astype(np.float16), np.float16(0.03), I8(1)]),
}
# fmt: on


@pytest.mark.parametrize("name", CASES)
def test_gives_what_onnxruntime_gives(assay, tmp_path, name):
    assert_same_as_onnxruntime(assay, tmp_path, *CASES[name])


def test_onnxruntime_agrees(assay, tmp_path):
    """All cases side by side in one model, which starts the runtime once."""
    merged, inputs = contrib("DequantizeLinear", quantized(1))
    for i, (model, own_inputs) in enumerate((CASES | COARSE).values()):
        merged.graph.MergeFrom(compose.add_prefix_graph(model.graph, f"case{i}_"))
        inputs[f"case{i}_x0"] = own_inputs["x0"]
    result = assay("verify", *save_case(tmp_path, merged, inputs))
    assert result.returncode == 0, result.stdout + result.stderr


def quantize_nudged(x, scale, nudges):
    nodes = [node("Add", ["x0", "by"], ["t"]), node("QuantizeLinear", ["t", "s", "z"], ["y0"])]
    return make_model(nodes, {"x0": x}, constants={"by": nudges, "s": F(scale), "z": I8(0)})


@pytest.mark.parametrize(
    ("scale", "nudged", "steps", "status"),
    [
        pytest.param(0.3, slice(None), 2e-6, 0, id="an inexact tie may go either way"),
        pytest.param(0.5, slice(None), 2e-6, 1, id="an exact tie may not"),
        pytest.param(0.3, 1, 1, 1, id="nor may one element between ties"),
    ],
)
def test_judges_a_step(assay, tmp_path, scale, nudged, steps, status):
    x = (np.tile([8.5, 9.0, 10.5, 11.2], 30) * F(scale)).astype(F)
    nudges = np.zeros_like(x)
    nudges[nudged] = steps * scale
    model, _ = one_node("QuantizeLinear", [x, F(scale), I8(0)])
    other = save_case(tmp_path, quantize_nudged(x, scale, nudges), name="other")
    result = assay("verify", *save_case(tmp_path, model, {"x0": x}), "--against", *other)
    assert result.returncode == status, result.stdout + result.stderr


# fmt: off
BY_HAND = {
    "mean": (
        contrib("QLinearReduceMean", [U8([[3, 4, 9], [1, 1, 2]]), F(2), U8(1), F(1), U8(10)],
                axes=[1], keepdims=0),
        [19, 11]),
    "a zero point for each row": (
        one_node("MatMulInteger", [U8([[3, 4], [5, 7]]), U8([[1, 0], [0, 1]]), U8([1, 5])]),
        [[2, 3], [0, 2]]),
    "a float16 quotient makes 2049 into 2048": (
        one_node("QuantizeLinear", [F([2049]), F(1), np.int16(0)], version=23,
                 precision=TensorProto.FLOAT16),
        [2048]),
    "an index out of range gathers zeros": (
        contrib("GatherBlockQuantized", [np.full((2, 1), 130, U8), [1, 2], F([[3], [5]])], bits=8),
        [[10], [0]]),
}
BAD = {
    "does not fit": one_node("QuantizeLinear", [X, scales(5)]),
    "for each 16": one_node("DequantizeLinear", [whole(U8, 40), scales(2)], axis=0, block_size=16),
    "cannot have -1": one_node("DequantizeLinear", [whole(U8, 4), scales(2)], block_size=-1),
    "one element": contrib("QLinearSigmoid", [whole(U8, 4), scales(4), None, *OUT]),
    "not a number": one_node("Cast", [np.array(["1.5 kg"])], to=TensorProto.FLOAT),
}
# fmt: on


@pytest.mark.parametrize("name", BY_HAND)
def test_gives_the_value_worked_out_by_hand(assay, tmp_path, name):
    case, expected = BY_HAND[name]
    assert run_reference(assay, tmp_path, *case)["y0"].tolist() == expected


def test_a_cast_to_four_bits_rounds_to_nearest_even(assay, tmp_path):
    inputs = {"x": F([1.7, 2.5, -3.5, -0.6])}
    nodes = [
        node("Cast", ["x"], ["small"], to=TensorProto.INT4),
        node("Cast", ["small"], ["y"], to=TensorProto.INT8),
    ]
    got = run_reference(assay, tmp_path, make_model(nodes, inputs), inputs)
    assert got["y"].tolist() == [2, 2, -4, -1]


@pytest.mark.parametrize("words", BAD)
def test_names_what_is_wrong(assay, tmp_path, words):
    result = assay("run", *save_case(tmp_path, *BAD[words]))
    assert result.returncode == 2
    assert words in result.stderr
