"""Strings, trees and random draws."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import assert_same_as_onnxruntime, bell, make_model, node, run_reference, save_case

F = np.float32
X = bell(40, 3)


def one_node(op, x, outputs=1, opset=21, ml=0, constants=None, **attributes):
    """With `ml`, the operator is of that version of ai.onnx.ml."""
    constants = constants or {}
    domain = "ai.onnx.ml" if ml else ""
    results = [f"y{i}" for i in range(outputs)]
    made = node(op, ["x", *constants], results, domain=domain, **attributes)
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", ml or 1)]
    return make_model([made], {"x": x}, constants=constants, opset_imports=imports), {"x": x}


def tree(**changes):
    attributes = {
        "n_targets": 2,
        "tree_roots": [0, 1],
        "nodes_featureids": [0, 2],
        "nodes_modes": numpy_helper.from_array(np.uint8([0, 3])),
        "nodes_splits": numpy_helper.from_array(F([0.1, -0.3])),
        "nodes_truenodeids": [1, 1],
        "nodes_trueleafs": [0, 1],
        "nodes_falsenodeids": [0, 2],
        "nodes_falseleafs": [1, 1],
        "leaf_targetids": [0, 1, 0],
        "leaf_weights": numpy_helper.from_array(F([1.5, -2.25, 0.7])),
    }
    return one_node("TreeEnsemble", X, ml=5, **attributes | changes)


def numbered_trees(**attributes):
    return one_node(
        "TreeEnsembleRegressor",
        np.where(X > 1, np.nan, X),
        ml=3,
        n_targets=2,
        nodes_treeids=[0, 0, 0, 1, 1, 1],
        nodes_nodeids=[0, 1, 2, 0, 1, 2],
        nodes_featureids=[1, 0, 0, 2, 0, 0],
        nodes_modes=["BRANCH_LT", "LEAF", "LEAF", "BRANCH_GTE", "LEAF", "LEAF"],
        nodes_values=[0.2, 0.0, 0.0, -0.4, 0.0, 0.0],
        nodes_missing_value_tracks_true=[1, 0, 0, 0, 0, 0],
        nodes_truenodeids=[1, 0, 0, 2, 0, 0],
        nodes_falsenodeids=[2, 0, 0, 1, 0, 0],
        target_treeids=[0, 0, 0, 1, 1],
        target_nodeids=[1, 1, 2, 1, 2],
        target_ids=[0, 1, 0, 0, 1],
        target_weights=[0.3, 0.9, -1.1, 2.3, 0.6],
        **attributes,
    )


def grams(**changes):
    attributes = {
        "mode": "TFIDF",
        "min_gram_length": 1,
        "max_gram_length": 3,
        "max_skip_count": 2,
        "pool_strings": list("abbcabc"),
        "ngram_counts": [0, 2, 4],
        "ngram_indexes": [3, 0, 1, 2],
        "weights": [0.5, 2.0, 3.0, 4.0],
    }
    return one_node("TfIdfVectorizer", np.array(list("aabbccabc")), **attributes | changes)


# fmt: off
CASES = {
    "split by spaces": one_node(
        "StringSplit", np.array([" a  b c d ", "", "  ", "é"]), outputs=2, maxsplit=2),
    "split by a word": one_node(
        "StringSplit", np.array(["a--b----", "", "--"]), outputs=2, delimiter="--"),
    "grams": grams(),
    "grams, present or not": grams(mode="IDF", min_gram_length=2),
    "labels from NaN": one_node(
        "LabelEncoder", F([np.nan, -0.0, 3]), ml=4,
        keys_floats=[0.0, np.nan], values_int64s=[4, 5]),
    "labels from positions": one_node(
        "LabelEncoder", np.array([1, 7]), ml=1, classes_strings=["a", "b"], default_string="?"),
    "features of a vector": one_node(
        "ArrayFeatureExtractor", X[0], ml=1, constants={"i": np.array([2, 0])}),
    "mean of trees": tree(aggregate_function=0),
    "largest vote": tree(aggregate_function=3),
    "numbered trees": numbered_trees(base_values=[0.5, 0.0], post_transform="SOFTMAX"),
    "smallest vote": numbered_trees(aggregate_function="MIN", post_transform="LOGISTIC"),
    "scaler": one_node("Scaler", X, ml=1, offset=[0.1, 0.2, 0.3], scale=[3.0, 1.5, -2.0]),
    "L1": one_node("Normalizer", X, ml=1, norm="L1"),
    "L2": one_node("Normalizer", X * (X[:, :1] > 0), ml=1, norm="L2"),
    "max": one_node("Normalizer", X, ml=1, norm="MAX"),
    "linear": one_node(
        "LinearRegressor", X, ml=1, targets=2, coefficients=bell(6), intercepts=[1.0, 2.0]),
}
BAD = {
    "form a cycle": tree(nodes_truenodeids=[1, 0], nodes_trueleafs=[0, 0]),
    "leads to leaf 9": tree(nodes_falsenodeids=[9, 2]),
    "no feature 3": tree(nodes_featureids=[0, 3]),
    "no target 2": tree(leaf_targetids=[0, 1, 2]),
    "no column -1": grams(ngram_indexes=[3, -1, 1, 2]),
    "ends inside a run": grams(ngram_counts=[0, 2, 5]),
    "pattern is not valid": one_node("RegexFullMatch", np.array(["a"]), pattern="(a"),
}
MANY = np.zeros((100, 200), F)
TRAINING = {"ratio": F(0.2), "training": np.bool_(True)}
DRAWS = {  # with their mean and deviation
    "normal": (one_node("RandomNormalLike", MANY, mean=3.0, scale=2.0), 3, 2),
    "uniform": (one_node("RandomUniformLike", MANY, low=1.0, high=7.0, seed=0.5), 4, 3**0.5),
    "bernoulli": (one_node("Bernoulli", MANY + F(0.1), dtype=TensorProto.INT32), 0.1, 0.3),
    "multinomial": (
        one_node("Multinomial", np.log(F([[1, 2, 1]])), sample_size=20000), 1, 0.5**0.5),
    "dropout": (one_node("Dropout", MANY + 1, constants=TRAINING), 1, 0.5),
}
# fmt: on


@pytest.mark.parametrize("name", CASES)
def test_gives_what_onnxruntime_gives(assay, tmp_path, name):
    assert_same_as_onnxruntime(assay, tmp_path, *CASES[name])


@pytest.mark.parametrize("words", BAD)
def test_names_what_is_wrong(assay, tmp_path, words):
    result = assay("run", *save_case(tmp_path, *BAD[words]))
    assert result.returncode == 2
    assert words in result.stderr


def test_transform_1_is_a_softmax(assay, tmp_path):
    """As the standard says. onnxruntime takes it for the logistic function."""
    scores = run_reference(assay, tmp_path, *tree(post_transform=1))["y0"]
    np.testing.assert_allclose(scores.sum(axis=1), 1, rtol=1e-6)


def test_changes_the_case_of_any_letter(assay, tmp_path):
    words = np.array(["Éa", "Это", "ÜBER"])
    case = one_node("StringNormalizer", words, case_change_action="UPPER", stopwords=["über"])
    assert run_reference(assay, tmp_path, *case)["y0"].tolist() == ["ÉA", "ЭТО"]


@pytest.mark.parametrize("name", DRAWS)
def test_draws_follow_their_distribution_and_repeat(assay, tmp_path, name):
    case, mean, deviation = DRAWS[name]
    draws = run_reference(assay, tmp_path, *case)["y0"]
    assert draws.mean() == pytest.approx(mean, abs=0.04 * deviation)
    assert draws.std() == pytest.approx(deviation, rel=0.04)
    np.testing.assert_array_equal(run_reference(assay, tmp_path, *case)["y0"], draws)


def test_verify_takes_the_backends_draw(assay, tmp_path):
    nodes = [node("RandomNormal", [], ["noise"], shape=[40, 3]), node("Add", ["x", "noise"], ["y"])]
    result = assay("verify", *save_case(tmp_path, make_model(nodes, {"x": X}), {"x": X}))
    assert result.returncode == 0, result.stdout
    assert "the backend's draw was used" in result.stdout


def test_the_mask_of_an_old_dropout_may_hold_anything(assay, tmp_path):
    result = assay("verify", *save_case(tmp_path, *one_node("Dropout", X, outputs=2, opset=10)))
    assert result.returncode == 0, result.stdout
    assert "random" not in result.stdout
