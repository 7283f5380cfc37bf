"""Pareto-smoothed importance sampling (Vehtari et al. 2024), for many persons at once.

The results are ArviZ's, and tests hold them to it. ArviZ smooths one person at a time in Python,
which takes minutes for an exam.
"""

import math

import numpy as np

from irtstan.arrays import Array
from irtstan.numerics.jit import inline, managed_kernel
from irtstan.numerics.lanes import WIDTH, double, load, store, total
from irtstan.numerics.vector_maths import log

_ROWS = 1024


def smoothed_leave_one_out(log_likelihood: Array) -> Array:
    """elpd, p_loo and Pareto k, a row a person, from log likelihoods of (persons, draws)."""
    persons, draws = log_likelihood.shape
    tail = _tail_size(draws)
    found = np.empty((persons, 3))
    for start in range(0, persons, _ROWS):
        part = np.sort(np.ascontiguousarray(log_likelihood[start : start + _ROWS]))
        lowest = part[:, 0].astype(np.float64)
        # The raw ratios 1 / likelihood, scaled so that the largest is 1.
        ratios = np.exp(np.maximum(lowest[:, None] - part, -700))
        smoothed, k = ratios[:, :tail].copy(), np.empty(len(part))
        _smooth(smoothed, ratios[:, tail].copy(), k)
        kept = draws - tail + (smoothed / ratios[:, :tail]).sum(1)
        elpd = lowest + np.log(kept / (ratios[:, tail:].sum(1) + smoothed.sum(1)))
        within_sample = lowest + np.log((1 / ratios).mean(1))
        found[start : start + _ROWS] = np.stack([elpd, within_sample - elpd, k], axis=1)
    return found


def pareto_k(weights: Array) -> float:
    """The shape of the weights' upper tail. Above 0.7 they cannot be trusted. NaN if too few."""
    tail, k = _tail_size(len(weights)), np.full(1, np.nan)
    if tail >= 5:
        ratios = np.sort(weights)[::-1] / weights.max()
        _smooth(ratios[None, :tail].copy(), ratios[tail : tail + 1].copy(), k)
    return float(k[0])


def _tail_size(draws: int) -> int:
    return int(min(3 * math.sqrt(draws), draws / 5))


@managed_kernel
def _smooth(tails: Array, cutoffs: Array, shapes: Array) -> None:
    """Replace each row, largest first, by quantiles of its fit (Zhang and Stephens 2009)."""
    size = tails.shape[1]
    points = 30 + int(math.sqrt(size))
    rates, profile = np.ones(points + WIDTH), np.zeros(points + WIDTH)
    for row in range(len(tails)):
        excess = tails[row] - cutoffs[row]
        quartile = excess[size - int(size / 4 + 0.5)]
        if not quartile > 1e-9:  # the likelihood is all but constant, so nothing needs smoothing
            shapes[row] = 0.0 if excess[0] < 1e-3 else np.inf
            continue
        for at in range(points):
            rates[at] = 1 / excess[0] + (1 - math.sqrt(points / (at + 0.5))) / (3 * quartile)
        for at in range(0, points, WIDTH):
            rate = load(rates, at)
            shape = _mean_log(excess, rate)
            store(profile, at, size * (log(-rate / shape) - shape - 1.0))
        top, weight, weighted = profile[:points].max(), 0.0, 0.0
        for at in range(points):
            share = math.exp(profile[at] - top)
            weight, weighted = weight + share, weighted + share * rates[at]
        best = weighted / weight
        fitted = total(_mean_log(excess, double(best))) / WIDTH
        scale, k = -fitted / best, (size * fitted + 5) / (size + 10)
        shapes[row] = k
        for at in range(size):
            quantile = scale * math.expm1(-k * math.log((at + 0.5) / size)) / k
            tails[row, at] = min(cutoffs[row] + quantile, 1.0)


@inline
def _mean_log(excess: Array, rate: Array) -> Array:
    """The mean of log(1 - rate * excess), taking a log only for every eighth factor."""
    sums, product = double(0.0), double(1.0)
    for at in range(len(excess)):
        product *= 1.0 - rate * excess[at]
        if at % 8 == 7:
            sums, product = sums + log(product), double(1.0)
    return (sums + log(product)) / len(excess)
