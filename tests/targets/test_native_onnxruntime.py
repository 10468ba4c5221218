"""The worked example. ASSAY_ONNXRUNTIME_CPP names a folder with onnxruntime's include/ and lib/."""

import os
from pathlib import Path

import onnx
import pytest
from target_models import compile_runner, weighty_case

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def native(assay, tmp_path_factory):
    if "ASSAY_ONNXRUNTIME_CPP" not in os.environ:
        pytest.skip("ASSAY_ONNXRUNTIME_CPP is not set")
    root = Path(os.environ["ASSAY_ONNXRUNTIME_CPP"])
    headers = next(root.glob("include/**/onnxruntime_c_api.h")).parent
    flags = ["-isystem", headers, f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", "-lonnxruntime"]
    source = assay("backends", "--template", "onnxruntime").stdout
    return f"exec:{compile_runner(source, tmp_path_factory.mktemp('native') / 'ort', *flags)}"


def test_it_passes_its_checks(assay, native):
    report = assay.report("backends", "--test", native)
    assert [each["name"] for each in report["checks"] if each["state"] == "refused"] == ["string"]


def test_it_verifies_a_model_with_external_data(assay, native, tmp_path):
    case = weighty_case(tmp_path)
    onnx.save(onnx.load(case[0]), case[0], save_as_external_data=True, location="weights.bin")
    assay.report("verify", *case, "--backend", native)
