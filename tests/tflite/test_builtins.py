"""Each plain builtin against LiteRT's reference kernels."""

import numpy as np
import pytest
from lite_models import (
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    VALID,
    Graph,
    Tensor,
    assert_same_as_litert,
    bell,
    const,
    make_model,
    one_node,
    options,
    result,
    run_reference,
    save_case,
)

F32, I32, I64, BOOL = np.float32, np.int32, np.int64, np.bool_
# The reference kernels lack three of these. Their normalization leaves out the last cell of its
# window, unlike the default kernels and TensorFlow.
BY_DEFAULT_KERNELS = {"CEIL", "ELU", "ROUND", "LOCAL_RESPONSE_NORMALIZATION"}
CASES = []


def case(op, *operands, to=None, table=None, bodies=(), **fields):
    """`to` is the type of the result, or a list of several. `bodies` are further subgraphs."""
    CASES.append(pytest.param(op, operands, to, table, fields, bodies, id=f"{op}-{len(CASES)}"))


def ints(*shape, low=-9, high=10, dtype=I32, seed=0):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def given(values, dtype=I32):
    """An operand that arrives at run time."""
    return np.array(values, dtype)


def truths(*shape, seed=0):
    return bell(*shape, seed=seed) > 0


def weights(*shape):
    return const(bell(*shape, seed=7))


def quantized(*shape):
    return Tensor(ints(*shape, low=-128, high=128, dtype=np.int8), 0.05, -7)


def body(op):
    graph = Graph([Tensor(F32(0)), Tensor(F32(0))])
    graph.outputs = [graph.add(op, graph.inputs) if op else graph.inputs[1]]
    return [graph]


WIDE = 4 * bell(3, 5)
POSITIVE = np.abs(WIDE) + F32(0.1)
DIVISORS = given([3, -3, 2, -7, 5])

