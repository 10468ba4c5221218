"""Values into and out of a TensorFlow session."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from assay_arrays import from_array, to_array
from assay_protocol import RefusalError, Tensor, Value, decode_strings, encode_strings

# The types that NumPy lacks, by TensorFlow's names.
RAW_TYPES = {"bfloat16": "bf16", "float8_e4m3fn": "f8e4m3fn", "float8_e5m2": "f8e5m2"}
# Nodes that compute nothing, and that XLA therefore leaves alone.
IDLE = {"Const", "Identity", "NoOp", "Reshape", "Shape", "ShapeN", "Size", "Rank", "Placeholder"}


def first_lines(error: Exception) -> str:
    """Without the stack of the import, which TensorFlow appends."""
    text = str(getattr(error, "message", error)) or type(error).__name__
    parts = text.split("Original stack trace")[0].split("Detected at node")
    causes = parts[-1].split("\nNode: ", 1)
    return (causes[1] if len(parts) > 1 and len(causes) > 1 else parts[-1]).strip()


def read_graph(tf: Any, path: str) -> Any:
    definition = tf.GraphDef.FromString(Path(path).read_bytes())
    for node in definition.node:
        node.device = ""
        # Freezing leaves hints to lie beside variables that are gone.
        if "_class" in node.attr:
            del node.attr["_class"]
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(definition, name="")
    return graph


def to_tensorflow(value: Value, dtype: Any) -> Any:
    if not isinstance(value, Tensor):
        raise RefusalError("TensorFlow takes only tensors")
    if value.type == "string":
        return np.array(decode_strings(value.data), dtype=object).reshape(value.shape)
    if dtype.name in RAW_TYPES or dtype.is_quantized:
        return np.frombuffer(value.data, dtype.as_numpy_dtype).reshape(value.shape)
    return to_array(value)


def from_tensorflow(value: Any, dtype: Any) -> Tensor:
    if dtype.name == "string":
        texts = np.array(value, dtype=object)
        return Tensor("string", texts.shape, encode_strings(list(texts.flat)))
    array = np.asarray(value)
    if dtype.name in RAW_TYPES:
        return Tensor(RAW_TYPES[dtype.name], array.shape, array.ravel().view(np.uint8).data)
    return from_array(array.view(dtype.name[1:]) if dtype.is_quantized else array)


class Session:
    def __init__(self, tf: Any, graph: Any, config: Any, names: list[str], xla: bool) -> None:
        self.tf = tf
        self.graph = graph
        self.session = tf.Session(graph=graph, config=config)
        self.fetched = self.fetchable(names)
        self.must_see_xla = xla

    def close(self) -> None:
        self.session.close()

    def tensor(self, name: str) -> Any:
        return self.graph.get_tensor_by_name(name if ":" in name else name + ":0")

    def fetchable(self, names: list[str]) -> dict[str, Any]:
        found = {}
        for name in names:
            try:
                tensor = self.tensor(name)
            except KeyError:
                continue
            if tensor.dtype.is_numpy_compatible and not tensor.dtype.is_complex:
                found[name] = tensor
        return found

    def check_xla(self, metadata: Any) -> None:
        ops = {node.op for part in metadata.partition_graphs for node in part.node}
        left = sorted(op for op in ops - IDLE if op not in ("_Arg", "_Retval"))
        if left and "_XlaRun" not in ops:
            raise RefusalError(f"XLA compiled none of its nodes: {', '.join(left[:8])}")
        self.must_see_xla = False

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        """What is fetched decides what is fused, so all taps are, whether asked for or not."""
        fetches = {**self.fetched, **self.fetchable([x for x in outputs if x not in self.fetched])}
        feeds = {self.tensor(name): value for name, value in inputs.items()}
        feeds = {tensor: to_tensorflow(value, tensor.dtype) for tensor, value in feeds.items()}
        options = self.tf.RunOptions(output_partition_graphs=self.must_see_xla)
        metadata = self.tf.RunMetadata()
        try:
            got = self.session.run(fetches, feeds, options, metadata)
        except self.tf.errors.OpError as error:
            raise RefusalError(first_lines(error)) from error
        if self.must_see_xla:
            self.check_xla(metadata)
        return {x: from_tensorflow(got[x], fetches[x].dtype) for x in outputs if x in fetches}
