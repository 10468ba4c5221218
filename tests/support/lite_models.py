"""Builds small TFLite and Circle models for tests, and runs them on assay and on LiteRT."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4
KERNELS = {
    "reference": OpResolverType.BUILTIN_REF,
    "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "xnnpack": OpResolverType.AUTO,
}


def bell(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


@dataclass(eq=False)
class Tensor:
    """With a value, a model input or a constant. Without, a result or a variable.

    `dtype` is NumPy's, or a name in the schema such as "INT4" or "RESOURCE". `fields` go to the
    schema's tensor as they are, such as `isVariable` or `shapeSignature`.
    """

    value: object = None
    scale: object = None  # one, or one for each channel along `axis`
    zero_point: object = 0
    axis: int = 0
    dtype: object = None
    shape: object = None
    is_constant: bool = False
    name: object = None
    fields: dict = field(default_factory=dict)


def const(value, scale=None, zero_point=0, **more):
    """Python's integers become int32, and its floats float32."""
    if not isinstance(value, np.ndarray | np.generic):
        value = np.asarray(value)
        value = value.astype({"i": np.int32, "f": np.float32}.get(value.dtype.kind, value.dtype))
    return Tensor(np.asarray(value), scale, zero_point, is_constant=True, **more)


def result(dtype=np.float32, scale=None, zero_point=0, **more):
    return Tensor(None, scale, zero_point, dtype=dtype, **more)


def options(table, **fields):
    """options("Conv2D", strideW=1, ...), with the names of the schema's Python classes."""
    made = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        assert hasattr(made, name), f"{table} has no option {name}"
        setattr(made, name, value)
    return made


def type_code(dtype):
    if not isinstance(dtype, str):
        dtype = "STRING" if np.dtype(dtype).kind in "SUO" else np.dtype(dtype).name.upper()
    return getattr(schema.TensorType, dtype)


def stored_bytes(tensor):
    flat = tensor.value.ravel()
    if flat.dtype.kind in "SUO":
        texts = [t if isinstance(t, bytes) else t.encode() for t in flat]
        ends = np.cumsum([4 * (len(texts) + 2), *map(len, texts)])
        return np.array([len(texts), *ends], np.int32).tobytes() + b"".join(texts)
    if isinstance(tensor.dtype, str) and tensor.dtype[-4:] in ("INT4", "INT2"):
        bits = np.unpackbits(flat.astype(np.uint8)[:, None], axis=1, bitorder="little")
        return np.packbits(bits[:, : int(tensor.dtype[-1])], bitorder="little").tobytes()
    return flat.tobytes()


class Graph:
    """One subgraph. Tensors are named x0, x1, ... if they are inputs, and else t<index>."""

    def __init__(self, inputs=()):
        self.tensors, self.inputs, self.nodes, self.outputs = [], list(inputs), [], None

    def add(self, op, operands, results=None, options=None, **fields):
        """Gives the result, or a list of several.

        `op` is a builtin's name, a code, or "CUSTOM:name". An operand is a Tensor, None, an input
        array, the shape of a random float input (a tuple), or a constant (a list or a number). A
        result is a Tensor or a type; by default there is one, quantized like the first operand.
        `fields` go to the schema's operator, such as `customOptions` and `intermediates`.
        """
        operands = [self._operand(x) for x in operands]
        if results is None:
            like = operands[0]
            results = result(like.dtype or like.value.dtype, like.scale, like.zero_point)
        results = results if isinstance(results, list) else [results]
        results = [y if isinstance(y, Tensor) else result(y) for y in results]
        self.nodes.append((op, operands, results, options, fields))
        return results[0] if len(results) == 1 else results

    def _operand(self, x):
        if isinstance(x, tuple):
            x = bell(*x, seed=len(self.inputs))
        if isinstance(x, np.ndarray | np.generic):
            x = Tensor(np.asarray(x))
        if x is not None and not isinstance(x, Tensor):
            x = const(x)
        if x and x.value is not None and not x.is_constant and x not in self.inputs:
            self.inputs.append(x)
        return x

    def index(self, tensor):
        if tensor is not None and tensor not in self.tensors:
            self.tensors.append(tensor)
        return -1 if tensor is None else self.tensors.index(tensor)

    def name(self, tensor):
        if tensor.name is not None:
            return tensor.name
        if tensor in self.inputs:
            return f"x{self.inputs.index(tensor)}"
        return f"t{self.index(tensor)}"

    def feeds(self):
        return {self.name(x): x.value for x in self.inputs}

    def _pack_tensor(self, tensor, model):
        packed = schema.TensorT()
        packed.name = self.name(tensor)
        packed.type = type_code(tensor.dtype or tensor.value.dtype)
        shape = np.shape(tensor.value) if tensor.shape is None else tensor.shape
        packed.shape = list(shape)
        if tensor.is_constant:
            packed.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = np.frombuffer(stored_bytes(tensor), np.uint8)
        if tensor.scale is not None:
            packed.quantization = q = schema.QuantizationParametersT()
            q.scale = np.atleast_1d(np.float32(tensor.scale))
            q.zeroPoint = np.broadcast_to(np.int64(tensor.zero_point), q.scale.shape).copy()
            q.quantizedDimension = tensor.axis
        vars(packed).update(tensor.fields)
        return packed

    def _pack_node(self, model, op, operands, results, table, fields):
        code, node = schema.OperatorCodeT(), schema.OperatorT()
        if isinstance(op, str):
            op, _, custom = op.partition(":")
            op, code.customCode = getattr(schema.BuiltinOperator, op), custom or None
        code.builtinCode, code.deprecatedBuiltinCode = op, min(op, 127)
        code.version = 2 if op == schema.BuiltinOperator.BROADCAST_TO else 1  # its first
        node.opcodeIndex = len(model.operatorCodes)
        model.operatorCodes.append(code)
        node.inputs = [self.index(x) for x in operands]
        node.outputs = [self.index(y) for y in results]
        if table is not None:
            kind = type(table).__name__[:-1]
            if hasattr(schema.BuiltinOptions2, kind):
                node.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
                node.builtinOptions2 = table
            else:
                node.builtinOptionsType = getattr(schema.BuiltinOptions, kind, 0)
                node.builtinOptions = table
        vars(node).update(fields)
        node.intermediates = [self.index(x) for x in fields.get("intermediates", [])] or None
        return node

    def pack(self, model):
        """By default the last node's results come out."""
        graph = schema.SubGraphT()
        graph.name = "graph"  # OpenCV 5 crashes without one
        graph.inputs = [self.index(x) for x in self.inputs]
        graph.operators = [self._pack_node(model, *node) for node in self.nodes]
        outputs = self.nodes[-1][2] if self.outputs is None else self.outputs
        graph.outputs = [self.index(y) for y in outputs]
        graph.tensors = [self._pack_tensor(tensor, model) for tensor in self.tensors]
        return graph


