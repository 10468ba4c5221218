"""The C template, built for aarch64 and run under qemu-user."""

import pytest
from target_models import compile_runner, toy_case

pytestmark = pytest.mark.heavy


def test_the_template_passes_its_checks_and_verifies(assay, template, tmp_path):
    runner = compile_runner(
        template, tmp_path / "runner", "-O2", "-static", compiler="aarch64-linux-gnu-gcc"
    )
    via, env = ["--via", "qemu-aarch64"], {"ASSAY_STORE": str(tmp_path / "store")}
    report = assay.report("backends", "--test", f"exec:{runner}", *via, env=env)
    assert "refused" not in {each["state"] for each in report["checks"]}
    assay.report("verify", *toy_case(tmp_path), "--backend", f"exec:{runner}", *via, env=env)
