"""From a Relax module to an executable: the target, and the passes in their order."""

from __future__ import annotations

import re
from importlib import import_module
from typing import Any

import tvm
from assay_protocol import Compilation, UsageError, check_choice
from tvm import relax
from tvm_added_passes import FinishPartitions, find_pass
from tvm_trace import PassWatcher

FUSION = ("AnnotateTIROpPattern", "FoldConstant", "FuseOps", "FuseTIR")
# The stock passes that a module compiles without. The others lower it.
OPTIONAL = {
    "FoldConstant",
    "FuseOps",
    "FuseTIR",
    "RewriteDataflowReshape",
    "RewriteCUDAGraph",
    "StaticPlanBlockMemory",
    "KillAfterLastUse",
    "s_tir.CompactBufferAllocation",
    "s_tir.HoistIfThenElse",
    "s_tir.LoopPartition",
    "s_tir.RenormalizeSplitPattern",
    "s_tir.RewriteUnsafeSelect",
    "tirx.CommonSubexprElim",
    "tirx.NarrowDataType",
    "tirx.RemoveNoOp",
    "tirx.StmtSimplify",
    "tirx.StorageRewrite",
    "tirx.UnrollLoop",
    "tirx.VectorizeLoop",
}


def parse_target(text: str) -> Any:
    """TVM takes a target's options only as a dict, whose commas a backend's options cannot hold."""
    kind, *flags = text.split() or [""]
    config: dict[str, Any] = {"kind": kind}
    for flag in flags:
        key, _, value = flag.lstrip("-").partition("=")
        if key in ("mattr", "keys", "libs"):
            config.setdefault(key, []).append(value)
        elif (key, value) == ("mcpu", "native"):
            config[key] = tvm.target.codegen.llvm_get_system_cpu()
        else:
            config[key] = int(value) if value.isdecimal() else value or True
    try:
        return tvm.target.Target(config if flags else kind)
    except Exception as error:
        raise UsageError(f"tvm does not take the target '{text}': {error}") from error


def stock_passes(target: Any) -> list[Any]:
    """What `relax.get_default_pipeline` runs, as a list that others can be put into."""
    kind = "adreno" if "adreno" in target.keys else target.kind.name
    own = kind in ("adreno", "cuda", "rocm")
    family = kind if own else "gpu_generic" if "gpu" in target.keys else "cpu_generic"
    lists = import_module(f"tvm.relax.backend.{family}.pipeline")
    stages = ("library_dispatch", "legalize", "dataflow_lower", "finalize")
    return [one for stage in stages for one in getattr(lists, f"{stage}_passes")(target)]


class Pipeline:
    def __init__(self, target: Any, added: str, fuses: bool) -> None:
        """`added` is NAME+NAME@PLACE...: each runs first, or right after the pass PLACE."""
        self.target = target
        self.inlined: set[str] = set()  # code generators that the last compile lacked
        stock = [one for one in stock_passes(target) if fuses or one.info.name not in FUSION]
        after: dict[str, list[Any]] = {"": [], **{one.info.name: [] for one in stock}}
        self.optional = set(OPTIONAL)
        for text in filter(None, re.split("[+;]", added)):
            name, _, place = text.partition("@")
            if place:
                check_choice("place for a pass", place, list(after)[1:])
            found = find_pass(name.strip())
            finish: Any = FinishPartitions(self.inlined)
            if found.info.name not in (*after, finish.info.name):  # or lowering would go off too
                self.optional.add(found.info.name)
            after[place] += [found, finish]
        self.passes = after[""]
        for one in stock:
            self.passes += [one, *after.pop(one.info.name, [])]

    def compile(self, module: Any, compilation: Compilation) -> Any:
        self.inlined.clear()
        watcher = PassWatcher(compilation, self.optional)
        with tvm.transform.PassContext(instruments=[watcher] if compilation.is_traced else []):
            try:
                # One by one, since a Sequential leaves out passes above its optimization level.
                with self.target:
                    for one in self.passes:
                        module = one(module)
                return relax.build(module, self.target, relax_pipeline=None)
            finally:
                compilation.passes = watcher.described()
