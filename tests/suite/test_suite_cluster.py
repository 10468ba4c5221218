"""`--scheduler`, on a Dask cluster of the test's own on the loopback address."""

import json
import os
import signal
import subprocess
import sys

import pytest
from suites import READ_NAME, Suite, faults_of, save_chain, wait_until, without_run

TOOL = """echo $name $WORKER >> log
if [ $name = m3 ] && [ -e stall ] && mkdir stalled; then echo $WORKER > stalled/at; sleep 600; fi
if [ $name = m5 ]; then exit 9; fi
if [ $name = m6 ]; then cp other.bin "$2"; else cp "$1" "$2"; fi
"""
CASES = """backends = "reference"
[[case]]
models = "m*.onnx"
tool = "sh tool.sh {in} {out}"
[[case]]
models = "pinned*.onnx"
tool = "sh tool.sh {in} {out}"
resource = "board"
"""


@pytest.fixture
def cluster(assay, tmp_path):
    """The scheduler's address, and the workers `plain` and `lab`, of which `lab` has a board."""
    card = tmp_path / "scheduler.json"
    processes = {}

    def start(name, program, *options):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        processes[name] = subprocess.Popen(
            [
                sys.executable,
                "-m",
                f"distributed.cli.{program}",
                *local,
                "--scheduler-file",
                card,
                *options,
            ],
            env={**assay.environment, "WORKER": name, "DASK_TEMPORARY_DIRECTORY": str(tmp_path)},
            stderr=subprocess.DEVNULL,
        )

    try:
        start("scheduler", "dask_scheduler", "--port", "0")
        start("plain", "dask_worker", "--no-nanny", "--nthreads", "1")
        start("lab", "dask_worker", "--no-nanny", "--nthreads", "1", "--resources", "board=1")
        wait_until(lambda: card.exists() and card.read_text().endswith("}"))
        yield json.loads(card.read_text())["address"], processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


@pytest.mark.heavy
def test_a_cluster_gives_the_report_of_one_process(assay, tmp_path, cluster):
    address, processes = cluster
    for name in [*(f"m{i}" for i in range(12)), "pinned0", "pinned1", "pinned2"]:
        save_chain(tmp_path / f"{name}.onnx", "Tanh", "Neg")
    save_chain(tmp_path / "other.bin", "Sin", "Neg")
    (tmp_path / "tool.sh").write_text(READ_NAME + TOOL)
    suite = Suite(assay, tmp_path, CASES)
    alone = suite.run("--jobs", 1, out="alone", status=1)
    assert alone["counts"]["new"] == 2

    (tmp_path / "log").unlink()
    assert without_run(suite.run("--scheduler", address, status=1)) == without_run(alone)
    log = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    assert {worker for name, worker in log if name.startswith("pinned")} == {"lab"}
    kept = alone["cases"][6]["tensors"]
    assert assay("diff", tmp_path / "alone" / kept, tmp_path / "out" / kept).returncode == 0

    # Either worker may be the one that is killed, so no case may need the board.
    suite.write(CASES.replace('resource = "board"', ""))
    (tmp_path / "stall").touch()
    run = suite.start("--scheduler", address, out="killed")
    try:
        place = tmp_path / "stalled/at"
        wait_until(lambda: place.exists() and place.read_text().endswith("\n"))
        os.kill(processes[place.read_text().strip()].pid, signal.SIGKILL)
        assert run.wait(300) == 1
    finally:
        run.kill()
    assert without_run(suite.results("killed")) == without_run(alone)

    suite.write(CASES.replace("board", "absent"))
    results = suite.run("--scheduler", address, status=1, env={"ASSAY_WORKER_WAIT": "1"})
    assert [faults_of(case) for case in results["cases"][12:]] == [["error cluster"]] * 3
