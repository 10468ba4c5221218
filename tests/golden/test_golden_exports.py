"""Each export, read by the tools that it is for."""

import json
import shutil
import subprocess

import h5py
import lite_models
import numpy as np
import onnx
import pytest
from golden_files import make_golden, read_step
from onnx import numpy_helper
from onnx_models import bell, make_model, node, run_onnxruntime, save_case

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-ffreestanding"]
AWKWARD = ['a"b\\', "*/ int main; /*", "line\nbreak??/", "a_b", "9", "größe", "PREFIX", "i64"]


@pytest.fixture(scope="module")
def golden(assay, testdata, tmp_path_factory):
    arguments = testdata / "classifier.onnx", "--samples", 2, "--layers"
    return make_golden(assay, tmp_path_factory.mktemp("golden"), *arguments)


@pytest.mark.parametrize("name", ["out.npz", "raw/"])
def test_arrays_and_their_index(assay, golden, tmp_path, name):
    assay.report("golden", golden, "-o", f"{tmp_path}/{name}")
    archive = np.load(tmp_path / name) if name.endswith("npz") else None

    def read(entry, part="values"):
        if archive:
            return archive[entry[part]]
        return np.fromfile(tmp_path / name / entry[part], np.float32).reshape(entry["shape"])

    text = archive["index.json"].item() if archive else (tmp_path / name / "index.json").read_text()
    vectors = json.loads(text)["vectors"]
    dense = [one for one in vectors if one["layer"] and one["layer"]["op"] == "Gemm"]
    assert (len(vectors), [one["case"] for one in dense]) == (30, [0, 1])
    for vector in dense:
        (x, w, bias), (y,) = map(read, vector["inputs"]), vector["outputs"]
        got = x @ w.T + bias
        assert np.all((read(y, "low") <= got) & (got <= read(y, "high")))
        assert np.all(read(y, "high") - read(y, "low") < 1e-4)


def test_onnx_test_data(assay, golden, tmp_path):
    assay.report("golden", golden, "--format", "onnx", "-o", tmp_path / "test")
    model = onnx.load(tmp_path / "test" / "model.onnx")
    for case in (0, 1):
        folder = tmp_path / "test" / f"test_data_set_{case}"
        x, y, low, high = (
            numpy_helper.to_array(onnx.load_tensor(folder / f"{role}_0.pb"))
            for role in ("input", "output", "low", "high")
        )
        (got,) = run_onnxruntime(model, {"image": x}).values()
        np.testing.assert_allclose(got, y, rtol=1e-4)
        assert np.all((low <= got) & (got <= high))


def test_nnpackage_with_quantization(assay, tmp_path):
    lite = lite_models
    x = lite.Tensor(np.int8([[-7, 3, 100]]), 0.5, 3)
    case = lite.save_case(
        tmp_path, *lite.one_node("DEQUANTIZE", x, results=lite.result(shape=[1, 3]))
    )
    stored = make_golden(assay, tmp_path, *case)
    with h5py.File(stored) as file:
        assert (file["quantization/0/scales"][0], file["quantization/0/zero_points"][0]) == (0.5, 3)
    package = tmp_path / "package"
    assay.report("golden", stored, "--format", "nnpackage", "-o", package)
    assert json.loads((package / "metadata/MANIFEST").read_text())["models"] == ["model.tflite"]
    with h5py.File(package / "metadata/tc/expected.h5") as file:
        assert file["value/0"][()].tolist() == [[-5, 0, 48.5]]
    again = make_golden(assay, tmp_path, package, "--inputs", package, name="again.h5")
    assay.report("check", again, package)
    several = "--samples", 2, "--format", "nnpackage", "-o", tmp_path / "two"
    assert "one case" in assay.report("golden", case[0], *several, status=2)["error"]
    assert not (tmp_path / "two").exists()


@pytest.fixture(scope="module")
def awkward(assay, tmp_path_factory):
    """A header with names that would end a string or a comment, and every kind of element."""
    folder = tmp_path_factory.mktemp("awkward")
    x = np.float32([-1, 0, 4, 1e-40, np.inf])
    types = onnx.TensorProto
    nodes = [
        node("Log", ["x"], [AWKWARD[0]], AWKWARD[1]),
        node("Cast", ["x"], [AWKWARD[1]], AWKWARD[2], to=types.INT8),
        node("Cast", ["x"], [AWKWARD[2]], to=types.FLOAT16),
        node("Cast", ["x"], [AWKWARD[3]], to=types.DOUBLE),
        node("Cast", ["x"], [AWKWARD[4]], to=types.BFLOAT16),
        node("Cast", ["x"], [AWKWARD[5]], to=types.BOOL),
        node("Neg", ["empty"], [AWKWARD[6]]),
        node("Identity", ["ends"], [AWKWARD[7]]),
    ]
    inputs = {"x": x, "empty": bell(0, 2), "ends": np.int64([-(2**63), 2**63 - 1])}
    case = save_case(folder, make_model(nodes, inputs, AWKWARD), inputs)
    stored = make_golden(assay, folder, *case, "--layers")
    assert list(read_step(stored).reference) == AWKWARD
    make_golden(assay, folder, stored, name="2 odd.h")
    return folder


@pytest.mark.parametrize("compiler", ["gcc", "aarch64-linux-gnu-gcc"])
def test_the_header_is_freestanding(awkward, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    source = awkward / "user.c"
    source.write_text("""#include "2 odd.h"
size_t test(const void *got) { return assay_check(golden_2_odd_cases[0].outputs, got, NULL); }
""")
    for path in (awkward / "2 odd.h", source):
        subprocess.run([compiler, *STRICT, "-xc", "-c", path, "-o", awkward / "user.o"], check=True)
    assert subprocess.check_output(["nm", "--undefined-only", awkward / "user.o"]) == b""


def test_the_checker_on_every_kind_of_element(awkward):
    (awkward / "main.c").write_text(r"""#include <stdio.h>
#include "2 odd.h"
#define WRONG(output, type, ...) \
  printf("%d ", (int)assay_check(&outputs[output], (type[]){__VA_ARGS__}, NULL))
int main(void) {
  const assay_tensor *outputs = golden_2_odd_cases[0].outputs;
  for (int i = 0; i < 8; ++i) printf("%s|", outputs[i].name);
  WRONG(0, float, ASSAY_NAN, -ASSAY_INF, 1.3862944f, -92.10341f, ASSAY_INF);
  WRONG(0, float, 0, ASSAY_NAN, 1.3863f, 92.10341f, 3e38f);
  WRONG(1, int8_t, -1, 0, 4, 0, 77);
  WRONG(1, int8_t, 1, -1, 5, 0, -128);
  WRONG(2, uint16_t, 0xbc00, 0x8000, 0x4400, 0, 0x7c00);
  WRONG(2, uint16_t, 0x3c00, 0x7e00, 0x4410, 0, 0x7bff);
  WRONG(3, double, -1, -0.0, 4.001, 1e-40f, ASSAY_INF);
  WRONG(4, uint16_t, 0xbf80, 0, 0x4090, 1, 0x7f80);
  WRONG(5, uint8_t, 1, 1, 1, 1, 1);
  WRONG(7, int64_t, INT64_MIN, INT64_MAX - 1);
  return 0;
}
""")
    subprocess.run(["gcc", *STRICT, "-O2", "main.c", "-o", "main"], cwd=awkward, check=True)
    *names, counts = subprocess.check_output([awkward / "main"], text=True).split("|")
    assert names == AWKWARD
    assert list(map(int, counts.split())) == [0, 5, 0, 3, 0, 4, 1, 1, 1, 1]
