"""A night on real models, with a crash, a hang and a planted fault."""

import json

import onnx
import pytest
from onnx import numpy_helper
from suites import MOODY, Suite, faults_of, without_run


def planted(model, node):
    """A rule that makes the weights of `node` 1% too large in their first four elements."""
    (weights,) = (
        numpy_helper.to_array(t) for t in model.graph.initializer if t.name == node.input[1]
    )
    start = weights.ravel()[:4]
    right, wrong = (values.tobytes().decode("latin1") for values in (start, start * 1.01))
    return {"if": right, "do": "replace", "by": wrong}


def saturates(case):
    """See "Saturation on x86" in docs/onnx.md."""
    with open("/proc/cpuinfo") as processor:
        has_vnni = "vnni" in processor.read()
    return not has_vnni and "shufflenet_v2_int8" in case["model"]


@pytest.mark.heavy
def test_a_night_on_the_corpus(assay, shared, tmp_path):
    (tmp_path / "corpus").symlink_to(shared / "corpus")
    paths = [
        *tmp_path.glob("corpus/onnx/*/model.onnx"),
        *tmp_path.glob("corpus/tflite/*/model.tflite"),
    ]
    models = sorted(
        str(p.relative_to(tmp_path)) for p in paths if "audio_preprocessor" not in str(p)
    )
    suite = Suite(
        assay,
        tmp_path,
        f"""backends = [
          "onnxruntime:level=basic",
          {{ backend = {json.dumps(MOODY)}, name = "moody", timeout = 10 }},
          "litert:kernels=xnnpack",
          "litert:kernels=reference",
        ]
        [[case]]
        models = {json.dumps(models)}
        inputs = "{{dir}}/inputs.npz"
        """,
    )
    face = onnx.load(tmp_path / "corpus/onnx/ultraface_slim/model.onnx")
    first, second = [node for node in face.graph.node if node.op_type == "Conv"][2:5:2]
    moods = [
        {"if": "Plus214_Output_0", "do": "crash"},
        {"if": "stateN", "do": "hang"},
        planted(face, first),
    ]
    suite.moods(*moods)

    night = suite.run(out="first", status=1)
    assert len(night["cases"]) == 2 * len(models)
    assert {
        c["id"]: faults_of(c)[0] for c in night["cases"] if c["faults"] and not saturates(c)
    } == {
        "corpus/onnx/mnist/model.onnx on moody": "failed crash",
        "corpus/onnx/silero_vad/model.onnx on moody": "failed timeout",
        "corpus/onnx/ultraface_slim/model.onnx on moody": f"node Conv {first.output[0]}",
    }

    suite.kill_after(len(models) * 2)
    resumed = suite.run(status=1)
    assert 0 < resumed["run"]["resumed"] < len(night["cases"])
    assert without_run(resumed) == without_run(night)

    known = suite.run("--baseline", "first/baseline.json")
    assert known["counts"]["known"] == night["counts"]["new"]
    assert known["run"]["reference_runs"] == 0

    suite.moods(*moods, planted(face, second))
    (new,) = (c for c in suite.run("--baseline", "first", status=1)["cases"] if c["new"])
    assert f"node Conv {second.output[0]}" in faults_of(new)
