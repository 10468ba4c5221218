import sys
from typing import Any

import numpy as np


def run(path: str, inputs: Any, names: Any, options: Any) -> Any:
    unwanted: Any = None
    sys.modules["openvino_telemetry"] = sys.modules["openvino.tools.ovc"] = unwanted
    import openvino as ov

    print("openvino", ov.__version__, "numpy", np.__version__)
    device = options.get("device", "CPU").upper()
    config = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"} if device == "CPU" else {}
    if "precision" in options:
        config["INFERENCE_PRECISION_HINT"] = options["precision"].replace("fp", "f")
    config.update({key: value for key, value in options.items() if key.isupper()})
    model = ov.Core().compile_model(path, device, config)
    return model(list(inputs.values())).to_tuple()
