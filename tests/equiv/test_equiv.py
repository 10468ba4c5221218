"""`assay equiv` on small models: the pairing, the blame, and --structure."""

import caffe_models as caffe
import graphdef_models as tf
import lite_models as lite
import numpy as np
import pytest
from guides import run_guide
from onnx_models import bell, make_model, node, save_case

X = {"x": bell(1, 4, 6, 6)}
W = [bell(4, 4, 3, 3, seed=i) / 6 for i in range(3)]
B = [bell(4, seed=10 + i) for i in range(3)]


def convolutions(weights=W, name=lambda text: text):
    """Three layers, each of a convolution, an addition and a ReLU."""
    nodes, last = [], "x"
    for i in range(3):
        conv, total, relu = (name(f"{kind}{i}") for kind in ("conv", "sum", "relu"))
        nodes.append(node("Conv", [name(last), f"w{i}"], [conv], pads=[1] * 4))
        nodes += [node("Add", [conv, f"b{i}"], [total]), node("Relu", [total], [relu])]
        last = f"relu{i}"
    constants = {f"w{i}": w for i, w in enumerate(weights)}
    constants |= {f"b{i}": b.reshape(4, 1, 1) for i, b in enumerate(B)}
    return make_model(nodes, {name("x"): X["x"]}, constants=constants)


def in_lite(folder, weights=W, size=6):
    """The same, fused, in NHWC, and with other names."""
    graph, x = lite.Graph(), (1, size, size, 4)
    for w, b in zip(weights, B, strict=True):
        options = lite.options("Conv2D", strideW=1, strideH=1, fusedActivationFunction=lite.RELU)
        operands = [x, lite.const(w.transpose(0, 2, 3, 1).copy()), lite.const(b)]
        x = graph.add("CONV_2D", operands, options=options)
    return lite.save_case(folder, lite.make_model(graph)[0], name="other")[0]


def in_caffe(folder, weights=W):
    parameters = "convolution_param { num_output: 4 kernel_size: 3 pad: 1 }"
    text, last = "", "x"
    for i, (w, b) in enumerate(zip(weights, B, strict=True)):
        # Each blob has the name that the ONNX model gives to the value before the bias.
        text += caffe.layer("Convolution", parameters, last, f"conv{i}", [w, b], f"layer{i}")
        text += caffe.layer("ReLU", "", f"conv{i}", f"conv{i}", name=f"clip{i}")
        last = f"conv{i}"
    return caffe.save(folder, text, X)[0]


FAULTS = {
    "gain": lambda w: w * np.float32(1.001),
    "one weight": lambda w: w + np.float32(0.1) * (np.arange(w.size).reshape(w.shape) == 5),
    "transposed": lambda w: w.transpose(1, 0, 2, 3),
}


@pytest.mark.parametrize("convert", [in_lite, in_caffe])
def test_a_true_conversion_agrees_layer_by_layer(assay, tmp_path, convert):
    (model,) = save_case(tmp_path, convolutions())
    for pair in ([model, convert(tmp_path)], [convert(tmp_path), model]):
        report = assay.report("equiv", *pair, "--samples", 2)
        assert len(report["pairing"]["inner"]) >= 2
        assert report["nodes_checked"] >= 3


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("layer", range(3))
@pytest.mark.parametrize("convert", [in_lite, in_caffe])
def test_a_fault_is_blamed_on_its_layer_alone(assay, tmp_path, convert, layer, fault):
    weights = [FAULTS[fault](w) if i == layer else w for i, w in enumerate(W)]
    model = save_case(tmp_path, convolutions())
    (wrong,) = assay.report("equiv", *model, convert(tmp_path, weights), status=1)["wrong"]
    assert f"conv{layer}" in wrong["tensors"]
    assert {name[-1] for name in wrong["tensors"]} == {str(layer)}
    assert wrong["other"]["index"] // (2 if convert is in_caffe else 1) == layer


def test_the_layout_is_printed_and_a_runtime_gets_it_too(assay, tmp_path):
    model, other = *save_case(tmp_path, convolutions()), in_lite(tmp_path)
    assert "input  x = x0, by position, NHWC for NCHW" in assay("equiv", model, other).stdout
    report = assay.report("verify", model, "--against", other)
    assert report["backend"]["name"] == "litert"
    assert report["pairing"]["outputs"][0]["axes"] == [0, 3, 1, 2]
    faulty = in_lite(tmp_path, [W[0], -W[1], W[2]])
    report = assay.report("verify", model, "--against", faulty, status=1)
    assert "conv1" in report["first_wrong"]["tensors"]


def test_values_tell_the_layout_where_sizes_cannot(assay, tmp_path):
    model = convolutions()
    for dim in model.graph.input[0].type.tensor_type.shape.dim:
        dim.dim_value = min(dim.dim_value, 4)
    report = assay.report("equiv", *save_case(tmp_path, model), in_lite(tmp_path, size=4))
    assert report["pairing"]["inputs"][0]["axes"] == [0, 3, 1, 2]


