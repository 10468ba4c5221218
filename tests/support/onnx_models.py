"""Builds small ONNX models for tests, and runs them on assay and on onnxruntime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

node = helper.make_node


def value_info(name, array):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
    )


def make_model(nodes, inputs, outputs=None, constants=None, opset=21, **model_fields):
    """`inputs` and `constants` map names to arrays. By default the last node's results come out."""
    graph = helper.make_graph(
        nodes,
        "test",
        [value_info(name, np.asarray(array)) for name, array in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs or nodes[-1].output if name],
        [numpy_helper.from_array(np.asarray(a), name) for name, a in (constants or {}).items()],
    )
    domains = {"": opset} | {n.domain: 1 for n in nodes if n.domain}
    model_fields.setdefault("opset_imports", [helper.make_opsetid(*d) for d in domains.items()])
    return helper.make_model(graph, ir_version=11, **model_fields)


def one_node(op, *operands, outputs=1, opset=24, **attributes):
    """A model and its inputs. An operand is an array, the shape of a random one, or None."""
    domain, _, name = op.rpartition(".")
    inputs = {
        f"x{i}": bell(*x, seed=i) if isinstance(x, tuple) else x
        for i, x in enumerate(operands)
        if x is not None
    }
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(operands)]
    results = [f"y{i}" for i in range(outputs)]
    nodes = [node(name, names, results, domain=domain, **attributes)]
    return make_model(nodes, inputs, opset=opset), inputs


def save_case(folder, model, inputs=None, name="model"):
    """Writes the files, and gives the arguments that name them."""
    path = folder / f"{name}.onnx"
    onnx.save(model, path)
    if not inputs:
        return [path]
    np.savez(folder / f"{name}.npz", **inputs)
    return [path, "--inputs", folder / f"{name}.npz"]


def run_reference(assay, folder, model, inputs, *options):
    """Assay's outputs, by name."""
    result = assay("run", *save_case(folder, model, inputs), *options, "-o", folder / "out.npz")
    assert result.returncode == 0, result.stderr
    with np.load(folder / "out.npz") as outputs:
        return dict(outputs)


def run_onnxruntime(model, inputs):
    """Unoptimized onnxruntime's outputs, by name."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def assert_same_as_onnxruntime(assay, folder, model, inputs, tolerance=1e-5):
    """Floats are within `tolerance` of the largest expected value; anything else is exact."""
    got = run_reference(assay, folder, model, inputs)
    for name, expected in run_onnxruntime(model, inputs).items():
        assert got[name].shape == expected.shape, name
        if expected.dtype.kind == "f":
            assert got[name].dtype == expected.dtype, name
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            np.testing.assert_allclose(got[name], expected, 0, tolerance * scale, err_msg=name)
        else:
            np.testing.assert_array_equal(got[name], expected, err_msg=name)


def bell(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def byte_products_saturate():
    """On x86 without VNNI, onnxruntime adds pairs of uint8 x int8 products in 16 bits."""
    inputs = {"x": np.full((8, 64), 255, np.uint8)}
    weights = {"w": np.full((64, 16), 127, np.int8)}
    model = make_model([node("MatMulInteger", ["x", "w"], ["y"])], inputs, constants=weights)
    (y,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    return (y != 64 * 255 * 127).any()
