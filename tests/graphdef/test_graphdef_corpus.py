"""Real GraphDefs against the values that come with them."""

import numpy as np
import pytest
from graphdef_models import assert_close, corpus_cases, run


@pytest.mark.parametrize(("model", "inputs", "expected"), corpus_cases())
def test_run_gives_the_expected_values(assay, tmp_path, model, inputs, expected):
    wanted = dict(np.load(expected))
    given = ["--inputs", inputs] if inputs.exists() else []
    got = run(assay, tmp_path, model, None, *given, *(f"--output={name}" for name in wanted))
    assert_close(got, wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["conv_text", "espcn_x3", "fsrcnn_x2", "hey_snips", "kws_crnn", "kws_ds_cnn", "mtcnn"]
)
def test_a_model_runs_with_no_arguments(assay, shared, tmp_path, name):
    folder = shared / "corpus" / "graphdef" / name
    got = run(assay, tmp_path, next(folder.glob("model.*")), None)
    assert set(got) == set(np.load(folder / "expected.npz"))
    assert all(np.isfinite(values).all() for values in got.values())
