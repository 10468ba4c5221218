"""Golden files of real models and real faults."""

import json

import numpy as np
import pytest
from conftest import SHARED
from golden_files import check_both_ways, make_golden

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
