"""Models and runners for the tests of targets."""

import subprocess

import numpy as np
from lite_models import Tensor, const, one_node, options, result
from onnx.helper import make_node
from onnx_models import bell, make_model, save_case

C_FLAGS = ["-std=c99", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]


def counter_model():
    """y = h = x + h. Its bytes are harness/targets/counter.tflite."""
    one = np.ones((1, 1), np.float32)
    state = result(shape=(1, 1), fields={"isVariable": True})
    operands = [Tensor(one, name="x"), const(one), const(one), [0.0], state]
    y = result(shape=(1, 1), name="y")
    return one_node("RNN", *operands, results=y, options=options("RNN"))[0]


def toy_case(folder):
    """Two nodes that the C template's toy runtime has."""
    inputs = {"x": bell(2, 3), "y": bell(2, 3, seed=1)}
    nodes = [make_node("Sub", ["x", "y"], ["d"]), make_node("Relu", ["d"], ["z"])]
    return save_case(folder, make_model(nodes, inputs), inputs)


def weighty_case(folder, seed=0):
    """A model of 256 kB, which is enough for a target to keep."""
    inputs = {"x": bell(2, 256)}
    nodes = [make_node("MatMul", ["x", "w"], ["p"]), make_node("Relu", ["p"], ["z"])]
    model = make_model(nodes, inputs, constants={"w": bell(256, 256, seed=seed)})
    return save_case(folder, model, inputs, name=f"weighty{seed}")


def compile_runner(source, path, *flags, compiler="cc"):
    path.with_suffix(".c").write_text(source)
    subprocess.run([compiler, *C_FLAGS, path.with_suffix(".c"), "-o", path, *flags], check=True)
    return path
