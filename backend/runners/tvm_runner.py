"""The backend `tvm`: Relax, from an ONNX or TFLite file to the virtual machine.

tvm_import and tvm_pipeline compile. tvm_session loads and runs, and needs only TVM's runtime.
"""

from __future__ import annotations

import os
import warnings
from typing import Any

from assay_protocol import (
    Compilation,
    Tensor,
    Value,
    check_choice,
    import_runtime,
    parse_threads,
    require_fp32,
)

OPTIONS = {
    "target": "a tag, or a kind and its options: llvm (default), 'llvm -mcpu=native', cuda",
    "cc": "with -mtriple and --via, what links for the target: TRIPLE-gcc (default)",
    "passes": "further passes, joined by +: AdjustMatmulOrder, partition_for_NAME, FILE.py:NAME",
    "fusion": "on (default), or off for the pipeline of a plain tvm.compile",
    "shapes": "static (default): compile for the sizes of the inputs; or symbolic",
    "threads": "1 to 1024, or 0 (default) for every core",
}


def import_tvm(options: dict[str, str]) -> Any:
    if threads := parse_threads(options.get("threads", "0")):
        os.environ["TVM_NUM_THREADS"] = str(threads)
    os.environ["TVM_BIND_THREADS"] = "0"  # the host computes on the same cores meanwhile
    # The importers warn of every name that they change, which would bury a real error.
    warnings.simplefilter("ignore")
    return import_runtime("tvm", "apache-tvm onnx tflite")


class Runner:
    """When it cross-compiles, the host starts two, with the option `stage`: compile and run."""

    def __new__(cls, options: dict[str, str], precision: str) -> Any:
        if options.get("stage") != "run":
            return super().__new__(cls)
        os.environ["TVM_USE_RUNTIME_LIB"] = "1"
        import_tvm(options)
        from tvm_cross import Deployed

        return Deployed()

    def __init__(self, options: dict[str, str], precision: str) -> None:
        is_cross = options.pop("stage", "") == "compile"
        for key in options:
            check_choice("tvm option", key, OPTIONS)
        fusion = options.get("fusion", "on")
        check_choice("tvm fusion", fusion, ("on", "off"))
        self.sizing = options.get("shapes", "static")
        check_choice("tvm shapes", self.sizing, ("static", "symbolic"))
        require_fp32("tvm", precision)
        self.version = import_tvm(options).__version__
        # Not at the top: a Python without TVM should hear how to install it.
        from tvm_cross import find_linker
        from tvm_pipeline import Pipeline, parse_target
        from tvm_session import device_for

        target = parse_target(options.get("target", "llvm"))
        self.pipeline = Pipeline(target, options.get("passes", ""), fusion == "on")
        self.triple = str(target.attrs["mtriple"]) if is_cross else ""
        if is_cross:
            self.linker = find_linker(self.triple, options.get("cc", ""))
        self.device: Any
        self.device, self.device_name = (None, self.triple) if is_cross else device_for(target)
        self.unload()

    def describe(self) -> dict[str, Any]:
        return {
            "name": "tvm",
            "version": self.version,
            "formats": ["onnx", "tflite"],
            "options": OPTIONS,
            "device": self.device_name,
            "precision": "fp32",
        }

    def list_passes(self) -> list[dict[str, Any]]:
        from tvm_import import probe_module

        compilation = Compilation({"passes": {}})
        self.pipeline.compile(probe_module(), compilation)
        passes: list[dict[str, Any]] = compilation.passes
        return passes

    def start(self, compilation: Compilation) -> None:
        from tvm_cross import export
        from tvm_session import Session

        module = self.model.to_relax(compilation.shapes if self.sizing == "static" else {})
        self.compilation = compilation
        executable = self.pipeline.compile(module, compilation)
        if self.triple:
            compilation.files.update(
                export(executable, self.triple, self.linker, self.model.outputs)
            )
        else:
            self.session: Any = Session(executable, self.device, self.model.outputs)

    def compile_and_load(self, path: str, compilation: Compilation) -> dict[str, Any]:
        from tvm_import import read_model

        self.model: Any = read_model(path)
        self.start(compilation)
        inlined = "".join(f"/{name} inlined" for name in sorted(self.pipeline.inlined))
        return {"device": self.device_name + inlined, "precision": "fp32"}

    def unload(self) -> None:
        self.model = self.session = None

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        shapes = {name: list(x.shape) for name, x in inputs.items() if isinstance(x, Tensor)}
        compiled_for = self.compilation.shapes
        if self.sizing == "static" and any(shapes.get(x) != compiled_for[x] for x in compiled_for):
            self.start(Compilation({"shapes": shapes, "passes": {"only": self.compilation.only}}))
        values: dict[str, Value] = self.session.run(list(inputs.values()))
        return values

    def reset(self) -> None:
        """A Relax function keeps no state between runs."""
