"""The commands of docs/nightly.md, and those of its workflow."""

import copy
import re
import subprocess

import pytest
import yaml
from conftest import ROOT
from guides import run_guide

PAGE = (ROOT / "docs/nightly.md").read_text()


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture(scope="module")
def project(assay, testdata, tmp_path_factory):
    """The folder that following the guide leaves, and the environment to work in it."""
    folder = tmp_path_factory.mktemp("nightly")
    (folder / "nightly.toml").write_text(block("toml"))
    user = copy.copy(assay)
    user.environment = {
        **assay.environment,
        "SAMPLES": str(testdata),
        "XDG_CACHE_HOME": str(folder / "home"),
    }
    run_guide(user, "nightly.md", folder)
    return folder, user.environment


@pytest.mark.parametrize(("built", "status"), [("folded_correctly", 0), ("folded", 1)])
def test_the_workflow(assay, project, built, status):
    folder, environment = project
    (folder / "fold.sh").write_text(f'cp "$SAMPLES/classifier_{built}.onnx" "$2"')
    summary = folder / f"{built}.md"
    statuses = []
    for job in yaml.safe_load(block("yaml"))["jobs"].values():
        for shard in job.get("strategy", {}).get("matrix", {}).get("shard", [0]):
            for command in (step["run"] for step in job["steps"] if "run" in step):
                command = command.replace("${{ matrix.shard }}", str(shard))
                command = command.replace("assay/scripts/assay", '"$BINARY"')
                variables = {"GITHUB_STEP_SUMMARY": summary, "BINARY": assay.binary}
                done = subprocess.run(
                    ["sh", "-ec", command], cwd=folder, env=environment | variables
                )
                statuses.append(done.returncode)
    assert statuses == [0, 0, status, 0]
    assert f"{status} new, 0 known" in summary.read_text()
