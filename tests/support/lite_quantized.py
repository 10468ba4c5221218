"""Seeded quantized nodes. Each case adds one to a graph, with random shapes and parameters."""

from functools import partial

import numpy as np
from lite_models import Graph, Tensor, const, make_model, options, result, run_litert

U8, I8, I16, I32, I64 = np.uint8, np.int8, np.int16, np.int32, np.int64


class Draws:
    def __init__(self, seed, dtype):
        self.rng, self.dtype, self.graph = np.random.default_rng(seed), dtype, Graph()
        self.add = self.graph.add

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def size(self, low=1, high=9):
        return int(self.rng.integers(low, high + 1))

    def shape(self, rank=None):
        return [*(self.size(1, 5) for _ in range((rank or self.size(2, 4)) - 1)), self.size(8, 40)]

    def image(self, channels=None):
        return [self.size(1, 2), self.size(5, 12), self.size(5, 12), channels or self.size()]

    def parameters(self, span, dtype=None):
        """A scale that makes the whole range about `span` wide, and a zero point."""
        limits = np.iinfo(dtype or self.dtype)
        scale = span * 2 ** self.rng.uniform(-1, 1) / 2**limits.bits
        return scale, 0 if limits.bits > 8 else self.size(limits.min, limits.max)

    def data(self, shape, span=8, parameters=None, least=None):
        """`least` is the smallest number of steps above the zero point."""
        scale, zero = parameters or self.parameters(span)
        limits = np.iinfo(self.dtype)
        zero = zero if least is None else min(zero, limits.max - 100)
        low = limits.min if least is None else zero + least
        return Tensor(self.rng.integers(low, limits.max + 1, shape).astype(self.dtype), scale, zero)

    def result(self, span=8, dtype=None):
        return result(dtype or self.dtype, *self.parameters(span, dtype))

    def fixed_result(self, scale, zero_as_uint8):
        return result(self.dtype, scale, zero_as_uint8 - (0 if self.dtype == U8 else 128))

    def weights(self, shape, axis=None, bits=8):
        """Of unit size, with a scale for each index along `axis` or one for all."""
        if self.dtype == U8:
            values = self.rng.integers(0, 256, shape).astype(U8)
            return const(values, 2 ** self.rng.uniform(-8, -6), self.size(100, 156))
        top = 2 ** (bits - 1) - 1
        scales = 2 ** self.rng.uniform(-1, 1, 1 if axis is None else shape[axis]) / top
        values = self.rng.integers(-top, top + 1, shape).astype(I8)
        return const(values, scales, axis=axis or 0, dtype="INT4" if bits == 4 else None)

    def product(self, x_shape, shape, axis, bits):
        """Data, weights, bias and result."""
        w = self.weights(shape, self.pick(axis, axis, None), bits)
        if self.dtype == np.float32:
            x = self.rng.normal(self.pick(0, 1), 2, x_shape).astype(np.float32)
            return x, w, const(self.rng.normal(size=shape[axis]).astype(np.float32)), result()
        x = self.data(x_shape)
        scales = np.float32(x.scale) * np.float32(w.scale)
        bias = self.rng.uniform(-4, 4, shape[axis]) / scales
        bias = const(bias.astype(I64 if self.dtype == I16 else I32), scales)
        return x, w, bias, self.result(12 * np.sqrt(np.prod(shape) / shape[axis]))

    def activation(self):
        return {"fusedActivationFunction": self.pick(0, 0, 0, 1, 2, 3)}

    def window(self):
        return {"padding": self.pick(0, 1), "strideH": self.size(1, 2), "strideW": self.size(1, 3)}


def conv(d, bits=8):
    groups, channels = d.pick(1, 1, 1 if d.dtype == U8 else 2), d.size()
    shape = [groups * d.size(2), d.size(1, 3), d.size(1, 3), channels]
    *operands, y = d.product(d.image(groups * channels), shape, 0, bits)
    if d.dtype == np.float32 and groups > 1:  # LiteRT takes a scale for each channel here
        operands[1] = d.weights(shape, 0, bits)
    fields = {**d.window(), **d.activation(), "dilationHFactor": d.size(1, 2)}
    d.add("CONV_2D", operands, y, options("Conv2D", **fields))


