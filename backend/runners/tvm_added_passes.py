"""The passes that `passes=` names: TVM's optional ones, BYOC partitioners, and the user's own."""

from __future__ import annotations

import inspect
import runpy
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import tvm
from assay_protocol import UsageError
from tvm import relax
from tvm.relax.backend.pattern_registry import get_patterns_with_prefix

PARTITIONER = "partition_for_"
BACKEND_PACKAGES = ("contrib", "cuda", "rocm", "metal", "adreno")
PARTITION_MARKS = ("Codegen", "Composite", "Primitive", "PartitionedFromPattern", "global_symbol")


def partitioner(name: str) -> Any:
    """The backend's own function, or else the usual two steps on its registered patterns."""
    backend = name.removeprefix(PARTITIONER)
    for package in BACKEND_PACKAGES:
        path = f"tvm.relax.backend.{package}.{backend}"
        try:
            module = import_module(path)
        except ModuleNotFoundError as error:
            if path.startswith(error.name or "?"):
                continue
            raise
        if hasattr(module, name):
            return getattr(module, name)
    patterns = get_patterns_with_prefix(backend + ".")
    if not patterns:
        raise UsageError(f"tvm has no patterns for a backend '{backend}'")
    fuse = relax.transform.FuseOpsByPattern(patterns, bind_constants=False)
    return tvm.transform.Sequential([fuse, relax.transform.MergeCompositeFunctions()])


def named_object(source: str, name: str) -> Any:
    if not source and name.startswith(PARTITIONER):
        return partitioner(name)
    try:
        if source.endswith(".py"):
            # Under a module's name, since TVMScript reads a function's source back through it.
            names = runpy.run_path(source, run_name="assay_added_passes")
        else:
            names = vars(import_module(source) if source else relax.transform)
    except (OSError, ImportError, SyntaxError) as error:
        raise UsageError(f"{sys.executable} cannot read the passes in {source}: {error}") from error
    if name not in names:
        raise UsageError(f"there is no pass '{name}' in {source or 'tvm.relax.transform'}")
    return names[name]


def as_function(name: str, found: Any) -> Callable[[Any], Any]:
    """It may be a pass, a maker of one that needs no arguments, or a function of the module."""
    if isinstance(found, tvm.transform.Pass):
        return found  # type: ignore[no-any-return]
    try:
        return found()  # type: ignore[no-any-return]
    except TypeError as error:
        if inspect.isfunction(found) and not found.__module__.startswith("tvm.relax.transform"):
            return found
        raise UsageError(
            f"the pass {name} needs arguments: make it in a file, and name it as FILE.py:NAME"
        ) from error


def find_pass(text: str) -> Any:
    """NAME, MODULE:NAME or FILE.py:NAME, as one pass that is called NAME."""
    source, _, name = text.rpartition(":")
    function = as_function(name, named_object(source, name))
    return tvm.transform.module_pass(lambda module, _: function(module), opt_level=0, name=name)


@relax.expr_functor.mutator
class Unmarker(relax.PyExprMutator):  # type: ignore[misc]
    """Makes a partition, and each composite inside it, an ordinary private function."""

    def visit_function_(self, function: Any) -> Any:
        function = super().visit_function_(function)
        for mark in PARTITION_MARKS:
            function = function.without_attr(mark)
        return function


@tvm.transform.module_pass(opt_level=0, name="RunCodegen")
class FinishPartitions:
    """Where TVM lacks a partition's code generator, the partition is compiled for the target with
    the rest, so that the partitioning itself can still be judged."""

    def __init__(self, inlined: set[str]) -> None:
        self.inlined = inlined

    def transform_module(self, module: Any, context: Any) -> Any:
        has_generator = has_inlined = False
        for variable, function in module.functions_items():
            generator = function.attrs.get("Codegen")
            if generator is None:
                continue
            if tvm.get_global_func(f"relax.ext.{generator}", allow_missing=True) is not None:
                has_generator = True
                continue
            self.inlined.add(str(generator))
            has_inlined = True
            module[variable] = Unmarker().visit_expr(function)
        if has_inlined:
            module = relax.transform.LambdaLift()(module)
            module = relax.transform.InlinePrivateFunctions()(module)
        return relax.transform.RunCodegen()(module) if has_generator else module
