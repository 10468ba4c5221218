"""Model-local functions, and the Gradient operator."""

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper, numpy_helper
from onnx_models import assert_same_as_onnxruntime, bell, make_model, node, run_reference, save_case

X = {"x": bell(2, 3, 4)}


def function(name, inputs, outputs, nodes, opset=21, **fields):
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, outputs, nodes, imports, **fields)


def call(op, inputs, outputs, **attributes):
    return node(op, inputs, outputs, domain="local", **attributes)


def referring(proto, name, reference, kind=AttributeProto.FLOAT):
    proto.attribute.append(AttributeProto(name=name, ref_attr_name=reference, type=kind))
    return proto


def leaky(last="Exp", **fields):
    first = referring(node("LeakyRelu", ["a"], ["t"], name="first"), "alpha", "slope")
    nodes = [first, node(last, ["t"], ["u"], name="second"), node("Neg", ["u"], ["b"])]
    return function("Leaky", ["a"], ["b"], nodes, **(fields or {"attributes": ["slope"]}))


def branching():
    """Its subgraph has an initializer, a captured tensor, a call and an attribute reference."""
    inner = referring(call("Leaky", ["sum"], ["out"]), "slope", "gain")
    body = helper.make_graph(
        [node("Add", ["a", "one"], ["sum"]), inner],
        "branch",
        [],
        [helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.float32(1), "one")],
    )
    nodes = [
        node("Constant", [], ["yes"], value=numpy_helper.from_array(np.array(True))),
        node("If", ["yes"], ["t"], then_branch=body, else_branch=body),
        node("Sin", ["t"], ["b"]),
    ]
    return function("Branching", ["a"], ["b"], nodes, attributes=["gain"])


TWICE = [call("Leaky", ["x"], ["t"], slope=0.5), call("Leaky", ["t"], ["y"])]
CASES = {
    "an attribute left out takes the operator's default": (TWICE, [leaky()]),
    "or the function's": (TWICE, [leaky(attribute_protos=[helper.make_attribute("slope", 0.3)])]),
    "overloads": (
        [call("Leaky", ["x"], ["t"], overload="sine"), call("Leaky", ["t"], ["y"])],
        [leaky("Sin", attributes=["slope"], overload="sine"), leaky()],
    ),
    "calls inside subgraphs inside calls": (
        [call("Branching", ["x"], ["t"], gain=0.25), call("Branching", ["t"], ["y"], gain=2.0)],
        [branching(), leaky()],
    ),
    "an input left out": (
        [node("ReduceMean", ["x"], ["m"], keepdims=0), call("Limit", ["x", "", "m"], ["y"])],
        [function("Limit", ["a", "lo", "hi"], ["b"], [node("Clip", ["a", "lo", "hi"], ["b"])])],
    ),
}


@pytest.mark.parametrize("why", CASES)
def test_matches_onnxruntime_which_can_run_the_inlined_file(assay, tmp_path, why):
    nodes, functions = CASES[why]
    model = make_model(nodes, X, functions=functions)
    assert_same_as_onnxruntime(assay, tmp_path, model, X)
    result = assay("verify", *save_case(tmp_path, model, X))
    assert result.returncode == 0, result.stdout + result.stderr
    assert "nodes checked" in result.stdout


def test_an_output_may_be_an_input(assay, tmp_path):
    both = function("Both", ["a"], ["a", "b"], [node("Neg", ["a"], ["b"])])
    model = make_model([call("Both", ["x"], ["y", "z"])], X, functions=[both])
    got = run_reference(assay, tmp_path, model, X)
    np.testing.assert_array_equal([got["y"], -got["z"]], [X["x"], X["x"]])


