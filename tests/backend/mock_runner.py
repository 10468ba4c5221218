"""A runner that echoes its inputs, or misbehaves as its arguments say."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parents[2] / "backend" / "runners"))
import assay_protocol as protocol  # noqa: E402

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
mode, *arguments = sys.argv[1:]


def strings(*texts):
    return protocol.Tensor("string", [len(texts)], protocol.encode_strings(texts))


def send(text):
    protocol.write_all(1, protocol.deque([memoryview(os.fsencode(text))]))


class Echo:
    """Also gives `files`, the model's folder as it was loaded, and `runs`, a count since reset."""

    def __init__(self, options, precision):
        self.runs = 0
        self.files = []

    def describe(self):
        return {"name": "echo", "version": "7", "formats": ["onnx"]}

    def load(self, path):
        folder = Path(path).parent
        for file in sorted(folder.rglob("*.*")):
            self.files += [bytes(file.relative_to(folder)), file.read_bytes()]
        return {"device": "abacus", "precision": "bf16"}

    def unload(self):
        self.files = []

    def reset(self):
        self.runs = 0

    def run(self, inputs, outputs):
        self.runs += 1
        if mode == "hang":
            time.sleep(600)
        if mode == "crash":
            os.write(2, b"early\n" * 100_000 + b"\x1b[31mlast \xff words\x1b[m\n")
            os.kill(os.getpid(), signal.SIGSEGV)
        if mode == "crash-and-leave-a-child":
            subprocess.Popen(["sleep", "600"])
            os._exit(7)
        if mode == "die-mid-tensor":
            output = {"type": "u8", "shape": [1000], "bytes": 1000}
            send(json.dumps({"status": "ok", "outputs": [output]}) + "\nabc")
            os.kill(os.getpid(), signal.SIGKILL)
        if mode == "reply":
            send(arguments[0])
            time.sleep(600)
        if mode == "deep":
            nest = '{"type":"u8","form":"list","items":[' * 50_000 + "]}" * 50_000
            send('{"status":"ok","outputs":[' + nest + "]}\n")
        while mode == "endless-line":
            send("x" * 100_000)
        return {**inputs, "files": strings(*self.files), "runs": strings(b"%d" % self.runs)}


if mode == "litter":  # leaves a child and a file, and says where they are
    child = subprocess.Popen(["sleep", "600"])
    Path(os.environ["TMPDIR"], "litter").write_text("x")
    Path(arguments[0]).write_text(f"{os.getpid()} {child.pid} {os.environ['TMPDIR']}\n")
    mode = "hang"
if mode == "noisy":  # more than a pipe holds, before it reads anything
    send("Welcome!\n" * 1000 + "no newline")
    os.write(2, b"log\n" * 500_000)
if mode == "guarded-crash":
    from assay_guard import continue_in_guarded_child

    continue_in_guarded_child(0)
    mode = "crash"
protocol.serve(sys.stdin.buffer, 1, Echo)
