"""The litert and onert backends, and the faults that they are known to have."""

import json

import numpy as np
import pytest
from lite_models import Graph, Tensor, bell, make_model, one_node, options, result, save_case

BACKENDS = ["litert", "litert:kernels=builtin,threads=2", "litert:kernels=reference", "onert"]


def run(assay, folder, backend, model, inputs, *more):
    out = folder / "out.npz"
    assay.report("run", *save_case(folder, model, inputs), "--backend", backend, *more, "-o", out)
    return dict(np.load(out))


@pytest.mark.parametrize("backend", BACKENDS)
def test_tensors_with_repeated_empty_and_long_names(assay, tmp_path, backend):
    x = np.float32([-4, 9])
    graph = Graph()
    y = Tensor(x, name="twin")
    for op, name in [("ABS", "twin"), ("SQRT", ""), ("NEG", "é" * 99), ("SQUARE", "twin")]:
        y = graph.add(op, [y], result(name=name, shape=x.shape))
    got = run(assay, tmp_path, backend, *make_model(graph), "--all")
    assert [list(each) for each in got.values()] == [[4, 9], [2, 3], [-2, -3], [4, 9]]


@pytest.mark.parametrize("backend", BACKENDS)
def test_inputs_are_resized_for_each_case(assay, tmp_path, backend):
    x = Tensor(bell(1, 3), fields={"shapeSignature": [-1, 3]})
    model, _ = one_node("ABS", x, results=result(shape=(1, 3), fields=x.fields))
    cases = [bell(4, 3), bell(1, 3), bell(9, 3)]
    (tmp_path / "cases").mkdir()
    for index, case in enumerate(cases):
        np.savez(tmp_path / "cases" / f"{index}.npz", x0=case)
    got = run(assay, tmp_path, backend, model, None, "--inputs", tmp_path / "cases")
    for case, y in zip(cases, got.values(), strict=True):
        np.testing.assert_array_equal(y, np.abs(case))


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_output_whose_size_is_found_in_the_run(assay, tmp_path, backend):
    y = result(shape=(1, 1), fields={"shapeSignature": [-1, -1]})
    model = one_node("FILL", np.int32([300, 500]), np.float32(7), results=y)
    (got,) = run(assay, tmp_path, backend, *model).values()
    np.testing.assert_array_equal(got, np.full((300, 500), 7))


@pytest.mark.parametrize("backend", BACKENDS[:3])
def test_what_litert_computes_before_the_run_is_not_overwritten(assay, tmp_path, backend):
    graph = Graph()
    sizes = graph.add("SHAPE", [(2, 3)], np.int32, options("Shape", outType=2))
    graph.outputs = [sizes, graph.add("ADD", [sizes, [1, 1]], np.int32, options("Add"))]
    got = run(assay, tmp_path, backend, *make_model(graph))
    assert [list(each) for each in got.values()] == [[2, 3], [3, 4]]


@pytest.mark.parametrize(
    ("backend", "status", "words"),
    [
        ("litert:kernels=gpu", 2, "xnnpack, builtin, reference"),
        ("litert:threads=many", 2, "threads must be"),
        ("onert:kernels=cpu", 2, "backends, library"),
        ("onert:backends=cpu+acl_cl", 3, "no backend 'acl_cl'"),
    ],
)
def test_options_that_cannot_be_met(assay, tmp_path, backend, status, words):
    model = one_node("ABS", (3,), results=result(shape=(3,)))
    done = assay("run", *save_case(tmp_path, *model), "--backend", backend)
    assert (done.returncode, words in done.stderr) == (status, True), done.stderr


def test_state_lasts_for_one_case(assay, shared, tmp_path):
    folder = shared / "corpus" / "tflite" / "mnist_lstm"
    given = ["--inputs", folder / "inputs.npz"] * 2
    out = tmp_path / "out.npz"
    assay.report(
        "run", folder / "model.tflite", *given, "--steps", 2, "--backend", "litert", "-o", out
    )
    first, second, again, _ = np.load(out).values()
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(first, again)


@pytest.mark.parametrize(
    "model",
    [
        "boston_housing/model.circle",
        "explorer_test/model.circle",
        "numbers_classification/model.circle",
        "speech_recognition/model.circle",
        "nnpackage_if_dynamic/.",
        "nnpackage_while_dynamic/.",
    ],
)
def test_real_models_agree_on_onert(assay, shared, model):
    corpus = shared / "corpus" / "circle"
    inputs = corpus / model.split("/")[0] / "inputs.npz"
    report = assay.report("verify", corpus / model, "--inputs", inputs)
    assert report["backend"]["name"] == "onert"
    assert report["nodes_checked"] > 0


@pytest.mark.parametrize(
    ("case", "op"),
    [
        ("split_v_kernel", "SPLIT_V"),
        ("quantize_float", "QUANTIZE"),
        ("fully_connected_float_weights_quantized_int8", "FULLY_CONNECTED"),
    ],
)
def test_the_faults_of_onert_are_found(assay, shared, case, op):
    stem = shared / "corpus" / "suites" / "onert_micro_circle" / case
    report = assay.report("verify", f"{stem}.circle", "--inputs", f"{stem}.inputs.npz", status=1)
    assert report["first_wrong"]["op"] == op


def test_the_sigmoid_of_a_huge_input_is_found(assay, shared, tmp_path):
    case = shared / "cases" / "sigmoid_nan_on_huge_input"
    given = (case / "model.tflite", "--inputs", case / "inputs.npz")
    assay.report("run", *given, "--backend", "litert", "-o", tmp_path / "got.npz")
    if not np.isnan(np.load(tmp_path / "got.npz")["y"]).any():
        assay.report("verify", *given)
        pytest.skip("XNNPACK's kernel for this processor does not have the fault")
    report = assay.report("verify", *given, status=1)
    allowed = json.loads((case / "case.json").read_text())["first_wrong"]
    assert report["backend"]["name"] == "litert"
    assert report["first_wrong"]["tensors"]
    assert set(report["first_wrong"]["tensors"]) <= set(allowed)
