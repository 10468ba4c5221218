"""onnxruntime called directly, so that the benchmarks have results that owe nothing to assay."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# onnxruntime reads this as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy.typing as npt
import onnx
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

Array = npt.NDArray[Any]
Tensors = dict[str, Array]

LEVELS = {
    "disable": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "layout": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_LAYOUT,
    "all": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
REFUSALS = (
    ort_errors.Fail,
    ort_errors.InvalidArgument,
    ort_errors.InvalidGraph,
    ort_errors.NotImplemented,
    ort_errors.RuntimeException,
)
_FATAL_ONLY = 4


def open_session(model: bytes | Path, level: str, save_to: Path | None = None) -> Any:
    """A quiet session on one CPU thread. `save_to` receives the optimized model."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = LEVELS[level]
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    if save_to:
        options.optimized_model_filepath = str(save_to)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run_model(
    model: onnx.ModelProto, inputs: Tensors, level: str = "disable", expose: Iterable[str] = ()
) -> Tensors:
    """The model's outputs, and the inner tensors named in `expose`."""
    outputs = [output.name for output in model.graph.output]
    taps = [name for name in expose if name not in outputs]
    # Concatenated protobuf messages merge, which adds outputs without copying the model.
    extra = onnx.ModelProto()
    extra.graph.output.extend(onnx.ValueInfoProto(name=name) for name in taps)
    session = open_session(model.SerializeToString() + extra.SerializeToString(), level)
    return dict(zip(outputs + taps, session.run(outputs + taps, inputs), strict=True))
