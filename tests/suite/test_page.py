"""The HTML page: the figures that it is given, and what a browser makes of them."""

import html
import json
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from suites import Suite, by_model, save_chain

ODD = "</script><script>document.title='hit'</script><!--<img src=x>"


def data_of(page):
    (text,) = re.findall(r'id="results">(.*?)</script>', page.read_text(), re.DOTALL)
    return json.loads(text)


def save_sum(path, bias, shape):
    nodes = [helper.make_node("Neg", ["x"], ["n"]), helper.make_node("Add", ["n", "b"], ["y"])]
    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "xy"]
    bias = numpy_helper.from_array(np.float32(bias), "b")
    graph = helper.make_graph(nodes, "sum", ends[:1], ends[1:], [bias])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)


def verify_page(assay, folder, status=1):
    """Of a.onnx against b.onnx."""
    words = "verify a.onnx --against b.onnx --backend reference --html page.html"
    done = assay(*words.split(), cwd=folder)
    assert done.returncode == status, done.stdout + done.stderr
    return folder / "page.html"


def test_the_figures_of_planted_errors(assay, tmp_path):
    bias = np.zeros((3, 4))
    save_sum(tmp_path / "a.onnx", bias, [1, 3, 4])
    bias[0, 1], bias[2, 0], bias[2, 3] = 0.5, 20, np.nan
    save_sum(tmp_path / "b.onnx", bias, [1, 3, 4])
    figures = data_of(verify_page(assay, tmp_path))["figures"]
    states = [(node["op"], node["state"]) for node in figures["scores"]]
    assert states == [("Neg", "agrees"), ("Add", "wrong")]
    fault = figures["faults"][0]
    assert [node["from"] for node in fault["graph"]] == [[], [0]]
    error = fault["error"]
    # 20 lies in the half decade from 10, and 0.5 three below it.
    assert error["top_level"] == 2
    assert error["map"]["cells"] == [".D..", "....", "A..!"]
    levels = [[0, 1], [0, 0], [0, 0], [0, 1]]
    assert error["histogram"] == {"exact": [9, 0], "not_finite": [0, 1], "levels": levels}
    assert [one["index"] for one in error["worst"]] == ["[0,2,3]", "[0,2,0]", "[0,0,1]"]


def test_one_wrong_column_shows_in_a_large_tensor(assay, tmp_path):
    save_sum(tmp_path / "a.onnx", np.zeros(1000), [1000, 1000])
    save_sum(tmp_path / "b.onnx", 2 * (np.arange(1000) == 999), [1000, 1000])
    data = data_of(verify_page(assay, tmp_path))
    assert data["figures"]["faults"][0]["error"]["map"]["cells"] == ["." * 63 + "A"] * 32
    assert len(json.dumps(data)) < 15_000


def test_one_wrong_node_shows_in_a_long_graph(assay, tmp_path):
    ops = ["Neg"] * 2000
    save_chain(tmp_path / "a.onnx", *ops)
    save_chain(tmp_path / "b.onnx", *ops[:1234], "Cos", *ops[1235:])
    data = data_of(verify_page(assay, tmp_path))
    figures = data["figures"]
    assert [node["index"] for node in figures["scores"] if node["state"] == "wrong"] == [1234]
    assert [node["index"] for node in figures["faults"][0]["graph"]] == [*range(1232, 1237)]
    assert len(json.dumps(data)) < 25_000


def test_a_page_that_cannot_be_written_is_refused(assay, testdata, tmp_path):
    done = assay("verify", testdata / "classifier.onnx", "--html", tmp_path / "no/page.html")
    assert done.returncode == 2 and "no/page.html" in done.stderr


@pytest.fixture
def suite(assay, tmp_path):
    suite = Suite(assay, tmp_path)
    suite.twin("good", "Sin Neg")
    suite.twin("bad", "Sin Neg Tanh", "Cos Neg Erf")
    save_chain(tmp_path / "src/<b>.onnx", "Sin", prefix=ODD)
    save_chain(tmp_path / "built/<b>.onnx", "Cos", prefix=ODD)
    return suite


