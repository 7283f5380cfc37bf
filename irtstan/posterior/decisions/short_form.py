"""The items that best stand in for the whole test.

Picking the most informative items does less well on real data: they tend to share a topic, so their
errors add up. Here a form's error is partly the model's, and partly what the persons really showed.
"""

from typing import NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.model.pooled import Pooled

MOST_PERSONS = 2_000
_OBSERVED_SHARE = (
    0.35  # of the error. The rest is the model's, which keeps chance from being fitted
)
_AMPLE_PRECISION = 0.05  # an error variance, which is a reliability of 0.95
_BANDWIDTH = 0.25  # in sds of ability
_WORK = 2e8  # items x persons x steps
_PASSES = 3  # the first fills the form, and the others try each place again


class Terms(NamedTuple):
    """What each item adds to each person's score, (items, persons), with ability in its sds."""

    information: Array  # which is also the variance that the model expects of the residual
    unobserved: Array  # the part of that variance for which the residual does not stand
    residual: Array


def select_items(
    draws: Pooled, frame: tuple[float, float], theta: Array, marks: Array | None, count: int
) -> list[int]:
    """For persons at `theta` who got these `marks`, (persons, items); or with none, for `theta`."""
    items, standard = draws.item_values.shape[2], (theta - frame[0]) / frame[1]
    passes = int(np.clip(_WORK / (items * count * min(len(theta), 300)), 1, _PASSES))
    kept = slice(max(int(_WORK / (items * count * passes)), 150))
    x = standard if marks is None else standard[kept]
    terms = np.array(_terms(draws, frame, x, None if marks is None else marks[kept]), np.float32)
    chosen, error = _search(terms, np.ones(len(x)), count, passes)
    if marks is not None and error < _AMPLE_PRECISION:
        # What is left to gain is in ranks, which an error moves by as much as persons are dense.
        density = np.exp(-0.5 * ((x[:, None] - standard) / _BANDWIDTH) ** 2).mean(1)
        chosen, _ = _search(terms, density**2, count, passes)
    return sorted(chosen)


def _search(terms: Array, weights: Array, count: int, passes: int) -> tuple[list[int], float]:
    """Each step adds the item that leaves the least mean error, in place of the oldest if full."""
    chosen: list[int] = []
    shares = (weights / weights.sum()).astype(np.float32)
    for step in range(passes * count):
        chosen = chosen[step >= count :]
        errors = _errors(Terms(*(terms + terms[:, chosen].sum(1, keepdims=True)))) @ shares
        errors[chosen] = np.inf
        chosen.append(int(errors.argmin()))
    return chosen, float(errors.min())


def _errors(sums: Terms) -> Array:
    """The squared error of ability. If the model holds, its mean is 1 / (1 + information)."""
    return (1 + sums.unobserved + np.square(sums.residual)) / np.square(1 + sums.information)


def _terms(draws: Pooled, frame: tuple[float, float], x: Array, marks: Array | None) -> Terms:
    """The curves are averaged over the draws, which flattens an item that is poorly known."""
    nodes = np.linspace(x.min() - 0.2, x.max() + 0.2, 80)
    first, second = np.zeros((2, draws.item_values.shape[2], len(nodes)))
    for values in draws.item_values:
        mean, variance = draws.family.moments(values, frame[0] + frame[1] * nodes)
        first, second = first + mean / len(draws), second + (variance + mean**2) / len(draws)
    mean, slope, variance = (
        np.array([np.interp(x, nodes, row) for row in curves])
        for curves in (first, np.gradient(first, nodes, axis=1), second - first**2 + 1e-6)
    )
    seen = np.zeros(mean.shape, bool) if marks is None else marks.T >= 0
    residual = np.zeros(mean.shape) if marks is None else seen * (marks.T - mean)
    # What the whole test's sum shares is no error of the short form.
    residual -= seen * slope * residual.sum(0) / np.maximum((seen * slope).sum(0), 1e-9)
    weight = np.maximum(slope, 1e-6) / variance  # what a point counts for in the model's score
    information, observed = weight**2 * variance, _OBSERVED_SHARE * seen
    return Terms(information, information * (1 - observed), weight * residual * np.sqrt(observed))
