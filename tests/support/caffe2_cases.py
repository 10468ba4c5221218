"""Caffe2 operators, one to a net. Run by a Python that has Caffe2 (PyTorch 1.10), this records
their results in testdata/caffe2_operators.npz."""

from pathlib import Path

import numpy as np

RECORD = Path(__file__).parents[2] / "testdata" / "caffe2_operators.npz"
CASES = {}
random = np.random.RandomState(0)


def f(*shape):
    return random.standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int32)


def floats(*values):
    return np.array(values, np.float32)


def op(kind, inputs, outputs, **arguments):
    fields = [f'type: "{kind}"']
    fields += [f'input: "{name}"' for name in inputs.split()]
    fields += [f'output: "{name}"' for name in outputs.split()]
    for name, value in arguments.items():
        first = value[0] if isinstance(value, list) else value
        key = "s" if isinstance(first, str) else "f" if isinstance(first, float) else "i"
        if isinstance(value, list):
            key = {"f": "floats", "i": "ints"}[key]
        fields.append(f'arg {{ name: "{name}" {key}: {value!r} }}')
    return f"op {{ {' '.join(fields)} }}\n"


def add_case(kind, text, inputs, outputs):
    text += "".join(f'external_output: "{name}"\n' for name in outputs.split())
    name = f"{kind}-{sum(key.startswith(kind + '-') for key in CASES)}"
    CASES[name] = (text, {f"x{i}": value for i, value in enumerate(inputs)}, outputs.split())


def case(kind, *inputs, outputs="y", **arguments):
    names = " ".join(f"x{i}" for i in range(len(inputs)))
    add_case(kind, op(kind, names, outputs, **arguments), inputs, outputs)


def int8_case(kind, *inputs, bias=None, outputs="q", **arguments):
    """Between quantizing each input and dequantizing the result."""
    steps = {"Y_scale": 0.03, "Y_zero_point": 120}
    text = "".join(op("Int8Quantize", f"x{i}", f"q{i}", **steps) for i in range(len(inputs)))
    names = " ".join(f"q{i}" for i in range(len(inputs)))
    if bias:
        text += op(
            "Int8GivenIntTensorFill", "", "b", shape=[len(bias)], values=bias, Y_scale=0.0009
        )
    text += op(
        kind, names + (" b" if bias else ""), outputs, **{"order": "NHWC", **steps, **arguments}
    )
    add_case(kind, text + op("Int8Dequantize", "q", "y"), inputs, "y")


X, LAST, M = f(1, 4, 5, 6), f(1, 5, 6, 4), f(3, 4)
for kind in [
    "Abs",
    "Ceil",
    "Cos",
    "Elu",
    "Erf",
    "Floor",
    "HardSigmoid",
    "LeakyRelu",
    "Mish",
    "Reciprocal",
    "Relu",
    "Selu",
    "Sin",
    "Softsign",
    "Sqr",
    "Tanh",
    "FloatToHalf",
    "Copy",
    "StopGradient",
    "FlattenToVec",
    "Shape",
    "Transpose",
    "Normalize",
    "ArgMax",
    "ReduceFrontSum",
    "ReduceFrontMean",
    "ReduceFrontMax",
    "ReduceBackMax",
    "ReduceMin",
]:
    case(kind, M)
for kind in ["Log", "Sqrt", "Rsqrt"]:
    case(kind, np.abs(M))
for kind in ["Sub", "Div", "NE", "LT", "LE", "GT", "GE", "Max", "Min", "Sum", "SumRelu"]:
    case(kind, M.round(), f(3, 4).round() + np.float32(kind == "Div") / 2)
for kind in ["And", "Or", "Xor"]:
    case(kind, M > 0, M > 0.5)
case("Not", M > 0)
case("Where", M > 0, M, f(3, 4))
case("Gelu", M, fast_gelu=1)
case("Pow", M, exponent=3.0)
case("Mod", ints(-5, 5, -4), divisor=3, sign_follow_divisor=1)
case("Cast", 9 * M, to="INT32")
case("Add", X, f(4), broadcast=1, axis=1)
case("Mul", X, f(4), broadcast=1, axis_str="C")
case("Add", X, f(5, 6), broadcast=1)
case("PRelu", LAST, f(4), order="NHWC")
case("PRelu", X, f(1))
case("Bucketize", floats(0, 1, 1.5, 2, 3), boundaries=[1.0, 2.0])
case("BatchBoxCox", np.abs(M), floats(0, 1, 0.5, 2), floats(1, 0, -9, 1))

