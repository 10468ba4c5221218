from typing import Any

import cv2
import numpy as np


def run(path: str, inputs: Any, names: Any, options: Any) -> Any:
    print("opencv", cv2.__version__, "numpy", np.__version__)
    net = cv2.dnn.readNet(path)
    if options.get("winograd") == "off":
        net.enableWinograd(False)
    if options.get("fusion") == "off":
        net.enableFusion(False)
    is_lite = path.endswith(".tflite")  # whose images OpenCV turns channels first
    for name, x in inputs.items():
        x = x.transpose(0, 3, 1, 2) if is_lite and x.ndim == 4 else x
        x = x.astype(np.float32) if cv2.__version__ < "5" and x.itemsize > 1 else x
        net.setInput(cv2.Mat(np.require(x, requirements="C"), wrap_channels=False), name)
    results = net.forward(net.getUnconnectedOutLayersNames() if is_lite else names)
    return [y.transpose(0, 2, 3, 1) if is_lite and y.ndim == 4 else y for y in results]
