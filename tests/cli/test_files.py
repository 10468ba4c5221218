"""Tensor files as NumPy and h5py really write them, and ours as those two read them."""

import io
import subprocess
import time
import zipfile

import h5py
import numpy as np
import onnx
import pytest

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
LARGE = np.arange(300_000, dtype=np.float32)
WORDS = np.array([["", "żółw"], ["🐢", "a b"]])


@pytest.fixture
def holds(assay, tmp_path):
    """Asserts that a file holds `value` under `name`, and that a change to it would show."""

    def check(path, value, name="y"):
        changed = np.array(value)
        changed.flat[-1] = "x" if changed.dtype.kind == "U" else not changed.flat[-1]
        for array, status in [(value, 0), (changed, 1)]:
            np.savez(tmp_path / "plain.npz", **{name: array})
            done = assay("diff", str(path), str(tmp_path / "plain.npz"))
            assert done.returncode == status, done.stdout + done.stderr

    return check


@pytest.fixture
def refused(assay):
    def check(path, words):
        done = assay("diff", str(path), str(path))
        assert done.returncode == 2
        assert path.name in done.stderr
        assert words in done.stderr
        assert len(done.stderr.splitlines()) == 1

    return check


@pytest.mark.parametrize(
    ("saved", "plain"),
    [
        (np.asfortranarray(X), X),
        (X.astype(">f4"), X),
        (np.asfortranarray(X.astype(">i8")), X.astype(np.int64)),
        (X.astype(">f2"), X.astype(np.float16)),
        (np.uint8([0, 1, 255]).view(bool), np.array([False, True, True])),
        (np.asfortranarray(WORDS.astype(">U9")), WORDS),
        (np.char.encode(WORDS, "utf-8"), WORDS),
        (np.float32(3), np.float32(3)),
        (LARGE, LARGE),
    ],
)
def test_numpy_layouts(holds, tmp_path, saved, plain):
    np.save(tmp_path / "a.npy", saved)
    holds(tmp_path / "a.npy", plain)
    for save in (np.savez, np.savez_compressed):
        save(tmp_path / "a.npz", **{"block/conv:0": saved})
        holds(tmp_path / "a.npz", plain, "block/conv:0")


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_later_npy_versions_and_zip64(holds, tmp_path, monkeypatch, version):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 0)
        with (
            zipfile.ZipFile(tmp_path / "a.npz", "w") as archive,
            archive.open("y.npy", "w", force_zip64=True) as member,
        ):
            np.lib.format.write_array(member, LARGE, version)
    holds(tmp_path / "a.npz", LARGE)


def test_content_decides_the_format_and_unnamed_arrays_go_by_position(holds, tmp_path):
    with (tmp_path / "a.h5").open("wb") as file:
        np.savez(file, X)
    holds(tmp_path / "a.h5", X)


@pytest.mark.parametrize(
    ("options", "plain"),
    [
        ({"data": LARGE}, LARGE),
        ({"data": X.astype(">f4")}, X),
        ({"data": X.astype(">u2")}, X.astype(np.uint16)),
        ({"data": X.astype("<f2")}, X.astype(np.float16)),
        ({"data": X.astype(">f2")}, X.astype(np.float16)),
        ({"data": X > 5}, X > 5),
        ({"data": X > 5, "chunks": True}, X > 5),
        ({"data": np.int64(-3)}, np.int64(-3)),
        ({"data": X, "chunks": (1, 2, 3), "compression": "gzip", "shuffle": True}, X),
        ({"data": LARGE, "compression": "szip", "fletcher32": True}, LARGE),
        ({"shape": (3,), "dtype": "f4", "fillvalue": 7}, np.float32([7, 7, 7])),
        ({"data": [2], "dtype": h5py.enum_dtype({"A": 2}, basetype="i2")}, np.int16([2])),
        ({"data": WORDS.astype(object), "dtype": h5py.string_dtype()}, WORDS),
        ({"data": np.char.encode(WORDS, "utf-8")}, WORDS),
    ],
)
@pytest.mark.parametrize("user_block", [0, 1024])
def test_h5py_layouts(holds, tmp_path, options, plain, user_block):
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=user_block) as file:
        file.create_dataset("/block/conv:0", **options)
    holds(tmp_path / "a.h5", plain, "/block/conv:0" if user_block else "block/conv:0")


def test_nothing_leads_out_of_an_hdf5_file(refused, tmp_path):
    outside = str(tmp_path / "outside.h5")
    with h5py.File(outside, "w") as file:
        file["y"] = X
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["a"] = h5py.SoftLink("/b/y")
        file["b"] = h5py.ExternalLink(outside, "/")
    with h5py.File(tmp_path / "storage.h5", "w") as file:
        file.create_dataset("y", (8,), "u1", external=[(outside, 0, 8)])
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        layout = h5py.VirtualLayout(X.shape, X.dtype)
        layout[...] = h5py.VirtualSource(outside, "y", X.shape)
        file.create_virtual_dataset("y", layout)
    for name in ("link.h5", "storage.h5", "virtual.h5"):
        refused(tmp_path / name, "another file")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"data": X, "compression": "lzf"}, "lzf"),
        ({"data": X.astype(np.complex64)}, "complex"),
        ({"shape": (1 << 40,), "dtype": "f4", "chunks": (1024,)}, "limit"),
        ({"dtype": "f4"}, "no values"),
    ],
)
def test_refused_datasets(refused, tmp_path, options, words):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("y", **options)
    refused(tmp_path / "a.h5", words)


