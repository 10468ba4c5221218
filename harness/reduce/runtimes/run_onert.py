from typing import Any

import numpy as np
from onert import infer


def run(path: str, inputs: Any, names: Any, options: Any) -> Any:
    print("numpy", np.__version__)
    session = infer.session(path, options.get("backends", "cpu").replace("+", ";"))
    return session.infer(list(inputs.values()))
