"""`assay op`: operators from words, and the models that it writes."""

import shlex
import subprocess
import sys

import numpy as np
import onnx
import pytest
from conftest import ROOT
from guides import run_guide
from lite_models import run_litert, schema
from onnx_models import bell, make_model, node, run_onnxruntime, save_case


def words(text):
    return ["op", *shlex.split(text)]


def test_the_guide_works_as_shown(assay, tmp_path):
    run_guide(assay, "debugging.md", tmp_path, "## One operator")


@pytest.mark.parametrize(
    ("command", "dtype", "shape", "values"),
    [
        ("onnx.Add A=[[1],[2]] B=[10,20]", "f32", [2, 2], [11, 21, 12, 22]),
        ("onnx.Div A=[7,-7] B=i32:2", "i32", [2], [3, -3]),
        ("onnx.Sub A=u64:18446744073709551615 B=1", "u64", [], [2**64 - 2]),
        ("onnx.Neg 'X=f16[2,2]:[1, inf, nan, 0x1p-2]'", "f16", [2, 2], [-1, "-inf", "nan", -0.25]),
        ("onnx.Sum data_0=ones:f64[2] data_0=f64[2]:3 data_0=[0,1]", "f64", [2], [4, 5]),
        ("onnx.Relu X=f32[0,3]", "f32", [0, 3], []),
        ("onnx.LeakyRelu X=[-2,2] alpha=2", "f32", [2], [-4, 2]),
        ("onnx.Cast input=[1.9,-1.9] to=i8", "i8", [2], [1, -1]),
        ("onnx.Clip input=[1,5,9] max=6", "f32", [3], [1, 5, 6]),
        ("onnx.ReduceSum@11 data=iota:i32[2,3] axes=1 keepdims=0", "i32", [2], [3, 12]),
        ("onnx.ReduceSum data=iota:i32[2,3] axes=[0] keepdims=false", "i32", [3], [3, 5, 7]),
        ("onnx.Where condition=[true,false] X=[1,2] Y=zeros:i8[2]", "i8", [2], [1, 0]),
        ("""onnx.StringConcat 'X=["a b",c]' Y=!""", "string", [2], ["a b!", "c!"]),
        ("onnx.ConstantOfShape input=[2] value=i16:[7]", "i16", [2], [7, 7]),
        ("onnx.com.microsoft.BiasGelu A=[[100,-100]] B=[1,1]", "f32", [1, 2], [101, 0]),
        ("tflite.ADD lhs=[1,-3] rhs=1 fused_activation_function=RELU", "f32", [2], [2, 0]),
        ("tflite.ARG_MAX input=[1,3,2] dim=0 output_type=INT64", "i64", [], [1]),
        ("tflite.CAST input=[1.5] out_data_type=UINT8", "u8", [1], [1]),
        ("tflite.QUANTIZE input=[1,-1] output=i8{scale=0.25,zero_point=3}", "i8", [2], [7, -1]),
        ("circle.SOFTMAX input=[[5,5]]", "f32", [1, 2], [0.5, 0.5]),
        ("canonical.unary x=[4,9] function=sqrt", "f32", [2], [2, 3]),
        ("canonical.binary a=i32:[-7] b=2 operation=floor_divide", "i32", [1], [-4]),
        ("canonical.pool x=[1,3,2,0] size=2 stride=2 pooling=sum", "f32", [2], [4, 2]),
        ("canonical.pad x=[1,2] fill=0 amounts=[1,0] axes=0 border=wrap", "f32", [3], [2, 1, 2]),
    ],
)  # fmt: skip
def test_values(assay, command, dtype, shape, values):
    y = assay.report(*words(command))["outputs"][0]
    assert (y["type"], y["shape"], y["values"]) == (dtype, shape, values)


def test_several_results(assay):
    split = assay.report(*words("onnx.Split input=[1,2,3] split=[1,2]"))["outputs"]
    assert [y["values"] for y in split] == [[1], [2, 3]]
    pool = assay.report(*words("onnx.MaxPool X=[[[1,5,2]]] kernel_shape=3 --results 2"))["outputs"]
    assert [(y["name"], y["values"]) for y in pool] == [("Y", [5]), ("Indices", [1])]


