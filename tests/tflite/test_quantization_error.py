"""`verify FLOAT --against QUANTIZED`: the table of layers, and what changes the exit status."""

import numpy as np
import pytest
from lite_models import (
    Graph,
    Tensor,
    bell,
    const,
    make_model,
    one_node,
    options,
    result,
    run_litert,
    save_case,
)

X = bell(2, 40)
FINE, COARSE = 1 / 32, 1 / 4


def chain(scales=(None, None, None), names=("x", "rectified", "y"), ops=("RELU", "RELU6"), x=X):
    """The last name is the output's."""
    dtype = np.float32 if scales[0] is None else np.int8
    graph = Graph()
    y = Tensor(x.astype(dtype), scales[0], 3, name=names[0])
    for op, scale, name in zip(ops, scales[1:], names[1:], strict=True):
        y = graph.add(op, [y], result(dtype, scale, -5, name=name, shape=x.shape))
    return make_model(graph)[0]


def verify(assay, folder, quantized, *more, status=0):
    arguments = save_case(folder, chain(), {"x": X})
    against = ["--against", *save_case(folder, quantized, name="quantized")]
    backend = ["--backend", "litert:kernels=reference"]
    return assay.report("verify", *arguments, *against, *backend, *more, status=status)


def test_the_figures_are_those_of_numpy(assay, tmp_path):
    quantized = chain((FINE, FINE, COARSE), ("x_int8", "rectified", "y_int8"))
    worst, best = verify(assay, tmp_path, quantized)["quantization"]["layers"]
    steps = np.clip(np.round(X / FINE) + 3, -128, 127).astype(np.int8)
    got = (run_litert(quantized, {"x_int8": steps})["y_int8"].ravel() + 5.0) * COARSE
    true = np.clip(X, 0, 6).ravel().astype(float)
    leading = [set(np.argsort(-each, kind="stable")[:5]) for each in (got, true)]
    norm = np.linalg.norm
    assert (worst["name"], worst["op"], best["name"]) == ("y", "RELU6", "rectified")
    assert worst["snr_db"] == pytest.approx(20 * np.log10(norm(true) / norm(got - true)))
    assert worst["cosine"] == pytest.approx(got @ true / norm(got) / norm(true))
    assert worst["max_abs_error"] == pytest.approx(np.abs(got - true).max())
    assert worst["top1_match"] == (got.argmax() == true.argmax())
    assert worst["top5_match"] == pytest.approx(len(leading[0] & leading[1]) / 5)
    assert worst["lost_db"] == pytest.approx(best["snr_db"] - worst["snr_db"])
    assert best["max_abs_error"] <= FINE / 2


def test_a_tolerance_bounds_the_outputs(assay, tmp_path):
    quantized = chain((FINE, FINE, COARSE))
    verify(assay, tmp_path, quantized, "--atol", COARSE)
    report = verify(assay, tmp_path, quantized, "--atol", FINE, status=1)
    assert report["verdict"] == report["outputs"][0]["verdict"] == "wrong"
    assert report["quantization"]["backend_verdict"] == "agrees"


def test_an_output_that_is_lost_does_not_pass(assay, tmp_path):
    report = verify(assay, tmp_path, chain((FINE, 1 / 1024, FINE)), status=4)
    assert "hardly resembles" in report["notes"][-1]


def test_generated_inputs_are_exact_in_both_models(assay, tmp_path):
    against = save_case(tmp_path, chain((FINE, FINE, COARSE)), name="quantized")
    arguments = ["verify", *save_case(tmp_path, chain()), "--against", *against, "--samples", 3]
    worst, best = assay.report(*arguments)["quantization"]["layers"]
    assert COARSE / 2 <= worst["max_abs_error"] < COARSE
    assert best["max_abs_error"] == 0
    rows = assay(*arguments).stdout.splitlines()[-2:]
    assert rows[0].endswith("#1 RELU6 y (output)") and rows[1].endswith("#0 RELU rectified")


def test_two_quantized_files_are_verified_as_usual(assay, tmp_path):
    model = save_case(tmp_path, chain((FINE, FINE, FINE)))
    against = save_case(tmp_path, chain((FINE, FINE, COARSE)), name="other")
    assert "quantization" not in assay.report("verify", *model, "--against", *against, status=1)


def test_int8_weights_in_a_model_with_state(assay, tmp_path):
    def recurrent(weights):
        state = result(shape=(2, 40), fields={"isVariable": True})
        operands = [X, weights, weights, [0.0] * 40, state]
        return one_node("RNN", *operands, results=result(name="y"), options=options("RNN"))

    steps = np.round(bell(40, 40) * 20).astype(np.int8)
    original, inputs = recurrent(const(np.float32(steps * FINE)))
    hybrid, _ = recurrent(const(steps, FINE))
    arguments = [*save_case(tmp_path, original, inputs), "--against"]
    report = assay.report("verify", *arguments, *save_case(tmp_path, hybrid, name="hybrid"))
    error = run_litert(hybrid, inputs)["y"] - X @ steps.T * FINE
    (layer,) = (each for each in report["quantization"]["layers"] if each["is_output"])
    assert layer["max_abs_error"] == pytest.approx(np.abs(error).max(), rel=1e-3)
