"""`run` and `inspect`: cuts, generated inputs, steps, external data and reports."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import bell, make_model, node, run_reference, save_case

X = {"x": np.float32([[-1, 4], [9, -16]])}
CHAIN = [node("Abs", ["x"], ["a"]), node("Sqrt", ["a"], ["b"]), node("Neg", ["b"], ["y"])]


def with_open_axes(model, **axes):
    for info in model.graph.input:
        for size, name in zip(
            info.type.tensor_type.shape.dim, axes.get(info.name, []), strict=False
        ):
            size.dim_param = name
    return model


def test_all_keeps_every_tensor_on_both_sides(assay, tmp_path):
    for backend in ([], ["--backend", "onnxruntime"]):
        got = run_reference(assay, tmp_path, make_model(CHAIN, X), X, "--all", *backend)
        assert {name: value.tolist() for name, value in got.items()} == {
            "a": [[1, 4], [9, 16]],
            "b": [[1, 2], [3, 4]],
            "y": [[-1, -2], [-3, -4]],
        }


def test_inputs_and_outputs_cut_the_graph(assay, tmp_path):
    inner = {"a": np.float32([25, 36, 49])}
    for backend in ([], ["--backend", "onnxruntime"]):
        got = run_reference(assay, tmp_path, make_model(CHAIN, X), inner, "--output", "b", *backend)
        assert {name: value.tolist() for name, value in got.items()} == {"b": [5, 6, 7]}


def test_steps_carry_an_output_back(assay, tmp_path):
    model = make_model([node("Add", ["x", "x"], ["y"])], X)
    got = run_reference(assay, tmp_path, model, X, "--steps", 3, "--carry", "y=x")
    assert [value[0, 1] for value in got.values()] == [8, 16, 32]


def test_generated_inputs_depend_only_on_the_seed(assay, tmp_path):
    def drawn(*options):
        model = make_model([node("Identity", ["x"], ["y"])], {"x": bell(4000)})
        return list(run_reference(assay, tmp_path, model, None, *options).values())

    first, second = drawn("--seed", 7, "--samples", 2)
    assert np.array_equal(second, drawn("--seed", 8)[0])
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1
    assert abs(first.mean()) < 0.1
    assert abs(first.std() - 1) < 0.1


def test_generated_inputs_suit_their_uses(assay, tmp_path):
    inputs = {
        "ids": np.zeros((1, 1), np.int64),
        "attention_mask": np.zeros((1, 1), np.int64),
        "features": bell(1, 1),
        "sizes": np.zeros(2, np.int64),
        "variance": bell(50),
    }
    nodes = [
        node("Gather", ["table", "ids"], ["embedded"]),
        node("Identity", ["attention_mask"], ["mask"]),
        node("MatMul", ["features", "w"], ["projected"]),
        node("Reshape", ["w", "sizes"], ["reshaped"]),
        node("Log", ["variance"], ["logarithm"]),
    ]
    constants = {"table": np.arange(7, dtype=np.float32), "w": bell(37, 3)}
    model = make_model(nodes, inputs, [n.output[0] for n in nodes], constants)
    tokens = ["batch", "sequence"]
    with_open_axes(model, ids=tokens, attention_mask=tokens, features=["batch", "width"])
    got = run_reference(assay, tmp_path, model, None, "--shape", "sequence=200")
    assert set(got["embedded"].flat) == set(range(7))
    assert got["mask"].shape == (1, 200)
    assert set(got["mask"].flat) <= {0, 1}
    assert got["mask"][0, :150].all()
    assert np.isfinite(got["logarithm"]).all()
    assert "features f32[1,37]" in assay.report("run", tmp_path / "model.onnx")["generated"]


def test_external_and_sparse_weights(assay, tmp_path):
    nodes = [node("Add", ["x", "w"], ["sum"]), node("Add", ["sum", "sparse"], ["y"])]
    model = make_model(nodes, X, constants={"w": np.float32([[10, 20], [30, 40]])})
    values = numpy_helper.from_array(np.float32([100]), "sparse")
    indices = numpy_helper.from_array(np.int64([[1, 0]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 2]))
    onnx.external_data_helper.convert_model_to_external_data(
        model, location="w.bin", size_threshold=0
    )
    assert run_reference(assay, tmp_path, model, X)["y"].tolist() == [[9, 24], [139, 24]]
    assert (tmp_path / "w.bin").exists()
    assay.report("verify", tmp_path / "model.onnx")


def test_raw_and_npy_files_as_inputs_and_outputs(assay, tmp_path):
    (model,) = save_case(tmp_path, make_model(CHAIN, X))
    X["x"].tofile(tmp_path / "data.raw")
    np.save(tmp_path / "data.npy", X["x"])
    assay.report("run", model, "--inputs", tmp_path / "data.raw", "-o", tmp_path / "y.npy")
    assay.report("run", model, "--inputs", tmp_path / "data.npy", "-o", tmp_path / "y.raw")
    assert np.load(tmp_path / "y.npy").tolist() == [[-1, -2], [-3, -4]]
    assert np.fromfile(tmp_path / "y.raw", np.float32).tolist() == [-1, -2, -3, -4]


@pytest.mark.parametrize("op", ["Pad", "Tile", "Slice"])
def test_sizes_that_arrive_at_run_time_keep_the_rank(assay, tmp_path, op):
    inputs = {**X, "sizes": np.zeros(4 if op == "Pad" else 2, np.int64)}
    operands = ["x", "sizes", "sizes"] if op == "Slice" else ["x", "sizes"]
    report = assay.report(
        "inspect", *save_case(tmp_path, make_model([node(op, operands, ["y"])], inputs))
    )
    assert report["outputs"] == [{"name": "y", "type": "f32", "shape": [None, None]}]


def test_shapes_follow_from_given_sizes(assay, testdata):
    report = assay.report("inspect", testdata / "classifier.onnx", "--shape", "batch=5")
    assert report["outputs"][0]["shape"] == [5, 10]
    assert report["operators"]["Conv"] == 3


def test_a_wrong_declaration_is_reported(assay, tmp_path):
    model = make_model(CHAIN, X)
    model.graph.value_info.append(helper.make_tensor_value_info("b", TensorProto.FLOAT, [2, 3]))
    sentence = '"b" is declared as f32[2,3], but is f32[2,2]'
    assert assay.report("inspect", *save_case(tmp_path, model))["contradictions"] == [sentence]
    with_open_axes(model, x=["rows", "columns"])
    assert assay.report("run", *save_case(tmp_path, model, X), "--all")["notes"] == [sentence]


def test_inspect_lists_everything_unsupported_and_names_stay_text(assay, tmp_path):
    nasty = 'a"]; evil [label="\\N\x1b[2J'
    nodes = [
        node("Foo", ["x"], ["a"], name=nasty),
        node("Foo", ["a"], ["b"]),
        node("Bar", ["b"], ["y"]),
    ]
    (model,) = save_case(tmp_path, make_model(nodes, X))
    gaps = assay.report("inspect", model)["unsupported"]
    assert [(gap["op"], gap["nodes"]) for gap in gaps] == [("Bar", [2]), ("Foo", [0, 1])]
    assert "\x1b" not in assay("inspect", model, "--graph", "--canonical", "--tensors").stdout
    assert r'a\"]; evil [label=\"\\N\\x1b[2J"' in assay("inspect", model, "--dot", "-").stdout


def test_the_page_of_operators_is_current_and_misses_none(assay, testdata):
    assert assay("operators").stdout == (testdata.parent / "docs" / "operators.md").read_text()
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    assert standard - set(assay.report("operators")["ONNX"]) == {"ImageDecoder"}
