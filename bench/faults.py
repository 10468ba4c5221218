"""Faults of the kinds that compilers make, planted in one node of an ONNX model.

A kind is a function that edits the node, with a test for the nodes that it applies to. Nothing
here calls assay: whether a fault is real is decided by onnxruntime alone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import onnx
from fault_site import Edit, Site, Subject
from ort_session import REFUSALS, Array, run_model

SMALLEST_CHANGE = 1e-5


@dataclass(frozen=True)
class Kind:
    name: str
    applies: Callable[[Site], bool]
    edit: Callable[[Edit], None]
    cause: str
    """What `assay explain` should call it."""

    def sites(self, subject: Subject) -> list[Site]:
        return [site for site in subject.sites if self.applies(site)]


@dataclass(frozen=True)
class Fault:
    site: Site
    model: onnx.ModelProto


KINDS: dict[str, Kind] = {}


def plant(kind: Kind, subject: Subject, seed: int) -> Fault:
    """The seed picks the node and the details, such as which channel."""
    rng = np.random.default_rng(seed)
    sites = kind.sites(subject)
    edit = Edit(sites[rng.integers(len(sites))], rng)
    kind.edit(edit)
    return Fault(edit.site, edit.finish())


def relative_change(clean: Array, faulty: Array) -> float:
    """The largest change, over the root mean square of the clean elements that changed."""
    if clean.shape != faulty.shape:
        return math.inf
    changed = (clean != faulty) & ~(np.isnan(clean) & np.isnan(faulty))
    if not changed.any():
        return 0.0
    before, after = clean[changed].astype(np.float64), faulty[changed].astype(np.float64)
    largest, typical = np.abs(after - before).max(), np.sqrt(np.mean(before**2))
    return float(largest / typical) if typical > 0 and np.isfinite(largest) else math.inf


def effect(fault: Fault) -> float | None:
    """The relative change in the node's own output. None if the model no longer runs."""
    site = fault.site
    try:
        values = run_model(fault.model, site.subject.inputs, expose=[site.tensor])
    except REFUSALS:
        return None
    return relative_change(site.result, values[site.tensor])


def _kind(applies: Callable[[Site], bool], cause: str) -> Callable[[Callable[[Edit], None]], None]:
    def register(edit: Callable[[Edit], None]) -> None:
        KINDS[edit.__name__] = Kind(edit.__name__, applies, edit, cause)

    return register


# Faults in the result of any node.


def _is_float(site: Site) -> bool:
    return bool(site.result.dtype == np.float32 and site.result.size > 0)


def _has_columns(site: Site) -> bool:
    return _is_float(site) and site.result.ndim > 0 and site.result.shape[-1] > 1


def _has_channels(site: Site) -> bool:
    return _is_float(site) and site.result.ndim > 1 and site.result.shape[1] > 1


def _fits_fp16(site: Site) -> bool:
    return _is_float(site) and bool(np.abs(site.result).max() <= np.finfo(np.float16).max)


def _scale_result(edit: Edit, factors: float | Array) -> None:
    edit.after("Mul", edit.honest_result(), factors)


@_kind(_is_float, "gain")
def gain(edit: Edit) -> None:
    _scale_result(edit, 1 + 2e-4)


@_kind(_has_channels, "gain")
def channel_gain(edit: Edit) -> None:
    shape = edit.site.result.shape
    factors = np.ones((shape[1],) + (1,) * (len(shape) - 2), np.float32)
    factors[edit.pick(shape[1])] += 1e-3
    _scale_result(edit, factors)


@_kind(_is_float, "gain")
def one_element(edit: Edit) -> None:
    factors = np.ones_like(edit.site.result)
    factors.flat[edit.pick(factors.size)] = 1.01
    _scale_result(edit, factors)


@_kind(_has_columns, "unwritten")
def tail_unwritten(edit: Edit) -> None:
    factors = np.ones(edit.site.result.shape[-1], np.float32)
    factors[-1] = 0
    _scale_result(edit, factors)


@_kind(_has_columns, "shifted_index")
def tail_stale(edit: Edit) -> None:
    """The last column repeats the one before it."""
    columns = np.arange(edit.site.result.shape[-1])
    columns[-1] -= 1
    edit.after("Gather", edit.honest_result(), columns, axis=edit.site.result.ndim - 1)


