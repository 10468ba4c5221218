"""Each Caffe layer against its formula, and against OpenCV."""

import math

import numpy as np
import pytest
from caffe_models import layer, normal, results, save

X = normal(2, 4, 5, 6)
Z = normal(2, 4, 5, 6, seed=1)
C = normal(4)
V = np.abs(normal(4, seed=1)) + 0.5
CASES = {}


def case(name, text, expected, opencv=True, **inputs):
    inputs = {key: np.asarray(value, np.float32) for key, value in (inputs or {"x": X}).items()}
    CASES[name] = (
        text,
        inputs,
        expected if isinstance(expected, dict) else {"y": expected},
        opencv,
    )


def channels(vector):
    return vector[:, None, None]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def pooled(x, method, size, stride, pad, rounding=math.ceil):
    def spans(length):
        count = rounding((length + 2 * pad - size) / stride) + 1
        count -= bool(pad) and (count - 1) * stride >= length + pad
        return [
            (i * stride - pad, min(i * stride - pad + size, length + pad)) for i in range(count)
        ]

    def cell(top, bottom, left, right):
        part = x[:, :, max(top, 0) : bottom, max(left, 0) : right]
        area = (bottom - top) * (right - left)
        return part.max((2, 3)) if method == "MAX" else part.sum((2, 3)) / area

    grid = [[cell(*row, *column) for column in spans(x.shape[3])] for row in spans(x.shape[2])]
    return np.transpose(grid, (2, 3, 0, 1))


for method, size, stride, pad in [
    ("MAX", 3, 2, 0),
    ("AVE", 3, 2, 0),
    ("AVE", 3, 2, 1),
    ("AVE", 2, 3, 1),
]:
    options = f"pool: {method} kernel_size: {size} stride: {stride} pad: {pad}"
    case(
        options,
        layer("Pooling", f"pooling_param {{ {options} }}"),
        pooled(X, method, size, stride, pad),
    )
for options, opencv in [("round_mode: FLOOR", False), ("ceil_mode: false", True)]:
    text = layer("Pooling", f"pooling_param {{ kernel_size: 3 stride: 2 {options} }}")
    case(options, text, pooled(X, "MAX", 3, 2, 0, math.floor), opencv)
case(
    "global",
    layer("Pooling", "pooling_param { pool: AVE global_pooling: true }"),
    X.mean((2, 3), keepdims=True),
)
case(
    "mask",
    layer(
        "Pooling", "pooling_param { kernel_h: 1 kernel_w: 2 stride_h: 1 stride_w: 2 }", tops="y m"
    ),
    {"y": [[[[2, 7], [5, 9]]] * 2], "m": [[[[1, 2], [4, 7]]] * 2]},
    x=[[[[1, 2, 7, 3], [5, 4, 8, 9]]] * 2],
)
levels = [X[..., :4, :4].max((2, 3)), pooled(X[..., :4, :4], "MAX", 2, 2, 0).reshape(2, -1)]
case(
    "spp",
    layer("SPP", "spp_param { pyramid_height: 2 }"),
    np.concatenate(levels, 1),
    False,
    x=X[..., :4, :4],
)

W = normal(4, 2, 1, 2)
grouped = X.reshape(2, 2, 2, 5, 6)[..., ::2, :]
taps = np.stack([grouped[..., :4], grouped[..., 2:]], -1)
options = "num_output: 4 group: 2 kernel_size: 1 kernel_size: 2 stride_h: 2 stride_w: 1 dilation: 2"
case(
    "conv",
    layer("Convolution", f"convolution_param {{ {options} }}", weights=[W, C]),
    np.einsum("ngchwk,gock->ngohw", taps, W.reshape(2, 2, 2, 2)).reshape(2, 4, 3, 4) + channels(C),
)
W = normal(4, 3, 2, 2)
options = "num_output: 3 kernel_size: 2 stride: 2 pad: 1 bias_term: false"
case(
    "deconv",
    layer("Deconvolution", f"convolution_param {{ {options} }}", weights=[W]),
    np.einsum("nchw,coij->nohiwj", X, W).reshape(2, 3, 10, 12)[..., 1:-1, 1:-1],
)
W = normal(4, 30)
case(
    "dense",
    layer("InnerProduct", "inner_product_param { num_output: 4 axis: 2 }", weights=[W, C]),
    X.reshape(2, 4, 30) @ W.T + C,
)
case(
    "dense transposed",
    layer(
        "InnerProduct",
        "inner_product_param { num_output: 4 axis: -2 transpose: true }",
        weights=[W.T, C],
    ),
    X.reshape(2, 4, 30) @ W.T + C,
    False,
)
case(
    "embed",
    layer("Embed", "embed_param { num_output: 4 input_dim: 30 }", weights=[W.T, C]),
    W.T[[3, 29]] + C,
    False,
    x=[3, 29],
)

