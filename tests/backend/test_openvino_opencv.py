"""The openvino and opencv runners, and their old releases."""

import json
from pathlib import Path

import lite_models
import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import bell, make_model, node, save_case

ROOT = Path(__file__).parents[2]
heavy = pytest.mark.heavy


def network(gain=1.0):
    """Its tensors have four, three, two, one and no axes."""
    inputs = {"x": bell(1, 3, 6, 5)}
    nodes = [
        node("Conv", ["x", "w"], ["features"], name="conv", kernel_shape=[3, 3]),
        node("Relu", ["features"], ["active"]),
        node("Reshape", ["active", "cube"], ["rows"]),
        node("ReduceSum", ["rows"], ["matrix"], axes=[2], keepdims=0),
        node("Reshape", ["matrix", "line"], ["vector"]),
    ]
    constants = {
        "w": bell(4, 3, 3, 3, seed=1) * np.float32(gain),
        "cube": np.int64([2, 8, 3]),
        "line": np.int64([16]),
    }
    return make_model(nodes, inputs, constants=constants, opset=11), inputs


def check_both_ways(assay, folder, *backend):
    case = [*save_case(folder, *network()), "--backend", *backend]
    assert assay.report("verify", *case)["nodes_checked"] == 5
    other = save_case(folder, network(1.001)[0], name="other")
    report = assay.report("verify", *case, "--against", *other, status=1)
    assert [each["node"] for each in report["wrong"]] == ["conv"]


@pytest.mark.parametrize("backend", [["openvino", "--precision", "fp32"], ["opencv"]])
def test_every_node_is_tapped_and_a_fault_is_blamed(assay, tmp_path, backend):
    check_both_ways(assay, tmp_path, *backend)


@heavy
def test_opencv_4_gives_matrices_for_vectors(assay, tmp_path, opencv_4):
    check_both_ways(assay, tmp_path, *opencv_4)


@pytest.mark.parametrize("backend", ["openvino", "opencv"])
@pytest.mark.parametrize("shape", [(1, 4, 5, 3), pytest.param((1, 3, 3, 3), marks=heavy)])
def test_tflite_images_keep_their_layout(assay, tmp_path, backend, shape):
    case = lite_models.save_case(tmp_path, *lite_models.one_node("LOGISTIC", shape))
    assay.report("verify", *case, "--backend", backend, "--precision", "fp32")


def test_openvino_carries_a_type_that_numpy_lacks(assay, tmp_path):
    inputs = {"x": np.float32([[1.5, -2, 2**100], [0, 0.375, 7]])}
    model = make_model([node("Cast", ["x"], ["y"], to=TensorProto.BFLOAT16)], inputs)
    assay.report("verify", *save_case(tmp_path, model, inputs), "--backend", "openvino")


def test_openvino_uses_the_precision_asked_or_refuses(assay, tmp_path):
    case = save_case(tmp_path, *network())
    result = assay("verify", *case, "--backend", "openvino", "--precision", "bf16", "--json", "-")
    report = json.loads(result.stdout)
    if result.returncode == 0:
        assert report["backend"]["precision"] == "bf16"
    else:
        assert "computes in fp32 when asked for bf16" in report["error"]


def test_openvino_never_imports_its_telemetry(assay, tmp_path):
    mark = tmp_path / "imported"
    (tmp_path / "openvino_telemetry.py").write_text(f"open({str(mark)!r}, 'w')\n")
    assay.report("backends", "openvino", env={"PYTHONPATH": str(tmp_path)})
    assert not mark.exists()


@pytest.mark.parametrize(
    ("backend", "status", "words"),
    [
        ("openvino:devise=cpu", 2, "choose from device"),
        ("openvino:PERFORMANCE_HINT=HURRY", 2, "does not take PERFORMANCE_HINT=HURRY"),
        pytest.param("openvino:device=abacus", 3, "no device ABACUS", marks=heavy),
        ("opencv:winograd=no", 2, "choose from on, off"),
        ("opencv:version=4", 3, "this Python has OpenCV 5"),
    ],
)
def test_options_that_cannot_be_met(assay, backend, status, words):
    result = assay("backends", backend)
    assert result.returncode == status
    assert words in result.stdout + result.stderr


