"""Models that other people wrote, and faults from public reports. They lie outside the checkout."""

import json

import numpy as np
import pytest
from conftest import SHARED
from onnx_models import byte_products_saturate

FLOAT_MODELS = ["mnist", "super_resolution", "ultraface_slim", "basic_pitch", "gtcrn", "silero_vad"]
QUANTIZED_MODELS = ["retinaface_qdq", "shufflenet_v2_int8"]
LEVELS = ["disable", "basic", "extended", "layout", "all"]


def found(pattern):
    """Files as parameters, or one visible skip."""
    paths = sorted(SHARED.glob(pattern))
    skipped = pytest.param(None, marks=pytest.mark.skip(reason=f"{SHARED} is absent"))
    return [pytest.param(p, id=p.parent.name if p.stem == "model" else p.stem) for p in paths] or [
        skipped
    ]


def arguments(folder):
    return [folder / "model.onnx", "--inputs", folder / "inputs.npz"]


def assert_runs_to(assay, args, expected_path, tmp_path, tolerance=1e-4, undefined=None):
    assert assay("run", *args, "-o", tmp_path / "out.npz").returncode == 0
    got = np.load(tmp_path / "out.npz")
    for name, expected in np.load(expected_path).items():
        assert (got[name].dtype, got[name].shape) == (expected.dtype, expected.shape), name
        left_out = (undefined or {}).get(name, [])
        ours, theirs = np.delete(got[name], left_out), np.delete(expected, left_out)
        if expected.dtype.kind == "f":
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            np.testing.assert_allclose(ours, theirs, 0, tolerance * largest, err_msg=name)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=name)


def assert_verdict_is_right(assay, name, *args):
    if name == "shufflenet_v2_int8" and byte_products_saturate():
        wrong = assay.report("verify", *args, status=1)["wrong"]
        assert wrong
        assert {node["op"] for node in wrong} <= {"QLinearConv", "QLinearMatMul"}
    else:
        assert assay.report("verify", *args)["nodes_checked"] > 0


@pytest.mark.parametrize("name", FLOAT_MODELS + QUANTIZED_MODELS)
def test_corpus_model_matches_and_agrees(assay, shared, name, tmp_path):
    folder = shared / "corpus" / "onnx" / name
    assert_runs_to(assay, arguments(folder), folder / "expected.npz", tmp_path)
    assert_verdict_is_right(assay, name, *arguments(folder))


@pytest.mark.heavy
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", FLOAT_MODELS + QUANTIZED_MODELS)
def test_corpus_model_agrees_at_every_level(assay, shared, name, level):
    folder = shared / "corpus" / "onnx" / name
    backend = ["--backend", f"onnxruntime:level={level}"]
    assert_verdict_is_right(assay, name, *arguments(folder), *backend)
    assert_verdict_is_right(assay, name, folder / "model.onnx", "--samples", 5, *backend)


@pytest.mark.parametrize("model", found("corpus/suites/tract_onnx/*.onnx"))
def test_tract_case_matches_and_agrees(assay, model, tmp_path):
    args = [model, "--inputs", model.with_suffix(".inputs.npz")]
    assert_runs_to(assay, args, model.with_suffix(".expected.npz"), tmp_path)
    assay.report("verify", *args)


@pytest.mark.parametrize("model", found("cases/*/model.onnx"))
def test_reported_case_has_its_true_values(assay, model, tmp_path):
    case = json.loads(model.with_name("case.json").read_text())
    expected = model.with_name("expected.npz")
    assert_runs_to(assay, arguments(model.parent), expected, tmp_path, 1e-6, case.get("undefined"))


@pytest.mark.parametrize("model", found("cases/*/model.onnx"))
def test_reported_case_gets_its_verdict_on_this_onnxruntime(assay, model):
    case = json.loads(model.with_name("case.json").read_text())
    if not case["backend"].startswith("onnxruntime"):
        pytest.skip("it concerns another runtime")
    against = ["--against", model.with_name(case["against"])] if "against" in case else []
    verdict = "agrees" if case["current"] == "fixed" else case["verdict"]
    status = {"agrees": 0, "wrong": 1, "failed": 3}[verdict]
    report = assay.report("verify", *arguments(model.parent), *against, status=status)
    if verdict == "wrong":
        assert set(report["first_wrong"]["tensors"]) <= set(case["first_wrong"])


@pytest.mark.parametrize("name", ["ultraface_slim", "gtcrn"])
def test_bits_are_the_same_on_every_thread_count_and_instruction_set(assay, shared, name, tmp_path):
    args = arguments(shared / "corpus" / "onnx" / name)
    refusal = assay("run", *args, env={"ASSAY_ISA": "none"}).stderr
    files = set()
    for instruction_set in refusal.strip().split("it has ")[-1].split(", "):
        for threads in (1, 2):
            options = ["--all", "--threads", threads, "-o", tmp_path / "all.h5"]
            assert assay("run", *args, *options, env={"ASSAY_ISA": instruction_set}).returncode == 0
            files.add(hash((tmp_path / "all.h5").read_bytes()))
    assert len(files) == 1
