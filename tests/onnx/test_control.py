"""Branches, loops, sequences and optionals, beyond the conformance cases."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import (
    assert_same_as_onnxruntime,
    bell,
    make_model,
    node,
    run_reference,
    save_case,
)

F32, I64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
YES = np.array(True)


def const(name, value):
    return node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(value)))


def graph(nodes, inputs, outputs):
    """A value is a name, or a name with its element type and shape."""

    def info(value):
        if isinstance(value, str):
            return onnx.ValueInfoProto(name=value)
        return helper.make_tensor_value_info(*value) if isinstance(value, tuple) else value

    return helper.make_graph(nodes, "body", [*map(info, inputs)], [*map(info, outputs)])


def branch(*nodes):
    return graph(nodes, [], nodes[-1].output)


def loop(nodes, inputs, outputs, carried, results, go_on=None, tag=""):
    """The body's trip number is i."""
    counters = [("i" + tag, I64, []), ("c" + tag, BOOL, [])]
    if go_on is None:
        go_on = "go" + tag
        nodes = [*nodes, node("Identity", ["c" + tag], [go_on])]
    body = graph(nodes, counters + carried, [(go_on, BOOL, []), *results])
    return node("Loop", inputs, outputs, body=body)


def scan(inputs, outputs, **attributes):
    steps = [node("Add", ["s", "a"], ["t"]), node("Mul", ["t", "b"], ["u"])]
    body = graph(steps, [(name, F32, None) for name in "sab"], [("t", F32, None), ("u", F32, None)])
    return node("Scan", inputs, outputs, body=body, num_scan_inputs=2, **attributes)


def stacked(*nodes):
    return [*nodes, node("ConcatFromSequence", [nodes[-1].output[0]], ["y"], axis=-1, new_axis=1)]


X = bell(2, 3)
DOUBLING = [node("Add", ["v", "v"], ["w"]), node("Neg", ["w"], ["each"])]
LIST = helper.make_tensor_sequence_value_info("items", F32, None)
APPENDING = [
    node("SequenceEmpty", [], ["none"]),
    loop(
        [node("SequenceInsert", ["items", "x"], ["more"])],
        ["n", "", "none"],
        ["all"],
        [LIST],
        ["more"],
    ),
]
CASES = {
    "a carried size that grows": (
        [
            loop(
                [node("Concat", ["v", "x"], ["w"], axis=0), node("Shape", ["v"], ["each"])],
                ["n", "", "x"],
                ["y", "shapes"],
                [("v", F32, None)],
                ["w", "each"],
            )
        ],
        {"x": X, "n": np.array(3)},
    ),
    "a carried rank that grows": (
        [
            const("zero", [0]),
            loop(
                [node("Unsqueeze", ["v", "zero"], ["w"])],
                ["n", "", "x"],
                ["y"],
                [("v", F32, None)],
                ["w"],
            ),
        ],
        {"x": X, "n": np.array(3)},
    ),
    "no trips": (
        [loop(DOUBLING, ["n", "", "x"], ["y", "z"], [("v", F32, [2, 3])], ["w", "each"])],
        {"x": X, "n": np.array(0)},
    ),
    "no trips, and only the file knows the shape": (
        [
            const("one", [1]),
            loop(
                [
                    node("Reshape", ["i", "one"], ["from"]),
                    node("Add", ["from", "one"], ["to"]),
                    node("Slice", ["x", "from", "to"], ["row"]),
                ],
                ["n", ""],
                ["y"],
                [],
                [("row", F32, [1, 3])],
            ),
        ],
        {"x": X, "n": np.array(0)},
    ),
    "only a condition ends the loop": (
        [
            const("four", 4),
            loop(
                [*DOUBLING, node("Less", ["i", "four"], ["again"])],
                ["", "begin", "x"],
                ["y", "z"],
                [("v", F32, [2, 3])],
                ["w", "each"],
                go_on="again",
            ),
        ],
        {"x": X, "begin": YES},
    ),
    "a list grows in a loop": (stacked(*APPENDING), {"x": X, "n": np.array(5)}),
    "a list that is extended twice keeps its items": (
        [
            node("SequenceConstruct", ["x", "x"], ["both"]),
            node("Neg", ["x"], ["minus"]),
            const("at", -1),
            node("SequenceInsert", ["both", "minus", "at"], ["first"]),
            node("SequenceErase", ["both"], ["second"]),
            node("ConcatFromSequence", ["first"], ["a"], axis=0),
            node("ConcatFromSequence", ["second"], ["b"], axis=0),
            node("Concat", ["a", "b"], ["y"], axis=0),
        ],
        {"x": X},
    ),
    "a split with a shorter last part": (
        [
            node("SplitToSequence", ["x", "n"], ["parts"], axis=-1),
            const("at", -1),
            node("SequenceAt", ["parts", "at"], ["y"]),
        ],
        {"x": bell(2, 7), "n": np.array(3)},
    ),
    "a split that drops its axis": (
        stacked(node("SplitToSequence", ["x"], ["parts"], axis=1, keepdims=0)),
        {"x": bell(2, 3, 4)},
    ),
    "an optional made and opened": (
        [node("Optional", ["x"], ["maybe"]), node("OptionalGetElement", ["maybe"], ["y"])],
        {"x": X},
    ),
    "an empty optional": (
        [
            node("Optional", [], ["maybe"], type=helper.make_tensor_type_proto(F32, [2])),
            node("OptionalHasElement", ["maybe"], ["y"]),
        ],
        {"x": X},
    ),
    "scan axes and directions": (
        [
            scan(
                ["x", "p", "q"],
                ["y", "z"],
                scan_input_axes=[-1, 0],
                scan_input_directions=[1, 0],
                scan_output_axes=[-2],
                scan_output_directions=[1],
            )
        ],
        {"x": X, "p": bell(2, 3, 5), "q": bell(5, 2, 3, seed=1)},
    ),
}


