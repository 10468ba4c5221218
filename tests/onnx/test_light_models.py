"""The onnx package's light models: whole networks whose weights are constants."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_cases import DATA, assert_matches
from onnx_models import run_reference


@pytest.mark.parametrize("path", sorted((DATA / "light").glob("*.onnx")), ids=lambda p: p.stem)
def test_gives_the_shipped_values(assay, path, tmp_path):
    model = onnx.load(path)
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = {}
    for info in model.graph.input:
        if info.name not in constants:
            # The suite feeds 0, 1/n, 2/n, ...
            shape = [size.dim_value or 1 for size in info.type.tensor_type.shape.dim]
            count = np.prod(shape)
            inputs[info.name] = (np.arange(count).reshape(shape) / count).astype(np.float32)
    got = run_reference(assay, tmp_path, model, inputs)
    expected = numpy_helper.to_array(onnx.load_tensor(path.with_name(f"{path.stem}_output_0.pb")))
    assert_matches(got[model.graph.output[0].name], expected)