def test_a_caffe_net_takes_the_sizes_that_it_is_fed(assay, tmp_path):
    model = convolutions()
    model.graph.input[0].type.tensor_type.shape.dim[3].dim_value = 9
    assay.report("equiv", *save_case(tmp_path, model), in_caffe(tmp_path))


def test_names_that_were_shuffled_do_not_mislead(assay, tmp_path):
    swaps = {"conv0": "sum1", "sum1": "conv0", "relu0": "relu1", "relu1": "relu0"}
    swaps |= {"sum0": "conv2", "conv2": "sum0"}
    model = save_case(tmp_path, convolutions())
    for weights, status in ((W, 0), ([W[0], -W[1], W[2]], 1)):
        other = convolutions(weights, lambda text: swaps.get(text, text))
        other = save_case(tmp_path, other, name="other")
        report = assay.report("equiv", *model, *other, status=status)
        assert [wrong["tensors"] for wrong in report["wrong"]] == [["conv1"]] * status


def test_a_dropped_transpose_is_no_change_of_layout(assay, tmp_path):
    model = make_model([node("Transpose", ["x"], ["y"], perm=[0, 2, 3, 1])], X)
    other = make_model([node("Identity", ["x"], ["y"])], X)
    pair = [*save_case(tmp_path, model), *save_case(tmp_path, other, name="other")]
    assay.report("equiv", *pair, status=1)
    assay.report("equiv", *pair, "--map", "y=y[0,2,3,1]")


def test_the_inner_tensors_of_a_graphdef_are_judged(assay, tmp_path):
    nodes = [node("Tanh", ["x"], ["t"]), node("Exp", ["t"], ["e"]), node("Sqrt", ["e"], ["y"])]
    model = save_case(tmp_path, make_model(nodes, X))
    for middle, blamed in (("Exp", []), ("Cosh", [["e"]])):
        steps = [("a", "Tanh", "image"), ("b", middle, "a"), ("c", "Sqrt", "b")]
        steps = [tf.node(*step, T=tf.F32) for step in steps]
        other = tf.write_graph(tmp_path, tf.placeholder("image", 1, 6, 6, 4), *steps)
        report = assay.report("equiv", *model, other, status=len(blamed))
        assert [wrong["tensors"] for wrong in report["wrong"]] == blamed


def two_ends(inputs="ab", outputs="pq", order=(0, 1), extra=()):
    nodes = [node("Sub", list(inputs), [outputs[0]]), node("Mul", list(inputs), [outputs[1]])]
    nodes += [node("Add", list(inputs), [name]) for name in extra]
    listed = [*(outputs[i] for i in order), *extra]
    return make_model(nodes, {name: bell(3, 5) for name in sorted(inputs)}, listed)


@pytest.mark.parametrize(
    ("other", "maps"),
    [
        (two_ends("dc"), ["a=d", "b=c"]),
        (two_ends(outputs="rs", order=(1, 0)), ["p=r", "q=s"]),
        (two_ends(outputs="rs", extra="t"), ["p=r", "q=s"]),
    ],
    ids=["inputs", "outputs", "more outputs"],
)
def test_an_ambiguous_pairing_is_an_error_until_it_is_mapped(assay, tmp_path, other, maps):
    pair = [*save_case(tmp_path, two_ends()), *save_case(tmp_path, other, name="other")]
    error = assay.report("equiv", *pair, status=2)["error"]
    assert "ambiguous" in error
    assert maps[0] in error
    assay.report("equiv", *pair, *(f"--map={one}" for one in maps))


def test_renamed_ends_pair_by_position_and_bad_maps_are_refused(assay, tmp_path):
    other = two_ends("cd", "rs")
    pair = [*save_case(tmp_path, two_ends()), *save_case(tmp_path, other, name="other")]
    pairing = assay.report("equiv", *pair)["pairing"]
    assert [end["other"] for end in pairing["inputs"] + pairing["outputs"]] == list("cdrs")
    assay.report("equiv", *pair, "--map", "p=s", status=1)
    for bad, cause in [("p", "takes"), ("z=r", '"z"'), ("p=z", '"z"'), ("a=r", "is an input")]:
        assert cause in assay.report("equiv", *pair, "--map", bad, status=2)["error"]


def test_structure_ignores_names_but_no_weight_or_attribute(assay, tmp_path):
    model = save_case(tmp_path, convolutions())

    def compare(other, status):
        other = save_case(tmp_path, other, name="other")
        return assay.report("equiv", *model, *other, "--structure", status=status)

    compare(convolutions(name=str.upper), 0)
    nudged = convolutions([W[0], np.nextafter(W[1], np.float32(9)), W[2]])
    assert compare(nudged, 1)["first_wrong"]["tensors"] == ["conv1"]
    padded = convolutions()
    padded.graph.node[6].attribute[0].ints[:] = [2, 1, 0, 1]
    assert compare(padded, 1)["first_wrong"]["tensors"] == ["conv2"]
    assay.report("equiv", *model, in_caffe(tmp_path), "--structure", status=1)


def test_the_guide(assay, testdata):
    run_guide(assay, "equiv.md", testdata)
