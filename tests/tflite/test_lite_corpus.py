"""Real TFLite and Circle models against the values that come with them. Integers match exactly."""

import numpy as np
import pytest
from conftest import SHARED
from lite_models import assert_same, run_litert, run_reference, schema, serialize

CORPUS = SHARED / "corpus"
FORMATS = ("tflite", "circle")
SUITES = ("glow_tflite", "onert_micro_circle", "seanet_int16")


def dense(x, weights, bias):
    return x @ weights.T + bias


# Where the shipped values are not LiteRT's: the real function of the operands.
WRONGLY_SHIPPED = {
    "onert_micro_circle/rsqrt_int8": lambda x: x**-0.5,
    "onert_micro_circle/s16_fully_connected": dense,
    "onert_micro_circle/squared_difference_int8": lambda a, b: (a - b) ** 2,
    "onert_micro_circle/squared_difference_int8_with_broadcasting": lambda a, b: (a - b) ** 2,
    "onert_micro_circle/tanh_int8": np.tanh,
    "seanet_int16/leaky_relu11": lambda x: np.maximum(x, x * np.float32(0.3)),
}
HYBRID = "onert_micro_circle/fully_connected_float_weights_quantized_int8"
LSTM = "onert_micro_circle/unidir_lstm_int8"
DISPUTED = {*WRONGLY_SHIPPED, HYBRID, LSTM}


def cases():
    """The model, its inputs and its expected outputs."""
    for expected in sorted(
        path for kind in FORMATS for path in CORPUS.glob(f"{kind}/*/expected.npz")
    ):
        folder = expected.parent
        model = next(folder.glob("model.*"), folder)
        yield pytest.param(
            model, folder / "inputs.npz", expected, id=f"{folder.parent.name}/{folder.name}"
        )
    for suite in SUITES:
        for model in sorted((CORPUS / "suites" / suite).iterdir() if CORPUS.is_dir() else ()):
            if model.suffix != ".npz" and f"{suite}/{model.stem}" not in DISPUTED:
                values = (model.with_suffix(f".{kind}.npz") for kind in ("inputs", "expected"))
                yield pytest.param(model, *values, id=f"{suite}/{model.stem}")


@pytest.mark.parametrize(("model", "inputs", "expected"), list(cases()))
def test_run_gives_the_expected_values(assay, tmp_path, model, inputs, expected):
    given = ["--inputs", inputs] if inputs.exists() else []
    done = assay("run", model, *given, "-o", tmp_path / "out.npz")
    assert done.returncode == 0, done.stderr
    got = dict(np.load(tmp_path / "out.npz"))
    got[""] = next(iter(got.values()))  # two models leave their only output unnamed
    assert_same(got, np.load(expected), tolerance=1e-4)


class Dispute:
    """A case of one node: the answers of assay, LiteRT and its source, and its real operands."""

    def __init__(self, assay, folder, name):
        path = next(p for p in (CORPUS / "suites").glob(f"{name}.*") if p.suffix != ".npz")
        self.inputs = dict(np.load(path.with_suffix(".inputs.npz")))
        self.model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
        self.model.version = 3
        (self.shipped,) = np.load(path.with_suffix(".expected.npz")).values()
        (self.ours,) = run_reference(assay, folder, path.read_bytes(), self.inputs).values()
        (self.litert,) = run_litert(serialize(self.model), self.inputs).values()

    def real(self, tensor):
        values = self.inputs.get(tensor.name.decode())
        if values is None:
            dtype = {0: np.float32, 2: np.int32, 7: np.int16, 9: np.int8}[tensor.type]
            values = self.model.buffers[tensor.buffer].data.view(dtype).reshape(tensor.shape)
        if not tensor.quantization or tensor.quantization.scale is None:
            return values.astype(float)
        scale = tensor.quantization.scale.reshape(-1, *[1] * (values.ndim - 1))
        return (values.astype(float) - tensor.quantization.zeroPoint[0]) * scale

    def truth(self, function):
        """In steps, but not rounded, if the result is quantized."""
        graph = self.model.subgraphs[0]
        operands = [self.real(graph.tensors[i]) for i in graph.operators[0].inputs]
        if self.ours.dtype.kind == "f":
            return function(*operands)
        if function is dense:  # the bias is in steps of the products
            for i in graph.operators[0].inputs[:2]:
                operands[2] *= graph.tensors[i].quantization.scale[0]
        result, limits = graph.tensors[graph.outputs[0]].quantization, np.iinfo(self.ours.dtype)
        steps = function(*operands) / result.scale[0] + result.zeroPoint[0]
        return np.clip(steps, limits.min, limits.max)


@pytest.mark.parametrize("name", WRONGLY_SHIPPED)
def test_litert_is_right_where_shipped_integers_differ(assay, shared, tmp_path, name):
    case = Dispute(assay, tmp_path, name)
    truth = case.truth(WRONGLY_SHIPPED[name])
    np.testing.assert_array_equal(case.ours, case.litert)
    differs = case.ours != case.shipped
    assert differs.any()
    np.testing.assert_array_equal(case.ours[differs], np.round(truth[differs]))


def test_the_shipped_hybrid_product_leaves_its_input_unquantized(assay, shared, tmp_path):
    case = Dispute(assay, tmp_path, HYBRID)
    np.testing.assert_allclose(case.shipped, case.truth(dense), 1e-6)
    np.testing.assert_allclose(case.ours, case.litert, 1e-6)


def test_the_shipped_integer_lstm_differs_from_litert_in_one_element(assay, shared, tmp_path):
    """Its real value is 47.51, so both are honest. LiteRT needs the intermediate tensors listed."""
    path = CORPUS / "suites" / f"{LSTM}.circle"
    inputs = dict(np.load(path.with_suffix(".inputs.npz")))
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    model.version, model.subgraphs[0].operators[0].intermediates = 3, range(15, 20)
    got = run_reference(assay, tmp_path, path.read_bytes(), inputs)
    assert_same(got, run_litert(serialize(model), inputs))
    (ours,), (shipped,) = got.values(), np.load(path.with_suffix(".expected.npz")).values()
    assert (ours[ours != shipped].tolist(), shipped[ours != shipped].tolist()) == ([47], [48])


def test_double_rounding_gives_the_shipped_leaky_relu(assay, shared, tmp_path):
    case = CORPUS / "suites" / "seanet_int16" / "leaky_relu11"
    model, inputs = (
        case.with_suffix(".tflite").read_bytes(),
        np.load(case.with_suffix(".inputs.npz")),
    )
    got = run_reference(assay, tmp_path, model, inputs, "--rounding", "double")
    assert_same(got, np.load(case.with_suffix(".expected.npz")))
