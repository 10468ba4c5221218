"""The HDF5 layouts of Samsung ONE's tools, as h5py writes and reads them."""

import h5py
import numpy as np
import onnx
import pytest
from onnx_models import bell, make_model, node

A, B = bell(2, 3, seed=1), bell(2, 3, seed=2)
MASK = np.array([True, False, True])


@pytest.fixture
def model(tmp_path):
    """Its inputs and outputs are not in alphabetical order."""
    nodes = [node("Sub", ["b", "a"], ["z/diff:0"]), node("Not", ["mask"], ["other"])]
    onnx.save(
        make_model(nodes, {"b": B, "a": A, "mask": MASK}, ["z/diff:0", "other"]),
        tmp_path / "model.onnx",
    )
    return tmp_path / "model.onnx"


@pytest.fixture
def flat(tmp_path):
    def save(stem, *arrays, names=()):
        with h5py.File(tmp_path / f"{stem}.h5", "w") as file:
            for position, array in enumerate(arrays):
                file[f"value/{position}"] = array
            for position, name in enumerate(names):
                file.require_group("name").attrs[str(position)] = np.bytes_(name)
        return tmp_path / f"{stem}.h5"

    return save


def run(assay, model, *options):
    out = model.with_name("out.npz")
    assay.report("run", model, *options, "-o", out)
    return dict(np.load(out))


@pytest.mark.parametrize("order", ["<", ">"])
def test_flat_inputs_go_by_position_whatever_their_names(assay, model, flat, order):
    arrays = [B.astype(f"{order}f4"), A.astype(f"{order}f4"), MASK.astype("u1")]
    got = run(assay, model, "--inputs", flat("in", *arrays, names=["a", "b", "mask"]))
    np.testing.assert_array_equal(got["z/diff:0"], B - A, strict=True)
    np.testing.assert_array_equal(got["other"], ~MASK, strict=True)


def test_a_byte_that_is_no_bool_is_refused(assay, model, flat):
    done = assay("run", model, "--inputs", flat("in", B, A, np.uint8([0, 1, 2])))
    assert done.returncode == 2
    assert "bool cannot hold" in done.stderr


@pytest.mark.parametrize("is_raw", [False, True])
def test_each_record_is_a_case(assay, model, tmp_path, is_raw):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        for sample in range(12):
            for position, array in enumerate([B * sample, A, MASK]):
                stored = np.frombuffer(array.tobytes(), "u1") if is_raw else array
                file[f"value/{sample}/{position}"] = stored
        if is_raw:
            file["value"].attrs["rawData"] = "1"
    got = run(assay, model, "--inputs", tmp_path / "in.h5")
    for sample in range(12):
        np.testing.assert_array_equal(got[f"@case{sample}.step0/z/diff:0"], B * sample - A)


def test_flat_files_are_written_as_nnkit_writes_them(assay, model, flat, tmp_path):
    out, inputs = tmp_path / "out.h5", tmp_path / "inputs.h5"
    given = ["--inputs", flat("in", B, A, MASK)]
    assay.report("run", model, *given, "--format", "one-flat", "-o", out, "--inputs-out", inputs)
    for path, arrays, names in [
        (out, [(B - A).astype(">f4"), (~MASK).astype("u1")], [b"z/diff:0", b"other"]),
        (inputs, [B.astype(">f4"), A.astype(">f4"), MASK.astype("u1")], [b"b", b"a", b"mask"]),
    ]:
        with h5py.File(path) as file:
            assert (set(file), len(file["value"])) == ({"name", "value"}, len(arrays))
            for position, (array, name) in enumerate(zip(arrays, names, strict=True)):
                np.testing.assert_array_equal(file[f"value/{position}"][()], array, strict=True)
                assert file["name"].attrs[str(position)] == name
                assert file["name"].attrs.get_id(str(position)).dtype.itemsize == len(name)


def test_records_are_written_for_each_case(assay, model, tmp_path):
    files = ["-o", tmp_path / "out.h5", "--inputs-out", tmp_path / "in.h5"]
    refused = assay("run", model, "--samples", 3, "--format", "one-flat", *files)
    assert (refused.returncode, "one-records" in refused.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == [model]
    assay.report("run", model, "--samples", 3, "--format", "one-records", *files)
    with h5py.File(tmp_path / "in.h5") as inputs, h5py.File(tmp_path / "out.h5") as outputs:
        assert list(inputs["value"]) == list(outputs["value"]) == ["0", "1", "2"]
        for sample in range(3):
            b, a, mask = (each[()] for each in inputs[f"value/{sample}"].values())
            np.testing.assert_array_equal(outputs[f"value/{sample}/0"][()], b - a, strict=True)
            np.testing.assert_array_equal(outputs[f"value/{sample}/1"][()], ~mask, strict=True)


def test_a_flat_file_meets_named_results_by_position(assay, model, flat, tmp_path):
    assay.report("run", model, "--inputs", flat("in", B, A, MASK), "-o", tmp_path / "out.h5")
    for other, status in [(~MASK, 0), (MASK, 1)]:
        expected = flat("expected", (B - A).astype(">f4"), other.astype("u1"))
        assay.report("diff", tmp_path / "out.h5", expected, status=status)


@pytest.mark.parametrize(
    ("arrays", "status"),
    [
        ([A + np.float32(0.0009), B], 0),
        ([A, B + np.float32(0.0011)], 1),
        ([np.where(A > 0, np.float32("nan"), A), B], 1),
        ([A.reshape(3, 2), B], 1),
        ([A], 1),
        ([B, A], 1),
    ],
)
def test_the_arguments_of_i5diff_and_h5diff(assay, flat, arrays, status):
    got, expected = flat("got", *arrays), flat("expected", A.astype(">f4"), B.astype(">f4"))
    assert assay("diff", "-d", "0.001", got, expected).returncode == status
    assert assay("diff", "-d", "0.001", "-v", got, expected, "/value").returncode == status


def test_an_object_limits_the_comparison(assay, flat):
    a, b = flat("a", *[A] * 11), flat("b", *[A] * 10, B)
    for path, status in [("/value/1", 0), ("/value/10", 1), ("/", 1), ("/misspelt", 4)]:
        assert assay("diff", a, b, path).returncode == status, path
