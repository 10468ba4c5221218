"""Attention in the forms that the conformance cases leave out, and onnxruntime's own kinds."""

import os
import subprocess

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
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


def i32(values):
    return np.array(values, np.int32)


def self_attention(*rest, **attributes):
    weights = bell(12, 48) / 4
    return one_node(
        "com.microsoft.Attention", (2, 3, 12), weights, (48,), *rest, num_heads=2, **attributes
    )


def multi_head(*operands, **attributes):
    return one_node("com.microsoft.MultiHeadAttention", *operands, num_heads=2, **attributes)


def with_float_outputs(model, inputs):
    for output in model.graph.output:
        output.type.tensor_type.elem_type = TensorProto.FLOAT
    return model, inputs


def grouped(tokens, cached, lengths, *rest, packed=False, total=None, **attributes):
    fresh = [(2, tokens, 64), (2, tokens, 32), (2, tokens, 32)]
    past = (2, 2, cached, 16) if cached else None
    return one_node(
        "com.microsoft.GroupQueryAttention",
        *([(2, tokens, 128), None, None] if packed else fresh),
        *(past, past, i32(lengths) - 1, i32(total or max(lengths)), *rest),
        **{"outputs": 3, "num_heads": 4, "kv_num_heads": 2} | attributes,
    )


QKV = (2, 4, 3, 8), (2, 2, 5, 8), (2, 2, 5, 6)
CROSS = (2, 3, 16), (2, 5, 16), (2, 5, 12)
SELF = ((2, 3, 16),) * 3
PAST = ((2, 2, 4, 8),) * 2
TABLES = ((12, 8),) * 2
POSITIONS = np.array([[4, 1, 7], [0, 2, 2]])
BYTES = np.random.default_rng(0).integers(0, 256, (2 * 3 + 48, 12), np.uint8)

CASES = {
    "causal with a bool mask": one_node("Attention", *QKV, bell(3, 5) > -1, is_causal=1),
    "causal in a cache": one_node(
        "Attention", *QKV, None, None, None, np.array([5, 4]), is_causal=1
    ),
    "capped scores": one_node("Attention", *QKV, (3, 5), softcap=2.0, scale=0.7),
    "several blocks": one_node(
        "Attention", (1, 8, 420, 4), (1, 2, 400, 4), (1, 2, 400, 4), (420, 400), is_causal=1
    ),
    "no mask": self_attention(),
    "lengths": self_attention(i32([3, 2]), scale=0.2),
    "ends and starts": self_attention(i32([3, 2, 1, 0])),
    "weak key mask": self_attention(i32([[1, 0, 1], [0, 1, 1]]), mask_filter_value=-2.0),
    "causal, padded on the left": self_attention(i32([[0, 1, 1], [0, 0, 1]]), unidirectional=1),
    "mask for each query": self_attention(i32(bell(2, 3, 3) > -1), None, (1, 2, 3, 3)),
    "past": self_attention(None, (2, 2, 2, 4, 8), outputs=2, unidirectional=1),
    "narrow values": self_attention(qkv_hidden_sizes=[20, 20, 8]),
    "quantized": one_node(
        "com.microsoft.QAttention",
        *(BYTES[:6].reshape(2, 3, 12), BYTES[6:].T.copy(), (48,)),
        *(np.float32([0.01]), np.linspace(0.002, 0.004, 48, dtype=np.float32), i32([3, 2])),
        *(np.uint8([120]), np.arange(100, 148, dtype=np.uint8)),
        num_heads=2,
    ),
    "cross": multi_head(*CROSS, (44,), i32([5, 3]), (2, 1, 3, 5)),
    "cached cross": multi_head((2, 3, 16), *PAST, (48,)),
    "decoder": multi_head(*SELF, (48,), None, None, *PAST, outputs=3, unidirectional=1),
    "scores": with_float_outputs(*multi_head(*SELF, None, None, (1, 2, 3, 7), *PAST, outputs=4)),
    "prompt": grouped(3, 0, [3, 3]),
    "packed": grouped(3, 0, [3, 3], packed=True, softcap=1.5, scale=0.3),
    "next token": grouped(1, 5, [6, 6], *TABLES, do_rotary=1),
    "partly turned": grouped(3, 0, [3, 3], *TABLES, do_rotary=1, rotary_interleaved=1),
    "own positions": grouped(1, 5, [6, 6], *TABLES, POSITIONS[:, :1].copy(), do_rotary=1),
    "window": grouped(6, 0, [6, 6], local_window_size=2),
    "long prompt": grouped(400, 0, [400, 400], local_window_size=90, smooth_softmax=1),
    "smooth": grouped(3, 0, [3, 3], smooth_softmax=1),
    "bias and sinks": grouped(1, 5, [6, 6], None, None, None, (2, 1, 1, 6), (4,)),
    "weights": grouped(3, 0, [3, 3], outputs=4, qk_output=2),
    "both ways": grouped(3, 0, [3, 3], causal=0),
    "another layer's cache": one_node(
        "com.microsoft.GroupQueryAttention",
        *((1, 2, 64), (1, 0, 32), (1, 0, 32), *[(1, 2, 5, 16)] * 2, i32([4]), i32(5), *TABLES),
        outputs=3,
        num_heads=4,
        kv_num_heads=2,
        do_rotary=1,
    ),
    "rotary": one_node("com.microsoft.RotaryEmbedding", (2, 3, 32), POSITIONS, *TABLES),
    "rotary from an offset": one_node(
        "com.microsoft.RotaryEmbedding", (2, 2, 3, 16), np.array([5]), *TABLES, interleaved=1
    ),
    "partial rotary": one_node(
        "com.microsoft.RotaryEmbedding",
        *((2, 3, 48), POSITIONS, *TABLES),
        num_heads=2,
        rotary_embedding_dim=16,
    ),
}

