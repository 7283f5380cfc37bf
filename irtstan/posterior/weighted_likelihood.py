"""Warm's weighted likelihood estimate: the root of score + J / (2 I) = 0.

I sums P'^2 / P over the categories of the items answered, and J sums P' P'' / P. Among several
roots, the estimate maximises the weighted likelihood, whose log is the integral of that equation.
It takes no prior from the population, and is finite for a perfect or an empty score.
"""

import numpy as np
import pandas as pd
from numpy.polynomial.polynomial import polyder, polyval
from scipy import integrate, sparse

from irtstan.arrays import Array
from irtstan.data.responses import Responses, chunks
from irtstan.engine.patterns import Patterns
from irtstan.model.families.base import Family
from irtstan.model.pooled import Pooled
from irtstan.numerics.lanes import padded
from irtstan.posterior.sufficiency import find_representative_patterns

_STENCIL = np.arange(-4, 5)  # the nodes about the best one, through which a polynomial is drawn
_FROM_VALUES = np.linalg.inv(np.vander(_STENCIL, increasing=True).astype(float))
_FARTHEST, _MOST_NODES = 30.0, 2_000  # the first in sds of ability
_Z = 1.6448536269514722
_DIFFERENCE_STEP = 0.01  # in probits
_MIN_INFORMATION = 1e-9  # in probit units. Below it, J / I would be rounding error


def weighted_likelihood(responses: Responses, patterns: Patterns, estimate: Pooled) -> pd.DataFrame:
    """A row a person, with its standard error for `sd`. One who answered nothing has none."""
    family, values, coding = estimate.family, estimate.item_values[0], responses.coding
    theta = _nodes(estimate, responses.answered.max(initial=0))
    log_chances = np.zeros((coding.size + 1, len(theta)))
    family.fill_rows(log_chances, np.ascontiguousarray(values), theta)
    information, bias_terms = _compute_warm_terms(family, values, theta)[:, coding.item_of]

    found = np.empty((len(patterns.copies), 2))
    for rows in chunks(len(found), len(theta)):
        part = responses.take(patterns.example[rows])
        ones, shape = np.ones(len(part.codes)), (len(part.persons), coding.size)
        gave = sparse.csr_array((ones, part.codes, part.offsets), shape)
        if gave.nnz > 0.1 * np.prod(shape):
            gave = gave.toarray()
        # Patterns without missing responses share I and J.
        answered = gave[:1] if (part.answered == len(part.items)).all() else gave
        test_information = answered @ information + 1e-300
        correction = answered @ bias_terms / (2 * test_information)
        found[rows] = _solve_equation(gave @ log_chances[:-1], correction, test_information, theta)
    indices = find_representative_patterns(responses, patterns, estimate)
    mean, sd = np.where(responses.answered > 0, found[indices].T, np.nan)
    table = {"mean": mean, "sd": sd, "q05": mean - _Z * sd, "q95": mean + _Z * sd}
    return pd.DataFrame({"person": responses.persons} | table)


def _nodes(estimate: Pooled, answers: int) -> Array:
    """Past every threshold by enough for a perfect score, and as close as steep items need."""
    family, values, (mean, sd) = estimate.family, estimate.item_values[0], estimate.frames[0]
    counted = family.steepness(values) > 0
    steepness, turns = family.steepness(values)[counted], family.turning_points(values[:, counted])
    reach = (2 + np.log1p(answers)) / steepness
    low = max(np.nanmin(turns - reach), mean - _FARTHEST * sd)
    high = min(np.nanmax(turns + reach), mean + _FARTHEST * sd)
    count = min((high - low) * steepness.max() / 0.2, _MOST_NODES)
    return np.linspace(low, high, padded(int(count) + len(_STENCIL)))


def _compute_warm_terms(family: Family, values: Array, theta: Array) -> Array:
    """Return each item's I and J, with shape (2, items, nodes), by five-point differences."""
    steepness = family.steepness(values)[:, None]
    step = _DIFFERENCE_STEP / np.maximum(steepness, 1e-6)
    far_low, low, centre, high, far_high = (
        family.probabilities(values, theta + offset * step) for offset in range(-2, 3)
    )
    first = (8 * (high - low) - (far_high - far_low)) / (12 * step[:, None])
    second = 16 * (high + low - 2 * centre) - (far_high + far_low - 2 * centre)
    second /= 12 * step[:, None] ** 2
    scores = first / np.maximum(centre, 1e-12)
    information = (scores * first).sum(1) + _MIN_INFORMATION * steepness**2
    return np.array([information, (scores * second).sum(1)])


def _solve_equation(
    log_likelihood: Array, correction: Array, information: Array, theta: Array
) -> Array:
    """Return each row's root and standard error, by Newton's method on local polynomials.

    `correction` is J / (2 I) at the nodes `theta`. It and `information` may have one shared row.
    """
    reach, spacing = _STENCIL[-1], theta[1] - theta[0]
    objective = log_likelihood + integrate.cumulative_trapezoid(correction, dx=spacing, initial=0)
    best = objective[:, reach:-reach].argmax(1) + reach
    likelihood_values, correction_values, information_values = (
        np.take_along_axis(x, best[:, None] + _STENCIL, 1).T
        for x in (log_likelihood, correction, information)
    )
    equation = spacing * _FROM_VALUES @ correction_values
    equation[:-1] += polyder(_FROM_VALUES @ likelihood_values)
    derivative, offset = polyder(equation), np.zeros(len(best))
    for _ in range(5):
        step = polyval(offset, equation, tensor=False) / np.minimum(
            polyval(offset, derivative, tensor=False), -1e-12
        )
        offset = (offset - step).clip(-1, 1)
    log_information = polyval(offset, _FROM_VALUES @ np.log(information_values), tensor=False)
    return np.stack([theta[best] + offset * spacing, np.exp(-0.5 * log_information)], axis=1)