@_kind(_fits_fp16, "precision")
def result_fp16(edit: Edit) -> None:
    narrow = edit.after("Cast", edit.honest_result(), to=onnx.TensorProto.FLOAT16)
    edit.after("Cast", narrow, to=onnx.TensorProto.FLOAT)


@_kind(_fits_fp16, "precision")
def result_bf16(edit: Edit) -> None:
    # Old opsets cannot cast to bfloat16. Veltkamp's splitting keeps the same top 8 of 24 bits.
    x = edit.honest_result()
    spread = edit.after("Mul", x, 2.0**16 + 1)
    edit.after("Sub", spread, edit.after("Sub", spread, x))


# Faults in weights and biases.


def _has_weights(site: Site) -> bool:
    return site.op in ("Conv", "MatMul", "Gemm") and site.has_constant(1)


def _has_wide_filter(site: Site) -> bool:
    return site.op == "Conv" and site.has_constant(1) and max(site.operand(1).shape[2:]) > 1


def _has_square_weights(site: Site) -> bool:
    if not _has_weights(site) or site.operand(1).ndim < 2:
        return False
    return bool(site.operand(1).shape[-1] == site.operand(1).shape[-2] > 1)


def _bias_position(site: Site) -> int | None:
    places = {"Conv": (2,), "Gemm": (2,), "BatchNormalization": (2,), "Add": (0, 1)}
    constants = (p for p in places.get(site.op, ()) if site.has_constant(p) and _is_float(site))
    return next((p for p in constants if site.operand(p).size > 1), None)


def _zero_one_element(edit: Edit, position: int) -> None:
    values = edit.site.operand(position).copy()
    values.flat[edit.pick(values.size)] = 0
    edit.set_operand(position, values)


@_kind(lambda site: _bias_position(site) is not None, "dropped_bias")
def bias_dropped(edit: Edit) -> None:
    position = _bias_position(edit.site)
    assert position is not None
    _zero_one_element(edit, position)


@_kind(_has_weights, "dropped_term")
def term_dropped(edit: Edit) -> None:
    _zero_one_element(edit, 1)


@_kind(_has_weights, "precision")
def weights_fp16(edit: Edit) -> None:
    edit.set_operand(1, edit.site.operand(1).astype(np.float16).astype(np.float32))


@_kind(_has_weights, "precision")
def weights_bf16(edit: Edit) -> None:
    edit.set_operand(1, edit.site.operand(1).astype(ml_dtypes.bfloat16).astype(np.float32))


@_kind(_has_wide_filter, "flipped")
def filter_flipped(edit: Edit) -> None:
    weights = edit.site.operand(1)
    edit.set_operand(1, np.flip(weights, tuple(range(2, weights.ndim))))


@_kind(_has_square_weights, "transposed")
def weights_transposed(edit: Edit) -> None:
    edit.set_operand(1, edit.site.operand(1).swapaxes(-1, -2))


# Faults in padding and indexing.


def _window_pads(site: Site) -> list[int]:
    """The padding before each spatial axis, and then after each."""
    mode = site.attribute("auto_pad", b"NOTSET")
    if not mode.startswith(b"SAME"):
        return list(site.attribute("pads", []))
    window = np.array(site.attribute("kernel_shape") or site.operand(1).shape[2:])
    reach = (window - 1) * site.attribute("dilations", 1) + 1
    covered = (np.array(site.result.shape[2:]) - 1) * site.attribute("strides", 1) + reach
    total = np.maximum(covered - site.operand(0).shape[2:], 0)
    before = total // 2 if mode == b"SAME_UPPER" else total - total // 2
    return [int(pad) for pad in (*before, *(total - before))]


def _set_window_pads(edit: Edit, pads: list[int]) -> None:
    edit.drop_attribute("auto_pad")
    edit.set_attribute("pads", pads)


def _pads_in_front(site: Site) -> bool:
    if site.op not in ("Conv", "MaxPool", "AveragePool"):
        return False
    return any(_window_pads(site)[: site.result.ndim - 2])


@_kind(_pads_in_front, "shifted_index")
def padding_shifted(edit: Edit) -> None:
    pads = _window_pads(edit.site)
    rank = len(pads) // 2
    axis = edit.rng.choice(np.flatnonzero(pads[:rank]))
    pads[axis] -= 1
    pads[rank + axis] += 1
    _set_window_pads(edit, pads)


