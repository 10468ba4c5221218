"""Runs TFLite models that keep state over several steps, on assay and on LiteRT."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from lite_models import KERNELS, Tensor, assert_same, run_reference, save_case


def variable(*shape, dtype=np.float32, scale=None, zero_point=0):
    return Tensor(None, scale, zero_point, dtype=dtype, shape=shape, fields={"isVariable": True})


def shuffled_steps(inputs, count=3):
    """The same elements in another order at each step."""
    rng = np.random.default_rng(count)
    return [
        {name: rng.permutation(x.ravel()).reshape(x.shape) for name, x in inputs.items()}
        for _ in range(count)
    ]


def keyed_by_step(steps, cases=1):
    return {
        f"@case{case}.step{step}/{name}": x
        for case in range(cases)
        for step, tensors in enumerate(steps)
        for name, x in tensors.items()
    }


def run_litert_steps(model, steps):
    lite = Interpreter(model_content=model, experimental_op_resolver_type=KERNELS["reference"])
    lite.allocate_tensors()
    results = []
    for inputs in steps:
        for one in lite.get_input_details():
            lite.set_tensor(one["index"], inputs[one["name"]])
        lite.invoke()
        results.append({y["name"]: lite.get_tensor(y["index"]) for y in lite.get_output_details()})
    return results


def assert_same_steps(assay, folder, model, steps, tolerance=1e-5):
    """Two cases of the same steps, since the second must not see the state of the first."""
    expected = run_litert_steps(model, steps)
    got = run_reference(assay, folder, model, keyed_by_step(steps, cases=2))
    assert_same(got, keyed_by_step(expected, cases=2), tolerance)
    return expected


def verify_steps(assay, folder, model, steps, *arguments, status=0):
    case = save_case(folder, model, keyed_by_step(steps, cases=2))
    return assay.report("verify", *case, *arguments, status=status)
