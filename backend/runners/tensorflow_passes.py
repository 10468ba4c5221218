"""Grappler's passes: how each is switched off, and what they make of a graph."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from importlib import import_module
from typing import Any

from assay_protocol import Compilation

# In the order in which they run: the name in TensorFlow's log, and the switch in RewriterConfig.
GRAPPLER = {
    "model_pruner": "disable_model_pruning",
    "implementation_selector": "implementation_selector",
    "function_optimizer": "function_optimization",
    "common_subgraph_elimination": "common_subgraph_elimination",
    "constant_folding": "constant_folding",
    "shape_optimizer": "shape_optimization",
    "arithmetic_optimizer": "arithmetic_optimization",
    "layout": "layout_optimizer",
    "remapper": "remapping",
    "loop_optimizer": "loop_optimization",
    "dependency_optimizer": "dependency_optimization",
    "memory_optimizer": "memory_optimization",
    # The session's own folding and merging of nodes, which follows Grappler.
    "graph_optimizer": "",
}
XLA = "xla"


def configure(tf: Any, on: Collection[str]) -> Any:
    """A session's configuration, in which the passes that are on keep their defaults."""
    config = tf.ConfigProto(device_count={"GPU": 0}, allow_soft_placement=True)
    rewrites = config.graph_options.rewrite_options
    optimizer = config.graph_options.optimizer_options
    rewrites.disable_meta_optimizer = not any(GRAPPLER.get(name) for name in on)
    for name, switch in GRAPPLER.items():
        if name in on:
            continue
        if not switch:
            optimizer.opt_level = optimizer.L0
        else:
            special = {"model_pruner": True, "memory_optimizer": rewrites.NO_MEM_OPT}
            setattr(rewrites, switch, special.get(name, rewrites.OFF))
    optimizer.global_jit_level = optimizer.ON_1 if XLA in on else optimizer.OFF
    return config


def passes_of(names: Sequence[str], on: Collection[str]) -> list[dict[str, Any]]:
    return [{"name": name, "state": "ran" if name in on else "off"} for name in names]


def optimized(tf: Any, graph: Any, fetched: Collection[Any], on: Collection[str]) -> bytes:
    """A session does not show its graph before it runs, so Grappler is asked apart from it."""
    config = configure(tf, on)
    meta = tf.MetaGraphDef(graph_def=graph.as_graph_def())
    meta.collection_def["train_op"].node_list.value.extend(each.op.name for each in fetched)
    for node in meta.graph_def.node:
        node.device = "/device:CPU:0"  # the remapper fuses only nodes that have been placed
    result = meta.graph_def
    if not config.graph_options.rewrite_options.disable_meta_optimizer:
        grappler = import_module("tensorflow.python.grappler.tf_optimizer")
        result = grappler.OptimizeGraph(config, meta, verbose=False)
    result.node.sort(key=lambda node: node.name)
    result.library.SetInParent()
    result.versions.CopyFrom(graph.graph_def_versions)
    return bytes(result.SerializeToString(deterministic=True))


def trace(
    tf: Any, graph: Any, fetched: dict[str, Any], on: list[str], compilation: Compilation
) -> None:
    import hashlib  # slow to import, and seldom needed

    after = optimized(tf, graph, fetched.values(), on)
    unseen = [name for name in on if not GRAPPLER.get(name)]
    compilation.digest = hashlib.sha1(after + repr(unseen).encode()).hexdigest()
    if GRAPPLER.get(compilation.show):
        others = [name for name in on if name != compilation.show]
        before = optimized(tf, graph, fetched.values(), others)
        compilation.files = {"before.pb": before, "after.pb": after}
