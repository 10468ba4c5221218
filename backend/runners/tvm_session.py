"""A compiled Relax program, loaded on a device. Values come and go by position."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from assay_arrays import from_array, to_array
from assay_protocol import Container, RefusalError, Tensor, Value
from tvm.runtime.vm import VirtualMachine


def device_for(target: Any) -> tuple[Any, str]:
    """The device on this machine that runs `target`, and its name."""
    kind = target.kind.name
    triple = str(target.attrs.get("mtriple", "")) if kind == "llvm" else ""
    if triple and triple.split("-")[0] != platform.machine():
        raise RefusalError(
            f"code for {triple} does not run on this {platform.machine()} machine; "
            "reach its target with --via"
        )
    device = tvm.device(target.get_target_device_type())
    if not device.exist:
        raise RefusalError(f"this TVM finds no {kind} device here")
    return device, "cpu" if "cpu" in target.keys else kind


def from_result(result: Any, declared: Any) -> Value | None:
    """Nothing for a bare number of unknown type, which is what arithmetic on sizes gives."""
    if isinstance(result, tvm_ffi.Shape):
        return from_array(np.array(result, np.int64))
    if isinstance(result, (int, float)):
        return None if declared is None else from_array(np.array(result, declared))
    if hasattr(result, "numpy"):
        return from_array(result.numpy())
    items = [from_array(item.numpy()) for item in result]
    return Container(items[0].type, "list", items) if items else None


class Session:
    def __init__(self, executable: Any, device: Any, outputs: Sequence[tuple[str, Any]]) -> None:
        self.device = device
        self.outputs = outputs
        self.machine = VirtualMachine(executable, device)

    def to_argument(self, value: Value) -> Any:
        if not isinstance(value, Tensor) or value.type == "string":
            raise RefusalError("Relax takes no string, sequence or optional as an input")
        return tvm.runtime.tensor(to_array(value), self.device)

    def run(self, inputs: list[Value]) -> dict[str, Value]:
        returned = self.machine["main"](*map(self.to_argument, inputs))
        results = [returned] if len(self.outputs) == 1 else returned
        values = {
            name: from_result(result, declared)
            for (name, declared), result in zip(self.outputs, results)
        }
        return {name: value for name, value in values.items() if value is not None}