def model_object(*graphs):
    model = schema.ModelT()
    model.version, model.buffers, model.operatorCodes = 3, [schema.BufferT()], []
    model.subgraphs = [graph.pack(model) for graph in graphs]
    return model


def serialize(model, identifier=b"TFL3"):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=identifier)
    return bytes(builder.Output())


def make_model(*graphs, identifier=b"TFL3"):
    """A file's bytes and its inputs. The first graph is the main one. Circle is b"CIR0"."""
    return serialize(model_object(*graphs), identifier), graphs[0].feeds()


def one_node(op, *operands, results=None, options=None, identifier=b"TFL3", **fields):
    """A file's bytes and its inputs. See `Graph.add`."""
    graph = Graph()
    graph.add(op, operands, results, options, **fields)
    return make_model(graph, identifier=identifier)


def save_case(folder, model, inputs=None, name="model"):
    """Writes the files, and gives the arguments that name them."""
    path = folder / f"{name}.{'circle' if model[4:8] == b'CIR0' else 'tflite'}"
    path.write_bytes(model)
    if not inputs:
        return [path]
    np.savez(folder / f"{name}.npz", **inputs)
    return [path, "--inputs", folder / f"{name}.npz"]


def run_reference(assay, folder, model, inputs, *arguments):
    """Assay's outputs, by name."""
    done = assay("run", *save_case(folder, model, inputs), *arguments, "-o", folder / "out.npz")
    assert done.returncode == 0, done.stderr
    with np.load(folder / "out.npz") as outputs:
        return dict(outputs)


def run_litert(model, inputs, kernels="reference"):
    """LiteRT's outputs, by name."""
    lite = Interpreter(
        model_content=model, num_threads=1, experimental_op_resolver_type=KERNELS[kernels]
    )
    for one in lite.get_input_details():
        if tuple(one["shape"]) != inputs[one["name"]].shape:
            lite.resize_tensor_input(one["index"], inputs[one["name"]].shape)
    lite.allocate_tensors()
    for one in lite.get_input_details():
        lite.set_tensor(one["index"], inputs[one["name"]])
    lite.invoke()
    return {
        one["name"]: lite.get_tensor(one["index"])
        if all(one["shape"])
        else np.zeros(one["shape"], one["dtype"])  # LiteRT refuses to give an empty tensor
        for one in lite.get_output_details()
    }


def assert_same(got, expected, tolerance=1e-5):
    """Floats are within `tolerance` of the largest expected value; anything else is exact."""
    for name, wanted in expected.items():
        assert got[name].shape == wanted.shape, name
        if wanted.dtype.kind in "SUO":
            np.testing.assert_array_equal(got[name].astype(str), wanted.astype(str), err_msg=name)
            continue
        assert got[name].dtype == wanted.dtype, name
        if wanted.dtype.kind == "f":
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(got[name], wanted, 0, tolerance * scale, err_msg=name)
        else:
            np.testing.assert_array_equal(got[name], wanted, err_msg=name)


def assert_same_as_litert(assay, folder, model, inputs, tolerance=1e-5, kernels="reference"):
    expected = run_litert(model, inputs, kernels)
    assert_same(run_reference(assay, folder, model, inputs), expected, tolerance)
