"""A tile's likelihood given the counts of its answers by node, which costs nothing per person."""

import numpy as np

from irtstan.arrays import Array
from irtstan.engine.nodes import Persons
from irtstan.model.families.ogive.state import Four, Items
from irtstan.numerics.jit import inline, step
from irtstan.numerics.lanes import WIDTH, Lanes, double, load, store
from irtstan.numerics.vector_maths import log_chances


@step
def gather_counts(items: Items, persons: Persons, at: int) -> int:
    """Turn a tile's counts so that items run along lanes. Returns how many nodes are occupied."""
    counts, occupied, first_codes = persons.counts[0], 0, items.first_codes[at : at + WIDTH]
    for node in range(counts.shape[1]):
        if counts[persons.patterns.weight_row, node]:
            store(items.counts, (occupied, 0, 0), 0.0)
            store(items.counts, (occupied, 1, 0), 0.0)
            for lane in range(len(first_codes)):
                code = np.uint64(first_codes[lane])
                items.counts[occupied, 0, lane] = counts[code, node]
                items.counts[occupied, 1, lane] = counts[code + np.uint64(1), node]
            items.nodes[occupied] = persons.nodes[node]
            occupied += 1
    return occupied


@step
def _log_likelihood(
    item: Four, span: Lanes, counts: Array, nodes: Array, occupied: int, logistic: bool
) -> Lanes:
    (a, b, c, d), sums = item, double(0.0)
    for node in range(occupied):
        wrong, right = log_chances(a * nodes[node] - b, c, d, span, logistic)
        sums += double(load(counts, (node, 0, 0)) * wrong + load(counts, (node, 1, 0)) * right)
    return sums


@inline
def log_likelihood(item: Four, span: Lanes, items: Items, occupied: int) -> Lanes:
    """Of the counts last gathered. `span` is 1 - c - d."""
    return _log_likelihood(item, span, items.counts, items.nodes, occupied, items.logistic)
