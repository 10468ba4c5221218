"""Resizing, sampling and signal operators: what the conformance cases leave out, and verdicts."""

import itertools

import numpy as np
import pytest
from onnx_models import (
    assert_same_as_onnxruntime,
    bell,
    make_model,
    node,
    run_reference,
    save_case,
)

f32, i64 = np.float32, np.int64
IMAGE = bell(2, 3, 7, 10)
BOXES = f32([[0.3, 1.2, 8.1, 5.9], [-4, -3, 30, 2], [5, 5, 5, 5]])
NEAREST_MODES = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
RULES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


def model_of(cases, opset=21):
    """A node for each (operator, operands, attributes), with every operand a graph input."""
    nodes, inputs = [], {}
    for i, (op, operands, attributes) in enumerate(cases):
        names = ["" if x is None else f"x{i}_{k}" for k, x in enumerate(operands)]
        inputs |= {name: np.asarray(x) for name, x in zip(names, operands, strict=True) if name}
        nodes.append(node(op, names, [f"y{i}"], name=f"n{i}", **attributes))
    return make_model(nodes, inputs, [n.output[0] for n in nodes], opset=opset), inputs


def resize(x, size, mode="nearest", rule="half_pixel", **attributes):
    attributes |= {"mode": mode, "coordinate_transformation_mode": rule}
    return "Resize", [x, None, None, i64([*x.shape[:2], *size])], attributes


LIKE_ONNXRUNTIME = {
    "scales as an attribute": (7, "Upsample", [IMAGE], {"scales": [1.0, 1.0, 2.0, 1.5]}),
    "old linear": (9, "Upsample", [IMAGE, f32([1, 1, 2, 3])], {"mode": "linear"}),
    "old shrinking rounds up": (10, "Resize", [IMAGE, f32([1, 1, 0.6, 0.7])], {}),
    "empty scales": (11, "Resize", [IMAGE, f32([]), f32([]), i64([2, 3, 14, 5])], {}),
    "TensorFlow's nearest": (
        11,
        "Resize",
        [IMAGE, f32([]), f32([1, 1, 4, 0.5])],
        {"coordinate_transformation_mode": "tf_half_pixel_for_nn"},
    ),
    "integers": (19, *resize(np.arange(12, dtype=np.int8).reshape(1, 1, 3, 4), [6, 2])),
    "no images": (19, "Resize", [IMAGE[:0], None, f32([1, 1, 2, 2])], {}),
    "old names of modes": (16, "GridSample", [IMAGE, bell(2, 4, 5, 2)], {"mode": "bicubic"}),
    "old boxes": (10, "RoiAlign", [IMAGE, BOXES, i64([1, 0, 1])], {"output_width": 3}),
    "no boxes": (16, "RoiAlign", [IMAGE, BOXES[:0], i64([])], {}),
    "whole cells": (
        21,
        "MaxRoiPool",
        [IMAGE, np.c_[f32([1, 0, 1]), BOXES]],
        {"pooled_shape": [2, 4], "spatial_scale": 0.5},
    ),
    "keeps none by default": (11, "NonMaxSuppression", [BOXES[None], bell(1, 2, 3)], {}),
    "groups": (
        19,
        "DeformConv",
        [bell(2, 4, 6, 7), bell(6, 2, 3, 2), bell(2, 24, 3, 7), bell(6), bell(2, 12, 3, 7)],
        {"group": 2, "offset_group": 2, "strides": [2, 1], "pads": [1] * 4, "dilations": [1, 2]},
    ),
    "cut": (17, "DFT", [bell(2, 11, 3, 2), i64(8)], {}),
    "padded": (20, "DFT", [bell(2, 5, 3, 1), i64(8), i64(-3)], {"onesided": 1}),
    "odd real inverse": (20, "DFT", [bell(2, 4, 2), i64(7)], {"onesided": 1, "inverse": 1}),
    "both sides": (17, "STFT", [bell(2, 21, 1), i64(3), bell(8)], {"onesided": 0}),
    "doubles": (17, "HannWindow", [np.int32(9)], {"output_datatype": 11}),
}


@pytest.mark.parametrize("name", LIKE_ONNXRUNTIME)
def test_matches_onnxruntime(assay, tmp_path, name):
    opset, *case = LIKE_ONNXRUNTIME[name]
    assert_same_as_onnxruntime(assay, tmp_path, *model_of([case], opset))


BY_HAND = {
    "bool": (resize(np.array([[[True, False]]]), [4]), [True, True, False, False]),
    "integers round": (resize(np.uint8([[[0, 255]]]), [4], "linear"), [0, 64, 191, 255]),
    "integers saturate": (resize(np.uint8([[[0, 255]]]), [4], "cubic"), [0, 58, 197, 255]),
    "an infinity stays put": (
        resize(f32([[[1, np.inf]]]), [3], "linear", "align_corners"),
        [1, np.inf, np.inf],
    ),
    "one axis": (
        ("GridSample", [f32([[[2, 4]]]), f32([[[0], [1], [1e30]]])], {}),
        [3, 2, 0],
    ),
}


@pytest.mark.parametrize("name", BY_HAND)
def test_matches_a_hand_calculation(assay, tmp_path, name):
    case, expected = BY_HAND[name]
    assert run_reference(assay, tmp_path, *model_of([case]))["y0"].ravel().tolist() == expected


