import os
from typing import Any

import numpy as np


def run(path: str, inputs: Any, names: Any, options: Any) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    print("onnxruntime", ort.__version__, "numpy", np.__version__)
    level = options.get("level", "all").upper()
    level = "DISABLE_ALL" if level in ("DISABLE", "NONE", "OFF", "0") else f"ENABLE_{level}"
    settings = ort.SessionOptions()
    settings.graph_optimization_level = getattr(ort.GraphOptimizationLevel, f"ORT_{level}")
    settings.intra_op_num_threads = int(options.get("threads", 0))
    wanted = options.get("provider", "cpu").lower()
    providers = [p for p in ort.get_available_providers() if p.lower().startswith(wanted)]
    return ort.InferenceSession(path, settings, providers=providers).run(names, inputs)
