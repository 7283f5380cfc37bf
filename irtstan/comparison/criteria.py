"""The dissertation's criteria (section 2.5), all on the joint log posterior of equation 6."""

from typing import Any

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.numerics.mixing import autocovariance, measure_mixing
from irtstan.posterior.fit import Fit

PUBLISHED_ITERATIONS = 140_000
FIXED_ESS = 1_000
FIXED_SECONDS = 60.0
_LAGS = 100


def chain_criteria(fit: Fit) -> dict[str, Any]:
    """What one run contributes. Each chain has its own start."""
    lp, thin = fit.draws.stats["lp"], fit.run["thin"]
    each = measure_mixing(lp.T[None])
    covariance = autocovariance(lp - lp.mean(1, keepdims=True))[:_LAGS]
    with np.errstate(invalid="ignore"):
        return {
            "burn_in": np.nan
            if fit.warmup_lp is None
            else burn_in(fit.warmup_lp, lp, fit.run["warmup"]),
            "inefficiency": list(lp.shape[1] * thin / (each.sd / each.mcse) ** 2),
            "lags": list(range(0, len(covariance) * thin, thin)),
            "autocorrelation": list(covariance / covariance[0]),
        }


def burn_in(warmup_lp: Array, lp: Array, warmup: int) -> float:
    """The shortest burn-in after which Gelman and Rubin's statistic is as low as it gets."""
    points = warmup_lp.shape[1]
    trace = np.hstack([warmup_lp, lp[:, :points]])
    statistics = np.array([_gelman_rubin(trace[:, cut:]) for cut in range(points)])
    if not np.isfinite(statistics).any():
        return np.nan
    return float(np.argmax(statistics <= np.nanmin(statistics) + 0.01) * warmup / points)


def _gelman_rubin(chains: Array) -> float:
    # Split in half, since the four starts share their abilities and so drift alike. The variance
    # within comes from the later halves: early outliers would inflate it, and hide themselves.
    half = chains.shape[1] // 2
    halves = np.vstack([chains[:, :half], chains[:, -half:]])
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.sqrt(
            (half - 1) / half + halves.mean(1).var(ddof=1) / chains[:, -half:].var(1, ddof=1).mean()
        )


def _of_chain(run: dict[str, Any], inefficiency: float) -> dict[str, float]:
    """The criteria for one of the run's chains, warm-up included."""
    pace, setup = run["seconds_per_iteration"], run["setup_seconds"] / run["chains"]
    return {
        "inefficiency": inefficiency,
        "lp_ess_per_140000": PUBLISHED_ITERATIONS / inefficiency,
        "seconds_to_ess_1000": setup + FIXED_ESS * inefficiency * pace,
        "ess_in_60_seconds": max(FIXED_SECONDS - setup, 0) / (inefficiency * pace),
    }


def start_table(runs: list[dict[str, Any]]) -> pd.DataFrame:
    """A row for each chain, as in Tables 4 and 7. Its iterations and seconds include warm-up."""
    rows = [
        {"sampler": run["sampler"], "replicate": run["replicate"], "start": start}
        | _of_chain(run, factor)
        | {"iterations_to_ess_1000": run["warmup"] + FIXED_ESS * factor}
        for run in runs
        for start, factor in enumerate(np.array(run["inefficiency"], float), 1)
    ]
    columns = ["sampler", "replicate", "start", "inefficiency", "lp_ess_per_140000"]
    return pd.DataFrame(rows, columns=[*columns, "iterations_to_ess_1000", "seconds_to_ess_1000"])


def criteria_table(runs: list[dict[str, Any]]) -> pd.DataFrame:
    """A row for each sampler's mean start and best start, averaged over replicates."""
    rows = []
    for run in runs:
        factors = np.array(run["inefficiency"], float)
        shared = {name: run[name] for name in ("burn_in", "seconds_per_iteration")}
        for start, factor in (("mean", 1 / (1 / factors).mean()), ("best", factors.min())):
            labels = {"sampler": run["sampler"], "start": start}
            rows.append(labels | shared | _of_chain(run, factor))
    columns = None if rows else ["sampler", "start"]
    return (
        pd.DataFrame(rows, columns=columns)
        .groupby(["sampler", "start"], sort=False)
        .mean()
        .reset_index()
    )


def ratio_table(criteria: pd.DataFrame) -> pd.DataFrame:
    """For each criterion and start: the column's sampler over the row's, as in Tables 5 and 6."""
    parts = []
    for start, rows in criteria.groupby("start", sort=False):
        for name in criteria.columns.drop(["sampler", "start", "burn_in", "inefficiency"]):
            values = rows[name].to_numpy()
            with np.errstate(invalid="ignore", divide="ignore"):
                ratios = pd.DataFrame(values / values[:, None], columns=rows["sampler"].to_numpy())
            labels = pd.DataFrame(
                {"criterion": name, "start": start, "over": rows["sampler"].to_numpy()}
            )
            parts.append(labels.join(ratios))
    return (
        pd.concat(parts, ignore_index=True)
        if parts
        else pd.DataFrame(columns=["criterion", "start", "over"])
    )
