"""What a TFLite or Circle file can hold besides operators, and the edits that assay makes to it."""

import re
import struct
import subprocess
from unittest.mock import Mock

import numpy as np
import pytest
from conftest import ROOT
from lite_models import (
    Graph,
    Tensor,
    assert_same,
    assert_same_as_litert,
    bell,
    const,
    make_model,
    model_object,
    one_node,
    options,
    result,
    run_litert,
    run_reference,
    save_case,
    schema,
    serialize,
)

SOURCES = ROOT / "loader" / "tflite"
ON_LITERT = ("--backend", "litert:kernels=reference")


def schema_name(snake):
    """The schema's own spelling of a name in snake case."""
    return next(name for name in dir(schema) if name.lower() == snake.replace("_", ""))


def schema_field(table, field):
    """The number and the default of a field, from the function that writes it."""
    builder = Mock()
    getattr(schema, f"{table}Add{field}")(builder, 0)
    number, _, default = builder.method_calls[0].args
    return number, default


def test_operator_codes_are_litert_s():
    names = re.findall(r'"(\w+)"', (SOURCES / "operator_names.cc").read_text().split("});")[0])
    known = {name: code for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    assert {name: code for code, name in enumerate(names)} == known


def test_field_numbers_are_litert_s():
    text = "".join(path.read_text() for path in SOURCES.rglob("*.[ch]*"))
    tables = re.findall(r"namespace (\w+)_field \{\s*enum[^{]*\{([^}]*)\}", text)
    assert len(tables) > 15
    for table, fields in tables:
        is_options = table.startswith(("stable", "reduce"))
        name = schema_name(table + ("options" if is_options else ""))
        for field, number in re.findall(r"k(\w+) = (\d+)", fields):
            assert schema_field(name, field)[0] == int(number), (table, field)


def test_options_are_litert_s():
    text = (SOURCES / "options.h").read_text()
    tables = re.findall(r"namespace (\w+_options) \{(.*?)\n\}", text, re.DOTALL)
    assert len(tables) > 40
    for table, fields in tables:
        name = schema_name(table)
        for field, tag, number, default in re.findall(r"k(\w+)\{(\d+), (\d+),? ?(\w*)\}", fields):
            assert getattr(schema.BuiltinOptions, name) == int(tag), table
            expected = (int(number), int(default.replace("true", "1") or 0))
            assert schema_field(name, field) == expected, (table, field)
    ours = {
        (schema_name(table + "options"), int(tag), int(number))
        for tag, number, table in re.findall(r"\{(\d+), (\d+)\}, +// ([a-z]\w+)", text)
    }
    assert ours == {
        (name, tag, schema_field(name, "FusedActivationFunction")[0])
        for name, tag in vars(schema.BuiltinOptions).items()
        if hasattr(schema, f"{name}AddFusedActivationFunction")
    }


def chain(names=(None, None, None)):
    """tanh(x + w), squared."""
    graph = Graph()
    total = graph.add("ADD", [(2, 3), const(bell(3, seed=5), name="w")], result(name=names[0]))
    bent = graph.add("TANH", [total], result(name=names[1]))
    graph.add("SQUARE", [bent], result(name=names[2]))
    return graph


def verified(assay, *arguments):
    done = assay("verify", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_empty_and_repeated_names_become_unique(assay, tmp_path):
    model, inputs = make_model(chain(["", "x0", "x0"]))
    got = run_reference(assay, tmp_path, model, inputs)
    assert_same(got, {"x0#4": run_litert(model, inputs)["x0"]})
    assert "3 nodes checked" in verified(assay, *save_case(tmp_path, model, inputs))


def test_cuts_reach_the_backend(assay, tmp_path):
    model, inputs = make_model(chain(["sum", "bent", "y"]))
    x, w = inputs["x0"], bell(3, seed=9)
    for fed, output, expected in [
        ({"sum": x}, "bent", np.tanh(x)),
        ({"x0": x, "w": w}, "sum", x + w),
        ({"x0": x, "bent": 2 * x}, "y", 4 * x * x),
    ]:
        for backend in ((), ON_LITERT):
            got = run_reference(assay, tmp_path, model, fed, "--output", output, *backend)
            assert_same(got, {output: expected})


def test_a_cut_at_one_of_a_node_s_outputs(assay, tmp_path):
    graph = Graph()
    halves = [result(name="a", shape=[2]), result(name="b", shape=[2])]
    graph.add("SPLIT", [0, (4,)], halves, options("Split", numSplits=2))
    graph.add("SUB", halves, result(name="y"))
    model, inputs = make_model(graph)
    inputs["a"] = bell(2, seed=3)
    for backend in ((), ON_LITERT):
        got = run_reference(assay, tmp_path, model, inputs, *backend)
        assert_same(got, {"y": inputs["a"] - inputs["x0"][2:]})


def with_weights_at(offset):
    """The flatbuffer of `chain`, its inputs, and its weights, which belong at `offset`."""
    graph = chain()
    model = model_object(graph)
    buffer = model.buffers[1]
    data, buffer.data = buffer.data.tobytes(), None
    buffer.offset, buffer.size = offset, len(data)
    return serialize(model), graph.feeds(), data


def test_weights_after_the_flatbuffer_survive_taps(assay, tmp_path):
    model, inputs, data = with_weights_at(4096)
    case = save_case(tmp_path, model.ljust(4096, b"\0") + data, inputs)
    assert "3 nodes checked" in verified(assay, *case)


def test_weights_past_4_gb(assay, tmp_path):
    model, inputs, data = with_weights_at(1 << 32)
    case = save_case(tmp_path, model, inputs)
    assert "cut short" in assay("run", *case).stderr
    with case[0].open("r+b") as file:  # the gap takes no room on the disk
        file.seek(1 << 32)
        file.write(data)
    assert assay("run", *case, "-o", tmp_path / "out.npz").returncode == 0
    case[0].unlink()
    assert_same(np.load(tmp_path / "out.npz"), run_litert(*make_model(chain())))


def signature(key, subgraph, inputs, outputs):
    def entries(names):
        return [schema.TensorMapT(name=name, tensorIndex=index) for name, index in names.items()]

    return schema.SignatureDefT(entries(inputs), entries(outputs), key, subgraph)


def test_signatures(assay, tmp_path):
    second = Graph()
    second.add("NEG", [(2, 3)], result(name="negated"))
    packed = model_object(chain(["sum", "bent", "y"]), second)
    packed.signatureDefs = [
        signature("other", 1, {"value": 0}, {"answer": 1}),
        signature("serving_default", 0, {"features": 0}, {"score": 4}),
    ]
    model, x = serialize(packed), bell(2, 3)
    got = run_reference(assay, tmp_path, model, {"features": x}, "--output", "score")
    assert_same(got, run_litert(model, {"x0": x}))
    for backend in ((), ON_LITERT):
        got = run_reference(assay, tmp_path, model, {"value": x}, "--signature", "other", *backend)
        assert_same(got, {"negated": -x})
    done = assay("inspect", tmp_path / "model.tflite", "--signature", "third")
    assert done.returncode == 2
    assert '"other", "serving_default"' in done.stderr


def test_open_axes_default_to_the_saved_sizes(assay, tmp_path):
    x = Tensor(bell(1, 7, 3), fields={"shapeSignature": [-1, -1, 3]})
    model, _ = one_node("ABS", x, results=result(name="y"))
    assert run_reference(assay, tmp_path, model, None)["y"].shape == (1, 7, 3)
    assert_same_as_litert(assay, tmp_path, model, {"x0": bell(2, 5, 3)})


def test_pad_with_run_time_amounts_keeps_its_rank(assay, tmp_path):
    model, _ = one_node("PAD", (1, 3, 2, 2), np.ones((4, 2), np.int32), identifier=b"CIR0")
    assert "f32[?,?,?,?]" in assay("inspect", *save_case(tmp_path, model)).stdout


def sparse_level(size, segments=None, indices=None):
    level = schema.DimensionMetadataT(denseSize=size)
    if segments:
        level.format = schema.DimensionType.SPARSE_CSR
        level.arraySegmentsType = schema.SparseIndexVector.Int32Vector
        level.arraySegments = schema.Int32VectorT(segments)
        level.arrayIndicesType = schema.SparseIndexVector.Uint8Vector
        level.arrayIndices = schema.Uint8VectorT(indices)
    return level


@pytest.mark.parametrize(
    ("order", "blocked", "levels", "count"),
    [
        ([0, 1], None, [(4,), (6, [0, 2, 2, 3, 5], [0, 5, 3, 1, 2])], 5),
        ([1, 0], None, [(6, [0, 2], [1, 4]), (4,)], 8),
        ([0, 1, 2, 3], [0, 1], [(2,), (2, [0, 1, 3], [1, 0, 1]), (2,), (3,)], 18),
        ([0, 1, 2], [1], [(4,), (3, [0, 1, 1, 1, 3], [2, 0, 1]), (2,)], 6),
    ],
)
def test_sparse_weights(assay, tmp_path, order, blocked, levels, count):
    layout = schema.SparsityParametersT(order, blocked, [sparse_level(*one) for one in levels])
    graph = Graph()
    dense = graph.add("DENSIFY", [const(bell(count), shape=[4, 6], fields={"sparsity": layout})])
    graph.add("ADD", [(4, 6), dense])
    assert_same_as_litert(assay, tmp_path, *make_model(graph))


def test_weights_of_four_bits(assay, tmp_path):
    values = np.int8([-8, 7, -1, 0, 3])
    model, _ = one_node("CAST", const(values, dtype="INT4"), results=result(name="y"))
    assert_same(run_reference(assay, tmp_path, model, None), {"y": values.astype(np.float32)})


def test_unknown_operators_keep_their_declared_types(assay, tmp_path):
    graph = Graph()
    found = graph.add("CUSTOM:Mystery", [(2, 3)], result(np.int16, shape=[5, 4]))
    graph.add("SHAPE", [graph.add(300, [found], result(shape=[7]))], np.int32)
    case = save_case(tmp_path, *make_model(graph))
    listing = assay("inspect", case[0], "--tensors").stdout
    assert all(word in listing for word in ("CUSTOM:Mystery", "BUILTIN:300", "i16[5,4]", "f32[7]"))
    done = assay("run", *case)
    assert done.returncode == 2
    assert "(CUSTOM:Mystery): unknown operator" in done.stderr


@pytest.mark.parametrize("is_output", [False, True])
def test_weights_in_another_file_are_refused(assay, tmp_path, is_output):
    graph = Graph()
    weights = result(shape=[3], fields={"externalBuffer": 1})
    graph.add("ADD", [(3,), weights])
    graph.outputs = [weights] if is_output else None
    done = assay("run", *save_case(tmp_path, *make_model(graph)))
    assert done.returncode == 2
    assert "in another file" in done.stderr


def subgraph(values, build):
    graph = Graph(Tensor(value) for value in values)
    graph.outputs = build(graph, *graph.inputs)
    return graph


@pytest.mark.parametrize("truth", [False, True])
def test_if(assay, tmp_path, truth):
    x = bell(2, 3)
    main = Graph()
    branches = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    main.add("IF", [np.array([truth]), x], np.float32, branches)
    model, inputs = make_model(
        main,
        subgraph([x], lambda g, x: [g.add("TANH", [x])]),
        subgraph([x], lambda g, x: [g.add("TRANSPOSE", [x, [1, 0]])]),
    )
    assert_same_as_litert(assay, tmp_path, model, inputs)
    verified(assay, *save_case(tmp_path, model, inputs))


@pytest.mark.parametrize("first", [0, 3])
def test_while_with_a_growing_tensor(assay, tmp_path, first):
    values = [np.int32([first]), bell(2)]
    main = Graph()
    parts = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    main.add("WHILE", values, [np.int32, np.float32], parts)

    def body(g, count, x):
        longer = g.add("CONCATENATION", [x, g.add("SIN", [x])], None, options("Concatenation"))
        return [g.add("ADD", [count, 1]), longer]

    condition = subgraph(values, lambda g, count, _: [g.add("LESS", [count, 3], np.bool_)])
    model, inputs = make_model(main, condition, subgraph(values, body))
    assert_same_as_litert(assay, tmp_path, model, inputs)
    verified(assay, *save_case(tmp_path, model, inputs))


def test_a_subgraph_that_calls_itself_is_refused(assay, tmp_path):
    main = Graph()
    main.add("IF", [np.array([True])], np.bool_, options("If"))
    main.nodes[0][1].append(main.inputs[0])
    done = assay("run", *save_case(tmp_path, *make_model(main)))
    assert done.returncode == 2
    assert "calls itself" in done.stderr


def mutated(model, rng):
    """A few bytes or words changed, or the end cut off."""
    data = bytearray(model)
    if rng.random() < 0.05:
        return data[: rng.integers(8, len(data))]
    for _ in range(rng.integers(1, 4)):
        at = int(rng.integers(8, len(data) - 4))
        if rng.random() < 0.5:
            data[at] = rng.integers(256)
        else:
            word = rng.choice([0, 1, 2, 3, 7, -1, -2, 40, 1 << 15, 2**31 - 1, -(2**31)])
            struct.pack_into("<i", data, at // 4 * 4, word)
    return data


def test_damaged_files_get_an_answer(assay, shared, tmp_path):
    corpus = shared / "corpus"
    found = sorted([*corpus.rglob("*.tflite"), *corpus.rglob("*.circle")])
    small = [path for path in found if path.stat().st_size < 20_000]
    rng = np.random.default_rng(0)
    for trial in range(400):
        source = small[rng.integers(len(small))]
        path = tmp_path / "damaged"
        path.write_bytes(mutated(source.read_bytes(), rng))
        done = subprocess.run([assay.binary, "run", path], capture_output=True, timeout=60)
        assert done.returncode in (0, 2), (trial, source, done.stderr)
        assert b"internal" not in done.stderr, (trial, source, done.stderr)
