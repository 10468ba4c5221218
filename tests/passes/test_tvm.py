"""The tvm backend and its passes, on the current release and the one before."""

import os
from pathlib import Path

import numpy as np
import pytest
from cases import pinned_environment
from environment import CACHE, CHECKOUT
from onnx_models import bell, make_model, node, save_case

pytestmark = pytest.mark.heavy

OWN = Path(__file__).with_name("tvm_passes.py")
PINS = [
    line
    for line in (CHECKOUT / "scripts/requirements/tvm.txt").read_text().splitlines()
    if not line.startswith("#")
]


@pytest.fixture(scope="module", params=[PINS[0], "apache-tvm==0.26.0"])
def tvm(request, assay):
    folder = Path(os.environ.get("ASSAY_ENVIRONMENTS", CACHE / "environments"))
    python = pinned_environment("tvm", [request.param, *PINS[1:]], folder)

    def report(command, *arguments, options="", status=0):
        backend = ["--backend", f"tvm:{options}", "--python", python]
        return assay.report(command, *arguments, *backend, status=status)

    return report


@pytest.fixture
def dense(tmp_path):
    inputs = {"x.1": bell(3, 5)}
    nodes = [
        node("MatMul", ["x.1", "w"], ["product"]),
        node("Add", ["product", "b"], ["sum"]),
        node("Relu", ["sum"], ["y"]),
    ]
    model = make_model(nodes, inputs, constants={"w": bell(5, 6), "b": bell(6)}, opset=17)
    return save_case(tmp_path, model, inputs)


def statuses(report):
    return {result["name"]: result["status"] for result in report["results"]}


def test_a_wrong_pass_in_the_middle_is_the_one_named(tvm, dense, tmp_path):
    options = f"passes={OWN}:harmless+{OWN}:negate_fused@FuseOps"
    report = tvm("passes", *dense, "-o", tmp_path / "kept", options=options, status=1)
    assert report["passes"] == ["negate_fused"]
    found = statuses(report)
    assert found["harmless"] == found["FuseOps"] == found["FuseTIR"] == "agrees"
    order = list(found)
    assert order.index("FuseOps") < order.index("negate_fused") < order.index("FuseTIR")
    kept = tmp_path / "kept" / "negate_fused"
    assert (kept / "before.py").read_text() != (kept / "after.py").read_text()


def test_a_partitioner_that_crashes_is_named_as_failed(tvm, shared):
    case = shared / "cases" / "bias_from_split_on_the_left"
    files = [case / "model.onnx", "--inputs", case / "inputs.npz"]
    report = tvm("passes", *files, options=f"passes={OWN}:careless_partition", status=3)
    assert report["passes"] == ["careless_partition"]
    assert statuses(report)["careless_partition"] == "failed"
    assert report["without_passes"] == "agrees"


@pytest.mark.parametrize("name", [f"{OWN}:careful_partition", "partition_for_example_npu"])
def test_partitions_without_a_code_generator_run_inlined(tvm, dense, name):
    report = tvm("verify", *dense, options=f"passes={name}")
    assert report["backend"]["device"].endswith(" inlined")


def test_each_case_is_compiled_for_its_own_sizes(tvm, tmp_path):
    nodes = [node("Shape", ["x"], ["sizes"]), node("Tanh", ["x"], ["y"])]
    model = make_model(nodes, {"x": bell(1, 4)}, outputs=["sizes", "y"], opset=17)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    arguments = save_case(tmp_path, model)
    for n in (2, 3):
        np.savez(tmp_path / f"{n}.npz", x=bell(n, 4))
        arguments += ["--inputs", tmp_path / f"{n}.npz"]
    assert tvm("verify", *arguments, options="target=llvm -mcpu=native")["cases"] == 2
    assert tvm("verify", *arguments, options="shapes=symbolic,fusion=off")["cases"] == 2


def test_every_node_of_a_tflite_model_is_tapped(tvm, shared):
    assert tvm("verify", shared / "corpus/tflite/resnet8/model.tflite")["nodes_checked"] == 16


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("passes=NoSuchPass", 2, "no pass 'NoSuchPass'"),
        ("passes=FoldConstant@Nowhere", 2, "LegalizeOps"),
        ("target=llvm -mtriple=riscv64-linux-gnu", 3, "does not run on this"),
    ],
)
def test_what_cannot_work_is_refused(tvm, dense, options, status, words):
    assert words in tvm("verify", *dense, options=options, status=status)["error"]
