"""The backend `openvino`: its options, and the device and precision that it really uses."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from typing import Any

from assay_protocol import (
    RefusalError,
    UsageError,
    Value,
    check_choice,
    import_runtime,
    parse_threads,
)

OPTIONS = {
    "device": "CPU (default), GPU, NPU or any other that OpenVINO lists",
    "threads": "1 to 1024, or 0 (default) for every core",
    "PROPERTY": "any property of the device, in capitals: PERFORMANCE_HINT=THROUGHPUT",
}
PRECISION = "INFERENCE_PRECISION_HINT"
TYPES = {"fp32": "f32", "fp16": "f16", "bf16": "bf16"}
GROUP_SIZE = "DYNAMIC_QUANTIZATION_GROUP_SIZE"


def import_openvino() -> Any:
    # The package imports its model converter, which is slow to start and sends telemetry.
    for module in ("openvino_telemetry", "openvino.tools.ovc", "openvino.tools.mo"):
        sys.modules[module] = None  # type: ignore[assignment]
    return import_runtime("openvino", "--no-deps openvino numpy packaging")


def precision_of(element_type: Any) -> str:
    """In accuracy mode it names no type, and computes each tensor as declared."""
    name = element_type.get_type_name()
    return next((ours for ours, theirs in TYPES.items() if theirs == name), "fp32")


def read_graphdef(path: str) -> Any:
    """The file names no outputs, and inner names are lost once it is converted."""
    frontend = import_module("openvino.frontend").FrontEndManager().load_by_framework("tf")
    graph = frontend.load(path)
    with open(path[: -len(".pb")] + ".outputs", encoding="utf-8") as file:
        names = file.read().splitlines()
    places = [
        graph.get_place_by_tensor_name(name if ":" in name else name + ":0") for name in names
    ]
    graph.override_all_outputs([place for place in places if place is not None])
    return frontend.convert(graph)


class Runner:
    def __init__(self, options: dict[str, str], precision: str) -> None:
        for key in options:
            if not key.isupper():
                check_choice("openvino option", key, OPTIONS)
        self.device = options.get("device", "CPU").upper()
        threads = parse_threads(options.get("threads", "0"))
        if precision and precision not in TYPES:
            raise RefusalError(f"openvino cannot compute in {precision}")
        self.demanded = precision

        self.ov = import_openvino()
        self.core = self.ov.Core()
        try:
            self.properties = self.core.get_property(self.device, "SUPPORTED_PROPERTIES")
        except RuntimeError as error:
            devices = ", ".join(self.core.available_devices)
            raise RefusalError(f"it has no device {self.device} here, only {devices}") from error
        settings = {
            "INFERENCE_NUM_THREADS": str(threads),
            "ENABLE_CPU_PINNING": "NO",  # the host computes on the same cores meanwhile
            GROUP_SIZE: "0",  # 8-bit activations are no precision that a verdict can be given at
        }
        self.config = {key: value for key, value in settings.items() if key in self.properties}
        if precision:
            self.config[PRECISION] = TYPES[precision]
        self.config.update({key: value for key, value in options.items() if key.isupper()})
        self.check_config()
        self.unload()

    def check_config(self) -> None:
        settable = [key for key, access in self.properties.items() if access == "RW"]
        for key, value in self.config.items():
            check_choice(f"property of {self.device}", key, settable)
            try:
                self.core.set_property(self.device, {key: value})
            except RuntimeError as error:
                raise UsageError(f"openvino does not take {key}={value}") from error

    def checked_precision(self, element_type: Any) -> str:
        """A device that lacks a precision takes another without a word."""
        used = precision_of(element_type)
        if self.demanded not in ("", used):
            raise RefusalError(
                f"this {self.device} computes in {used} when asked for {self.demanded}"
            )
        return used

    def describe(self) -> dict[str, Any]:
        reply = {
            "name": "openvino",
            "version": self.ov.__version__.split("-")[0],
            "formats": ["onnx", "tflite", "graphdef"],
            "options": OPTIONS,
            "device": self.device.lower(),
        }
        if PRECISION in self.properties:
            reply["precision"] = self.checked_precision(
                self.core.get_property(self.device, PRECISION)
            )
        return reply

    def compile(self, model: Any) -> Any:
        return self.core.compile_model(model, self.device, self.config)

    def load(self, path: str) -> dict[str, Any]:
        # Not at the top: a Python without OpenVINO or NumPy should hear how to install them.
        from openvino_session import Session

        try:
            model = read_graphdef(path) if path.endswith(".pb") else self.core.read_model(path)
            compiled = self.compile(model)
        except Exception as error:
            scratch = os.path.join(os.path.dirname(path), "")
            raise RefusalError(str(error).replace(scratch, "")) from error
        devices = compiled.get_property("EXECUTION_DEVICES")
        device = devices if isinstance(devices, str) else "+".join(devices)
        precision = self.checked_precision(compiled.get_property(PRECISION))
        self.session: Any = Session(self.ov, model, compiled)
        return {"device": device.lower(), "precision": precision}

    def unload(self) -> None:
        self.session = None

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        values: dict[str, Value] = self.session.run(inputs, outputs)
        return values

    def reset(self) -> None:
        self.session.reset()
