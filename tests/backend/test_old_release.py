"""The onnxruntime runner's own tests, again on a release from 2024."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.heavy
def test_the_runner_works_with_onnxruntime_1_19(tmp_path):
    python = tmp_path / "bin" / "python3"
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "onnxruntime==1.19.2"], check=True)
    result = subprocess.run(
        [ROOT / "build" / "backend_test", "--gtest_filter=Onnxruntime.*"],
        env={**os.environ, "ASSAY_PYTHON": str(python), "ASSAY_TEST_PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    assert "[       OK ] Onnxruntime." in result.stdout
