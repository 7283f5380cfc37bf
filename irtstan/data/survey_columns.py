"""From the background columns that describe a survey to its checked `SampleDesign`."""

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.recipe import as_levels, as_numbers, column_of
from irtstan.data.roles import SurveyRoles
from irtstan.data.sample_design import SampleDesign
from irtstan.errors import InputError, listing, spell

_MAX_TOTAL_RATIO = 4.0  # between a replicate's total weight and the full sample's
_METHOD_NAMES = {
    "jk1": "delete-one jackknife (JK1)",
    "jk2": "paired jackknife (JK2)",
    "brr": "balanced repeated replication",
    "fay": "Fay's method",
}


def build_sample_design(background: pd.DataFrame, roles: SurveyRoles, count: int) -> SampleDesign:
    """Return the design of `count` persons. With no roles, it is a simple random sample."""
    weights = np.ones(count)
    if roles.weights is not None:
        weights = as_weights(column_of(background, roles.weights))
        if np.count_nonzero(weights) < 2:
            raise InputError(f"Column {roles.weights!r} must be above 0 for at least two persons.")
    if roles.replicate_weights is not None:
        return _build_replicates(background, roles, weights)
    if roles.jackknife_zones is not None:
        zones, halves = (column_of(background, name) for name in roles.jackknife_zones)
        return _build_zones(zones, halves, weights)
    if roles.clusters is None and roles.strata is None:
        return SampleDesign.from_weights(weights)
    return _build_clusters(background, roles, weights)


def describe_design(sample: SampleDesign, roles: SurveyRoles) -> str:
    weights = f"Weighted by {roles.weights!r}" if roles.weights else "Equal weights"
    if sample.replicates is not None:
        method = _METHOD_NAMES[str(roles.replicate_method)]
        factor = f", factor {roles.fay_factor:g}" if roles.replicate_method == "fay" else ""
        variance = f"{len(sample.replicates):,} replicate weights, by {method}{factor}"
    elif roles.jackknife_zones is not None:
        zone_count, zones = sample.degrees_of_freedom, roles.jackknife_zones[0]
        variance = f"{_METHOD_NAMES['jk2']} over {zone_count:,} zones of {zones!r}"
    else:
        assert sample.strata is not None
        variance = "sandwich variance over "
        variance += f"{len(sample.strata):,} " + (
            f"clusters of {roles.clusters!r}" if roles.clusters else "independent persons"
        )
        if roles.strata:
            variance += f" in {sample.strata.max() + 1:,} strata of {roles.strata!r}"
    return f"{weights}; {variance}; {sample.degrees_of_freedom:,} degrees of freedom."


def as_weights(cells: pd.Series) -> Array:
    weights = as_numbers(cells)
    for bad, problem in ((weights < 0, "a negative weight"), (np.isnan(weights), "no weight")):
        if bad.any():
            raise InputError(
                f"Column {cells.name!r} gives {problem} to person {listing(cells.index[bad])}."
            )
    return weights


def _read_levels(cells: pd.Series) -> pd.Categorical:
    if cells.hasnans:
        raise InputError(
            f"Column {cells.name!r} describes the sampling design, but is empty for person "
            f"{listing(cells.index[cells.isna()])}."
        )
    return as_levels(cells)


def _build_clusters(background: pd.DataFrame, roles: SurveyRoles, weights: Array) -> SampleDesign:
    count = len(weights)
    strata, cluster_codes = pd.Categorical.from_codes(np.zeros(count, int), [""]), np.arange(count)
    if roles.strata is not None:
        strata = _read_levels(column_of(background, roles.strata))
    if roles.clusters is not None:
        cluster_codes = _read_levels(column_of(background, roles.clusters)).codes
    # Surveys often number the clusters from 1 again in each stratum.
    keys = strata.codes.astype(np.int64) * count + cluster_codes
    distinct_keys, clusters = np.unique(keys, return_inverse=True)
    cluster_strata = distinct_keys // count
    if len(single := strata.categories[np.bincount(cluster_strata) == 1]):
        if roles.strata is None:
            raise InputError(
                f"Column {roles.clusters!r} has one cluster, and a variance needs two."
            )
        unit = f"cluster of {roles.clusters!r}" if roles.clusters else "person"
        raise InputError(
            f"In column {roles.strata!r}, the stratum {listing(single)} has only one {unit}, and a "
            "variance needs two. Merge it with a similar stratum."
        )
    return SampleDesign.from_clusters(weights, clusters, cluster_strata)


def _build_zones(zone_cells: pd.Series, half_cells: pd.Series, weights: Array) -> SampleDesign:
    """A zone is a stratum of two halves. For a total, that is exactly the paired jackknife."""
    zones, halves = _read_levels(zone_cells), _read_levels(half_cells)
    if len(halves.categories) != 2:
        raise InputError(
            f"Column {half_cells.name!r} must hold two values, for the two halves of each "
            f"jackknife zone, but it holds {listing(halves.categories)}. "
            f"{spell('jackknife_zones')} takes the zone's column first."
        )
    clusters = 2 * zones.codes.astype(np.intp) + halves.codes
    return SampleDesign.from_clusters(weights, clusters, np.arange(2 * len(zones.categories)) // 2)


def _build_replicates(background: pd.DataFrame, roles: SurveyRoles, weights: Array) -> SampleDesign:
    names = roles.find_replicate_columns(list(background), "the background columns")
    replicates = np.empty((len(names), len(weights)), np.float32)
    for replicate, name in zip(replicates, names, strict=True):
        replicate[:] = as_weights(background[name])
        ratio = replicate.sum(dtype=float) / weights.sum()
        if not 1 / _MAX_TOTAL_RATIO < ratio < _MAX_TOTAL_RATIO:
            full = (
                repr(roles.weights) if roles.weights else f"1, as {spell('weights')} is not given"
            )
            raise InputError(
                f"Column {name!r} sums to {ratio:.3g} times the full-sample weights, which are "
                f"{full}. A replicate column must hold whole weights, not multipliers."
            )
    count = len(names)
    factor = {
        "jk1": (count - 1) / count,
        "jk2": 1.0,
        "brr": 1 / count,
        "fay": 1 / (count * (1 - roles.fay_factor) ** 2),
    }[str(roles.replicate_method)]
    degrees_of_freedom = count if roles.replicate_method == "jk2" else count - 1
    return SampleDesign(weights, degrees_of_freedom, replicates=replicates, replicate_factor=factor)
