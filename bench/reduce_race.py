"""Times `assay reduce` beside `polygraphy debug reduce`, on a fault that a tool plants.

The tool scales the weights of the middle convolution. Polygraphy follows its own recipe: save every
tensor, merge them with the inputs, and bisect with `polygraphy run` as the check. It drops nodes
and leaves shapes and values alone, as `--nodes-only` does.
"""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

import onnx
from environment import BINARY, SHARED, require_binary, scratch_root
from processes import Command, wall_seconds
from tables import print_table

MODELS = ("ultraface_slim", "gtcrn")
POLYGRAPHY = Path(sys.executable).with_name("polygraphy")


def tool_for(model: Path) -> str:
    convolutions = [node for node in onnx.load(model).graph.node if node.op_type == "Conv"]
    weight = convolutions[len(convolutions) // 2].input[1]
    script = shlex.join([sys.executable, str(Path(__file__).resolve().with_name("faulty_tool.py"))])
    return f"{script} {{in}} {{out}} {shlex.quote(weight)}"


def polygraphy_commands(model: Path, inputs: Path, tool: str, scratch: Path) -> list[Command]:
    loader, given, golden, merged = (
        scratch / name for name in ("load.py", "inputs.json", "golden.json", "merged.json")
    )
    loader.write_text(f"import numpy\ndef load_data(): yield dict(numpy.load({str(inputs)!r}))\n")
    candidate, rewritten = scratch / "candidate.onnx", scratch / "rewritten.onnx"
    compare = [POLYGRAPHY, "run", rewritten, "--onnxrt", "--silent"]
    compare += ["--load-inputs", merged, "--load-outputs", golden]
    rewrite = tool.format_map(
        {"in": shlex.quote(str(candidate)), "out": shlex.quote(str(rewritten))}
    )
    return [
        [
            *(POLYGRAPHY, "run", model, "--onnxrt", "--onnx-outputs", "mark", "all", "--silent"),
            *("--data-loader-script", loader, "--save-inputs", given, "--save-outputs", golden),
        ],
        [POLYGRAPHY, "data", "merge", given, golden, "-o", merged],
        [
            *(POLYGRAPHY, "debug", "reduce", model, "-o", scratch / "reduced.onnx"),
            *("--mode", "bisect", "--load-inputs", merged, "--iter-artifact", candidate),
            *("--save-debug-replay", scratch / "replay.json"),
            *("--check", "sh", "-c", f"{rewrite} && {shlex.join(map(str, compare))}"),
        ],
    ]


def race(name: str, scratch: Path) -> list[object]:
    folder = (SHARED / "corpus" / "onnx" / name).resolve()
    model, inputs = folder / "model.onnx", folder / "inputs.npz"
    tool = tool_for(model)
    ours: Command = [BINARY, "reduce", model, "--inputs", inputs, "--tool", tool, "-o", scratch]
    nodes_only = wall_seconds([*ours, "--nodes-only"])
    whole = wall_seconds(ours)
    theirs = sum(map(wall_seconds, polygraphy_commands(model, inputs, tool, scratch)))
    results = [scratch / "model.onnx", scratch / "reduced.onnx"]
    return [
        name,
        *(f"{seconds:.1f} s" for seconds in (whole, nodes_only, theirs)),
        *(f"{theirs / seconds:.1f}" for seconds in (whole, nodes_only)),
        *(len(onnx.load(path).graph.node) for path in results),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options = parser.parse_args()
    require_binary()
    rows = []
    for name in options.models:
        with tempfile.TemporaryDirectory(dir=scratch_root()) as scratch:
            rows.append(race(name, Path(scratch)))
    print_table(
        "Reduce a planted fault",
        [
            *("model", "assay", "--nodes-only", "Polygraphy", "Polygraphy / assay"),
            *("Polygraphy / --nodes-only", "nodes left", "by Polygraphy"),
        ],
        rows,
    )


if __name__ == "__main__":
    main()