case("Conv", X, f(2, 2, 3, 2), f(2), kernels=[3, 2], strides=[2, 1], pads=[1, 0, 2, 1], group=2)
case("Conv", LAST, f(2, 2, 2, 4), kernel=2, stride=2, legacy_pad=2, order="NHWC")
case("Conv", f(1, 2, 7), f(3, 2, 2), f(3), kernels=[2], dilations=[2])
case("ConvTranspose", X, f(4, 1, 3, 3), f(2), kernel=3, stride=2, pad=1, adj=1, group=2)
case("ConvTranspose", LAST, f(4, 2, 2, 1), f(1), kernel=2, legacy_pad=2, order="NHWC")
for extra in [{}, {"count_include_pad": 1}]:
    case("AveragePool", X, kernel=3, stride=2, pad=1, legacy_pad=3, **extra)
    case("AveragePool", X, kernel=3, stride=2, pad_t=1, pad_l=0, pad_b=0, pad_r=2, **extra)
case("AveragePool", LAST, global_pooling=1, order="NHWC")
case("MaxPool", X, kernel=3, stride=2, legacy_pad=3)
case("MaxPool", X, kernel=2, stride=3, pad=1, legacy_pad=3)
case("MaxPool", X, kernel_h=2, kernel_w=3, stride=2, legacy_pad=2)
case("MaxPool", f(1, 1, 4, 4, 4), kernels=[2, 2, 2], strides=[2, 1, 2])
case("FC", X, f(2, 1, 5, 6), f(2), axis=2, axis_w=2)
case("MatMul", M, f(3, 2), trans_a=1)
case("BatchMatMul", f(2, 3, 4), f(5, 4), trans_b=1, broadcast=1)
case("DotProduct", f(3), f(3))

case("SpatialBN", LAST, f(4), f(4), f(4), np.abs(f(4)), is_test=1, order="NHWC", epsilon=0.1)
case("InstanceNorm", X, f(4), f(4))
case("GroupNorm", LAST, f(4), f(4), group=2, order="NHWC", is_test=1)
case("LayerNorm", X, f(5, 6), f(5, 6), axis=2, elementwise_affine=1, outputs="y mean sigma")
case("AffineChannel", X, f(4), f(4))
case("LRN", X, size=3, alpha=0.5, beta=0.75, bias=2.0, outputs="y scale")
case("Softmax", X, axis=2)
case("ReduceSum", X, axes=[1, 3], keepdims=0)
case("ReduceMean", X, axes=[2])
case("ReduceMax", X, axes=[0, 1])
case("LpNorm", M, average=1)
case("TopK", M.round(), k=2, axis=0, outputs="y i")

case("Concat", LAST, LAST[..., :1], order="NHWC", outputs="y sizes")
case("Split", M, split=[1, 3], outputs="a b")
case("Split", M, axis=0, add_axis=1, outputs="a b c")
case("Reshape", X, shape=[0, 0, -1], outputs="y old")
case("Flatten", X, axis=2)
case("Squeeze", X, dims=[0])
case("ExpandDims", M, dims=[0, 3])
case("Slice", X, starts=[0, 0, -4, 0], ends=[-1, -1, -2, -1])
case("Tile", M, tiles=2, axis=1)
case("Gather", M, ints(2, 0))
case("BatchGather", M, ints(3, 0))
case("ChannelShuffle", X, group=2)
case("NHWC2NCHW", LAST)
case("Dropout", M, is_test=1)
case("ConstantFill", ints(2, 3).astype(np.int64), input_as_shape=1, value=7, dtype=2)
case("PadImage", LAST, pads=[1, 0, 2, 1], mode="edge", order="NHWC")
case("PadImage", X, pad=1, value=2.0)
case("ResizeNearest", X, height_scale=1.5, width_scale=0.5)
LENGTHS = ints(2, 0, 0, 1, 0)
case("LengthsMean", M, LENGTHS)
case("LengthsToSegmentIds", LENGTHS)
case("SparseLengthsSum", M, ints(2, 2, 0), LENGTHS)
case("SparseLengthsMean", M, ints(2, 1, 0), LENGTHS)
case("SparseLengthsWeightedSum", M, f(3), ints(2, 2, 0), LENGTHS)

