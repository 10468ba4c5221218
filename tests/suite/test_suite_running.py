"""Live runners, limits, the journal and the reference cache."""

import os
import shutil
import time

import numpy as np
import onnx
import pytest
from onnx_models import make_model, node
from suites import (
    MOODY,
    READ_NAME,
    Suite,
    by_model,
    faults_of,
    save_chain,
    save_inputs,
    wait_until,
    without_run,
)

WITH_TOOL = 'backends = "reference"\n[[case]]\nmodels = "*.onnx"\ntool = "sh tool.sh {in} {out}"\n'


def with_tool(assay, folder, names, script, keys=""):
    """The script sees each model's name as $name, and assay's worker as $worker."""
    for name in names:
        save_chain(folder / f"{name}.onnx", "Tanh")
    text = WITH_TOOL.replace("{out}", "{out} $PPID") + keys
    lines = f'{READ_NAME}worker=$3\n{script}\ncp "$1" "$2"\n'
    (folder / "tool.sh").write_text(lines)
    return Suite(assay, folder, text)


def faults(results):
    return {case["model"][:-5]: faults_of(case) for case in results["cases"] if case["faults"]}


def test_one_runner_serves_until_it_dies(assay, tmp_path):
    for name in ["a", "b", "crashes", "d", "e"]:
        save_chain(tmp_path / f"{name}.onnx", "Tanh")
    suite = Suite(assay, tmp_path, '[[case]]\nmodels = "*.onnx"')
    suite.moods({"if": "crashes", "do": "crash"})
    results = suite.run("--backend", MOODY, "--jobs", 1, status=3)
    assert faults(results) == {"crashes": ["failed crash"]}
    assert len((tmp_path / "starts").read_text().split()) == 3
    kept = tmp_path / "out" / results["cases"][2]["tensors"]
    assert (
        assay("run", tmp_path / "a.onnx", "--inputs", kept, "-o", tmp_path / "y.npz").returncode
        == 0
    )


def test_a_dead_board_is_not_waited_for_in_every_case(assay, tmp_path):
    for index in range(20):
        save_chain(tmp_path / f"m{index}.onnx", "Neg")
    suite = Suite(assay, tmp_path, '[[case]]\nmodels = "*.onnx"\ntimeout = 0.2')
    results = suite.run("--backend", "exec:echo >> tries; sleep 600", "--jobs", 1, status=3)
    assert list(faults(results).values()) == [["failed start"]] * 20
    assert len((tmp_path / "tries").read_text()) < 20


def test_a_crash_of_assay_itself_costs_one_case(assay, tmp_path):
    script = 'if [ $name = b ]; then kill -SEGV "$worker"; fi'
    results = with_tool(assay, tmp_path, "abc", script).run("--jobs", 1, status=2)
    assert faults(results) == {"b": ["error crash"]}
    assert "SIGSEGV" in results["cases"][1]["error"]


def test_a_worker_that_the_kernel_kills_gets_another_try(assay, tmp_path):
    script = 'if [ $name = b ] && mkdir killed; then kill -KILL "$worker"; fi'
    assert with_tool(assay, tmp_path, "abc", script).run()["counts"]["agrees"] == 3
    assert (tmp_path / "killed").exists()


def test_the_reference_has_a_time_limit(assay, tmp_path):
    nodes = [node("MatMul", [f"x{i}", "x0"], [f"x{i + 1}"]) for i in range(2000)]
    onnx.save(make_model(nodes, {"x0": np.zeros((1024, 1024), "f")}), tmp_path / "endless.onnx")
    save_chain(tmp_path / "quick.onnx", "Neg")
    case = '[[case]]\nmodels = "{}.onnx"\n'
    cases = case.format("endless") + "case_timeout = 0.3\n" + case.format("quick")
    text = 'backends = "reference"\n' + cases
    results = Suite(assay, tmp_path, text).run("--jobs", 1, status=4)
    assert faults(results) == {"endless": ["error timeout"]}


def test_memory_is_kept_to_the_budget(assay, tmp_path):
    # `huge` never fits. `a` and `b` fit only one at a time, and hold on until they are stopped.
    script = """hold() { dd if=/dev/zero bs=$1 count=1 | sleep 600; }
    if [ $name = huge ]; then hold 160M; fi
    if [ $name != huge ] && [ ! -e $name.ran ]; then
      touch $name.ran; hold 60M &
      until [ -e a.ran ] && [ -e b.ran ]; do sleep 0.05; done
      echo $$ > $name.pid
      until [ -s a.pid ] && [ -s b.pid ]; do sleep 0.05; done
      while kill -0 $(cat a.pid) && kill -0 $(cat b.pid); do sleep 0.05; done
    fi"""
    suite = with_tool(assay, tmp_path, ["a", "b", "huge"], script, "timeout = 60")
    results = suite.run("--jobs", 2, "--memory", "100MB", status=2)
    assert faults(results) == {"huge": ["error memory"]}


def test_a_resource_has_one_case_at_a_time(assay, tmp_path):
    script = "mkdir board || exit 1; sleep 0.05; rmdir board"
    suite = with_tool(assay, tmp_path, "abcd", script, 'resource = "board"')
    assert suite.run("--jobs", 4)["counts"]["agrees"] == 4


