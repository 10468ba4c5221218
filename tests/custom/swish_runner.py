"""A backend that knows MySwish, and multiplies its beta by the first argument."""

import sys
from pathlib import Path

from onnx import helper

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from rewriting_runner import serve  # noqa: E402


def rewrite(model):
    for node in model.graph.node:
        if node.op_type == "MySwish":
            alpha = helper.make_attribute("alpha", node.attribute[0].f * float(sys.argv[1]))
            node.op_type, node.domain = "QuickGelu", "com.microsoft"
            node.attribute[0].CopyFrom(alpha)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


serve(rewrite)
