"""The conformance cases that ship in the onnx package, and how their values are compared."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
GROUPS = ["node", "simple", "pytorch-converted", "pytorch-operator"]


def all_cases(groups=GROUPS):
    return [case for group in groups for case in sorted((DATA / group).iterdir()) if case.is_dir()]


def case_id(case):
    return f"{case.parent.name}/{case.name}"


def read_value(path, declared):
    """A tensor as an array, a sequence as a list, and an empty optional as None."""
    kind = declared.WhichOneof("value")
    message, convert = {
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }.get(kind, (onnx.TensorProto, numpy_helper.to_array))
    return convert(message.FromString(path.read_bytes()))


def read_outputs(model, folder):
    outputs = model.graph.output
    return [read_value(folder / f"output_{i}.pb", info.type) for i, info in enumerate(outputs)]


def assert_matches(got, expected, rtol=1e-3, atol=1e-7):
    """The suite's own tolerance for floats; anything else is exact."""
    if expected is None or isinstance(expected, list):
        assert type(got) is type(expected)
        for got_item, expected_item in zip(got or [], expected or [], strict=True):
            assert_matches(got_item, expected_item, rtol, atol)
        return
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if "float" not in expected.dtype.name:
        np.testing.assert_array_equal(got, expected)
        return
    if expected.dtype.name == "bfloat16":
        rtol = 2**-6
    np.testing.assert_allclose(got.astype(np.float64), expected.astype(np.float64), rtol, atol)