def depthwise(d, bits=8):
    channels, times = d.size(2), d.size(1, 3)
    shape = [1, d.size(1, 3), d.size(1, 3), channels * times]
    *operands, y = d.product(d.image(channels), shape, 3, bits)
    if d.dtype == np.float32:  # LiteRT takes a scale for each channel here
        operands[1] = d.weights(shape, 3, bits)
    table = options("DepthwiseConv2D", depthMultiplier=times, **d.window(), **d.activation())
    d.add("DEPTHWISE_CONV_2D", operands, y, table)


def transpose_conv(d):
    image, stride = d.image(), d.size(1, 2)
    shape = [d.size(2), d.size(2, 4), d.size(2, 4), image[3]]
    x, w, bias, y = d.product(image, shape, 0, 8)
    if d.dtype == np.float32:
        w = d.weights(shape, 0)
    size = [image[0], image[1] * stride, image[2] * stride, shape[0]]
    table = options("TransposeConv", padding=0, strideH=stride, strideW=stride)
    d.add("TRANSPOSE_CONV", [size, w, x, bias], y, table)


def fully_connected(d, bits=8):
    shape = [d.size(2, 40), 2 * d.size(1, 30)]
    x, w, bias, y = d.product([d.size(), d.size(1, 2), shape[1]], shape, 0, bits)
    flags = {"keepNumDims": d.pick(True, False), "asymmetricQuantizeInputs": d.pick(True, False)}
    table = options("FullyConnected", **flags, **d.activation())
    d.add("FULLY_CONNECTED", [x, w, d.pick(bias, bias, None)], y, table)


def batch_matmul(d):
    rows, depth, columns = d.size(), d.size(2, 30), d.size(2, 20)
    flags = {"adjX": d.pick(True, False), "adjY": d.pick(True, False)}
    a = [2, *((depth, rows) if flags["adjX"] else (rows, depth))]
    b = [columns, depth] if flags["adjY"] else [depth, columns]
    if d.dtype == np.float32:
        operands, y = [tuple(a), d.weights(d.pick(b, [3, 1, *b]))], result()
    else:
        operands, y = [d.data(a), d.data([2, *b])], d.result(60 * np.sqrt(depth))
    d.add("BATCH_MATMUL", operands, y, options("BatchMatMul", **flags))


def pair(d, **more):
    shape = d.shape()
    return [d.data(shape), d.data(d.pick(shape, shape, shape[-1:], [1]), **more)]


def binary(op, table, span, d):
    d.add(op, pair(d), d.result(span), table and options(table, **d.activation()))


def add_powers_of_two(op, d):
    shape = d.shape()
    operands = [d.data(shape, parameters=(2.0**-e, 0)) for e in d.pick((12, 14), (13, 12))]
    d.add(op, operands, result(I16, 2.0**-12), options(op.title(), potScaleInt16=True))


def divide(d):
    """LiteRT shifts by more than 31 bits if a quotient is tiny, so these are not."""
    shape = d.shape()
    a, b = d.data(shape, least=64), d.data(d.pick(shape, [1]), least=1)
    if d.dtype == I16:
        a.value |= 1 << 14
    d.add("DIV", [a, b], d.result(d.pick(4, 8)), options("Div", **d.activation()))


def prelu(d):
    shape = d.shape()
    slopes = d.weights(shape[-1:]) if d.dtype == I16 else d.data(shape[-1:], 2)
    slopes.is_constant = True
    d.add("PRELU", [d.data(shape), slopes], d.result())


def comparison(op, d):
    d.add(op, pair(d, span=d.pick(8, 1)), np.bool_)


def unary(op, d, span=8, result_span=8, least=None, table=None):
    d.add(op, [d.data([3, 400], span, least=least)], d.result(result_span), table and table(d))


