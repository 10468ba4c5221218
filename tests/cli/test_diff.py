"""What `assay diff` calls a difference, how it pairs tensors, and what it prints."""

import json
import re
import sys

import h5py
import numpy as np
import pytest

X = np.array([[1, 2, 0], [0, 8, 0.5]], np.float32)


@pytest.fixture
def npz(tmp_path):
    def save(stem, **arrays):
        np.savez(tmp_path / f"{stem}.npz", **arrays)
        return str(tmp_path / f"{stem}.npz")

    return save


@pytest.fixture
def results(tmp_path):
    """Writes the HDF5 layout of docs/files.md, with one case."""

    def save(stem, dtype="f32", **roles):
        with h5py.File(tmp_path / f"{stem}.h5", "w") as file:
            file.attrs["assay_format"] = 1
            for role, value in roles.items():
                dataset = file.create_dataset(f"cases/0/steps/0/{role}/0", data=value)
                dataset.attrs.update(name="x" if role == "inputs" else "y", type=dtype)
        return str(tmp_path / f"{stem}.h5")

    return save


def report(assay, *args):
    done = assay("diff", *args, "--json", "-")
    return json.loads(done.stdout, parse_constant=pytest.fail)


def test_exact_unless_a_tolerance_is_given(assay, npz):
    a, b = npz("a", y=X), npz("b", y=np.nextafter(X, np.float32(9)))
    same = assay("diff", a, a)
    assert (same.returncode, same.stdout.split()[0]) == (0, "AGREES")
    different = assay("diff", a, b)
    assert (different.returncode, different.stdout.split()[0]) == (1, "WRONG")
    assert assay("diff", a, b, "--atol", "1e-6").returncode == 0
    assert assay("diff", a, b, "--rtol", "1e-6").returncode == 1  # one element is 0


def test_rtol_is_relative_to_the_second_file(assay, npz):
    one, two = npz("one", y=1.0), npz("two", y=2.0)
    assert assay("diff", one, two, "--rtol", "0.5").returncode == 0
    assert assay("diff", two, one, "--rtol", "0.5").returncode == 1


@pytest.mark.parametrize("value", ["-1", "nan", "inf"])
def test_a_senseless_tolerance_is_refused(assay, npz, value):
    done = assay("diff", npz("a", y=X), npz("b", y=X), f"--atol={value}")
    assert done.returncode == 2
    assert "--atol" in done.stderr


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"z": X}, "missing from"),
        ({"y": X, "z": X}, "missing from"),
        ({}, "missing from"),
        ({"y": X.reshape(3, 2)}, "f32[2,3] against f32[3,2]"),
        ({"y": X[None]}, "f32[2,3] against f32[1,2,3]"),
        ({"y": X.astype(np.float64)}, "f32[2,3] against f64[2,3]"),
        ({"y": X.astype(np.float16)}, "f32[2,3] against f16[2,3]"),
        ({"y": np.where(X == 8, np.nan, X)}, "[1,1]: 8 against nan"),
    ],
)
def test_what_no_tolerance_forgives(assay, npz, other, words):
    done = assay("diff", npz("a", y=X), npz("b", **other), "--atol", "1e9")
    assert done.returncode == 1
    assert words in done.stdout
    assert "no tolerance would pass" in done.stdout


def test_nothing_to_compare_is_not_a_pass(assay, npz, results):
    assert assay("diff", npz("a"), npz("b")).returncode == 4
    assert report(assay, results("a", inputs=X), npz("b"))["verdict"] == "inconclusive"


def test_metrics_match_numpy_and_the_printed_tolerances_pass(assay, npz):
    random = np.random.default_rng(0)
    b = random.normal(size=(7, 1000))
    a = b + 1e-3 * random.normal(size=b.shape)
    files = npz("a", y=a), npz("b", y=b)
    [y] = report(assay, *files, "--atol", "1e-3")["outputs"]
    error = np.abs(a - b)
    assert y["max_abs_error"] == error.max()
    assert y["score"] == error.max() / 1e-3
    assert y["beyond_tolerance"] == (error > 1e-3).sum()
    assert y["worst"][0]["index"] == list(np.unravel_index(error.argmax(), b.shape))
    assert y["snr_db"] == pytest.approx(10 * np.log10((b**2).sum() / (error**2).sum()))
    cosine = (a * b).sum() / np.linalg.norm(a) / np.linalg.norm(b)
    assert y["cosine"] == pytest.approx(cosine, abs=1e-12)

    suggested = re.findall(r"(--[ar]tol) ([-+.e\d]+)", assay("diff", *files).stdout)
    assert len(suggested) == 2
    for option, value in suggested:
        assert assay("diff", *files, option, value).returncode == 0
        assert assay("diff", *files, option, str(0.9 * float(value))).returncode == 1


