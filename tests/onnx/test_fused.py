"""The operators that onnxruntime's optimizers write, and whole files that they have written."""

import math

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import (
    assert_same_as_onnxruntime,
    bell,
    make_model,
    node,
    one_node,
    run_onnxruntime,
    run_reference,
    save_case,
)
from onnxruntime.transformers import optimizer


def fused(op, *operands, **attributes):
    return one_node(f"com.microsoft.{op}", *operands, **attributes)


def conv(activation, *parameters, addend=None):
    listed = {"activation_params": parameters} if parameters else {}
    operands = (1, 3, 6, 5), (4, 3, 3, 3), (4,), addend
    return fused("FusedConv", *operands, activation=activation, pads=[1] * 4, **listed)


def gemm(activation, **parameters):
    named = {f"activation_{name}": value for name, value in parameters.items()}
    return fused(
        "FusedGemm", (3, 5), (4, 5), (4,), transB=1, alpha=0.5, activation=activation, **named
    )


X = (2, 3, 16)
ROW = (16,)
WORDS = np.int32([[1, 8, 3], [0, 5, 5]])
TABLES = (9, 16), (6, 16)

CASES = {
    "conv, relu": conv("Relu"),
    "conv, addend": conv("Tanh", addend=(1, 4, 6, 5)),
    "conv, clip": conv("Clip", -1.0, 2.0),
    "conv, leaky": conv("LeakyRelu", 0.3),
    "conv, hard sigmoid": conv("HardSigmoid", 0.1, 0.4),
    "gemm, sigmoid": gemm("Sigmoid"),
    "gemm, selu": gemm("Selu", alpha=1.5, gamma=0.7),
    "gemm, scaled tanh": gemm("ScaledTanh", alpha=1.5, beta=0.7),
    "gemm, softplus": gemm("ParametricSoftplus", alpha=1.5, beta=0.7),
    "matmul": fused("FusedMatMul", (2, 5, 3), (4, 5), transA=1, transB=1, alpha=0.3),
    "matmul, batches": fused(
        "FusedMatMul", (3, 2, 6, 5), (4, 2, 6, 5), transBatchA=1, transBatchB=1, transB=1
    ),
    "matmul, vector": fused("TransposeMatMul", (5,), (2, 4, 5), transA=1, transB=1),
    "gelu": fused("Gelu", X),
    "bias gelu": fused("BiasGelu", X, ROW),
    "fast gelu": fused("FastGelu", X, ROW),
    "quick gelu": fused("QuickGelu", X),
    "early layer norm": one_node("LayerNormalization", X, ROW, ROW, outputs=3, opset=12),
    "simplified": one_node("SimplifiedLayerNormalization", X, (3, 16), outputs=2, axis=1),
    "skip": fused("SkipLayerNormalization", X, (3, 16), ROW, ROW, ROW, outputs=4),
    "skip, simplified": fused("SkipSimplifiedLayerNormalization", X, X, ROW, ROW, outputs=4),
    "embed": fused(
        "EmbedLayerNormalization",
        *(WORDS, WORDS % 2, *TABLES, (2, 16), ROW, ROW, np.int32([[1, 1, 0], [1, 0, 0]])),
        outputs=3,
    ),
    "embed, positions": fused(
        "EmbedLayerNormalization", WORDS, None, *TABLES, None, ROW, ROW, None, WORDS[1:], outputs=2
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_onnxruntime(assay, tmp_path, name):
    assert_same_as_onnxruntime(assay, tmp_path, *CASES[name])
    result = assay("verify", *save_case(tmp_path, *CASES[name]))
    assert result.returncode == 0, result.stdout + result.stderr


def gelu(x):
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def silu(x):
    return x / (1 + np.exp(-x))


def in_two_groups(x):
    """Normalizes [2, 3, 5, 4], with the channels last."""
    groups = x.reshape(2, 15, 2, 2)
    centred = groups - groups.mean((1, 3), keepdims=True)
    return (centred / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)).reshape(x.shape)


IMAGE = (2, 3, 5, 4)

# onnxruntime has no kernels for these on a CPU.
FORMULAS = {
    "bias add": (fused("BiasAdd", X, ROW, X), lambda x, b, skip: x + b + skip),
    "split gelu": (
        fused("BiasSplitGelu", X, ROW),
        lambda x, b: (x + b)[..., :8] * gelu((x + b)[..., 8:]),
    ),
    "inner softmax": (
        fused("BiasSoftmax", X, (2, 1, 16), axis=2, is_inner_broadcast=1),
        lambda x, b: softmax(x + b),
    ),
    "outer softmax": (
        fused("BiasSoftmax", X, (1, 3, 16), axis=2, is_inner_broadcast=0),
        lambda x, b: softmax(x + b),
    ),
    "gemm, gelu": (
        fused("GemmFastGelu", X, (16, 4)),
        lambda x, w: x @ w / 2 * (1 + np.tanh(0.79788456 * (x @ w + 0.044715 * (x @ w) ** 3))),
    ),
    "channels last": (
        fused("NhwcConv", IMAGE, (6, 3, 5, 4)),
        lambda x, w: np.einsum("nhwc,ohwc->no", x, w)[:, None, None],
    ),
    "groups, channels first": (
        fused("GroupNorm", (2, 4, 3, 5), (4,), (4,), groups=2, activation=0, channels_last=0),
        lambda x, g, b: np.moveaxis(in_two_groups(np.moveaxis(x, 1, 3)) * g + b, 3, 1),
    ),
    "groups, skip": (
        fused("SkipGroupNorm", IMAGE, (4,), (4,), (2, 4), (4,), groups=2, activation=1),
        lambda x, g, b, skip, c: silu(in_two_groups(x + skip[:, None, None] + c) * g + b),
    ),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_matches_the_formula(assay, tmp_path, name):
    (model, inputs), formula = FORMULAS[name]
    expected = formula(*(x.astype(np.float64) for x in inputs.values()))
    got = run_reference(assay, tmp_path, model, inputs)["y0"]
    np.testing.assert_allclose(got, expected, 1e-6, 1e-6)


def small_transformer():
    """One BERT layer, with the nodes that PyTorch exports."""
    nodes, constants = [], {}

    def op(kind, *operands, **attributes):
        names = []
        for x in operands:
            names.append(x if isinstance(x, str) else f"c{len(constants)}")
            if not isinstance(x, str):
                constants[names[-1]] = np.float32(x) if isinstance(x, float) else np.asarray(x)
        nodes.append(node(kind, names, [f"t{len(nodes)}"], f"n{len(nodes)}", **attributes))
        return nodes[-1].output[0]

    def weights(*shape):
        return bell(*shape, seed=len(nodes)) / 4

    def dense(x, inputs=16, outputs=16):
        return op("Add", weights(outputs), op("MatMul", x, weights(inputs, outputs)))

    def norm(x):
        return op("LayerNormalization", x, weights(16) + 1, weights(16) / 2, epsilon=1e-12)

    def heads(x, order):
        return op("Transpose", op("Reshape", dense(x), [0, 0, 2, 8]), perm=order)

    x = norm("x")
    mask = op("Cast", op("Unsqueeze", op("Unsqueeze", "mask", [1]), [2]), to=1)
    bias = op("Mul", op("Sub", 1.0, mask), -10000.0)
    scores = op("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]))
    shares = op("Softmax", op("Add", op("Div", scores, math.sqrt(8)), bias), axis=3)
    mixed = op("Transpose", op("MatMul", shares, heads(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
    x = norm(op("Add", dense(op("Reshape", mixed, [0, 0, 16])), x))
    wide = dense(x, outputs=32)
    gate = op("Add", op("Erf", op("Div", wide, math.sqrt(2))), 1.0)
    y = norm(op("Add", dense(op("Mul", op("Mul", wide, gate), 0.5), inputs=32), x))
    inputs = {"x": bell(2, 5, 16), "mask": np.array([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])}
    model = make_model(nodes, inputs, [y], constants, opset=17)
    return onnx.shape_inference.infer_shapes(model), inputs


def optimize(original, path, how):
    if how == "extended":
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(path)
        onnxruntime.InferenceSession(original, options)
        return
    model = optimizer.optimize_model(str(original), "bert", 2, 16, opt_level=0)
    if how == "float16":
        model.convert_float_to_float16(keep_io_types=True)
    model.save_model_to_file(str(path))


@pytest.mark.parametrize(
    "how, written, tolerance",
    [
        ("extended", {"FusedMatMul", "SkipLayerNormalization"}, 1e-5),
        ("float32", {"Attention", "BiasGelu", "SkipLayerNormalization"}, 1e-5),
        ("float16", {"Attention", "BiasGelu", "SkipLayerNormalization"}, 2e-2),
    ],
)
def test_an_optimized_transformer_runs_and_agrees(assay, tmp_path, how, written, tolerance):
    model, inputs = small_transformer()
    original, *given = save_case(tmp_path, model, inputs, name="original")
    path = tmp_path / "optimized.onnx"
    optimize(original, path, how)
    optimized = onnx.load(path)
    assert written <= {n.op_type for n in optimized.graph.node}

    got = run_reference(assay, tmp_path, optimized, inputs)
    for name, expected in run_onnxruntime(model, inputs).items():
        np.testing.assert_allclose(got[name], expected, atol=tolerance)
    assay.report("verify", path, *given)
    # At float32, the conversion to float16 is a fault.
    assay.report("verify", original, *given, "--against", path, status=int(how == "float16"))


def test_a_padding_mask_hides_no_fault(assay, tmp_path):
    """(1 - mask)·lowest is exact, so the softmax after it keeps a narrow envelope."""

    def masked_softmax(gain):
        nodes = [
            node("Sub", ["one", "mask"], ["padding"]),
            node("Mul", ["padding", "lowest"], ["bias"]),
            node("Mul", ["x", "gain"], ["scores"]),
            node("Add", ["scores", "bias"], ["masked"]),
            node("Softmax", ["masked"], ["y"]),
        ]
        constants = {"one": 1, "lowest": np.finfo(np.float32).min, "gain": gain}
        return make_model(nodes, inputs, constants={k: np.float32(v) for k, v in constants.items()})

    inputs = {"x": bell(8, 5), "mask": np.float32([1, 1, 1, 0, 0])}
    files = [*save_case(tmp_path, masked_softmax(0.3), inputs), "--outputs-only"]
    assay.report("verify", *files)
    other = save_case(tmp_path, masked_softmax(0.3001), name="other")
    assay.report("verify", *files, "--against", *other, status=1)
