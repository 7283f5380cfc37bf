"""The marginal likelihood kernel: each pattern's posterior over the grid's nodes.

It serves the grid sampler, the certificate, abilities, scoring and leave-one-out.
"""

import math
from collections.abc import Iterator

import numpy as np

from irtstan.arrays import Array, aligned_zeros
from irtstan.engine.grid import Grid, Windows
from irtstan.engine.normals import Normals, log_density, new_normals, place_normals
from irtstan.engine.patterns import Patterns
from irtstan.engine.tables import Tabulator, extend_table
from irtstan.numerics.jit import inline, kernel
from irtstan.numerics.lanes import (
    WIDTH,
    double,
    lane_numbers,
    largest,
    load,
    maximum,
    single,
    store,
    total,
    where,
)
from irtstan.numerics.vector_maths import exp_below_zero

# Each stage of a pattern needs the last one's result. In a batch, the processor can overlap them.
BATCH = 16
_RUN_CELLS = 1 << 22
NO_POSTERIORS = np.empty((0, 0), np.float32)


@inline
def lane_span(windows: Windows, pattern: int, nodes: int) -> tuple[int, int]:
    """The start and length of the whole lanes that cover a pattern's window."""
    length = (windows.stop[pattern] - windows.first[pattern] + WIDTH - 1) & -WIDTH
    return min(int(windows.first[pattern]), nodes - length), length


@inline
def weigh_batch(
    table: Array,
    normals: Normals | None,
    patterns: Patterns,
    windows: Windows,
    start: int,
    stop: int,
    weights: Array,
) -> None:
    """Fill weights[k] with pattern start + k's posterior over its lanes, scaled to peak at 1.

    The log of the scale goes in the row's last entry. `weights` has the table's precision.
    """
    nodes, rows = table.shape[1], patterns.rows
    for pattern in range(start, stop):
        first, length = lane_span(windows, pattern, nodes)
        top = load(table, (0, 0)) * 0.0 - 1e37
        for offset in range(0, length, WIDTH):
            sums = load(table, (patterns.weight_row, first + offset))
            if normals is not None:
                sums += log_density(normals, patterns, pattern, first + offset)
            for at in range(patterns.offsets[pattern], patterns.offsets[pattern + 1]):
                sums += load(table, (rows[np.uint64(at)], first + offset))
            store(weights, (pattern - start, offset), sums)
            top = maximum(top, sums)
        weights[pattern - start, nodes] = largest(top)
    for pattern in range(start, stop):
        slot = pattern - start
        for offset in range(0, lane_span(windows, pattern, nodes)[1], WIDTH):
            relative = single(load(weights, (slot, offset)) - weights[slot, nodes])
            store(weights, (slot, offset), exp_below_zero(relative))


def new_weights(table: Array) -> Array:
    return aligned_zeros((BATCH, table.shape[1] + WIDTH), table.dtype.type)


@kernel
def _marginalise(
    table: Array,
    normals: Normals | None,
    patterns: Patterns,
    windows: Windows,
    begin: int,
    weights: Array,
    log_marginals: Array,
    posteriors: Array,
) -> None:
    nodes, end = table.shape[1], begin + len(log_marginals)
    for start in range(begin, end, BATCH):
        stop = min(start + BATCH, end)
        weigh_batch(table, normals, patterns, windows, start, stop, weights)
        for pattern in range(start, stop):
            first, length = lane_span(windows, pattern, nodes)
            slot, place, mass = pattern - start, pattern - begin, single(0.0)
            for offset in range(0, length, WIDTH):
                node = lane_numbers() + (first + offset)
                inside = (node >= windows.first[pattern]) & (node < windows.stop[pattern])
                mass += where(inside, single(load(weights, (slot, offset))), 0.0)
            whole = max(np.float64(total(mass)), 1e-37)
            log_marginals[place] = weights[slot, nodes] + math.log(whole)
            if len(posteriors):
                for offset in range(0, length, WIDTH):
                    share = load(weights, (slot, offset)) * (1 / whole)
                    cell = (place, first + offset)
                    store(posteriors, cell, load(posteriors, cell) + share)