for op in ("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "NEG", "SIGN", "SIN", "SQUARE", "TANH"):
    case(op, WIDE)
for op in ("HARD_SWISH", "LOGISTIC", "LOG_SOFTMAX", "ZEROS_LIKE"):
    case(op, WIDE)
for op in ("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1"):
    case(op, WIDE)
for op in ("LOG", "SQRT", "RSQRT"):
    case(op, POSITIVE)
for op in ("ABS", "NEG", "SIGN"):
    case(op, ints(3, 5))
case("ROUND", given([-2.5, -0.5, 0.5, 1.5, 2.5, 2.6], F32))
case("GELU", WIDE, table="Gelu")
case("GELU", WIDE, table="Gelu", approximate=True)
case("LEAKY_RELU", WIDE, table="LeakyRelu", alpha=0.3)
case("LEAKY_RELU", WIDE, table="LeakyRelu", alpha=1.5)
case("LOGICAL_NOT", truths(3, 5))
case("FAKE_QUANT", WIDE, table="FakeQuant", min=-2.1, max=5.3, numBits=5)
case("FAKE_QUANT", WIDE, table="FakeQuant", min=0.5, max=5.3, numBits=8)
case("CAST", WIDE, to=I32)
case("CAST", ints(3, 5), to=F32)
case("CAST", ints(3, 5), to=BOOL)
case("CAST", ints(3, 5, low=-999, high=999), to=np.uint8)
case("CAST", WIDE, to=np.float16)
case("DEQUANTIZE", WIDE.astype(np.float16), to=F32)
case("BITCAST", WIDE, to=I32)
case("BITCAST", WIDE, to=np.int8)
case("BITCAST", ints(3, 4, dtype=np.int16), to=I64)
case("BUCKETIZE", ints(3, 5), table="Bucketize", boundaries=[-3, 0, 0.5, 4])
case("BUCKETIZE", WIDE, to=I32, table="Bucketize", boundaries=[-3, 0, 0.5, 4])

for op in ("ADD", "SUB", "MUL", "DIV"):
    case(op, (2, 1, 4), (3, 1), table=op.title())
    case(op, WIDE, (5,), table=op.title(), fusedActivationFunction=RELU_N1_TO_1)
    case(op, ints(3, 5, low=-40, high=40), DIVISORS, table=op.title())
    case(
        op, ints(3, 5, low=-40, high=40), DIVISORS, table=op.title(), fusedActivationFunction=RELU6
    )
for op in ("FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"):
    case(op, WIDE, (5,))
    case(op, ints(3, 5), DIVISORS)
for op in (
    "ATAN2",
    "STABLEHLO_ADD",
    "STABLEHLO_MULTIPLY",
    "STABLEHLO_MAXIMUM",
    "STABLEHLO_MINIMUM",
):
    case(op, WIDE, (3, 5))
for op in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    case(op, ints(4, 5, low=0, high=3), ints(5, low=0, high=3, seed=1), to=BOOL)
    case(op, WIDE, WIDE[1], to=BOOL)
case("EQUAL", const(np.array(["a", "", "bc"])), const(np.array(["bc"])), to=BOOL)
case("POW", POSITIVE, (5,))
case("POW", ints(3, 5), given([0, 1, 2, 3, 4]))
case("PRELU", (2, 3, 4, 5), weights(1, 1, 5))
case("ADD_N", (3, 5), (3, 5), (3, 5))
case("LOGICAL_AND", truths(3, 5), truths(5, seed=1))
case("LOGICAL_OR", truths(3, 5), truths(5, seed=1))
case("BITWISE_XOR", ints(3, 5), DIVISORS)
case("RIGHT_SHIFT", ints(3, 5, low=-9999, high=9999), given([0, 3, -2, 31, 40]))

IMAGE = (2, 7, 6, 4)
for padding in (SAME, VALID):
    steps = {"padding": padding, "strideH": 2, "strideW": 1}
    case(
        "CONV_2D",
        IMAGE,
        weights(5, 2, 3, 4),
        weights(5),
        table="Conv2D",
        **steps,
        fusedActivationFunction=RELU,
    )
    case(
        "CONV_2D",
        IMAGE,
        (6, 3, 2, 2),
        (6,),
        table="Conv2D",
        **steps,
        dilationHFactor=2,
        dilationWFactor=3,
    )
    case(
        "DEPTHWISE_CONV_2D",
        IMAGE,
        weights(1, 2, 3, 8),
        weights(8),
        table="DepthwiseConv2D",
        **steps,
        depthMultiplier=2,
        dilationWFactor=2,
        fusedActivationFunction=RELU6,
    )
    case(
        "CONV_3D",
        (2, 7, 6, 5, 3),
        weights(2, 3, 2, 3, 4),
        weights(4),
        table="Conv3D",
        **steps,
        strideD=3,
        dilationWFactor=2,
        fusedActivationFunction=RELU,
    )
    for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        case(
            op,
            IMAGE,
            table="Pool2D",
            **steps,
            filterHeight=2,
            filterWidth=4,
            fusedActivationFunction=RELU_N1_TO_1,
        )
for padding, size in ((SAME, [8, 9]), (SAME, [7, 7]), (VALID, [9, 8]), (VALID, [10, 10])):
    case(
        "TRANSPOSE_CONV",
        [2, *size, 5],
        weights(5, 3, 2, 6),
        (2, 4, 3, 6),
        weights(5),
        to=F32,
        table="TransposeConv",
        padding=padding,
        strideH=2,
        strideW=3,
        fusedActivationFunction=RELU,
    )
    case(
        "CONV_3D_TRANSPOSE",
        [1, *size, 5 if padding == SAME else 7, 3],
        weights(3, 2, 2, 3, 6),
        (1, 4, 3, 5, 6),
        weights(3),
        to=F32,
        table="Conv3D",
        padding=padding,
        strideD=2,
        strideH=3,
        strideW=1,
        dilationWFactor=2,
    )
case(
    "TRANSPOSE_CONV",
    given([1, 8, 6, 2]),
    weights(2, 4, 4, 3),
    (1, 4, 3, 3),
    to=F32,
    table="TransposeConv",
    strideH=2,
    strideW=2,
)
case(
    "FULLY_CONNECTED",
    (2, 3, 4),
    weights(5, 6),
    weights(5),
    table="FullyConnected",
    fusedActivationFunction=RELU,
)
case("FULLY_CONNECTED", (2, 3, 4), weights(5, 4), None, table="FullyConnected", keepNumDims=True)
case("FULLY_CONNECTED", (4,), (5, 4), (5,), table="FullyConnected", keepNumDims=True)
case("BATCH_MATMUL", (2, 1, 3, 4), (6, 4, 5), table="BatchMatMul")
case("BATCH_MATMUL", (2, 4, 3), weights(5, 4), table="BatchMatMul", adjX=True, adjY=True)

for op in ("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"):
    case(op, (2, 3, 4), [2, 0, -1], table="Reducer")
    case(op, ints(2, 3, 4), given(1), table="Reducer", keepDims=True)
    case(op, (2, 3), given([]), table="Reducer")
for op in ("REDUCE_ANY", "REDUCE_ALL"):
    case(op, truths(6, 2), [1], table="Reducer")
case("CUMSUM", (3, 5), 1, table="Cumsum")
case("CUMSUM", ints(3, 5), given(-2), table="Cumsum", exclusive=True, reverse=True)
case("SOFTMAX", WIDE, table="Softmax", beta=1)
case("SOFTMAX", (2, 3, 4), table="Softmax", beta=0.3)
case("L2_NORMALIZATION", WIDE * given([[1], [1e-8], [0]], F32), table="L2Norm")
case(
    "LOCAL_RESPONSE_NORMALIZATION",
    (1, 2, 3, 7),
    table="LocalResponseNormalization",
    radius=2,
    bias=1.5,
    alpha=0.4,
    beta=0.7,
)
case("ARG_MAX", ints(4, 6, low=0, high=3), 1, table="ArgMax", outputType=2)
case("ARG_MIN", (2, 3, 4), given([-2]), to=I64, table="ArgMin", outputType=4)
case("ARG_MAX", quantized(4, 6), 0, to=I32, table="ArgMax", outputType=2)
case("TOPK_V2", ints(3, 9, low=0, high=5), 4, to=[I32, I32])
case("TOPK_V2", (2, 3, 9), given(2), to=[F32, I32])

case("RESHAPE", (2, 3, 4), [4, -1])
case("RESHAPE", quantized(2, 3, 4), given([-1, 3]))
case("RESHAPE", (2, 3, 4), table="Reshape", newShape=[6, 4])
case("RESHAPE", (1, 1), table="Reshape", newShape=[0])
case("SQUEEZE", (1, 3, 1, 2), table="Squeeze")
case("SQUEEZE", (1, 3, 1, 2), table="Squeeze", squeezeDims=[-2])
case("EXPAND_DIMS", (3, 2), -1)
case("EXPAND_DIMS", (3, 2), given([1]))
case("SHAPE", (3, 2), to=I64, table="Shape", outType=4)
case("RANK", (3, 2, 4), to=I32)
case("CONCATENATION", (2, 3), (2, 0), (2, 5), table="Concatenation", axis=-1)
case("CONCATENATION", quantized(2, 3), quantized(1, 3), table="Concatenation")
case("PACK", (2, 3), (2, 3), table="Pack", valuesCount=2, axis=-2)
case("UNPACK", (2, 3, 4), to=[F32] * 3, table="Unpack", num=3, axis=1)
case("SPLIT", -1, (2, 6), to=[F32] * 3, table="Split", numSplits=3)
case("SPLIT_V", (7, 2), [2, -1, 1], 0, to=[F32] * 3, table="SplitV", numSplits=3)
case("SLICE", (4, 5, 6), [1, 0, 2], [2, -1, 3])
case("SLICE", quantized(4, 5), given([1, 2], I64), given([-1, 2], I64))
for begin, end, step, masks in [
    ([1, -4, 0], [3, -1, 99], [1, 2, 3], {}),
    ([3, 2], [-9, 2], [-1, -2], {"endMask": 2}),
    ([2, 2, 2], [3, 3, 0], [1, 1, -1], {"beginMask": 5}),
    ([-1, 0, 2], [0, 4, 3], [1, 1, 1], {"shrinkAxisMask": 5}),
    ([0, 1], [0, 5], [1, 2], {"ellipsisMask": 1}),
    (
        [1, 0, 0, 0, 2],
        [2, 0, 0, 0, 4],
        [1] * 5,
        {"shrinkAxisMask": 1, "newAxisMask": 10, "ellipsisMask": 4},
    ),
    ([1, -3, 2], [2, 2, 3], [1, 1, 2], {"offset": True}),
    ([3, 0, 0], [1, 5, 6], [1, 1, 1], {}),
]:
    case("STRIDED_SLICE", (4, 5, 6), begin, end, step, table="StridedSlice", **masks)
    case(
        "STRIDED_SLICE",
        (4, 5, 6),
        given(begin),
        given(end),
        given(step),
        table="StridedSlice",
        **masks,
    )
case("PAD", (2, 3, 4), [[0, 1], [2, 0], [1, 3]])
case("PAD", quantized(2, 3), given([[0, 1], [2, 0]], I64))
case("PADV2", (2, 3), [[0, 1], [2, 0]], [1.5])
case("PADV2", quantized(2, 3), [[0, 1], [2, 0]], const(np.int8([5]), 0.05, -7))
case("MIRROR_PAD", (3, 4), [[2, 1], [0, 3]], table="MirrorPad", mode=0)
case("MIRROR_PAD", (3, 4), given([[3, 1], [0, 4]]), table="MirrorPad", mode=1)
case("TRANSPOSE", (2, 3, 4), [2, 0, -2])
case("TRANSPOSE", quantized(2, 3, 4), given([1, 2, 0]))
case("TILE", (2, 3), [3, 2])
case("TILE", ints(2, 1, 3), given([1, 4, 2], I64))
case("REVERSE_V2", (2, 3, 4), [-1])
case("REVERSE_V2", (2, 3, 4), given([0, 1]))
case("REVERSE_SEQUENCE", (4, 2, 3), given([4, 1, 2]), table="ReverseSequence", seqDim=0, batchDim=2)
case("BROADCAST_TO", (3, 1), [2, 3, 4])
case("BROADCAST_ARGS", given([3, 1, 0]), given([2, 1, 4, 1]))
case("FILL", given([2, 3]), given(1.5, F32), to=F32)
case("RANGE", given(10), given(-3), given(-4))
case("RANGE", given(0, F32), given(0.3, F32), given(0.1, F32))
case("RANGE", given(-1, F32), given(30, F32), given(0.1, F32))
case("SPACE_TO_DEPTH", (2, 4, 6, 3), table="SpaceToDepth", blockSize=2)
case("DEPTH_TO_SPACE", (2, 3, 1, 8), table="DepthToSpace", blockSize=2)
case("SPACE_TO_BATCH_ND", (2, 5, 4, 3), [2, 3], [[1, 0], [0, 2]])
case("SPACE_TO_BATCH_ND", quantized(2, 5, 3), given([3]), given([[0, 1]]))
case("BATCH_TO_SPACE_ND", (12, 3, 2, 3), [2, 3], [[1, 0], [0, 2]])
case("BATCH_TO_SPACE_ND", (6, 2, 3), given([3]), given([[0, 1]]))

case("GATHER", (3, 5, 2), ints(2, 4, low=0, high=5), table="Gather", axis=1)
case(
    "GATHER",
    quantized(3, 2, 5),
    ints(3, 4, low=0, high=5, dtype=I64),
    table="Gather",
    axis=-1,
    batchDims=-1,
)
case("GATHER", const(np.array(["a", "", "bc"])), given([2, 0, 1]), table="Gather")
case("GATHER_ND", (3, 4, 5), ints(6, 2, low=0, high=3))
case("EMBEDDING_LOOKUP", given([2, 0, 2]), weights(4, 3, 2), to=F32)
case("SCATTER_ND", given([[1], [3], [1]]), (3, 2), [5, 2], to=F32)
case("SPARSE_TO_DENSE", given([[0, 1], [2, 0]]), [3, 2], (2,), 0.5, to=F32, table="SparseToDense")
case("SPARSE_TO_DENSE", given([1, 3]), given([5]), 2.0, 0.5, to=F32, table="SparseToDense")
case("DYNAMIC_UPDATE_SLICE", (4, 5, 3), (2, 3, 1), given([1, 4, -1]))
case("SELECT", truths(3, 5), (3, 5), (3, 5), to=F32)
case("SELECT", given([1, 0, 1], BOOL), (3, 3), (3, 3), to=F32)
case("SELECT_V2", given([1, 0, 1], BOOL), (3, 3), (2, 1, 1), to=F32)
case("WHERE", truths(3, 5), to=I64)
case("UNIQUE", ints(12, low=0, high=5), to=[I32, I32], table="Unique")
case("ONE_HOT", given([[0, 2], [-1, 5]]), 3, 2.0, -1.0, to=F32, table="OneHot", axis=-1)
case("ONE_HOT", given([[0, 2], [1, 1]]), given(4), 2, 0, table="OneHot", axis=1)
case("MATRIX_DIAG", (2, 3))
case("MATRIX_SET_DIAG", (2, 3, 5), (2, 3))
case("MATRIX_SET_DIAG", (4, 2), (2,))
for align, centres in ((False, False), (True, False), (False, True), (True, True)):
    for size in ([11, 4], given([1, 14])):
        how = {"alignCorners": align, "halfPixelCenters": centres}
        case("RESIZE_NEAREST_NEIGHBOR", IMAGE, size, table="ResizeNearestNeighbor", **how)
        if not (align and centres):
            case("RESIZE_BILINEAR", IMAGE, size, table="ResizeBilinear", **how)

case("DILATE", (2, 3), [3, 2], 1.5)
case(
    "STABLEHLO_PAD",
    (3, 4),
    1.5,
    table="StablehloPad",
    edgePaddingLow=[2, -1],
    edgePaddingHigh=[-2, 1],
    interiorPadding=[1, 2],
)
for function in (1, 2, 3, 4):
    case(
        "REDUCE_WINDOW",
        (6, 7),
        0.5,
        *(const(given(x, I64)) for x in ([2, 3], [2, 1], [1, 2])),
        table="ReduceWindow",
        reduceFunction=function,
    )
for op in ("ADD", "MAXIMUM"):
    case(
        "STABLEHLO_REDUCE_WINDOW",
        (4, 5),
        0.0,
        table="StablehloReduceWindow",
        bodies=body("STABLEHLO_" + op),
        windowDimensions=[2, 3],
        windowStrides=[1, 2],
        baseDilations=[2, 1],
        windowDilations=[1, 2],
        padding=[1, -1, 2, 1],
        bodySubgraphIndex=1,
    )
case(
    "STABLEHLO_GATHER",
    (3, 4, 2),
    ints(2, 3, 2, low=0, high=4, dtype=I64),
    table="StablehloGather",
    to=result(shape=[2, 3, 2, 2]),
    offsetDims=[2, 3],
    collapsedSliceDims=[0],
    startIndexMap=[1, 0],
    indexVectorDim=2,
    sliceSizes=[1, 2, 2],
)
for op in (None, "STABLEHLO_ADD", "STABLEHLO_MAXIMUM"):
    case(
        "STABLEHLO_SCATTER",
        (3, 4, 2),
        given([[0, 2], [3, 1], [1, 9], [1, 0]], I64),
        (4, 2, 2),
        bodies=body(op),
        table="StablehloScatter",
        updateWindowDims=[1, 2],
        insertedWindowDims=[0],
        scatterDimsToOperandDims=[1, 0],
        indexVectorDim=1,
        updateComputationSubgraphIndex=1,
    )
case(
    "STABLEHLO_COMPOSITE",
    F32(2),
    F32(3),
    bodies=body("SUB"),
    table="StableHLOComposite",
    name="difference",
    decompositionSubgraphIndex=1,
    compositeAttributes=[0],
)
for algorithm, length, dtype in ((0, 2, np.uint32), (1, 3, I64), (2, 2, I32), (2, 2, np.uint64)):
    case(
        "STABLEHLO_RNG_BIT_GENERATOR",
        given([2**63 + 5, 2**32 - 2, 7 << 40][:length], np.uint64),
        to=[result(np.uint64, shape=[length]), result(dtype, shape=[3, 5])],
        table="StablehloRngBitGenerator",
        algorithm=algorithm,
    )


def build(op, operands, to, table, fields, bodies):
    graph = Graph()
    graph.add(op, operands, to, table and options(table, **fields))
    return make_model(graph, *bodies)


FIELDS = ("op", "operands", "to", "table", "fields", "bodies")
A_SPREAD = [
    pytest.param(*one.values, id=one.id, marks=pytest.mark.heavy if i % 20 else ())
    for i, one in enumerate(CASES)
]


@pytest.mark.parametrize(FIELDS, CASES)
def test_run_matches_litert(assay, tmp_path, op, operands, to, table, fields, bodies):
    kernels = "builtin" if op in BY_DEFAULT_KERNELS else "reference"
    model, inputs = build(op, operands, to, table, fields, bodies)
    assert_same_as_litert(assay, tmp_path, model, inputs, kernels=kernels)


@pytest.mark.parametrize(FIELDS, A_SPREAD)
def test_verify_accepts_litert(assay, tmp_path, op, operands, to, table, fields, bodies):
    model, inputs = build(op, operands, to, table, fields, bodies)
    done = assay(
        "verify", *save_case(tmp_path, model, inputs), "--backend", "litert:kernels=builtin"
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_custom_broadcast_to(assay, tmp_path):
    model, inputs = one_node("CUSTOM:BroadcastTo", (3, 1), [2, 3, 4], identifier=b"CIR0")
    (got,) = run_reference(assay, tmp_path, model, inputs).values()
    np.testing.assert_array_equal(got, np.broadcast_to(inputs["x0"], (2, 3, 4)))


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (lambda: one_node("RESHAPE", (2, 3), [4, -1]), "f32[2,3]"),
        (lambda: one_node("SLICE", (4,), [3], [2]), "no 2 elements from 3"),
        (lambda: one_node("SPLIT", 0, (5,), results=[F32, F32]), "2 equal parts"),
        (lambda: one_node("BROADCAST_TO", (3, 2), [3, 1]), "cannot broadcast"),
        (lambda: one_node("GATHER", (3,), given([3])), "out of range"),
        (lambda: one_node("CONV_2D", IMAGE, weights(5, 2, 3, 4)), "stride"),
        (lambda: one_node("ABS", (3,), results=I32), "declared as i32"),
        (lambda: one_node("ADD", (3,)), "input 1 is missing"),
        (lambda: one_node("ATAN2", quantized(3), quantized(3)), "on quantized tensors"),
        (
            lambda: one_node("PACK", quantized(3), results=result(np.int8, 0.5)),
            "different scales",
        ),
    ],
)
def test_bad_nodes_are_named(assay, tmp_path, node, cause):
    done = assay("run", *save_case(tmp_path, *node()))
    assert done.returncode == 2
    assert "node #0" in done.stderr
    assert cause in done.stderr
