"""A tool for `file:`: Relu(x - y), and the difference too if the model asks for it."""

import sys
from pathlib import Path

import numpy as np

carrier, model, inputs, outputs, *fault = sys.argv[1:]
if carrier == "h5":
    import h5py

    with h5py.File(inputs) as file:
        x, y = (file[f"value/{i}"][()] for i in range(2))
elif carrier == "raw":
    x, y = (np.fromfile(f"{inputs}.{i}", np.float32) for i in range(2))
elif carrier == "dir":
    x, y = (np.load(Path(inputs, f"{name}.npy")) for name in "xy")
else:
    x, y = (np.load(inputs)[name] for name in "xy")

difference = x + y if fault else x - y
results = {"z": np.maximum(difference, 0)}
if Path(model).read_bytes().count(b"\n\x01d") > 1:  # an operand of Relu, and an output
    results["d"] = difference

if carrier == "h5":
    with h5py.File(outputs, "w") as file:
        for i, value in enumerate(results.values()):
            file[f"value/{i}"] = value.astype(">f4")
elif carrier == "raw":
    for i, value in enumerate(results.values()):
        value.tofile(f"{outputs}.{i}")
elif carrier == "dir":
    for name, value in results.items():
        np.save(Path(outputs, name), value)
else:
    np.savez(outputs, **results)
