"""Stored bounds, both ways: honest kernels written here stay inside, and small faults do not."""

import lite_models
import numpy as np
import onnx
import pytest
from golden_files import check_both_ways, make_golden, read_layers, read_step
from onnx_models import bell, make_model, node, one_node, save_case

F32 = np.float32


def vector_of(assay, folder, model, inputs, *options):
    return read_step(make_golden(assay, folder, *save_case(folder, model, inputs), *options))


def test_a_product_allows_float32_but_not_float16(assay, tmp_path):
    model, inputs = one_node("MatMul", (8, 200), (200, 16))
    a, b = inputs.values()
    vector = vector_of(assay, tmp_path, model, inputs)
    assert vector.allows("y0", np.cumsum(a[:, :, None] * b, axis=1, dtype=F32)[:, -1]).all()
    halved = a.astype(np.float16).astype(F32) @ b.astype(np.float16).astype(F32)
    assert vector.allows("y0", halved).mean() < 0.1


@pytest.mark.parametrize("after", ["Identity", "Sqrt"])
def test_a_sum_of_equal_terms_may_drift(assay, tmp_path, after):
    x = np.full(20000, 0.1, F32)
    model = make_model([node("ReduceSum", ["x"], ["s"]), node(after, ["s"], ["y"])], {"x": x})
    vector = vector_of(assay, tmp_path, model, {"x": x})
    finish = np.sqrt if after == "Sqrt" else np.asarray
    assert vector.allows("y", finish(np.cumsum(x, dtype=F32)[-1])).all()
    assert not vector.allows("y", finish(F32(2000 * 1.01))).any()


def winograd(x, w):
    """F(6,3) in float32, by Toom-Cook on the points 0, ±1, ±2, ±1/2 and infinity."""

    def powers(count):
        points = np.array([0, 1, -1, 2, -2, 0.5, -0.5])
        return np.vstack([points[:, None] ** np.arange(count), np.eye(count)[-1]])

    a, g, b = (m.astype(F32) for m in (powers(6), powers(3), np.linalg.inv(powers(8)).T))
    tiles = np.lib.stride_tricks.sliding_window_view(x[0], (8, 8), (1, 2))[:, ::6, ::6]
    products = np.einsum("ocij,chwij->ohwij", g @ w @ g.T, b @ tiles @ b.T)
    y = (a.T @ products @ a).transpose(0, 1, 3, 2, 4)
    return y.reshape(1, len(w), x.shape[2] - 2, x.shape[3] - 2)


@pytest.mark.parametrize("after", ["Identity", "Relu"])
def test_winograd_is_inside_unless_the_direct_sum_is_demanded(assay, tmp_path, after):
    x, w = np.abs(bell(1, 32, 26, 26)), bell(16, 32, 3, 3, seed=1)
    nodes = [node("Conv", ["x", "w"], ["c"]), node(after, ["c"], ["y"])]
    case = make_model(nodes, {"x": x}, constants={"w": w}), {"x": x}
    lowest = 0 if after == "Relu" else -np.inf
    vector = vector_of(assay, tmp_path, *case)
    assert vector.allows("y", np.maximum(winograd(x, w), lowest)).all()
    halved = np.maximum(winograd(x, w.astype(np.float16).astype(F32)), lowest)
    assert not vector.allows("y", halved).all()
    direct = vector_of(assay, tmp_path, *case, "--direct-conv")
    assert (
        np.mean(direct.high["y"] - direct.low["y"])
        < np.mean(vector.high["y"] - vector.low["y"]) / 4
    )


def test_either_side_of_a_step_is_legal_only_near_it(assay, tmp_path):
    x = np.array([0.7, 0.75], F32)  # times ten, the first is within rounding of 7
    nodes = [node("Mul", ["x", "ten"], ["p"]), node("Floor", ["p"], ["y"])]
    model = make_model(nodes, {"x": x}, constants={"ten": F32(10)})
    vector = vector_of(assay, tmp_path, model, {"x": x})
    assert vector.allows("y", F32([7, 7])).all()
    assert vector.allows("y", F32([6, 6])).tolist() == [True, False]
    assert not vector.allows("y", F32([5, 8])).any()


def test_undefined_elements_are_open_and_nan_is_demanded(assay, tmp_path):
    x = np.array([300, -1, 4, 0], F32)
    nodes = [node("Cast", ["x"], ["i"], to=onnx.TensorProto.INT8), node("Log", ["x"], ["f"])]
    vector = vector_of(assay, tmp_path, make_model(nodes, {"x": x}, ["i", "f"]), {"x": x})
    assert vector.low["i"].tolist() == [-128, -1, 4, 0]
    assert vector.high["i"].tolist() == [127, -1, 4, 0]
    logs = F32([np.log(300), np.nan, np.log(4), -np.inf])
    np.savez(tmp_path / "out.npz", i=np.int8([44, -1, 4, 0]), f=logs)
    check_both_ways(assay, tmp_path / "golden.h5", tmp_path / "out.npz", 0)
    for at, value in ((0, np.nan), (1, 0), (3, -3e38)):
        spoiled = logs.copy()
        spoiled[at] = value
        np.savez(tmp_path / "out.npz", i=np.int8([44, -1, 4, 0]), f=spoiled)
        check_both_ways(assay, tmp_path / "golden.h5", tmp_path / "out.npz", 1)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_large_integers_are_exact(assay, tmp_path, dtype):
    x = np.array([np.iinfo(dtype).max - 1, 5], dtype)
    vector = vector_of(assay, tmp_path, *one_node("Add", x, np.ones(2, dtype)))
    assert vector.low["y0"].tolist() == vector.high["y0"].tolist() == (x + 1).tolist()
    np.savez(tmp_path / "out.npz", y0=x + np.array([0, 1], dtype))
    check_both_ways(assay, tmp_path / "golden.h5", tmp_path / "out.npz", 1)