# Some of their results may be anything.
OPEN_CASES = {
    "a query sees nothing": one_node("Attention", *QKV, np.arange(15).reshape(3, 5) > 6),
    "padded prompt": grouped(4, 0, [4, 2], *TABLES, do_rotary=1),
    "chunk": grouped(3, 9, [8, 5], *TABLES, *[None] * 7, i32([3, 1]), do_rotary=1),
    "spare cache": grouped(1, 9, [6, 3], *TABLES, do_rotary=1),
    "hidden scores": grouped(3, 0, [3, 3], outputs=4, qk_output=1),
}


@pytest.mark.parametrize("name", CASES)
def test_gives_onnxruntimes_values(assay, tmp_path, name):
    # Float32 keeps three decimals of a score that padding has lowered by 10,000.
    tolerance = 1e-3 if "padded" in name else 1e-5
    assert_same_as_onnxruntime(assay, tmp_path, *CASES[name], tolerance)


@pytest.mark.parametrize("name", [*CASES, *OPEN_CASES])
def test_onnxruntime_agrees(assay, tmp_path, name):
    result = assay("verify", *save_case(tmp_path, *(CASES | OPEN_CASES)[name]))
    assert result.returncode == 0, result.stdout + result.stderr


PACKED = bell(2, 3, 2, 3, 8)
APART = [PACKED[:, :, :, i].reshape(2, 3, 16) for i in range(3)]
BUFFER = bell(2, 2, 2, 9, 8)
SQUARE = i32(bell(2, 1, 6, 6) > -1)


@pytest.mark.parametrize(
    "special, plain",
    [
        (multi_head(PACKED), multi_head(*APART)),
        (multi_head(APART[0], PACKED[:, :, :, 1:]), multi_head(*APART)),
        (self_attention(SQUARE), self_attention(SQUARE[:, 0, :3, :3].copy())),
        (self_attention(i32([3, 2, 0, 3, 6, 0, 3, 6])), self_attention(i32([3, 2]))),
        (
            self_attention(None, BUFFER, None, i32([4]), outputs=2, past_present_share_buffer=1),
            self_attention(None, BUFFER[:, :, :, :4].copy(), outputs=2),
        ),
    ],
)
def test_layouts_for_gpus_equal_the_plain_ones(assay, tmp_path, special, plain):
    got = run_reference(assay, tmp_path, *special)
    for name, expected in run_onnxruntime(*plain).items():
        used = tuple(map(slice, expected.shape))
        np.testing.assert_allclose(got[name][used], expected, atol=1e-5)


def test_heads_are_normalized_before_they_turn(assay, tmp_path):
    gains = bell(2, 16, seed=9)
    model, inputs = grouped(3, 0, [3, 3], *TABLES, *[None] * 5, *gains, do_rotary=1)
    plain, operands = grouped(3, 0, [3, 3], *TABLES, do_rotary=1)
    for name, gain in zip(("x0", "x1"), gains, strict=True):
        x = operands[name].reshape(2, 3, -1, 16)
        operands[name] = (x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * gain).reshape(
            2, 3, -1
        )
    got = run_reference(assay, tmp_path, model, inputs)
    np.testing.assert_allclose(got["y0"], run_onnxruntime(plain, operands)["y0"], atol=1e-5)


