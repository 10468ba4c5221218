"""`check` and `recorded:`: results as users leave them, and the golden file itself."""

import hashlib
import shutil

import h5py
import numpy as np
import onnx
import pytest
from golden_files import check_both_ways, make_golden, read_layers, read_step
from onnx_models import bell, make_model, node, one_node, run_onnxruntime, save_case


@pytest.fixture(scope="module")
def golden(assay, testdata, tmp_path_factory):
    arguments = testdata / "classifier.onnx", "--samples", 2, "--layers"
    return make_golden(assay, tmp_path_factory.mktemp("golden"), *arguments)


@pytest.fixture(scope="module")
def results(golden, testdata):
    """For each model, every tensor of each case, from onnxruntime."""

    def run(name):
        model = onnx.load(testdata / f"{name}.onnx")
        inner = [n.output[0] for n in model.graph.node[:-1]]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
        return [run_onnxruntime(model, read_step(golden, case).inputs) for case in (0, 1)]

    return {name: run(name) for name in ("classifier", "classifier_folded")}


def dump_raw(folder, cases, rename=lambda name: name.replace("/", "_")):
    for index, tensors in enumerate(cases):
        (folder / f"run{index}").mkdir(parents=True)
        for name, array in tensors.items():
            array.tofile(folder / f"run{index}" / f"{rename(name)}.bin")
    return folder


def outputs_of(cases):
    return [{"probabilities": tensors["probabilities"]} for tensors in cases]


def test_the_file_says_how_it_was_made(assay, golden, testdata, tmp_path):
    model = (testdata / "classifier.onnx").read_bytes()
    with h5py.File(golden) as file:
        about = dict(file["about"].attrs)
        assert file["model/0"][()].tobytes() == model
    assert about["model_sha256"] == hashlib.sha256(model).hexdigest()
    assert (about["precision"], about["rounding"]) == ("fp32", "reference")
    _, *command = about["command"].split()
    assay.report(*command, "--threads", 1, "-o", tmp_path / "again.h5", env={"ASSAY_ISA": "avx2"})
    assert (tmp_path / "again.h5").read_bytes() == golden.read_bytes()
    assay.report("golden", golden, "-o", tmp_path / "copy.h5")
    assert (tmp_path / "copy.h5").read_bytes() == golden.read_bytes()


def test_version_1_still_opens(assay, testdata, tmp_path):
    stored = testdata / "golden_v1.h5"
    weights, bias = np.float32([[1, 2], [3, 4], [5, 6]]) / 7, np.float32([0.25, -0.25])
    for gain, status in ((1, 0), (1.001, 1)):
        arrays = {}
        for case in (0, 1):
            product = read_step(stored, case).inputs["x"] @ weights * np.float32(gain) + bias
            arrays[f"@case{case}.step0/dense/out"] = product
            arrays[f"@case{case}.step0/y"] = np.tanh(product)
        np.savez(tmp_path / "out.npz", **arrays)
        for report in check_both_ways(assay, stored, tmp_path / "out.npz", status):
            assert [wrong["node"] for wrong in report["wrong"]] == ["dense"] * status
    assert assay.report("golden", stored, "-o", tmp_path / "golden.h")["layers"] == 2


def test_raw_files_from_a_board(assay, golden, results, tmp_path):
    right, wrong = results.values()
    check_both_ways(assay, golden, dump_raw(tmp_path / "a", outputs_of(right), lambda _: "dump"), 0)
    assert assay.report("check", golden, dump_raw(tmp_path / "b", right))["nodes_checked"] == 14
    for report in check_both_ways(assay, golden, dump_raw(tmp_path / "c", outputs_of(wrong)), 1):
        assert report["first_wrong"] is None
    report = assay.report("check", golden, dump_raw(tmp_path / "d", wrong), status=1)
    assert [blamed["node"] for blamed in report["wrong"]] == ["depthwise/norm"]


def test_recorded_is_a_backend(assay, golden, results, testdata, tmp_path):
    arguments = "verify", testdata / "classifier.onnx", "--samples", 2, "--backend"
    right, wrong = (dump_raw(tmp_path / name, cases) for name, cases in results.items())
    assert assay.report(*arguments, f"recorded:{right}")["nodes_checked"] == 14
    assert assay.report(*arguments, f"recorded:{wrong}", status=1)["first_wrong"]["index"] == 5


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda cases: cases[:1], "it is missing"),
        (lambda cases: [cases[0], {"probabilities": np.zeros(9, np.float32)}], "f32[9], not"),
        (lambda cases: [cases[0], {"probabilities": np.zeros(0, np.float32)}], "f32[0], not"),
    ],
)
def test_nothing_is_skipped(assay, golden, results, tmp_path, spoil, message):
    folder = dump_raw(tmp_path / "out", spoil(outputs_of(results["classifier"])))
    for report in check_both_ways(assay, golden, folder, 1):
        assert message in report["outputs"][0]["mismatch"]


