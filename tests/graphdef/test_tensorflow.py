"""Against TensorFlow, which is installed unless $ASSAY_TENSORFLOW names a Python that has it."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from graphdef_models import (
    F32,
    assert_close,
    const,
    corpus_cases,
    node,
    placeholder,
    run,
    write_graph,
)

pytestmark = pytest.mark.heavy


@pytest.fixture
def python(tensorflow_python):
    return tensorflow_python


def test_the_signatures_are_those_of_its_registry(python):
    script = ROOT / "scripts" / "graphdef_signatures.py"
    assert subprocess.run([python, script, "--check"]).returncode == 0


def test_operators_give_its_results(assay, python, tmp_path):
    subprocess.run([python, Path(__file__).with_name("make_cases.py"), tmp_path], check=True)
    models = sorted(tmp_path.glob("*.pb*"))
    assert len(models) > 100
    for model in models:
        expected = dict(np.load(model.with_suffix(".expected.npz")))
        got = run(assay, tmp_path, model, dict(np.load(model.with_suffix(".inputs.npz"))))
        assert_close({name: got[name] for name in expected}, expected, 1e-4, 1e-5)


@pytest.mark.parametrize("options", ["", ":grappler=off", ":xla=on"])
@pytest.mark.parametrize(("model", "inputs", "expected"), corpus_cases(suite=False))
def test_real_models_raise_no_false_alarm(assay, python, model, inputs, expected, options):
    backend = ["--backend", f"tensorflow{options}", "--python", python]
    assay.report("verify", model, "--inputs", inputs, *backend)


def layer(folder, name, shift=0.0):
    """What the remapper fuses, after what constant folding computes."""
    random = np.random.default_rng(0)
    window = {"strides": [1, 1, 1, 1], "padding": "SAME", "T": F32}
    return write_graph(
        folder,
        placeholder("x", 1, 6, 6, 2),
        const("w", random.normal(size=(3, 3, 2, 4))),
        const("b", random.normal(size=4) + shift),
        node("minus_w", "Neg", "w", T=F32),
        node("conv", "Conv2D", "x", "minus_w", **window),
        node("bias", "BiasAdd", "conv", "b", T=F32),
        node("y", "Relu", "bias", T=F32),
        name=name,
    )


def test_a_planted_fault_is_blamed_on_its_node(assay, python, tmp_path):
    models = layer(tmp_path, "a.pbtxt"), "--against", layer(tmp_path, "b.pbtxt", 1e-3)
    report = assay.report("verify", *models, "--python", python, status=1)
    assert [one["node"] for one in report["wrong"]] == ["bias"]


def test_passes_sees_which_of_grappler_s_fire(assay, python, tmp_path):
    done = assay("passes", layer(tmp_path, "a.pbtxt"), "--backend=tensorflow", "--python", python)
    assert done.returncode == 0, done.stderr
    assert "constant_folding" in done.stdout
    assert "remapper" in done.stdout


def test_a_fault_of_xla_is_named_and_reduced(assay, python, tmp_path):
    """In 2.22 it gives NaN for a range of [0, 0], where the plain kernel gives zeros."""
    model = write_graph(
        tmp_path,
        placeholder("x", 3, 4),
        const("zero", 0),
        node("tanh", "Tanh", "x", T=F32),
        node("y", "FakeQuantWithMinMaxVars", "tanh", "zero", "zero"),
    )
    backend = ["--backend=tensorflow:xla=on", "--python", python]
    assert assay.report("passes", model, *backend, status=1)["passes"] == ["xla"]
    report = assay.report("reduce", model, *backend, "-o", tmp_path / "case")
    assert report["ops"] == ["FakeQuantWithMinMaxVars"]
    done = subprocess.run([python, tmp_path / "case" / "repro.py"], capture_output=True, text=True)
    assert (done.returncode, "WRONG" in done.stdout) == (1, True), done.stderr


def test_xla_that_compiles_nothing_has_failed(assay, python):
    words = ["graphdef.AudioSpectrogram", "input=f32[40,1]", "window_size=8", "stride=4"]
    assay.report("op", *words, "--backend=tensorflow", "--python", python)
    report = assay.report("op", *words, "--backend=tensorflow:xla=on", "--python", python, status=3)
    assert "XLA compiled none" in report["error"]
