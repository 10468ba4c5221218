"""Watches TVM's passes, and holds back those that are not wanted.

`disabled_pass` would not do: it misses passes that are called directly, and ignores unknown names.
"""

from __future__ import annotations

from typing import Any

import tvm
import tvm_ffi
from assay_protocol import Compilation

WRAPPERS = ("sequential", "_pipeline")
WEIGHT = ("off", "unchanged", "changed")  # a pass that runs twice has the greater


@tvm.instrument.pass_instrument
class PassWatcher:
    def __init__(self, compilation: Compilation, optional: set[str]) -> None:
        self.compilation = compilation
        self.optional = optional
        self.states: dict[str, str] = {}
        # Passes that run inside another, as when FoldConstant compiles a kernel, are part of it.
        self.running: list[str] = []
        self.before = 0
        self.before_text = ""

    def note(self, name: str, state: str) -> None:
        self.states[name] = max(self.states.get(name, state), state, key=WEIGHT.index)

    def should_run(self, module: Any, info: Any) -> bool:
        if self.running or info.name not in self.optional or self.compilation.allows(info.name):
            return True
        self.note(info.name, "off")
        return False

    def run_before_pass(self, module: Any, info: Any) -> None:
        if not self.running and info.name in WRAPPERS:
            return
        if not self.running:
            # Not the module itself: a pass may change it in place.
            self.before = tvm_ffi.structural_hash(module)
            if info.name == self.compilation.show:
                self.before_text = module.script()
        self.running.append(info.name)

    def run_after_pass(self, module: Any, info: Any) -> None:
        if info.name not in self.running:
            return
        # An inner pass whose failure was caught never ends.
        while self.running.pop() != info.name:
            pass
        if self.running:
            return
        has_changed = tvm_ffi.structural_hash(module) != self.before
        self.note(info.name, "changed" if has_changed else "unchanged")
        if has_changed and info.name == self.compilation.show and not self.compilation.files:
            self.compilation.files["before.py"] = self.before_text.encode()
            self.compilation.files["after.py"] = module.script().encode()

    def described(self) -> list[dict[str, Any]]:
        """A pass that is still running has failed."""
        if self.running:
            self.states[self.running[0]] = "failed"
            if self.running[0] == self.compilation.show:
                self.compilation.files = {"before.py": self.before_text.encode()}
        return [
            {"name": name, "state": state, "required": name not in self.optional}
            for name, state in self.states.items()
        ]
