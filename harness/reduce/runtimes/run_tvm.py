import runpy
from typing import Any

import numpy as np
import tvm
from tvm import relax


def read(path: str, inputs: Any) -> Any:
    if path.endswith(".tflite"):
        import tflite
        from tvm.relax.frontend.tflite import from_tflite

        with open(path, "rb") as file:
            return from_tflite(tflite.Model.GetRootAsModel(file.read(), 0))
    import onnx
    from tvm.relax.frontend.onnx import from_onnx

    return from_onnx(onnx.load(path), {name: list(x.shape) for name, x in inputs.items()})


def run(path: str, inputs: Any, names: Any, options: Any) -> Any:
    print("tvm", tvm.__version__, "numpy", np.__version__)
    module = read(path, inputs)
    for added in filter(None, options.get("passes", "").split("+")):
        source, _, name = added.rpartition(":")
        found = (runpy.run_path(source) if source else vars(relax.transform))[name]
        module = (found if source and not isinstance(found, type) else found())(module)
    kind, *flags = options.get("target", "llvm").split()
    config = dict(flag.lstrip("-").split("=") for flag in flags)
    if config.get("mcpu") == "native":
        config["mcpu"] = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": kind, **config} if flags else kind)
    pipeline = "default" if options.get("fusion") == "off" else relax.get_default_pipeline(target)
    program = tvm.compile(module, target, relax_pipeline=pipeline)
    results = relax.VirtualMachine(program, tvm.cpu())["main"](
        *map(tvm.runtime.tensor, inputs.values())
    )
    results = results if len(names) > 1 else [results]
    return [y.numpy() if hasattr(y, "numpy") else np.array(y) for y in results]
