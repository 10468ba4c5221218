"""Reads golden files by their documented layout, without assay."""

from dataclasses import dataclass

import h5py
import numpy as np


@dataclass
class Vector:
    attrs: dict
    inputs: dict
    reference: dict
    low: dict
    high: dict

    def allows(self, name, got):
        """For each element, by the rule in docs/golden.md."""
        low, high = self.low[name], self.high[name]
        inside = (low <= got) & (got <= high)
        if low.dtype.kind != "f":
            return inside
        return inside | np.isnan(got) & (np.isnan(low) | (low == -np.inf) & (high == np.inf))


def _vector(group):
    roles = ("inputs", "reference", "low", "high")
    tensors = [{d.attrs["name"]: d[()] for d in group[role].values()} for role in roles]
    return Vector(dict(group.attrs), *tensors)


def read_step(path, case=0, step=0):
    with h5py.File(path) as file:
        return _vector(file[f"cases/{case}/steps/{step}"])


def read_layers(path, case=0, step=0):
    with h5py.File(path) as file:
        return [_vector(g) for g in file[f"cases/{case}/steps/{step}/layers"].values()]


def make_golden(assay, folder, *arguments, name="golden.h5"):
    assay.report("golden", *arguments, "-o", folder / name)
    return folder / name


def check_both_ways(assay, golden, results, status):
    """The reports by the model and by the bounds alone, which must both end with `status`."""
    reports = [
        assay.report("check", golden, results, *how, status=status) for how in ([], ["--bounds"])
    ]
    assert [report["judged_by"] for report in reports] == ["model", "bounds"]
    return reports
