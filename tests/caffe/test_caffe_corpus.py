"""Real Caffe and Caffe2 models against their own runtimes' results."""

import numpy as np
import pytest
from caffe_models import results

CAFFE = [
    "mtcnn_pnet",
    "mtcnn_rnet",
    "plate_finemapping",
    "ultraface_slim",
    "wechat_detect",
    "wechat_sr",
]


def caffe_case(shared, name):
    folder = shared / "corpus" / "caffe" / name
    return [folder / "model.prototxt", "--weights", folder / "model.caffemodel"]


def check(got, expected, atol):
    for key, value in np.load(expected).items():
        if key == "detection_output":
            value = value[:, :, value[0, 0].any(1)]  # OpenCV adds rows of zeros
        np.testing.assert_allclose(got[key], value, 1e-5, atol, err_msg=str(expected), strict=True)


@pytest.mark.parametrize("name", CAFFE)
def test_a_caffe_model_matches(assay, shared, tmp_path, name):
    case = caffe_case(shared, name)
    got = results(assay, tmp_path, *case, "--inputs", case[0].with_name("inputs.npz"))
    check(got, case[0].with_name("expected.npz"), 1e-5)


@pytest.mark.parametrize(
    ("name", "inputs", "atol"),
    [
        ("mask_rcnn_2go_int8", "inputs.npz", 3e-5),
        ("pinn_hemt", "inputs.npz", 1e-6),
        ("style_crayon", "inputs_after_noise.npz", 1),  # it ends by truncating floats to bytes
    ],
)
def test_a_caffe2_model_matches(assay, shared, tmp_path, name, inputs, atol):
    folder = shared / "corpus" / "caffe2" / name
    model = [folder / "predict_net.pb", "--weights", folder / "init_net.pb"]
    got = results(assay, tmp_path, *model, "--inputs", folder / inputs)
    check(got, folder / "expected.npz", atol)
    for key, value in np.load(folder / "expected.npz").items():
        assert np.mean(np.abs(got[key].astype(float) - value) > 1e-4) < 1e-3


def test_the_nets_of_glow_match(assay, shared, tmp_path):
    nets = sorted((shared / "corpus" / "suites" / "glow_caffe2").glob("*.predict_net.pbtxt"))
    assert len(nets) == 57
    for net in nets:
        stem = net.name.split(".")[0]
        arguments = [net]
        for option, suffix in [("--weights", "init_net.pbtxt"), ("--inputs", "inputs.npz")]:
            if (path := net.with_name(f"{stem}.{suffix}")).exists():
                arguments += [option, path]
        check(results(assay, tmp_path, *arguments), net.with_name(f"{stem}.expected.npz"), 1e-6)


@pytest.mark.heavy
@pytest.mark.parametrize("name", CAFFE)
def test_opencv_raises_no_alarm(assay, shared, opencv_4, name):
    case = caffe_case(shared, name)
    for inputs in (["--inputs", case[0].with_name("inputs.npz")], ["--samples", 2]):
        assay.report("verify", *case, *inputs, "--backend", *opencv_4)
