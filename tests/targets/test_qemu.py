"""Runners and runtimes for aarch64, under qemu-user."""

import numpy as np
import pytest
from arm_target import ENVIRONMENTS, arm_arguments, pins_of
from cases import pinned_environment
from onnx_models import bell, make_model, node, save_case
from target_models import compile_runner, toy_case

pytestmark = pytest.mark.heavy


@pytest.fixture
def env(tmp_path):
    return {"ASSAY_STORE": str(tmp_path / "store")}


def test_the_template_passes_its_checks_and_verifies(assay, template, tmp_path, env):
    runner = compile_runner(
        template, tmp_path / "runner", "-O2", "-static", compiler="aarch64-linux-gnu-gcc"
    )
    via = ["--via", "qemu-aarch64"]
    report = assay.report("backends", "--test", f"exec:{runner}", *via, env=env)
    assert "refused" not in {each["state"] for each in report["checks"]}
    assay.report("verify", *toy_case(tmp_path), "--backend", f"exec:{runner}", *via, env=env)


def test_tvm_compiles_here_and_runs_there(assay, tmp_path, env):
    """The second case has other sizes, so it is compiled again."""
    env["ASSAY_PYTHON"] = str(pinned_environment("tvm", pins_of("tvm"), ENVIRONMENTS))
    nodes = [node("MatMul", ["x", "w"], ["p"]), node("Relu", ["p"], ["y"])]
    model = make_model(nodes, {"x": bell(2, 8)}, constants={"w": bell(8, 4)})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    np.savez(tmp_path / "more.npz", x=bell(3, 8))
    case = [*save_case(tmp_path, model, {"x": bell(2, 8)}), "--inputs", tmp_path / "more.npz"]
    backend = ["--backend", "tvm:target=llvm -mtriple=aarch64-linux-gnu"]
    report = assay.report("verify", *case, *backend, *arm_arguments(), env=env)
    assert report["backend"]["device"] == "aarch64-linux-gnu"


@pytest.mark.parametrize(
    "model", ["onnx/mnist", "onnx/shufflenet_v2_int8", "tflite/resnet8", "tflite/resnet8_int8"]
)
def test_an_aarch64_runtime_raises_no_false_alarm(assay, shared, model, env):
    folder = shared / "corpus" / model
    (path,) = folder.glob("model.*")
    assay.report("verify", path, "--inputs", folder / "inputs.npz", *arm_arguments(), env=env)