@heavy
@pytest.mark.parametrize(
    "name",
    [
        "int32_div_inexact",
        "reducemax_after_concat_lost",
        "fp16_cos_then_floor",
        "reducesum_5d_first_axis",
        "out_of_range_cast_to_int8",
    ],
)
def test_reported_faults_on_their_own_releases(assay, shared, python_with, name):
    folder = shared / "cases" / name
    case = json.loads((folder / "case.json").read_text())
    report = assay.report(
        *["verify", folder / "model.onnx", "--inputs", folder / "inputs.npz"],
        *["--backend", case["backend"], "--python", python_with(*case["packages"])],
        *["--precision", "fp32"],
        status=int(case["verdict"] == "wrong"),
    )
    assert not case["first_wrong"] or report["first_wrong"]["tensors"][0] in case["first_wrong"]


def corpus_case(shared, name):
    folder = shared / "corpus" / name
    return [next(folder.glob("model.*")), "--inputs", folder / "inputs.npz"]


IMAGE_MODELS = ["onnx/mnist", "onnx/super_resolution", "onnx/ultraface_slim"]

QUANTIZED_MODELS = ["onnx/retinaface_qdq", "onnx/shufflenet_v2_int8"]


@heavy
@pytest.mark.parametrize("name", QUANTIZED_MODELS)
def test_quantized_models_raise_no_alarm_on_opencv(assay, shared, name):
    assay.report("verify", *corpus_case(shared, name), "--backend", "opencv")


@heavy
def test_a_qdq_model_is_wrong_only_where_openvino_saturates(assay, shared, tmp_path):
    """Without VNNI, a pair of 8-bit products is summed in 16 bits."""
    inputs = {"x": np.full((1, 2, 1, 1), 127, np.float32)}
    nodes = [
        node("QuantizeLinear", ["x", "one", "zero"], ["q"]),
        node("DequantizeLinear", ["q", "one", "zero"], ["real"]),
        node("DequantizeLinear", ["w", "one", "zero"], ["weights"]),
        node("Conv", ["real", "weights"], ["y"]),
    ]
    constants = {"one": np.float32(1), "zero": np.int8(0), "w": inputs["x"].astype(np.int8)}
    case = save_case(tmp_path, make_model(nodes, inputs, constants=constants, opset=13), inputs)
    backend = ["--backend", "openvino", "--precision", "fp32"]
    assay.report("run", *case, *backend, "-o", tmp_path / "y.npz")
    saturates = np.load(tmp_path / "y.npz")["y"].item() != 2 * 127 * 127
    model = corpus_case(shared, "onnx/retinaface_qdq")
    report = assay.report("verify", *model, *backend, status=int(saturates))
    assert all(each["op"] == "Conv" and each["index"] >= 458 for each in report["wrong"])


@heavy
@pytest.mark.parametrize("backend", ["openvino", "opencv"])
@pytest.mark.parametrize(
    "name", [*IMAGE_MODELS, "onnx/basic_pitch", "onnx/gtcrn", "tflite/resnet8"]
)
def test_real_models_raise_no_alarm(assay, shared, backend, name):
    assay.report("verify", *corpus_case(shared, name), "--backend", backend)


@heavy
@pytest.mark.parametrize("name", [*IMAGE_MODELS, *QUANTIZED_MODELS])
def test_real_models_raise_no_alarm_with_winograd(assay, shared, opencv_4, name):
    assay.report("verify", *corpus_case(shared, name), "--backend", *opencv_4)


@heavy
def test_opencv_4_drops_the_bias_of_a_dense_layer(assay, shared, opencv_4):
    case = corpus_case(shared, "tflite/resnet8")
    report = assay.report("verify", *case, "--backend", *opencv_4, status=1)
    assert [each["op"] for each in report["wrong"]] == ["FULLY_CONNECTED"]
