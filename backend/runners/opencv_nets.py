"""What OpenCV calls the tensors of each format, and how it lays them out."""

from __future__ import annotations

from typing import Any

import numpy as np
from assay_arrays import Array, from_array, to_array
from assay_flatbuffer import read_outputs
from assay_protocol import RefusalError, Tensor, Value
from opencv_caffe import as_caffe_detections, read_writers
from opencv_onnx import with_shaped_outputs


class Net:
    def __init__(self, cv: Any, net: Any, is_classic: bool) -> None:
        self.cv = cv
        self.net = net
        self.is_classic = is_classic  # OpenCV 4, which names layers and not tensors
        self.layers = set(net.getLayerNames())
        self.ends = list(net.getUnconnectedOutLayersNames())

    def source_of(self, tensor: str) -> str | None:
        """What to ask for, if OpenCV has this tensor."""
        return tensor if tensor in (self.layers if self.is_classic else self.ends) else None

    def to_opencv(self, array: Array) -> Array:
        return array

    def from_opencv(self, tensor: str, array: Array) -> Array:
        return array

    def set_input(self, name: str, value: Value) -> None:
        if not isinstance(value, Tensor):
            raise RefusalError("OpenCV takes only tensors")
        array = self.to_opencv(to_array(value))
        if self.is_classic and array.dtype not in (np.int8, np.uint8):
            array = array.astype(np.float32, copy=False)
        # Given a plain array of three axes, OpenCV would take the last for an image's channels.
        array = np.require(array, requirements="C")
        self.net.setInput(self.cv.Mat(array, wrap_channels=False), name)

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        for name, value in inputs.items():
            self.set_input(name, value)
        sources = {name: source for name in outputs if (source := self.source_of(name))}
        # What is asked for decides what is fused, so all the program's outputs always are.
        asked = list(dict.fromkeys([*sources.values(), *self.ends]))
        arrays = dict(zip(asked, self.net.forward(asked)))
        return {
            name: from_array(self.from_opencv(name, np.asarray(arrays[source])))
            for name, source in sources.items()
            if arrays[source] is not None
        }


class LiteNet(Net):
    """OpenCV turns TFLite's images channels first."""

    def __init__(self, cv: Any, path: str, is_classic: bool) -> None:
        super().__init__(cv, cv.dnn.readNetFromTFLite(path), is_classic)
        self.shapes = dict(read_outputs(path))

    def source_of(self, tensor: str) -> str | None:
        if self.is_classic and tensor + "/activ" in self.layers:
            return tensor + "/activ"
        return super().source_of(tensor)

    def to_opencv(self, array: Array) -> Array:
        return array.transpose(0, 3, 1, 2) if array.ndim == 4 else array

    def from_opencv(self, tensor: str, array: Array) -> Array:
        if array.ndim != 4:
            return array
        turned = array.transpose(0, 2, 3, 1)
        declared = self.shapes[tensor][1:]
        if (array.shape[1:] == declared) != (turned.shape[1:] == declared):
            return array if array.shape[1:] == declared else turned
        is_reshaped = self.net.getLayer(self.source_of(tensor)).type.startswith("Reshape")
        return array if is_reshaped else turned


class CaffeNet(Net):
    """A blob is an output of the last layer that writes it."""

    def __init__(self, cv: Any, path: str) -> None:
        weights = path.removesuffix(".prototxt") + ".caffemodel"
        super().__init__(cv, cv.dnn.readNetFromCaffe(path, weights), True)
        with open(path, "rb") as file:
            self.writers = read_writers(file.read(), self.layers)

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        for name, value in inputs.items():
            self.set_input(name, value)
        writers = {name: self.writers[name] for name in outputs if name in self.writers}
        asked = list(dict.fromkeys([*(writer.layer for writer in writers.values()), *self.ends]))
        results = dict(zip(asked, self.net.forwardAndRetrieve(asked)))
        values = {name: inputs[name] for name in outputs if name in inputs}
        for name, writer in writers.items():
            array = np.asarray(results[writer.layer][writer.position])
            if writer.type == "DetectionOutput":
                first = next(value for value in inputs.values() if isinstance(value, Tensor))
                array = as_caffe_detections(array, len(to_array(first)))
            values[name] = from_array(array)
        return values


def read_net(cv: Any, path: str, is_classic: bool) -> Net:
    if path.endswith(".prototxt"):
        return CaffeNet(cv, path)
    if path.endswith(".tflite"):
        return LiteNet(cv, path, is_classic)
    if not is_classic:
        return Net(cv, cv.dnn.readNetFromONNX(path), is_classic)
    with open(path, "rb") as file:
        model = np.frombuffer(with_shaped_outputs(file.read()), np.uint8)
    return Net(cv, cv.dnn.readNetFromONNX(model), is_classic)
