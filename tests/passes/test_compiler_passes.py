"""`passes --backend`: on a toy compiler whose faults are known, and on onnxruntime."""

import json
import random
import shlex
import sys
from pathlib import Path

import onnx
import pytest
from onnx_models import bell, make_model, node, save_case

TOY = Path(__file__).with_name("toy_compiler.py")
WRONG = {"error": 1}
NEVER = {"needs": ["nothing"]}


@pytest.fixture
def toy(assay, tmp_path):
    inputs = {"x": bell(3, 5)}
    case = save_case(tmp_path, make_model([node("Neg", ["x"], ["y"])], inputs), inputs)

    def gate(passes, status, *more):
        runner = shlex.join([sys.executable, "-S", str(TOY), json.dumps(passes)])
        return assay.report("passes", *case, "--backend", f"exec:{runner}", *more, status=status)

    return gate


def statuses(report):
    return {result["name"]: result["status"] for result in report["results"]}


CASES = {
    "sound passes agree, and idle ones are told apart": (
        {"A": {}, "B": NEVER, "C": {"required": 1}},
        (0, [], {"A": "agrees", "B": "did not fire", "C": "agrees"}),
    ),
    "passes after a wrong one inherit nothing": (
        {"A": {}, "B": WRONG, "C": {}},
        (1, ["B"], {"A": "agrees", "B": "wrong", "C": "agrees"}),
    ),
    "a fault that a later pass masks is seen": (
        {"A": WRONG, "B": {"masks": 1}},
        (1, ["A"], {"A": "wrong", "B": "agrees"}),
    ),
    "a second pass makes the mistake when the first is off": (
        {"A": WRONG, "B": NEVER, "C": {**WRONG, "yields_to": "A"}, "D": {}},
        (1, ["A", "C"], {"A": "wrong", "B": "did not fire", "C": "wrong", "D": "agrees"}),
    ),
    "one pass that two wrong ones need is the smaller cure": (
        {"A": {}, "B": {**WRONG, "needs": ["A"]}, "C": {**WRONG, "needs": ["A"]}},
        (1, ["A"], {"A": "agrees", "B": "wrong", "C": "wrong"}),
    ),
    "the program shows whether a silent pass fired": (
        {"A": {"silent": 1}, "B": {"silent": 1, **NEVER}, "C": {"silent": 1, **WRONG}},
        (1, ["C"], {"A": "agrees", "B": "did not fire", "C": "wrong"}),
    ),
    "a crash is put on its pass, and the others are still judged": (
        {"A": {}, "B": {"crash": 1}, "C": {}, "D": NEVER},
        (3, ["B"], {"A": "agrees", "B": "failed", "C": "agrees", "D": "did not fire"}),
    ),
    "so is an exception": (
        {"A": {}, "B": {"raise": 1}, "C": {}},
        (3, ["B"], {"A": "agrees", "B": "failed", "C": "agrees"}),
    ),
    "a pass that cannot be off is named if it says that it failed": (
        {"A": {"required": 1, "raise": 1}},
        (3, ["A"], {"A": "failed"}),
    ),
    "no pass is guilty if the control is wrong": (
        {"A": {}, "lower": {"required": 1, **WRONG}},
        (1, [], {"A": "agrees", "lower": "inconclusive"}),
    ),
}


@pytest.mark.parametrize("why", CASES)
def test_each_pass_gets_its_status(toy, why):
    passes, (status, guilty, expected) = CASES[why]
    report = toy(passes, status)
    assert report["passes"] == guilty
    assert statuses(report) == expected


def test_a_pass_that_ignores_its_switch_is_not_taken_to_be_off(toy):
    report = toy({"A": {"stuck": 1, **WRONG}, "B": {}}, 1)
    assert (report["passes"], report["without_passes"]) == ([], "wrong")
    assert "A ran although it was switched off" in report["notes"]


@pytest.mark.parametrize("seed", range(6))
def test_the_cure_is_just_the_wrong_passes_that_can_fire(toy, seed):
    draw = random.Random(seed)
    passes = {f"P{i}": dict(draw.choice([{}, {}, {"silent": 1}, NEVER])) for i in range(24)}
    chosen = draw.sample(sorted(passes), 3)
    for name in chosen:
        passes[name] |= WRONG
    expected = [name for name in passes if name in chosen and "needs" not in passes[name]]
    report = toy(passes, 1 if expected else 0)
    assert report["passes"] == report["cure"] == expected


def test_the_graph_before_and_after_is_kept_inside_the_folder(toy, tmp_path):
    toy({"A": {}, "../B": WRONG, "C": {}}, 1, "-o", tmp_path / "kept")
    (folder,) = (tmp_path / "kept").iterdir()
    assert (folder / "before.txt").read_text() == "A"
    assert (folder / "after.txt").read_text() == "A ../B"


def test_a_backend_without_passes_is_bad_usage(assay, testdata):
    result = assay("passes", testdata / "classifier.onnx", "--backend", "reference")
    assert result.returncode == 2
    assert "lists no passes" in result.stderr


def test_onnxruntime_says_which_rules_and_transformers_fired(assay, testdata):
    found = statuses(assay.report("passes", testdata / "classifier.onnx"))
    assert found["ConvBNFusion"] == found["ConvActivationFusion"] == "agrees"
    assert found["Pad_Fusion"] == found["AttentionFusion"] == "did not fire"
    assert set(found.values()) == {"agrees", "did not fire"}


def test_onnxruntime_fuses_a_layer_norm_wrongly_in_two_passes(assay, shared, tmp_path):
    case = shared / "cases" / "layernorm_fusion_ignores_keepdims"
    report = assay.report(
        "passes", case / "model.onnx", "--inputs", case / "inputs.npz", "-o", tmp_path, status=1
    )
    assert report["passes"] == ["LayerNormFusionL1", "SimplifiedLayerNormFusion"]
    assert report["without_passes"] == "agrees"
    before, after = (
        {one.op_type for one in onnx.load(tmp_path / "LayerNormFusionL1" / name).graph.node}
        for name in ("before.onnx", "after.onnx")
    )
    assert after - before == {"LayerNormalization"}


def test_backends_lists_the_passes(assay):
    (listed,) = assay.report("backends", "onnxruntime")["backends"]
    assert {"ConvBNFusion", "ConstantFolding"} <= set(listed["passes"])
    assert "RemoveDuplicateCastTransformer" not in listed["passes"]
