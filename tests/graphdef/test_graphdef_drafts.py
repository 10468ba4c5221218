"""`op` and `reduce` on GraphDefs. The tool here edits a file's bytes, and the reference runs it."""

import numpy as np
import pytest
from graphdef_models import F32, assert_close, const, node, placeholder, run, write_graph

SINH_TO_COSH = "LC_ALL=C sed s/Sinh/Cosh/g {in} > {out}"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (
            "AvgPool value=iota:f32[1,3,3,1] ksize=[1,2,2,1] strides=[1,2,2,1] padding=SAME",
            {"output": np.float32([2, 3.5, 6.5, 8]).reshape(1, 2, 2, 1)},
        ),
        ("Cast x=[1.5,-2.5] DstT=i32", {"y": np.int32([1, -2])}),
        ("ConcatV2 values=[1] values=[2,3] axis=const:0", {"output": np.float32([1, 2, 3])}),
        (
            "MatMul a=[[1,2]] b=[[3,4]] transpose_a=true",
            {"product": np.float32([[3, 4], [6, 8]])},
        ),
        ("TopKV2 input=[3,9,4] k=2", {"values": np.float32([9, 4]), "values:1": np.int32([1, 2])}),
        (
            "Split split_dim=const:0 value=[1,2] num_split=2",
            {"output": np.float32([1]), "output:1": np.float32([2])},
        ),
    ],
)
def test_op_computes_one_node(assay, words, expected):
    report = assay.report("op", *f"graphdef.{words}".split())
    got = {one["name"]: (one["shape"], one["values"]) for one in report["outputs"]}
    assert got == {k: (list(v.shape), v.ravel().tolist()) for k, v in expected.items()}


def test_op_names_what_is_missing(assay):
    done = assay("op", "graphdef.MaxPool", "input=f32[1,2,2,1]", "ksize=[1,1,1,1]")
    assert (done.returncode, "it needs the attribute strides" in done.stderr) == (2, True)


def test_a_fault_after_a_later_output_comes_down_to_one_node(assay, tmp_path):
    model = write_graph(
        tmp_path,
        placeholder("x", 4, 6),
        const("axis", 1, np.int32),
        node("halves", "Split", "axis", "x", T=F32, num_split=2),
        node("bent", "Sinh", "halves:1", T=F32),
        node("y", "Mul", "halves", "bent", T=F32),
    )
    case = tmp_path / "case"
    report = assay.report("reduce", model, "--tool", SINH_TO_COSH, "-o", case)
    assert report["ops"] == ["Sinh"]
    (x,) = np.load(case / "inputs.npz").values()
    got = run(assay, tmp_path, case / "model.pb", None, "--inputs", case / "inputs.npz")
    assert x.size == 1
    assert_close(got, {"bent": np.sinh(x)})


@pytest.mark.parametrize(
    ("name", "cut"), [("kws_crnn", "rnn/while"), ("mtcnn", "pnet/while"), ("mtcnn", "onet/cond")]
)
def test_a_written_graph_keeps_its_control_flow(assay, shared, tmp_path, name, cut):
    """Under a check that fails only while the file holds every node, nothing can be dropped."""
    folder = shared / "corpus" / "graphdef" / name
    arguments = [folder / "model.pb", "--inputs", folder / "inputs.npz"]
    check = f"! grep -q {cut}/ {{model}}"
    report = assay.report("reduce", *arguments, "--check", check, "--time", 1, "-o", tmp_path)
    assert {"While", "If"} & set(report["ops"])
    got = run(assay, tmp_path, tmp_path / "model.pb", None, "--inputs", tmp_path / "inputs.npz")
    assert_close(got, dict(np.load(tmp_path / "expected.npz")))
