"""What the kernels hold of items with several thresholds, beyond the ogive's `Items`.

There each has its slope, and the mean of its thresholds for b, both in the ogive's units. So the
priors, the anchors and the location and scale move treat all items alike.
"""

from typing import NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.engine.nodes import Persons
from irtstan.model.families.ogive.state import Items
from irtstan.model.families.ordered.curves import log_categories
from irtstan.numerics.jit import inline, step
from irtstan.numerics.lanes import (
    WIDTH,
    Lanes,
    double,
    largest,
    load,
    single,
    store,
)


class Ordered(NamedTuple):
    sizes: Array  # thresholds by item; 0 for one that is right or wrong
    steps: Array  # (thresholds, padded items): each less the item's mean, or FAR if it is lacking
    pivot: Array  # shaped likewise: weights for a mean of the thresholds that the data know well
    proposal: Array  # (1 + thresholds, 1 + thresholds, padded items): a factor of a covariance
    centre: Array  # (1 + thresholds, padded items): each item's mean point in warm-up
    reflection_rate: Array  # by item: how often warm-up accepted a reflection
    graded: bool
    logistic: bool
    ratio: float  # of this link's unit to the ogive's
    step_sd: float
    # Room for a tile. A curve is (1 + thresholds, WIDTH): the slope, and then the thresholds. A
    # point is a curve in the coordinates of `points.py`.
    counts: Array  # (nodes, categories, WIDTH): a tile's answers at its occupied nodes
    curve: Array
    point: Array
    trial: Array
    direction: Array
    logs: Array  # by category
    gradient: Array
    factor: Array  # a matrix, with a row for each of a point's
    nudged: Array  # a curve for each of those rows, and one more
    nudged_logs: Array


@step
def tile_size(ordered: Ordered, at: int) -> int:
    return int(largest(load(ordered.sizes, at)))


@step
def set_curve(ordered: Ordered, at: int, a: Lanes, b: Lanes) -> None:
    """A tile's slopes and thresholds, from their `a` and `b` in the ogive's units."""
    store(ordered.curve, (0, 0), a * ordered.ratio)
    for row in range(tile_size(ordered, at)):
        store(ordered.curve, (1 + row, 0), b * ordered.ratio + load(ordered.steps, (row, at)))


@step
def gather_counts(items: Items, persons: Persons, at: int) -> int:
    """Turn a tile's counts so that items run along lanes. Returns how many nodes are occupied."""
    ordered, counts, occupied = items.ordered, persons.counts[0], 0
    for node in range(counts.shape[1]):
        if counts[persons.patterns.weight_row, node]:
            for category in range(ordered.counts.shape[1]):
                store(ordered.counts, (occupied, category, 0), 0.0)
            for lane in range(min(WIDTH, items.size - at)):
                size, first = int(ordered.sizes[at + lane]), items.first_codes[at + lane]
                for category in range(size + 1 if size else 0):
                    ordered.counts[occupied, category, lane] = counts[
                        np.uint64(first + category), node
                    ]
            items.nodes[occupied] = persons.nodes[node]
            occupied += 1
    return occupied


@step
def _log_likelihood(
    curve: Array, size: int, graded: bool, logistic: bool, counts: Array, nodes: Array, logs: Array
) -> Lanes:
    sums = double(0.0)
    for node, theta in enumerate(nodes):
        log_categories(single(theta), curve, size, graded, logistic, logs)
        here = single(0.0)
        for category in range(size + 1):
            here += load(counts, (node, category, 0)) * load(logs, (category, 0))
        sums += double(here)
    return sums


@inline
def log_likelihood(items: Items, size: int, occupied: int) -> Lanes:
    """Of the counts last gathered."""
    ordered, nodes = items.ordered, items.nodes[:occupied]
    return _log_likelihood(
        ordered.curve, size, ordered.graded, ordered.logistic, ordered.counts, nodes, ordered.logs
    )
