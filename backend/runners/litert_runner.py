"""The backend `litert`: LiteRT's interpreter, with one of its three sets of kernels."""

from __future__ import annotations

import os
from typing import Any

from assay_protocol import Value, check_choice, import_runtime, parse_threads, require_fp32

OPTIONS = {
    "kernels": "xnnpack (default), builtin or reference",
    "threads": "1 (default) to 1024, or 0 for every core",
}
RESOLVERS = {
    "xnnpack": "AUTO",
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "reference": "BUILTIN_REF",
}


class Runner:
    def __init__(self, options: dict[str, str], precision: str) -> None:
        for key in options:
            check_choice("litert option", key, OPTIONS)
        self.kernels = options.get("kernels", "xnnpack")
        check_choice("set of litert kernels", self.kernels, RESOLVERS)
        self.threads = parse_threads(options.get("threads", "1")) or os.cpu_count()
        require_fp32("litert", precision)
        self.version = import_runtime("ai_edge_litert", "ai-edge-litert").__version__
        self.litert = import_runtime("ai_edge_litert.interpreter", "ai-edge-litert")
        self.unload()

    def describe(self) -> dict[str, Any]:
        return {
            "name": "litert",
            "version": self.version,
            "formats": ["tflite"],
            "options": OPTIONS,
            "device": f"cpu/{self.kernels}",
            "precision": "fp32",
        }

    def start(self) -> None:
        # Not at the top: a Python without LiteRT or NumPy should hear how to install them.
        from litert_session import Session

        interpreter = self.litert.Interpreter(
            model_content=self.model,
            num_threads=self.threads,
            experimental_op_resolver_type=self.litert.OpResolverType[RESOLVERS[self.kernels]],
        )
        self.session: Any = Session(interpreter)

    def load(self, path: str) -> dict[str, Any]:
        with open(path, "rb") as file:
            self.model: bytes = file.read()
        self.start()
        return {"device": f"cpu/{self.kernels}", "precision": "fp32"}

    def unload(self) -> None:
        self.session = None
        self.model = b""

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        values: dict[str, Value] = self.session.run(list(inputs.values()), outputs)
        return values

    def reset(self) -> None:
        """`reset_all_variables` would leave resource variables and hash tables as they are."""
        self.session = None
        self.start()
