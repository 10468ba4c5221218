"""A runner for y = -x whose passes are described by its argument, a JSON object of them by name.

A pass adds `error` to the result, or with `masks` takes every error before it away. It fires only
if all that it `needs` have fired, and none that it `yields_to`. It may `crash`, `raise`, be
`silent` about firing, be `required`, or be `stuck` on.
"""

import json
import os
import resource
import signal
import sys
from array import array
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parents[2] / "backend" / "runners"))
import assay_protocol as protocol  # noqa: E402

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
PASSES = json.loads(sys.argv[1])


class Toy:
    def __init__(self, options, precision):
        self.error = 0

    def describe(self):
        return {"name": "toy", "version": "1", "formats": ["onnx"]}

    def list_passes(self):
        return [{"name": name, "required": "required" in PASSES[name]} for name in PASSES]

    def compile_and_load(self, path, compilation):
        self.error = 0
        fired = []
        for entry in self.list_passes():
            name, does = entry["name"], PASSES[entry["name"]]
            compilation.passes.append(entry)
            if not (compilation.allows(name) or "required" in does or "stuck" in does):
                entry["state"] = "off"
                continue
            fires = set(does.get("needs", [])) <= set(fired) and does.get("yields_to") not in fired
            entry["state"] = "ran" if "silent" in does else "changed" if fires else "unchanged"
            if not fires:
                continue
            if name == compilation.show:
                compilation.files["before.txt"] = " ".join(fired).encode()
            if "crash" in does:
                os.kill(os.getpid(), signal.SIGSEGV)
            if "raise" in does:
                entry["state"] = "failed"
                raise RuntimeError(f"{name} gave up")
            fired.append(name)
            self.error = 0 if "masks" in does else self.error + does.get("error", 0)
            if name == compilation.show:
                compilation.files["after.txt"] = " ".join(fired).encode()
        compilation.digest = "after " + " ".join(fired)
        return {"device": "cpu", "precision": "fp32"}

    def run(self, inputs, outputs):
        x = inputs["x"]
        y = array("f", [self.error - value for value in x.data.cast("f")])
        return {"y": protocol.Tensor("f32", x.shape, memoryview(y.tobytes()))}

    def unload(self):
        pass

    def reset(self):
        pass


protocol.serve(sys.stdin.buffer, 1, Toy)