def test_operands_from_files_and_seeds(assay, tmp_path):
    np.save(tmp_path / "a.npy", np.int16([1, 2]))
    np.savez(tmp_path / "all.npz", a=np.int16([0, 0]), b=np.int16([10, 20]))
    report = assay.report("op", "onnx.Add", f"A={tmp_path}/a.npy", f"B={tmp_path}/all.npz:b")
    assert report["outputs"][0]["values"] == [11, 22]
    first, again, other = (
        assay.report(*words(f"onnx.Abs X=uniform(2,3):f32[9] --seed {seed}"))["outputs"][0][
            "values"
        ]
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert 2 <= min(first) < max(first) <= 3


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("onnx.relu X=1", "Relu"),
        ("onnx.", "no operator"),
        ("keras.Dense", "none of those formats"),
        ("onnx.Gelu@13 X=1", "came with opset 20"),
        ("onnx.Relu", "needs the operand X"),
        ("onnx.Relu x=1", "it has X"),
        ("onnx.Relu X=1 X=2", "given twice"),
        ("onnx.Relu X=[[1],[2,3]]", "has 1 items, and another 2"),
        ("onnx.Relu X=[[1],2]", "not all nested alike"),
        ("onnx.Relu X=[1,2", "lacks a comma"),
        ("onnx.Relu X=i8:300", '"300" is not a value of i8'),
        ("onnx.Relu X=f32[2]:[1,2,3]", "takes 2 values, not 3"),
        ("onnx.Relu X=f32[-1]", "cannot be negative"),
        ("onnx.Relu X=f32[99999999,99999999]", "f32"),
        ("onnx.Relu X=sorted:f32[2]", "no generator"),
        ("onnx.Relu X=absent.npy", "absent.npy"),
        ("onnx.Relu X=i8:1{scale=2}", "only integer tensors of TFLite"),
        ("onnx.Add A=[1,2] B=[1,2,3]", "cannot broadcast"),
        ("onnx.MaxPool X=f32[1,1,4]", "needs the attribute kernel_shape"),
        ("onnx.Pad data=[1] pads=[1,1] mode=mirror", "it takes constant, "),
        ("onnx.If cond=true then_branch=x", "--from"),
        ("onnx.Relu X=[1] --at 4", "--at"),
        ("tflite.CONV_2D padding=same", "it takes SAME, VALID"),
        ("canonical.unary x=1 --backend onnxruntime", "no file format"),
    ],
)
def test_mistakes_are_named(assay, command, message):
    done = assay(*words(command))
    assert done.returncode == 2
    assert message in done.stderr


def test_help_follows_the_version_and_the_rule(assay):
    def attributes(op):
        return {one["name"]: one for one in assay.report("op", op, "--help")["attributes"]}

    assert attributes("onnx.Softmax@11")["axis"]["default"] == "1"
    assert attributes("onnx.Softmax@13")["axis"]["default"] == "-1"
    assert "round_prefer_ceil" in attributes("onnx.Resize")["nearest_mode"]["words"]
    assert attributes("tflite.MAX_POOL_2D")["filter_width"]["required"]
    assert attributes("canonical.dft")["axis"]["default"] == "-2"
    assert "--from" in assay("op", "--help").stdout


def test_the_tables_of_names_are_current():
    code = "import signatures as s; assert all(p.read_text() == t for p, t in s.tables().items())"
    subprocess.run([sys.executable, "-B", "-c", code], cwd=ROOT / "scripts", check=True)


def test_a_wrong_backend_is_marked_beside_a_right_one(assay, tmp_path):
    runner = tmp_path / "runner.py"
    runner.write_text(
        f"import sys; sys.path.append({str(ROOT / 'backend' / 'runners')!r})\n"
        "import assay_protocol as p\n"
        "class Copy:\n"
        "    def __init__(self, *_): ...\n"
        "    def describe(self): return {'name': 'copy', 'version': '1', 'formats': ['onnx']}\n"
        "    def load(self, _): return {'device': 'cpu', 'precision': 'fp32'}\n"
        "    def run(self, inputs, _): return {'Y': inputs['X']}\n"
        "    unload = reset = __init__\n"
        "p.serve(sys.stdin.buffer, 1, Copy)\n"
    )
    command = [*words("onnx.Relu X=[1,-2] --backend reference --backend")]
    command.append(f"exec:{sys.executable} -B {runner}")
    report = assay.report(*command, status=1)
    assert [(one["verdict"], one["outputs"][0]["values"]) for one in report["backends"]] == [
        ("agrees", [1, 0]),
        ("wrong", [1, -2]),
    ]
    assert report["first_wrong"]["op"] == "Relu"
    assert "1  -2!\n" in assay(*command).stdout


