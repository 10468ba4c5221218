"""`assay reduce`. The tools here edit a file's bytes with sed, so that an attempt costs little."""

import json
import shlex
import subprocess
import sys

import lite_models as lite
import numpy as np
import onnx
import pytest
from conftest import ROOT
from guides import run_guide
from onnx_models import bell, make_model, node, save_case

SINH_TO_COSH = "LC_ALL=C sed s/Sinh/Cosh/g {in} > {out}"
# 7 becomes 8 in every float32 constant.
SEVEN_TO_EIGHT = r"LC_ALL=C sed 's/\x00\x00\xe0\x40/\x00\x00\x00\x41/g' {in} > {out}"
COPY = "cp {in} {out}"


def chain(folder, *ops):
    names = ["x", *(f"t{i}" for i in range(len(ops)))]
    nodes = [node(op, [names[i]], [names[i + 1]]) for i, op in enumerate(ops)]
    inputs = {"x": bell(3, 10)}
    return save_case(folder, make_model(nodes, inputs), inputs, "whole")


def reduce(assay, folder, *arguments, status=0):
    return assay.report("reduce", *arguments, "-o", folder / "case", status=status)


def script(folder):
    command = [sys.executable, folder / "case" / "repro.py"]
    return subprocess.run(command, capture_output=True, text=True)


def shapes(folder):
    return {name: x.shape for name, x in np.load(folder / "case" / "inputs.npz").items()}


def test_the_guide_works_as_shown(assay, testdata, tmp_path):
    (tmp_path / "testdata").symlink_to(testdata)
    run_guide(assay, "reduce.md", tmp_path)


def test_a_tool_s_fault_comes_down_to_one_node_and_one_number(assay, tmp_path):
    fixed = tmp_path / "fixed"
    tool = f"if [ -e {fixed} ]; then {COPY}; else {SINH_TO_COSH}; fi"
    report = reduce(assay, tmp_path, *chain(tmp_path, "Abs", "Neg", "Sinh", "Exp"), "--tool", tool)
    assert (report["verdict"], report["ops"], report["nodes_before"]) == ("wrong", ["Sinh"], 4)
    case = tmp_path / "case"
    onnx.checker.check_model(case / "model.onnx", full_check=True)
    x = np.load(case / "inputs.npz")["t1"]
    assert x.shape == (1, 1)
    assert x.item() < 0, "it is the value that reached the node"
    assert x == np.float32(f"{x.item():.0e}")
    np.testing.assert_allclose(np.load(case / "expected.npz")["t2"], np.sinh(x), 1e-6)
    np.testing.assert_allclose(np.load(case / "observed.npz")["t2"], np.cosh(x), 1e-6)
    assert json.loads((case / "versions.json").read_text())["tool"] == tool
    assert "t2 = Sinh(t1)" in (case / "report.md").read_text()

    shown = script(tmp_path)
    assert (shown.returncode, shown.stdout.splitlines()[-1]) == (1, "WRONG"), shown.stderr
    fixed.touch()
    assert script(tmp_path).returncode == 0


def test_tied_sizes_shrink_together_around_the_faulty_channel(assay, tmp_path):
    bias = bell(12)
    bias[9] = 7
    nodes = [
        node("Relu", ["x"], ["active"]),
        node("Conv", ["active", "w", "b"], ["y"], group=12, kernel_shape=[3, 3]),
    ]
    inputs = {"x": bell(2, 12, 9, 9)}
    model = make_model(nodes, inputs, constants={"w": bell(12, 1, 3, 3), "b": bias})
    source = save_case(tmp_path, model, inputs, "whole")
    reduce(assay, tmp_path, *source, "--tool", SEVEN_TO_EIGHT)
    assert shapes(tmp_path) == {"active": (1, 1, 1, 1)}
    graph = onnx.load(tmp_path / "case" / "model.onnx").graph
    constants = {one.name: onnx.numpy_helper.to_array(one) for one in graph.initializer}
    assert (constants["b"].tolist(), constants["w"].size) == ([7], 1)

    reduce(assay, tmp_path, *source, "--tool", SEVEN_TO_EIGHT, "--nodes-only")
    assert shapes(tmp_path) == {"active": (2, 12, 9, 9)}


