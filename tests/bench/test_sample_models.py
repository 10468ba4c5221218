"""The committed sample models are what their script writes, and differ as it says."""

import subprocess
import sys

import numpy as np
import onnx
from environment import CHECKOUT
from faults import relative_change
from ort_session import run_model

TESTDATA = CHECKOUT / "testdata"


def test_the_script_reproduces_the_committed_files(tmp_path):
    subprocess.run([sys.executable, TESTDATA / "make_models.py", tmp_path], check=True)
    written = list(tmp_path.iterdir())
    assert len(written) == 4
    for path in written:
        assert path.read_bytes() == (TESTDATA / path.name).read_bytes(), path.name


def test_only_the_faulty_folding_differs_and_only_from_the_depthwise_layer_on():
    inputs = {"image": np.random.default_rng(0).standard_normal((2, 3, 32, 32), np.float32)}
    taps = ["stem/norm_out", "depthwise/norm_out", "pointwise/norm_out"]
    original, faulty, correct = (
        run_model(onnx.load(TESTDATA / f"classifier{suffix}.onnx"), inputs, expose=taps)
        for suffix in ("", "_folded", "_folded_correctly")
    )
    assert all(relative_change(original[name], correct[name]) < 1e-5 for name in original)
    assert relative_change(original["stem/norm_out"], faulty["stem/norm_out"]) < 1e-5
    assert (
        1e-4 < relative_change(original["depthwise/norm_out"], faulty["depthwise/norm_out"]) < 1e-2
    )
