"""Rewrites loader/graphdef/signatures.inc from TensorFlow's own registry.

    python scripts/graphdef_signatures.py [--check] [NEW_OPERATOR...]

It needs a Python that has TensorFlow.
"""

import re
import sys
import textwrap
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import Any

TABLE = Path(__file__).resolve().parent.parent / "loader" / "graphdef" / "signatures.inc"
HEADER = """\
// Made by scripts/graphdef_signatures.py: Operators (inputs -> outputs) attributes;
//
// An argument is name:TYPE, name:COUNT*TYPE for several tensors of one type, or name:TYPES... for
// several of any types. TYPE is an element type or the attribute that holds it. Attributes that the
// inputs do not settle are name:KIND=DEFAULT, or name:KIND! if they are required.
R"table(
"""
TYPES = {1: "f32", 3: "i32", 7: "string", 8: "c64", 9: "i64", 10: "bool"}
HANDLES = {20: "resource", 21: "variant"}


def argument_text(argument: Any) -> str:
    if argument.type_list_attr == "TArgs":  # older files lack this list, and all have the count
        return "args:num_args*T"
    if argument.type_list_attr:
        return f"{argument.name}:{argument.type_list_attr}..."
    kind = argument.type_attr or {**TYPES, **HANDLES}[argument.type]
    count = f"{argument.number_attr}*" if argument.number_attr else ""
    return f"{argument.name}:{count}{'flow' if argument.name.startswith('flow') else kind}"


def attribute_text(attribute: Any) -> str:
    text: str = attribute.name + ":" + re.sub(r"list\((.*)\)", r"\1s", attribute.type)
    if not attribute.HasField("default_value"):
        return text + "!"
    value = attribute.default_value
    default = {
        "int": str(value.i),
        "bool": str(value.b).lower(),
        "float": f"{value.f:.6g}",
        "string": value.s.decode(),
        "type": TYPES.get(value.type),
        "list(int)": str(list(value.list.i) or "").replace(" ", ""),
    }.get(attribute.type)
    return f"{text}={default}" if default and " " not in default else text


def signature_text(op: Any) -> str:
    settled = {x for a in op.input_arg for x in (a.type_attr, a.number_attr, a.type_list_attr)}
    inputs = [argument_text(one) for one in op.input_arg if one.name != "host_args"]
    arguments = " ".join([*inputs, "->", *map(argument_text, op.output_arg)])
    attributes = [one for one in op.attr if one.name not in settled and one.name != "num_args"]
    return " ".join([f"({arguments})", *map(attribute_text, attributes)]) + ";"


def main() -> int:
    registry = import_module("tensorflow.python.framework.op_def_registry")
    old = TABLE.read_text()
    entries = old.split('R"table(')[1].split(";")[:-1]
    names = {name for entry in entries for name in entry.split("(")[0].split()}
    alike = defaultdict(list)
    for name in sorted(names.union(sys.argv[1:]) - {"--check"}):
        alike[signature_text(registry.get(name))].append(name)
    lines = [
        textwrap.fill(" ".join([*ops, text]), 100, subsequent_indent="    ", break_on_hyphens=False)
        for text, ops in alike.items()
    ]
    new = HEADER + "\n".join(lines) + '\n)table"\n'
    if "--check" in sys.argv:
        return int(new != old)
    TABLE.write_text(new)
    return 0


if __name__ == "__main__":
    sys.exit(main())
