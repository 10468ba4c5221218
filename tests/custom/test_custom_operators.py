"""One custom operator, defined by a model and by a plug-in, in each format."""

import shlex
import subprocess
import sys
from pathlib import Path

import caffe_models as caffe
import graphdef_models as tf
import lite_models as lite
import numpy as np
import pytest
from conftest import ROOT
from flatbuffers import flexbuffers
from onnx_models import bell, make_model, node, run_reference, save_case

HERE = Path(__file__).parent
X = bell(4, 50)


def swish(beta):
    return X / (1 + np.exp(-beta * X.astype(np.float64)))


def swish_node(x="x", y="y", **attributes):
    return node("MySwish", [x], [y], "swish", domain="com.example", **attributes)


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    library = tmp_path_factory.mktemp("plugin") / "swish.so"
    flags = ["-std=c99", "-Wall", "-Werror", "-shared", "-fPIC", "-I", ROOT / "loader" / "custom"]
    subprocess.run(["cc", *flags, HERE / "swish_plugin.c", "-o", library, "-lm"], check=True)
    return ["--plugin", library]


@pytest.fixture(scope="module")
def small_model(tmp_path_factory):
    nodes = [node("Mul", ["x", "beta"], ["z"]), node("Sigmoid", ["z"], ["s"])]
    nodes.append(node("Mul", ["x", "s"], ["y"]))
    default = {"beta": np.float32(1)}
    model = make_model(nodes, {"x": X} | default, constants=default)
    return ["--custom", f"MySwish={save_case(tmp_path_factory.mktemp('swish'), model)[0]}"]


@pytest.fixture(params=["small_model", "plugin"])
def definition(request):
    return request.getfixturevalue(request.param)


def in_onnx(folder):
    return save_case(folder, make_model([swish_node(beta=1.5)], {"x": X}), {"x": X}), 1.5


def in_tflite(folder):
    graph = lite.Graph()
    graph.add("CUSTOM:MySwish", [X], customOptions=list(flexbuffers.Dumps({"beta": 1.5})))
    return lite.save_case(folder, *lite.make_model(graph)), 1.5


def in_graphdef(folder):
    nodes = tf.placeholder("x", *X.shape), tf.node("y", "MySwish", "x", T=tf.F32, beta=1.5)
    np.savez(folder / "x.npz", x=X)
    return [tf.write_graph(folder, *nodes), "--inputs", folder / "x.npz"], 1.5


def in_caffe(folder):
    return caffe.save(folder, caffe.layer("MySwish"), {"x": X}), 1


@pytest.mark.parametrize("write", [in_onnx, in_tflite, in_graphdef, in_caffe])
def test_a_definition_serves_any_format(assay, tmp_path, definition, write):
    case, beta = write(tmp_path)
    out = ["-o", tmp_path / "out.npz"]
    assert "unknown operator" in assay.report("run", *case, *out, status=2)["error"]
    assay.report("run", *case, *definition, *out)
    (got,) = np.load(tmp_path / "out.npz").values()
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, swish(beta), rtol=1e-6)


def test_a_backend_that_computes_it_wrongly_is_caught(assay, tmp_path, definition):
    nodes = [node("Neg", ["x"], ["n"]), swish_node("n", "s", beta=1.5), node("Tanh", ["s"], ["y"])]
    case = save_case(tmp_path, make_model(nodes, {"x": X}))

    def backend(gain):
        return "--backend", "exec:" + shlex.join([sys.executable, f"{HERE}/swish_runner.py", gain])

    assert assay.report("verify", *case, *backend("1"), *definition)["nodes_checked"] == 3
    report = assay.report("verify", *case, *backend("1.0001"), *definition, status=1)
    assert [wrong["node"] for wrong in report["wrong"]] == ["swish"]


def test_equiv_checks_an_expansion(assay, tmp_path, plugin, small_model):
    expansion = small_model[1].removeprefix("MySwish=")
    for beta, status in ((1.0, 0), (1.5, 1)):
        model = save_case(tmp_path, make_model([swish_node(beta=beta)], {"x": X}))
        result = assay("equiv", *model, expansion, *plugin)
        assert result.returncode == status
    assert "--plugin" in result.stdout.splitlines()[-1]


def test_a_plugin_gives_sizes_from_values(assay, tmp_path, plugin):
    inputs = {"x": X, "n": np.array(3)}
    model = make_model([node("Head", ["x", "n"], ["y", "count"], domain="com.example")], inputs)
    got = run_reference(assay, tmp_path, model, inputs, *plugin)
    np.testing.assert_array_equal(got["y"], X[0, :3])
    assert (got["count"].dtype, got["count"]) == (np.int32, 3)
    case = save_case(tmp_path, model, inputs | {"n": np.array(999)})
    report = assay.report("run", *case, *plugin, "-o", tmp_path / "out.npz", status=2)
    assert "not so many elements" in report["error"]


def test_bad_definitions_are_refused_with_the_cause(assay, tmp_path, plugin, small_model):
    (model,) = save_case(tmp_path, make_model([swish_node(gamma=2.0)], {"x": X}))
    (plain,) = save_case(tmp_path, make_model([swish_node()], {"x": X}), name="plain")
    for arguments, cause in [
        ([model, *small_model], 'no input for the node\'s attribute "gamma"'),
        ([model, *plugin], "unknown attribute"),
        ([model, *plugin, *small_model], "defined twice"),
        ([plain, "--custom", f"MySwish={plain}"], "uses the operator that it defines"),
        ([model, "--custom", "MySwish"], "OPERATOR=FILE.onnx"),
        ([model, "--plugin", model], "cannot load the plug-in"),
    ]:
        report = assay.report("run", *arguments, "-o", tmp_path / "out.npz", status=2)
        assert cause in report["error"]
