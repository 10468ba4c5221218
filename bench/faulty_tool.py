"""A tool with a planted fault: faulty_tool.py IN OUT WEIGHT scales WEIGHT by 1.01."""

import sys

import onnx
from onnx import numpy_helper


def main(source: str, target: str, weight: str) -> None:
    model = onnx.load(source)
    for tensor in model.graph.initializer:
        if tensor.name == weight:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * 1.01, weight))
    onnx.save(model, target)


if __name__ == "__main__":
    main(*sys.argv[1:])
