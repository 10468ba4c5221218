"""Converts a frozen GraphDef with TensorFlow's own TFLite converter.

Usage: convert_graphdef.py MODEL INPUTS.npz EXPECTED.npz OUT.tflite. The two files name the ends.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

REFUSED = 7


def convert(model, inputs, expected, out):
    shapes = {name: list(value.shape) for name, value in np.load(inputs).items()}
    try:
        converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(
            str(model), list(shapes), list(np.load(expected)), shapes
        )
        Path(out).write_bytes(converter.convert())
    except Exception as error:
        print(str(error)[:2000], file=sys.stderr)
        return REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(convert(*sys.argv[1:]))