def test_a_function_keeps_its_own_opset(assay, tmp_path):
    """Until opset 13, Softmax ran over all the axes from the second on."""
    old = function("Old", ["a"], ["b"], [node("Softmax", ["a"], ["b"])], opset=11)
    model = make_model([call("Old", ["x"], ["y"])], X, functions=[old])
    powers = np.exp(X["x"])
    expected = powers / powers.sum(axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(run_reference(assay, tmp_path, model, X)["y"], expected, 1e-5)


def test_blame_names_the_inner_node(assay, tmp_path):
    nodes = [call("Leaky", ["x"], ["y"], name="block")]
    case = save_case(tmp_path, make_model(nodes, X, functions=[leaky()]), X)
    [faulty] = save_case(tmp_path, make_model(nodes, X, functions=[leaky("Cosh")]), name="faulty")
    result = assay("verify", *case, "--against", faulty)
    assert result.returncode == 1, result.stdout + result.stderr
    assert "block/second (Exp)" in result.stdout


def chain(length, calls):
    """Each function calls the next `calls` times."""
    names = ["a", *[f"t{i}" for i in range(calls - 1)], "b"]
    functions = [
        function(
            f"F{n}",
            ["a"],
            ["b"],
            [call(f"F{n + 1}", [p], [q]) for p, q in zip(names, names[1:], strict=False)],
        )
        for n in range(length)
    ]
    return [*functions, function(f"F{length}", ["a"], ["b"], [node("Neg", ["a"], ["b"])])]


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ([function("F0", ["a"], ["b"], [call("F0", ["a"], ["b"])])], "calls itself"),
        (chain(40, 2), "expand past the limit"),
        (chain(200, 1), "nest deeper than the limit"),
    ],
    ids=["recursion", "doubling", "depth"],
)
def test_refuses(assay, tmp_path, functions, message):
    model = make_model([call("F0", ["x"], ["y"])], X, functions=functions)
    result = assay("run", *save_case(tmp_path, model, X))
    assert result.returncode == 2
    assert message in result.stderr


def gradient(xs, y):
    outputs = [f"by_{name}" for name in xs]
    return node("Gradient", xs, outputs, domain="ai.onnx.preview.training", xs=xs, y=y)


@pytest.mark.parametrize(("a", "b"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_gradients_match_finite_differences(assay, tmp_path, a, b):
    shapes = {"x": (4, 3) if a else (3, 4), "w": (5, 4) if b else (4, 5), "c": (5,), "v": (2, 5, 2)}
    inputs = {k: bell(*s, seed=i, dtype=np.float64) for i, (k, s) in enumerate(shapes.items())}
    nodes = [
        node("Gemm", ["x", "w", "c"], ["sums"], transA=a, transB=b),
        node("Tanh", ["sums"], ["bent"]),
        node("Exp", ["c"], ["scale"]),
        node("Div", ["bent", "scale"], ["hidden"]),
        node("MatMul", ["hidden", "v"], ["out"]),
        node("Sigmoid", ["out"], ["gate"]),
        node("Sub", ["gate", "out"], ["gap"]),
        node("Mul", ["gap", "gap"], ["square"]),
        node("ReduceMean", ["square"], ["loss"]),
        gradient(list(inputs), "loss"),
    ]

    def loss(x, w, c, v):
        out = np.tanh((x.T if a else x) @ (w.T if b else w) + c) / np.exp(c) @ v
        return np.mean((1 / (1 + np.exp(-out)) - out) ** 2)

    got = run_reference(assay, tmp_path, make_model(nodes, inputs), inputs)
    for name, value in inputs.items():
        nudges = 1e-6 * np.eye(value.size).reshape(-1, *value.shape)
        rises = [
            loss(**inputs | {name: value + d}) - loss(**inputs | {name: value - d}) for d in nudges
        ]
        np.testing.assert_allclose(
            got[f"by_{name}"], np.reshape(rises, value.shape) / 2e-6, atol=1e-6
        )


def test_an_operator_without_a_gradient_is_named(assay, tmp_path):
    model = make_model([node("Softmax", ["x"], ["y"]), gradient(["x"], "y")], X)
    result = assay("run", *save_case(tmp_path, model, X))
    assert result.returncode == 2
    assert "(Softmax, opset 21) has no gradient rule" in result.stderr
