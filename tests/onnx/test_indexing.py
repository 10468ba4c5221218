"""Indexing, ranking, Einsum and losses: what the conformance cases leave out."""

import h5py
import numpy as np
import pytest
from onnx_cases import DATA
from onnx_models import (
    assert_same_as_onnxruntime,
    bell,
    make_model,
    node,
    run_reference,
    save_case,
)


def ints(*values, dtype=np.int64):
    return np.array(values, dtype)


def below(bound, *shape):
    return np.random.default_rng(1).integers(-bound, bound, shape)


def one_node(op, arrays, outputs=1, opset=21, **attributes):
    inputs = {f"x{i}": np.asarray(array) for i, array in enumerate(arrays)}
    nodes = [node(op, list(inputs), [f"y{i}" for i in range(outputs)], **attributes)]
    return make_model(nodes, inputs, opset=opset), inputs


def forget_sizes(model):
    for info in model.graph.input:
        for dim in info.type.tensor_type.shape.dim:
            dim.Clear()


TIES = below(3, 3, 40, 2)
WORDS = np.array(["pear", "fig", "", "pear", "apple"])

LIKE_ONNXRUNTIME = [
    ("GatherElements", [bell(4, 5, 6), below(5, 3, 70, 5)], {"axis": 1}),
    ("GatherElements", [bell(4, 5), below(5, 4, 0)], {"axis": -1}),
    ("GatherND", [bell(2, 3, 4, 5), below(3, 2, 300, 2)], {"batch_dims": 1}),
    ("GatherND", [WORDS, below(5, 3, 1)], {}),
    ("ScatterElements", [TIES, below(3, 9, 30, 1), below(9, 9, 30, 1)], {"reduction": "mul"}),
    ("ScatterND", [bell(4, 3, 7), below(3, 600, 2), bell(600, 7)], {"reduction": "add"}),
    ("ScatterND", [bell(4, 3), below(3, 0, 1), bell(0, 3)], {}),
    ("NonZero", [TIES.astype(np.float32)], {}),
    ("NonZero", [np.zeros((2, 3), bool)], {}),
    ("Compress", [bell(3, 4), np.zeros(2, bool)], {"axis": 1}),
    ("Unique", [WORDS], {"outputs": 4}),
    ("Unique", [below(1, 2, 30, 2)], {"outputs": 4, "axis": 1, "sorted": 0}),
    ("TopK", [TIES, ints(7)], {"outputs": 2, "axis": 1}),
    ("TopK", [TIES.astype(np.float32), ints(40)], {"outputs": 2, "axis": 1, "largest": 0}),
    ("TopK", [bell(2, 5), ints(0)], {"outputs": 2}),
    ("TopK", [bell(2, 5)], {"outputs": 2, "k": 2, "opset": 9}),
    ("ArgMin", [TIES.astype(np.int32)], {"axis": 1, "select_last_index": 1}),
    ("ArgMax", [below(3, 2, 5, 600).astype(np.float32)], {"axis": 1}),
    ("ArgMin", [below(3, 5, 20).astype(np.int32)], {"select_last_index": 1}),
    ("CumSum", [bell(2, 5, 600), np.int64(1)], {"exclusive": 1, "reverse": 1}),
    ("Hardmax", [TIES.astype(np.float32)], {"opset": 11}),
    ("CumSum", [TIES, np.int32(-2)], {"exclusive": 1, "reverse": 1}),
    ("CumSum", [bell(2, 0), np.int64(1)], {}),
    ("OneHot", [ints(-6, -5, 0, 4, 5), np.int64(5), ints(2, 9)], {"axis": 0}),
    ("EyeLike", [bell(3, 5)], {"k": -1, "dtype": 7}),
    ("Trilu", [bell(2, 3, 4), np.int64(100)], {"upper": 0}),
    ("ReverseSequence", [bell(5, 3, 2), ints(5, 1, 3)], {}),
    (
        "Col2Im",
        [bell(2, 12, 12), ints(6, 5), ints(3, 2)],
        {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]},
    ),
    ("CenterCropPad", [bell(7, 2, 4), ints(9, 2)], {"axes": [-1, 0]}),
    ("SoftmaxCrossEntropyLoss", [bell(6, 3), ints(0, 2, 1, 1, 0, 2, dtype=np.int32)], {}),
    ("Det", [bell(2, 3, 6, 6)], {}),
]


@pytest.mark.parametrize("sizes_known", [True, False])
@pytest.mark.parametrize(("op", "arrays", "options"), LIKE_ONNXRUNTIME)
def test_matches_onnxruntime(assay, tmp_path, op, arrays, options, sizes_known):
    model, inputs = one_node(op, arrays, **options)
    if not sizes_known:
        forget_sizes(model)
    assert_same_as_onnxruntime(assay, tmp_path, model, inputs)


