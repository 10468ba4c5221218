"""What a suite file or a folder stands for."""

import shlex
import subprocess
import sys

import h5py
import numpy as np
import pytest
from suites import MOODY, Suite, by_model, faults_of, save_chain, save_inputs

ON_REFERENCE = 'backends = "reference"\n'


def ids(results):
    return [case["id"] for case in results["cases"]]


def test_patterns_in_natural_order(assay, tmp_path):
    for name in ["a/m10", "a/m2", "a/deep/er/m", "a/.hidden/m", "b [1]/m"]:
        save_chain(tmp_path / f"{name}.onnx", "Neg")
    cases = '[[case]]\nmodels = ["a/**/*.onnx", "a/m2.onnx", "b [1]/m.onnx"]'
    results = Suite(assay, tmp_path, ON_REFERENCE + cases).run()
    names = ["a/deep/er/m", "a/m2", "a/m10", "b [1]/m"]
    assert ids(results) == [f"{name}.onnx on reference" for name in names]


def test_paths_and_commands_are_relative_to_the_file(assay, tmp_path):
    inner = tmp_path / "my suite"
    save_chain(inner / "m/net.onnx", "Relu")
    save_chain(inner / "m/other.bin", "Abs")
    save_inputs(inner / "m/net.1.npz", 1)
    save_inputs(inner / "m/net.2.npz", -1)
    cases = '[[case]]\nmodels = "m/*.onnx"\ninputs = "{dir}/{stem}.*.npz"\n'
    Suite(assay, inner, ON_REFERENCE + cases + 'tool = "true {in}; cp m/other.bin {out}"')
    results = Suite(assay, tmp_path).run(suite="my suite/suite.toml", status=1)
    (case,) = results["cases"]
    assert (case["cases"], case["first_wrong"]["case"]) == (2, 1)
    with h5py.File(tmp_path / "out" / case["tensors"]) as kept:
        assert len(kept) > 0
    again = subprocess.run(
        ["sh", "-c", f'assay() {{ {shlex.quote(str(assay.binary))} "$@"; }}; ' + case["command"]],
        cwd=tmp_path / results["folder"],
        capture_output=True,
    )
    assert again.returncode == 1


def test_a_folder_finds_inputs_beside_each_model(assay, tmp_path):
    for name in ["flat/own", "flat/none", "dir/model"]:
        save_chain(tmp_path / "zoo" / f"{name}.onnx", "Log")
    save_inputs(tmp_path / "zoo/flat/own.inputs.npz", -1)
    np.savez(tmp_path / "zoo/dir/inputs.npz", y=np.zeros(3), z=np.zeros(3))
    (tmp_path / "zoo/dir/loop").symlink_to("..")
    results = Suite(assay, tmp_path).run("--backend", "reference", suite="zoo", status=2)
    # The logarithm of -1 is NaN throughout, which checks nothing.
    assert by_model(results, "exit_status") == {"model": 2, "none": 0, "own": 4}
    assert ids(results)[0] == "dir/model.onnx on reference"


def test_one_model_on_other_inputs_is_another_case(assay, tmp_path):
    save_chain(tmp_path / "m.onnx", "Neg")
    case = '[[case]]\nmodels = "m.onnx"\n'
    suite = Suite(assay, tmp_path, f'{ON_REFERENCE}{case}{case}seed = 3\n{case}name = "mine"')
    assert ids(suite.run()) == ["m.onnx on reference" + end for end in ["", " --seed 3", " (mine)"]]
    suite.write(f"{ON_REFERENCE}{case}{case}atol = 1")
    assert "suite.toml:4: two cases are called" in suite.refusal()


def test_a_pattern_that_matches_nothing_is_a_result(assay, tmp_path):
    save_chain(tmp_path / "m.onnx", "Neg")
    suite = Suite(assay, tmp_path, ON_REFERENCE + '[[case]]\nmodels = ["m.onnx", "lost/*.onnx"]')
    assert [case["exit_status"] for case in suite.run(status=2)["cases"]] == [0, 2]
    assert 'no file matches "lost/*.onnx"' in suite.printed
    (tmp_path / "m.onnx").unlink()
    assert "no file matches" in suite.refusal()
    assert "there is no model" in suite.refusal(suite=".")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it has no [[case]]"),
        ("[[case]\n", "suite.toml:1:"),
        ('[[case]]\nmodel = "m.onnx"', 'suite.toml:2: there is no key "model"'),
        ('[[case]]\nmodels = "m.onnx"\nsamples = 0', "suite.toml:3: samples takes a whole number"),
        ('[[case]]\nmodels = "m.onnx"\ntimeout = "5"', "timeout takes a number"),
        ('[[case]]\nmodels = "m.onnx"\ntool = "cp"', "needs {in} and {out}"),
        ('[[case]]\nmodels = "m.onnx"\nbackends = "ort"', "there is no backend 'ort'"),
        ('backends = []\n[[case]]\nmodels = "m.onnx"', "backends is empty"),
        ('backends = [{via = "x"}]\n[[case]]\nmodels = "m.onnx"', "it needs a backend"),
        ("[[case]]\nseed = 1", "needs either models or goldens"),
    ],
)
def test_mistakes_name_their_place(assay, tmp_path, text, message):
    save_chain(tmp_path / "m.onnx", "Neg")
    assert message in Suite(assay, tmp_path, text).refusal()
    assert not (tmp_path / "out").exists()


