"""The planted faults are real, and sit exactly where they claim to."""

import math
from collections import Counter

import faults
import fixed_tolerance
import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import pytest
from fault_site import Subject
from onnx import numpy_helper
from ort_session import run_model
from planted_faults import Drawer

# Two convolutions share `w`, so a fault that edits the weights in place shows in the other one.
MODEL = """
<ir_version: 8, opset_import: ["" : 13]>
net (float[1,4,6,7] x) => (float[1,5,5] y)
<int64[1] start = {1}, int64[1] end = {6}, int64[1] axis = {1}, int64[3] rows = {1,8,42},
 int64[8] border = {0,0,1,1,0,0,1,1}, float tiny = {1e-12}> {
  same = Conv<auto_pad = "SAME_UPPER">(x, w, b)
  padded = Pad<mode = "reflect">(x, border)
  valid = Conv(padded, w)
  explicit = Conv<pads = [1,1,1,1]>(valid, w)
  norm = BatchNormalization(same, scale, b, mean, variance)
  relu = Relu(norm)
  pool = MaxPool<kernel_shape = [3,3], pads = [1,1,1,1]>(relu)
  erf = Erf(explicit)
  gate = Sigmoid(valid)
  safe = Add(gate, tiny)
  ratio = Div(erf, safe)
  both = Concat<axis = 1>(pool, ratio)
  flat = Reshape(both, rows)
  part = Slice(flat, start, end, axis)
  product = MatMul(part, dense)
  biased = Add(offset, product)
  y = Softmax<axis = 2>(biased)
}
"""


@pytest.fixture(scope="module")
def subject():
    rng = np.random.default_rng(0)
    weights = {
        "w": rng.normal(0, 0.2, (4, 4, 3, 3)),
        "b": rng.normal(0, 1, 4),
        "scale": rng.uniform(1, 2, 4),
        "mean": rng.normal(0, 1, 4),
        "variance": rng.uniform(0.05, 0.1, 4),
        "dense": rng.normal(0, 0.02, (42, 5)),
        "offset": rng.normal(0, 1, 5),
    }
    model = onnx.parser.parse_model(MODEL)
    model.graph.initializer.extend(
        numpy_helper.from_array(value.astype(np.float32), name) for name, value in weights.items()
    )
    return Subject(model, {"x": rng.standard_normal((1, 4, 6, 7), np.float32)})


def run_all(subject, fault):
    return run_model(fault.model, subject.inputs, expose=subject.computed)


def downstream_of(site):
    reached = {site.tensor}
    for node in site.subject.model.graph.node:
        if reached.intersection(node.input):
            reached.update(node.output)
    return reached


@pytest.mark.parametrize("kind", faults.KINDS)
def test_a_fault_changes_its_node_and_nothing_upstream(subject, kind):
    clean_bytes = subject.model.SerializeToString()
    effective = 0
    for seed in range(8):
        fault = faults.plant(faults.KINDS[kind], subject, seed)
        onnx.checker.check_model(fault.model, full_check=True)
        values = run_all(subject, fault)  # fails if a name is gone
        changed = {n for n in subject.computed if not np.array_equal(values[n], subject.values[n])}
        assert changed <= downstream_of(fault.site)
        assert values[fault.site.tensor].shape == fault.site.result.shape
        if faults.effect(fault) > faults.SMALLEST_CHANGE:
            assert fault.site.tensor in changed
            effective += 1
    assert effective >= 6  # scaling one element does nothing if it is zero
    assert subject.model.SerializeToString() == clean_bytes


@pytest.mark.parametrize(
    ("kind", "dtype"), [("result_fp16", np.float16), ("result_bf16", ml_dtypes.bfloat16)]
)
def test_a_narrowed_result_is_rounded_as_that_type_rounds(subject, kind, dtype):
    fault = faults.plant(faults.KINDS[kind], subject, 0)
    expected = fault.site.result.astype(dtype).astype(np.float32)
    np.testing.assert_array_equal(run_all(subject, fault)[fault.site.tensor], expected)


def test_tanh_gelu_is_the_usual_approximation(subject):
    fault = faults.plant(faults.KINDS["tanh_gelu"], subject, 0)
    x = fault.site.operand(0) * math.sqrt(2)
    expected = np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    np.testing.assert_allclose(run_all(subject, fault)["erf"], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("clean", "faulty", "expected"),
    [
        ([1, math.nan], [1, math.nan], 0),
        ([1000, 2], [1000, 3], 0.5),  # only changed elements set the scale
        ([0, 1], [1e-9, 1], math.inf),
        ([1, 1], [1, math.nan], math.inf),
        ([1, 1], [1], math.inf),
    ],
)
def test_relative_change(clean, faulty, expected):
    assert faults.relative_change(np.array(clean), np.array(faulty)) == expected


def test_draws_are_even_over_kinds_and_replay_from_their_seed(subject):
    draws = list(Drawer(list(faults.KINDS), seed=3).draw("net", subject, 2 * len(faults.KINDS)))
    assert Counter(draw.kind for draw in draws) == dict.fromkeys(faults.KINDS, 2)
    for draw in draws:
        assert faults.plant(faults.KINDS[draw.kind], subject, draw.seed).model == draw.fault.model


def test_a_kind_that_changes_nothing_is_counted_and_left_out(subject):
    blank = Subject(subject.model, {"x": np.zeros_like(subject.inputs["x"])})
    drawer = Drawer(["filter_flipped"], seed=0)
    assert list(drawer.draw("blank", blank, 1)) == []
    assert drawer.abandoned == ["filter_flipped on blank"]
    assert drawer.without_effect > 0


@pytest.mark.parametrize(
    ("expected", "got", "differs"),
    [
        (100, 100.05, False),
        (100, 100.2, True),
        (0, 5e-4, False),
        (0, 2e-3, True),
        (1, math.nan, True),
    ],
)
def test_a_fixed_tolerance_forgives_absolute_or_relative_error(expected, got, differs):
    assert fixed_tolerance.differs(np.array([expected]), np.array([got]), 1e-3) == differs
