"""`assay equiv` on real conversions."""

import subprocess

import numpy as np
import pytest
from conftest import ROOT
from graphdef_models import corpus_cases


@pytest.fixture
def ultraface(shared):
    onnx, caffe, lite = (
        shared / "corpus" / f / "ultraface_slim" for f in ("onnx", "caffe", "tflite")
    )
    return {
        "onnx": onnx / "model.onnx",
        "caffe": caffe / "model.prototxt",
        "weights": caffe / "model.caffemodel",
        "tflite": lite / "model.tflite",
        "inputs": ["--inputs", onnx / "inputs.npz"],
    }


def test_onnx_and_caffe_agree(assay, ultraface):
    pair = ultraface["onnx"], ultraface["caffe"]
    report = assay.report("equiv", *pair, "--weights", ultraface["weights"], *ultraface["inputs"])
    assert report["nodes_checked"] >= 42


@pytest.mark.heavy
def test_the_tflite_form_differs_from_its_first_layer(assay, ultraface):
    pair = ultraface["onnx"], ultraface["tflite"]
    report = assay.report("equiv", *pair, *ultraface["inputs"], status=1)
    # Its weights were folded with an epsilon of 1.001e-5, where the ONNX model has 1e-5.
    assert report["first_wrong"]["other"]["op"] == "CONV_2D"
    assert report["first_wrong"]["index"] <= 2


def test_a_fault_in_the_caffe_weights_is_blamed_on_its_layer(assay, ultraface, tmp_path):
    net, weights = ultraface["caffe"], ultraface["weights"]
    tensors = assay.report("inspect", net, "--weights", weights)["tensors"]
    blob = [one["name"] for one in tensors if one["name"].endswith(".blobs[0]")][9]
    assay.report("run", net, "--weights", weights, "--output", blob, "-o", tmp_path / "w.npz")
    values, data = np.load(tmp_path / "w.npz")[blob], weights.read_bytes()
    assert data.count(values.tobytes()) == 1
    faulty = tmp_path / "faulty.caffemodel"
    faulty.write_bytes(data.replace(values.tobytes(), values.ravel()[::-1].tobytes()))
    for model in ([ultraface["onnx"]], [net, "--weights", weights]):
        arguments = [model[0], net, *model[1:], "--other-weights", faulty, *ultraface["inputs"]]
        (wrong,) = assay.report("equiv", *arguments, status=1)["wrong"]
        assert wrong["other"]["node"] == blob.removesuffix(".blobs[0]")


def test_an_overflowing_expansion_is_blamed_on_the_softplus(assay, shared):
    case = shared / "cases" / "converter_softplus_overflows"
    pair = case / "model.onnx", case / "other.tflite"
    (wrong,) = assay.report("equiv", *pair, "--inputs", case / "inputs.npz", status=1)["wrong"]
    assert (wrong["op"], wrong["tensors"], wrong["other"]["op"]) == ("Softplus", ["soft"], "LOG")


def test_a_quantized_copy_needs_a_tolerance(assay, shared):
    pair = [
        shared / "corpus/tflite" / name / "model.tflite" for name in ("resnet8", "resnet8_int8")
    ]
    result = assay("equiv", *pair)
    assert result.returncode == 1
    assert "--atol" in result.stdout
    assert "quantization" in assay.report("equiv", *pair, "--atol", 1)


@pytest.mark.heavy
@pytest.mark.parametrize(("model", "inputs", "expected"), corpus_cases(suite=False))
def test_what_tensorflow_converts_agrees(
    assay, tensorflow_python, tmp_path, model, inputs, expected
):
    script, other = ROOT / "tests" / "support" / "convert_graphdef.py", tmp_path / "other.tflite"
    status = subprocess.run([tensorflow_python, script, model, inputs, expected, other]).returncode
    if status == 7:
        pytest.skip("TensorFlow's converter refuses this model")
    outputs = [f"--output={name}" for name in np.load(expected)]
    assert assay.report("equiv", model, other, "--inputs", inputs, *outputs)["nodes_checked"] > 0
