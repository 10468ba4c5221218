"""The backend `opencv`: the dnn module of OpenCV 4 or 5."""

from __future__ import annotations

import os
from typing import Any

from assay_protocol import (
    RefusalError,
    Value,
    check_choice,
    import_runtime,
    parse_threads,
    require_fp32,
)

OPTIONS = {
    "version": "4 or 5 (default: the one that the Python has); only 4 reads Caffe",
    "winograd": "on (default) or off",
    "fusion": "on (default), or off in OpenCV 4",
    "threads": "1 to 1024, or 0 (default) for every core",
}
PACKAGES = {"4": "'opencv-python-headless<5'", "5": "opencv-python-headless"}


def is_on(options: dict[str, str], key: str) -> bool:
    check_choice(f"value of {key}", options.get(key, "on"), ("on", "off"))
    return options.get(key) != "off"


class Runner:
    def __init__(self, options: dict[str, str], precision: str) -> None:
        for key in options:
            check_choice("opencv option", key, OPTIONS)
        check_choice("opencv version", options.get("version", "5"), PACKAGES)
        self.winograd = is_on(options, "winograd")
        self.fusion = is_on(options, "fusion")
        threads = parse_threads(options.get("threads", "0"))
        require_fp32("opencv", precision)

        self.cv = import_runtime("cv2", PACKAGES[options.get("version", "5")])
        major = self.cv.__version__.split(".")[0]
        if options.get("version", major) != major:
            raise RefusalError(
                f"this Python has OpenCV {self.cv.__version__}; name one that has "
                f"{PACKAGES[options['version']]} with --python"
            )
        self.is_classic = major == "4"
        if not self.fusion and not self.is_classic:
            raise RefusalError("OpenCV 5 fuses while it loads, so fusion=off needs version=4")
        if threads:
            self.cv.setNumThreads(threads)
        self.unload()

    def describe(self) -> dict[str, Any]:
        readers = {"onnx": "ONNX", "tflite": "TFLite", "caffe": "Caffe"}
        return {
            "name": "opencv",
            "version": self.cv.__version__,
            "formats": [
                name for name, end in readers.items() if hasattr(self.cv.dnn, "readNetFrom" + end)
            ],
            "options": OPTIONS,
            "device": "cpu",
            "precision": "fp32",
        }

    def load(self, path: str) -> dict[str, Any]:
        # Not at the top: a Python without OpenCV or NumPy should hear how to install them.
        from opencv_nets import read_net

        try:
            self.net: Any = read_net(self.cv, path, self.is_classic)
        except self.cv.error as error:
            scratch = os.path.join(os.path.dirname(path), "")
            raise RefusalError(str(error).replace(scratch, "")) from error
        if not self.winograd:
            self.net.net.enableWinograd(False)
        if not self.fusion:
            self.net.net.enableFusion(False)
        return {"device": "cpu", "precision": "fp32", "loose_types": self.is_classic}

    def unload(self) -> None:
        self.net = None

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        values: dict[str, Value] = self.net.run(inputs, outputs)
        return values

    def reset(self) -> None:
        """OpenCV imports nothing that keeps state."""
