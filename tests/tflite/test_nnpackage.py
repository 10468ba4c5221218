"""nnpackages: what loads, what is refused, and how they run on onert."""

import json
import shutil

import h5py
import numpy as np
import pytest
from lite_models import Graph, Tensor, bell, const, make_model, one_node, options, result

X, Y, W = bell(2, 3, seed=1), bell(2, 3, seed=2), bell(2, 3, seed=3)
EXPECTED = [np.maximum(X + W, 0) * Y - Y, np.abs(X)]
MANIFEST = {
    "major-version": "1",
    "models": ["first.tflite", "inner folder/second.circle"],
    "model-types": ["tflite", "circle"],
    "pkg-inputs": ["1:0:1", "0:0:0"],
    "pkg-outputs": ["1:0:0", "0:0:0"],
    "model-connect": [{"from": "0:0:1", "to": ["1:0:0"]}],
}


def first_model(weights=W):
    graph, x = Graph(), Tensor(X, name="x")
    total = graph.add(
        "ADD", [x, const(weights)], result(name="inner", shape=X.shape), options("Add")
    )
    graph.outputs = [
        graph.add("ABS", [x], result(name="size", shape=X.shape)),
        graph.add("RELU", [total], result(name="out", shape=X.shape)),
    ]
    return make_model(graph)[0]


def second_model(op="SUB"):
    graph, x, y = Graph(), Tensor(X, name="x"), Tensor(Y, name="y")
    product = graph.add("MUL", [x, y], result(name="inner", shape=X.shape), options("Mul"))
    graph.add(op, [product, y], result(name="out", shape=X.shape), options(op.title()))
    return make_model(graph, identifier=b"CIR0")[0]


def make_package(root, second=None, **changes):
    (root / "metadata" / "tc").mkdir(parents=True)
    (root / "inner folder").mkdir()
    (root / "metadata" / "MANIFEST").write_text(json.dumps(MANIFEST | changes, indent=2))
    (root / "first.tflite").write_bytes(first_model())
    (root / "inner folder" / "second.circle").write_bytes(second or second_model())
    for name, arrays in [("input", [Y, X]), ("expected", EXPECTED)]:
        with h5py.File(root / "metadata" / "tc" / f"{name}.h5", "w") as file:
            for position, array in enumerate(arrays):
                file[f"value/{position}"] = array.astype(">f4")
    return root


@pytest.fixture
def package(tmp_path):
    return make_package(tmp_path / "package")


def assert_runs(assay, package, tests, *options):
    out = package.with_name("out.npz")
    assay.report("run", package, "--inputs", tests, *options, "-o", out)
    with np.load(out) as got:
        assert list(got) == ["out", "size"]
        np.testing.assert_allclose(list(got.values()), EXPECTED, atol=1e-6)
    assay.report("diff", out, tests, "--atol", 1e-6)
    np.savez(out, out=EXPECTED[0], size=X)
    assay.report("diff", out, tests, "--atol", 1e-6, status=1)


@pytest.mark.parametrize("backend", [[], ["--backend", "onert"]])
def test_two_models_in_a_folder_or_a_zip(assay, package, tmp_path, backend):
    assert_runs(assay, package, package / "metadata" / "tc", *backend)
    for stem, root, inner in [("bare", package, "."), ("nested", tmp_path, "package")]:
        shutil.make_archive(tmp_path / stem, "zip", root, inner)
        assert_runs(assay, tmp_path / f"{stem}.zip", tmp_path / f"{stem}.zip", *backend)


def test_every_node_of_both_models_is_tapped(assay, package):
    report = assay.report("verify", package)
    assert (report["backend"]["name"], report["nodes_checked"]) == ("onert", 5)
    out = package.with_name("all.npz")
    assay.report("run", package, "--inputs", package, "--backend", "onert", "--all", "-o", out)
    with np.load(out) as got:
        assert set(got) == {"inner", "size", "0:out", "1:inner", "out"}
        np.testing.assert_array_equal(got["0:out"], np.maximum(X + W, 0))
        np.testing.assert_array_equal(got["1:inner"], np.maximum(X + W, 0) * Y)


