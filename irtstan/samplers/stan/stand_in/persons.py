"""The sums over persons that an expansion needs: expected counts, and their covariance."""

from typing import Any, NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.data.responses import Responses, chunks
from irtstan.engine.grid import Grid
from irtstan.engine.likelihood import Likelihood
from irtstan.engine.nodes import count_expected, fold_tree
from irtstan.engine.patterns import Patterns
from irtstan.samplers.stan.stand_in.framed import Framed

_MOST_PERSONS = 100_000  # who are enough to measure the curvature
_DEGREE = 4  # of the polynomial that stands for a change in the table, across one posterior


class Sample(NamedTuple):
    patterns: Array
    persons: Array  # how many each stands for
    posteriors: Array


def expect(patterns: Patterns, grid: Grid, central: Framed) -> tuple[Array, Array, Sample]:
    """The expected counts by code and node, the `node_sums`, and some patterns' posteriors."""
    likelihood, nodes = Likelihood(patterns, grid), grid.nodes
    stride = max(len(patterns.copies) // _MOST_PERSONS, 1)
    persons = stride * np.diff(patterns.copies.cumsum() // stride, prepend=0)
    counts, moments, kept = np.zeros(likelihood.table.shape), [], []
    for run in likelihood.runs():
        posteriors = np.zeros((len(run), len(nodes)), np.float32)
        for index, frame in enumerate(central.frames):
            likelihood.tabulate(central.draws, index, frame)
            likelihood.log_marginals(run, posteriors)
        posteriors /= posteriors.sum(1, keepdims=True)
        count_expected(patterns, run.start, posteriors, counts)
        moments.append(posteriors @ np.column_stack([nodes**2, nodes]))
        kept.append(posteriors[persons[run.start : run.stop] > 0])
    fold_tree(counts, patterns)

    sums = np.vstack(moments) * patterns.copies[:, None]
    group = patterns.group if len(patterns.group) else np.zeros(len(sums), int)
    columns = [*sums.T, *(sums[:, 1] * x[: len(sums)] for x in patterns.covariates)]
    groups = max(len(patterns.group_sizes), 1)
    node_sums = np.column_stack([np.bincount(group, column, groups) for column in columns])
    sample = Sample(np.flatnonzero(persons), persons[persons > 0], np.vstack(kept))
    return counts[: patterns.weight_row], node_sums, sample


def curvature_of(
    responses: Responses,
    patterns: Patterns,
    grid: Grid,
    sample: Sample,
    owners: Array,
    shapes: Array,
    central: Framed,
) -> Array:
    """The sum over persons of the posterior covariance of what each of the `points` adds."""
    nodes, shapes = grid.nodes.astype(np.float32), shapes.astype(np.float32)
    normals = central.normals()[0]
    size = len(owners) + 2 * len(normals[0]) + len(normals[2])
    total = np.zeros((size, size))
    for part in chunks(len(sample.patterns), 4 * size):
        some = responses.take(patterns.example[sample.patterns[part]])
        answers = some.matrix()
        present = np.flatnonzero((answers >= 0).any(0)[owners])  # a booklet has few of the items
        answers, in_use = answers[:, owners[present]], np.r_[present, len(owners) : size]
        for weights in _polynomials(sample.posteriors[part], nodes):
            weights *= np.sqrt(sample.persons[part, None])
            of_items = sum(
                (weights @ shapes[present, category].T) * (answers == category)
                for category in range(shapes.shape[1])
            )
            of_population = _of_population(some, weights @ nodes, weights @ nodes**2, *normals)
            columns = np.hstack([of_items, of_population], dtype=np.float32)
            total[np.ix_(in_use, in_use)] += columns.T @ columns
    return total


def _polynomials(posteriors: Array, nodes: Array) -> list[Array]:
    """Each posterior times its own orthonormal polynomials, of degree 1 and up."""

    def mean(values: Array) -> Array:
        return np.einsum("pq,pq->p", posteriors, values)[:, None]

    found: list[Any] = [0, np.float32(1)]
    for _ in range(_DEGREE):  # by the three-term recurrence
        raised = np.broadcast_to(nodes * found[-1], posteriors.shape)
        new = raised - sum(mean(raised * earlier) * earlier for earlier in found[-2:])
        found.append(new / np.sqrt(mean(new * new) + 1e-9))
    return [posteriors * polynomial for polynomial in found[2:]]


def _of_population(
    some: Responses, first: Array, second: Array, means: Array, sds: Array, coefficients: Array
) -> Array:
    """The log density's derivatives in the population's numbers, with these for x and for x^2."""
    group, covariates = np.zeros(len(first), int), np.empty((len(first), 0))
    if some.design:
        group, covariates = some.design.group, some.design.covariates
    by_group = (group[:, None] == np.arange(len(sds))) * sds ** (-4 / 3)
    by_precision = first * (2 * means[group] + 3 * covariates @ coefficients) - 1.5 * second
    by_covariate = covariates * (first / sds[group] ** 2)[:, None]
    return np.hstack([by_covariate, by_group * first[:, None], by_group * by_precision[:, None]])
