"""A survey's tables: weighted estimates with design-based standard errors and 90% intervals."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from irtstan.arrays import Array
from irtstan.posterior.decisions.classification import Classification
from irtstan.posterior.survey.estimator import DomainMeans, Estimate


def tabulate_moments(moments: DomainMeans, names: Sequence[str], counts: Array) -> pd.DataFrame:
    """Return one row per domain, with the columns of `Fit.groups` and the `design_effect`."""
    mean = moments.transform(lambda x: x[..., 0])
    sd = moments.transform(lambda x: np.sqrt(x[..., 1] - x[..., 0] ** 2))
    low, high = mean.compute_interval()
    design_effect = moments.covariance[:, 0, :, 0].diagonal() / moments.simple_variances[:, 0]
    table = {"group": names, "n": counts, "mean": mean.value, "mean_sd": mean.standard_error}
    table |= {"mean_q05": low, "mean_q95": high, "sd": sd.value, "sd_sd": sd.standard_error}
    table["design_effect"] = np.where(mean.degrees_of_freedom > 0, design_effect, np.nan)
    return pd.DataFrame(table)


def tabulate_coefficients(coefficients: Estimate, names: Sequence[str]) -> pd.DataFrame:
    low, high = coefficients.compute_interval()
    table = {"term": names, "mean": coefficients.value, "sd": coefficients.standard_error}
    return pd.DataFrame(table | {"q05": low, "q95": high})


def replace_gaps(gaps: pd.DataFrame, moments: DomainMeans) -> pd.DataFrame:
    """Return `Fit.gaps`'s table with the weighted gaps, and their standard errors as `sd`."""
    estimate = moments.subtract_reference(0)
    low, high = estimate.compute_interval()
    columns = {"gap": estimate.value, "q05": low, "q95": high, "sd": estimate.standard_error}
    return gaps.assign(**{name: values[1:-1] for name, values in columns.items()})


def replace_pass_rates(
    result: Classification, rates: DomainMeans, group_names: Sequence[str]
) -> Classification:
    """Return `result` with the design's standard error, `sd`, and interval for each pass rate."""
    estimates = [rates.transform(_select_function(x)) for x in range(len(result.cuts))]
    rate, error, degrees = (np.column_stack(x) for x in zip(*estimates, strict=True))
    rate = rate.clip(1e-9, 1 - 1e-9)
    # A rate near 0 or 1 has a skewed error, which is close to normal on the logit scale.
    logit = Estimate(special.logit(rate), error / (rate * (1 - rate)), degrees)
    low, high = special.expit(logit.compute_interval())

    def add_intervals(table: pd.DataFrame, domains: Array) -> pd.DataFrame:
        cells = domains, np.searchsorted(result.cuts["cut"], table["cut"])
        table = table.drop(columns=["q05", "q95"], errors="ignore").assign(pass_rate=rate[cells])
        for name, values in (("q95", high), ("q05", low), ("sd", error)):
            table.insert(list(table).index("pass_rate") + 1, name, values[cells])
        return table

    groups = result.groups
    if len(groups):
        groups = add_intervals(groups, pd.Index(group_names).get_indexer(groups["group"]))
    cuts = add_intervals(result.cuts, np.full(len(result.cuts), -1))
    return replace(result, cuts=cuts, groups=groups)


def summarise_reliability(score_moments: DomainMeans) -> pd.Series:
    """Return the squared correlation of scores with abilities in the fit's own population."""

    def compute_fisher_z(means: Array) -> Array:
        theta, theta_squared, product, score, score_squared = np.moveaxis(means, -1, 0)
        variances = (theta_squared - theta**2) * (score_squared - score**2)
        return np.arctanh((product - theta * score) / np.sqrt(variances))

    with np.errstate(invalid="ignore", divide="ignore"):  # other domains may have no scores
        estimate = score_moments.transform(compute_fisher_z)
    bounds = np.array([estimate.value, *estimate.compute_interval()])[:, -1]
    names = ["reliability", "reliability_q05", "reliability_q95"]
    return pd.Series(np.tanh(np.nan_to_num(bounds).clip(0)) ** 2, names)


def _select_function(index: int) -> Callable[[Array], Array]:
    return lambda means: means[..., index]
