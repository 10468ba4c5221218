"""A fault that taps hide is blamed on the region whose taps hide it."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from onnx_models import bell, make_model, node, save_case

RUNNER = Path(__file__).with_name("fusing_runner.py")

CASES = {
    "any tap inside a fusion blocks it": (
        [["t13", "any", ["t10", "t11", "t12"]]],
        [(["t10", "t11", "t12", "t13"], 1)],
    ),
    "a second rewrite fires unless both are blocked": (
        [["t7", "all", ["t5", "t6"]]],
        [(["t5", "t6", "t7"], 2)],
    ),
    "faults far apart need a tap each, and the earliest comes first": (
        [["t30", "any", ["t28", "t29"]], ["t3", "any", ["t2"]]],
        [(["t2", "t3"], 1), (["t28", "t29", "t30"], 1)],
    ),
    "of two readers of a tensor, only the wrong one is blamed": (
        [["t21", "any", ["t20"]]],
        [(["t20", "t21"], 1)],
    ),
    "the first few of many are named": (
        [[f"t{i + 1}", "any", [f"t{i}"]] for i in (1, 5, 9, 13, 17, 25)],
        [([f"t{i}", f"t{i + 1}"], 1) for i in (1, 5, 9, 13)],
    ),
}


def verify_chain(assay, tmp_path, faults, *flags, status):
    inputs = {"t0": bell(7, 9)}
    nodes = [node("Neg", [f"t{i}"], [f"t{i + 1}"]) for i in range(40)]
    nodes.append(node("Add", ["t40", "t20"], ["y"]))
    case = save_case(tmp_path, make_model(nodes, inputs), inputs)
    runner = shlex.join([sys.executable, str(RUNNER), json.dumps(faults), *flags])
    return assay.report("verify", *case, "--backend", f"exec:{runner}", status=status)


def test_wrong_outputs_stay_wrong_if_the_backend_refuses_taps(assay, tmp_path):
    report = verify_chain(assay, tmp_path, [["t3", "any", []]], "refuses-taps", status=1)
    assert "too many outputs" in report["notes"][0]
    verify_chain(assay, tmp_path, [], "refuses-taps", status=3)


@pytest.mark.parametrize("why", CASES)
def test_the_region_is_blamed(assay, tmp_path, why):
    faults, expected = CASES[why]
    report = verify_chain(assay, tmp_path, faults, status=1)
    assert [(one["tensors"], len(one["cured_by_taps"])) for one in report["wrong"]] == expected
    assert all(one["hidden_by_taps"] for one in report["wrong"])


def test_a_constant_that_was_folded_wrongly_is_blamed_and_not_its_reader(assay, tmp_path):
    inputs = {"x": bell(3, 4)}

    def folding(op, reader="Add"):
        nodes = [node(op, ["a", "b"], ["c"]), node(reader, ["x", "c"], ["y"])]
        return make_model(nodes, inputs, constants={"a": bell(4, seed=1), "b": bell(4, seed=2)})

    case = save_case(tmp_path, folding("Min"), inputs)
    for other, blamed in ((folding("Max"), "Min"), (folding("Min", "Sub"), "Add")):
        against = ["--against", *save_case(tmp_path, other, name="other"), "--backend", "reference"]
        assert assay.report("verify", *case, *against, status=1)["first_wrong"]["op"] == blamed
