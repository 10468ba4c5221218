"""RNN, GRU and LSTM: their options, and the verdict on long recurrences."""

import numpy as np
import pytest
from onnx_models import (
    assert_same_as_onnxruntime,
    bell,
    make_model,
    node,
    run_onnxruntime,
    run_reference,
    save_case,
)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
BOTH = {"direction": "bidirectional"}


def operands(op, directions=1, steps=5, batch=3, features=4, units=6):
    rows = GATES[op] * units
    values = {
        "x": bell(steps, batch, features),
        "w": bell(directions, rows, features, seed=1) / np.float32(features**0.5),
        "r": bell(directions, rows, units, seed=2) / np.float32(2 * units**0.5),
        "b": bell(directions, 2 * rows, seed=3) / 2,
        "lengths": np.array([steps, 0, 2][:batch], np.int32),
        "h": bell(directions, batch, units, seed=4),
    }
    if op == "LSTM":
        values["c"] = bell(directions, batch, units, seed=5)
        values["p"] = bell(directions, 3 * units, seed=6)
    return values


def recurrent(op, values, left_out=(), **attributes):
    names = ["" if name in left_out else name for name in values]
    outputs = ["y", "last", "memory"][: 3 if op == "LSTM" else 2]
    return node(op, names, outputs, hidden_size=values["r"].shape[-1], **attributes)


CASES = [
    *[(op, attributes) for op in GATES for attributes in [{}, {"direction": "reverse"}, BOTH]],
    *[(op, {"clip": 0.4}) for op in GATES],
    ("GRU", {"linear_before_reset": 1, **BOTH}),
    ("LSTM", {"input_forget": 1}),
    ("RNN", {"activations": ["Relu", "Softsign"], **BOTH}),
    ("GRU", {"activations": ["Sigmoid", "Softplus"]}),
    ("GRU", {"activations": ["Sigmoid", "ThresholdedRelu"], "activation_alpha": [0.3]}),
    (
        "LSTM",
        {
            "activations": ["HardSigmoid", "Elu", "Tanh", "Sigmoid", "ScaledTanh", "Affine"],
            "activation_alpha": [0.3, 0.7, 1.5, 0.4],
            "activation_beta": [0.6, 0.8, 0.1],
            **BOTH,
        },
    ),
    ("LSTM", {"activations": ["Sigmoid", "LeakyRelu", "Tanh"], "activation_alpha": [0.2]}),
]


@pytest.mark.parametrize(("op", "attributes"), CASES, ids=str)
def test_matches_onnxruntime(assay, tmp_path, op, attributes):
    inputs = operands(op, 2 if attributes.get("direction") == "bidirectional" else 1)
    model = make_model([recurrent(op, inputs, **attributes)], inputs)
    assert_same_as_onnxruntime(assay, tmp_path, model, inputs)


@pytest.mark.parametrize("op", GATES)
def test_the_batch_may_come_first(assay, tmp_path, op):
    inputs = operands(op, directions=2)
    expected = run_onnxruntime(make_model([recurrent(op, inputs, **BOTH)], inputs), inputs)
    inputs = {k: v.swapaxes(0, 1) if k in ("x", "h", "c") else v for k, v in inputs.items()}
    model = make_model([recurrent(op, inputs, layout=1, **BOTH)], inputs)
    for name, got in run_reference(assay, tmp_path, model, inputs).items():
        np.testing.assert_allclose(got, np.moveaxis(expected[name], -2, 0), atol=1e-5)


def test_no_steps_leave_the_state(assay, tmp_path):
    inputs = operands("GRU", steps=0)
    model = make_model([recurrent("GRU", inputs, ["lengths"])], inputs)
    got = run_reference(assay, tmp_path, model, inputs)
    assert got["y"].shape == (0, 1, 3, 6)
    np.testing.assert_array_equal(got["last"], inputs["h"])


@pytest.mark.parametrize(
    ("changed", "attributes", "message"),
    [
        ({"b": bell(1, 47)}, {}, "needs the shape [1,48]"),
        ({"h": bell(1, 1, 6)}, {}, "needs the shape [1,3,6]"),
        ({}, {"activations": ["Tanh"]}, "needs 3 activations"),
        ({}, {"activations": ["Tanh", "Tanh", "Odd"]}, 'no activation "Odd"'),
    ],
)
def test_refuses(assay, tmp_path, changed, attributes, message):
    inputs = operands("LSTM") | changed
    model = make_model([recurrent("LSTM", inputs, **attributes)], inputs)
    result = assay("run", *save_case(tmp_path, model, inputs))
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize("op", GATES)
def test_a_long_recurrence_hides_no_fault_and_raises_no_alarm(assay, tmp_path, op):
    """Constant input repeats each rounding error, so that they add up instead of cancelling."""
    values = operands(op, steps=400, batch=1, features=16, units=32)
    inputs = {"x": np.repeat(values["x"][:1], 400, axis=0)}
    nodes = [recurrent(op, values, ["lengths", "h", "c", "p"])]
    weights = {name: values[name] for name in "wrb"}
    case = save_case(tmp_path, make_model(nodes, inputs, constants=weights), inputs)
    assert assay("verify", *case).returncode == 0

    weights["r"] = weights["r"] * np.float32(1 + 2e-4)
    [faulty] = save_case(tmp_path, make_model(nodes, inputs, constants=weights), name="faulty")
    result = assay("verify", *case, "--against", faulty)
    assert result.returncode == 1, result.stdout + result.stderr
    assert f"({op})" in result.stdout


@pytest.mark.parametrize("options", [[], ["--steps", 5, "--carry", "stateN=state"]])
def test_silero_vad_agrees(assay, shared, options):
    folder = shared / "corpus" / "onnx" / "silero_vad"
    result = assay("verify", folder / "model.onnx", "--inputs", folder / "inputs.npz", *options)
    assert result.returncode == 0, result.stdout + result.stderr