def test_a_file_saved_on_windows(assay, tmp_path):
    suite = Suite(assay, tmp_path)
    suite.twin("m", "Neg")
    (tmp_path / "suite.toml").write_text(Suite.TWINS, encoding="utf-8-sig", newline="\r\n")
    assert by_model(suite.run(), "verdict") == {"m": "agrees"}


def test_each_backend_has_its_own_python_and_via(assay, tmp_path):
    save_chain(tmp_path / "m.onnx", "Tanh")
    (tmp_path / "via.sh").write_text('touch reached; exec "$@"')
    backends = f"""backends = [
      {{ backend = "onnxruntime", name = "far", via = "sh via.sh", python = "{sys.executable}" }},
      {{ backend = "onnxruntime", python = "no/python" }},
    ]"""
    far, lost = Suite(assay, tmp_path, backends + '\n[[case]]\nmodels = "m.onnx"').run(status=3)[
        "cases"
    ]
    assert (far["backend"], far["verdict"]) == ("far", "agrees")
    assert (tmp_path / "reached").exists()
    assert (lost["backend"], faults_of(lost)) == ("onnxruntime in no/python", ["failed start"])


def test_a_format_that_no_backend_reads_is_no_pass(assay, tmp_path):
    save_chain(tmp_path / "zoo/m.onnx", "Neg")
    (tmp_path / "zoo/lite.tflite").write_bytes(b"\0\0\0\0TFL3")
    suite = Suite(assay, tmp_path)
    suite.moods()
    results = suite.run("--backend", MOODY, suite="zoo", status=4)
    assert by_model(results, "verdict") == {"m": "agrees"}
    assert results["problems"] == ["zoo/lite.tflite: none of its backends reads its format"]


def test_goldens_on_a_backend_and_against_results(assay, tmp_path):
    save_chain(tmp_path / "right.onnx", "Sin")
    save_chain(tmp_path / "other.onnx", "Cos")
    (tmp_path / "dumps").mkdir()
    for name, model in [("good", "right"), ("bad", "other")]:
        assert assay("golden", "right.onnx", "-o", f"{name}.h5", cwd=tmp_path).returncode == 0
        dump = ["--inputs", f"{name}.h5", "-o", f"dumps/{name}.npz"]
        assert assay("run", f"{model}.onnx", *dump, cwd=tmp_path).returncode == 0
    (tmp_path / "right.onnx").unlink()
    case = '[[case]]\ngoldens = "*.h5"\n'
    results = Suite(assay, tmp_path, f'{case}{case}results = "dumps/{{stem}}.npz"').run(status=1)
    assert {case["id"]: case["verdict"] for case in results["cases"]} == {
        "bad.h5 on onnxruntime": "agrees",
        "good.h5 on onnxruntime": "agrees",
        "bad.h5 on recorded": "wrong",
        "good.h5 on recorded": "agrees",
    }


def test_passes_of_a_tool_and_of_a_compiler(assay, tmp_path):
    save_chain(tmp_path / "m.onnx", "Identity", "Sin")
    save_chain(tmp_path / "harmless.bin", "Identity", "Sin")
    save_chain(tmp_path / "harmful.bin", "Identity", "Cos")
    case = '[[case]]\nmodels = "m.onnx"\n'
    tool = 'tool = "true {in}; cp {pass}.bin {out}"\npasses = ["harmless", "harmful"]\n'
    suite = Suite(assay, tmp_path, f"{case}{tool}{case}passes = true")
    of_tool, of_compiler = suite.run(status=1)["cases"]
    assert (of_tool["passes"], faults_of(of_tool)[0]) == (["harmful"], "pass harmful")
    assert (tmp_path / "out" / of_tool["tensors"]).exists()
    assert (of_compiler["id"], of_compiler["verdict"]) == (
        "m.onnx on onnxruntime (passes)",
        "agrees",
    )
    assert of_compiler["results"]


def test_a_caffe_net_gets_its_weights_and_a_release_that_reads_it(assay, shared, tmp_path):
    folder = shared / "corpus/caffe/mtcnn_pnet"
    suite = Suite(assay, tmp_path)
    (case,) = suite.run("--backend", "reference", suite=folder)["cases"]
    assert case["nodes_checked"] > 5
    (case,) = suite.run("--python", "absent/python", suite=folder, status=3)["cases"]
    assert case["id"] == "model.prototxt on opencv"
    assert "--backend opencv:version=4" in case["command"]
