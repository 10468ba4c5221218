"""A runner for chains of tensors t0, t1, ... with faults that taps hide.

Its argument lists them: [the tensor that goes wrong, "any" or "all", the taps that prevent it].
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parents[2] / "backend" / "runners"))
import assay_protocol as protocol  # noqa: E402
from assay_arrays import from_array, to_array  # noqa: E402

FAULTS = json.loads(sys.argv[1])
OPERATORS = {"Neg": np.negative, "Add": np.add}


class Fusing:
    def __init__(self, options, precision):
        self.graph = None

    def describe(self):
        return {"name": "fusing", "version": "1", "formats": ["onnx"]}

    def load(self, path):
        self.graph = onnx.load(path).graph
        if "refuses-taps" in sys.argv and len(self.graph.output) > 1:
            raise RuntimeError("too many outputs")
        return {"device": "cpu", "precision": "fp32"}

    def run(self, inputs, outputs):
        tapped = {output.name for output in self.graph.output}
        spoilt = [
            tensor
            for tensor, rule, taps in FAULTS
            if not {"any": any, "all": all}[rule](tap in tapped for tap in taps)
        ]
        values = {name: to_array(value) for name, value in inputs.items()}
        for node in self.graph.node:
            result = OPERATORS[node.op_type](*(values[name] for name in node.input))
            values[node.output[0]] = result * np.float32(1.01 if node.output[0] in spoilt else 1)
        return {name: from_array(values[name]) for name in outputs}

    def unload(self):
        pass

    def reset(self):
        pass


protocol.serve(sys.stdin.buffer, 1, Fusing)