case(
    "batch norm",
    layer("BatchNorm", "batch_norm_param { eps: 0.25 }", weights=[C, V, [2]]),
    (X - channels(C / 2)) / np.sqrt(channels(V / 2) + 0.25),
)
case(
    "batch norm, untrained",
    layer("BatchNorm", "batch_norm_param { eps: 0.25 }", weights=[C, V, [0]]),
    2 * X,
    False,
)
case(
    "batch statistics",
    layer("BatchNorm", "batch_norm_param { use_global_stats: false }", weights=[C, V, [1]]),
    (X - channels(X.mean((0, 2, 3)))) / np.sqrt(channels(X.var((0, 2, 3))) + 1e-5),
    False,
)
case(
    "scale",
    layer("Scale", "scale_param { bias_term: true }", weights=[V, C]),
    X * channels(V) + channels(C),
)
S = normal(2, 4)
case(
    "scale by input",
    layer("Scale", "scale_param { axis: 0 }", "x s"),
    X * S[..., None, None],
    x=X,
    s=S,
)
case(
    "bias",
    layer("Bias", "bias_param { axis: 2 num_axes: -1 }", weights=[Z[0, 0]]),
    X + Z[0, 0],
    False,
)
case(
    "axpy",
    layer("Axpy", "", "s x z"),
    X * S[..., None, None] + Z,
    False,
    s=S[..., None, None],
    x=X,
    z=Z,
)
squares = np.pad(X**2, [(0, 0), (1, 1), (0, 0), (0, 0)])
case(
    "lrn",
    layer("LRN", "lrn_param { local_size: 3 alpha: 0.6 }"),
    X / (1 + 0.2 * sum(squares[:, i : i + 4] for i in range(3))) ** 0.75,
)
case(
    "lrn within",
    layer("LRN", "lrn_param { local_size: 3 norm_region: WITHIN_CHANNEL }"),
    X / (1 + pooled(X**2, "AVE", 3, 1, 1)) ** 0.75,
    False,
)
case("mvn", layer("MVN"), (X - X.mean((2, 3), keepdims=True)) / X.std((2, 3), keepdims=True))
case(
    "normalize",
    layer("Normalize", "norm_param { across_spatial: false channel_shared: false }", weights=[V]),
    X / np.linalg.norm(X, axis=1, keepdims=True) * channels(V),
)
case("softmax", layer("Softmax"), np.exp(X) / np.exp(X).sum(1, keepdims=True))
case(
    "reduction",
    layer("Reduction", "reduction_param { operation: ASUM axis: 2 coeff: 2 }"),
    2 * np.abs(X).sum((2, 3)),
    False,
)
case(
    "arg max",
    layer("ArgMax", "argmax_param { top_k: 2 out_max_val: true }"),
    [[[3, 1], [7, 7]]],
    False,
    x=[[1, 7, 2, 7]],
)
case("arg max on an axis", layer("ArgMax", "argmax_param { axis: 1 }"), X.argmax(1)[:, None], False)

case("abs", layer("AbsVal"), np.abs(X))
case("bnll", layer("BNLL"), np.logaddexp(X, 0))
case("clip", layer("Clip", "clip_param { min: -1 max: 0.5 }"), X.clip(-1, 0.5), False)
case("elu", layer("ELU", "elu_param { alpha: 2 }"), np.where(X > 0, X, 2 * np.expm1(X)))
case("exp", layer("Exp", "exp_param { base: 2 scale: 0.5 shift: 1 }"), 2 ** (X / 2 + 1))
case("log", layer("Log", "log_param { base: 10 shift: 9 }"), np.log10(X + 9), False)
case("power", layer("Power", "power_param { power: 2 scale: 3 shift: 1 }"), (3 * X + 1) ** 2)
case("prelu", layer("PReLU", weights=[C]), np.where(X > 0, X, X * channels(C)))
case("leaky", layer("ReLU", "relu_param { negative_slope: 0.5 }"), np.maximum(X, X / 2))
case("relu6", layer("ReLU6"), (9 * X).clip(0, 6), x=9 * X)
case("sigmoid", layer("Sigmoid"), sigmoid(X))
case("swish", layer("Swish", "swish_param { beta: 2 }"), X * sigmoid(2 * X), False)
case("tanh", layer("TanH"), np.tanh(X))
case("threshold", layer("Threshold", "threshold_param { threshold: 0.5 }"), X > 0.5, False)
case(
    "weighted sum", layer("Eltwise", "eltwise_param { coeff: [2, -1] }", "x z"), 2 * X - Z, x=X, z=Z
)
case("max", layer("Eltwise", "eltwise_param { operation: MAX }", "x z"), np.maximum(X, Z), x=X, z=Z)