def test_a_query_that_sees_nothing_gives_zeros(assay, tmp_path):
    y = run_reference(assay, tmp_path, *OPEN_CASES["a query sees nothing"])["y0"]
    assert (y[:, :, 0] == 0).all() and (y[:, :, 1:] != 0).all()


def test_unused_rows_of_a_cache_are_never_read(assay, tmp_path):
    model, inputs = OPEN_CASES["spare cache"]
    expected = run_onnxruntime(model, inputs)
    spoiled = {name: inputs[name].copy() for name in ("x3", "x4")}
    for cache in spoiled.values():
        cache[0, :, 5:] = cache[1, :, 2:] = np.nan
    got = run_reference(assay, tmp_path, model, inputs | spoiled)
    np.testing.assert_allclose(got["y0"], expected["y0"], atol=1e-5)
    np.testing.assert_allclose(got["y1"][1, :, :3], expected["y1"][1, :, :3], atol=1e-5)


@pytest.mark.parametrize(
    "right, wrong",
    [
        (CASES["capped scores"], one_node("Attention", *QKV, (3, 5), softcap=2.0, scale=0.7002)),
        (OPEN_CASES["spare cache"], grouped(1, 9, [6, 3], *TABLES, do_rotary=1, scale=0.2501)),
        (CASES["lengths"], self_attention(i32([3, 2]), scale=0.2002)),
    ],
)
def test_a_slightly_wrong_scale_is_caught(assay, tmp_path, right, wrong):
    other = save_case(tmp_path, wrong[0], name="other")
    result = assay("verify", *save_case(tmp_path, *right), "--against", *other)
    assert result.returncode == 1, result.stdout + result.stderr


def test_the_used_rows_of_a_cache_are_judged(assay, tmp_path):
    model, inputs = OPEN_CASES["spare cache"]
    faulty = make_model(
        [*model.graph.node, node("Mul", ["keys", "gain"], ["y1"])],
        inputs,
        ["y0", "y1", "y2"],
        {"gain": np.float32(1.0001)},
    )
    faulty.graph.node[0].output[1] = "keys"
    other = save_case(tmp_path, faulty, name="other")
    assay.report("verify", *save_case(tmp_path, model, inputs), "--against", *other, status=1)


def test_long_sequences_need_little_memory(assay, tmp_path):
    """All the scores at once would take 512 MiB for each temporary."""
    files = save_case(tmp_path, *one_node("Attention", *[(1, 4, 4096, 2)] * 3))
    child = subprocess.Popen([assay.binary, "run", *files], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0 and usage.ru_maxrss < 500 * 1024


def test_linear_attention_over_many_tokens(assay, tmp_path):
    decay, rate = -np.abs(bell(2, 40, 8)), np.abs(bell(2, 40, 1)) / 8
    model, inputs = one_node(
        "LinearAttention",
        *((2, 40, 16), (2, 40, 8), (2, 40, 6), (2, 2, 4, 3), decay, rate),
        outputs=2,
        opset=27,
        q_num_heads=4,
        kv_num_heads=2,
    )
    got = run_reference(assay, tmp_path, model, inputs)
    for y, expected in zip(got.values(), ReferenceEvaluator(model).run(None, inputs), strict=True):
        np.testing.assert_allclose(y, expected, atol=1e-5)


@pytest.mark.parametrize(
    "bad, message",
    [
        (one_node("Attention", (2, 3, 3, 8), *QKV[1:]), "3 query heads cannot share 2"),
        (one_node("Attention", *CROSS), "need q_num_heads"),
        (one_node("Attention", *QKV, (3, 1, 3, 5)), "does not broadcast"),
        (one_node("Attention", *QKV, qk_matmul_output_mode=4), "not 0 to 3"),
        (self_attention(i32([1, 2, 3])), "does not fit a batch of 2"),
        (grouped(1, 2, [6, 6]), "cannot come from 1 new ones and a cache of 2"),
        (grouped(1, 5, [6, 6], total=4), "the total length is 4"),
        (one_node("RotaryEmbedding", (2, 2, 3, 16), *TABLES, POSITIONS + 9), "out of range"),
    ],
)
def test_refuses_bad_operands(assay, tmp_path, bad, message):
    result = assay("run", *save_case(tmp_path, *bad))
    assert result.returncode == 2 and message in result.stderr, result.stderr