@pytest.mark.parametrize("why", CASES)
def test_matches_onnxruntime(assay, tmp_path, why):
    nodes, inputs = CASES[why]
    assert_same_as_onnxruntime(assay, tmp_path, make_model(nodes, inputs), inputs)


def test_scan_of_opset_8_has_a_batch_and_lengths(assay, tmp_path):
    inputs = {"n": np.array([4, 2]), "x": X, "p": bell(2, 4, 3), "q": bell(2, 4, 3, seed=1)}
    model = make_model([scan(list(inputs), ["y", "z"], directions=[1, 0])], inputs, opset=8)
    assert_same_as_onnxruntime(assay, tmp_path, model, inputs)


def choice(other, flag="flag"):
    usual = branch(node("Neg", ["x"], ["a"]))
    return node("If", [flag], ["y"], then_branch=usual, else_branch=branch(other))


def test_a_broken_branch_fails_only_if_chosen(assay, tmp_path):
    inputs = {"x": X, "flag": YES}
    model = make_model([choice(node("MatMul", ["x", "x"], ["b"], name="bad"))], inputs)
    np.testing.assert_array_equal(run_reference(assay, tmp_path, model, inputs)["y"], -X)
    result = assay("run", *save_case(tmp_path, model, {"x": X, "flag": ~YES}))
    assert result.returncode == 2
    assert 'else_branch: node #0 "bad" (MatMul' in result.stderr


def test_an_unknown_operator_counts_only_where_it_may_run(assay, tmp_path):
    nodes = [choice(node("Strange", ["x"], ["b"]))]
    model = make_model(nodes, {"x": X}, constants={"flag": YES})
    np.testing.assert_array_equal(run_reference(assay, tmp_path, model, {"x": X})["y"], -X)
    result = assay("run", *save_case(tmp_path, make_model(nodes, {"x": X, "flag": YES})))
    assert result.returncode == 2
    assert "(Strange, opset 21): unknown operator" in result.stderr


