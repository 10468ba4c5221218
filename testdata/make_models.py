"""Writes the sample models in this folder, the same bytes every time.

classifier.onnx is a small convolutional network with seeded weights. The other two are what a
pass that folds batch normalizations into convolutions makes of it: classifier_folded_correctly.onnx
is right, and classifier_folded.onnx leaves out epsilon in the depthwise layer.
padded_pool.onnx is a pattern that onnxoptimizer gets wrong.

golden_v1.h5 is not made here, and must never be made again: it stands for the files that users
keep. It is of y = tanh(x · [[1, 2], [3, 4], [5, 6]] / 7 + [0.25, -0.25]), in two cases.
The same holds for baseline_v1.json, of `assay suite`.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

EPSILON = 1e-5
CLASSES = 10


class Classifier:
    """Builds the network. With `fold`, each batch normalization goes into its convolution."""

    def __init__(self, fold: bool = False, forget_epsilon_in: str | None = None) -> None:
        self._fold = fold
        self._forget_epsilon_in = forget_epsilon_in
        # NumPy promises that RandomState's stream never changes, and not that Generator's won't.
        self._random = np.random.RandomState(0)
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []

    def _node(self, op: str, name: str, inputs: list[str], output: str = "", **attrs: Any) -> str:
        output = output or f"{name}_out"
        self._nodes.append(helper.make_node(op, inputs, [output], name, **attrs))
        return output

    def _uniform(self, low: float, high: float, *shape: int) -> npt.NDArray[np.float32]:
        return self._random.uniform(low, high, shape).astype(np.float32)

    def _constants(self, layer: str, **values: npt.NDArray[np.floating[Any]]) -> list[str]:
        names = [f"{layer}/{name}" for name in values]
        for name, value in zip(names, values.values(), strict=True):
            self._weights.append(numpy_helper.from_array(value.astype(np.float32), name))
        return names

    def _block(self, name: str, x: str, channels: int, depth: int, size: int, group: int) -> str:
        """Convolution, batch normalization and ReLU. Each filter reads `depth` channels."""
        limit = np.sqrt(0.3 / (depth * size * size))
        weight = self._uniform(-limit, limit, channels, depth, size, size)
        scale = self._uniform(0.7, 1.3, channels)
        shift = self._uniform(-0.3, 0.3, channels)
        mean = self._uniform(-0.1, 0.1, channels)
        variance = self._uniform(0.02, 0.2, channels)
        window = {"kernel_shape": [size] * 2, "pads": [size // 2] * 4, "group": group}
        conv, norm = f"{name}/conv", f"{name}/norm"
        if self._fold:
            epsilon = 0 if name == self._forget_epsilon_in else EPSILON
            gain = scale / np.sqrt(variance.astype(np.float64) + epsilon)
            folded = self._constants(
                conv, folded_weight=weight * gain[:, None, None, None], bias=shift - mean * gain
            )
            x = self._node("Conv", conv, [x, *folded], f"{norm}_out", **window)
        else:
            x = self._node("Conv", conv, [x, *self._constants(conv, weight=weight)], "", **window)
            learned = self._constants(norm, scale=scale, shift=shift, mean=mean, variance=variance)
            x = self._node("BatchNormalization", norm, [x, *learned], epsilon=EPSILON)
        return self._node("Relu", f"{name}/relu", [x])

    def build(self) -> onnx.ModelProto:
        x = self._block("stem", "image", channels=16, depth=3, size=3, group=1)
        x = self._node("MaxPool", "stem/pool", [x], kernel_shape=[2, 2], strides=[2, 2])
        x = self._block("depthwise", x, channels=16, depth=1, size=3, group=16)
        x = self._block("pointwise", x, channels=32, depth=16, size=1, group=1)
        x = self._node("GlobalAveragePool", "head/pool", [x])
        x = self._node("Flatten", "head/flatten", [x])
        dense = self._constants(
            "head/dense",
            weight=self._uniform(-0.3, 0.3, CLASSES, 32),
            bias=self._uniform(-0.1, 0.1, CLASSES),
        )
        x = self._node("Gemm", "head/dense", [x, *dense], "logits", transB=1)
        x = self._node("Softmax", "head/softmax", [x], "probabilities", axis=1)
        graph = helper.make_graph(
            self._nodes,
            "classifier",
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, 32, 32])],
            [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, ["batch", CLASSES])],
            self._weights,
        )
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def padded_pool() -> onnx.ModelProto:
    """Pads with zeros and then pools, so that no maximum on the border is negative."""
    nodes = [
        helper.make_node("Identity", ["x"], ["copied"], "copy"),
        helper.make_node("Pad", ["copied", "pads"], ["padded"], "pad"),
        helper.make_node("MaxPool", ["padded"], ["y"], "pool", kernel_shape=[2, 2]),
    ]
    graph = helper.make_graph(
        nodes,
        "padded_pool",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 2, 5, 6])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, 2, 6, 7])],
        [numpy_helper.from_array(np.array([0, 0, 1, 1, 0, 0, 1, 1], np.int64), "pads")],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent)
    folder = parser.parse_args().folder
    for name, model in {
        "classifier": Classifier().build(),
        "classifier_folded": Classifier(fold=True, forget_epsilon_in="depthwise").build(),
        "classifier_folded_correctly": Classifier(fold=True).build(),
        "padded_pool": padded_pool(),
    }.items():
        onnx.checker.check_model(model, full_check=True)
        onnx.save(model, folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