def squashing(op, d):
    y = d.fixed_result(1 / 256, 0) if op == "LOGISTIC" else d.fixed_result(1 / 128, 128)
    parameters = d.pick(None, None, (2.0**-12, 0), (2.0**-11, 0)) if d.dtype == I16 else None
    y = result(I16, 2.0**-15) if d.dtype == I16 else y
    d.add(op, [d.data([3, 400], 16, parameters)], y)


def softmax(d, wide=False):
    y = result(I16, 2.0**-15) if d.dtype == I16 else d.fixed_result(1 / 256, 0)
    y = result(I16, 2.0**-16, -32768) if wide else y
    table = options("Softmax", beta=d.pick(1.0, 1.0, 0.5, 2.3))
    d.add("SOFTMAX", [d.data(d.shape(), d.pick(4, 16, 60))], y, table)


def log_softmax(d):
    d.add("LOG_SOFTMAX", [d.data(d.shape(), d.pick(4, 16, 60))], d.fixed_result(1 / 16, 255))


def l2_normalization(d):
    d.add("L2_NORMALIZATION", [d.data(d.shape())], d.fixed_result(1 / 128, 128), options("L2Norm"))


def pool(op, d):
    sizes = {"filterHeight": d.size(1, 4), "filterWidth": d.size(1, 4)}
    d.add(op, [d.data(d.image())], None, options("Pool2D", **sizes, **d.window(), **d.activation()))


def reduction(op, span, d):
    axes = d.pick([1, 2], [1, 2], [-1], [0, 3, 0], [2])
    table = options("Reducer", keepDims=d.pick(True, False))
    d.add(op, [d.data(d.image()), axes], d.result(span) if span else None, table)


def product(d):
    d.add("REDUCE_PROD", [d.data([40, d.size(2, 4)], 3), [1]], d.result(8), options("Reducer"))


def resize(d):
    corners, centres = d.pick((True, False), (False, True), (False, False))
    table = options("ResizeBilinear", alignCorners=corners, halfPixelCenters=centres)
    d.add("RESIZE_BILINEAR", [d.data(d.image()), [d.size(1, 30), d.size(1, 30)]], None, table)


def concatenation(d):
    shape = d.shape()
    first = d.data(shape)
    same = None if d.dtype == U8 else (first.scale, first.zero_point)
    parts = [first, d.data(shape, parameters=same)]
    d.add("CONCATENATION", parts, None, options("Concatenation", axis=d.pick(0, -1)))


def quantize(d):
    y = d.result()
    if d.pick(True, False):
        y = result(
            d.dtype, [d.parameters(8)[0] for _ in range(3)], y.zero_point, axis=1, shape=[4, 3, 50]
        )
    halves = np.float32(np.ravel(y.scale)[0]) * (d.rng.integers(-200, 200, (2, 3, 50)) / 2)
    values = np.concatenate([halves, d.rng.normal(0, 3, halves.shape)])
    d.add("QUANTIZE", [values.astype(np.float32)], y)


def requantize(d):
    to = d.pick(I8, I16) if d.dtype == I16 else d.pick(U8, I8, I16)
    d.add("QUANTIZE", [d.data([3, 400])], d.result(dtype=to))


def dequantize(d):
    x = d.data(d.shape())
    d.add(
        "DEQUANTIZE",
        [d.pick(x, d.weights([4, 6], 1, d.pick(4, 8))) if d.dtype == I8 else x],
        np.float32,
    )


def embedding_lookup(d):
    table = d.weights([7, 2 * d.size()], d.pick(0, None), d.pick(4, 8))
    d.add("EMBEDDING_LOOKUP", [d.rng.integers(0, 7, 5).astype(I32), table], np.float32)


def leaky_options(d):
    return options("LeakyRelu", alpha=d.pick(0.01, 0.2, 0.3, 1.5))


def gelu_options(d):
    return options("Gelu", approximate=d.pick(True, False))


