"""What is new, known, fixed, flaky and gone, and the reports that say so."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from suites import MOODY, Suite, by_model, faults_of, save_chain, without_run

BASELINE = ("--baseline", "first/baseline.json")


@pytest.fixture
def suite(assay, tmp_path):
    """Has run once, with one wrong node in `bad`."""
    suite = Suite(assay, tmp_path)
    suite.twin("good", "Sin Neg")
    suite.twin("bad", "Sin Neg Tanh", "Cos Neg Tanh")
    assert by_model(suite.run(out="first", status=1), "status") == {"bad": "new", "good": "agrees"}
    return suite


@pytest.mark.parametrize("baseline", ["first/baseline.json", "first/results.json", "first"])
def test_a_known_fault_passes(suite, baseline):
    results = suite.run("--baseline", baseline)
    assert by_model(results, "status") == {"bad": "known", "good": "agrees"}
    assert by_model(results, "verdict")["bad"] == "wrong"


def test_a_second_fault_in_the_same_model_is_new(suite):
    suite.twin("bad", "Sin Neg Tanh", "Cos Neg Erf")
    assert by_model(suite.run(*BASELINE, status=1), "status")["bad"] == "new"
    assert "#2 (Tanh)" in suite.printed


def test_a_fault_that_moves_is_new(suite):
    suite.twin("bad", "Sin Neg Tanh", "Sin Abs Tanh")
    assert by_model(suite.run(*BASELINE, status=1), "status")["bad"] == "new"


def test_another_kind_of_failure_is_new(suite):
    (suite.folder / "built/bad.onnx").write_bytes(b"\x08")
    assert by_model(suite.run(*BASELINE, status=2), "status")["bad"] == "new"


def test_a_fix_is_told_and_its_tensors_go(suite):
    (suite.folder / "first/failures/mine.h5").touch()
    suite.twin("bad", "Sin Neg Tanh")
    assert by_model(suite.run(*BASELINE, out="first"), "status")["bad"] == "fixed"
    assert [path.name for path in (suite.folder / "first/failures").iterdir()] == ["mine.h5"]


def test_a_vanished_case_is_no_pass(suite):
    (suite.folder / "src/good.onnx").unlink()
    results = suite.run(*BASELINE, status=4)
    assert [case["model"] for case in results["vanished"]] == ["src/good.onnx"]
    assert ElementTree.parse(suite.folder / "out/junit.xml").getroot().get("errors") == "1"


def test_the_stored_baseline_of_version_1(suite, testdata):
    suite.twin("mended", "Neg")
    suite.twin("worse", "Sin Neg", "Cos Abs")
    results = suite.run("--baseline", testdata / "baseline_v1.json", status=1)
    expected = {"bad": "known", "good": "agrees", "mended": "fixed", "worse": "new"}
    assert by_model(results, "status") == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"version":1', '"version":2'), "its format is version 2"),
        (lambda text: text[: len(text) // 2], "it is damaged"),
        (lambda text: text.replace('"faults"', '"fault"'), "'faults' not found"),
        (lambda _: '{"cases": []}', "it is not the results or the baseline"),
        (lambda _: "[" * 100_000, "nested too deeply"),
    ],
)
def test_a_baseline_that_cannot_be_trusted_is_refused(suite, change, message):
    (suite.folder / "b.json").write_text(change((suite.folder / BASELINE[1]).read_text()))
    refusal = suite.refusal("--baseline", "b.json")
    assert "b.json" in refusal and message in refusal


def test_a_baseline_that_a_formatter_has_been_over(suite):
    text = json.dumps(
        json.loads((suite.folder / BASELINE[1]).read_text()), indent=4, sort_keys=True
    )
    (suite.folder / "b.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert suite.run("--baseline", "b.json")["counts"]["known"] == 1


def test_reports_keep_names_as_text(suite):
    name = '<b>&"|`\x01\uffff'
    save_chain(suite.folder / f"src/{name}.onnx", "Sin", prefix="]]><script>")
    save_chain(suite.folder / f"built/{name}.onnx", "Cos", prefix="]]><script>")
    suite.run(*BASELINE, "--junit", "reports/junit.xml", status=1)
    report = ElementTree.parse(suite.folder / "reports/junit.xml").getroot()
    assert [report.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    (failed,) = report.findall(".//testcase[failure]")
    assert failed.get("name").startswith('src/<b>&"|`\\x01')
    assert "]]><script>0" in failed[0].text
    assert '| `` src/<b>&"\\|`\\x01' in (suite.folder / "out/summary.md").read_text()


def test_flaky_backends(assay, tmp_path):
    for name, op in {"noisy": "Abs", "rare": "Neg", "steady": "Sinh"}.items():
        save_chain(tmp_path / f"{name}.onnx", op)
    suite = Suite(assay, tmp_path, '[[case]]\nmodels = "*.onnx"')
    suite.moods(
        {"if": "noisy", "do": "garbage"},
        {"if": "rare", "do": "crash", "once": "crashed"},
        {"if": "Sinh", "do": "replace", "by": "Cosh"},
    )
    results = suite.run("--backend", MOODY, "--jobs", 1, status=1)
    assert by_model(results, "status") == {"noisy": "flaky", "rare": "flaky", "steady": "new"}
    assert by_model(results, "verdict") == {"noisy": "wrong", "rare": "failed", "steady": "wrong"}


def test_repeat_finds_what_agrees_at_first(assay, tmp_path):
    tool = "if [ -e ran ]; then rm ran; cp built/m.onnx {out}; else touch ran; cp {in} {out}; fi"
    case = f'[[case]]\nmodels = "src/m.onnx"\ntool = "{tool}"'
    suite = Suite(assay, tmp_path, f'backends = "reference"\n{case}')
    suite.twin("m", "Sin", "Cos")
    (case,) = suite.run("--repeat", 2, out="first", status=1)["cases"]
    assert (case["status"], faults_of(case)[0]) == ("flaky", "node Sin t0")
    assert by_model(suite.run("--repeat", 2, *BASELINE), "status") == {"m": "flaky"}
    assert by_model(suite.run(*BASELINE), "status") == {"m": "agrees"}, "and not fixed"


def test_a_failure_with_taps_hides_no_wrong_output(assay, tmp_path):
    save_chain(tmp_path / "m.onnx", "Neg", "Sinh", prefix="inner")
    suite = Suite(assay, tmp_path, '[[case]]\nmodels = "m.onnx"')
    # A tap is the third place that names the tensor.
    taps = {"if": "inner0", "times": 3, "do": "crash"}
    suite.moods(taps)
    (case,) = suite.run("--backend", MOODY, out="first", status=3)["cases"]
    assert faults_of(case) == ["failed crash with taps"]
    suite.moods(taps, {"if": "Sinh", "do": "replace", "by": "Cosh"})
    (case,) = suite.run("--backend", MOODY, *BASELINE, status=1)["cases"]
    assert faults_of(case) == ["unblamed inner1"]


def test_shards_merge_into_the_whole(suite):
    for name in "abc":
        suite.twin(name, "Neg", "Abs" if name == "c" else None)
    whole = suite.run(*BASELINE, status=1)
    parts = [
        suite.run(*BASELINE, "--shard", "1/2", out="p1"),
        suite.run(*BASELINE, "--shard", "2/2", out="p2", status=1),
    ]
    assert [len(part["cases"]) for part in parts] == [3, 2]

    def merge(*shards):
        return suite.assay("merge", *shards, *BASELINE, "-o", "merged", cwd=suite.folder)

    assert merge("p2", "p1").returncode == 1
    assert without_run(suite.results("merged")) == without_run(whole)
    assert len(list((suite.folder / "merged/failures").iterdir())) == 2

    assert merge("p1").returncode == 4
    assert suite.results("merged")["problems"] == ["shard 2/2 is missing"]
    shutil.copytree(suite.folder / "p2", suite.folder / "again")
    assert "are both shard 2/2" in merge("p2", "again").stderr
    assert "are not shards of one run" in merge("p1", "first").stderr
    assert "I from 1 to N" in suite.refusal("--shard", "0/2")
