"""A runner that doubles the weights "w": always, or only if "q" is tapped. It may refuse taps."""

import sys

from onnx import numpy_helper
from rewriting_runner import serve


def upset(model):
    if "untappable" in sys.argv and len(model.graph.output) > 1:
        raise ValueError("too many outputs")
    if sys.argv[1] == "always" or any(output.name == "q" for output in model.graph.output):
        (weights,) = (each for each in model.graph.initializer if each.name == "w")
        weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights) * 2, "w"))
    return model


if __name__ == "__main__":
    serve(upset)