def test_another_name_is_pointed_out(assay, golden, results, tmp_path):
    np.savez(tmp_path / "out.npz", scores=results["classifier"][0]["probabilities"])
    for report in check_both_ways(assay, golden, tmp_path / "out.npz", 1):
        assert any('"scores"' in note for note in report["notes"])


@pytest.mark.parametrize("how", [[], ["--layers"]])
def test_layers_that_were_run_one_at_a_time(assay, golden, tmp_path, how):
    cases = [
        {n: y for one in read_layers(golden, c) for n, y in one.reference.items()} for c in (0, 1)
    ]
    assay.report("check", golden, dump_raw(tmp_path / "right", cases), *how)
    cases[1]["pointwise/conv_out"] *= 1.001
    report = assay.report("check", golden, dump_raw(tmp_path / "wrong", cases), *how, status=1)
    assert [(one["node"], one["case"]) for one in report["wrong"]] == [("pointwise/conv", 1)]


def test_without_its_model(assay, golden, results, testdata, tmp_path):
    bare = make_golden(assay, tmp_path, golden, "--no-model")
    folder = dump_raw(tmp_path / "out", results["classifier_folded"])
    assert "judged by the stored bounds" in assay("check", bare, folder).stdout
    full = assay.report("check", bare, folder, "--model", testdata / "classifier.onnx", status=1)
    assert full["first_wrong"]["index"] == 5
    other = assay.report(
        "check", bare, folder, "--model", testdata / "classifier_folded.onnx", status=2
    )
    assert "SHA-256" in other["error"]


def test_cuts_and_external_data_travel_with_the_file(assay, tmp_path):
    nodes = [node("Neg", ["x"], ["a"]), node("Mul", ["a", "w"], ["b"]), node("Abs", ["b"], ["y"])]
    a, w = bell(400), bell(400, seed=1)
    (tmp_path / "model").mkdir()
    model = make_model(nodes, {"x": a}, constants={"w": w})
    onnx.save(model, tmp_path / "model" / "m.onnx", save_as_external_data=True, location="w.data")
    np.savez(tmp_path / "in.npz", a=a)
    cuts = "--inputs", tmp_path / "in.npz", "--output", "b"
    golden = make_golden(assay, tmp_path, tmp_path / "model" / "m.onnx", *cuts)
    shutil.rmtree(tmp_path / "model")
    np.savez(tmp_path / "out.npz", b=a * w)
    check_both_ways(assay, golden, tmp_path / "out.npz", 0)
    np.savez(tmp_path / "out.npz", b=a + w)
    assert (
        assay.report("check", golden, tmp_path / "out.npz", status=1)["first_wrong"]["index"] == 1
    )


def test_mistakes_are_named(assay, golden, testdata, tmp_path):
    def error(*arguments):
        return assay.report(*arguments, status=2)["error"]

    model, out = testdata / "classifier.onnx", tmp_path / "out.h5"
    assay.report("run", model, "--seed", 7, "--samples", 2, "-o", out)
    assert "made from other inputs" in error("check", golden, out)
    assert "made from other inputs" in error("check", golden, out, "--bounds")
    assert "not a golden file" in error("check", out, golden)
    assay.report("run", model, "--samples", 3, "-o", out)
    assert "results for case 2" in error("check", golden, out)
    assert "exported as it is" in error("golden", golden, "--seed", 1, "-o", tmp_path / "g.h")
    assert "extension" in error("golden", model, "-o", tmp_path / "g.txt")
    random = save_case(tmp_path, *one_node("RandomNormalLike", (3,), opset=21))
    assert "is random" in error("golden", *random, "-o", tmp_path / "g.h5")
    assert not list(tmp_path.glob("g.*"))


def test_a_damaged_or_newer_file_is_refused(assay, golden, tmp_path):
    def error(edit):
        copy = shutil.copy(golden, tmp_path / "copy.h5")
        with h5py.File(copy, "r+") as file:
            edit(file)
        return assay.report("check", copy, golden, status=2)["error"]

    assert "format version 2" in error(lambda file: file.attrs.modify("assay_format", 2))
    assert "low bound" in error(lambda file: file.pop("cases/1/steps/0/low/0"))
    assert "/cases/0 is missing" in error(lambda file: file.pop("cases/0"))
    assert "folder" in error(lambda file: file["model/0"].attrs.modify("name", "../model.onnx"))
    (tmp_path / "cut.h5").write_bytes(golden.read_bytes()[:5000])
    assert "truncated" in assay.report("check", tmp_path / "cut.h5", golden, status=2)["error"]
