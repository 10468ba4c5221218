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
    if "threads" in options:
        config["INFERENCE_NUM_THREADS"] = options["threads"]
    config.update({key: value for key, value in options.items() if key.isupper()})
    source = path
    if path.endswith(".pb"):  # a GraphDef lists neither its inputs nor its outputs
        frontend = ov.frontend.FrontEndManager().load_by_framework("tf")
        graph = frontend.load(path)
        places = [graph.get_place_by_tensor_name(x if ":" in x else x + ":0") for x in names]
        graph.override_all_outputs(places)
        source = frontend.convert(graph)
        inputs = {port.any_name: inputs[port.any_name.split(":")[0]] for port in source.inputs}
    model = ov.Core().compile_model(source, device, config)
    return model(list(inputs.values())).to_tuple()
