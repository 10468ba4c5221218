"""Writes the tables of operand and attribute names that `assay op` and the model writers use.

The rules know operands only by position, so the names come from the packages that define the
formats. Run it from the checkout after adding an operator to docs/operators.md.
"""

import inspect
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ROOT = Path(__file__).resolve().parent.parent
HEADER = "// Written by scripts/signatures.py.\n"
# A literal operand takes the first of these that its operator allows.
LITERAL_TYPES = {
    "float": "f32",
    "int64": "i64",
    "int32": "i32",
    "uint8": "u8",
    "int8": "i8",
    "bool": "bool",
    "string": "string",
}
ATTRIBUTE_KINDS = {1: "f", 2: "i", 3: "s", 4: "t", 6: "fs", 7: "is", 8: "ss"}
LITE_TYPES = {"Bool": "bool", "Float32": "f32", "Int8": "i8", "Int32": "i32", "Int64": "i64"}
LITE_TYPES |= {"Uint8": "u8", "Uint32": "u32"}
LITE_ENUMERATIONS = {
    "padding": "Padding",
    "fused_activation_function": "ActivationFunctionType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
    "mode": "MirrorPadMode",
    "combiner": "CombinerType",
    "type": "LSHProjectionType",
}
SECOND_UNION = 1000


def supported_onnx_operators() -> set[str]:
    text = (ROOT / "docs" / "operators.md").read_text()
    sections = re.findall(r"^## ONNX(?:, (\S+))? \(\d+\)\n([^#]*)", text, re.MULTILINE)
    return {
        f"{domain}.{op}" if domain else op
        for domain, names in sections
        for op in re.findall(r"\w+", names)
    }


def onnx_operand(operand: Any, group: str, constraints: dict[str, Any]) -> str:
    allowed = constraints.get(group, [group])
    dtype = next((ours for name, ours in LITERAL_TYPES.items() if f"tensor({name})" in allowed), "")
    mark = {"Optional": "?", "Variadic": "*"}.get(operand.option.name, "")
    name = operand.name.replace(" ", "_")
    return f"{name}{mark}:{dtype}:{group if group in constraints else ''}".rstrip(":")


def default_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(default_text, value))}]"
    if isinstance(value, float):
        return f"{value:.7g}"
    return str(value, "utf-8") if isinstance(value, bytes) else str(value)


def onnx_attribute(attribute: Any) -> str:
    import onnx

    text = f"{attribute.name}:{ATTRIBUTE_KINDS.get(int(attribute.type), 'x')}"
    default = onnx.AttributeProto.FromString(attribute._default_value)
    if default.type:
        return f"{text}={default_text(onnx.helper.get_attribute_value(default))}"
    return f"{text}!" if attribute.required else text


def onnx_lines() -> Iterator[str]:
    """One line for each version of an operator that changes its names or defaults."""
    import onnx
    from onnxruntime.capi import onnxruntime_pybind11_state as runtime

    schemas = [(one, "type_str") for one in onnx.defs.get_all_schemas_with_history()]
    schemas += [
        (one, "typeStr")
        for one in runtime.get_all_operator_schema()
        if one.domain == "com.microsoft" or not onnx.defs.has(one.name, one.domain)
    ]
    supported = supported_onnx_operators()
    versions = {}
    for one, group in schemas:
        op = f"{one.domain}.{one.name}" if one.domain else one.name
        constraints = {c.type_param_str: c.allowed_type_strs for c in one.type_constraints}
        if op in supported:
            versions[op, one.since_version] = "|".join(
                " ".join(part)
                for part in (
                    (onnx_operand(x, getattr(x, group), constraints) for x in one.inputs),
                    (onnx_operand(y, "", {}) for y in one.outputs),
                    sorted(map(onnx_attribute, one.attributes.values())),
                )
            )
    last = None
    for (op, version), text in sorted(versions.items()):
        if (op, text) != last:
            yield f"{op} {version}|{text}"
        last = op, text


def members(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


def lite_fields(schema: Any, table: str) -> Iterator[str]:
    reader = getattr(schema, table)
    for function, writer in vars(schema).items():
        if not function.startswith(f"{table}Add"):
            continue
        field = function.removeprefix(f"{table}Add")
        name = re.sub(r"(?<=.)([A-Z])", r"_\1", field).lower()
        found = re.search(r"Prepend(\w+)Slot\((\d+), .*, (\S+)\)", inspect.getsource(writer))
        assert found
        kind, number, default = found.groups()
        if kind == "UOffsetTRelative":
            vector = None
            if hasattr(reader, f"{field}Length"):
                source = inspect.getsource(getattr(reader, f"{field}AsNumpy"))
                vector = re.search(r"(\w+)Flags, o\)", source)
            yield f"{name}:{number}:{LITE_TYPES[vector[1]] + '[]' if vector else 'string'}"
            continue
        is_type = kind == "Int8" and name.endswith(("_type", "_dtype"))
        enumeration = LITE_ENUMERATIONS.get(name, "TensorType" if is_type else "")
        words = ",".join(members(getattr(schema, enumeration)).values()) if enumeration else ""
        yield f"{name}:{number}:{LITE_TYPES[kind]}:{float(default):g}:{words}".rstrip(":")


def lite_lines() -> Iterator[str]:
    """One line for each table of options."""
    from ai_edge_litert import schema_py_generated as schema

    for first, union in ((0, schema.BuiltinOptions), (SECOND_UNION, schema.BuiltinOptions2)):
        for tag, table in members(union).items():
            if tag and (fields := list(lite_fields(schema, table))):
                yield " ".join([table.removesuffix("Options"), str(first + tag), *fields])


def tables() -> dict[Path, str]:
    lines = {"onnx/signatures.inc": onnx_lines(), "tflite/option_tables.inc": lite_lines()}
    return {
        ROOT / "loader" / name: HEADER + "".join(f'"{line}",\n' for line in rows)
        for name, rows in lines.items()
    }


if __name__ == "__main__":
    for path, content in tables().items():
        path.write_text(content)
