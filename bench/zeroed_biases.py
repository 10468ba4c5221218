"""Zeroes one bias element of a quantized model at a time, and counts how many assay blames.

Such a fault moves one channel by a fraction of a step, while honest kernels move the outputs by
tens. Exits with 1 if under 95% are blamed on the right node. With --explain it counts the
causes that `assay explain` names instead.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import causes
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from environment import SHARED, assay_report, require_binary, scratch_root
from numpy.typing import NDArray
from tables import print_table

FOLDER = SHARED / "corpus" / "tflite" / "resnet8_int8"
BLAMED_PERCENT = 95
PRODUCTS = (
    schema.BuiltinOperator.CONV_2D,
    schema.BuiltinOperator.DEPTHWISE_CONV_2D,
    schema.BuiltinOperator.FULLY_CONNECTED,
)


@dataclass(frozen=True)
class ZeroedBias:
    node: int
    channel: int
    value: int
    model: bytes


def biases_of(content: bytearray) -> dict[int, NDArray[np.int32]]:
    """By node, as views into `content`."""
    model = schema.Model.GetRootAs(content, 0)
    graph = model.Subgraphs(0)
    found = {}
    for index in range(graph.OperatorsLength()):
        node = graph.Operators(index)
        if model.OperatorCodes(node.OpcodeIndex()).DeprecatedBuiltinCode() in PRODUCTS:
            buffer = model.Buffers(graph.Tensors(node.Inputs(2)).Buffer())
            found[index] = buffer.DataAsNumpy().view(np.int32)
    return found


def draw_faults(original: bytes, count: int, seed: int) -> Iterator[ZeroedBias]:
    """Every non-zero bias element is as likely as any other."""
    content = bytearray(original)
    biases = biases_of(content)
    sites = [(node, int(c)) for node, bias in biases.items() for c in np.flatnonzero(bias)]
    for site in np.random.default_rng(seed).permutation(len(sites))[:count]:
        node, channel = sites[site]
        value = int(biases[node][channel])
        biases[node][channel] = 0
        yield ZeroedBias(node, channel, value, bytes(content))
        biases[node][channel] = value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=40, help="how many to plant (default 40)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--backend", default="litert")
    parser.add_argument("--explain", action="store_true", help="count the causes that are named")
    options = parser.parse_args()
    require_binary()
    if not FOLDER.is_dir():
        sys.exit(f"{FOLDER} does not exist: set ASSAY_SHARED")
    model = FOLDER / "model.tflite"
    case = (model, "--inputs", FOLDER / "inputs.npz", "--backend", options.backend)
    missed, named, planted = [], [], 0
    with tempfile.TemporaryDirectory(dir=scratch_root()) as scratch:
        faulty = Path(scratch) / "faulty.tflite"
        for fault in draw_faults(model.read_bytes(), options.faults, options.seed):
            faulty.write_bytes(fault.model)
            if options.explain:
                label = f"#{fault.node}, bias[{fault.channel}] = {fault.value}"
                arguments = (*case, "--against", faulty)
                named.append(causes.explain("bias_dropped", "dropped_bias", label, *arguments))
                continue
            report = assay_report("verify", *case, "--against", faulty)
            planted += 1
            if [wrong["index"] for wrong in report["wrong"]] != [fault.node]:
                missed.append([f"#{fault.node}", fault.channel, fault.value, report["verdict"]])
    if options.explain:
        sys.exit(0 if causes.report(named) else 1)
    blamed = planted - len(missed)
    print(f"{blamed} of {planted} faults are blamed on their node and on no other")
    if missed:
        print_table("Missed", ["node", "channel", "bias", "verdict"], missed)
    sys.exit(0 if 100 * blamed >= BLAMED_PERCENT * planted else 1)


if __name__ == "__main__":
    main()
