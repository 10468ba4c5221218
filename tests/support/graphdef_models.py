"""Small GraphDefs as text, made without TensorFlow, and the real ones beside the checkout."""

import numpy as np
import pytest
from conftest import SHARED

TYPES = {
    "float16": "DT_HALF",
    "float32": "DT_FLOAT",
    "float64": "DT_DOUBLE",
    "int8": "DT_INT8",
    "uint8": "DT_UINT8",
    "int32": "DT_INT32",
    "int64": "DT_INT64",
    "bool": "DT_BOOL",
}


class Raw(str):
    """The text of an attribute's value."""


F32, I32, BOOL = Raw("type: DT_FLOAT"), Raw("type: DT_INT32"), Raw("type: DT_BOOL")


def sizes(dims):
    return " ".join(f"dim {{ size: {size} }}" for size in dims)


def shape(*dims):
    return Raw(f"shape {{ {sizes(dims)} }}")


def func(name):
    return Raw(f'func {{ name: "{name}" }}')


def value_text(value):
    if isinstance(value, Raw):
        return value
    if isinstance(value, np.ndarray):
        content = "".join(f"\\{byte:03o}" for byte in value.tobytes())
        return (
            f"tensor {{ dtype: {TYPES[value.dtype.name]} tensor_shape {{ {sizes(value.shape)} }} "
            f'tensor_content: "{content}" }}'
        )
    if isinstance(value, list):
        return f"list {{ {' '.join(map(value_text, value))} }}"
    if isinstance(value, bool):
        return f"b: {str(value).lower()}"
    return {int: "i: {}", float: "f: {}", str: 's: "{}"'}[type(value)].format(value)


def node(name, op, /, *inputs, **attributes):
    fields = [f'name: "{name}"', f'op: "{op}"', *(f'input: "{one}"' for one in inputs)]
    fields += [f'attr {{ key: "{k}" value {{ {value_text(v)} }} }}' for k, v in attributes.items()]
    return f"node {{ {' '.join(fields)} }}\n"


def const(name, value, dtype=np.float32, after=()):
    array = np.array(value, dtype)
    kind = Raw(f"type: {TYPES[array.dtype.name]}")
    return node(name, "Const", *(f"^{one}" for one in after), dtype=kind, value=array)


def placeholder(name, *dims, dtype=F32):
    return node(name, "Placeholder", dtype=dtype, shape=shape(*dims))


def function(name, arguments, results, *nodes):
    """`arguments` gives the type of each name, and `results` that of each tensor."""
    takes = " ".join(f'input_arg {{ name: "{k}" {v} }}' for k, v in arguments.items())
    gives = " ".join(f'output_arg {{ name: "r{i}" {v} }}' for i, v in enumerate(results.values()))
    body = "".join("node_def" + one.removeprefix("node") for one in nodes)
    returns = " ".join(f'ret {{ key: "r{i}" value: "{k}" }}' for i, k in enumerate(results))
    signature = f'signature {{ name: "{name}" {takes} {gives} }}'
    return f"library {{ function {{ {signature}\n{body}{returns} }} }}\n"


def write_graph(folder, *parts, name="model.pbtxt"):
    (folder / name).write_text("".join(parts) + "versions { producer: 1000 }\n")
    return folder / name


def run(assay, folder, model, inputs, *arguments):
    if inputs:
        np.savez(folder / "in.npz", **inputs)
        arguments = ("--inputs", folder / "in.npz", *arguments)
    done = assay("run", model, *arguments, "-o", folder / "out.npz")
    assert done.returncode == 0, done.stderr
    return dict(np.load(folder / "out.npz"))


def assert_close(got, expected, rtol=1e-6, atol=1e-7):
    assert set(got) == set(expected)
    for name, value in expected.items():
        value = np.asarray(value)
        assert (got[name].dtype, got[name].shape) == (value.dtype, value.shape), name
        if value.dtype.kind != "f":
            np.testing.assert_array_equal(got[name], value, name)
        else:
            np.testing.assert_allclose(got[name], value, rtol, atol, err_msg=name)


def corpus_cases(suite=True):
    """The model, its inputs and its expected outputs."""
    cases = []
    for inputs in sorted(SHARED.glob("corpus/graphdef/*/inputs*.npz")):
        folder = inputs.parent
        model, expected = next(folder.glob("model.*")), folder / "expected.npz"
        cases.append(pytest.param(model, inputs, expected, id=f"{folder.name}/{inputs.stem}"))
    for model in sorted(SHARED.glob("corpus/suites/dl4j_graphdef/*.pb*")) if suite else ():
        values = (model.with_suffix(f".{kind}.npz") for kind in ("inputs", "expected"))
        cases.append(pytest.param(model, *values, id=model.stem))
    return cases
