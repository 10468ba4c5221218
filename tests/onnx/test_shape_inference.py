"""Inferred shapes are never wrong, and say at least as much as onnx's own inference."""

import onnx
import pytest
from onnx_cases import all_cases, case_id, read_outputs

CASES = [case for case in all_cases(["node"]) if "image_decoder" not in case.name]


def without_declarations(model):
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.ClearField("type")
    return model


def onnx_shapes(model):
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    return {
        info.name: [d.dim_value if d.HasField("dim_value") else None for d in tensor.shape.dim]
        for info in [*graph.value_info, *graph.output]
        if (tensor := info.type.tensor_type).HasField("shape")
    }


def known(shape):
    return sum(size is not None for size in shape or [])


def inferred_shapes(assay, case, folder):
    model = without_declarations(onnx.load(case / "model.onnx"))
    onnx.save(model, folder / "model.onnx")
    tensors = assay.report("inspect", folder / "model.onnx")["tensors"]
    return {t["name"]: t["shape"] for t in tensors if not t.get("sequence")}, onnx_shapes(model)


@pytest.mark.parametrize("case", CASES, ids=case_id)
def test_shapes_are_right_and_as_full_as_onnxs(assay, case, tmp_path):
    ours, theirs = inferred_shapes(assay, case, tmp_path)
    model = onnx.load(case / "model.onnx")
    real = read_outputs(model, case / "test_data_set_0")
    for output, value in zip(model.graph.output, real, strict=True):
        if (shape := ours.get(output.name)) is not None and hasattr(value, "shape"):
            assert len(shape) == value.ndim, output.name
            assert all(a in (None, b) for a, b in zip(shape, value.shape, strict=True)), output.name
    behind = {
        name: (ours[name], shape)
        for name, shape in theirs.items()
        if known(ours[name]) < known(shape)
    }
    # There onnx repeats what the loop's body declares, and we rely on no declaration.
    assert not behind or case.name == "test_loop11"
