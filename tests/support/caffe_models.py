"""Small Caffe nets, as text that holds its own weights."""

import numpy as np


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def shape_text(shape):
    return " ".join(f"dim: {size}" for size in shape)


def blob(array):
    array = np.asarray(array, np.float32)
    return f"blobs {{ shape {{ {shape_text(array.shape)} }} data: {array.ravel().tolist()} }}"


def layer(kind, parameters="", bottoms="x", tops="y", weights=(), name=None):
    fields = [f'name: "{name or kind.lower()}" type: "{kind}"']
    fields += [f'bottom: "{bottom}"' for bottom in bottoms.split()]
    fields += [f'top: "{top}"' for top in tops.split()]
    return "layer {\n  " + "\n  ".join([*fields, parameters, *map(blob, weights)]) + "\n}\n"


def save(folder, text, inputs):
    """Gives the arguments that run the layers on these inputs."""
    head = "".join(
        f'input: "{name}"\ninput_shape {{ {shape_text(value.shape)} }}\n'
        for name, value in inputs.items()
    )
    (folder / "net.prototxt").write_text(head + text)
    np.savez(folder / "inputs.npz", **inputs)
    return [folder / "net.prototxt", "--inputs", folder / "inputs.npz"]


def results(assay, folder, *arguments):
    assay.report("run", *arguments, "-o", folder / "out.npz")
    return dict(np.load(folder / "out.npz"))