BYTES, SIGNED, ALL = (U8, I8), (I8, I16), (U8, I8, I16)
HYBRID = (np.float32,)
COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
RELUS = ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
CASES = {
    "conv": (conv, ALL + HYBRID),
    "conv_int4": (partial(conv, bits=4), SIGNED),
    "depthwise": (depthwise, ALL + HYBRID),
    "depthwise_int4": (partial(depthwise, bits=4), (I8,)),
    "transpose_conv": (transpose_conv, ALL + HYBRID),
    "fully_connected": (fully_connected, ALL + HYBRID),
    "fully_connected_int4": (partial(fully_connected, bits=4), SIGNED + HYBRID),
    "batch_matmul": (batch_matmul, SIGNED + HYBRID),
    "add": (partial(binary, "ADD", "Add", 16), ALL),
    "sub": (partial(binary, "SUB", "Sub", 16), ALL),
    "add_powers_of_two": (partial(add_powers_of_two, "ADD"), (I16,)),
    "sub_powers_of_two": (partial(add_powers_of_two, "SUB"), (I16,)),
    "mul": (partial(binary, "MUL", "Mul", 40), ALL),
    "div": (divide, ALL),
    "squared_difference": (partial(binary, "SQUARED_DIFFERENCE", None, 100), (I8,)),
    "prelu": (prelu, ALL),
    **{op.lower(): (partial(comparison, op), ALL) for op in COMPARISONS},
    **{op.lower(): (partial(unary, op), BYTES) for op in RELUS},
    "relu_int16": (partial(unary, "RELU"), (I16,)),
    "relu6_int16": (partial(unary, "RELU6"), (I16,)),
    "leaky_relu": (partial(unary, "LEAKY_RELU", table=leaky_options), ALL),
    "abs": (partial(unary, "ABS"), SIGNED),
    "hard_swish": (partial(unary, "HARD_SWISH"), BYTES),
    "elu": (partial(unary, "ELU"), (I8,)),
    "gelu": (partial(unary, "GELU", table=gelu_options), ALL),
    "exp": (partial(unary, "EXP", span=4, result_span=20), SIGNED),
    "log": (partial(unary, "LOG", least=1), SIGNED),
    "sqrt": (partial(unary, "SQRT", least=0), SIGNED),
    "rsqrt": (partial(unary, "RSQRT", least=1), SIGNED),
    "logistic": (partial(squashing, "LOGISTIC"), ALL),
    "tanh": (partial(squashing, "TANH"), ALL),
    "softmax": (softmax, ALL),
    "softmax_to_int16": (partial(softmax, wide=True), (I8,)),
    "log_softmax": (log_softmax, BYTES),
    "l2_normalization": (l2_normalization, BYTES),
    "average_pool": (partial(pool, "AVERAGE_POOL_2D"), ALL),
    "max_pool": (partial(pool, "MAX_POOL_2D"), ALL),
    "mean": (partial(reduction, "MEAN", 8), ALL),
    "sum": (partial(reduction, "SUM", 100), ALL),
    "reduce_max": (partial(reduction, "REDUCE_MAX", None), ALL),
    "reduce_min": (partial(reduction, "REDUCE_MIN", None), ALL),
    "reduce_prod": (product, SIGNED),
    "resize_bilinear": (resize, ALL),
    "concatenation": (concatenation, ALL),
    "quantize": (quantize, ALL),
    "requantize": (requantize, ALL),
    "dequantize": (dequantize, ALL),
    "embedding_lookup": (embedding_lookup, (I8,)),
}


def seeded_model(names, dtype, count, seed=0):
    """`count` unconnected nodes of each named case, whose results are all outputs."""
    draws = Draws(seed, dtype)
    for name in names:
        for _ in range(count):
            CASES[name][0](draws)
    draws.graph.outputs = [node[2][0] for node in draws.graph.nodes]
    # XNNPACK leaves a node to the built-in kernels unless the file declares its result's shape.
    values = run_litert(*make_model(draws.graph))
    for y in draws.graph.outputs:
        y.shape = values[draws.graph.name(y)].shape
    return make_model(draws.graph)
