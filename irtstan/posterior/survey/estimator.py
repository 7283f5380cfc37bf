"""The second stage of a survey: weighted population estimates, given draws of the items."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from irtstan.arrays import Array
from irtstan.data.recipe import Recipe
from irtstan.data.responses import Responses
from irtstan.data.sample_design import SampleDesign, list_sample_rows
from irtstan.model.pooled import Pooled
from irtstan.posterior.groups import group_moments
from irtstan.posterior.survey.likelihood import Expectations, WeightedLikelihood


class Estimate(NamedTuple):
    value: Array
    standard_error: Array
    degrees_of_freedom: Array  # 0 where the design gives no variance

    def compute_interval(self) -> tuple[Array, Array]:
        margin = special.stdtrit(self.degrees_of_freedom, 0.95) * self.standard_error
        return self.value - margin, self.value + margin


class DomainMeans(NamedTuple):
    """Weighted means of functions of ability: in each group, and then in the fit's own sample."""

    by_draw: Array  # (draws, domains, functions)
    covariance: Array  # under the design, (domains, functions, domains, functions)
    simple_variances: Array  # (domains, functions), had each been a simple random sample
    degrees_of_freedom: Array  # (domains,)

    def transform(self, statistic: Callable[[Array], Array]) -> Estimate:
        """Estimate, by the delta method, a `statistic` that maps (..., functions) to (...)."""
        point = self.by_draw.mean(0)
        # A complex step differentiates exactly.
        steps = point[:, None] + 1e-20j * np.eye(point.shape[1])
        gradient = statistic(steps).imag * 1e20
        variance = np.einsum("df,dfdg,dg->d", gradient, self.covariance, gradient)
        return combine_variances(statistic(self.by_draw), variance, self.degrees_of_freedom)

    def subtract_reference(self, function: int) -> Estimate:
        covariance, values = self.covariance[:, function, :, function], self.by_draw[..., function]
        variance = covariance.diagonal() + covariance[0, 0] - 2 * covariance[0]
        own, reference = self.degrees_of_freedom, self.degrees_of_freedom[0]
        return combine_variances(values - values[:, :1], variance, np.minimum(own, reference))


def combine_variances(by_draw: Array, design_variance: Array, degrees: Array) -> Estimate:
    """Add the variance between item draws, which are the first axis, to the design's."""
    error = np.sqrt(np.maximum(design_variance, 0) + by_draw.var(0))
    return Estimate(by_draw.mean(0), np.where(degrees > 0, error, np.nan), degrees)


