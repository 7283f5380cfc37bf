"""The log likelihood to second order in the table, whose cost is free of the number of persons.

docs/derivations.md ("The stand-in") derives it, and `stand_in.stanpart` evaluates it for NUTS.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from irtstan.arrays import Array
from irtstan.data.coding import Coding
from irtstan.data.responses import Responses
from irtstan.engine.grid import Grid
from irtstan.engine.normals import by_power, normal_constants
from irtstan.engine.patterns import Patterns
from irtstan.engine.tables import Tabulator
from irtstan.samplers.stan.stand_in.framed import Framed, by_item
from irtstan.samplers.stan.stand_in.persons import curvature_of, expect

_ROOT = 8  # as in `stand_in.stanpart`
_MIN_MEAN_ROOT = 1e-3  # a probability of 1e-24, at which no response is expected
# The persons' posteriors are averaged over this many draws.
_CENTRAL_DRAWS, _CENTRAL_DRAWS_IF_ALIKE = 24, 12
_WIDEST_SPACING, _SPACING_IN_TURNS = 0.75, 1.6
# An item's components count if their variance, in units of the log likelihood, is above these.
_LEAST_FOR_SLOPE, _LEAST_FOR_CURVATURE = 1e-5, 4e-3
_IGNORABLE = 0.05  # the sd of the curvature that is left out


@dataclass(frozen=True, eq=False)
class Expansion:
    """The log probabilities weighted by their expected counts, plus a quadratic form in terms.

    A term is a weighted sum of the eighth roots of one item's probabilities. Near the centre these
    change as the logs do, but far away they cannot outgrow the true likelihood.
    """

    coding: Coding
    products: Array  # the design's
    nodes: Array
    counts: Array  # (items, categories, nodes)
    missed: Array  # likewise: weights on the eighth roots, for what the nodes left out would add
    owners: Array  # the item of each term
    weights: Array  # (terms, categories, nodes)
    node_sums: Array  # (groups, 2 + covariates): the expected x^2, x, and x times each covariate
    root: Array  # the curvature is |root @ point - root_centre|^2 / 2
    root_centre: Array

    def points(self, framed: Framed) -> tuple[Array, Array]:
        """For each draw: the linear part, and the terms followed by the population's numbers."""
        tables, normals = framed.tables(self.coding, self.nodes), framed.normals()
        roots = np.exp(tables / _ROOT)
        linear = np.einsum("incq,icq->n", tables, self.counts)
        linear += np.einsum("incq,icq->n", roots, self.missed)
        for index, normal in enumerate(normals):
            linear[index] += np.vdot(by_power(*normal), self.node_sums)
            linear[index] += normal_constants(self.products, *normal)
        terms = np.einsum("tncq,tcq->nt", roots[self.owners], self.weights)
        of_population = [
            np.concatenate([c, m * s ** (-2 / 3), s ** (-2 / 3)]) for m, s, c in normals
        ]
        return linear, np.hstack([terms, of_population])

    def parts(self, framed: Framed) -> tuple[Array, Array]:
        """The linear part and the curvature. They add to the log likelihood, less a constant."""
        linear, points = self.points(framed)
        return linear, 0.5 * np.square(points @ self.root.T - self.root_centre).sum(1)


def expand(responses: Responses, patterns: Patterns, grid: Grid, framed: Framed) -> Expansion:
    """About the mean of some draws from the posterior."""
    coding = responses.coding
    central = framed.spread(_CENTRAL_DRAWS_IF_ALIKE if patterns.pin_items_down else _CENTRAL_DRAWS)
    counts, node_sums, sample = expect(patterns, grid, central)
    counts, stride = by_item(coding, counts), _stride(grid, framed.draws)
    # The outermost nodes hold so few persons that their neighbours can speak for them.
    occupied = np.flatnonzero(counts.sum(1).max(0) * stride > 1)
    few = np.arange(occupied[0] + np.ptp(occupied) % stride // 2, occupied[-1] + 1, stride)

    logs, coarse_counts = framed.tables(coding, grid.nodes), stride * counts[..., few]
    items, draws = len(counts), len(framed.draws)
    # In a steep item's tail, log probabilities differ by thousands between draws. A root over
    # its arithmetic mean is at most `draws`; over its geometric mean it would overflow.
    changes = np.exp(logs / _ROOT)
    mean_roots = changes.mean(1, keepdims=True)
    scales = _ROOT / np.maximum(mean_roots, _MIN_MEAN_ROOT)
    changes -= mean_roots
    changes *= scales
    logs -= logs.mean(1, keepdims=True)
    coarse = changes[..., few].reshape(items, draws, -1)
    variances, weights = _components(coarse, coarse_counts.reshape(items, -1))
    scores = coarse @ weights  # uncorrelated, with unit variance; so regressing is averaging
    shapes = scores.mT @ changes.reshape(items, draws, -1) / draws  # of each on the whole grid
    missed = np.einsum("incq,icq->in", logs, counts)
    missed -= np.einsum("incq,icq->in", logs[..., few], coarse_counts)
    # So far they weigh the changes. From here on, they weigh the eighth roots themselves.
    weights *= scales[..., few].reshape(items, -1, 1)
    missed = weights @ (scores.mT @ missed[..., None] / draws)

    owners, numbers = np.nonzero(variances > _LEAST_FOR_CURVATURE)
    expansion = Expansion(
        coding,
        responses.design_products,
        grid.nodes[few],
        coarse_counts,
        missed.reshape(coarse_counts.shape),
        owners,
        weights[owners, :, numbers].reshape(len(owners), *coarse_counts.shape[1:]),
        node_sums,
        np.empty(0),
        np.empty(0),
    )
    shapes = shapes[owners, numbers].reshape(len(owners), *counts.shape[1:])
    curvature = curvature_of(responses, patterns, grid, sample, owners, shapes, central)
    root = _root(curvature, expansion.points(framed)[1].std(0))
    return replace(expansion, root=root, root_centre=root @ expansion.points(central)[1].mean(0))


def _stride(grid: Grid, draws: Tabulator) -> int:
    """A few nodes tell which curve an item has, if the steepest cannot turn between two."""
    spacing = min(_SPACING_IN_TURNS / np.median(draws.steepness), _WIDEST_SPACING)
    return max(round(spacing / grid.spacing), 1)


def _components(changes: Array, counts: Array) -> tuple[Array, Array]:
    """Each item's principal components, with a cell weighted by its count.

    Returns their variances, and weights (items, cells, components) that give each unit variance.
    """
    roots = np.sqrt(counts)
    weighted = changes * roots[:, None]
    variances, directions = np.linalg.eigh(weighted.mT @ weighted / changes.shape[1])
    scales = np.where(variances > _LEAST_FOR_SLOPE, np.abs(variances + 1e-300) ** -0.5, 0)
    return variances, roots[..., None] * directions * scales[:, None]


def _root(curvature: Array, spread: Array) -> Array:
    """A factor with as few rows as matter, for points with these sds."""
    spread = np.maximum(spread, 1e-12)
    sizes, directions = linalg.eigh(curvature * np.outer(spread, spread), driver="evd")
    kept = np.cumsum(sizes**2 / 2) > _IGNORABLE**2
    return (directions[:, kept] * np.sqrt(sizes[kept])).T / spread
