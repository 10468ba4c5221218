"""The usual way to check a compiler: two float32 runs, compared under a fixed tolerance.

The unoptimized clean model is compared with the optimized candidate, both on onnxruntime.
"""

import numpy as np
import onnx
from fault_site import Subject
from ort_session import Array, run_model

# Polygraphy's default, and the value that people loosen it to.
_TOLERANCES = {"1e-5": 1e-5, "1e-3": 1e-3}
CHECKS = [f"{scope} {label}" for scope in ("every tensor", "outputs") for label in _TOLERANCES]


def differs(expected: Array, got: Array, tolerance: float) -> bool:
    """Polygraphy's rule: an element fails if both its absolute and relative errors are too big."""
    if expected.shape != got.shape:
        return True
    unequal = expected != got
    truth = expected[unequal].astype(np.float64)
    return not np.all(np.abs(got[unequal] - truth) <= tolerance * np.maximum(1, np.abs(truth)))


def alarms(subject: Subject, candidate: onnx.ModelProto) -> list[bool]:
    """Whether each of CHECKS rejects the candidate."""
    found = []
    for exposed in (subject.computed, []):
        values = run_model(candidate, subject.inputs, "all", exposed)
        for tolerance in _TOLERANCES.values():
            found.append(any(differs(subject.values[n], v, tolerance) for n, v in values.items()))
    return found