case(
    "concat",
    layer("Concat", "concat_param { axis: -1 }", "x z"),
    np.concatenate([X, Z], 3),
    x=X,
    z=Z,
)
case(
    "crop",
    layer("Crop", "crop_param { offset: [1, 2] }", "x z"),
    X[..., 1:3, 2:5],
    x=X,
    z=Z[..., :2, :3],
)
case("dropout", layer("Dropout", "dropout_param { dropout_ratio: 0.5 }"), X)
case("flatten", layer("Flatten", "flatten_param { end_axis: 2 }"), X.reshape(2, 20, 6))
case("permute", layer("Permute", "permute_param { order: [0, 3] }"), X.transpose(0, 3, 1, 2), False)
case(
    "reshape",
    layer("Reshape", "reshape_param { shape { dim: [0, -1, 2] } axis: 1 }"),
    X.reshape(2, 4, 15, 2),
)
case("shuffle", layer("ShuffleChannel", "shuffle_channel_param { group: 2 }"), X[:, [0, 2, 1, 3]])
case(
    "slice",
    layer("Slice", "slice_param { slice_point: 1 }", tops="a b"),
    {"a": X[:, :1], "b": X[:, 1:]},
)
case("split", layer("Split", tops="a b"), {"a": X, "b": X})
case("tile", layer("Tile", "tile_param { axis: 2 tiles: 2 }"), np.tile(X, (1, 1, 2, 1)), False)
case("reindex", layer("BatchReindex", "", "x i"), X[[1, 1, 0]], False, x=X, i=[1, 1, 0])
case(
    "upsample", layer("Upsample", "upsample_param { scale: 2 }"), X.repeat(2, 2).repeat(2, 3), False
)
case(
    "interp",
    layer("Interp", "interp_param { zoom_factor: 2 }"),
    [[[[0, 1, 2], [2, 3, 4], [4, 5, 6]]]],
    False,
    x=[[[[0, 2], [4, 6]]]],
)
case(
    "roi pooling",
    layer("ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 2 spatial_scale: 0.5 }", "x r"),
    pooled(X[1:, :, :4, 1:5], "MAX", 2, 2, 0),
    x=X,
    r=[[1, 2, 0, 8, 6]],
)


def recurrent_case(kind, weights, step):
    x, marks = normal(3, 2, 5), np.array([[0, 0], [1, 0], [1, 1]])
    state, outputs = np.zeros((2, 2, 2)), []
    for row, mark in zip(x, marks, strict=False):
        hidden, memory = state * mark[:, None]
        output, *state = step(row @ weights[0].T + weights[1] + hidden @ weights[2].T, memory)
        outputs.append(output)
    text = layer(kind, "recurrent_param { num_output: 2 }", "x m", weights=weights)
    case(kind, text, outputs, False, x=x, m=marks)


def lstm_step(sums, memory):
    i, f, o, g = np.split(sums, 4, 1)
    memory = sigmoid(f) * memory + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(memory), sigmoid(o) * np.tanh(memory), memory


recurrent_case("LSTM", [normal(8, 5), normal(8), normal(8, 2)], lstm_step)
R = [normal(2, 5), normal(2), normal(2, 2), normal(2, 2, seed=1), normal(2, seed=1)]
recurrent_case(
    "RNN", R, lambda sums, memory: (np.tanh(np.tanh(sums) @ R[3].T + R[4]), np.tanh(sums), memory)
)

# Two cells of 10 by 10 pixels; each has boxes of 4 x 4, 6 x 6, 8 x 2 and 2 x 8.
halves = np.array([[2, 2], [3, 3], [4, 1], [1, 4]])
priors = np.array(
    [np.hstack([centre - halves, centre + halves]) for centre in np.array([[5, 5], [15, 5]])]
)
options = "min_size: 4 max_size: 9 aspect_ratio: 4 variance: [0.1, 0.1, 0.2, 0.2]"
case(
    "prior box",
    layer("PriorBox", f"prior_box_param {{ {options} }}", "x image"),
    [[(priors / [20, 10, 20, 10]).ravel(), [0.1, 0.1, 0.2, 0.2] * 8]],
    x=np.zeros((1, 1, 1, 2)),
    image=np.zeros((1, 1, 10, 20)),
)