class Likelihood:
    """The marginal likelihood of some patterns on one grid, for one draw at a time."""

    def __init__(self, patterns: Patterns, grid: Grid, precision: type = np.float32) -> None:
        self.patterns, self.grid = patterns, grid
        self.count = len(patterns.copies)
        self.windows = grid.windows_for(self.count)
        self.nodes = grid.nodes
        self.log_weights: Array = grid.log_weights.astype(precision)
        self.table = aligned_zeros((len(patterns.parent), len(self.nodes)), precision)
        self.weights = new_weights(self.table)
        self.normals = new_normals(patterns, self.nodes.astype(precision))

    def tabulate(self, draws: Tabulator, index: int, frame: Array | None = None) -> None:
        """The nodes are standard for this draw's population, or for the mean and sd in `frame`."""
        rows = self.table[: self.patterns.weight_row + 1]
        draws.fill(rows, index, self.nodes, self.log_weights, frame)
        extend_table(self.table, self.patterns)
        if self.normals is not None:
            place_normals(self.normals, self.patterns, *draws.normals(index, frame))

    def replace_answers(self, log_probabilities: Array) -> None:
        """Keep the tabulated population, but with these rows for the answers."""
        self.table[: self.patterns.weight_row] = log_probabilities
        extend_table(self.table, self.patterns)

    def prior_range(self, sds: float) -> tuple[float, float]:
        """As far as anyone's prior reaches, in that many `sds`, under the tabulated draw."""
        if self.normals is None:
            return -sds, sds
        means = self.normals.means[: self.count]
        reach = sds * np.exp(self.normals.log_sds)[self.patterns.group]
        return float((means - reach).min()), float((means + reach).max())

    def runs(self, width: int | None = None) -> Iterator[range]:
        """Cut the patterns into runs for which an array `width` wide stays small."""
        step = max(_RUN_CELLS // (width or len(self.nodes)), 1)
        return (range(at, min(at + step, self.count)) for at in range(0, self.count, step))

    def log_marginals(self, run: range, posteriors: Array = NO_POSTERIORS) -> Array:
        """Under the tabulated draw. Each pattern's posterior is added to `posteriors`."""
        result = np.empty(len(run))
        arguments = self.table, self.normals, self.patterns, self.windows, run.start, self.weights
        _marginalise(*arguments, result, posteriors)
        return result

    def by_draw(self, draws: Tabulator, run: range) -> Array:
        """Each pattern's log likelihood under each draw, (draws, patterns)."""
        result = np.empty((len(draws), len(run)), np.float32)
        for index in range(len(draws)):
            self.tabulate(draws, index)
            result[index] = self.log_marginals(run)
        return result

    def totals(self, draws: Tabulator) -> Array:
        """The log likelihood of all the data, for each draw."""
        result = np.empty(len(draws))
        for index in range(len(result)):
            self.tabulate(draws, index)
            result[index] = (self.log_marginals(range(self.count)) * self.patterns.copies).sum()
        return result

    def posteriors(self, draws: Tabulator, run: range) -> Array:
        """Each pattern's posterior over the nodes, averaged over the draws in their mean frame."""
        result, frame = np.zeros((len(run), len(self.nodes)), np.float32), draws.frames.mean(0)
        for index in range(len(draws)):
            self.tabulate(draws, index, frame)
            self.log_marginals(run, result)
        result /= len(draws)
        return result

    def summaries(self, draws: Tabulator, levels: tuple[float, ...] = ()) -> Array:
        """A row a pattern: the mean, sd and quantiles of its standard ability."""
        found = np.empty((self.count, 2 + len(levels)))
        for run in self.runs():
            wanted, rows = np.tile(np.array(levels, float), (len(run), 1)), np.arange(len(run))
            summarise(
                self.posteriors(draws, run), rows, self.nodes, wanted, found[run.start : run.stop]
            )
        return found


def draw_abilities(likelihood: Likelihood, draws: Tabulator, rng: np.random.Generator) -> Array:
    """A continuous ability for each draw and person, (draws, persons), given that draw."""
    of_person = likelihood.patterns.of_person
    by_pattern = np.argsort(of_person, kind="stable")
    bounds = np.concatenate([[0], likelihood.patterns.copies.cumsum()])
    theta = np.empty((len(draws), len(of_person)))
    for index, (mean, sd) in enumerate(draws.frames):
        for run in likelihood.runs():
            persons = by_pattern[bounds[run.start] : bounds[run.stop]]
            posteriors = likelihood.posteriors(draws.take(slice(index, index + 1)), run)
            levels, found = rng.random((len(persons), 1)), np.empty((len(persons), 3))
            summarise(posteriors, of_person[persons] - run.start, likelihood.nodes, levels, found)
            theta[index, persons] = mean + sd * found[:, 2]
    return theta


@kernel
def summarise(posteriors: Array, rows: Array, nodes: Array, levels: Array, found: Array) -> None:
    """found[k] = the mean, the sd and the quantiles at levels[k] of posteriors[rows[k]].

    A node's mass is spread evenly over its cell. That adds variance, which is shrunk back out.
    """
    spacing = nodes[1] - nodes[0]
    for k, row in enumerate(rows):
        mass, first, second = double(0.0), double(0.0), double(0.0)
        for at in range(0, len(nodes), WIDTH):
            weight, x = double(load(posteriors, (row, at))), load(nodes, at)
            mass, first, second = mass + weight, first + weight * x, second + weight * x * x
        whole = total(mass)
        mean = total(first) / whole
        variance = max(total(second) / whole - mean * mean, 0.0)
        found[k, 0], found[k, 1] = mean, math.sqrt(variance)
        shrink = math.sqrt(variance / (variance + spacing * spacing / 12))
        node, passed = 0, 0.0
        for column in range(levels.shape[1]):
            level = levels[k, column] * whole
            while node < len(nodes) - 1 and passed + posteriors[row, node] < level:
                passed += posteriors[row, node]
                node += 1
            share = min((level - passed) / max(posteriors[row, node], 1e-30), 1.0)
            found[k, 2 + column] = mean + shrink * (nodes[node] + (share - 0.5) * spacing - mean)