def test_a_quantized_layer_allows_both_neighbours_only_near_a_half(assay, tmp_path):
    lite = lite_models
    x = lite.Tensor(np.int8([32, -32, 70, 58]).reshape(1, 1, 4, 1), 1.0)
    operands = x, lite.const(np.ones((1, 1, 1, 1), np.int8), 1.0), lite.const([0], 1.0)
    table = lite.options("Conv2D", strideW=1, strideH=1)
    case = lite.one_node("CONV_2D", *operands, results=lite.result(np.int8, 64.0), options=table)
    arguments = [*lite.save_case(tmp_path, *case), "--layers"]

    def bounds(*more):
        (layer,) = read_layers(make_golden(assay, tmp_path, *arguments, *more))
        return [next(iter(side.values())).ravel().tolist() for side in (layer.low, layer.high)]

    assert bounds() == [[0, -1, 1, 1], [1, 0, 1, 1]]  # 0.5, -0.5, 1.09 and 0.91
    assert bounds("--rounding", "xnnpack") == [[0, 0, 1, 1]] * 2  # ties go to even


@pytest.mark.parametrize("own", [True, False])
def test_carried_outputs_may_be_the_tests_own_or_the_stored_ones(assay, tmp_path, own):
    """The logistic map doubles an error at every step."""
    nodes = [
        node("Sub", ["one", "x"], ["rest"]),
        node("Mul", ["x", "rate"], ["scaled"]),
        node("Mul", ["scaled", "rest"], ["y"]),
    ]
    x = np.linspace(0.1, 0.9, 64, dtype=F32)
    model = make_model(nodes, {"x": x}, constants={"one": F32(1), "rate": F32(3.9)})
    arguments = [*save_case(tmp_path, model, {"x": x}), "--steps", 10, "--carry", "y=x"]
    golden = make_golden(assay, tmp_path, *arguments)
    for rate, status in ((3.9, 0), (3.9001, 1)):
        y, results = x, {}
        for step in range(10):
            y = y if own else read_step(golden, step=step).inputs["x"]
            y = results[f"@case0.step{step}/y"] = F32(rate) * (y * (1 - y))
        np.savez(tmp_path / "out.npz", **results)
        check_both_ways(assay, golden, tmp_path / "out.npz", status)


def test_state_goes_on_from_step_to_step(assay, tmp_path):
    lite = lite_models

    def running_total(decay):
        graph = lite.Graph()
        table = lite.options("VarHandle", container="", sharedName="total")
        start = lite.Graph()
        zeros = lite.const(np.zeros(6, F32))
        handle = start.add("VAR_HANDLE", [], lite.result("RESOURCE"), table)
        start.add("ASSIGN_VARIABLE", [handle, zeros], [])
        start.outputs = []
        graph.add("CALL_ONCE", [], [], lite.options("CallOnce", initSubgraphIndex=1))
        handle = graph.add("VAR_HANDLE", [], lite.result("RESOURCE"), table)
        old = graph.add("READ_VARIABLE", [handle], lite.result(shape=[6]))
        kept = graph.add("MUL", [old, lite.const(decay)], lite.result(shape=[6]))
        new = graph.add("ADD", [kept, (6,)], lite.result(shape=[6]))
        graph.add("ASSIGN_VARIABLE", [handle, new], [])
        graph.outputs = [new]
        return lite.save_case(tmp_path, lite.make_model(graph, start)[0])[0]

    golden = make_golden(
        assay, tmp_path, running_total(0.7), "--steps", 4, "--samples", 2, "--layers"
    )
    read = next(one for one in read_layers(golden, step=1) if one.attrs["op"] == "READ_VARIABLE")
    (first_input,) = read_step(golden).inputs.values()
    assert any(np.array_equal(given, first_input) for given in read.inputs.values())
    for decay, status in ((0.7, 0), (0.7001, 1)):
        out = tmp_path / "out.npz"
        assay.report(
            "run", running_total(decay), "--inputs", golden, "--backend", "litert", "-o", out
        )
        check_both_ways(assay, golden, out, status)


def test_a_list_has_bounds_for_each_item(assay, tmp_path):
    x = bell(4)
    nodes = [node("Exp", ["x"], ["e"]), node("SequenceConstruct", ["e", "x"], ["y"])]
    golden = make_golden(
        assay, tmp_path, *save_case(tmp_path, make_model(nodes, {"x": x}), {"x": x})
    )
    for gain, status in ((1, 0), (1.001, 1)):
        items = {"y@sequence": F32([]), "y@0": np.exp(x) * F32(gain), "y@1": x}
        np.savez(tmp_path / "out.npz", **items)
        check_both_ways(assay, golden, tmp_path / "out.npz", status)