BOXES = np.array([[0.1, 0.1, 0.5, 0.5], [0.1, 0.1, 0.5, 0.6], [0.6, 0.6, 0.9, 0.9]])
SCORES = [[0, 0.7, 0.2, 0, 0.8, 0.1, 0, 0.3, 0.9]]  # for each box, of three classes


def detection_case(name, options, rows, offsets=((0,) * 12,), scores=SCORES):
    options += " background_label_id: 0" + ("" if "share" in options else " share_location: true")
    options += "" if "code_type" in options else " code_type: CORNER"  # OpenCV has no defaults
    text = layer(
        "DetectionOutput", f"detection_output_param {{ num_classes: 3 {options} }}", "l s p"
    )
    case(name, text, [[rows]], l=offsets, s=scores, p=[[BOXES.ravel(), [0.5] * 12]])


USUAL = "confidence_threshold: 0.25 nms_param { nms_threshold: 0.5 }"
FOUND = [[0, 1, 0.8, *BOXES[1]], [0, 1, 0.3, *BOXES[2]], [0, 2, 0.9, *BOXES[2]]]
detection_case("suppressed", f"{USUAL} keep_top_k: 9", FOUND)
detection_case("the best two", f"{USUAL} keep_top_k: 2", [FOUND[0], FOUND[2]])
detection_case(
    "two ranked",
    "confidence_threshold: 0.25 keep_top_k: 9 nms_param { nms_threshold: 0.5 top_k: 2 }",
    [FOUND[0], FOUND[2]],
)
detection_case("nothing found", f"{USUAL} keep_top_k: 9", [[0] + [-1] * 6], scores=[[0] * 9])
detection_case(
    "second image",
    f"{USUAL} keep_top_k: 1",
    [[1, *FOUND[2][1:]]],
    [[0] * 12] * 2,
    [[0] * 9, *SCORES],
)
detection_case(
    "by centre",
    f"{USUAL} keep_top_k: 1 code_type: CENTER_SIZE",
    [[0, 2, 0.9, 0.75, 0.45, 1.05, 1.05]],
    [[0] * 8 + [1, 0, 0, 2 * math.log(2)]],
)
detection_case(
    "boxes by class",
    f"{USUAL} keep_top_k: 1 share_location: false",
    [[0, 2, 0.9, 0.7, 0.6, 0.9, 0.9]],
    [[0] * 32 + [0.2, 0, 0, 0]],
)


@pytest.mark.parametrize("name", CASES)
def test_a_layer_follows_its_formula(assay, tmp_path, name):
    text, inputs, expected, _ = CASES[name]
    got = results(assay, tmp_path, *save(tmp_path, text, inputs))
    assert got.keys() == expected.keys()
    for key, value in expected.items():
        np.testing.assert_allclose(got[key], np.asarray(value, np.float32), 1e-5, 2e-6, strict=True)


def test_an_unpadded_pool_keeps_a_window_that_starts_outside(assay, tmp_path):
    text = layer("Pooling", "pooling_param { kernel_size: 1 stride: 2 }")
    y = results(assay, tmp_path, *save(tmp_path, text, {"x": X}))["y"]
    assert y.shape == (2, 4, 3, 4)
    np.testing.assert_array_equal(y[..., :3], X[..., ::2, ::2])


@pytest.mark.heavy
@pytest.mark.parametrize("name", [name for name, row in CASES.items() if row[3]])
def test_opencv_agrees(assay, tmp_path, opencv_4, name):
    assay.report("verify", *save(tmp_path, *CASES[name][:2]), "--backend", *opencv_4)


@pytest.mark.heavy
@pytest.mark.parametrize("inputs", [1, 3, 16])
def test_winograd_on_few_channels_agrees_but_float16_weights_do_not(
    assay, tmp_path, opencv_4, inputs
):
    weights = normal(16, inputs, 3, 3)
    options = "convolution_param { num_output: 16 kernel_size: 3 bias_term: false }"
    coarse = tmp_path / "coarse"
    coarse.mkdir()
    x = {"x": normal(1, inputs, 50, 50)}
    arguments = save(tmp_path, layer("Convolution", options, weights=[weights]), x)
    other = save(coarse, layer("Convolution", options, weights=[weights.astype("f2")]), x)[0]
    assay.report("verify", *arguments, "--backend", *opencv_4)
    assay.report("verify", *arguments, "--against", other, "--backend", *opencv_4, status=1)
