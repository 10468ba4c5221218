"""Detection, spectra, segments, text and random draws against LiteRT, and Circle's own operators
against their definitions."""

import flatbuffers.flexbuffers
import numpy as np
import pytest
from lite_models import (
    RELU,
    Graph,
    Tensor,
    assert_same,
    assert_same_as_litert,
    bell,
    const,
    make_model,
    model_object,
    one_node,
    options,
    result,
    run_litert,
    run_reference,
    save_case,
    serialize,
)

RNG = np.random.default_rng(0)


def integers(*values):
    return np.array(values, np.int32)


def uniform(*shape):
    return RNG.random(shape, np.float32)


def suppression(most, sigma=None, scores=None):
    operands = [uniform(40, 4), uniform(40) if scores is None else scores, most, 0.3, 0.2]
    if sigma is None:
        return one_node("NON_MAX_SUPPRESSION_V4", *operands, results=[np.int32] * 2)
    results = [np.int32, np.float32, np.int32]
    return one_node("NON_MAX_SUPPRESSION_V5", *operands, sigma, results=results)


def spectrum(part, shape, lengths):
    graph = Graph()
    graph.add(part, [graph.add("RFFT2D", [shape, lengths], np.complex64)], np.float32)
    return make_model(graph)


def unsorted(kind, data):
    return one_node(f"UNSORTED_SEGMENT_{kind}", data, integers([3, 0], [-1, 3], [0, 1]), 5)


def sparse_embedding(combiner):
    places = integers([0, 0, 0], [1, 0, 0], [1, 0, 1], [2, 1, 0])
    operands = [integers(1, 3, 0, 3), places, [3, 2, 2], uniform(4), (4, 2, 3)]
    table = options("EmbeddingLookupSparse", combiner=combiner)
    return one_node("EMBEDDING_LOOKUP_SPARSE", *operands, results=np.float32, options=table)


def projection(form, *weights):
    operands = [const(bell(5, 4)), RNG.integers(0, 999, (6, 3), np.int32), *weights]
    table = options("LSHProjection", type=form)
    return one_node("LSH_PROJECTION", *operands, results=np.int32, options=table)


def skip_gram(text, **settings):
    return one_node("SKIP_GRAM", const(np.array([text])), options=options("SkipGram", **settings))


TEXT = "a  test of\tall the runs"
CASES = {
    "nms stops at the limit": suppression(3),
    "nms fills up with zeros": suppression(np.int32(50)),
    "nms with scores": suppression(30, 0.0),
    "soft nms": suppression(30, 0.5),
    "spectrum cut": spectrum("REAL", (2, 5, 9), [4, 8]),
    "spectrum padded": spectrum("IMAG", (3, 5), [4, 16]),
    "spectrum of one row": spectrum("COMPLEX_ABS", (3, 1, 30), [1, 32]),
    "segments": one_node("SEGMENT_SUM", (5, 2), integers(0, 0, 1, 2, 2)),
    "integer segments": one_node("SEGMENT_SUM", integers(4, 5, 6), [0, 1, 1]),
    **{f"unsorted {kind}": unsorted(kind, (3, 2, 4)) for kind in ("SUM", "PROD", "MAX", "MIN")},
    "unsorted integers": unsorted("MAX", integers([1, 2], [3, 4], [5, 6])),
    **{f"sparse embedding {combiner}": sparse_embedding(combiner) for combiner in range(3)},
    "lookup": one_node(
        "HASHTABLE_LOOKUP",
        integers(7, -2, 5, 9),
        [-2, 7, 9],
        (3, 2),
        results=[np.float32, np.uint8],
    ),
    "sparse projection": projection(1),
    "dense weighted projection": projection(2, (6,)),
    "neighbouring words": skip_gram(TEXT, ngramSize=2),
    "skipped words": skip_gram(TEXT, ngramSize=3, maxSkipSize=2),
    "shorter runs": skip_gram(TEXT, ngramSize=3, maxSkipSize=1, includeAllNgrams=True),
}


@pytest.mark.parametrize("name", CASES)
def test_same_as_litert(assay, tmp_path, name):
    assert_same_as_litert(assay, tmp_path, *CASES[name])


def test_a_complex_input_is_given_as_pairs_of_floats(assay, tmp_path):
    model, _ = one_node("COMPLEX_ABS", np.zeros(2, np.complex64), results=np.float32)
    inputs = {"x0": np.float32([[3, -4], [5, 12]])}
    (y,) = run_reference(assay, tmp_path, model, inputs).values()
    assert y.tolist() == [5, 13]
    assert assay.report("verify", *save_case(tmp_path, model, inputs))["verdict"] == "agrees"


def detector(quantized=False, **settings):
    settings = {
        "max_detections": 12,
        "max_classes_per_detection": 1,
        "num_classes": 3,
        "nms_score_threshold": 0.5,
        "nms_iou_threshold": 0.3,
        "y_scale": 10.0,
        "x_scale": 8.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
        **settings,
    }
    operands = [bell(1, 30, 4), uniform(1, 30, 4), const(uniform(30, 4))]
    if quantized:
        offsets, scores, anchors = (
            RNG.integers(0, 256, shape, np.uint8) for shape in [(1, 30, 4), (1, 30, 4), (30, 4)]
        )
        # Few levels make many ties, and some scores equal the threshold.
        operands = [
            Tensor(offsets, 0.02, 128),
            Tensor(scores & 0xE0, 1 / 256),
            const(anchors, 0.004),
        ]
    return one_node(
        "CUSTOM:TFLite_Detection_PostProcess",
        *operands,
        results=[np.float32] * 4,
        customOptions=np.frombuffer(flatbuffers.flexbuffers.Dumps(settings), np.uint8),
    )


