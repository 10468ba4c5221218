"""Quantized operators against LiteRT's reference kernels: integers to the bit."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from lite_models import (
    Graph,
    Tensor,
    assert_same,
    assert_same_as_litert,
    const,
    make_model,
    one_node,
    options,
    result,
    run_litert,
    run_reference,
    save_case,
    serialize,
)
from lite_quantized import CASES, I8, I16, U8, seeded_model

EVERY_CASE = [
    pytest.param(name, dtype, id=f"{name}-{np.dtype(dtype)}")
    for name, (_, dtypes) in CASES.items()
    for dtype in dtypes
]


@pytest.mark.parametrize(("name", "dtype"), EVERY_CASE)
def test_equals_the_reference_kernels(assay, tmp_path, name, dtype):
    assert_same_as_litert(assay, tmp_path, *seeded_model([name], dtype, 12), tolerance=1e-6)


@pytest.mark.parametrize("dtype", [U8, I8])
def test_the_xnnpack_profile_equals_xnnpack(assay, tmp_path, dtype):
    products = ["conv", "depthwise", "transpose_conv", "fully_connected"]
    others = ["add", "sub", "mul", "mean", "leaky_relu", "relu", "softmax", "average_pool"]
    for name in products + others:
        case = seeded_model([name], dtype, 12)
        got = run_reference(assay, tmp_path, *case, "--rounding", "xnnpack")
        assert_same(got, run_litert(*case, "xnnpack"))


@pytest.mark.parametrize("op", ["FULLY_CONNECTED", "EMBEDDING_LOOKUP"])
def test_weights_with_a_scale_for_each_block(assay, tmp_path, op):
    rng = np.random.default_rng(0)
    graph = Graph()
    scales = const(rng.uniform(0.1, 1, (8, 2)).astype(np.float16))
    blocks = schema.QuantizationParametersT()
    blocks.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    blocks.details = schema.BlockwiseQuantizationT(graph.index(scales), -1, 32)
    values = rng.integers(-7, 8, (8, 64)).astype(I8)
    weights = const(values, dtype="INT4", fields={"quantization": blocks})
    if op == "FULLY_CONNECTED":
        graph.add(op, [(3, 64), weights, None], np.float32, options("FullyConnected"))
    else:
        graph.add(op, [np.array([5, 0, 7], np.int32), weights], np.float32)
    assert_same_as_litert(
        assay, tmp_path, *make_model(graph), kernels="builtin"
    )  # the reference lacks it


def bytes_with(scale, zero_point=0, dtype=I8, **more):
    return Tensor(np.ones((2, 4), dtype), scale, zero_point, **more)


@pytest.mark.parametrize(
    ("op", "operands", "message"),
    [
        ("TANH", [bytes_with(1.0, 200)], "the zero point 200"),
        ("TANH", [bytes_with([1.0, 2.0])], "must have one scale, not 2"),
        ("ADD", [bytes_with(1.0), bytes_with(None)], "must have one scale, not 0"),
        (
            "FULLY_CONNECTED",
            [bytes_with(1.0), bytes_with([1.0] * 4, axis=1)],
            "4 scales do not fit",
        ),
        ("SQUARED_DIFFERENCE", [bytes_with(1.0, dtype=I16)] * 2, "not supported on 16 bits"),
    ],
)
def test_bad_parameters_are_named(assay, tmp_path, op, operands, message):
    case = save_case(tmp_path, *one_node(op, *operands, results=result(I8, 1.0)))
    done = assay("run", *case, "-o", tmp_path / "out.npz")
    assert done.returncode == 2
    assert message in done.stderr and op in done.stderr


@pytest.mark.parametrize("scale", [1e-38, 1e38])
@pytest.mark.parametrize("dtype", [I8, I16])
def test_absurd_scales_do_not_crash(assay, tmp_path, dtype, scale):
    names = [name for name, (_, dtypes) in CASES.items() if dtype in dtypes]
    names = [name for name in names if name not in ("reduce_max", "reduce_min")]  # keep their scale
    content, inputs = seeded_model(names, dtype, 1)
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    for index in model.subgraphs[0].inputs:
        if parameters := model.subgraphs[0].tensors[index].quantization:
            parameters.scale = [scale]
    case = save_case(tmp_path, serialize(model), inputs)
    done = assay("run", *case, "-o", tmp_path / "out.npz")
    assert done.returncode == 0, done.stderr
