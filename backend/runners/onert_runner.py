"""The backend `onert`: the runtime of Samsung's ONE, from its wheel or from a build."""

from __future__ import annotations

import ctypes
import os
import re
import shutil
import tempfile
from typing import Any

from assay_protocol import (
    RefusalError,
    Tensor,
    Value,
    check_choice,
    import_runtime,
    require_fp32,
)
from onert_names import output_names

OPTIONS = {
    "backends": "onert's own, joined by + (default: cpu)",
    "library": "the path of your own libonert.so",
}
VERSION_QUERY = 0


class Runner:
    def __init__(self, options: dict[str, str], precision: str) -> None:
        for key in options:
            check_choice("onert option", key, OPTIONS)
        require_fp32("onert", precision)
        self.backends = re.split("[+;]", options.get("backends", "cpu"))
        path = options.get("library") or os.path.join(
            import_runtime("onert", "onert").__path__[0], "native", "libonert.so"
        )
        self.library = ctypes.CDLL(path)
        self.api = import_runtime("onert_api", "numpy")
        self.session: Any = None
        self.folder = ""

    def describe(self) -> dict[str, Any]:
        packed = ctypes.c_uint32()
        self.library.nnfw_query_info_u32(None, VERSION_QUERY, ctypes.byref(packed))
        version = f"{packed.value >> 24}.{packed.value >> 8 & 0xFFFF}.{packed.value & 0xFF}"
        return {
            "name": "onert",
            "version": version,
            "formats": ["circle", "tflite", "nnpackage"],
            "options": OPTIONS,
            "device": "+".join(self.backends),
            "precision": "fp32",
        }

    def load(self, path: str) -> dict[str, Any]:
        manifest = os.path.join(os.path.dirname(path), "metadata", "MANIFEST")
        is_package = os.path.exists(manifest)
        self.outputs = output_names(path, manifest)
        # Only loading it again resets a model, so its files are kept.
        self.folder = tempfile.mkdtemp(prefix="onert-")
        root = os.path.join(self.folder, "package")
        shutil.copytree(os.path.dirname(path), root, copy_function=shutil.move)
        path = root if is_package else os.path.join(root, os.path.basename(path))
        self.session = self.api.Session(self.library, path, self.backends)
        return {"device": "+".join(self.backends), "precision": "fp32"}

    def unload(self) -> None:
        if self.session:
            self.session.close()
        self.session = None
        shutil.rmtree(self.folder, ignore_errors=True)

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        if not all(isinstance(value, Tensor) for value in inputs.values()):
            raise RefusalError("onert takes only tensors")
        return dict(zip(self.outputs, self.session.run(list(inputs.values()))))

    def reset(self) -> None:
        self.session.open()
