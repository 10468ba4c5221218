"""A backend's packages are installed when it is first used, and at no other time."""

import pytest
from lite_models import one_node, save_case


@pytest.fixture
def checkout(tmp_path):
    """Its set-up only notes how it was called."""
    root = tmp_path / "a checkout"
    (root / "scripts" / "requirements").mkdir(parents=True)
    (root / "scripts" / "requirements" / "litert.txt").touch()
    (root / ".venv").mkdir()
    setup = root / "scripts" / "setup"
    setup.write_text('#!/bin/sh\necho "$*" >>"$ASSAY_CHECKOUT/.venv/assay-$2"\n')
    setup.chmod(0o755)
    return root


def test_the_default_backend_is_installed_once(assay, checkout, tmp_path):
    model = save_case(tmp_path, *one_node("ABS", (3,)))
    python = assay.environment["ASSAY_PYTHON"]
    env = {"ASSAY_CHECKOUT": str(checkout), "ASSAY_PYTHON": "", "ASSAY_DEFAULT_PYTHON": python}
    mark = checkout / ".venv" / "assay-litert"
    assay.report("run", *model, env=env)
    assay.report("verify", *model, "--python", python, env=env)
    assert not mark.exists()
    for _ in range(2):
        assay.report("verify", *model, env=env)
        assert mark.read_text() == "backend litert\n"


def test_listing_backends_installs_only_one_that_is_named(assay, checkout):
    env = {"ASSAY_CHECKOUT": str(checkout), "ASSAY_PYTHON": "", "ASSAY_DEFAULT_PYTHON": "false"}
    mark = checkout / ".venv" / "assay-litert"
    assay.report("backends", env=env)
    assert not mark.exists()
    assay.report("backends", "litert", env=env, status=3)
    assert mark.exists()


def test_another_major_version_runs_in_its_own_python(assay, checkout):
    (checkout / "scripts" / "requirements" / "opencv-4.txt").touch()
    python = checkout / ".venv-opencv-4" / "bin" / "python3"
    python.parent.mkdir(parents=True)
    python.write_text("#!/bin/sh\necho 'the Python of OpenCV 4' >&2\n")
    python.chmod(0o755)
    env = {"ASSAY_CHECKOUT": str(checkout), "ASSAY_PYTHON": ""}
    report = assay.report("backends", "opencv:version=4", env=env, status=3)
    assert "the Python of OpenCV 4" in report["backends"][0]["error"]
    assert (checkout / ".venv" / "assay-opencv-4").read_text() == "backend opencv-4\n"
