"""Quantized operators against LiteRT's reference kernels: integers to the bit."""

import numpy as np
import pytest
from lite_models import assert_same_as_litert
from lite_quantized import CASES, seeded_model

EVERY_CASE = [
    pytest.param(name, dtype, id=f"{name}-{np.dtype(dtype)}")
    for name, (_, dtypes) in CASES.items()
    for dtype in dtypes
]


@pytest.mark.parametrize(("name", "dtype"), EVERY_CASE)
def test_equals_the_reference_kernels(assay, tmp_path, name, dtype):
    assert_same_as_litert(assay, tmp_path, *seeded_model([name], dtype, 12), tolerance=1e-6)