@pytest.mark.parametrize(
    ("inner", "word"),
    [
        (node("Inverse", ["x"], ["b"], domain="com.microsoft"), "Inverse"),
        (node("RandomNormalLike", ["x"], ["b"]), "random"),
    ],
    ids=["unknown", "random"],
)
def test_verify_takes_a_branch_that_it_cannot_compute_from_the_backend(
    assay, tmp_path, inner, word
):
    inputs = {"x": bell(3, 3), "flag": ~YES}
    imports = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = make_model([choice(inner), node("Exp", ["y"], ["z"])], inputs, opset_imports=imports)
    result = assay("verify", *save_case(tmp_path, model, inputs))
    assert result.returncode == 0, result.stdout + result.stderr
    assert word in result.stdout


REFUSED = {
    "limit of 4194304 trips": (
        [loop(DOUBLING, ["", "", "x"], ["y"], [("v", F32, None)], ["w"])],
        {"x": X},
    ),
    "trip 1 gives f32[4,3]": (
        [
            loop(
                [node("Concat", ["v", "x"], ["w"], axis=0), node("Neg", ["v"], ["each"])],
                ["n", "", "x"],
                ["y", "z"],
                [("v", F32, None)],
                ["w", "each"],
            )
        ],
        {"x": X, "n": np.array(2)},
    ),
    "not one bool": ([choice(node("Abs", ["x"], ["b"]))], {"x": X, "flag": np.ones(2, bool)}),
    "differ in length": (
        [scan(["x", "p", "q"], ["y", "z"])],
        {"x": X, "p": bell(4, 2, 3), "q": bell(5, 2, 3)},
    ),
    "position 2 is outside": (
        [node("SequenceConstruct", ["x", "x"], ["s"]), node("SequenceAt", ["s", "n"], ["y"])],
        {"x": X, "n": np.array(2)},
    ),
    "the lengths add up to 4": (
        stacked(node("SplitToSequence", ["x", "n"], ["parts"], axis=1)),
        {"x": X, "n": np.array([2, 2])},
    ),
    "nothing to concatenate": (stacked(node("SequenceEmpty", [], ["none"])), {"x": X}),
    "the optional is empty": (
        [
            node("Optional", [], ["maybe"], type=helper.make_tensor_type_proto(F32, [2])),
            node("OptionalGetElement", ["maybe"], ["y"]),
        ],
        {"x": X},
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refuses(assay, tmp_path, message):
    nodes, inputs = REFUSED[message]
    result = assay("run", *save_case(tmp_path, make_model(nodes, inputs), inputs))
    assert result.returncode == 2
    assert message in result.stderr


def test_a_long_list_is_built_in_a_loop(assay, tmp_path):
    """With a copy on each trip, this would not end within the time that a command gets."""
    inputs = {"x": bell(1), "n": np.array(300_000)}
    model = make_model([*APPENDING, node("SequenceLength", ["all"], ["y"])], inputs)
    assert run_reference(assay, tmp_path, model, inputs)["y"] == 300_000


def test_deeply_nested_loops_whose_shapes_all_change(assay, tmp_path):
    """Each body needs two builds, which must not multiply."""
    depth = 28
    nodes = [node("Concat", [f"v{depth - 1}", "x"], [f"y{depth}"], axis=0)]
    for level in reversed(range(depth)):
        carried = [(f"v{level}", F32, None)]
        inputs, outputs = ["n", "", "x"], [f"y{level}"]
        nodes = [loop(nodes, inputs, outputs, carried, [f"y{level + 1}"], tag=str(level))]
    inputs = {"x": X, "n": np.array(1)}
    got = run_reference(assay, tmp_path, make_model(nodes, inputs), inputs)
    np.testing.assert_array_equal(got["y0"], np.concatenate([X, X]))
