"""LSTM, RNN and SVDF over several steps, against LiteRT's reference kernels."""

import numpy as np
import pytest
from lite_models import RELU, TANH, Tensor, const, one_node, options, result, save_case
from lite_steps import assert_same_steps, shuffled_steps, variable, verify_steps

BATCH, TIME, FEATURES, UNITS = 2, 4, 5, 6


class Floats:
    """Makes a cell's constants. Hybrid weights are int8."""

    def __init__(self, hybrid=False, seed=0):
        self.rng, self.hybrid = np.random.default_rng(seed), hybrid

    def input(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def bias(self, *shape):
        return const(self.input(*shape) / 2)

    def weights(self, *shape):
        if not self.hybrid:
            return self.bias(*shape)
        return const(self.rng.integers(-127, 128, shape, np.int8), self.rng.uniform(0.004, 0.008))

    gain = bias
    peephole = weights


def lstm_weights(make, features, coupled=False, peepholes=False, outputs=None):
    """Operands 1 to 17 of an LSTM."""

    def gates(maker, *shape, count=4):
        return [None if coupled and i == 0 else maker(*shape) for i in range(count)]

    return [
        *gates(make.weights, UNITS, features),
        *gates(make.weights, UNITS, outputs or UNITS),
        *(gates(make.peephole, UNITS, count=3) if peepholes else [None] * 3),
        *gates(make.bias, UNITS),
        *([make.weights(outputs, UNITS), make.bias(outputs)] if outputs else [None] * 2),
    ]


def sequence_shape(time_major):
    return (TIME, BATCH, FEATURES) if time_major else (BATCH, TIME, FEATURES)


def lstm_node(x, weights, state, gains, time_major, settings, **more):
    """`time_major` is None for the operator that takes one step."""
    settings = {"fusedActivationFunction": TANH, **settings}
    if time_major is None:
        op, table = "LSTM", options("LSTM", **settings)
    else:
        op = "UNIDIRECTIONAL_SEQUENCE_LSTM"
        table = options("UnidirectionalSequenceLSTM", timeMajor=time_major, **settings)
    return one_node(op, x, *weights, *state, *gains, options=table, **more)


def lstm(make, time_major, norm=False, settings=None, diagonal=False, **form):
    x = make.input(*((BATCH, FEATURES) if time_major is None else sequence_shape(time_major)))
    weights = lstm_weights(make, FEATURES, **form)
    if diagonal:
        weights[4:8] = [make.weights(UNITS) for _ in range(4)]
    gains = [make.gain(UNITS) if norm and w else None for w in weights[:4]]
    state = [variable(BATCH, form.get("outputs", UNITS)), variable(BATCH, UNITS)]
    return lstm_node(x, weights, state, gains, time_major, settings or {})


def two_way_lstm(make, time_major, merge, auxiliary=None, **form):
    """An auxiliary input is "weighted", or else is the backward direction's own."""
    x = make.input(*sequence_shape(time_major))
    weights = [w for _ in range(2) for w in lstm_weights(make, FEATURES, **form)]
    state = [variable(BATCH, n) for n in (form.get("outputs", UNITS), UNITS) * 2]
    extra = [make.input(*x.shape) if auxiliary else None]
    extra += [make.weights(UNITS, FEATURES) if auxiliary == "weighted" else None for _ in range(8)]
    table = options(
        "BidirectionalSequenceLSTM",
        fusedActivationFunction=TANH,
        timeMajor=time_major,
        mergeOutputs=merge,
    )
    results = [np.float32] * (1 if merge else 2)
    op = "BIDIRECTIONAL_SEQUENCE_LSTM"
    return one_node(op, x, *weights, *state, *extra, results=results, options=table)


def basic_lstm(make):
    state = [variable(BATCH, UNITS) for _ in range(2)]
    weights = make.weights(4 * UNITS, FEATURES + UNITS), make.bias(4 * UNITS)
    table = options("LSTM", fusedActivationFunction=TANH, kernelType=1)
    x = make.input(BATCH, FEATURES)
    return one_node(
        "LSTM", x, state[0], *weights, state[1], results=[np.float32] * 4, options=table
    )


def rnn_operands(make):
    weights = make.weights(UNITS, FEATURES), make.weights(UNITS, UNITS)
    return [*weights, make.bias(UNITS), variable(BATCH, UNITS)]


def rnn(make, time_major, **settings):
    settings = {"fusedActivationFunction": TANH, **settings}
    if time_major is None:
        x, op, table = make.input(BATCH, FEATURES), "RNN", options("RNN", **settings)
    else:
        x, op = make.input(*sequence_shape(time_major)), "UNIDIRECTIONAL_SEQUENCE_RNN"
        table = options("SequenceRNN", timeMajor=time_major, **settings)
    return one_node(op, x, *rnn_operands(make), options=table)


def two_way_rnn(make, time_major, merge, auxiliary=None):
    x = make.input(*sequence_shape(time_major))
    extra = [make.input(*x.shape) if auxiliary else None]
    extra += [make.weights(UNITS, FEATURES) if auxiliary == "weighted" else None for _ in range(2)]
    table = options(
        "BidirectionalSequenceRNN",
        fusedActivationFunction=TANH,
        timeMajor=time_major,
        mergeOutputs=merge,
    )
    operands = [x, *rnn_operands(make), *rnn_operands(make), *extra]
    results = [np.float32] * (1 if merge else 2)
    return one_node("BIDIRECTIONAL_SEQUENCE_RNN", *operands, results=results, options=table)


def svdf(make, rank, bias=True, **settings):
    filters, memory = rank * UNITS, 3
    operands = [make.input(BATCH, FEATURES), make.weights(filters, FEATURES)]
    operands += [make.weights(filters, memory), make.bias(UNITS) if bias else None]
    state = variable(BATCH, filters * memory)
    return one_node("SVDF", *operands, state, options=options("SVDF", rank=rank, **settings))


CLIPS = {"cellClip": 0.7, "projClip": 0.4}
ASYMMETRIC = {"asymmetricQuantizeInputs": True}
CELLS = {
    "one step": lambda make: lstm(make, None),
    "one step with everything": lambda make: lstm(
        make, None, norm=True, settings=CLIPS, peepholes=True, outputs=3
    ),
    "time major": lambda make: lstm(make, True, settings=ASYMMETRIC),
    "batch major, clipped": lambda make: lstm(make, False, settings=CLIPS, outputs=3),
    "coupled gates": lambda make: lstm(make, True, norm=True, coupled=True, peepholes=True),
    "relu": lambda make: lstm(make, False, settings={"fusedActivationFunction": RELU}),
    "both ways": lambda make: two_way_lstm(make, True, False, peepholes=True, outputs=3),
    "both ways, merged": lambda make: two_way_lstm(make, True, True, coupled=True),
    "both ways, stacked": lambda make: two_way_lstm(make, True, False, "weighted"),
    "both ways, apart": lambda make: two_way_lstm(make, False, False, "own"),
    "rnn": lambda make: rnn(make, None, fusedActivationFunction=RELU),
    "rnn, time major": lambda make: rnn(make, True, **ASYMMETRIC),
    "rnn, batch major": lambda make: rnn(make, False),
    "rnn both ways": lambda make: two_way_rnn(make, False, True),
    "svdf": lambda make: svdf(make, 1, bias=False),
    "svdf of rank 2": lambda make: svdf(make, 2, fusedActivationFunction=RELU, **ASYMMETRIC),
}
# LiteRT's own two-way cells go wrong in some forms, which are left out: an LSTM that is batch major
# and merged, an RNN that is batch major with an input for each direction, and a hybrid RNN that is
# time major or stacked.
FLOAT_CELLS = {
    "basic": basic_lstm,
    "diagonal": lambda make: lstm(make, True, diagonal=True),
    "rnn both ways, stacked": lambda make: two_way_rnn(make, False, True, "weighted"),
    "rnn both ways, apart": lambda make: two_way_rnn(make, True, False, "own"),
}


@pytest.mark.parametrize(
    ("name", "hybrid"),
    [(name, False) for name in CELLS | FLOAT_CELLS] + [(name, True) for name in CELLS],
)
def test_float_and_hybrid_cells(assay, tmp_path, name, hybrid):
    model, inputs = (CELLS | FLOAT_CELLS)[name](Floats(hybrid))
    assert_same_steps(assay, tmp_path, model, shuffled_steps(inputs))


class Integers:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def numbers(self, dtype, *shape):
        return self.rng.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, shape, dtype)

    def scale(self, about):
        return about * self.rng.uniform(0.5, 2)

    def zero_point(self):
        return self.rng.integers(-30, 30)

    def input(self, *shape):
        return Tensor(self.numbers(np.int8, *shape), self.scale(0.02), self.zero_point())

    def weights(self, *shape):
        return const(self.numbers(np.int8, *shape), self.scale(0.005))

    def peephole(self, *shape):
        return const(self.numbers(np.int16, *shape), self.scale(2e-5))

    gain = peephole

    def bias(self, *shape):
        return const(self.numbers(np.int16, *shape).astype(np.int32) // 8, 1e-4)


def integer_lstm(make, time_major, norm=False, settings=None, **form):
    x = make.input(*((BATCH, FEATURES) if time_major is None else sequence_shape(time_major)))
    weights = lstm_weights(make, FEATURES, **form)
    gains = [make.gain(UNITS) if norm and w else None for w in weights[:4]]
    hidden = make.scale(1 / 128), make.zero_point()
    output = (make.scale(1 / 128), make.zero_point()) if "outputs" in form else hidden
    state = [
        variable(
            BATCH, form.get("outputs", UNITS), dtype=np.int8, scale=output[0], zero_point=output[1]
        ),
        variable(BATCH, UNITS, dtype=np.int16, scale=2.0 ** make.rng.integers(-14, -8)),
    ]
    inner = [result(np.int16, make.scale(2**-12)) for _ in range(4)] + [result(np.int8, *hidden)]
    more = {"results": result(np.int8, *output), "intermediates": inner}
    return lstm_node(x, weights, state, gains, time_major, settings or {}, **more)


def integer_basic_lstm(make):
    def activations(*shape):
        return make.numbers(np.uint8, *shape), 1 / 128, 128

    # A multiplier below 1/2 would bring in a shift, whose ties LiteRT breaks by the processor.
    weights = const(
        make.numbers(np.uint8, 4 * UNITS, FEATURES + UNITS) // 4, make.scale(1 / 32), 30
    )
    bias = const(make.bias(4 * UNITS).value, weights.scale / 128)
    output = variable(BATCH, UNITS, dtype=np.uint8, scale=1 / 128, zero_point=128)
    memory = variable(BATCH, UNITS, dtype=np.int16, scale=2**-11)
    results = [result(np.uint8, 1 / 128, 128), result(np.int16, 2**-11)]
    results += [result(np.uint8, 1 / 128, 128), result(np.int16, 2**-12)]
    table = options("LSTM", fusedActivationFunction=TANH, kernelType=1)
    x = Tensor(*activations(BATCH, FEATURES))
    return one_node("LSTM", x, output, weights, bias, memory, results=results, options=table)


def integer_svdf(make, rank):
    filters, memory = rank * UNITS, 3
    in_time = const(make.numbers(np.int16, filters, memory) // 16, make.scale(5e-4))
    operands = [make.input(BATCH, FEATURES), make.weights(filters, FEATURES), in_time]
    state = variable(BATCH, filters * memory, dtype=np.int16, scale=make.scale(2e-4))
    table = options("SVDF", rank=rank, fusedActivationFunction=RELU)
    y = result(np.int8, make.scale(0.03), make.zero_point())
    return one_node("SVDF", *operands, make.bias(UNITS), state, results=y, options=table)


INTEGER_CELLS = {
    "one step": lambda make: integer_lstm(make, None, norm=True, outputs=3),
    "time major": lambda make: integer_lstm(make, True),
    "batch major": lambda make: integer_lstm(make, False, settings=CLIPS, outputs=3),
    "coupled gates": lambda make: integer_lstm(make, True, norm=True, coupled=True),
    "peepholes": lambda make: integer_lstm(make, False, peepholes=True, outputs=UNITS),
    "basic": integer_basic_lstm,
    "svdf": lambda make: integer_svdf(make, 1),
    "svdf of rank 3": lambda make: integer_svdf(make, 3),
}


@pytest.mark.parametrize("name", INTEGER_CELLS)
def test_integer_cells_match_to_the_bit(assay, tmp_path, name):
    for seed in range(6):
        model, inputs = INTEGER_CELLS[name](Integers(seed))
        expected = assert_same_steps(assay, tmp_path, model, shuffled_steps(inputs, 5))
        assert len(np.unique(next(iter(expected[-1].values())))) > 2


@pytest.mark.parametrize(
    "case",
    [
        CELLS["one step with everything"](Floats()),
        CELLS["both ways"](Floats()),
        CELLS["batch major, clipped"](Floats(hybrid=True)),
        CELLS["svdf of rank 2"](Floats()),
        INTEGER_CELLS["coupled gates"](Integers(0)),
    ],
    ids=["lstm", "both ways", "hybrid", "svdf", "integer"],
)
def test_verify_raises_no_alarm_at_later_steps(assay, tmp_path, case):
    model, inputs = case
    assert verify_steps(assay, tmp_path, model, shuffled_steps(inputs, 8))["verdict"] == "agrees"


@pytest.mark.parametrize("name", ["time major", "svdf"])
def test_state_that_no_tap_shows_is_inherited(assay, tmp_path, name):
    """Another file's variables are not tapped."""
    model, inputs = CELLS[name](Floats())
    other = save_case(tmp_path, model, name="other")
    report = verify_steps(assay, tmp_path, model, shuffled_steps(inputs, 30), "--against", *other)
    assert report["verdict"] == "agrees"


def test_verify_finds_a_fault_that_needs_state(assay, tmp_path):
    def with_recurrent_gain(gain):
        make = Floats()
        operands = rnn_operands(make)
        operands[1].value *= np.float32(gain)
        table = options("RNN", fusedActivationFunction=TANH)
        return one_node("RNN", make.input(BATCH, FEATURES), *operands, options=table)

    model, inputs = with_recurrent_gain(1)
    other = save_case(tmp_path, with_recurrent_gain(1.0001)[0], name="other")
    report = verify_steps(
        assay, tmp_path, model, shuffled_steps(inputs), "--against", *other, status=1
    )
    assert (report["first_wrong"]["op"], report["first_wrong"]["step"]) == ("RNN", 1)


def test_an_svdf_without_its_second_weights_is_refused(assay, tmp_path):
    done = assay("run", *save_case(tmp_path, *one_node("SVDF", (2, 3), (4, 3))))
    assert done.returncode == 2
    assert "input 2 is missing" in done.stderr


def test_a_state_of_the_wrong_size_is_refused(assay, tmp_path):
    make = Floats()
    operands = [make.input(BATCH, FEATURES), *rnn_operands(make)[:3], variable(BATCH, UNITS + 1)]
    done = assay("run", *save_case(tmp_path, *one_node("RNN", *operands)), "-o", tmp_path / "y.npz")
    assert done.returncode == 2
    assert "node #0 (RNN)" in done.stderr