REFUSED = {
    "a scale of -1": ("Resize", [IMAGE, None, f32([1, 1, -1, 1])], {}),
    "expected 4 sizes": ("Resize", [IMAGE, None, f32([1, 2])], {}),
    "cannot resize an axis": ("Resize", [IMAGE, None, f32([1, 1, 1e30, 1])], {}),
    "to a size of 2": resize(IMAGE[:, :, :0], [2, 2]),
    "cannot sample": ("GridSample", [IMAGE, bell(2, 4, 5, 3)], {}),
    "image 2 of a batch of 2": ("RoiAlign", [IMAGE, BOXES, i64([0, 2, 0])], {}),
    "samples": ("RoiAlign", [IMAGE, BOXES * f32(1e12), i64([0, 0, 0])], {}),
    "do not fit": ("DeformConv", [IMAGE, bell(1, 3, 1, 1), bell(2, 2, 7, 9)], {}),
    "a length of 0": ("DFT", [bell(1, 4, 1), i64(0)], {}),
}


@pytest.mark.parametrize("words", REFUSED)
def test_refuses(assay, tmp_path, words):
    result = assay("run", *save_case(tmp_path, *model_of([REFUSED[words]])))
    assert result.returncode > 1
    assert words in result.stderr


def honest_cases():
    random = np.random.default_rng(0)
    modes = [{"nearest_mode": mode} for mode in NEAREST_MODES]
    modes += [{"mode": mode, "antialias": on} for mode in ("linear", "cubic") for on in (0, 1)]
    for rule, mode in itertools.product(RULES, modes):
        for shape, size in [((14, 14), (4, 46)), random.integers(2, [40, 200], (2, 2))]:
            yield resize(bell(1, 2, *shape), size, rule=rule, **mode)
    pixels = random.integers(0, 256, (1, 2, 14, 14), np.uint8)
    yield resize(pixels, [4, 4], rule="asymmetric", nearest_mode="floor")
    yield resize(pixels, [9, 31], "linear")
    grid = np.round(bell(2, 9, 9, 2) * 10) / 10
    for mode, padding, corners in itertools.product(
        ["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1]
    ):
        attributes = {"mode": mode, "padding_mode": padding, "align_corners": corners}
        yield "GridSample", [IMAGE, grid], attributes
    boxes = f32(np.sort(random.integers(0, 900, (40, 2, 2)), 1).reshape(40, 4))
    features = bell(1, 2, 90, 90)
    for mode, samples in itertools.product(["avg", "max"], [0, 2]):
        attributes = {"mode": mode, "sampling_ratio": samples, "spatial_scale": 0.1}
        yield "RoiAlign", [features, boxes, i64([0] * 40)], attributes | {"output_width": 7}
    rois = np.c_[f32([0] * 40), boxes]
    yield "MaxRoiPool", [features, rois], {"pooled_shape": [7, 7], "spatial_scale": 0.1}
    yield "STFT", [bell(1, 2048, 1), i64(256), f32(np.hanning(512))], {}


def test_honest_float32_raises_no_alarm(assay, tmp_path):
    cases = list(honest_cases())
    report = assay.report("verify", *save_case(tmp_path, *model_of(cases)))
    assert report["nodes_checked"] == len(cases)


def planted_pairs():
    pixels = np.arange(140, dtype=np.uint8).reshape(1, 1, 10, 14)
    for x in (IMAGE, pixels, IMAGE.astype(np.float16)):
        # Every coordinate of a halving is an exact tie.
        size = [x.shape[2], x.shape[3] // 2]
        yield resize(x, size), resize(x, size, nearest_mode="round_prefer_ceil")
        for right, wrong in [("floor", "ceil"), ("round_prefer_floor", "floor")]:
            yield tuple(
                resize(x, [4, 46], rule="asymmetric", nearest_mode=m) for m in (right, wrong)
            )
    for mode in ("nearest", "linear", "cubic"):
        for wrong in ("asymmetric", "align_corners"):
            yield resize(IMAGE, [9, 23], mode), resize(IMAGE, [9, 23], mode, wrong)
    yield resize(IMAGE, [9, 23], "cubic"), resize(IMAGE, [9, 23], "cubic", cubic_coeff_a=-0.749)
    yield resize(IMAGE, [6, 9], "linear"), resize(IMAGE, [6, 9], "linear", antialias=1)
    for op, operands, wrong in [
        ("GridSample", [IMAGE, bell(2, 4, 5, 2)], {"align_corners": 1}),
        ("RoiAlign", [IMAGE, BOXES, i64([1, 0, 1])], {"sampling_ratio": 2}),
        ("AffineGrid", [bell(1, 2, 3), i64([1, 1, 50, 60])], {"align_corners": 1}),
        ("HannWindow", [i64(4096)], {"periodic": 0}),
    ]:
        yield (op, operands, {}), (op, operands, wrong)


def test_every_planted_mode_is_blamed(assay, tmp_path):
    right, wrong = zip(*planted_pairs(), strict=True)
    other = save_case(tmp_path, model_of(wrong)[0], name="other")
    arguments = save_case(tmp_path, *model_of(right))
    report = assay.report("verify", *arguments, "--against", *other, status=1)
    assert [fault["index"] for fault in report["wrong"]] == list(range(len(right)))


@pytest.mark.parametrize(
    ("width", "other_limit", "status"),
    [(3, 0.3333333, 0), (2, 0.4999999, 1)],
    ids=["a third is rounded", "a half is exact"],
)
def test_an_overlap_at_the_limit_may_change_the_count(assay, tmp_path, width, other_limit, status):
    inputs = {"boxes": f32([[[0, 0, 1, width], [0, 0, 1, 1]]]), "scores": f32([[[2, 1]]])}

    def with_limit(limit):
        nodes = [node("NonMaxSuppression", ["boxes", "scores", "most", "limit"], ["kept"])]
        return make_model(nodes, inputs, constants={"most": i64([9]), "limit": f32([limit])})

    other = save_case(tmp_path, with_limit(other_limit), name="other")
    arguments = save_case(tmp_path, with_limit(1 / width), inputs)
    assay.report("verify", *arguments, "--against", *other, status=status)