@_kind(lambda site: site.op == "Pad" or (site.op == "Conv" and _pads_in_front(site)), "padding")
def padding_edge(edit: Edit) -> None:
    """The border repeats the edge, where it should be zero or a reflection."""
    if edit.site.op == "Pad":
        edit.set_attribute("mode", "edge")
        return
    pads = _window_pads(edit.site)
    rank = len(pads) // 2
    padded = edit.node.input[0]
    for axis, size in enumerate(edit.site.operand(0).shape[2:]):
        positions = np.arange(-pads[axis], size + pads[rank + axis]).clip(0, size - 1)
        padded = edit.before("Gather", padded, positions, axis=2 + axis)
    edit.set_operand(0, padded)
    _set_window_pads(edit, [0] * len(pads))


def _slice_is_partial(site: Site) -> bool:
    return site.op == "Slice" and site.has_operand(2) and site.result.size < site.operand(0).size


@_kind(_slice_is_partial, "shifted_index")
def slice_off_by_one(edit: Edit) -> None:
    site = edit.site
    starts, ends = site.operand(1).copy(), site.operand(2).copy()
    axes = site.operand(3) if site.has_operand(3) else np.arange(starts.size)
    sizes = np.array(site.operand(0).shape)[axes]
    cut = edit.rng.choice(np.flatnonzero(np.array(site.result.shape)[axes] < sizes))
    start, end, _ = slice(starts[cut], ends[cut]).indices(sizes[cut])
    shift = 1 if end < sizes[cut] else -1
    starts[cut], ends[cut] = start + shift, end + shift
    edit.set_operand(1, starts)
    edit.set_operand(2, ends)


@_kind(
    lambda site: site.op in ("Sub", "Div", "Concat") and site.has_operand(1) and _is_float(site),
    "swapped_operands",
)
def operands_swapped(edit: Edit) -> None:
    inputs = edit.node.input
    first = edit.pick(len(inputs) - 1)
    inputs[first], inputs[first + 1] = inputs[first + 1], inputs[first]


@_kind(lambda site: site.op == "Softmax" and site.result.ndim > 1, "axis")
def softmax_axis(edit: Edit) -> None:
    rank = edit.site.result.ndim
    edit.set_attribute("axis", (edit.site.attribute("axis", -1) - 1) % rank)


# Faults in formulas.


def _adds_epsilon(site: Site) -> bool:
    """Exporters spell out a normalization's epsilon as the addition of a tiny constant."""
    if site.op != "Add" or not site.has_constant(1) or site.operand(1).size != 1:
        return False
    return bool(0 < site.operand(1).item() < 1e-3)


@_kind(
    lambda site: site.op in ("BatchNormalization", "LayerNormalization") or _adds_epsilon(site),
    "epsilon",
)
def wrong_epsilon(edit: Edit) -> None:
    """One framework's default in place of another's."""
    epsilon = (1e-3, 1e-4)[edit.pick(2)]
    if edit.site.op == "Add":
        edit.set_operand(1, np.full_like(edit.site.operand(1), epsilon))
    else:
        edit.set_attribute("epsilon", epsilon)


@_kind(lambda site: site.op == "Relu", "function")
def leaky_relu(edit: Edit) -> None:
    edit.replace("LeakyRelu", edit.node.input[0], alpha=1e-3)


@_kind(lambda site: site.op == "Relu" and site.result.max() > 6, "saturation")
def clipped_relu(edit: Edit) -> None:
    # Clip's bounds moved from attributes to operands, and Min broadcasts only from opset 8.
    edit.after("Min", edit.honest_result(), np.full_like(edit.site.result, 6))


@_kind(lambda site: site.op == "Sigmoid", "function")
def hard_sigmoid(edit: Edit) -> None:
    edit.replace("HardSigmoid", edit.node.input[0])


@_kind(lambda site: site.op == "Erf", "function")
def tanh_gelu(edit: Edit) -> None:
    """GELU's tanh form, written for z = x / sqrt(2): erf z is near tanh(a z (1 + b z^2))."""
    z = edit.node.input[0]
    factor = edit.before("Add", edit.before("Mul", edit.before("Mul", z, z), 2 * 0.044715), 1.0)
    scaled = edit.before("Mul", z, 2 / math.sqrt(math.pi))
    edit.replace("Tanh", edit.before("Mul", scaled, factor))
