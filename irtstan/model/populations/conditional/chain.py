"""Groups and coefficients in `grid`. See docs/derivations.md ("Groups and covariates").

All values are on the standard scale, where the reference group is N(0, 1).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from irtstan.arrays import Array
from irtstan.engine.nodes import Persons
from irtstan.engine.normals import place_normals
from irtstan.model.populations.base import Moments
from irtstan.numerics.jit import managed_step, step, with_kernel_methods
from irtstan.numerics.lanes import WIDTH, load, store

# The sds of normal priors centred on zero. A group's mean is measured in its own sds.
MEAN_SD, LOG_SD_SD, COEFFICIENT_SD = 3.0, 0.5, 2.0
_PRIOR_PERSONS = MEAN_SD**-2  # a mean's prior counts as this many more persons, at zero
# A group on one node would have a likelihood with no bound. No certified grid is near this limit.
_LEAST_SD_IN_SPACINGS = 1 / 3


@with_kernel_methods
class ConditionalChain(NamedTuple):
    frame: Array  # the same array as the scale's
    scale: Any  # the reference group's `ScaleChain`
    means: Array
    sds: Array
    coefficients: Array
    products: Array  # the design's
    scales: Array  # what the design divided each covariate by

    @step
    def tabulate(self, persons: Persons) -> None:
        for node in range(0, len(persons.nodes), WIDTH):
            x = load(persons.nodes, node)
            flat = load(persons.log_weights, node) + 0.5 * x * x
            store(persons.table, (persons.patterns.weight_row, node), flat)
        place_normals(persons.normals, persons.patterns, self.means, self.sds, self.coefficients)

    @managed_step
    def update(self, items: Any, prior: Any, persons: Persons, rng: Generator, adapt: bool) -> None:
        sums = persons.group_sums
        least_sd = _LEAST_SD_IN_SPACINGS * (persons.nodes[1] - persons.nodes[0])
        if len(self.coefficients):
            _draw_coefficients(self, sums, rng)
        for group in range(1, len(self.means)):
            _draw_group(self, group, sums, least_sd, rng)

        # The other groups move with the abilities, so only their priors judge this.
        reference = Moments(self.products[0, 0, 0], sums[0, 1], sums[0, 0])
        shift, stretch = self.scale.propose(items, prior, persons, reference, rng, adapt)
        log_ratio = _log_prior_after(self, shift, stretch) - _log_prior_after(self, 0.0, 1.0)
        if log_ratio < -rng.standard_exponential():
            shift, stretch = 0.0, 1.0
        self.scale.follow(items, prior, shift, stretch)
        for group in range(1, len(self.means)):
            self.means[group] = (self.means[group] - shift) / stretch
            self.sds[group] /= stretch
        for term in range(len(self.coefficients)):
            self.coefficients[term] /= stretch

    @step
    def record(self, row: Array, start: int) -> int:
        mean, sd, groups = self.frame[0], self.frame[1], len(self.means)
        for group in range(groups):
            row[start + group] = mean + sd * self.means[group]
            row[start + groups + group] = sd * self.sds[group]
        start += 2 * groups
        for term in range(len(self.coefficients)):
            row[start + term] = sd * self.coefficients[term] / self.scales[term]
        return start + len(self.coefficients)


@managed_step
def _draw_coefficients(chain: ConditionalChain, sums: Array, rng: Generator) -> None:
    """A weighted regression with the groups' means summed out. The residuals' `sums` follow it."""
    terms = len(chain.coefficients)
    precision, linear = np.zeros((terms, terms)), np.empty(terms)
    for row in range(terms):
        precision[row, row] = COEFFICIENT_SD**-2
        linear[row] = -chain.coefficients[row] / COEFFICIENT_SD**2
    for group, products in enumerate(chain.products):
        weight, residual = chain.sds[group] ** -2, _residual_with_prior(chain, group, sums)
        per_person = 1 / (products[0, 0] + _PRIOR_PERSONS) if group else 0.0
        for row in range(terms):
            centre = products[0, 1 + row] * per_person
            linear[row] += weight * (sums[group, 2 + row] - centre * residual)
            for column in range(terms):
                scatter = products[1 + row, 1 + column] - centre * products[0, 1 + column]
                precision[row, column] += weight * scatter

    change = _draw_normal(precision, linear, rng)
    for row in range(terms):
        chain.coefficients[row] += change[row]
        for group, products in enumerate(chain.products):
            fitted = 0.0
            for column in range(terms):
                fitted += products[1 + row, 1 + column] * change[column]
            sums[group, 0] += change[row] * (fitted - 2 * sums[group, 2 + row])
            sums[group, 1] -= change[row] * products[0, 1 + row]


@managed_step
def _draw_normal(precision: Array, linear: Array, rng: Generator) -> Array:
    """From the density exp(linear . x - x' precision x / 2). It overwrites `linear`."""
    factor, x = np.linalg.cholesky(precision), linear
    for row in range(len(x)):
        for column in range(row):
            x[row] -= factor[row, column] * x[column]
        x[row] /= factor[row, row]
    for row in range(len(x) - 1, -1, -1):
        x[row] += rng.standard_normal()
        for column in range(row + 1, len(x)):
            x[row] -= factor[column, row] * x[column]
        x[row] /= factor[row, row]
    return x


@step
def _residual_with_prior(chain: ConditionalChain, group: int, sums: Array) -> float:
    return sums[group, 1] - _PRIOR_PERSONS * chain.means[group]


@managed_step
def _draw_group(
    chain: ConditionalChain, group: int, sums: Array, least_sd: float, rng: Generator
) -> None:
    """The sd with the mean summed out, as if its log had a flat prior, and then the mean."""
    size, residual = chain.products[group, 0, 0], _residual_with_prior(chain, group, sums)
    weight = size + _PRIOR_PERSONS
    scatter = sums[group, 0] + _PRIOR_PERSONS * chain.means[group] ** 2 - residual**2 / weight
    sd = math.sqrt(0.5 * max(scatter, 0.0) / rng.standard_gamma(0.5 * size))
    if sd > min(least_sd, chain.sds[group]):
        log_ratio = 0.5 * (math.log(chain.sds[group]) ** 2 - math.log(sd) ** 2) / LOG_SD_SD**2
        if log_ratio > -rng.standard_exponential():
            chain.sds[group] = sd
    noise = chain.sds[group] * math.sqrt(weight) * rng.standard_normal()
    chain.means[group] += (residual + noise) / weight


@step
def _log_prior_after(chain: ConditionalChain, shift: float, stretch: float) -> float:
    """After abilities x become (x - shift) / stretch, with that move's Jacobian."""
    squares = 0.0
    for group in range(1, len(chain.means)):
        squares += ((chain.means[group] - shift) / (MEAN_SD * chain.sds[group])) ** 2
        squares += (math.log(chain.sds[group] / stretch) / LOG_SD_SD) ** 2
    for coefficient in chain.coefficients:
        squares += (coefficient / (stretch * COEFFICIENT_SD)) ** 2
    return -0.5 * squares - len(chain.coefficients) * math.log(stretch)
