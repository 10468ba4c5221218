"""Names, cuts, control flow, ONE's files and bad input. Expected values are worked out by hand."""

import wave

import numpy as np
import pytest
from graphdef_models import (
    BOOL,
    F32,
    I32,
    Raw,
    assert_close,
    const,
    func,
    function,
    node,
    placeholder,
    run,
    shape,
    write_graph,
)

X = np.float32([1, -2, 3, -4])
HALVES = (
    placeholder("x", 4),
    const("axis", 0, np.int32),
    node("halves", "Split", "axis", "x", T=F32, num_split=2),
    node("sum", "AddV2", "halves:0", "halves:1", T=F32),
    node("y", "Neg", "sum", T=F32),
)


def refusal(assay, model, *arguments):
    done = assay("run", model, *arguments, "-o", model.parent / "out.npz")
    assert done.returncode == 2, done.stdout
    return done.stderr


def test_nodes_may_come_in_any_order(assay, tmp_path):
    model = write_graph(tmp_path, *reversed(HALVES))
    assert_close(run(assay, tmp_path, model, {"x:0": X}), {"y": np.float32([-4, 6])})


def test_a_later_output_is_picked_or_fed(assay, tmp_path):
    model = write_graph(tmp_path, *HALVES)
    got = run(assay, tmp_path, model, {"x": X}, "--output=halves:1", "--output=sum:0")
    assert_close(got, {"halves:1": X[2:], "sum": np.float32([4, -6])})
    got = run(assay, tmp_path, model, {"x": X, "halves:1": np.float32([10, 20])})
    assert_close(got, {"y": np.float32([-11, -18])})
    assert_close(run(assay, tmp_path, model, {"sum": X[:2]}), {"y": -X[:2]})


def test_only_what_the_outputs_need_is_lowered(assay, tmp_path):
    training = (
        placeholder("labels", 2),
        node("loss", "Mystery", "y", "labels"),
        node("w", "VariableV2", dtype=F32),
        node("init", "Assign", "w", "labels"),
    )
    model = write_graph(tmp_path, *HALVES, *training)
    assert set(run(assay, tmp_path, model, {"x": X}, "--output=y")) == {"y"}
    assert "loss (Mystery): unknown operator" in refusal(assay, model)
    assert "freeze the graph" in refusal(assay, model, "--output=w")


def test_a_control_input_orders_but_is_not_computed(assay, tmp_path):
    check = node("check", "Assert", "ok"), const("ok", True, bool)
    model = write_graph(tmp_path, HALVES[0], *check, node("y", "Abs", "x", "^check", T=F32))
    assert_close(run(assay, tmp_path, model, {"x": X}), {"y": abs(X)})


def test_the_last_listed_value_fills_a_constant(assay, tmp_path):
    def listed(name, values):
        tensor = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: 4 }} }} {values} }}"
        return node(name, "Const", dtype=F32, value=Raw(tensor))

    model = write_graph(tmp_path, listed("a", "float_val: 1 float_val: 2"), listed("b", ""))
    expected = {"a": np.float32([1, 2, 2, 2]), "b": np.zeros(4, np.float32)}
    assert_close(run(assay, tmp_path, model, None), expected)


def conditional(scope, x, predicate):
    """2·x if it holds, and otherwise the constant 7."""
    return (
        node(f"{scope}/pivot", "Switch", predicate, predicate, T=BOOL),
        node(f"{scope}/else", "Identity", f"{scope}/pivot", T=BOOL),
        const(f"{scope}/seven", [7] * 4, after=[f"{scope}/else"]),
        node(f"{scope}/x", "Switch", x, predicate, T=F32),
        node(f"{scope}/twice", "AddV2", f"{scope}/x:1", f"{scope}/x:1", T=F32),
        node(f"{scope}/Merge", "Merge", f"{scope}/seven", f"{scope}/twice", T=F32, N=2),
    )


