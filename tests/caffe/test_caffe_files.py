"""Caffe's files in their several forms, with names, cuts and taps."""

import struct

import numpy as np
import pytest
from caffe_models import layer, normal, results, save

X = normal(1, 2, 3, 3)
W = normal(2, 18)
B = normal(2)
DENSE = np.maximum(X.reshape(1, 18) @ W.T + B, 0)
PARAMETERS = "inner_product_param { num_output: 2 }"
NET = layer("InnerProduct", PARAMETERS, name="fc") + layer("ReLU", "", "y", "y")
WHOLE = layer("InnerProduct", PARAMETERS, weights=[W, B], name="fc") + layer("ReLU", "", "y", "y")
OLD_NET = f"""
layers {{ name: "fc" type: INNER_PRODUCT bottom: "x" top: "y" blobs_lr: 1 {PARAMETERS} }}
layers {{ name: "relu" type: RELU bottom: "y" top: "y" }}
"""


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def shape(array):
    return field(7, b"".join(field(1, size) for size in array.shape))


def old_shape(array):
    return b"".join(field(i + 1, n) for i, n in enumerate(((1, 1, 1) + array.shape)[-4:]))


def caffemodel(encode, name=b"fc", arrays=(W, B)):
    blobs = b"".join(field(7, encode(array)) for array in arrays)
    return field(100, field(1, name) + field(2, b"InnerProduct") + blobs)


def packed(array):
    return shape(array) + field(5, array.tobytes())


WEIGHTS = {
    "packed": caffemodel(packed),
    "unpacked": caffemodel(
        lambda a: shape(a) + b"".join(b"\x2d" + struct.pack("<f", v) for v in a.flat)
    ),
    "double": caffemodel(lambda a: shape(a) + field(8, a.astype("f8").tobytes())),
    "half": caffemodel(lambda a: shape(a) + field(10, 2) + field(12, a.astype("f2").tobytes())),
    "old": field(
        2,
        field(4, b"fc")
        + field(5, 14)
        + b"".join(field(6, old_shape(a) + field(5, a.tobytes())) for a in (W, B)),
    ),
}


def two_files(folder, text=NET, weights=WEIGHTS["packed"]):
    (folder / "net.caffemodel").write_bytes(weights)
    return [*save(folder, text, {"x": X}), "--weights", folder / "net.caffemodel"]


@pytest.mark.parametrize("text", [NET, OLD_NET], ids=["layer", "layers"])
@pytest.mark.parametrize("form", WEIGHTS)
def test_either_form_of_net_takes_any_form_of_weights(assay, tmp_path, text, form):
    y = results(assay, tmp_path, *two_files(tmp_path, text, WEIGHTS[form]))["y"]
    np.testing.assert_allclose(y, DENSE, atol=1e-2 if form == "half" else 1e-6)
    assert y.any()


def test_a_net_as_windows_saves_it_is_read(assay, tmp_path):
    arguments = two_files(tmp_path)
    text = '# réseau\nname: "net"\nfuture { x: 1 }\n' + arguments[0].read_text()
    arguments[0].write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    np.testing.assert_allclose(results(assay, tmp_path, *arguments)["y"], DENSE, atol=1e-6)


def test_layers_of_training_are_left_out_and_data_layers_are_inputs(assay, tmp_path):
    arguments = save(tmp_path, "", {"x": X})
    text = layer("Data", "include { phase: TRAIN }", "", "x") + layer(
        "Data", "include { phase: TEST }", "", "x"
    )
    arguments[0].write_text(text + WHOLE + layer("TanH", 'include { stage: "debug" }', "y", "y"))
    np.testing.assert_allclose(results(assay, tmp_path, *arguments)["y"], DENSE, atol=1e-6)


def test_each_value_of_a_blob_can_be_read_or_fed(assay, tmp_path):
    arguments = save(tmp_path, WHOLE, {"x": X})
    before = results(assay, tmp_path, *arguments, "--output", "y@0")["y@0"]
    np.testing.assert_allclose(before, X.reshape(1, 18) @ W.T + B, atol=1e-6)
    np.savez(arguments[2], **{"y@0": np.float32([[-1, 2]]), "x": X})
    assert results(assay, tmp_path, *arguments)["y"].tolist() == [[0, 2]]


def test_the_sizes_in_the_file_are_only_a_default(assay, tmp_path):
    model, *inputs = save(tmp_path, WHOLE, {"x": X})
    assert assay.report("inspect", model)["inputs"][0]["shape"] == [1, 2, 3, 3]
    assert results(assay, tmp_path, model, "--shape", "x=5x2x3x3")["y"].shape == (5, 2)
    np.savez(inputs[1], x=normal(4, 2, 3, 3))
    assert results(assay, tmp_path, model, *inputs)["y"].shape == (4, 2)


@pytest.mark.parametrize("text", [NET, OLD_NET], ids=["layer", "layers"])
def test_a_tapped_net_shows_every_layer(assay, tmp_path, text):
    arguments = two_files(tmp_path, text)
    result = assay("verify", *arguments, "--backend", "reference")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "2 nodes checked" in result.stdout


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("text", "form"), [(NET, "packed"), (OLD_NET, "old")], ids=["layer", "layers"]
)
def test_opencv_takes_both_forms_and_a_changed_layer_is_blamed(
    assay, tmp_path, opencv_4, text, form
):
    arguments = [*two_files(tmp_path, text, WEIGHTS[form]), "--backend", *opencv_4]
    assay.report("verify", *arguments)
    other = tmp_path / "other.prototxt"
    other.write_text(arguments[0].read_text().replace('"ReLU"', '"TanH"').replace("RELU", "TANH"))
    report = assay.report("verify", *arguments, "--against", other, status=1)
    assert report["first_wrong"]["node"] == "relu"


@pytest.mark.parametrize(
    ("text", "weights", "message"),
    [
        (NET, caffemodel(packed, b"other"), '#0 "fc" (InnerProduct): it has no weights'),
        (NET, caffemodel(packed, arrays=(W.T, B)), "f32[18,2], but the layer needs [2,18]"),
        (NET, WEIGHTS["packed"][:-9], "net.caffemodel: the net is truncated"),
        (NET, b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (NET, b"\x08\x08", "this is not a caffemodel"),
        (NET.replace("num_output: 2", "num_output: two"), WEIGHTS["packed"], "line 7, column 37"),
        (
            NET.replace("num_output: 2", "num_output: 2 gain: 3"),
            WEIGHTS["packed"],
            'unknown attribute "gain"',
        ),
        (NET.replace('bottom: "x"', 'bottom: "z"'), WEIGHTS["packed"], 'nothing writes "z"'),
        (NET.replace("ReLU", "Warp"), WEIGHTS["packed"], "(Warp): unknown operator"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_cause(assay, tmp_path, text, weights, message):
    result = assay("run", *two_files(tmp_path, text, weights), "-o", tmp_path / "out.npz")
    assert result.returncode == 2
    assert message in result.stderr


def test_a_model_of_one_file_takes_no_weights(assay, testdata):
    result = assay(
        "inspect", testdata / "classifier.onnx", "--weights", testdata / "classifier.onnx"
    )
    assert result.returncode == 2
    assert "no second file" in result.stderr
