"""What the Python tests share: the binary, the outside test files, and the heavy marker."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("ASSAY_SHARED", ROOT.parent / "shared"))
BINARY = Path(os.environ.get("ASSAY_BINARY", ROOT / "build" / "assay"))

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
sys.path[:0] = [str(ROOT / "tests" / "support"), str(ROOT / "bench")]


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the tests marked heavy too")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all"):
        return
    for item in items:
        if "heavy" in item.keywords:
            item.add_marker(pytest.mark.skip(reason="heavy: scripts/test --all runs it"))


class Assay:
    """Runs the command line. Runners use the Python that runs the tests."""

    binary = BINARY
    environment = {**os.environ, "ASSAY_PYTHON": sys.executable}

    def __call__(self, *args, env=None, cwd=None):
        return subprocess.run(
            [BINARY, *map(str, args)],
            capture_output=True,
            text=True,
            errors="replace",
            env={**self.environment, **(env or {})},
            cwd=cwd,
            timeout=600,
        )

    def report(self, *args, status=0, env=None):
        """The JSON report of a command that must exit with `status`."""
        result = self(*args, "--json", "-", env=env)
        assert result.returncode == status, result.stderr + result.stdout[:2000]
        return json.loads(result.stdout)


@pytest.fixture(scope="session")
def assay():
    return Assay()


@pytest.fixture(scope="session")
def shared():
    """The folder of real models and faults that lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip(f"{SHARED} is absent")
    return SHARED


@pytest.fixture(scope="session")
def testdata():
    return ROOT / "testdata"


@pytest.fixture(scope="session")
def python_with(tmp_path_factory):
    made = {}

    def make(*packages):
        if packages not in made:
            folder = made[packages] = tmp_path_factory.mktemp("python")
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python3"]
            subprocess.run([*pip, "install", "--quiet", "--no-deps", *packages], check=True)
        return made[packages]

    return make


@pytest.fixture(scope="session")
def opencv_4(python_with):
    lines = (ROOT / "scripts" / "requirements" / "opencv-4.txt").read_text().splitlines()
    return ["opencv:version=4", "--python", python_with(*(x for x in lines if x[0] != "#"))]


@pytest.fixture(scope="session")
def tensorflow_python(tmp_path_factory):
    if "ASSAY_TENSORFLOW" in os.environ:
        return os.environ["ASSAY_TENSORFLOW"]
    folder = tmp_path_factory.mktemp("tensorflow")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    packages = ROOT / "scripts" / "requirements" / "tensorflow.txt"
    subprocess.run([folder / "bin" / "pip", "install", "--quiet", "-r", packages], check=True)
    return folder / "bin" / "python3"


@pytest.fixture(scope="session")
def template(assay):
    """The source of the C runner."""
    return assay("backends", "--template", "c").stdout


@pytest.fixture(scope="session")
def toy_runner(template, tmp_path_factory):
    from target_models import compile_runner

    return compile_runner(template, tmp_path_factory.mktemp("toy") / "runner")
