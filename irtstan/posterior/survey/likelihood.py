"""The weighted marginal likelihood of a population, given the items.

Its parameters are each group's mean, each group's log sd, and the coefficients.
docs/derivations.md has the formulas.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from irtstan.arrays import Array
from irtstan.data.recipe import Recipe
from irtstan.data.responses import Responses
from irtstan.engine.likelihood import Likelihood
from irtstan.engine.patterns import find_patterns
from irtstan.errors import warn
from irtstan.model.pooled import Pooled
from irtstan.model.populations.conditional.chain import COEFFICIENT_SD, LOG_SD_SD, MEAN_SD
from irtstan.model.populations.conditional.population import Conditional
from irtstan.posterior.abilities import resolving_grid, shares_above

_NODES_PER_SD = 2.0
_MAX_ITERATIONS, _MAX_STEP, _STEP_TOLERANCE = 200, 0.5, 1e-3


class Expectations(NamedTuple):
    """Posterior means of functions of ability, (persons, functions), and their derivatives."""

    values: Array
    by_mean: Array  # with respect to the mean of the person's prior
    by_log_sd: Array


class WeightedLikelihood:
    """`responses` have a design with the weights. `items` is one draw. Theta must be of order 1."""

    def __init__(self, responses: Responses, recipe: Recipe, items: Pooled, start: Array) -> None:
        assert responses.design is not None
        self.design = design = responses.design
        self._population, self.family = Conditional(recipe), items.family
        self._term_scales = np.array([term.scale for term in recipe.all_terms])
        self._patterns = find_patterns(responses)
        self.fit_grid(items.item_values[0], start)

        # (persons, parameters): the derivatives of each person's prior mean and log sd.
        count, group_count = len(design.group), design.groups
        member = sparse.csr_array(
            (np.ones(count), (np.arange(count), design.group)), shape=(count, group_count)
        )
        covariates = sparse.csr_array(design.covariates.astype(float))
        no_groups, no_terms = (sparse.csr_array(x.shape) for x in (member, covariates))
        self._mean_jacobian = sparse.hstack([member, no_groups, covariates], "csr")
        self._log_sd_jacobian = sparse.hstack([no_groups, member, no_terms], "csr")

        # The model's weak priors keep a tiny group's sd above 0. Each counts as it would against
        # the effective number of persons, whatever the scale of their weights.
        squares = (self._mean_jacobian + self._log_sd_jacobian).power(2).T
        totals, square_totals = squares @ design.weights, squares @ design.weights**2
        typical_weights = np.divide(square_totals, totals, np.ones(len(totals)), where=totals > 0)
        sizes = group_count, group_count, len(self._term_scales)
        self._penalty = (
            typical_weights / np.repeat([MEAN_SD, LOG_SD_SD, COEFFICIENT_SD], sizes) ** 2
        )

    def fit_grid(self, item_values: Array, parameters: Array) -> None:
        """Choose nodes that cover every person's posterior under these values."""
        draw = self.build_draws(item_values[None], parameters[None])
        grid, (mean, sd) = resolving_grid(self._patterns, draw, _NODES_PER_SD), draw.frames[0]
        self._frame = draw.frames[0]
        self._likelihood = Likelihood(self._patterns, grid)
        self.theta = mean + sd * grid.nodes

    def compute_upper_proportions(self, cuts: Array) -> Array:
        """Return (nodes, cuts): the function of ability whose mean is a pass rate."""
        return shares_above(self._likelihood.grid, (cuts - self._frame[0]) / self._frame[1])

    def build_draws(self, item_values: Array, parameters: Array) -> Pooled:
        means, log_sds, coefficients = self.split(parameters)
        values = np.hstack([means, np.exp(log_sds), coefficients / self._term_scales])
        return Pooled(self.family, self._population, item_values, values)

    def split(self, parameters: Array) -> list[Array]:
        return np.split(parameters, [self.design.groups, 2 * self.design.groups], axis=-1)

    def compute_means(self, item_values: Array, parameters: Array, functions: Array) -> Array:
        """Return (persons, functions): the posterior means of `functions`, (nodes, functions)."""
        likelihood = self._likelihood
        likelihood.tabulate(self.build_draws(item_values[None], parameters[None]), 0, self._frame)
        means = np.empty((likelihood.count, functions.shape[1]))
        for run in likelihood.runs():
            posteriors = np.zeros((len(run), len(self.theta)), np.float32)
            likelihood.log_marginals(run, posteriors)
            means[run.start : run.stop] = posteriors @ functions
        return means[self._patterns.of_person]

    def compute_expectations(
        self, item_values: Array, parameters: Array, functions: Array
    ) -> Expectations:
        """Each derivative is a posterior covariance with the score of the person's prior."""
        powers = self.theta[:, None] ** np.arange(3)
        with_one = np.column_stack([np.ones(len(self.theta)), functions])
        products = (powers[:, :, None] * with_one[:, None]).reshape(len(self.theta), -1)
        moments = self.compute_means(item_values, parameters, products)
        moments = moments.reshape(len(moments), 3, -1)
        values = moments[:, 0, 1:]
        linear, square = (moments[:, k, 1:] - moments[:, k, :1] * values for k in (1, 2))
        mean, variance = (x[:, None] for x in self._compute_prior(parameters))
        return Expectations(values, linear / variance, (square - 2 * mean * linear) / variance)

    def differentiate_totals(self, expectations: Expectations, weights: sparse.csr_array) -> Array:
        """Return (totals, functions, parameters) for `weights` of (totals, persons)."""
        columns = zip(expectations.by_mean.T, expectations.by_log_sd.T, strict=True)
        return np.stack([(weights @ self._chain(*x)).toarray() for x in columns], axis=1)

    def compute_scores(self, item_values: Array, parameters: Array) -> sparse.csr_array:
        """Return (persons, parameters): the gradient of each person's log likelihood."""
        first, second = self.compute_means(
            item_values, parameters, self.theta[:, None] ** np.arange(1, 3)
        ).T
        mean, variance = self._compute_prior(parameters)
        squared_residual = second - 2 * mean * first + mean**2
        return self._chain((first - mean) / variance, squared_residual / variance - 1)

    def compute_gradient(self, item_values: Array, parameters: Array) -> Array:
        scores = self.compute_scores(item_values, parameters)
        return scores.T @ self.design.weights - self._penalty * parameters

    def compute_information(self, item_values: Array, parameters: Array) -> Array:
        """Return the observed information or, if it is not positive definite, the expected one of
        complete data, under which a Newton step is close to a step of EM."""
        powers = self.theta[:, None] ** np.arange(1, 3)
        values, by_mean, by_log_sd = self.compute_expectations(item_values, parameters, powers)
        mean, variance = self._compute_prior(parameters)
        residual = values[:, 0] - mean
        squared_residual = values[:, 1] - 2 * mean * values[:, 0] + mean**2
        observed = self._assemble_information(
            (1 - by_mean[:, 0]) / variance,
            (2 * residual - by_log_sd[:, 0]) / variance,
            (2 * squared_residual - by_log_sd[:, 1] + 2 * mean * by_log_sd[:, 0]) / variance,
        )
        try:
            linalg.cholesky(observed)
        except linalg.LinAlgError:
            return self._assemble_information(1 / variance, 0 * variance, 2 + 0 * variance)
        return observed

    def maximise(self, item_values: Array, parameters: Array) -> tuple[Array, Array]:
        """Return the estimate by Newton's method, and the inverse of the information there."""
        for _ in range(_MAX_ITERATIONS):
            inverse = linalg.inv(self.compute_information(item_values, parameters), assume_a="pos")
            step = inverse @ self.compute_gradient(item_values, parameters)
            step_size = np.abs(step).max()
            parameters = parameters + step * (_MAX_STEP / max(step_size, _MAX_STEP))
            if step_size < _STEP_TOLERANCE:
                break
            if step_size > _MAX_STEP / 10:
                self.fit_grid(item_values, parameters)
        else:
            warn(f"The weighted estimates still moved by {step_size:.2g} in their last iteration.")
        return parameters, inverse

    def _compute_prior(self, parameters: Array) -> tuple[Array, Array]:
        """Return each person's prior mean and variance."""
        return self._mean_jacobian @ parameters, np.exp(2 * (self._log_sd_jacobian @ parameters))

    def _chain(self, by_mean: Array, by_log_sd: Array) -> sparse.csr_array:
        """From derivatives by each person's mean and log sd, to (persons, parameters)."""
        terms = self._mean_jacobian * by_mean[:, None] + self._log_sd_jacobian * by_log_sd[:, None]
        return sparse.csr_array(terms)

    def _assemble_information(self, of_mean: Array, mixed: Array, of_log_sd: Array) -> Array:
        weights = self.design.weights
        information = self._mean_jacobian.T @ self._chain(weights * of_mean, weights * mixed)
        information += self._log_sd_jacobian.T @ self._chain(weights * mixed, weights * of_log_sd)
        return information.toarray() + np.diag(self._penalty)
