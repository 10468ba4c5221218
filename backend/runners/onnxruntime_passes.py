"""onnxruntime's graph transformers and rewrite rules: which there are, and what each did.

No call lists them, and a name that is unknown is ignored, so all is read from the session's log.
"""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, List, Tuple

from assay_protocol import Compilation

# Rewrite rules are not logged: only the transformer that holds them is.
RULES = {
    "Level1_RuleBasedTransformer": [
        "EliminateIdentity",
        "EliminateSlice",
        "UnsqueezeElimination",
        "EliminateDropout",
        "ExpandElimination",
        "CastElimination",
        "CastChainElimination",
        "PreShapeNodeElimination",
        "NoopElimination",
        "DivMulFusion",
        "FuseReluClip",
        "GemmSumFusion",
        "GemmTransposeFusion",
        "NotWhereFusion",
        "ConvAddFusion",
        "ConvMulFusion",
        "ConvBNFusion",
        "Pad_Fusion",
        "MatMul_BatchNormalization_Fusion",
        "LabelEncoderFusion",
    ],
    "Level2_RuleBasedTransformer": ["ClipQuantRewrite", "ReluQuantRewrite"],
}
ALL_RULES = [rule for rules in RULES.values() for rule in rules]
LOG_LINE = re.compile(r"GraphTransformer (\S+) modified: ([01])(?: with status: (\w+))?")
INFO = 1
# It adds its nodes in the order of their addresses, so no two of its graphs have the same bytes.
UNSTEADY = "NchwcTransformer"
# The model y = Relu(x), on which the transformers show their names.
PROBE = bytes.fromhex(
    "08073a330a0c0a0178120179220452656c751201675a0f0a0178120a0a08080112040a020801"
    "620f0a0179120a0a08080112040a0208014202100d"
)
Log = List[Tuple[str, str]]  # each run of a transformer, and its state


@contextlib.contextmanager
def logged_into(log: Log) -> Iterator[None]:
    with tempfile.TemporaryFile() as file:
        errors = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(errors, 2)
            os.close(errors)
            file.seek(0)
            for name, modified, status in LOG_LINE.findall(file.read().decode(errors="replace")):
                state = "changed" if modified == "1" else "unchanged"
                log.append((name, state if status in ("", "OK") else "failed"))


def states_in(log: Log) -> dict[str, str]:
    """Transformers run several times over. Each is placed where it first did something."""
    states: dict[str, str] = {}
    for name, state in log:
        if state != "unchanged" and states.get(name) == "unchanged":
            del states[name]
        if name not in states or state == "failed":
            states[name] = state
    return states


def digest_of(folder: str) -> str:
    import hashlib  # slow to import, and seldom needed

    digest = hashlib.sha1()
    for path in sorted(Path(folder).iterdir()):
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()


class Optimizers:
    def __init__(
        self, make_options: Callable[[], Any], open_session: Callable[..., Any], can_save: bool
    ) -> None:
        """Other providers compile nodes, and a graph with those cannot be saved."""
        self.make_options = make_options
        self.open_session = open_session
        self.can_save = can_save

    def session(self, model: str | bytes, off: list[str], log: Log, save_as: str = "") -> Any:
        options = self.make_options()
        options.log_severity_level = INFO
        if save_as and self.can_save and isinstance(model, str):
            options.optimized_model_filepath = save_as
            if len(os.listdir(os.path.dirname(model))) > 1:  # it may be past protobuf's 2 GB
                key = "session.optimized_model_external_initializers_file_name"
                options.add_session_config_entry(key, os.path.basename(save_as) + ".data")
        with logged_into(log):
            return self.open_session(model, options, disabled_optimizers=set(off))

    def names_run(self, off: list[str]) -> list[str]:
        log: Log = []
        self.session(PROBE, off, log)
        return list(states_in(log))

    @cached_property
    def transformers(self) -> list[str]:
        return self.names_run([])

    @cached_property
    def required(self) -> list[str]:
        """A holder of rules stays on, since it may hold some that are not named here."""
        return self.names_run([name for name in self.transformers if name not in RULES])

    def listed(self) -> list[dict[str, Any]]:
        return self.described(dict.fromkeys(self.transformers, "unchanged"), [])

    def described(self, states: dict[str, str], off: list[str]) -> list[dict[str, Any]]:
        passes: dict[str, dict[str, Any]] = {}
        # A rule can be in both holders.
        any_rule_fired = any(states.get(holder, "unchanged") != "unchanged" for holder in RULES)
        for name in dict.fromkeys([*states, *self.transformers]):
            state = states.get(name, "off")
            for rule in RULES.get(name, ()):
                fired = "ran" if any_rule_fired else "unchanged"
                passes[rule] = {"name": rule, "state": "off" if rule in off else fired}
            if name not in RULES or (state == "changed" and set(off) >= set(ALL_RULES)):
                passes[name] = {"name": name, "state": state, "required": name in self.required}
        return list(passes.values())

    def traced_session(self, path: str, compilation: Compilation) -> Any:
        optional = [name for name in self.transformers if name not in self.required]
        off = [name for name in optional + ALL_RULES if not compilation.allows(name)]
        log: Log = []
        with tempfile.TemporaryDirectory(prefix="optimized-") as folder:
            try:
                if compilation.show:
                    self.session(path, [*off, compilation.show], [], f"{folder}/before.onnx")
                session = self.session(path, off, log, f"{folder}/after.onnx")
                if self.can_save and not compilation.show:
                    changed = {name for name, state in log if state == "changed"} - set(RULES)
                    steady = UNSTEADY not in changed
                    if not steady:
                        self.session(path, [*off, UNSTEADY], [], f"{folder}/after.onnx")
                    compilation.digest = " ".join(
                        [digest_of(folder), *sorted(() if steady else changed)]
                    )
                return session
            finally:
                states = states_in(log)
                self.transformers.extend(name for name in states if name not in self.transformers)
                compilation.passes = self.described(states, off)
                if compilation.show:
                    compilation.files = {f.name: f.read_bytes() for f in Path(folder).iterdir()}