DETECTORS = {
    "fast": (detector(), 1),
    "fast, with rows to spare": (detector(max_detections=40), 1),
    "fast, two classes a box": (detector(max_classes_per_detection=2), 2),
    "fast, no background": (detector(num_classes=4), 1),
    "fast, quantized": (detector(quantized=True), 1),
    "regular": (detector(use_regular_nms=True, detections_per_class=5), 1),
    "regular, quantized": (detector(quantized=True, use_regular_nms=True, max_detections=60), 1),
}


@pytest.mark.parametrize("name", DETECTORS)
def test_detectors_find_the_same_rows(assay, tmp_path, name):
    (model, inputs), rows_of_box = DETECTORS[name]
    expected = run_litert(model, inputs)
    *columns, count = expected
    rows = int(expected[count][0]) * rows_of_box
    assert rows > 3
    got = run_reference(assay, tmp_path, model, inputs)
    for column in columns:
        expected[column][:, rows:] = 0
    assert_same(got, expected)


VERIFIED = {
    "classes of equal scores": detector(True, max_classes_per_detection=3, max_detections=30),
    "nms of equal scores": suppression(40, 0.0, np.round(uniform(40) * 4)),
    **{name: CASES[name] for name in ("soft nms", "spectrum of one row", "unsorted PROD")},
    **{name: DETECTORS[name][0] for name in ("fast, with rows to spare", "regular, quantized")},
}


@pytest.mark.parametrize("name", VERIFIED)
def test_verify_raises_no_alarm(assay, tmp_path, name):
    assert assay.report("verify", *save_case(tmp_path, *VERIFIED[name]))["verdict"] == "agrees"


def test_a_segment_past_the_count_is_refused(assay, tmp_path):
    case = save_case(tmp_path, *one_node("UNSORTED_SEGMENT_SUM", (2, 3), integers(0, 2), 2))
    done = assay("run", *case, "-o", tmp_path / "y.npz")
    assert done.returncode == 2
    assert "out of range" in done.stderr


@pytest.mark.parametrize(
    ("op", "operands", "dtype", "mean", "deviation"),
    [
        ("RANDOM_UNIFORM", [[2, 3000]], np.float32, 0.5, 12**-0.5),
        ("RANDOM_STANDARD_NORMAL", [[2, 3000]], np.float32, 0, 1),
        ("MULTINOMIAL", [np.log(np.float32([[1, 4], [2, 8]])), 3000], np.int64, 0.8, 0.4),
    ],
)
def test_random_draws_follow_their_distribution(
    assay, tmp_path, op, operands, dtype, mean, deviation
):
    model, inputs = one_node(op, *operands, results=dtype, options=options("Random", seed=1))
    (draws,) = run_reference(assay, tmp_path, model, inputs).values()
    (theirs,) = run_litert(model, inputs).values()
    assert (draws.shape, draws.dtype) == (theirs.shape, theirs.dtype)
    assert (draws.mean(), draws.std()) == pytest.approx((mean, deviation), abs=0.05 * deviation)


class CircleOptions:
    """A table of options that TFLite's schema lacks: an epsilon, then a fused activation."""

    def __init__(self, epsilon, activation=0):
        self.epsilon, self.activation = epsilon, activation

    def Pack(self, builder):  # noqa: N802 - the name that the schema's classes call
        builder.StartObject(2)
        builder.PrependFloat32Slot(0, self.epsilon, 0)
        builder.PrependInt8Slot(1, self.activation, 0)
        return builder.EndObject()


def instance_norm(x, gain, bias):
    centred = x - x.mean((1, 2), keepdims=True)
    return np.maximum(gain * centred / np.sqrt(x.var((1, 2), keepdims=True) + 0.25) + bias, 0)


def rms_norm(x, gain):
    return gain * x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.25)


def rope(x, sin, cos):
    low, high = np.split(x, 2, -1)
    return x * cos + np.concatenate([-high, low], -1) * sin


def gru(x, weights, bias, recurrent, recurrent_bias, state):
    for step in x:
        own = np.split(step @ weights.T + bias, 3, -1)
        past = np.split(state @ recurrent.T + recurrent_bias, 3, -1)
        update, reset = (1 / (1 + np.exp(-own[i] - past[i])) for i in range(2))
        state = update * state + (1 - update) * np.tanh(own[2] + reset * past[2])
    return state


@pytest.mark.parametrize(
    ("code", "tag", "table", "shapes", "definition"),
    [
        (-2, 254, CircleOptions(0.25, RELU), [(2, 3, 4, 5), (5,), (5,)], instance_norm),
        (-2, 254, CircleOptions(0.25, RELU), [(1, 3, 4, 2), (1,), (1,)], instance_norm),
        (-6, 250, CircleOptions(0.25), [(2, 3, 4), (4,)], rms_norm),
        (-7, 0, None, [(1, 3, 1, 6), (1, 1, 1, 6), (1, 1, 1, 6)], rope),
        (-5, 0, None, [(4, 1, 2), (9, 2), (9,), (9, 3), (9,), (1, 3)], gru),
    ],
)
def test_circles_own_operators(assay, tmp_path, code, tag, table, shapes, definition):
    graph = Graph()
    y = graph.add(code, shapes, result(), builtinOptionsType=tag, builtinOptions=table)
    model, inputs = serialize(model_object(graph), b"CIR0"), graph.feeds()
    expected = definition(*(x.astype(np.float64) for x in inputs.values())).astype(np.float32)
    assert_same(run_reference(assay, tmp_path, model, inputs), {graph.name(y): expected})