@pytest.mark.parametrize(("holds", "expected"), [(True, 4 * X), (False, np.float32([7] * 4))])
def test_conditionals_on_one_predicate_follow_each_other(assay, tmp_path, holds, expected):
    both = *conditional("a", "x", "p"), *conditional("b", "a/Merge", "p")
    model = write_graph(tmp_path, placeholder("x", 4), placeholder("p", dtype=BOOL), *both)
    assert_close(run(assay, tmp_path, model, {"x": X, "p": holds}), {"b/Merge": expected})


def test_a_merge_may_feed_another_of_its_name_scope(assay, tmp_path):
    second = [one.replace("b/", "a/b_") for one in conditional("b", "a/Merge", "p")]
    both = *conditional("a", "x", "p"), *second
    model = write_graph(tmp_path, placeholder("x", 4), placeholder("p", dtype=BOOL), *both)
    assert_close(run(assay, tmp_path, model, {"x": X, "p": True}), {"a/b_Merge": 4 * X})


def test_a_constant_predicate_leaves_its_branch_in_the_open(assay, tmp_path):
    default = const("yes", True, bool), node("p", "PlaceholderWithDefault", "yes", dtype=BOOL)
    model = write_graph(tmp_path, placeholder("x", 4), *default, *conditional("a", "x", "p"))
    got = run(assay, tmp_path, model, {"x": X}, "--all")
    assert_close(got, {"a/x:1": X, "a/twice": 2 * X, "a/Merge": 2 * X})
    assert run(assay, tmp_path, model, {"x": X, "p": False})["a/Merge"].tolist() == [7] * 4
    assert "never taken" in refusal(assay, model, "--output=a/seven")


def loop_variable(name, first, kind, following):
    return (
        node(f"w/{name}_enter", "Enter", first, T=kind, frame_name="w"),
        node(f"w/{name}_merge", "Merge", f"w/{name}_enter", f"w/{name}_next", T=kind, N=2),
        node(f"w/{name}", "Switch", f"w/{name}_merge", "w/go", T=kind),
        node(f"w/{name}_next", "NextIteration", following, T=kind),
    )


def squares_loop():
    """Writes i·i at each place i below n of an array of 4."""
    return (
        placeholder("n", dtype=I32),
        const("zero", 0, np.int32),
        const("four", 4, np.int32),
        node("array", "TensorArrayV3", "four", dtype=I32),
        node("w/array", "Enter", "array", T=Raw("type: DT_RESOURCE"), is_constant=True),
        node("w/n", "Enter", "n", T=I32, frame_name="w", is_constant=True),
        node("w/less", "Less", "w/i_merge", "w/n", T=I32),
        node("w/go", "LoopCond", "w/less"),
        *loop_variable("i", "zero", I32, "w/more"),
        *loop_variable("flow", "array:1", F32, "w/write"),
        const("w/one", 1, np.int32, after=["w/square"]),
        node("w/more", "AddV2", "w/i:1", "w/one", T=I32),
        node("w/square", "Square", "w/i:1", T=I32),
        node("w/write", "TensorArrayWriteV3", "w/array", "w/i:1", "w/square", "w/flow:1", T=I32),
        node("w/Exit", "Exit", "w/flow", T=F32),
        const("places", [3, 2, 1, 0], np.int32),
        node("y", "TensorArrayGatherV3", "array", "places", "w/Exit", dtype=I32),
    )


def test_a_loop_writes_part_of_an_array(assay, tmp_path):
    model = write_graph(tmp_path, *squares_loop())
    assert run(assay, tmp_path, model, {"n": np.int32(3)})["y"].tolist() == [0, 4, 1, 0]
    assert "inside a loop" in refusal(assay, model, "--output=w/square")
    np.savez(tmp_path / "none.npz", n=np.int32(0))
    assert "never written" in refusal(assay, model, "--inputs", tmp_path / "none.npz")