@pytest.mark.parametrize("sizes_known", [True, False])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("abcd,dbe->eca", [(2, 3, 4, 5), (5, 3, 6)]),
        ("ba,aC", [(2, 3), (3, 4)]),  # capitals sort first
        ("...ij,j...->...i", [(2, 1, 3, 4), (4, 5)]),
        ("i...i", [(3, 2, 3)]),
        ("iji i,jk->ki", [(3, 2, 3, 3), (2, 4)]),
        ("ij,jk->ik", [(2, 1), (3, 4)]),  # a summed axis broadcasts
        ("i,j,ij,->", [(3,), (4,), (3, 4), ()]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
        ("i,j,j,i->", [(300000,)] * 4),  # left to right, this would take 720 GB
    ],
)
def test_einsum_matches_numpy(assay, tmp_path, equation, shapes, sizes_known):
    arrays = [below(9, *shape) if shape else np.int64(3) for shape in shapes]
    model, inputs = one_node("Einsum", arrays, equation=equation)
    if not sizes_known:
        forget_sizes(model)
    expected = np.einsum(equation, *arrays, optimize=len(arrays) > 2)
    got = run_reference(assay, tmp_path, model, inputs)["y0"]
    np.testing.assert_array_equal(got, expected, strict=True)


def test_unpooling_to_an_odd_size_puts_maxima_back(assay, tmp_path):
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [
        node("MaxPool", ["x"], ["pooled", "at"], **window),
        node("Shape", ["x"], ["shape"]),
        node("MaxUnpool", ["pooled", "at", "shape"], ["y"], **window),
    ]
    inputs = {"x": bell(2, 3, 5, 7)}
    assert_same_as_onnxruntime(assay, tmp_path, make_model(nodes, inputs), inputs)


@pytest.mark.parametrize(
    ("op", "arrays", "options", "words"),
    [
        ("GatherElements", [bell(2, 3), ints([0, 2])], {}, "index 2 is out of range"),
        ("GatherElements", [bell(2, 3), ints([0, 0, 0, 0])], {}, "overhang"),
        ("GatherND", [bell(2, 3), ints([0, 0, 0])], {}, "too many coordinates"),
        ("ScatterND", [bell(2, 3), ints([1]), bell(1, 2)], {}, "take updates of [1,3]"),
        ("ScatterND", [bell(2, 3), ints([-3]), bell(1, 3)], {}, "index -3 is out of range"),
        ("TopK", [bell(3), ints(4)], {"outputs": 2}, "cannot take 4 elements"),
        ("ArgMax", [bell(0, 2)], {}, "no element to choose"),
        ("ReverseSequence", [bell(2, 1), ints(3)], {}, "out of range"),
        ("TensorScatter", [bell(1, 4, 2), bell(1, 2, 2), ints(3)], {}, "out of range"),
        ("Col2Im", [bell(1, 4, 5), ints(3, 3), ints(2, 2)], {}, "take updates of"),
        ("OneHot", [ints(0), np.int64(-2), bell(2)], {}, "is -2"),
        ("Det", [bell(2, 3)], {}, "no square matrices"),
        ("Einsum", [bell(2, 3)], {"equation": "ii"}, "differ in size"),
        ("Einsum", [bell(2, 3)], {"equation": "ij->ik"}, "has a new one"),
        ("Einsum", [bell(2, 3)], {"equation": "i.j"}, "only letters"),
        ("Einsum", [bell(2), bell(3)], {"equation": "i,i"}, "differ on an axis"),
    ],
)
def test_bad_operands_are_named(assay, tmp_path, op, arrays, options, words):
    result = assay("run", *save_case(tmp_path, *one_node(op, arrays, **options)))
    assert result.returncode == 2
    assert words in result.stderr


@pytest.mark.parametrize(
    ("op", "arrays", "options"),
    [
        ("TopK", [bell(4, 200), ints(20)], {"outputs": 2, "sorted": 0}),
        ("TopK", [np.float32([[1, np.nan, 3, 2], [4, 5, 6, 7]]), ints(2)], {"outputs": 2}),
        ("Hardmax", [np.float32([[1, np.nan, 3], [4, 6, 5]])], {}),
    ],
)
def test_open_results_raise_no_alarm(assay, tmp_path, op, arrays, options):
    result = assay("verify", *save_case(tmp_path, *one_node(op, arrays, **options)))
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("case", "name", "legal"),
    [
        ("gather_elements_1", "indices", range(3)),
        ("scatternd_add", "indices", range(4)),
        ("reversesequence_time", "sequence_lens", range(5)),
        ("tensorscatter_3d", "write_indices", range(3)),
        ("sce_mean_weight_ii_3d", "y", range(5)),
        ("top_k", "k", range(1, 5)),
    ],
)
def test_generated_indices_are_valid_and_varied(assay, tmp_path, case, name, legal):
    model = DATA / "node" / f"test_{case}" / "model.onnx"
    result = assay("run", model, "--samples", 24, "-o", tmp_path / "out.h5")
    assert result.returncode == 0, result.stderr
    with h5py.File(tmp_path / "out.h5") as saved:
        inputs = [x for one in saved["cases"].values() for x in one["steps/0/inputs"].values()]
        drawn = [x[...].ravel() for x in inputs if x.attrs["name"] == name]
    assert set(np.concatenate(drawn)) == set(legal)


def test_routing_in_any_order_raises_no_alarm(assay, tmp_path):
    nodes = [
        node("Softmax", ["x"], ["gates"]),
        node("TopK", ["gates", "k"], ["weights", "experts"], sorted=0),
        node("Gather", ["table", "experts"], ["chosen"]),
        node("Einsum", ["weights", "chosen"], ["y"], equation="tk,tkd->td"),
    ]
    inputs = {"x": bell(16, 64)}
    constants = {"k": ints(24), "table": bell(64, 8)}
    model = make_model(nodes, inputs, ["y", "chosen"], constants)
    result = assay("verify", *save_case(tmp_path, model, inputs))
    assert result.returncode == 0, result.stdout + result.stderr