def test_merged_shards_have_the_figures_of_a_whole_run(assay, suite):
    whole = suite.run(status=1)
    assert "out/index.html" in suite.printed
    assert data_of(suite.folder / "out/index.html") == whole
    drawn = {case["model"] for case in whole["cases"] if "figures" in case}
    assert drawn == {"src/bad.onnx", "src/<b>.onnx"}
    for part in "12":
        assay(*suite.arguments("--shard", f"{part}/2", out=part), cwd=suite.folder)
    assert assay("merge", "1", "2", "-o", "merged", cwd=suite.folder).returncode == 1
    assert data_of(suite.folder / "merged/index.html")["cases"] == whole["cases"]


DRIVER = """<script>
const texts = (selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent);
const pick = (selector) => document.querySelector(selector);
const open = (title) => new Promise((done) => {
  addEventListener("hashchange", done);
  pick(`nav a[title^="${title}"]`).click();
});
(async () => { %s })().catch(String).then((seen) => {
  document.body.innerHTML = "<output></output>";
  pick("output").textContent = JSON.stringify(seen);
});
</script>"""


def seen_in_browser(page, script):
    """What `script` returns, once the page has drawn itself. No host name resolves."""
    driven = page.with_name("driven.html")
    driven.write_text(page.read_text() + DRIVER % script)
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking"
    flags += " --no-proxy-server --disable-component-update --virtual-time-budget=5000 --dump-dom"
    command = ["chromium", *flags.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += [f"--user-data-dir={page.parent}/profile", driven.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    return json.loads(html.unescape(re.findall("<output>(.*?)</output>", dom)[-1]))


@pytest.mark.heavy
def test_a_suite_in_the_browser(suite):
    suite.twin("gone", "Neg")
    suite.twin("old", "Sin", "Cos")
    suite.run(out="first", status=1)
    baseline = suite.results("first")
    baseline["cases"] = [c for c in baseline["cases"] if re.search("gone|old", c["model"])]
    (suite.folder / "b.json").write_text(json.dumps(baseline))
    (suite.folder / "src/gone.onnx").unlink()
    results = suite.run("--baseline", "b.json", status=1)
    script = """
      const seen = {cells: texts("nav td"), odd: texts("h3 code"), title: document.title};
      seen.markup = document.querySelectorAll("img, nav b").length;
      await open("src/bad");
      seen.figures = texts("figcaption b");
      seen.command = texts(".command");
      seen.blamed = texts(".blamed .op");
      pick(".tabs button:nth-child(2)").click();
      seen.blamed.push(...texts(".blamed .op"));
      seen.cellsWrong = document.querySelectorAll(".map rect.wrong").length;
      await open("src/gone");
      seen.gone = texts("article p");
      pick("header .known").click();
      seen.known = texts("nav tbody tr:not([hidden]) th");
      pick("header .known").click();
      pick("nav input").value = "GOOD";
      pick("nav input").dispatchEvent(new Event("input"));
      seen.found = texts("nav tbody tr:not([hidden]) th");
      return seen;"""
    (bad,) = (case for case in results["cases"] if case["model"] == "src/bad.onnx")
    assert by_model(results, "status")["old"] == "known"
    assert seen_in_browser(suite.folder / "out/index.html", script) == {
        "cells": ["wrong", "wrong", "vanished", "known", "✓"],
        "odd": [ODD + "0"],
        "title": "wrong: suite.toml",
        "markup": 0,
        "figures": [
            "Score along the graph",
            "Around the blamed node",
            "Where",
            "How large",
            "Worst elements",
        ],
        "command": [bad["command"]],
        "blamed": ["#0 Sin", "#2 Tanh"],
        "cellsWrong": 16,
        "gone": ["It is in the baseline, and was not run."],
        "known": ["src/old.onnx"],
        "found": ["src/good.onnx"],
    }


@pytest.mark.heavy
@pytest.mark.parametrize(("op", "status", "verdict"), [("Sin", 0, "agrees"), ("Cos", 1, "wrong")])
def test_one_model_in_the_browser(assay, tmp_path, op, status, verdict):
    save_chain(tmp_path / "a.onnx", "Neg", "Sin")
    save_chain(tmp_path / "b.onnx", "Neg", op)
    script = """return [texts("h1 .badge"), texts(".command"),
      [...document.querySelectorAll(".scores g")].map((g) => g.getAttribute("class"))];"""
    assert seen_in_browser(verify_page(assay, tmp_path, status), script) == [
        [verdict],
        ["assay verify a.onnx --against b.onnx --backend reference"],
        ["agrees", verdict],
    ]
