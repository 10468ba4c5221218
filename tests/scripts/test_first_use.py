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