def test_functions_name_their_outputs(assay, tmp_path):
    """While the smaller of the two largest is below 20, double all; then negate if told to."""
    library = (
        function(
            "small",
            {"v": F32},
            {"less:z:0": BOOL},
            const("two", 2, np.int32),
            const("one", 1, np.int32),
            const("limit", 20),
            node("top", "TopKV2", "v", "two:output:0", T=F32),
            node("second", "Gather", "top:indices:0", "one:output:0", Tparams=I32, Tindices=I32),
            node("value", "Gather", "v", "second:output:0", Tparams=F32, Tindices=I32),
            node("less", "Less", "value:output:0", "limit:output:0", T=F32),
        ),
        function("twice", {"v": F32}, {"sum:z:0": F32}, node("sum", "AddV2", "v", "v", T=F32)),
        function("minus", {"v": F32}, {"neg:y:0": F32}, node("neg", "Neg", "v", T=F32)),
        function("same", {"v": F32}, {"v": F32}),
    )
    branches = {"then_branch": func("minus"), "else_branch": func("same")}
    model = write_graph(
        tmp_path,
        placeholder("x", 4),
        placeholder("p", dtype=I32),
        node("loop", "StatelessWhile", "x", T=[F32], cond=func("small"), body=func("twice")),
        node("if", "If", "p", "loop", Tin=[F32], Tout=[F32], **branches),
        node("y", "twice", "if"),
        *library,
    )
    assert_close(run(assay, tmp_path, model, {"x": X, "p": np.int32(5)}), {"y": -64 * X})
    assert_close(run(assay, tmp_path, model, {"x": X, "p": np.int32(0)}), {"y": 64 * X})


def test_calls_that_never_end_or_unfold_without_bound_are_refused(assay, tmp_path):
    def calling(name, other):
        calls = node("a", other, "v"), node("b", other, "a:r0:0")
        return function(name, {"v": F32}, {"b:r0:0": F32}, *calls)

    start = placeholder("x", 4), node("y", "f0", "x")
    assert "calls itself" in refusal(assay, write_graph(tmp_path, *start, calling("f0", "f0")))
    chain = [calling(f"f{i}", f"f{i + 1}") for i in range(40)]
    model = write_graph(tmp_path, *start, *chain, function("f40", {"v": F32}, {"v": F32}))
    assert "limit" in refusal(assay, model)


def test_a_wav_file_keeps_its_last_zeros(assay, tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.int16([16384, -32768, 0]).tobytes())
    decode = node("y", "DecodeWav", "wav", desired_channels=2, desired_samples=4)
    model = write_graph(tmp_path, placeholder("wav", dtype=Raw("type: DT_STRING")), decode)
    content = (tmp_path / "a.wav").read_bytes()
    audio = np.float32([[0.5, 0.5], [-1, -1], [0, 0], [0, 0]])
    assert_close(run(assay, tmp_path, model, {"wav": content}), {"y": audio, "y:1": np.int32(8000)})
    np.savez(tmp_path / "cut.npz", wav=content[:-1])
    assert "truncated" in refusal(assay, model, "--inputs", tmp_path / "cut.npz")


def test_the_info_file_names_the_ends_and_their_order(assay, tmp_path):
    open_ended = node("a", "Placeholder", dtype=F32), node("b", "Placeholder", dtype=F32)
    nodes = node("d", "Sub", "a", "b", T=F32), node("y", "Neg", "d", T=F32)
    model = write_graph(tmp_path, *open_ended, *nodes, name="test.pbtxt")
    (tmp_path / "test.info").write_bytes(
        b"\xef\xbb\xbf# two inputs\r\ninput, b:0, TF_FLOAT, []  # a scalar\r\n  \r\n"
        b"input,\ta:0, TF_FLOAT, [2, 2]\r\noutput, d:0, TF_FLOAT, [2, 2]"
    )
    report = assay.report("inspect", model)
    assert [(one["name"], one["shape"]) for one in report["inputs"]] == [("b", []), ("a", [2, 2])]
    inputs = {"arr_0": np.float32(1), "arr_1": X.reshape(2, 2)}
    assert_close(run(assay, tmp_path, model, inputs), {"d": X.reshape(2, 2) - 1})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("input, x:0, TF_FLOAT", "test.info: line 1: expected a line like"),
        ("input, z:0, TF_FLOAT, [4]", 'no node "z"'),
        ("input, x:0, TF_FLOAT, [4x]", '"4x" is not a size'),
        ("input, x:0, TF_FLOAT, [5]", "is f32[5], but the model says f32[4]"),
    ],
)
def test_a_bad_info_file_is_named(assay, tmp_path, line, cause):
    (tmp_path / "test.info").write_text(line)
    assert cause in refusal(assay, write_graph(tmp_path, *HALVES, name="test.pbtxt"))


