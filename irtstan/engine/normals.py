"""With groups or covariates, each pattern has its own normal distribution over the nodes.

The table's weight row is then flat, and the log of that density is added to it pattern by pattern.
Without a design the normals are None, and numba compiles kernels without their branches.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.engine.patterns import Patterns
from irtstan.numerics.jit import inline, kernel, step
from irtstan.numerics.lanes import WIDTH, Lanes, double, lane_numbers, load, store, total, where


class Normals(NamedTuple):
    """In the units of the nodes."""

    nodes: Array
    means: Array  # by pattern, with spare lanes
    curvatures: Array  # by group: -1 / (2 sd^2)
    log_sds: Array


def new_normals(patterns: Patterns, nodes: Array) -> Any:
    if not (groups := len(patterns.group_sizes)):
        return None
    sizes = patterns.covariates.shape[1], groups, groups
    return Normals(nodes, *(np.zeros(size, nodes.dtype) for size in sizes))


@kernel
def place_normals(
    normals: Normals, patterns: Patterns, means: Array, sds: Array, coefficients: Array
) -> None:
    """From each group's mean and sd, and a coefficient for each covariate."""
    for group in range(len(means)):
        normals.curvatures[group] = -0.5 / sds[group] ** 2
        normals.log_sds[group] = math.log(sds[group])
        # Lanes that run past the group's end are written again for the next group.
        for at in range(patterns.group_starts[group], patterns.group_starts[group + 1], WIDTH):
            mean = load(normals.nodes, 0) * 0.0 + means[group]
            for term in range(len(coefficients)):
                mean += load(patterns.covariates, (term, at)) * coefficients[term]
            store(normals.means, at, mean)


@inline
def log_density(normals: Normals, patterns: Patterns, pattern: int, node: int) -> Lanes:
    """At the lanes from `node` on, less the constant that the weight row holds."""
    group, distance = patterns.group[pattern], load(normals.nodes, node) - normals.means[pattern]
    return distance * distance * normals.curvatures[group] - normals.log_sds[group]


@inline
def add_residual(
    normals: Normals | None, residuals: Array, pattern: int, node: int, is_first: bool
) -> None:
    """Count one more person into a pattern's sums of r and r^2."""
    if normals is not None:
        residual = normals.nodes[node] - normals.means[pattern]
        for row, term in enumerate((residual, residual * residual)):
            residuals[row, pattern] = term if is_first else residuals[row, pattern] + term


@step
def sum_by_group(
    normals: Normals | None, patterns: Patterns, residuals: Array, sums: Array
) -> float:
    """From each pattern's sums of r and r^2, where r is a person's node less their mean.

    sums[group] gets the sums of r^2, of r, and of r times each covariate. Returns the sum of
    `log_density` over all persons.
    """
    if normals is None:
        return 0.0
    result = 0.0
    for group in range(len(sums)):
        start, stop = patterns.group_starts[group], patterns.group_starts[group + 1]
        for column in range(sums.shape[1]):
            running = double(0.0)
            for at in range(start, stop, WIDTH):
                terms = load(residuals, (int(column == 0), at))
                if column > 1:
                    terms *= load(patterns.covariates, (column - 2, at))
                running += double(where(lane_numbers() < stop - at, terms, 0.0))
            sums[group, column] = total(running)
        result += sums[group, 0] * normals.curvatures[group]
        result -= patterns.group_sizes[group] * normals.log_sds[group]
    return result


def normal_constants(products: Array, means: Array, sds: Array, coefficients: Array) -> float:
    """Of everyone's `log_density`, the part that is the same at every node.

    `products` are the design's.
    """
    weights = np.column_stack([means, np.tile(coefficients, (len(means), 1))])
    squared_means = np.einsum("gi,gij,gj->g", weights, products, weights)
    return float(-(0.5 * squared_means / sds**2 + products[:, 0, 0] * np.log(sds)).sum())


def by_power(means: Array, sds: Array, coefficients: Array) -> Array:
    """For each group, what its log density has for x^2, for x, and for x times each covariate."""
    return np.column_stack(
        [np.full_like(means, -0.5), means, np.tile(coefficients, (len(means), 1))]
    ) / np.square(sds[:, None])
