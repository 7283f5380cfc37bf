"""The exact log likelihood of many draws that lie close together, sixteen in a pass over persons.

A person's likelihood under a draw is that under a central one, times the mean over their central
posterior of the ratio of the two tables. Ratios are held less one, so that single precision keeps
their digits: a rounding error in the table would be multiplied by the persons.
"""

import numpy as np

from irtstan.arrays import Array, aligned_zeros
from irtstan.engine.grid import Grid, Windows
from irtstan.engine.likelihood import BATCH, Likelihood, lane_span, weigh_batch
from irtstan.engine.normals import Normals, by_power, normal_constants
from irtstan.engine.patterns import Patterns
from irtstan.engine.tables import Tabulator
from irtstan.numerics.jit import kernel
from irtstan.numerics.lanes import WIDTH, double, load, maximum, single, store, where
from irtstan.numerics.streams import new_streams, uniform
from irtstan.numerics.vector_maths import exp, log


def exact_passes(
    patterns: Patterns,
    grid: Grid,
    products: Array,
    centre: Tabulator,
    draws: Tabulator,
    rng: np.random.Generator,
) -> Array:
    """Each draw's log likelihood, and its log probability together with a node drawn for everyone.

    `products` are the design's. The result is (2, draws).
    """
    central = Likelihood(patterns, grid)
    central.tabulate(centre, 0)
    nodes, first_rows = grid.nodes, central.table[: patterns.weight_row + 1].astype(float)
    tables = np.zeros((WIDTH, *first_rows.shape))
    excesses = aligned_zeros((*central.table.shape, WIDTH))
    bends = aligned_zeros((len(products), 1 + products.shape[1], WIDTH))
    chances, streams = aligned_zeros((len(nodes), WIDTH)), new_streams(rng)
    found = np.zeros((2, len(draws) + WIDTH))
    for start in range(0, len(draws), WIDTH):
        totals = np.zeros((2, WIDTH))
        for lane, index in enumerate(range(start, min(start + WIDTH, len(draws)))):
            draws.fill(tables[lane], index, nodes, grid.log_weights, None)
            if central.normals is not None:
                new, old = draws.normals(index, None), centre.normals(0, None)
                bends[:, :, lane] = by_power(*new) - by_power(*old)
                totals[:, lane] = normal_constants(products, *new)
                totals[:, lane] -= normal_constants(products, *old)
        # The grid's spare nodes have no weight, whatever their rounding says.
        changes = (tables - first_rows) * (np.arange(len(nodes)) < grid.size)
        excesses[: len(first_rows)] = np.expm1(changes.clip(max=20)).transpose(1, 2, 0)
        _extend(excesses, patterns)
        _pass(
            (central.table, central.weights, excesses, bends, chances),
            central.normals,
            patterns,
            central.windows,
            streams,
            totals,
        )
        found[:, start : start + WIDTH] = totals
    return found[:, : len(draws)]


@kernel
def _extend(excesses: Array, patterns: Patterns) -> None:
    for row in range(patterns.weight_row + 1, len(excesses)):
        for node in range(excesses.shape[1]):
            one = load(excesses, (patterns.parent[row], node, 0))
            other = load(excesses, (patterns.answer[row], node, 0))
            store(excesses, (row, node, 0), one + other + one * other)


@kernel
def _pass(
    arrays: tuple[Array, ...],
    normals: Normals | None,
    patterns: Patterns,
    windows: Windows,
    streams: Array,
    totals: Array,
) -> None:
    table, weights, excesses, bends, chances = arrays
    nodes, size = table.shape[1], len(patterns.copies)
    marginal, joint = double(0.0), double(0.0)
    for start in range(0, size, BATCH):
        stop = min(start + BATCH, size)
        weigh_batch(table, normals, patterns, windows, start, stop, weights)
        for pattern in range(start, stop):
            slot, first = np.uint64(pattern - start), lane_span(windows, pattern, nodes)[0]
            low, high = np.int64(windows.first[pattern]), np.int64(windows.stop[pattern])
            bend, tilt, mass = single(0.0), single(0.0), single(1e-37)
            if normals is not None:
                group = patterns.group[pattern]
                bend, tilt = load(bends, (group, 0, 0)), load(bends, (group, 1, 0))
                for term in range(len(patterns.covariates)):
                    tilt += load(bends, (group, 2 + term, 0)) * patterns.covariates[term, pattern]
            begin, end = patterns.offsets[pattern], patterns.offsets[pattern + 1]
            for node in range(low, high):
                chance = single(weights[slot, np.uint64(node - first)])
                for at in range(begin, end):
                    chance += chance * load(excesses, (patterns.rows[np.uint64(at)], node, 0))
                if normals is not None:
                    x = normals.nodes[node]
                    chance *= exp(x * (tilt + x * bend))
                store(chances, (node, 0), chance)
                mass += chance
            scale = np.float64(weights[slot, nodes])
            marginal += (double(log(mass)) + scale) * patterns.copies[pattern]
            for _ in range(patterns.copies[pattern]):
                left, drawn = uniform(streams) * mass, mass
                for node in range(low, high):
                    chance = load(chances, (node, 0))
                    drawn, left = where(left > 0.0, chance, drawn), left - chance
                joint += double(log(maximum(drawn, 1e-37))) + scale
    store(totals, (0, 0), load(totals, (0, 0)) + marginal)
    store(totals, (1, 0), load(totals, (1, 0)) + joint)