class TestResuming:
    @pytest.fixture
    def suite(self, assay, tmp_path):
        """Was killed in its third case. Its first is wrong."""
        script = """echo $name >> log
        if [ $name = a ]; then cp other.bin "$2"; exit; fi
        if [ $name = c ] && [ ! -e go ]; then sleep 600; fi"""
        keys = 'inputs = "{stem}.npz"\nwatch = "lib"'
        suite = with_tool(assay, tmp_path, "abc", script, keys)
        save_chain(tmp_path / "other.bin", "Sin")
        for name in "abc":
            save_inputs(tmp_path / f"{name}.npz", 1)
        (tmp_path / "lib").mkdir()
        (tmp_path / "lib/compiler.so").write_text("1")
        suite.kill_after(2, "--jobs", 1)
        (tmp_path / "go").touch()
        return suite

    def run_again(self, suite, *options):
        (suite.folder / "log").write_text("")
        suite.run(*options, status=1)
        return "".join(sorted(set((suite.folder / "log").read_text().split())))

    def test_it_gives_the_same_report(self, suite):
        with (suite.folder / "out/journal").open("a") as journal:
            journal.write("half a li")
        assert self.run_again(suite) == "c"
        assert without_run(suite.results()) == without_run(suite.run(out="whole", status=1))
        assert self.run_again(suite) == "abc", "a run that ended is not resumed"

    @pytest.mark.parametrize(
        ("change", "expected"),
        [
            (lambda folder: save_chain(folder / "b.onnx", "Erf"), "bc"),
            (lambda folder: save_inputs(folder / "b.npz", 2), "bc"),
            (lambda folder: shutil.rmtree(folder / "out/failures"), "ac"),
            (lambda folder: os.utime(folder / "tool.sh", (1, 1)), "abc"),
            (lambda folder: (folder / "lib/compiler.so").write_text("22"), "abc"),
            (lambda folder: os.utime(folder / "out/journal", (0, time.time() - 13 * 3600)), "abc"),
        ],
    )
    def test_what_has_changed_runs_again(self, suite, change, expected):
        change(suite.folder)
        assert self.run_again(suite) == expected

    @pytest.mark.parametrize("option", ["--fresh", "--outputs-only"])
    def test_options(self, suite, option):
        assert self.run_again(suite, option) == "abc"


def test_a_results_folder_serves_one_run_and_shows_no_stale_summary(assay, tmp_path):
    suite = with_tool(assay, tmp_path, "a", "if [ -e wait ]; then touch waiting; sleep 600; fi")
    suite.run()
    (tmp_path / "wait").touch()
    first = suite.start()
    try:
        wait_until((tmp_path / "waiting").exists)
        assert "another run is writing" in suite.refusal()
    finally:
        first.kill()
        first.wait()
    assert not (tmp_path / "out/junit.xml").exists()


class TestCache:
    @pytest.fixture
    def suite(self, assay, tmp_path):
        suite = Suite(assay, tmp_path)
        suite.twin("good", "Sin Exp")
        suite.twin("steps", "Exp Floor Sin")
        suite.twin("bad", "Sin Neg", "Cos Neg")
        return suite

    @pytest.mark.parametrize("options", [[], ["--outputs-only"]])
    def test_a_second_night_repeats_no_run(self, suite, options):
        uncached = suite.run("--cache-size", 0, *options, status=1)
        assert not (suite.folder / "cache").exists()
        cold, warm = (suite.run(*options, status=1) for _ in range(2))
        assert cold["run"]["reference_runs"] > 0
        assert warm["run"]["reference_runs"] == 0
        assert without_run(uncached) == without_run(cold) == without_run(warm)

    def test_other_models_and_inputs_miss(self, suite):
        suite.run("--outputs-only", status=1)
        suite.twin("bad", "Cos Neg")
        assert suite.run("--outputs-only")["run"]["reference_runs"] > 0
        suite.write(Suite.TWINS + "seed = 1")
        assert suite.run("--outputs-only")["run"]["cached_runs"] == 0

    def test_damaged_files_are_computed_again(self, suite):
        cold = suite.run(status=1)
        for index, path in enumerate((suite.folder / "cache").iterdir()):
            content = path.read_bytes()
            path.write_bytes(
                [b"", content[:40], content[:-1] + bytes([content[-1] ^ 64])][index % 3]
            )
        again = suite.run(status=1)
        assert again["run"]["reference_runs"] == cold["run"]["reference_runs"]
        assert without_run(again) == without_run(cold)

    def test_two_runs_share_a_cache_that_is_too_small(self, suite):
        suite.write(Suite.TWINS + "samples = 12")
        expected = without_run(suite.run("--cache-size", 0, status=1))
        cache = suite.folder / "cache"
        cache.mkdir()
        (cache / "notes.txt").write_text("mine")
        runs = [suite.start("--cache-size", "64kB", out=out) for out in "ab"]
        assert [run.wait() for run in runs] == [1, 1]
        assert [without_run(suite.results(out)) for out in "ab"] == [expected] * 2
        assert 0 < len(list(cache.glob("*.run"))) <= 64 // 4
        assert (cache / "notes.txt").exists()

    def test_a_cache_that_cannot_be_written_is_done_without(self, suite):
        (suite.folder / "cache").write_text("a file")
        assert by_model(suite.run(status=1), "verdict")["good"] == "agrees"