def test_a_fault_is_blamed_in_either_model(assay, package, tmp_path):
    late = make_package(tmp_path / "late", second_model("ADD"))
    early = make_package(tmp_path / "early")
    (early / "first.tflite").write_bytes(first_model(W + 1))
    for other, blamed in [(early, (0, "ADD")), (late, (4, "SUB"))]:
        report = assay.report("verify", package, "--against", other, status=1)
        assert [(node["index"], node["op"]) for node in report["wrong"]] == [blamed]


def test_an_inner_tensor_as_the_output(assay, package):
    report = assay.report("verify", package, "--output", "1:inner")
    assert [output["name"] for output in report["outputs"]] == ["1:inner"]


def test_each_model_keeps_its_own_state(assay, tmp_path):
    same = const(np.eye(3, dtype=np.float32))
    total = result(shape=X.shape, fields={"isVariable": True})
    operands = [Tensor(X, name="x"), same, same, [0.0] * 3, total]
    running_sum, _ = one_node(
        "RNN", *operands, results=result(shape=X.shape), options=options("RNN")
    )
    wiring = {"pkg-inputs": ["0:0:0"], "pkg-outputs": ["1:0:0"]}
    wiring["model-connect"] = [{"from": "0:0:0", "to": ["1:0:0"]}]
    package = make_package(tmp_path / "package", running_sum, **wiring)
    (package / "first.tflite").write_bytes(running_sum)
    np.savez(tmp_path / "in.npz", x=X)
    out = tmp_path / "out.npz"
    assay.report("run", package, "--inputs", tmp_path / "in.npz", "--steps", 3, "-o", out)
    np.testing.assert_allclose(list(np.load(out).values()), [X, 3 * X, 6 * X], 1e-6)


@pytest.mark.parametrize("backend", ["litert", "onert"])
def test_one_tflite_model_runs_on_either_runtime(assay, tmp_path, backend):
    package = make_package(tmp_path / "package", models=["./first.tflite"])
    assert assay.report("verify", package, "--backend", backend)["nodes_checked"] == 3


def test_a_manifest_saved_on_windows(assay, package):
    text = json.dumps(MANIFEST, indent=2).replace("0:0:1", " 0 : 0 : 1 ").replace('e"', 'e "')
    manifest = package / "metadata" / "MANIFEST"
    manifest.write_bytes(f"\ufeff {text} \n".replace("\n", "\r\n").encode())
    assert_runs(assay, package, package, "--backend", "onert")
    manifest.write_bytes(text.encode("utf-16"))
    assert "UTF-16" in assay("run", package).stderr


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"models": []}, 'no "models"'),
        ({"models": "first.tflite"}, "expected a list"),
        ({"models": ["absent.tflite"]}, "no such file"),
        ({"models": ["metadata/MANIFEST"]}, "neither TFLite nor Circle"),
        ({"models": ["../outside.tflite"]}, "not inside the package"),
        ({"models": ["link.tflite"]}, "leads out of the package"),
        ({"model-types": ["tvn"]}, "'tvn'"),
        ({"pkg-inputs": ["0:0:0"]}, "1:0:1 needs one source"),
        ({"pkg-inputs": ["0:0:0", "1:0:0", "1:0:1"]}, "but has 2"),
        ({"pkg-outputs": ["1:0:1"]}, "there is no output 1:0:1"),
        ({"pkg-outputs": ["2:0:0"]}, "not listed"),
        ({"pkg-outputs": ["1:0"]}, "not of the form"),
        ({"model-connect": [{"from": "1:0:0", "to": ["0:0:0"]}]}, "only later ones"),
        ({"model-connect": ["0:0:1"]}, '"from" and "to"'),
    ],
)
def test_a_bad_package_is_refused(assay, tmp_path, changes, words):
    package = make_package(tmp_path / "package", **changes)
    (tmp_path / "outside.tflite").write_bytes(first_model())
    (package / "link.tflite").symlink_to(tmp_path / "outside.tflite")
    done = assay("run", package)
    assert done.returncode == 2
    assert str(package) in done.stderr and words in done.stderr