def test_customop_conf_gives_the_type_of_an_opaque_node(assay, tmp_path):
    custom = node("warp", "Warp", "x"), node("y", "Relu", "warp", T=F32)
    model = write_graph(tmp_path, HALVES[0], *custom)
    entry = node("warp", "Warp", dtype=F32, output_shape=shape(1, 7))
    (tmp_path / "customop.conf").write_text(entry.replace("node", "custom_op", 1))
    assert assay.report("inspect", model)["outputs"] == [
        {"name": "y", "type": "f32", "shape": [1, 7]}
    ]
    assert "warp (Warp): unknown operator" in refusal(assay, model)
    np.savez(tmp_path / "in.npz", x=X)
    warped = np.float32([[1, -1, 2, -2, 3, -3, 4]])
    for gain, status in ((1, 0), (2, 1)):
        np.savez(tmp_path / "dump.npz", warp=warped, y=gain * np.maximum(warped, 0))
        backend = f"recorded:{tmp_path / 'dump.npz'}"
        assay.report(
            "verify", model, "--inputs", tmp_path / "in.npz", "--backend", backend, status=status
        )


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("y", "Neg", "z", T=F32)], 'node #1 "y" (Neg): nothing defines its input "z"'),
        ([node("x", "Neg", "x", T=F32)], 'two nodes are named "x"'),
        ([node("a", "Neg", "a", T=F32), node("y", "Neg", "a")], '"a" depends on itself'),
        ([node("y", "Neg", "x", T=I32)], "input 0 is f32[4], but the node says i32"),
        ([node("y", "Mul", "x", T=F32)], "it takes 2 inputs, but has 1"),
        ([node("a", "Neg", "x", T=F32), node("y", "Neg", "a:1", T=F32)], "the operator gives 1"),
        ([node("y", "Relu", "x", T=F32, slope=2.0)], 'attribute "slope" is not supported'),
        ([node("y", "LeakyRelu", "x", T=F32, alpha=2)], '"alpha" holds the wrong kind of value'),
        ([node("y", "Merge", "x", "x", T=F32)], "does not join the sides of a Switch"),
        ([node("y", "If", "x", Tout=[F32])], '"then_branch" names no function'),
    ],
)
def test_a_bad_graph_gets_its_place_and_cause(assay, tmp_path, nodes, cause):
    message = refusal(assay, write_graph(tmp_path, HALVES[0], *nodes))
    assert "model.pbtxt" in message
    assert cause in message


def test_damaged_files_never_crash(assay, shared, tmp_path):
    whole = (shared / "corpus/suites/dl4j_graphdef/simplewhile_nested.pb").read_bytes()
    random = np.random.default_rng(0)
    for _ in range(60):
        damaged = bytearray(whole[: random.choice([len(whole), random.integers(20, len(whole))])])
        damaged[random.integers(len(damaged))] = random.choice([0, 1, 48, 49, 127, 255])
        (tmp_path / "model.pb").write_bytes(damaged)
        done = assay("inspect", tmp_path / "model.pb")
        assert done.returncode in (0, 2), done.stderr
        assert "internal" not in done.stderr
