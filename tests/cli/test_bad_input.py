"""Each failure gives the contract's exit status and names its cause, and leaves no file."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import bell, make_model, node, save_case

X = {"x": bell(2, 3)}


@pytest.fixture
def refuses(assay, tmp_path):
    def check(command, *args, words, status=2):
        out = tmp_path / "out"
        out.mkdir(exist_ok=True)
        result = assay(command, *args, "-o", out / "result.h5")
        assert result.returncode == status, result.stdout + result.stderr
        assert all(word in result.stdout + result.stderr for word in words), result.stderr
        assert not list(out.iterdir())

    return check


@pytest.mark.parametrize("command", ["run", "verify"])
def test_a_truncated_model(refuses, testdata, tmp_path, command):
    whole = (testdata / "classifier.onnx").read_bytes()
    for size in (2, 40, len(whole) // 2, len(whole) - 1):
        (tmp_path / "cut.onnx").write_bytes(whole[:size])
        refuses(command, tmp_path / "cut.onnx", words=["cut.onnx", "truncated"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<html>", "web page"),
    ],
)
def test_a_file_that_is_no_model(refuses, tmp_path, content, words):
    (tmp_path / "model.onnx").write_bytes(content)
    refuses("run", tmp_path / "model.onnx", words=["model.onnx", words])


@pytest.mark.parametrize("command", ["run", "verify"])
@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"img": bell(1, 3, 32, 32)}, ['no input named "img"', '"image"']),
        ({"image": bell(1, 3, 32, 31)}, ["wrong shape", "f32[1,3,32,31]", "f32[?,3,32,32]"]),
        ({"image": bell(1, 3, 32, 32, dtype=np.float64)}, ["wrong type", "f64"]),
        ({}, ['"image"', "missing"]),
    ],
)
def test_wrong_inputs(refuses, testdata, tmp_path, command, inputs, words):
    np.savez(tmp_path / "in.npz", **inputs)
    refuses(
        command,
        testdata / "classifier.onnx",
        "--inputs",
        tmp_path / "in.npz",
        words=["in.npz", *words],
    )


@pytest.mark.parametrize("command", ["run", "verify"])
def test_unknown_operators_and_attributes_are_all_named(refuses, tmp_path, command):
    nodes = [
        node("Frobnicate", ["x"], ["a"], name="odd"),
        node("Relu", ["a"], ["b"]),
        node("Abs", ["x"], ["c"], gain=2),
    ]
    words = ["#0 odd (Frobnicate): unknown operator", '#2 (Abs): unknown attribute "gain"']
    refuses(command, *save_case(tmp_path, make_model(nodes, X, ["b", "c"]), X), words=words)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([node("MatMul", ["x", "x"], ["y"], name="up")], ['node #0 "up" (MatMul', "f32[2,3]"]),
        ([node("Add", ["x", "ghost"], ["y"])], ["node #0", '"ghost"']),
        ([node("Neg", ["y"], ["a"]), node("Neg", ["a"], ["y"])], ["cycle"]),
        ([node("Transpose", ["x"], ["y"], perm=[0, 0])], ["listed twice"]),
    ],
)
def test_an_invalid_graph(refuses, tmp_path, nodes, words):
    refuses("run", *save_case(tmp_path, make_model(nodes, X), X), words=["model.onnx", *words])


def test_a_tensor_larger_than_memory(refuses, tmp_path):
    model = make_model(
        [node("ConstantOfShape", ["s"], ["y"])], {}, constants={"s": np.int64([1 << 24] * 2)}
    )
    refuses("run", *save_case(tmp_path, model), words=["node #0", "more than this machine has"])


@pytest.mark.parametrize("escape", ["parent", "absolute", "link"])
def test_external_data_outside_the_folder(refuses, tmp_path, escape):
    folder = tmp_path / "model"
    folder.mkdir()
    secret = tmp_path / "secret.bin"
    secret.write_bytes(bytes(24))
    (folder / "link.bin").symlink_to(secret)
    model = make_model([node("Add", ["x", "w"], ["y"])], X, constants={"w": X["x"]})
    weights = model.graph.initializer[0]
    location = {"parent": "../secret.bin", "absolute": str(secret), "link": "link.bin"}[escape]
    weights.external_data.add(key="location", value=location)
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.ClearField("raw_data")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    refuses("run", folder / "model.onnx", words=["outside the model's folder"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--backend", "nosuch"], ["nosuch", "onnxruntime"]),
        (["--backend", "onnxruntime:level=9000"], ["level"]),
        (["--shape", "image=1x3x8"], ["--shape", "f32[?,3,32,32]"]),
        (["--shape", "batch=two"], ['"two" is not a size']),
        (["--output", "nosuch"], ['no tensor named "nosuch"']),
        (["--carry", "probabilities=image", "--steps", "2"], ["--carry", "f32[1,10]"]),
        (["--samples", "0"], ["--samples"]),
    ],
)
def test_bad_usage(refuses, testdata, options, words):
    refuses("verify", testdata / "classifier.onnx", *options, words=words)


def test_a_backend_that_refuses_or_hangs(refuses, testdata, tmp_path):
    too_new = make_model([node("Relu", ["x"], ["y"])], X)
    too_new.ir_version = 99
    refuses("verify", *save_case(tmp_path, too_new, X), words=["FAILED", "IR version"], status=3)
    hang = ["--backend", "exec:sleep 60", "--timeout", 0.3]
    refuses("verify", testdata / "classifier.onnx", *hang, words=["FAILED", "0.3"], status=3)


def descendants(pid):
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        children += [int(child) for child in listing.read_text().split()]
    return [found for child in children for found in (child, *descendants(child))]


@pytest.mark.parametrize("victim", ["runner", "assay"])
def test_a_process_killed_mid_run(assay, testdata, tmp_path, victim):
    command = [assay.binary, "run", testdata / "classifier.onnx", "--backend", "onnxruntime"]
    command += ["--samples", "100000000", "-o", tmp_path / "out.h5"]
    with subprocess.Popen(
        command, env=assay.environment, stderr=subprocess.PIPE, text=True
    ) as host:
        while not any(file.stat().st_size > 100_000 for file in tmp_path.iterdir()):
            assert host.poll() is None
            time.sleep(0.02)
        if victim == "assay":
            host.send_signal(signal.SIGTERM)
        for pid in descendants(host.pid) if victim == "runner" else []:
            if "python" in os.readlink(f"/proc/{pid}/exe"):
                os.kill(pid, signal.SIGKILL)
        message = host.stderr.read()
    assert host.returncode == (3 if victim == "runner" else -signal.SIGTERM)
    assert victim == "assay" or "SIGKILL" in message
    assert not list(tmp_path.iterdir())


def test_damaged_models_never_crash(assay, testdata, tmp_path):
    whole = (testdata / "classifier.onnx").read_bytes()
    random = np.random.default_rng(0)
    statuses = set()
    for _ in range(150):
        damaged = bytearray(whole)
        # The nodes come first, and the rest is mostly weights.
        for at in random.integers(0, 1600, 2):
            damaged[at] = random.integers(256)
        (tmp_path / "damaged.onnx").write_bytes(damaged)
        result = assay("run", tmp_path / "damaged.onnx")
        assert "internal error" not in result.stderr
        statuses.add(result.returncode)
    assert statuses == {0, 2}
