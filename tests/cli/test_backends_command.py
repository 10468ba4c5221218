"""`assay backends` says what really starts."""

import subprocess
import sys

import onnxruntime
import pytest


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder


def test_a_backend_is_described_by_its_runner(assay):
    (backend,) = assay.report("backends", "onnxruntime")["backends"]
    assert backend["version"] == onnxruntime.__version__
    assert (backend["device"], backend["precision"], backend["formats"]) == (
        "cpu",
        "fp32",
        ["onnx"],
    )
    assert {"level", "provider", "threads"} <= set(backend["options"])


def test_missing_backends_are_listed_with_how_to_install_them(assay, bare_python):
    backends = assay.report("backends", "--python", bare_python)["backends"]
    assert {"onnxruntime", "litert", "openvino", "opencv"} <= {each["name"] for each in backends}
    assert all(not each["available"] and "pip install" in each["error"] for each in backends)
    assert "not installed" in assay("backends", "--python", bare_python).stdout


def test_a_named_backend_that_is_missing_has_failed(assay, bare_python):
    result = assay("backends", "openvino", "--python", bare_python)
    assert result.returncode == 3
    assert "pip install --no-deps openvino" in result.stdout


def test_an_unknown_name_is_bad_usage(assay):
    result = assay("backends", "onnxruntim")
    assert result.returncode == 2
    assert "onnxruntime" in result.stderr
