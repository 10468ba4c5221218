"""`file:COMMAND`."""

import shlex
import sys
from pathlib import Path

import pytest
from target_models import counter_model, toy_case

TOOL = shlex.join([sys.executable, str(Path(__file__).with_name("file_tool.py"))])


def backend(carrier):
    suffix = "" if carrier == "npz" else f"_{carrier}"
    return f"file:{TOOL} {carrier} {{model}} {{inputs{suffix}}} {{outputs{suffix}}}"


@pytest.mark.parametrize("carrier", ["npz", "dir", "h5", "raw"])
def test_a_tool_agrees_and_its_fault_is_placed(assay, tmp_path, carrier):
    case = toy_case(tmp_path)
    assay.report("verify", *case, "--backend", backend(carrier))
    report = assay.report("verify", *case, "--backend", backend(carrier) + " adds", status=1)
    assert report["first_wrong"]["op"] == "Sub"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo no such op; exit 5", "no such op"),
        ("true", "wrote nothing"),
        ("echo text > {outputs}", "cannot be read"),
        ("sleep 60", "timed out"),
        ("kill -SEGV $$", "SIGSEGV"),
    ],
)
def test_a_tool_that_gives_no_outputs_has_failed(assay, tmp_path, command, words):
    spec = f"file:: {{model}} {{inputs}} {{outputs}}; {command}"
    result = assay("verify", *toy_case(tmp_path), "--backend", spec, "--timeout", 0.5)
    assert result.returncode == 3
    assert words in result.stdout + result.stderr


def test_work_lasts_for_a_model_and_old_outputs_do_not(assay, tmp_path):
    once = backend("npz").replace("file:", "file:mkdir {work}/done || exit 0; ")
    model = toy_case(tmp_path)[0]
    result = assay("verify", model, "--samples", 2, "--outputs-only", "--backend", once)
    assert result.returncode == 3
    assert "wrote nothing" in result.stdout + result.stderr


def test_steps_of_a_model_with_state_are_not_called_wrong(assay, tmp_path):
    (tmp_path / "counter.tflite").write_bytes(counter_model())
    spec = "file:: {model}; cp {inputs_raw}.0 {outputs_raw}.0"
    assay.report("verify", tmp_path / "counter.tflite", "--samples", 2, "--backend", spec)
    result = assay("verify", tmp_path / "counter.tflite", "--steps", 2, "--backend", spec)
    assert result.returncode == 2
    assert "cannot keep this model's state" in result.stderr


def test_a_missing_field_is_bad_usage(assay, tmp_path):
    result = assay("verify", *toy_case(tmp_path), "--backend", "file:tool {model} {inputs}")
    assert result.returncode == 2
    assert "{outputs}" in result.stderr
