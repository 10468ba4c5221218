"""The C template, and `backends --test` both ways."""

import signal
import subprocess
from pathlib import Path

import pytest
from target_models import compile_runner, counter_model, toy_case

HANGS_AT_EXIT = "(void)continue_in_guarded_child; atexit((void (*)(void))pause);"


def faults(report):
    return {c["name"] for c in report["checks"] if c["state"] in ("wrong", "failed")}


def state_of(report, name):
    (check,) = (each for each in report["checks"] if each["name"] == name)
    return check["state"]


def test_the_template_passes_every_check_that_applies(assay, toy_runner):
    report = assay.report("backends", "--test", f"exec:{toy_runner}")
    others = [each["name"] for each in report["checks"] if each["state"] != "ok"]
    assert others == ["keeps state between runs, and forgets it"]
    assert {"framing", "types", "taps", "reset"} <= {each["group"] for each in report["checks"]}


def test_the_template_verifies_a_model(assay, toy_runner, tmp_path):
    assay.report("verify", *toy_case(tmp_path), "--backend", f"exec:{toy_runner}")


@pytest.mark.parametrize(
    ("right", "wrong", "check", "status"),
    [
        ("left[i] - right[i]", "right[i] - left[i]", "runs a model twice", 1),
        ("room, outputs[i].name", 'room, i ? "result" : outputs[i].name', "gives inner", 1),
        ("  *y = *a;", '  *y = *a; if (!strcmp(a->type, "u8")) y->type = "i8";', "u8", 1),
        ("    receive_value(item, error);", "", "reads and refuses a run", 1),
        ("reset(void) { return NULL; }", "reset(void) { abort(); }", "keeps the model", 3),
        ("  continue_in_guarded_child();", HANGS_AT_EXIT, "exits when its input closes", 1),
    ],
)
def test_a_planted_fault_is_found(assay, template, tmp_path, right, wrong, check, status):
    assert right in template
    runner = compile_runner(template.replace(right, wrong), tmp_path / "runner")
    report = assay.report("backends", "--test", f"exec:{runner}", "--timeout", 3, status=status)
    assert any(name.startswith(check) for name in faults(report))


def test_a_busy_runner_ends_when_the_host_hangs_up(template, tmp_path):
    busy = template.replace("  const char* options =", "  sleep(60);\n  const char* options =")
    runner = compile_runner(busy, tmp_path / "runner")
    ended = subprocess.run([runner], input=b'{"request":"hello"}\n', capture_output=True)
    assert ended.returncode == 128 + signal.SIGKILL


def test_a_runner_that_no_model_suits_is_not_passed(assay, template, tmp_path):
    runner = compile_runner(template.replace('"1.0", "onnx"', '"1.0", "own"'), tmp_path / "runner")
    assay.report("backends", "--test", f"exec:{runner}", status=4)


def test_state_is_checked_on_a_tflite_runtime(assay):
    report = assay.report("backends", "--test", "litert")
    assert state_of(report, "keeps state between runs, and forgets it") == "ok"


def test_the_embedded_counter_is_the_one_described():
    embedded = Path(__file__).parents[2] / "harness" / "targets" / "counter.tflite"
    assert embedded.read_bytes() == counter_model()


def test_an_unknown_template_is_bad_usage(assay):
    result = assay("backends", "--template", "rust")
    assert result.returncode == 2
    assert "c, onnxruntime" in result.stderr
