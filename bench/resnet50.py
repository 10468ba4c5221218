"""ResNet-50 as an ONNX model, from weights named as timm names them, and an input for it."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from ort_session import Array, Tensors

_SIZE = 224
_BLOCKS_PER_STAGE = (3, 4, 6, 3)
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)


class _Builder:
    def __init__(self, weights: Tensors) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def node(self, op: str, name: str, inputs: list[str], **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [f"{name}.out"], name, **attributes))
        return f"{name}.out"

    def conv_norm(self, x: str, conv: str, norm: str, stride: int = 1) -> str:
        size = self.weights[f"{conv}.weight"].shape[-1]
        window = {"kernel_shape": [size] * 2, "pads": [size // 2] * 4, "strides": [stride] * 2}
        x = self.node("Conv", conv, [x, f"{conv}.weight"], **window)
        parameters = [f"{norm}.{p}" for p in ("weight", "bias", "running_mean", "running_var")]
        return self.node("BatchNormalization", norm, [x, *parameters], epsilon=1e-5)

    def bottleneck(self, x: str, name: str, stride: int) -> str:
        y = self.conv_norm(x, f"{name}.conv1", f"{name}.bn1")
        y = self.node("Relu", f"{name}.act1", [y])
        y = self.conv_norm(y, f"{name}.conv2", f"{name}.bn2", stride)
        y = self.node("Relu", f"{name}.act2", [y])
        y = self.conv_norm(y, f"{name}.conv3", f"{name}.bn3")
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.node("Relu", f"{name}.act3", [self.node("Add", f"{name}.add", [y, x])])


def build(weights: Tensors) -> onnx.ModelProto:
    """Batch normalizations stay separate nodes, so that a compiler has something to fold."""
    net = _Builder(weights)
    x = net.node("Relu", "act1", [net.conv_norm("image", "conv1", "bn1", stride=2)])
    x = net.node("MaxPool", "maxpool", [x], kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for stage, blocks in enumerate(_BLOCKS_PER_STAGE, start=1):
        for block in range(blocks):
            stride = 2 if stage > 1 and block == 0 else 1
            x = net.bottleneck(x, f"layer{stage}.{block}", stride)
    x = net.node("Flatten", "flatten", [net.node("GlobalAveragePool", "avgpool", [x])])
    net.nodes.append(
        helper.make_node("Gemm", [x, "fc.weight", "fc.bias"], ["logits"], "fc", transB=1)
    )
    used = {name for node in net.nodes for name in node.input} & weights.keys()
    graph = helper.make_graph(
        net.nodes,
        "resnet50",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, _SIZE, _SIZE])],
        [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [1, 1000])],
        [numpy_helper.from_array(weights[name], name) for name in sorted(used)],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def synthetic_photo() -> Array:
    """Overlapping discs of many sizes, shaded and grainy: a photograph's edges and spectrum."""
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[:_SIZE, :_SIZE]
    photo = np.full((_SIZE, _SIZE, 3), 128.0)
    for radius in np.sort(3 * rng.random(600) ** -0.6)[::-1]:
        row, column = rng.uniform(0, _SIZE, 2)
        down, across = (rows - row) / radius, (columns - column) / radius
        inside = down**2 + across**2 < 1
        shading = rng.normal(0, 15) * down[inside] + rng.normal(0, 15) * across[inside]
        photo[inside] = rng.uniform(30, 220) + rng.normal(0, 20, 3) + shading[:, None]
    photo += rng.normal(0, 3, photo.shape)
    return photo.clip(0, 255).astype(np.uint8)


def as_inputs(photo: Array) -> Tensors:
    """The model's input for a 224 x 224 photo of RGB bytes."""
    pixels = (photo / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
    return {"image": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)}