def test_a_fault_that_a_later_node_hides_is_shown(assay, tmp_path):
    source = chain(tmp_path, "Abs", "Sinh", "Neg", "Relu")
    report = reduce(assay, tmp_path, *source, "--tool", SINH_TO_COSH)
    assert (report["ops"], report["outputs"][0]["verdict"]) == (["Sinh"], "wrong")


def test_a_second_fault_does_not_take_the_place_of_the_first(assay, tmp_path):
    # Sinh is miscompiled only beside Erf, and Asin always.
    tool = (
        'export LC_ALL=C; edit=s/Asin/Atan/; grep -q Erf {in} && edit="$edit;s/Sinh/Cosh/"; '
        'sed "$edit" {in} > {out}'
    )
    source = chain(tmp_path, "Erf", "Neg", "Sinh", "Tanh", "Asin")
    assert reduce(assay, tmp_path, *source, "--tool", tool)["ops"] == ["Erf", "Sinh"]


def test_tflite(assay, tmp_path):
    graph = lite.Graph()
    bias = lite.bell(5)
    bias[3] = 7
    bent = graph.add("TANH", [(4, 6)], lite.result(name="bent"))
    dense = graph.add(
        "FULLY_CONNECTED",
        [bent, lite.const(lite.bell(5, 6)), lite.const(bias)],
        options=lite.options("FullyConnected", fusedActivationFunction=1),
    )
    graph.add("LOGISTIC", [dense])
    source = lite.save_case(tmp_path, *lite.make_model(graph), "whole")
    report = reduce(assay, tmp_path, *source, "--tool", SEVEN_TO_EIGHT)
    assert (report["ops"], shapes(tmp_path)) == (["FULLY_CONNECTED"], {"bent": (1, 1)})
    assert "fused_activation_function=RELU" in (tmp_path / "case" / "report.md").read_text()
    assert "WRONG" in script(tmp_path).stdout


def test_another_crash_is_not_the_same_fault(assay, tmp_path):
    runner = tmp_path / "runner.py"
    runner.write_text(
        f"import os, signal, sys; sys.path.append({str(ROOT / 'backend' / 'runners')!r})\n"
        "import assay_protocol as p\n"
        "class Fragile:\n"
        "    def __init__(self, *_): ...\n"
        "    def describe(self): return {'name': 'fragile', 'version': '1', 'formats': ['onnx']}\n"
        "    def load(self, path):\n"
        "        model = open(path, 'rb').read()\n"
        "        if b'Erf' in model and b'Exp' in model: os.kill(os.getpid(), signal.SIGSEGV)\n"
        "        if b'Erf' in model: os.kill(os.getpid(), signal.SIGFPE)\n"
        "        raise ValueError('no such operator')\n"
        "    unload = __init__\n"
        "p.serve(sys.stdin.buffer, 1, Fragile)\n"
    )
    source = chain(tmp_path, "Abs", "Erf", "Exp", "Neg")
    report = reduce(
        assay, tmp_path, *source, "--backend", f"exec:exec {sys.executable} -BS {runner}"
    )
    assert (report["verdict"], report["ops"]) == ("failed", ["Erf", "Exp"])
    assert "SIGSEGV" in report["error"]


def test_a_failure_keeps_its_words_but_not_its_numbers(assay, tmp_path):
    tool = (
        "grep -q Erf {in} && echo bad Erf in {in} of $(wc -c < {in}) bytes && exit 1; "
        "echo no Erf; exit 1; : {out}"
    )
    source = chain(tmp_path, "Abs", "Neg", "Erf", "Exp")
    assert reduce(assay, tmp_path, *source, "--tool", tool)["ops"] == ["Erf"]
    assert "bad Erf" in script(tmp_path).stdout
    assert reduce(assay, tmp_path, *source, "--tool", tool, "--match", "Erf")["ops"] == ["Abs"]