class SurveyEstimator:
    """Maximises the weighted likelihood for each draw of the items.

    Attributes:
        draws: those items, on one fixed scale, each with its weighted population.
        samples: the design of the fit's own persons, then those of linked fits.
    """

    def __init__(
        self,
        responses: Responses,
        recipe: Recipe,
        samples: Sequence[SampleDesign],
        draws: Pooled,
        *,
        has_fixed_location: bool,
        has_fixed_unit: bool,
    ) -> None:
        """`responses` hold the persons of `samples` in turn, with `recipe`'s design and weights."""
        assert responses.design is not None
        self.responses, self.samples, self._design = responses, samples, responses.design
        # Anchors may put theta on any scale, and the step sizes and priors assume a standard one.
        self._frame = draws.frames.mean(0)
        item_draws = draws.family.rescale(draws.item_values, np.tile(self._frame, (len(draws), 1)))
        items = replace(draws, item_values=item_draws).median()
        self._items, self._term_scales = items.item_values[0], [x.scale for x in recipe.all_terms]
        start = np.zeros(2 * self._design.groups + len(self._term_scales))
        self._likelihood = likelihood = WeightedLikelihood(responses, recipe, items, start)
        self._estimate, self._inverse_information = likelihood.maximise(self._items, start)
        self._scores = likelihood.compute_scores(self._items, self._estimate)

        # Each draw is close to the median, so one Newton step reaches its own maximum.
        gradients = np.array([likelihood.compute_gradient(x, self._estimate) for x in item_draws])
        parameters = self._estimate + gradients @ self._inverse_information
        # Draws also differ by a shift and a stretch of the whole scale. That is the first stage's
        # idea of sampling error, which the design's replaces.
        stepped = likelihood.build_draws(item_draws, parameters)
        means, sds = (x[:, 0] for x in group_moments(stepped, responses))
        units = np.ones(len(draws)) if has_fixed_unit else sds / sds.mean()
        origins = np.zeros(len(draws)) if has_fixed_location else means - units * means.mean()
        frames = np.column_stack([origins, units])
        self._item_draws, self._parameters = self._restate(item_draws, parameters, frames)
        inverse_frame = np.array([-self._frame[0], 1]) / self._frame[1]
        inverse_frames = np.tile(inverse_frame, (len(draws), 1))
        self.draws = likelihood.build_draws(
            *self._restate(self._item_draws, self._parameters, inverse_frames)
        )

    def estimate_coefficients(self) -> Estimate:
        """Return the change in ability for one unit of each term."""
        first = 2 * self._design.groups
        rows = self._inverse_information[first:]
        variance = ((rows @ self._estimate_covariance(self._scores)) * rows).sum(1)
        factors = self._frame[1] / np.array(self._term_scales)
        degrees = np.full(len(factors), min(x.degrees_of_freedom for x in self.samples))
        by_draw = self._parameters[:, first:] * factors
        return combine_variances(by_draw, variance * factors**2, degrees)

    def estimate_moments(self) -> DomainMeans:
        """Return the means of theta and of its square."""
        return self._estimate_means(self._get_theta()[:, None] ** np.arange(1, 3))

    def estimate_pass_rates(self, cuts: Array, is_included: Array) -> DomainMeans:
        """`is_included` is for the fit's own persons."""
        functions = self._likelihood.compute_upper_proportions(
            (cuts - self._frame[0]) / self._frame[1]
        )
        return self._estimate_means(functions, is_included=is_included)

    def estimate_score_moments(self, scores: Array, is_included: Array) -> DomainMeans:
        """Return the means of theta, theta^2, theta * score, score and score^2."""
        functions = self._get_theta()[:, None] ** np.array([1, 2, 1, 0, 0])
        scores = np.pad(scores, (0, len(self._design.group) - len(scores)))
        multipliers = scores[:, None] ** np.array([0, 0, 1, 1, 2])
        return self._estimate_means(functions, multipliers, is_included)

    def _get_theta(self) -> Array:
        return self._frame[0] + self._frame[1] * self._likelihood.theta

    def _estimate_means(
        self, functions: Array, multipliers: Array | float = 1.0, is_included: Array | None = None
    ) -> DomainMeans:
        """A person moves a mean directly, and through the estimate of the population."""
        likelihood, weights = self._likelihood, self._design.weights
        membership = self._build_membership(is_included)
        totals = membership @ weights
        averaging = sparse.csr_array(membership * weights / np.where(totals, totals, 1)[:, None])
        by_draw = np.array(
            [
                averaging @ (multipliers * likelihood.compute_means(items, parameters, functions))
                for items, parameters in zip(self._item_draws, self._parameters, strict=True)
            ]
        )
        expectations = likelihood.compute_expectations(self._items, self._estimate, functions)
        expectations = Expectations(*(multipliers * x for x in expectations))
        means = averaging @ expectations.values

        domain, person = membership.nonzero()
        deviations = (expectations.values[person] - means[domain]) / totals[domain, None]
        columns = np.arange(means.size).reshape(means.shape)[domain]
        direct = sparse.csr_array(
            (deviations.ravel(), (np.repeat(person, means.shape[1]), columns.ravel())),
            shape=(len(weights), means.size),
        )
        indirect = likelihood.differentiate_totals(expectations, averaging).reshape(means.size, -1)
        loadings = np.hstack([np.eye(means.size), indirect @ self._inverse_information])
        terms = sparse.hstack([direct, self._scores], "csr")
        covariance = loadings @ self._estimate_covariance(terms) @ loadings.T
        squares = (loadings @ (terms.T @ (terms * weights[:, None])).toarray() * loadings).sum(1)
        mean_weights = totals / np.maximum(membership.sum(1), 1)
        return DomainMeans(
            by_draw,
            covariance.reshape(*means.shape, *means.shape),
            squares.reshape(means.shape) * mean_weights[:, None],
            self._count_degrees_of_freedom(membership),
        )

    def _build_membership(self, is_included: Array | None) -> sparse.csr_array:
        """Return (domains, persons). A person with no weight is in no domain."""
        design, own_count = self._design, len(self.samples[0].weights)
        is_member = design.weights > 0
        if is_included is not None:
            is_member[:own_count] &= is_included
        persons = np.flatnonzero(is_member)
        own = persons[persons < own_count]
        domains = np.concatenate([design.group[persons], np.full(len(own), design.groups)])
        entries = np.ones(len(domains)), (domains, np.concatenate([persons, own]))
        return sparse.csr_array(entries, shape=(design.groups + 1, len(is_member)))

    def _count_degrees_of_freedom(self, membership: sparse.csr_array) -> Array:
        degrees = np.zeros(membership.shape[0], int)
        for sample, rows in zip(self.samples, list_sample_rows(self.samples), strict=True):
            part = membership[:, rows]
            for domain, persons in enumerate(np.split(part.indices, part.indptr[1:-1])):
                if len(persons):
                    degrees[domain] = sample.count_degrees_of_freedom(persons)
        return degrees

    def _estimate_covariance(self, values: sparse.csr_array) -> Array:
        parts = zip(self.samples, list_sample_rows(self.samples), strict=True)
        return np.sum([sample.estimate_covariance(values[rows]) for sample, rows in parts], axis=0)

    def _restate(self, item_draws: Array, parameters: Array, frames: Array) -> tuple[Array, Array]:
        """Return each draw in terms of (theta - origin) / unit, for `frames` of (draws, 2)."""
        means, log_sds, coefficients = self._likelihood.split(parameters)
        origins, units = frames[:, :1], frames[:, 1:]
        parts = (means - origins) / units, log_sds - np.log(units), coefficients / units
        return self._likelihood.family.rescale(item_draws, frames), np.hstack(parts)
