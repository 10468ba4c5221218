"""onnxruntime, with the faults that a JSON file lists. It logs each start to `starts`.

A rule applies to a model that holds the bytes `if`, at least `times` times. With `once`, it applies
only while there is no such file. Bytes are written as Latin-1.
"""

import json
import os
import resource
import signal
import sys
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parents[2] / "backend" / "runners"))
import assay_protocol as protocol  # noqa: E402
import onnxruntime_runner  # noqa: E402

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def applies(rule, content):
    if content.count(rule["if"].encode("latin1")) < rule.get("times", 1):
        return False
    if "once" not in rule:
        return True
    try:
        Path(rule["once"]).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


class Moody(onnxruntime_runner.Runner):
    def compile_and_load(self, path, compilation):
        content = Path(path).read_bytes()
        rules = [r for r in json.loads(Path(sys.argv[1]).read_text()) if applies(r, content)]
        self.moods = [rule["do"] for rule in rules]
        for rule in rules:
            if rule["do"] == "replace":
                content = content.replace(*(rule[key].encode("latin1") for key in ("if", "by")))
        Path(path).write_bytes(content)
        return super().compile_and_load(path, compilation)

    def run(self, inputs, outputs):
        if "crash" in self.moods:
            os.kill(os.getpid(), signal.SIGSEGV)
        if "hang" in self.moods:
            time.sleep(3600)
        values = super().run(inputs, outputs)
        if "garbage" in self.moods:
            for name, value in values.items():
                bits = bytes(b if i % 4 != 3 else 0x42 for i, b in enumerate(os.urandom(64)))
                values[name] = value._replace(data=memoryview(bits))
        return values


with open("starts", "a") as log:
    print(os.getpid(), file=log)
protocol.serve(sys.stdin.buffer, 1, Moody)
