"""Resource variables, CALL_ONCE and hash tables, through subgraphs and from step to step."""

import numpy as np
import pytest
from lite_models import Graph, Tensor, bell, const, make_model, options, result, save_case
from lite_steps import assert_same_steps, shuffled_steps, verify_steps

SHAPE = (2, 3)


def handle(graph, name="total"):
    table = options("VarHandle", container="", sharedName=name)
    return graph.add("VAR_HANDLE", [], result("RESOURCE"), table)


def floats():
    return result(shape=SHAPE)


def initializer(value):
    graph = Graph()
    graph.add("ASSIGN_VARIABLE", [handle(graph), const(value)], [])
    graph.outputs = []
    return graph


def accumulate(graph, resource, x, decay=0.7):
    """total = decay * total + x. Gives the total that was read."""
    old = graph.add("READ_VARIABLE", [resource], floats())
    new = graph.add("ADD", [graph.add("MUL", [old, const(decay)], floats()), x], floats())
    graph.add("ASSIGN_VARIABLE", [resource, new], [])
    return old


def started():
    graph = Graph()
    graph.add("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    return graph, Tensor(bell(*SHAPE))


def running_total(decay=0.7):
    """What it writes reaches no output until the next step."""
    main, x = started()
    main.add("ABS", [accumulate(main, handle(main), x, decay)], floats())
    return make_model(main, initializer(bell(*SHAPE, seed=1)))


def total_in_a_branch():
    main, x = started()
    then, otherwise = Graph([Tensor(bell(*SHAPE))]), Graph([Tensor(bell(*SHAPE))])
    then.outputs = [accumulate(then, handle(then), then.inputs[0])]
    otherwise.add("NEG", otherwise.inputs, floats())
    first = main.add("GATHER", [main.add("RESHAPE", [x, [6]]), [0]], result(shape=[1]))
    positive = main.add("GREATER", [first, [0.0]], result(np.bool_, shape=[1]))
    table = options("If", thenSubgraphIndex=2, elseSubgraphIndex=3)
    chosen = main.add("IF", [positive, x], floats(), table)
    main.add("ADD", [chosen, main.add("READ_VARIABLE", [handle(main)], floats())], floats())
    return make_model(main, initializer(bell(*SHAPE, seed=1)), then, otherwise)


def total_in_a_loop():
    """The handle is one of the values that the loop carries."""

    def carried():
        return [result(np.int32), result("RESOURCE"), floats()]

    main, x = started()
    condition, body = Graph(carried()), Graph(carried())
    condition.add("LESS", [condition.inputs[0], 3], np.bool_)
    count = body.add("ADD", [body.inputs[0], 1], np.int32)
    accumulate(body, *body.inputs[1:])
    body.outputs = [count, *body.inputs[1:]]
    table = options("While", condSubgraphIndex=2, bodySubgraphIndex=3)
    last = main.add("WHILE", [0, handle(main), x], carried(), table)
    main.add("READ_VARIABLE", [last[1]], floats())
    return make_model(main, initializer(bell(*SHAPE, seed=1)), condition, body)


def total_in_a_condition():
    main, x = started()
    condition, body = (Graph([result(np.int32), floats()]) for _ in range(2))
    accumulate(condition, handle(condition), condition.inputs[1])
    condition.add("LESS", [condition.inputs[0], 2], np.bool_)
    body.outputs = [body.add("ADD", [body.inputs[0], 1], np.int32), body.inputs[1]]
    table = options("While", condSubgraphIndex=2, bodySubgraphIndex=3)
    last = main.add("WHILE", [0, x], [result(np.int32), floats()], table)
    main.add("ADD", [last[1], main.add("READ_VARIABLE", [handle(main)], floats())], floats())
    return make_model(main, initializer(bell(*SHAPE, seed=1)), condition, body)


@pytest.mark.parametrize(
    "build", [running_total, total_in_a_branch, total_in_a_loop, total_in_a_condition]
)
def test_variables(assay, tmp_path, build):
    model, inputs = build()
    assert_same_steps(assay, tmp_path, model, shuffled_steps(inputs, 6))
    assert verify_steps(assay, tmp_path, model, shuffled_steps(inputs, 20))["verdict"] == "agrees"


def test_outputs_alone_inherit_the_rounding_of_many_steps(assay, tmp_path):
    model, inputs = running_total(decay=1.0)
    report = verify_steps(assay, tmp_path, model, [inputs] * 300, "--outputs-only")
    assert report["verdict"] == "agrees"


def test_outputs_alone_still_show_a_small_leak(assay, tmp_path):
    model, inputs = running_total(decay=1.0)
    other = save_case(tmp_path, running_total(decay=0.99999)[0], name="other")
    arguments = "--outputs-only", "--against", *other
    report = verify_steps(assay, tmp_path, model, [inputs] * 20, *arguments, status=1)
    assert report["verdict"] == "wrong"


def test_only_the_node_that_spoils_the_state_is_blamed(assay, tmp_path):
    model, inputs = running_total()
    other = save_case(tmp_path, running_total(decay=0.70001)[0], name="other")
    report = verify_steps(
        assay, tmp_path, model, shuffled_steps(inputs), "--against", *other, status=1
    )
    assert {wrong["op"] for wrong in report["wrong"]} == {"MUL"}
    assert report["first_wrong"]["step"] == 0


WORDS, NUMBERS = np.array(["one", "two", "one", "three"]), np.array([1, 2, 7, 3])
STRING, INT64 = 5, 4


def test_a_hash_table_keeps_its_first_import_and_the_first_of_equal_keys(assay, tmp_path):
    graph = Graph()
    settings = options("Hashtable", tableId=1, keyDtype=STRING, valueDtype=INT64)
    table = graph.add("HASHTABLE", [], result("RESOURCE", shape=[1]), settings)
    graph.add("HASHTABLE_IMPORT", [table, const(WORDS), NUMBERS], [])
    wanted = const(np.array([["three", "four"], ["one", ""]]))
    found = graph.add("HASHTABLE_FIND", [table, wanted, const(np.array([-1]))], np.int64)
    graph.outputs = [found, graph.add("HASHTABLE_SIZE", [table], np.int64)]
    model, inputs = make_model(graph)
    steps = [inputs, {"x0": NUMBERS + 10}]
    case = save_case(tmp_path, model, {f"@case0.step{i}/x0": s["x0"] for i, s in enumerate(steps)})
    assert assay("run", *case, "-o", tmp_path / "y.npz").returncode == 0
    got = np.load(tmp_path / "y.npz")
    for step in range(2):
        assert got[f"@case0.step{step}/{graph.name(found)}"].tolist() == [[3, -1], [1, -1]]
        assert got[f"@case0.step{step}/{graph.name(graph.outputs[1])}"].tolist() == [3]
    assert verify_steps(assay, tmp_path, model, steps)["verdict"] == "agrees"


def test_a_variable_keeps_its_element_type(assay, tmp_path):
    main, _ = started()
    main.add("READ_VARIABLE", [handle(main)], floats())
    model, _ = make_model(main, initializer(np.ones(SHAPE, np.int32)))
    done = assay("run", *save_case(tmp_path, model), "-o", tmp_path / "y.npz")
    assert done.returncode == 2
    assert "declared as f32, but the operator gives i32" in done.stderr


def test_generated_inputs_start_each_case_afresh(assay, tmp_path):
    case = save_case(tmp_path, running_total()[0])
    assert (
        assay("run", *case, "--samples", 2, "--steps", 2, "-o", tmp_path / "y.npz").returncode == 0
    )
    steps = {key.split("/")[0]: y for key, y in np.load(tmp_path / "y.npz").items()}
    for case in ("@case0", "@case1"):
        np.testing.assert_array_equal(steps[f"{case}.step0"], abs(bell(*SHAPE, seed=1)))
        assert not np.array_equal(steps[f"{case}.step1"], steps[f"{case}.step0"])


@pytest.mark.parametrize("name", ["mnist_lstm", "dtln_int8"])
@pytest.mark.parametrize("kernels", ["xnnpack", "builtin", "reference"])
def test_real_models_agree_over_several_steps(assay, shared, name, kernels):
    folder = shared / "corpus" / "tflite" / name
    case = folder / "model.tflite", "--inputs", folder / "inputs.npz"
    report = assay.report("verify", *case, "--steps", 3, "--backend", f"litert:kernels={kernels}")
    assert report["verdict"] == "agrees"
