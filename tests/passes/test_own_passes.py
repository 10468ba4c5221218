"""`passes --tool` and `passes --chain`. No runtime is involved, so these get no Python."""

import shlex
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from guides import run_guide
from onnx import helper
from onnx_models import bell, make_model, node, save_case

NO_RUNTIME = {"ASSAY_PYTHON": "/nonexistent"}
X = {"x": bell(3, 5)}


def scaled(gain=2.0, offset=0.0, op="Add"):
    nodes = [node("Mul", ["x", "gain"], ["t"]), node(op, ["t", "offset"], ["y"])]
    return make_model(nodes, X, constants={"gain": np.float32(gain), "offset": np.float32(offset)})


def declaring(model, shape):
    model.graph.value_info.append(helper.make_tensor_value_info("t", onnx.TensorProto.FLOAT, shape))
    return model


@pytest.fixture
def gate(assay, tmp_path):
    def report(*arguments, status, model=None):
        case = save_case(tmp_path, model or scaled(), X)
        found = assay.report("passes", *case, *arguments, status=status, env=NO_RUNTIME)
        found["statuses"] = [result["status"] for result in found["results"]]
        return found

    return report


@pytest.fixture
def saved(tmp_path):
    return lambda name, model: str(save_case(tmp_path, model, name=name)[0])


def test_a_chain_names_only_the_files_that_bring_in_a_fault(gate, saved):
    chain = [
        saved("same", scaled()),
        saved("rewritten", scaled(op="Sub")),
        saved("broken", scaled(gain=2.001, op="Sub")),
        saved("inherits", scaled(gain=2.001)),
        saved("worse", scaled(gain=2.001, offset=1)),
        saved("masks", scaled()),
    ]
    report = gate("--chain", *chain, status=1)
    assert report["statuses"] == ["did not fire", "agrees", "wrong", "agrees", "wrong", "agrees"]
    assert report["passes"] == [chain[2], chain[4]]
    assert report["first_wrong"]["tensors"] == ["t"]


def test_a_declared_shape_must_be_true_unless_it_never_was(gate, saved):
    untrue = saved("untrue", declaring(scaled(), [5, 3]))
    report = gate("--chain", saved("true", declaring(scaled(), ["n", 5])), untrue, status=1)
    assert report["passes"] == [untrue]
    assert "declared as f32[5,3], but is f32[3,5]" in report["results"][1]["cause"]
    gate("--chain", untrue, status=0, model=declaring(scaled(), [5, 3]))


def test_a_declared_size_is_checked_where_only_a_run_shows_it(gate, saved):
    def open_batch(model):
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
        return model

    fixed = saved("fixed", open_batch(declaring(scaled(), [1, 5])))
    assert gate("--chain", fixed, status=1, model=open_batch(scaled()))["passes"] == [fixed]


def test_an_operator_that_assay_lacks_is_inconclusive(gate, saved):
    unknown = make_model([node("Mine", ["x"], ["y"], domain="my.domain")], X)
    assert gate("--chain", saved("unknown", unknown), status=4)["passes"] == []


def test_a_tool_goes_on_from_its_last_good_result(gate, saved, tmp_path):
    script = tmp_path / "my tool.sh"
    script.write_text(f"""case $1 in
      rewrite) cp {saved("rewritten", scaled(op="Sub"))} "$3" ;;
      spoil) cp {saved("broken", scaled(offset=1))} "$3" ;;
      crash) echo cannot fold >&2; exit 7 ;;
      mute) ;;
      scribble) echo nonsense >"$3"; echo nonsense >"$2" ;;
      hang) sleep 600 ;;
      *) cp "$2" "$3" ;;
    esac""")
    passes = ["rewrite", "spoil", "crash", "mute", "scribble", "hang", "idle"]
    tool = f"sh {shlex.quote(str(script))} {{pass}} {{in}} {{out}}"
    kept = tmp_path / "kept"
    report = gate(
        "--tool", tool, "--passes", ",".join(passes), "--timeout", 1, "-o", kept, status=1
    )
    assert report["statuses"] == ["agrees", "wrong", *["failed"] * 4, "did not fire"]
    assert report["passes"] == passes[1:6]
    causes = [result.get("cause") for result in report["results"]]
    for i, words in {2: "status 7", 3: "wrote nothing", 4: "no valid", 5: "timed out"}.items():
        assert words in causes[i]
    assert onnx.load(kept / "spoil" / "before.onnx") == scaled(op="Sub")
    assert onnx.load(kept / "spoil" / "after.onnx") == scaled(offset=1)
    assert onnx.load(tmp_path / "model.onnx") == scaled()


def test_a_failed_tool_is_quoted_in_its_own_words(gate):
    report = gate("--tool", "echo cannot fold {in} {out}; exit 1", status=3)
    assert "cannot fold" in report["error"]


@pytest.mark.parametrize("word", ["{pass}", "'{pass}'", '"{pass}"', "\"\"{pass}''"])
def test_the_name_of_a_pass_stays_text_in_any_quotes(gate, tmp_path, word):
    name = "a  b'c\"d $HOME `id`; * {in}\\"
    tool = f"printf %s {word} >{tmp_path}/seen; cp {{in}} {{out}}"
    gate("--tool", tool, "--passes", name, status=0)
    assert (tmp_path / "seen").read_text() == name


def test_external_data_goes_with_the_model(assay, tmp_path):
    model = make_model([node("MatMul", ["x", "w"], ["y"])], X, constants={"w": bell(5, 400)})
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights.bin")
    assay.report("passes", tmp_path / "m.onnx", "--tool", "cp {in} {out}")
    spoil = 'cp {in} {out}; head -c 8000 /dev/zero >"$(dirname {out})/weights.bin"'
    assay.report("passes", tmp_path / "m.onnx", "--tool", spoil, status=1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--tool", "cp {in} out.onnx"], "needs {in} and {out}"),
        (["--tool", "no-such-tool {in} {out}"], "cannot be started"),
        (["--tool", "cp {in} {out} {pass}"], "--passes A,B"),
        (["--tool", "cp {in} {out}", "--passes", "a"], "has no {pass}"),
        (["--tool", "cp {in} {out}", "--backend", "tvm"], "only one of"),
        (["--chain", "absent.onnx"], "absent.onnx"),
    ],
)
def test_bad_usage_names_its_cause(assay, testdata, arguments, words):
    result = assay("passes", testdata / "classifier.onnx", *arguments)
    assert result.returncode == 2
    assert words in result.stderr


def test_the_guide_shows_what_its_commands_print(assay, testdata, tmp_path, monkeypatch):
    (tmp_path / "testdata").symlink_to(testdata)
    path = f"{Path(sys.executable).parent}:{assay.environment['PATH']}"
    monkeypatch.setitem(assay.environment, "PATH", path)
    run_guide(assay, "passes.md", tmp_path)