def test_any_command_can_judge(assay, tmp_path):
    # It needs an input of some size, and ends in another way without Erf.
    check = "grep -q Erf {model} || exit 9; [ $(wc -c < {inputs}) -lt $LEAST ]"
    source = chain(tmp_path, "Abs", "Erf", "Exp")
    reduce(assay, tmp_path, *source, "--check", check.replace("$LEAST", "0"))
    smallest = (tmp_path / "case" / "inputs.npz").stat().st_size
    assert shapes(tmp_path) == {"t0": (1, 1)}
    report = reduce(assay, tmp_path, *source, "--check", check.replace("$LEAST", str(smallest + 9)))
    assert report["ops"] == ["Erf"]
    assert 3 <= np.prod(shapes(tmp_path)["t0"]) <= 4
    assert script(tmp_path).returncode == 1


def test_names_stay_text_in_the_script_and_the_report(assay, tmp_path):
    name = 'y"""\n```\n# {in} \\'
    inputs = {"x": bell(2)}
    source = save_case(tmp_path, make_model([node("Sinh", ["x"], [name])], inputs), inputs, "whole")
    folder = tmp_path / "a b's"
    folder.mkdir()
    reduce(assay, folder, *source, "--tool", SINH_TO_COSH)
    assert "WRONG" in script(folder).stdout
    assert "\n```" not in (folder / "case" / "report.md").read_text()


def test_nothing_is_written_without_a_fault(assay, tmp_path):
    source = chain(tmp_path, "Abs")
    assert reduce(assay, tmp_path, *source, "--tool", COPY, status=4)["verdict"] == "agrees"
    reduce(assay, tmp_path, *source, "--check", "true {model}", status=4)
    reduce(assay, tmp_path, *source, "--python", "/bin/false", status=3)
    assert not (tmp_path / "case").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--check true", "needs {model}"),
        ("--check 'no-such-program {model}'", "cannot be started"),
        ("--tool 'cp {in} {out} {pass}'", "in the place of {pass}"),
        ("--check 'false {model}' --match absent", "fails in other words"),
    ],
)
def test_mistakes_are_named(assay, tmp_path, arguments, message):
    done = assay("reduce", *chain(tmp_path, "Abs"), *shlex.split(arguments), "-o", tmp_path / "c")
    assert done.returncode == 2
    assert message in done.stderr


def test_the_original_is_never_replaced(assay, tmp_path):
    model = chain(tmp_path, "Abs", "Sinh")[0].rename(tmp_path / "model.onnx")
    done = assay("reduce", model, "--tool", SINH_TO_COSH, "-o", tmp_path)
    assert (done.returncode, len(onnx.load(model).graph.node)) == (2, 2)


def test_a_fusion_of_onnxruntime_keeps_its_pattern_and_constants(assay, shared, tmp_path):
    case = shared / "cases" / "layernorm_fusion_ignores_keepdims"
    reduce(assay, tmp_path, case / "model.onnx", "--inputs", case / "inputs.npz")
    graph = onnx.load(tmp_path / "case" / "model.onnx").graph
    pattern = json.loads((case / "case.json").read_text())["first_wrong"]
    assert {one.output[0] for one in graph.node} <= set(pattern)
    assert len(graph.input) == 1
    assert "WRONG" in script(tmp_path).stdout


def test_a_refusal_among_operators_that_assay_does_not_know(assay, shared, tmp_path):
    model = shared / "corpus" / "tflite" / "audio_preprocessor" / "model.tflite"
    report = reduce(assay, tmp_path, model)
    assert (report["verdict"], report["ops"]) == ("failed", ["CUSTOM:SignalWindow"])
    assert "SignalWindow" in script(tmp_path).stderr