def test_a_newer_format_is_refused(refused, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs["assay_format"] = 2
    refused(tmp_path / "a.h5", "format version 2")


def npz_bytes(value):
    buffer = io.BytesIO()
    np.savez(buffer, y=value)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS"),
        (b"1.0, 2.0, 3.0\n", "not an HDF5"),
        (npz_bytes(X)[:-30], "truncated"),
        (npz_bytes(X).replace(X.tobytes(), (-X).tobytes()), "CRC"),
        (npz_bytes(np.array([{}])), "pickle"),
        (npz_bytes(np.zeros(2, "f4,i4")), "structured"),
        (npz_bytes(X.astype(np.complex64)), "<c8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused_npz(refused, tmp_path, content, words):
    (tmp_path / "a.npz").write_bytes(content)
    refused(tmp_path / "a.npz", words)


def test_a_zip_that_claims_to_unpack_hugely_is_refused(refused, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("y.npy", b"0")
        archive.getinfo("y.npy").file_size = 1 << 40
    refused(tmp_path / "a.npz", "limit")


VALUES = {"x": X, "half": X.astype(np.float16), "mask": X > 5, "n": np.int64(-3), "words": WORDS}


@pytest.fixture
def write(assay, tmp_path):
    """Has assay write VALUES, as the outputs "out/NAME" of a model that copies its inputs."""

    def described(name, value):
        dtype = object if value.dtype.kind == "U" else value.dtype
        element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return onnx.helper.make_tensor_value_info(name, element, value.shape)

    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Identity", [name], [f"out/{name}"]) for name in VALUES],
        "copy",
        [described(name, value) for name, value in VALUES.items()],
        [described(f"out/{name}", value) for name, value in VALUES.items()],
    )
    model, inputs = str(tmp_path / "copy.onnx"), str(tmp_path / "inputs.npz")
    onnx.save(
        onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), model
    )
    np.savez(inputs, **VALUES)

    def run(name):
        done = assay("run", model, "--inputs", inputs, "-o", f"{tmp_path}/{name}")
        assert done.returncode == 0, done.stderr
        return tmp_path / name

    return run


def test_numpy_reads_our_npz_and_folders(write):
    archive = np.load(write("out.npz"), allow_pickle=False)
    folder = write("out/")
    assert archive.files == [f"out/{name}" for name in VALUES]
    for name, value in VALUES.items():
        np.testing.assert_array_equal(archive[f"out/{name}"], value, strict=True)
        np.testing.assert_array_equal(np.load(folder / f"out%2F{name}.npy"), value, strict=True)


def test_h5py_and_h5dump_read_our_hdf5(write):
    path = write("out.h5")
    with h5py.File(path) as file:
        assert file.attrs["assay_format"] == 1
        read = {each.attrs["name"]: each for each in file["cases/0/steps/0/reference"].values()}
        assert read["out/words"].asstr()[...].tolist() == WORDS.tolist()
        for name in VALUES.keys() - {"words"}:
            np.testing.assert_array_equal(read[f"out/{name}"][()], VALUES[name], strict=True)
    dump = subprocess.run(["h5dump", path], capture_output=True, text=True, check=True)
    assert '"out/half"' in dump.stdout


def test_onnx_reads_our_test_data(write):
    folder = write("test_data_set_0/")
    for index, (name, value) in enumerate(VALUES.items()):
        tensor = onnx.load_tensor(folder / f"output_{index}.pb")
        assert tensor.name == f"out/{name}"
        np.testing.assert_array_equal(onnx.numpy_helper.to_array(tensor), value)


def test_onnx_test_data_goes_by_position(holds, tmp_path):
    folder = tmp_path / "model" / "test_data_set_0"
    folder.mkdir(parents=True)
    onnx.save_tensor(onnx.numpy_helper.from_array(LARGE), folder / "input_0.pb")
    onnx.save_tensor(onnx.numpy_helper.from_array(X), folder / "output_0.pb")
    for path in (folder.parent, folder, folder / "output_0.pb"):
        holds(path, X)


@pytest.mark.parametrize(
    ("message", "arrays"),
    [
        (onnx.numpy_helper.from_list([X, X[0]], "y"), {"y@sequence": [], "y@0": X, "y@1": X[0]}),
        (onnx.numpy_helper.from_optional(X, "y"), {"y@optional": [], "y@0": X}),
        (onnx.numpy_helper.from_optional(None, "y"), {"y@optional": []}),
        (
            onnx.numpy_helper.from_optional([X], "y"),
            {"y@optional_sequence": [], "y@0@sequence": [], "y@0@0": X},
        ),
    ],
)
def test_onnx_lists_meet_their_npz_form(assay, tmp_path, message, arrays):
    (tmp_path / "y.pb").write_bytes(message.SerializeToString())
    for saved, status in [(arrays, 0), ({"y@sequence": [], "y@0": -X}, 1)]:
        np.savez(tmp_path / "y.npz", **saved)
        assert assay("diff", str(tmp_path / "y.pb"), str(tmp_path / "y.npz")).returncode == status


def test_the_same_run_gives_the_same_bytes(write):
    first = [write(name).read_bytes() for name in ("out.h5", "out.npz")]
    time.sleep(2)  # the resolution of a zip timestamp
    assert [write(name).read_bytes() for name in ("out.h5", "out.npz")] == first
