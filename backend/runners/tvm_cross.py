"""Code that TVM compiles on the host and runs on a target: a library, and what describes it."""

from __future__ import annotations

import json
import os
import platform
import shutil
import tempfile
from typing import Any

import tvm
from assay_protocol import RefusalError, Value
from tvm_session import Session

LIBRARY = "program.so"
DESCRIPTION = "program.json"


def find_linker(triple: str, named: str) -> str:
    linker = named or f"{triple}-gcc"
    if not shutil.which(linker):
        raise RefusalError(f"there is no {linker} to link for {triple}; name one with cc=PROGRAM")
    return linker


def export(executable: Any, triple: str, linker: str, outputs: Any) -> dict[str, bytes]:
    description = {
        "triple": triple,
        "version": tvm.__version__,
        "outputs": [(name, None if dtype is None else str(dtype)) for name, dtype in outputs],
    }
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, LIBRARY)
        executable.export_library(path, cc=linker)
        with open(path, "rb") as file:
            return {DESCRIPTION: json.dumps(description).encode(), LIBRARY: file.read()}


class Deployed:
    """The adapter on the target."""

    def describe(self) -> dict[str, Any]:
        return {"name": "tvm", "version": tvm.__version__, "formats": ["compiled"]}

    def load(self, path: str) -> dict[str, Any]:
        with open(path, encoding="utf-8") as file:
            description = json.load(file)
        if description["version"] != tvm.__version__:
            raise RefusalError(
                f"the host has TVM {description['version']}, and the target {tvm.__version__}"
            )
        try:
            library = tvm.runtime.load_module(os.path.join(os.path.dirname(path), LIBRARY))
        except Exception as error:
            raise RefusalError(
                f"code for {description['triple']} does not load on this {platform.machine()} "
                f"machine: {error}"
            ) from error
        self.session: Any = Session(library, tvm.cpu(), description["outputs"])
        return {"device": "cpu", "precision": "fp32"}

    def unload(self) -> None:
        self.session = None

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        values: dict[str, Value] = self.session.run(list(inputs.values()))
        return values

    def reset(self) -> None:
        """A Relax function keeps no state between runs."""
