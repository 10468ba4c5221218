"""Writes small GraphDefs with TensorFlow's own results: python make_cases.py FOLDER.

Each case is a function of placeholders, which is saved once with their shapes and once without.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

v1, raw, nn = tf.compat.v1, tf.raw_ops, tf.nn
random = np.random.default_rng(0)


def reals(*shape, low=-2, high=2):
    return random.uniform(low, high, shape).astype(np.float32)


def ints(*shape, low=0, high=4, dtype=np.int32):
    return random.integers(low, high, shape).astype(dtype)


def recurrence(x):
    """A list that is read, and one that is written only in part."""
    steps = tf.TensorArray(tf.float32, tf.shape(x)[0]).unstack(x)
    written = tf.TensorArray(tf.float32, 6, clear_after_read=False, element_shape=[3])
    weights = tf.constant(reals(3, 3))

    def step(i, state, written):
        state = tf.tanh(tf.linalg.matvec(weights, state) + steps.read(i))
        state = tf.cond(tf.reduce_sum(state) > 0, lambda: state * 2, lambda: state - 1)
        return i + 1, tf.reshape(state, [3]), written.write(i, tf.reshape(state, [3]))

    start = (0, tf.zeros(3), written)
    _, state, written = tf.while_loop(lambda i, *_: i < tf.shape(x)[0], step, start)
    return state, written.stack(), written.gather([2, 0]), written.size()


def nested_loops(x):
    def outer(i, total):
        inner = tf.while_loop(lambda j, _: j < i, lambda j, t: (j + 1, t * 0.5 + x), (0, total))
        return i + 1, inner[1] + 1

    def loop():
        return tf.while_loop(lambda i, _: i < 4, outer, (0, x))[1]

    return [tf.cond(sign * tf.reduce_sum(x) > 0, loop, lambda: -x) for sign in (1, -1)]


@tf.function
def moments(x):
    values, indices = tf.math.top_k(x, 2)
    return tf.reduce_mean(values), tf.split(x, 2, 1)[1], indices


def block_lstm(op, x, **options):
    weights = {name: reals(3) for name in ("wci", "wcf", "wco")}
    state = {"cs_prev": reals(2, 3), "h_prev": reals(2, 3), "w": reals(7, 12), "b": reals(12)}
    if op != "LSTMBlockCell":
        options["seq_len_max"] = np.int64(5)
    return getattr(raw, op)(x=x, use_peephole=True, **weights, **state, **options)


def suppression(op, boxes, scores, **options):
    limits = {"max_output_size": 8, "iou_threshold": 0.3}
    return getattr(raw, op)(boxes=boxes, scores=scores, **limits, **options)


def dequantized(mode, dtype):
    q = tf.bitcast(ints(3, 4, high=256, dtype=np.uint8), dtype)
    return raw.Dequantize(input=q, min_range=-1.3, max_range=2.1, mode=mode)


def resized(x):
    ways = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    ops = [raw.ResizeBilinear, raw.ResizeBicubic, raw.ResizeNearestNeighbor]
    return [
        op(images=x, size=size, **way) for op in ops for way in ways for size in ([11, 4], [1, 9])
    ]


def cropped(x, boxes):
    return [
        tf.image.crop_and_resize(x, boxes, [1, 0, 1], size, method, 0.5)
        for size in ([3, 4], [1, 2])
        for method in ("bilinear", "nearest")
    ]


def transposed_convolutions(x):
    pads = [[0, 0], [1, 0], [0, 2], [0, 0]]
    ways = [("SAME", 9, 10), ("SAME", 10, 9), ("VALID", 11, 10), ("VALID", 12, 11), (pads, 10, 8)]
    return [
        nn.conv2d_transpose(x, reals(3, 2, 4, 3), tf.stack([tf.shape(x)[0], h, w, 4]), 2, padding)
        for padding, h, w in ways
    ]


def batch_norms(x):
    operands = {k: reals(3, low=0.5) for k in ("scale", "offset", "mean", "variance")}
    ops = [raw.FusedBatchNorm, raw.FusedBatchNormV2, raw.FusedBatchNormV3]
    ways = [{"is_training": False}, {}, {"exponential_avg_factor": 0.3}]
    return [op(x=x, **operands, **way)[: 3 if way != ways[0] else 1] for op in ops for way in ways]


def unary(x):
    ops = "Erf Erfc Ceil Round Tan Inv Softsign IsFinite Snapshot OnesLike L2Loss"
    return [getattr(raw, op)(**{ARGUMENT.get(op, "x"): x}) for op in ops.split()]


def binary(ops):
    return lambda a, b: [getattr(raw, op)(x=a, y=b) for op in ops.split()]


def segments(x):
    ids, rows = [0, 0, 2, 3, 3], [4, 1, 0, 0, 2]
    return [
        [getattr(tf.math, f"segment_{how}")(x, ids) for how in ("mean", "min", "max", "prod")],
        [getattr(tf.math, f"unsorted_segment_{how}")(x, rows, 6) for how in ("min", "max", "prod")],
        [getattr(tf.sparse, f"segment_{how}")(x, rows, ids) for how in ("sum", "mean", "sqrt_n")],
        tf.sparse.segment_mean(x, rows, ids, num_segments=6),
    ]


def scatters(x):
    at = [[3], [0], [3]]
    ops = [tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_sub, tf.tensor_scatter_nd_max]
    return [op(x, at, x[:3] * 2) for op in ops], tf.tensor_scatter_nd_update(x, at[:2], x[1:3])


def spectra(x):
    spectrum = raw.RFFT(input=x * tf.signal.hann_window(12), fft_length=[10])
    turned = tf.complex(tf.math.imag(spectrum), tf.math.real(spectrum))
    return tf.abs(spectrum), raw.IRFFT(input=turned, fft_length=[10])


def speech(x):
    power = raw.AudioSpectrogram(input=x, window_size=100, stride=30, magnitude_squared=True)
    plain = raw.AudioSpectrogram(input=x, window_size=64, stride=64)
    return plain, raw.Mfcc(spectrogram=power, sample_rate=8000, filterbank_channel_count=14)


ARGUMENT = {"Softsign": "features", "Snapshot": "input", "L2Loss": "t"}
IMAGE, MATRIX, CUBE = reals(2, 5, 5, 3), reals(5, 4), reals(2, 3, 4)
BOXES, SCORES = reals(20, 4, low=0, high=1), reals(20, low=0, high=1)
SIGNED = ints(3, 4, low=-9, high=9), ints(4, low=1, high=5) * np.int32([1, -1, 1, -1])
SOME_ZEROS = np.float32([0, 1, 0, 2]), np.float32([0, 0.5, 3, 4])
EXPLICIT = [[0, 0], [1, 0], [1, 1], [0, 0]]
CASES = {
    "unary": (unary, MATRIX),
    "real_pairs": (
        binary("FloorDiv FloorMod TruncateDiv Mod ApproximateEqual"),
        MATRIX,
        reals(5, 4),
    ),
    "whole_pairs": (
        binary(
            "FloorDiv FloorMod TruncateDiv TruncateMod Div "
            "BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift"
        ),
        *SIGNED,
    ),
    "zero_pairs": (binary("Xlogy Xdivy Xlog1py MulNoNan DivNoNan"), *SOME_ZEROS),
    "casts": (
        lambda x: (
            [tf.cast(x * 9, t) for t in (tf.int8, tf.bool, tf.half, tf.double)]
            + [tf.bitcast(x, tf.int32)]
        ),
        MATRIX,
    ),
    "choices": (
        lambda x: [
            raw.ClipByValue(t=x, clip_value_min=-1.0, clip_value_max=0.5),
            tf.where(x > 0, x, 3.0),
            v1.where(x[:, 0] > 0, x, -x),
            tf.where(x > 1),
        ],
        MATRIX,
    ),
    "shapes": (
        lambda x: [
            tf.shape_n([x, x[0]], tf.int64),
            raw.Size(input=x),
            raw.Rank(input=x),
            tf.reshape(x, [-1, 2]),
            tf.squeeze(x[:1]),
            tf.broadcast_dynamic_shape(tf.shape(x), [5, 1, 1, 1]),
        ],
        CUBE,
    ),
    "slices": (
        lambda x: [
            x[..., ::-2],
            x[1, None, :, -1],
            x[:, 5:],
            tf.slice(x, [0, 1, 1], [-1, 2, 2]),
            tf.split(x, [1, -1, 2], 2),
            tf.unstack(x, 3, 1),
            tf.stack([x, -x], -2),
        ],
        CUBE,
    ),
    "turns": (
        lambda x: [
            tf.roll(x, [1, -5, 2], [0, 2, 2]),
            tf.reverse(x, [0, -1]),
            tf.reverse_sequence(x, [4, 2], 2),
            tf.tile(x, [2, 1, 2]),
            raw.Concat(concat_dim=1, values=[x, x]),
        ],
        CUBE,
    ),
    "ranges": (
        lambda a: [
            tf.range(a, 5.0, 0.7),
            raw.LinSpace(start=a, stop=2.0, num=5),
            raw.LinSpace(start=a, stop=2.0, num=1),
            tf.fill([2, 3], a),
        ],
        np.float32(0.25),
    ),
    "blocks": (
        lambda x: raw.BatchToSpace(
            input=raw.SpaceToBatch(input=x, paddings=[[1, 0], [0, 1]], block_size=2) * 2,
            crops=[[0, 1], [2, 0]],
            block_size=2,
        ),
        IMAGE,
    ),
    "gathers": (
        lambda x, i: [
            tf.gather(x, i, axis=2, batch_dims=1),
            tf.one_hot(i - 1, 3, axis=1),
            tf.gather_nd(x, i[:, :2] % 2),
        ],
        CUBE,
        ints(2, 5),
    ),
    "scatters": (scatters, MATRIX),
    "searches": (
        lambda i: [
            tf.unique_with_counts(i),
            raw.ListDiff(x=i, y=[1, 3]),
            tf.searchsorted([0, 1, 1, 3], i),
            tf.searchsorted([0, 1, 1, 3], i, "right"),
            raw.Bucketize(input=i, boundaries=[0.5, 2]),
        ],
        ints(9),
    ),
    "ranks": (
        lambda x: [
            tf.math.top_k(x, 3),
            tf.argmin(x, 1, tf.int32),
            raw.InTopK(predictions=x, targets=[0, 1, 2, 3, 0], k=2),
        ],
        MATRIX,
    ),
    "stitches": (
        lambda x: [
            tf.dynamic_partition(x, [2, 0, 2, 0, 0], 3),
            tf.dynamic_stitch([[2, 0], 1, [0, 3]], [x[:2], x[2], x[3:]]),
            raw.SparseToDense(
                sparse_indices=[1, 3], output_shape=[5], sparse_values=x[0, :2], default_value=9.0
            ),
        ],
        MATRIX,
    ),
    "matrices": (
        lambda x: [
            tf.linalg.diag(x, padding_value=2),
            tf.linalg.diag_part(x),
            tf.linalg.set_diag(x, x[..., 0] * 2),
            tf.linalg.band_part(x, 1, -1),
            tf.linalg.det(x[..., :3]),
            tf.einsum("bij,bkj->bik", x, x),
        ],
        CUBE,
    ),
    "segments": (segments, MATRIX),
    "losses": (
        lambda x: [
            raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=[0, 3, 1, 1, 2]),
            raw.SoftmaxCrossEntropyWithLogits(features=x, labels=nn.softmax(-x)),
            tf.math.reduce_euclidean_norm(x, 0),
        ],
        MATRIX,
    ),
    "batch_norms": (batch_norms, IMAGE),
    "convolutions": (
        lambda x: [
            nn.conv2d(x, reals(2, 3, 3, 4), [2, 1], EXPLICIT),
            nn.conv2d(x, reals(2, 2, 1, 6), 1, "SAME"),
            nn.conv2d(x, reals(2, 2, 3, 2), 1, "SAME", dilations=2),
            nn.depthwise_conv2d(x, reals(3, 2, 3, 2), [1, 2, 2, 1], "SAME"),
        ],
        IMAGE,
    ),
    "transposed_convolutions": (transposed_convolutions, IMAGE),
    "pools": (
        lambda x: [
            nn.max_pool2d(x, 2, 2, EXPLICIT),
            nn.avg_pool2d(x, 3, 2, "SAME"),
            raw.MaxPoolV2(input=x, ksize=[1, 2, 3, 1], strides=[1, 1, 2, 1], padding="SAME"),
            nn.max_pool_with_argmax(x, 3, 2, "SAME"),
            nn.lrn(x, 1, 2, 0.5, 0.75),
        ],
        IMAGE,
    ),
    "patches": (
        lambda x: [
            tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 1, 1], [1, 2, 1, 1], p)
            for p in ("SAME", "VALID")
        ],
        IMAGE,
    ),
    "resized": (resized, IMAGE),
    "cropped": (
        cropped,
        IMAGE,
        np.float32([[0, 0, 1, 1], [0.9, 0.2, 0.1, 0.7], [-0.2, 0.5, 0.6, 1.3]]),
    ),
    "suppression": (
        lambda b, s: [
            suppression("NonMaxSuppression", b, s),
            suppression(
                "NonMaxSuppressionV4", b, s, score_threshold=0.7, pad_to_max_output_size=True
            ),
            suppression("NonMaxSuppressionV5", b, s, score_threshold=0.4, soft_nms_sigma=0.5),
        ],
        BOXES,
        SCORES,
    ),
    "fake_quant": (
        lambda x: [
            tf.quantization.fake_quant_with_min_max_args(x, -0.7, 1.9, 5),
            tf.quantization.fake_quant_with_min_max_vars(x, 0.0, 0.0),
            tf.quantization.fake_quant_with_min_max_vars_per_channel(x, x[0] - 2, x[1] + 2.5),
        ],
        MATRIX,
    ),
    "dequantize": (
        lambda x: [
            x + dequantized(m, t)
            for m in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
            for t in (tf.quint8, tf.qint8)
        ],
        reals(4),
    ),
    "block_lstm": (
        lambda x: [
            block_lstm("BlockLSTM", x, cell_clip=0.8),
            block_lstm("BlockLSTMV2", x),
            block_lstm("LSTMBlockCell", x[0]),
        ],
        reals(5, 2, 4),
    ),
    "block_gru": (
        lambda x: raw.GRUBlockCell(
            x=x, h_prev=reals(5, 3), w_ru=reals(7, 6), w_c=reals(7, 3), b_ru=reals(6), b_c=reals(3)
        ),
        MATRIX,
    ),
    "spectra": (spectra, reals(2, 12)),
    "speech": (speech, reals(300, 2, low=-1, high=1)),
    "calls": (moments, MATRIX),
}
CONTROL = {
    "recurrence": (recurrence, reals(4, 3)),
    "nested_loops": (nested_loops, reals(3)),
    "cases": (
        lambda x, i: [
            tf.switch_case(i + k, [lambda: x, lambda: x * 2, lambda: x * x]) for k in range(-1, 4)
        ],
        MATRIX,
        np.int32(0),
    ),
    "mapped": (
        lambda x: [tf.map_fn(lambda row: row[::-1] * 2, x), tf.scan(lambda a, b: a * 0.5 + b, x)],
        MATRIX,
    ),
}


def save(path, function, arrays, has_shapes, lowers=False):
    with tf.Graph().as_default() as graph:
        inputs = {f"x{i}": array for i, array in enumerate(arrays)}
        shapes = {k: v.shape if has_shapes else [None] * v.ndim for k, v in inputs.items()}
        results = function(*(v1.placeholder(v.dtype, shapes[k], k) for k, v in inputs.items()))
        results = {f"y{i}": tf.identity(y, f"y{i}") for i, y in enumerate(tf.nest.flatten(results))}
        config = v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with v1.Session(config=config) as session:
            expected = session.run(results, {f"{k}:0": v for k, v in inputs.items()})
    definition = graph.as_graph_def()
    if lowers:
        definition = lowered(definition, inputs, results)
    path.with_suffix(".pb").write_bytes(definition.SerializeToString())
    if has_shapes:
        path.with_suffix(".pbtxt").write_text(str(definition))
    np.savez(path.with_suffix(".inputs.npz"), **inputs)
    np.savez(path.with_suffix(".expected.npz"), **expected)


def lowered(definition, inputs, results):
    """As TensorFlow 2's freezing leaves control flow: in Switch and Merge nodes, with lists."""
    from tensorflow.python.grappler import tf_optimizer

    meta = v1.MetaGraphDef(graph_def=definition)
    meta.collection_def["train_op"].node_list.value.extend([*inputs, *results])
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("function")
    return tf_optimizer.OptimizeGraph(config, meta, verbose=False)


def main(folder):
    for name, (function, *arrays) in {**CASES, **CONTROL}.items():
        save(folder / name, function, arrays, True)
        save(folder / f"{name}-open", function, arrays, False)
    for name, (function, *arrays) in CONTROL.items():
        if name != "cases":  # it becomes a Switch with more than two sides
            save(folder / f"{name}-lowered", function, arrays, True, lowers=True)
    v1.disable_control_flow_v2()
    for name, (function, *arrays) in CONTROL.items():
        if name != "cases":
            save(folder / f"{name}-frames", function, arrays, False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
