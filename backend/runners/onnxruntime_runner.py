"""The backend `onnxruntime`: options, sessions and the device that really ran."""

from __future__ import annotations

import os
from typing import Any

from assay_protocol import (
    Compilation,
    RefusalError,
    Value,
    check_choice,
    import_runtime,
    parse_threads,
)
from onnxruntime_passes import Optimizers

OPTIONS = {
    "level": "disable, basic, extended, layout or all (default)",
    "threads": "1 to 1024, or 0 (default) for every core",
    "provider": "cpu (default), cuda or any other",
}
LEVELS = {
    "disable": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "layout": "ORT_ENABLE_LAYOUT",
    "all": "ORT_ENABLE_ALL",
}
# These multiply float32 in TF32 unless told not to.
TF32_DEVICES = ("cuda", "tensorrt")
FATAL_ONLY = 4


def device_of(provider: str) -> str:
    name = provider.lower()
    return name[: -len("executionprovider")] if name.endswith("executionprovider") else name


class Runner:
    def __init__(self, options: dict[str, str], precision: str) -> None:
        for key in options:
            check_choice("onnxruntime option", key, OPTIONS)
        level = options.get("level", "all")
        self.level = "disable" if level in ("none", "off", "0") else level
        check_choice("onnxruntime level", self.level, LEVELS)
        self.threads = parse_threads(options.get("threads", "0"))
        self.device = device_of(options.get("provider", "cpu"))

        precisions = ("tf32", "fp32") if self.device in TF32_DEVICES else ("fp32",)
        self.precision = precision or precisions[0]
        if self.precision not in precisions:
            raise RefusalError(
                f"onnxruntime on {self.device} cannot compute in {precision}, "
                f"only in {' or '.join(precisions)}"
            )
        if self.precision == "fp32":
            os.environ["NVIDIA_TF32_OVERRIDE"] = "0"

        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        self.ort = import_runtime("onnxruntime", "onnxruntime")
        self.ort.disable_telemetry_events()
        providers = {device_of(name): name for name in self.ort.get_available_providers()}
        if self.device not in providers:
            raise RefusalError(
                f"onnxruntime {self.ort.__version__} has no provider '{self.device}' here; "
                f"it has {', '.join(providers)}"
            )
        self.provider = providers[self.device]
        self.session: Any = None
        self.optimizers = Optimizers(self.session_options, self.open_session, self.device == "cpu")

    def describe(self) -> dict[str, Any]:
        return {
            "name": "onnxruntime",
            "version": self.ort.__version__,
            "formats": ["onnx"],
            "options": OPTIONS,
            "device": self.device,
            "precision": self.precision,
        }

    def session_options(self) -> Any:
        options = self.ort.SessionOptions()
        levels = self.ort.GraphOptimizationLevel
        # Before `layout` was a level of its own, it was all that `all` added to `extended`.
        options.graph_optimization_level = getattr(
            levels, LEVELS[self.level], levels.ORT_ENABLE_ALL
        )
        options.intra_op_num_threads = self.threads
        # An arena would keep every tapped tensor's memory after it has been sent.
        options.enable_cpu_mem_arena = False
        # Errors arrive as exceptions, which the log only repeats.
        options.log_severity_level = FATAL_ONLY
        # The host computes on the same cores meanwhile.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.inter_op.allow_spinning", "0")
        options.add_session_config_entry("session.load_model_format", "ONNX")
        if self.device != "cpu":
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        return options

    def devices_used(self, session: Any) -> set[str]:
        if self.device != "cpu" and hasattr(session, "get_provider_graph_assignment_info"):
            return {
                device_of(part.ep_name) for part in session.get_provider_graph_assignment_info()
            }
        # Older releases say only which providers started.
        return {device_of(session.get_providers()[0])}

    def open_session(self, model: str | bytes, options: Any, **more: Any) -> Any:
        return self.ort.InferenceSession(
            model, options, providers=[self.provider], enable_fallback=0, **more
        )

    def list_passes(self) -> list[dict[str, Any]]:
        passes: list[dict[str, Any]] = self.optimizers.listed()
        return passes

    def compile_and_load(self, path: str, compilation: Compilation) -> dict[str, Any]:
        try:
            if compilation.is_traced:
                session = self.optimizers.traced_session(path, compilation)
            else:
                session = self.open_session(path, self.session_options())
        except Exception as error:
            scratch = os.path.join(os.path.dirname(path), "")
            raise RefusalError(str(error).replace(scratch, "")) from error
        session.disable_fallback()
        others = self.devices_used(session)
        if self.device not in others:
            raise RefusalError(f"it fell back from {self.device} to {'+'.join(others) or 'cpu'}")
        self.session = session
        device = "+".join([self.device, *sorted(others - {self.device})])
        return {"device": device, "precision": self.precision}

    def unload(self) -> None:
        self.session = None

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        # Not at the top: a Python without onnxruntime or NumPy should hear how to install them.
        from onnxruntime_values import run_session

        return run_session(self.session, inputs, outputs)

    def reset(self) -> None:
        """ONNX models keep no state between runs."""
