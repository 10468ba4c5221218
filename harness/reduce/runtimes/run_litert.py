from typing import Any

import numpy as np
from ai_edge_litert import __version__, interpreter


def run(path: str, inputs: Any, names: Any, options: Any) -> Any:
    print("ai-edge-litert", __version__, "numpy", np.__version__)
    resolvers = {"builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "reference": "BUILTIN_REF"}
    resolver = interpreter.OpResolverType[resolvers.get(options.get("kernels"), "AUTO")]
    threads = int(options.get("threads", 1)) or None
    lite = interpreter.Interpreter(
        path, num_threads=threads, experimental_op_resolver_type=resolver
    )
    for each in lite.get_input_details():
        lite.resize_tensor_input(each["index"], inputs[each["name"]].shape)
    lite.allocate_tensors()
    for each in lite.get_input_details():
        lite.set_tensor(each["index"], inputs[each["name"]])
    lite.invoke()
    return [lite.get_tensor(each["index"]) for each in lite.get_output_details()]
