"""Starts a runner whose modules arrive on standard input, so that a target needs no files.

Nothing here may import a module until the working directory is off the search path.
"""

import sys

sys.path[:] = [folder for folder in sys.path if folder]

import os  # noqa: E402
from importlib import import_module  # noqa: E402
from importlib.machinery import ModuleSpec  # noqa: E402
from io import BufferedReader  # noqa: E402
from types import ModuleType  # noqa: E402


class SentModules:
    """An import hook for source text held in memory."""

    def __init__(self, sources: "dict[str, bytes]") -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        # Subclassing importlib.abc.Loader would cost more than the rest of the start-up.
        return ModuleSpec(name, self) if name in self.sources else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        exec(compile(self.sources[name], f"<{name}>", "exec"), vars(module))


def start(requests: BufferedReader, sizes: "dict[str, int]", adapter: str, remote: bool) -> None:
    sources = {name: requests.read(size) for name, size in sizes.items()}
    sys.meta_path.insert(0, SentModules(sources))

    # The protocol keeps the real streams, and whatever a runtime prints goes to standard error.
    replies = os.dup(1)
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # NumPy only carries bytes here, and its thread pool is slow to start.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

    if remote:
        import_module("assay_guard").continue_in_guarded_child(requests.fileno())
    import_module("assay_protocol").serve(requests, replies, import_module(adapter).Runner)
    os._exit(0)
