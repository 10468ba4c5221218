"""The backend `tensorflow`: a session on the processor, with Grappler and XLA as switches."""

from __future__ import annotations

import os
from typing import Any

from assay_protocol import (
    Compilation,
    RefusalError,
    Value,
    check_choice,
    import_runtime,
    parse_threads,
    require_fp32,
)
from tensorflow_passes import GRAPPLER, XLA, configure, passes_of, trace

OPTIONS = {
    "grappler": "on (default) or off",
    "xla": "off (default), or on to compile all that XLA can",
    "onednn": "on or off; TensorFlow chooses by the processor",
    "threads": "1 to 1024, or 0 (default) for every core",
    "library": "a shared library of custom operators",
}
# Left alone, XLA skips small groups of nodes, and those that it thinks are seldom run.
XLA_FLAGS = (
    "--tf_xla_cpu_global_jit --tf_xla_min_cluster_size=1 --tf_xla_enable_lazy_compilation=false"
)


def is_on(options: dict[str, str], key: str, default: str) -> bool:
    check_choice(f"value of {key}", options.get(key, default), ("on", "off"))
    return options.get(key, default) == "on"


class Runner:
    def __init__(self, options: dict[str, str], precision: str) -> None:
        for key in options:
            check_choice("tensorflow option", key, OPTIONS)
        require_fp32("tensorflow", precision)
        self.threads = parse_threads(options.get("threads", "0"))
        self.passes = list(GRAPPLER) if is_on(options, "grappler", "on") else []
        # TensorFlow reads these as it is imported.
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        if is_on(options, "xla", "off"):
            self.passes.append(XLA)
            os.environ["TF_XLA_FLAGS"] = f"{XLA_FLAGS} {os.environ.get('TF_XLA_FLAGS', '')}"
        if "onednn" in options:
            os.environ["TF_ENABLE_ONEDNN_OPTS"] = str(int(is_on(options, "onednn", "on")))
        self.tf = import_runtime("tensorflow", "tensorflow-cpu").compat.v1
        if "library" in options:
            self.tf.load_op_library(os.path.abspath(options["library"]))
        self.session: Any = None

    def describe(self) -> dict[str, Any]:
        return {
            "name": "tensorflow",
            "version": self.tf.__version__,
            "formats": ["graphdef"],
            "options": OPTIONS,
            "device": "cpu+xla" if XLA in self.passes else "cpu",
            "precision": "fp32",
        }

    def list_passes(self) -> list[dict[str, Any]]:
        passes: list[dict[str, Any]] = passes_of(self.passes, self.passes)
        return passes

    def compile_and_load(self, path: str, compilation: Compilation) -> dict[str, Any]:
        # Not at the top: a Python without TensorFlow or NumPy should hear how to install them.
        from tensorflow_session import Session, first_lines, read_graph

        on = [name for name in self.passes if compilation.allows(name)]
        compilation.passes = passes_of(self.passes, on)
        config = configure(self.tf, on)
        config.intra_op_parallelism_threads = config.inter_op_parallelism_threads = self.threads
        try:
            graph = read_graph(self.tf, path)
            with open(path[: -len(".pb")] + ".outputs", encoding="utf-8") as file:
                fetched = file.read().splitlines()
            self.session = Session(self.tf, graph, config, fetched, XLA in on)
            if compilation.is_traced:
                trace(self.tf, self.session.graph, self.session.fetched, on, compilation)
        except Exception as error:
            raise RefusalError(first_lines(error)) from error
        return {"device": "cpu+xla" if XLA in on else "cpu", "precision": "fp32"}

    def unload(self) -> None:
        if self.session:
            self.session.close()
        self.session = None

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        values: dict[str, Value] = self.session.run(inputs, outputs)
        return values

    def reset(self) -> None:
        """A frozen graph keeps no state between runs."""
