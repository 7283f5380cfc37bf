"""Whether a sampler's estimates are those of the reference posterior."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from irtstan.arrays import Array

References = dict[str, dict[str, Any]]  # by the fingerprint of their data


def agrees(runs: list[dict[str, Any]], references: References) -> bool | None:
    """Of one sampler's runs, on every data set. None if they or the reference cannot say."""
    verdicts = []
    for data, reference in references.items():
        if reference["converged"] and (own := _pooled(runs, data)) is not None:
            verdicts.append(_match(own, np.array(reference["estimates"], float)))
    return all(verdicts) if len(verdicts) == len(references) or not all(verdicts) else None


def estimate_table(runs: list[dict[str, Any]], references: References) -> pd.DataFrame:
    """A row a sampler and parameter, on the first data set."""
    (data, reference), *_ = references.items()
    theirs = np.array(reference["estimates"], float)
    found = {"reference": theirs} | {
        name: _pooled([run for run in runs if run["sampler"] == name], data)
        for name in dict.fromkeys(run["sampler"] for run in runs)
    }
    parts = [
        pd.DataFrame(
            {"sampler": name, "parameter": reference["parameters"]}
            | dict(zip(["mean", "sd", "mcse"], own, strict=True), z=_z(own, theirs))
        )
        for name, own in found.items()
        if own is not None and own.shape == theirs.shape
    ]
    return pd.concat(parts, ignore_index=True)


def _pooled(runs: list[dict[str, Any]], data: str) -> Array | None:
    """The means, sds and Monte Carlo errors of the replicates on one data set, together."""
    if not (own := [x["estimates"] for x in runs if x["data"] == data and "estimates" in x]):
        return None
    mean, sd, mcse = np.array(own, float).transpose(1, 0, 2)
    return np.array([mean.mean(0), sd.mean(0), np.sqrt((mcse**2).sum(0)) / len(own)])


def _z(one: Array, other: Array) -> Array:
    with np.errstate(invalid="ignore", divide="ignore"):
        return (one[0] - other[0]) / np.hypot(one[2], other[2])


def _match(one: Array, other: Array) -> bool:
    if one.shape != other.shape:
        return False
    z, spread = _z(one, other), np.median(one[1] / other[1])
    # With few parameters, and those correlated, their root mean square is itself noisy.
    largest, typical = max(4.5, -special.ndtri(0.0002 / len(z))), 1.5 + 2 / np.sqrt(len(z))
    return bool(
        np.abs(z).max() <= largest and np.sqrt(np.mean(z**2)) < typical and abs(spread - 1) < 0.1
    )
