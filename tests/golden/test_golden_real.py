"""Golden files of real models and real faults."""

import json

import numpy as np
import onnx
import pytest
from conftest import SHARED
from golden_files import check_both_ways, make_golden, read_layers, read_step
from onnx_models import byte_products_saturate, make_model, run_onnxruntime
from zeroed_biases import draw_faults

CASES = sorted(path.parent for path in SHARED.glob("cases/*/observed.npz"))
QUICK = {"mnist", "micro_speech_int8"}
QUANTIZED = {"retinaface_qdq", "shufflenet_v2_int8"}
BACKENDS = {
    "onnx": [f"onnxruntime:level={level}" for level in ("disable", "basic", "extended", "all")],
    "tflite": [f"litert:kernels={kernels}" for kernels in ("reference", "builtin", "xnnpack")],
}
MODELS = [
    pytest.param(
        path.parent,
        id=f"{kind}/{path.parent.name}",
        marks=[] if path.parent.name in QUICK else [pytest.mark.heavy],
    )
    for kind in BACKENDS
    for path in sorted(SHARED.glob(f"corpus/{kind}/*/expected.npz"))
]


def model_in(folder):
    model = next(path for path in folder.glob("model.*") if path.suffix != ".data")
    has_inputs = len(np.load(folder / "inputs.npz")) > 0
    return [model, *(["--inputs", folder / "inputs.npz"] if has_inputs else [])]


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_each_case_gets_its_verdict(assay, tmp_path, folder):
    verdict = json.loads((folder / "case.json").read_text())["verdict"]
    golden = make_golden(assay, tmp_path, *model_in(folder))
    check_both_ways(assay, golden, folder / "observed.npz", {"agrees": 0, "wrong": 1}[verdict])


@pytest.mark.parametrize("folder", MODELS)
def test_no_runtime_of_its_own_is_wrong(assay, tmp_path, folder):
    if folder.name == "shufflenet_v2_int8" and byte_products_saturate():
        pytest.skip("onnxruntime really is wrong on this processor")
    golden = make_golden(assay, tmp_path, *model_in(folder))
    may_be_open = folder.name in QUANTIZED or "int8" in folder.name or "hybrid" in folder.name
    out = tmp_path / "out.h5"
    for backend in BACKENDS[folder.parent.name]:
        run = "run", *model_in(folder), "--backend", backend, "-o", out
        assay.report(*run)
        for how in ([], ["--bounds"]):
            done = assay("check", golden, out, *how)
            assert done.returncode in (0, 4 * may_be_open), backend + done.stdout + done.stderr
        assay.report(*run, "--all")
        assay.report("check", golden, out)


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["mnist", "ultraface_slim", "gtcrn", "silero_vad"])
def test_onnxruntime_is_inside_the_bounds_of_each_layer(assay, shared, tmp_path, name):
    folder = shared / "corpus" / "onnx" / name
    original = onnx.load(folder / "model.onnx")
    outside = []
    for layer in read_layers(make_golden(assay, tmp_path, *model_in(folder), "--layers")):
        alone = make_model(
            [original.graph.node[layer.attrs["index"]]],
            layer.inputs,
            opset_imports=original.opset_import,
        )
        feeds = {key: np.asarray(value) for key, value in layer.inputs.items()}
        for key, got in run_onnxruntime(alone, feeds).items():
            if not np.all(layer.allows(key, got)):
                outside.append((layer.attrs["index"], layer.attrs["op"]))
    assert not outside


@pytest.mark.heavy
@pytest.mark.parametrize("kernels", ["builtin", "xnnpack"])
def test_quantized_layers_pass_other_kernels_and_fail_a_lost_bias(assay, shared, tmp_path, kernels):
    folder = shared / "corpus" / "tflite" / "resnet8_int8"
    golden = make_golden(assay, tmp_path, *model_in(folder), "--layers")
    layers = {layer.attrs["index"]: layer for layer in read_layers(golden)}
    constants = {name for layer in layers.values() for name in layer.inputs}
    constants -= {*read_step(golden).inputs, *(n for one in layers.values() for n in one.reference)}

    def is_inside(model, layer):
        (name,) = layer.reference
        np.savez(
            tmp_path / "in.npz", **{n: x for n, x in layer.inputs.items() if n not in constants}
        )
        cut = "--inputs", tmp_path / "in.npz", "--output", name, "-o", tmp_path / "out.npz"
        assay.report("run", model, *cut, "--backend", f"litert:kernels={kernels}")
        return assay("check", golden, tmp_path / "out.npz", "--layers").returncode == 0

    assert all(is_inside(folder / "model.tflite", layer) for layer in layers.values())
    for fault in draw_faults((folder / "model.tflite").read_bytes(), 4, seed=0):
        (tmp_path / "faulty.tflite").write_bytes(fault.model)
        assert not is_inside(tmp_path / "faulty.tflite", layers[fault.node])