PAIR, ROIS = f(2, 2, 5, 6), floats([0, 1, 2, 9, 7], [1, -3, 0.6, 4.2, 12])
INFO = floats([40, 48, 1.5], [33.5, 40, 1])
for aligned in (0, 1):
    case("RoIAlign", PAIR, ROIS, pooled_h=2, pooled_w=3, spatial_scale=0.5, aligned=aligned)
case("RoIPool", PAIR, ROIS, pooled_h=2, pooled_w=2, spatial_scale=0.5, is_test=1)
for plus_one in (0, 1):
    case(
        "GenerateProposals",
        PAIR,
        f(2, 8, 5, 6) / 2,
        INFO,
        floats([-4, -4, 11, 11], [-12, -2, 19, 9]),
        outputs="rois scores",
        spatial_scale=0.125,
        pre_nms_topN=40,
        post_nms_topN=12,
        min_size=8.0,
        nms_thresh=0.3,
        legacy_plus_one=plus_one,
    )
    case(
        "BBoxTransform",
        ROIS,
        9 * f(2, 8),
        INFO,
        outputs="y counts",
        weights=[10.0, 10.0, 5.0, 5.0],
        apply_scale=plus_one,
        legacy_plus_one=plus_one,
    )
    corners = np.abs(f(20, 3, 2))
    boxes = np.concatenate([corners, corners + 2], 2).reshape(20, 12)
    case(
        "BoxWithNMSLimit",
        f(20, 3),
        boxes,
        floats(12, 8),
        outputs="scores boxes classes counts",
        detections_per_im=4,
        nms=0.4,
        legacy_plus_one=plus_one,
    )
case(
    "BoxWithNMSLimit",
    f(20, 3),
    boxes[:, :4],
    outputs="scores boxes classes",
    cls_agnostic_bbox_reg=1,
)
case("BoxWithNMSLimit", f(20, 3), boxes, outputs="scores boxes classes", score_thresh=9.0)

OTHER = {"Y_scale": 0.11, "Y_zero_point": 99}
int8_case("Int8ConvRelu", LAST, f(2, 3, 3, 4), bias=[500, -900], kernel=3, pad=1, **OTHER)
int8_case("Int8ConvTranspose", LAST, f(4, 2, 2, 2), bias=[500, -900], kernel=2, stride=2, **OTHER)
int8_case("Int8FC", M, f(2, 4), bias=[500, -900], **OTHER)
int8_case("Int8Add", LAST, f(1, 5, 6, 4), Y_scale=0.06)
int8_case("Int8SumRelu", LAST, f(1, 5, 6, 4), **OTHER)
int8_case("Int8AveragePool", LAST, kernel=2, stride=2, pad=1)
int8_case("Int8AveragePoolRelu", LAST, global_pooling=1, Y_scale=0.002)
int8_case("Int8MaxPool", LAST, kernel=3, stride=2, pad=1)
int8_case("Int8Relu", LAST)
int8_case("Int8LeakyRelu", LAST, alpha=0.13, **OTHER)
int8_case("Int8Sigmoid", LAST, Y_scale=1 / 256, Y_zero_point=0)
int8_case("Int8Softmax", M, Y_scale=1 / 256, Y_zero_point=0)
int8_case("Int8Concat", LAST, LAST)
int8_case("Int8ChannelShuffle", LAST, group=2, kernel=1)
int8_case("Int8Flatten", LAST)
int8_case("Int8Reshape", LAST, shape=[0, -1], outputs="q old")
int8_case("Int8Slice", M, starts=[0, 1], ends=[-1, 3])
int8_case("Int8Transpose", M, axes=[1, 0])
int8_case("Int8ResizeNearest", LAST, height_scale=2.0, width_scale=2.0)


def record():
    from caffe2.proto import caffe2_pb2
    from caffe2.python import workspace
    from google.protobuf import text_format

    arrays = {}
    for name, (text, inputs, outputs) in CASES.items():
        workspace.ResetWorkspace()
        for key, value in inputs.items():
            workspace.FeedBlob(key, value)
        workspace.RunNetOnce(text_format.Parse(text, caffe2_pb2.NetDef()))
        arrays.update({f"{name}:{key}": workspace.FetchBlob(key) for key in outputs})
    np.savez_compressed(RECORD, **arrays)


if __name__ == "__main__":
    record()
