"""Stands in for a compiler: rewrites each model, taps and all, and runs it unoptimized."""

import os
import sys
from pathlib import Path

import onnx


def serve(rewrite, reported_precision="fp32"):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(Path(__file__).parents[2] / "backend" / "runners"))
    import assay_protocol
    import onnxruntime
    from assay_arrays import from_array, to_array

    class Runner:
        def __init__(self, options, precision):
            self.session = None

        def describe(self):
            return {"name": "rewriter", "version": "1", "formats": ["onnx"]}

        def load(self, path):
            model = rewrite(onnx.load(path))
            options = onnxruntime.SessionOptions()
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.intra_op_num_threads = 1
            options.log_severity_level = 3
            self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)
            return {"device": "cpu", "precision": reported_precision}

        def unload(self):
            self.session = None

        def run(self, inputs, outputs):
            arrays = self.session.run(outputs, {k: to_array(v) for k, v in inputs.items()})
            return {name: from_array(array) for name, array in zip(outputs, arrays, strict=True)}

        def reset(self):
            pass

    assay_protocol.serve(sys.stdin.buffer, 1, Runner)
