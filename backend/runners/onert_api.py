"""onert's C API. Its Python API overwrites tapped tensors and cannot take quantized ones."""

from __future__ import annotations

import ctypes
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from assay_arrays import NUMPY_TYPES, Array, from_array, mark_unwritten, to_array
from assay_protocol import RefusalError, Tensor

# By onert's number. It has uint8 twice: quantized and not.
ELEMENT_TYPES = ("f32", "i32", "u8", "bool", "u8", "i64", "i8", "i16")
MOST_AXES = 6
OUTPUT_TOO_SMALL = 5
# Outputs whose size is found during the run start with this many elements, and grow to the limit.
FIRST_SPARE_ELEMENTS = 1 << 14
MOST_SPARE_ELEMENTS = 1 << 29


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_int32),
        ("dims", ctypes.c_int32 * MOST_AXES),
        # Some releases write every size of a tensor that has more axes than the API allows.
        ("overflow", ctypes.c_int32 * 64),
    )

    def shape(self) -> list[int]:
        if self.rank > MOST_AXES:
            raise RefusalError(f"onert's API has at most {MOST_AXES} axes, not {self.rank}")
        return list(self.dims[: self.rank])


class Session:
    """One model or package. It is compiled for the shapes of its first inputs."""

    def __init__(self, library: Any, path: str, backends: Sequence[str]) -> None:
        self.library = library
        self.path = path
        self.backends = backends
        self.spare = FIRST_SPARE_ELEMENTS
        self.handle = ctypes.c_void_p()
        self.open()

    def call(self, name: str, *arguments: Any, allowed: int = 0) -> int:
        """onert prints the cause of a failure, and the host shows what was printed."""
        status: int = getattr(self.library, f"nnfw_{name}")(self.handle, *arguments)
        if status not in (0, allowed):
            raise RefusalError(f"nnfw_{name} gave status {status}")
        return status

    def open(self) -> None:
        self.close()
        self.is_prepared = self.has_run = False
        if self.library.nnfw_create_session(ctypes.byref(self.handle)) != 0:
            raise RefusalError("nnfw_create_session failed")
        self.call("load_model_from_file", os.fsencode(self.path))
        self.call("set_available_backends", ";".join(self.backends).encode())

    def close(self) -> None:
        if self.handle:
            self.call("close_session")
            self.handle = ctypes.c_void_p()

    def count(self, side: str) -> int:
        count = ctypes.c_uint32()
        self.call(f"{side}_size", ctypes.byref(count))
        return count.value

    def infos(self, side: str) -> list[TensorInfo]:
        infos = [TensorInfo() for _ in range(self.count(side))]
        for position, info in enumerate(infos):
            self.call(f"{side}_tensorinfo", position, ctypes.byref(info))
        return infos

    def bind(self, side: str, position: int, info: TensorInfo, array: Array) -> None:
        address, size = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
        self.call(f"set_{side}", position, info.dtype, address, size)

    def prepare(self) -> None:
        self.call("prepare")
        self.is_prepared = True
        # onert passes over a backend that it cannot load.
        with open("/proc/self/maps") as maps:
            mapped = maps.read()
        for backend in self.backends:
            if f"/libbackend_{backend}.so" not in mapped:
                raise RefusalError(f"this build of onert has no backend '{backend}'")

    def set_inputs(self, inputs: Sequence[Tensor]) -> None:
        infos = self.infos("input")
        if len(inputs) != len(infos):
            raise RefusalError(f"the model has {len(infos)} inputs, not {len(inputs)}")
        for position, (tensor, info) in enumerate(zip(inputs, infos)):
            if tensor.type != ELEMENT_TYPES[info.dtype] or len(tensor.shape) > MOST_AXES:
                raise RefusalError(f"input {position} cannot be {tensor.type}{list(tensor.shape)}")
            if info.shape() != list(tensor.shape):
                resized = TensorInfo(info.dtype, len(tensor.shape), tuple(tensor.shape))
                self.call("set_input_tensorinfo", position, ctypes.byref(resized))
        if not self.is_prepared:
            self.prepare()
        for position, (tensor, info) in enumerate(zip(inputs, infos)):
            self.bind("input", position, info, to_array(tensor))

    def set_outputs(self) -> list[Array]:
        buffers = []
        for position, info in enumerate(self.infos("output")):
            size = math.prod(max(size, 0) for size in info.shape()) + self.spare
            buffers.append(np.empty(size, NUMPY_TYPES[ELEMENT_TYPES[info.dtype]]))
            mark_unwritten(buffers[-1])
            self.bind("output", position, info, buffers[-1])
        return buffers

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        while True:
            self.set_inputs(inputs)
            buffers = self.set_outputs()
            may_grow = self.spare < MOST_SPARE_ELEMENTS
            if self.call("run", allowed=OUTPUT_TOO_SMALL if may_grow else 0) == 0:
                break
            self.spare *= 8
            if not self.has_run:
                self.open()  # forgets the state that half a run has left
        self.has_run = True
        shapes = [info.shape() for info in self.infos("output")]
        return [
            from_array(buffer[: math.prod(shape)].reshape(shape))
            for buffer, shape in zip(buffers, shapes)
        ]
