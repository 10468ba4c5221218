"""Real TFLite and Circle models against the values that come with them. Integers match exactly."""

import numpy as np
import pytest
from conftest import SHARED
from lite_models import assert_same

CORPUS = SHARED / "corpus"
SUITES = ("glow_tflite", "onert_micro_circle", "seanet_int16")


def cases():
    """The model, its inputs and its expected outputs."""
    for expected in sorted(CORPUS.glob("[tc][fi][lr]*/*/expected.npz")):
        folder = expected.parent
        model = next(folder.glob("model.*"), folder)
        yield pytest.param(
            model, folder / "inputs.npz", expected, id=f"{folder.parent.name}/{folder.name}"
        )
    for suite in SUITES:
        for model in sorted((CORPUS / "suites" / suite).iterdir() if CORPUS.is_dir() else ()):
            if model.suffix != ".npz":
                values = (model.with_suffix(f".{kind}.npz") for kind in ("inputs", "expected"))
                yield pytest.param(model, *values, id=f"{suite}/{model.stem}")


@pytest.mark.parametrize(("model", "inputs", "expected"), list(cases()))
def test_run_gives_the_expected_values(assay, tmp_path, model, inputs, expected):
    given = ["--inputs", inputs] if inputs.exists() else []
    done = assay("run", model, *given, "-o", tmp_path / "out.npz")
    assert done.returncode == 0, done.stderr
    assert_same(np.load(tmp_path / "out.npz"), np.load(expected), tolerance=1e-4)
