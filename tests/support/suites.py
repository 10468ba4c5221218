"""Writes small suites, and runs them."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

RUNNER = Path(__file__).with_name("moody_runner.py")
# For a tool: sets $name to that of the model that `save_chain` wrote.
READ_NAME = """name=$(grep -ao "graph=[a-z0-9]*" "$1" | cut -d= -f2)\n"""
MOODY = f"exec:{shlex.quote(sys.executable)} {shlex.quote(str(RUNNER))} moods.json"


def save_chain(path, *ops, prefix="t"):
    """A model that applies `ops` in turn to f32[2,8]. Their results are t0, t1 and so on."""
    names = ["x", *(f"{prefix}{i}" for i in range(len(ops)))]
    nodes = [helper.make_node(op, [names[i]], [names[i + 1]]) for i, op in enumerate(ops)]
    ends = [helper.make_tensor_value_info(n, TensorProto.FLOAT, [2, 8]) for n in ("x", names[-1])]
    graph = helper.make_graph(nodes, f"graph={path.stem};", ends[:1], ends[1:])
    path.parent.mkdir(parents=True, exist_ok=True)
    opsets = [helper.make_opsetid("", 21)]
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), path)


def save_inputs(path, value):
    np.savez(path, x=np.full((2, 8), value, np.float32))


class Suite:
    """A folder with a suite file. By default each model of src/ is judged as its twin in built/."""

    TWINS = 'backends = "reference"\n[[case]]\nmodels = "src/*.onnx"\nagainst = "built/{name}"\n'

    def __init__(self, assay, folder, text=TWINS):
        self.assay = assay
        self.folder = folder
        self.write(text)

    def write(self, text):
        (self.folder / "suite.toml").write_text(text)

    def twin(self, name, source, built=None):
        save_chain(self.folder / "src" / f"{name}.onnx", *source.split())
        save_chain(self.folder / "built" / f"{name}.onnx", *(built or source).split())

    def moods(self, *rules):
        (self.folder / "moods.json").write_text(json.dumps(rules))

    def arguments(self, *options, out="out", suite="suite.toml"):
        return ["suite", suite, "--cache", "cache", "-o", out, *map(str, options)]

    def run(self, *options, status=0, out="out", suite="suite.toml", env=None):
        """Gives results.json."""
        done = self.assay(*self.arguments(*options, out=out, suite=suite), cwd=self.folder, env=env)
        assert done.returncode == status, done.stdout + done.stderr
        self.printed = done.stdout
        return self.results(out)

    def results(self, out="out"):
        return json.loads((self.folder / out / "results.json").read_text())

    def refusal(self, *options, suite="suite.toml"):
        done = self.assay(*self.arguments(*options, suite=suite), cwd=self.folder)
        assert done.returncode == 2, done.stdout + done.stderr
        return done.stderr

    def start(self, *options, out="out"):
        command = [self.assay.binary, *self.arguments(*options, out=out)]
        return subprocess.Popen(command, cwd=self.folder, env=self.assay.environment)

    def kill_after(self, results, *options):
        """Starts a run, and kills it once it has written that many results."""
        journal = self.folder / "out" / "journal"
        process = self.start(*options)
        try:
            wait_until(lambda: journal.exists() and journal.read_bytes().count(b"\n") > results)
        finally:
            os.kill(process.pid, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def by_model(results, field):
    return {Path(case["model"]).stem: case[field] for case in results["cases"]}


def faults_of(case):
    return [f"{fault['kind']} {fault['where']}".strip() for fault in case["faults"]]


def without_run(results):
    return {key: value for key, value in results.items() if key != "run"}