def test_a_saved_onnx_model_is_valid(assay, tmp_path):
    path = tmp_path / "one.onnx"
    assay.report(*words("onnx.Reshape data=iota:f32[4] shape=[2,2] allowzero=1"), "-o", path)
    onnx.checker.check_model(path, full_check=True)
    inputs = dict(np.load(tmp_path / "one.inputs.npz"))
    assert run_onnxruntime(onnx.load(path), inputs)["reshaped"].tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    "command",
    [
        "CONV_2D input=i8[1,4,4,2]{scale=0.1} filter=const:i8[2,3,3,2]{scale=[0.01,0.02]} "
        "bias=const:i32:[1,2]{scale=[0.001,0.002]} output=i8{scale=0.5} stride_w=2",
        "DEPTHWISE_CONV_2D input=f32[1,4,4,2] filter=const:f32[1,2,2,2] bias=const:[1,2]",
        "FULLY_CONNECTED input=f32[2,3] filter=const:f32[4,3]",
        "TRANSPOSE_CONV output_shape=const:[1,4,4,1] weights=const:f32[1,2,2,1] input=f32[1,4,4,1]",
        "SQUEEZE input=f32[1,2,1] squeeze_dims=2",
        "BROADCAST_TO input=[1,2] shape=[3,2]",
        "SPLIT split_dim=const:0 value=f32[4] num_splits=2",
        "LEAKY_RELU input=[-1,1] alpha=0.3",
        "GATHER params=const:string:[a,bc,d] indices=[1,2]",
        "STABLEHLO_PAD operand=[1,2] padding_value=9 edge_padding_low=1 edge_padding_high=0 "
        "interior_padding=1",
    ],
)
def test_litert_runs_a_saved_model_alike(assay, tmp_path, command):
    report = assay.report(*words(f"tflite.{command}"), "-o", tmp_path / "one.tflite")
    inputs = dict(np.load(tmp_path / "one.inputs.npz"))
    got = run_litert((tmp_path / "one.tflite").read_bytes(), inputs)
    for y in report["outputs"]:
        assert list(got[y["name"]].shape) == y["shape"]
        if y["type"] == "string":
            assert [text.decode() for text in got[y["name"]].flat] == y["values"]
        else:
            np.testing.assert_allclose(got[y["name"]].ravel(), y["values"], 1e-5, 1e-6)


def test_a_cut_node_has_its_real_inputs_and_nothing_else(assay, tmp_path):
    x, w = bell(2, 3), bell(3, 2, seed=1)
    nodes = [
        node("Neg", ["x"], ["negated"]),
        node("Transpose", ["stored"], ["w"]),
        node("Gemm", ["negated", "w"], ["product"], name="dense", alpha=2.0, doc_string="kept"),
        node("Add", ["product", "large"], ["y"]),
    ]
    model = make_model(nodes, {"x": x}, constants={"stored": w.T, "large": bell(999, 2, 2)})
    source = save_case(tmp_path, model, {"x": x})
    onnx.save(model, source[0], save_as_external_data=True, size_threshold=0)
    for name in ("dense", "#2", "product"):
        report = assay.report("op", "--from", *source, "--node", name, "-o", tmp_path / "cut.onnx")
        np.testing.assert_allclose(report["outputs"][0]["values"], (-2 * x @ w).ravel(), 1e-5)
    cut = onnx.load(tmp_path / "cut.onnx")
    onnx.checker.check_model(cut, full_check=True)
    assert list(cut.graph.node) == [nodes[2]]
    assert [one.name for one in cut.graph.initializer] == ["w"]
    np.testing.assert_array_equal(np.load(tmp_path / "cut.inputs.npz")["negated"], -x)


def lite_node(path, index):
    """What a node's file says of it, by LiteRT's own reader."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    graph = model.subgraphs[0]
    one = graph.operators[index]
    code = model.operatorCodes[one.opcodeIndex]
    tensors = [graph.tensors[i] for i in [*one.inputs, *one.outputs] if i >= 0]
    scales = [t.quantization and t.quantization.scale for t in tensors]
    return repr(
        (
            (max(code.builtinCode, code.deprecatedBuiltinCode), code.version),
            one.builtinOptions and vars(one.builtinOptions),
            [(t.type, t.isVariable) for t in tensors],
            [[] if each is None else list(each) for each in scales],
        )
    )


@pytest.mark.parametrize(
    ("model", "index"), [("resnet8_int8", 1), ("resnet8_int8", 14), ("mnist_lstm", 0)]
)
def test_a_cut_tflite_node_keeps_its_options(assay, shared, tmp_path, model, index):
    source, cut = shared / "corpus" / "tflite" / model / "model.tflite", tmp_path / "cut.tflite"
    assay.report("op", "--from", source, "--node", f"#{index}", "--backend", "litert", "-o", cut)
    assert lite_node(cut, 0) == lite_node(source, index)
    assert cut.stat().st_size < source.stat().st_size