def test_results_pair_across_formats_and_roles(assay, npz, results):
    reference = results("reference", inputs=X, reference=X + 1)
    backend = results("backend", inputs=X - 1, backend=X + 1)
    both = results("both", inputs=X, reference=X + 1, backend=X + 2)
    assert assay("diff", reference, npz("expected", y=X + 1)).returncode == 0
    done = assay("diff", reference, backend)
    assert done.returncode == 0
    assert "different inputs" in done.stdout
    assert assay("diff", both, reference).returncode == 0
    assert assay("diff", both, backend).returncode == 1
    done = assay("diff", both, npz("expected", y=X + 1))
    assert done.returncode == 1
    assert "its backend values" in done.stdout

    other = results("other", reference=X + 1, backend=X + 3)
    verdicts = {y["role"]: y["verdict"] for y in report(assay, both, other)["outputs"]}
    assert verdicts == {"reference": "agrees", "backend": "wrong"}


def test_a_missing_case_is_a_difference(assay, npz):
    two = npz("two", **{"@case0.step0/y": X, "@case1.step0/y": X})
    outputs = report(assay, two, npz("one", y=X))["outputs"]
    assert [(y["case"], y["verdict"]) for y in outputs] == [(0, "agrees"), (1, "wrong")]


def test_a_narrow_type_meets_its_widened_form_and_its_bits(assay, npz, results):
    narrow = results("narrow", dtype="i4", reference=np.int8([-1, 7]))
    assert assay("diff", narrow, npz("wide", y=np.int8([-1, 7]))).returncode == 0
    assert assay("diff", npz("bits", y=np.uint8([15, 7]).view("V1")), narrow).returncode == 0
    assert assay("diff", narrow, npz("wider", y=np.int32([-1, 7]))).returncode == 1
    bfloat16 = npz("bfloat16", y=np.uint16([0x3FC0]).view("V2"))
    assert assay("diff", bfloat16, npz("float", y=np.float32([1.5]))).returncode == 0


def test_raw_bytes_take_the_type_of_the_other_side(assay, npz, tmp_path):
    near, far = str(tmp_path / "near.raw"), str(tmp_path / "far.raw")
    (X + np.float32(1e-3)).tofile(near)
    (4 * (X + np.float32(1e-3))).tofile(far)  # one more in each top byte
    assert assay("diff", near, npz("b", y=X), "--atol", "2e-3").returncode == 0
    assert "24 raw bytes against f32[3]" in assay("diff", near, npz("b", y=X[0])).stdout
    assert assay("diff", near, far, "--atol", "1").returncode == 1


def test_the_text_is_bounded_and_worst_first(assay, npz):
    a = npz("a", **{f"t{i}": X for i in range(200)})
    b = npz("b", **{f"t{i}": X + i for i in range(200)})
    lines = assay("diff", a, b).stdout.splitlines()
    assert "199 of 200 tensors" in lines[0]
    assert lines[2].split()[0] == "t199"
    assert len(lines) < 40


def test_hostile_names_and_non_finite_numbers_leave_the_json_valid(assay, npz, tmp_path):
    a = npz("a", **{'\x1b[2J"QQ': np.float32([np.inf]), "y": np.float32([np.nan])})
    assert "\x1b" not in assay("diff", a, npz("b", y=np.float32([1]))).stdout
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes().replace(b"QQ", b"\xff\xfe"))
    found = report(assay, a, npz("b", y=np.float32([1])))
    assert [y["name"] for y in found["outputs"]] == ['\x1b[2J"\ufffd\ufffd', "y"]
    assert [y["max_abs_error"] for y in found["outputs"]] == [sys.float_info.max] * 2
    assert (found["first_wrong"], found["wrong"], found["passes"]) == (None, [], [])
