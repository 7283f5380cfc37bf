"""A step to the far side of an item's conditional. See docs/derivations.md ("Thresholds").

The nodes hold an item back near where it was. Overshooting the conditional mode makes up for that.
"""

import math
from typing import Any

from irtstan.arrays import Array
from irtstan.model.families.ogive.state import Items
from irtstan.model.families.ordered.curves import log_categories
from irtstan.model.families.ordered.points import log_prior
from irtstan.model.families.ordered.state import Ordered, tile_size
from irtstan.numerics.jit import inline, step
from irtstan.numerics.lanes import Lanes, load, maximum, single, sqrt, store, where
from irtstan.numerics.streams import normal

_CORRELATION = -0.9  # of the new point with the old, were the conditional normal
_NUDGE = 1e-3


@step
def propose_reflection(items: Items, at: int, occupied: int, prior: Any, frame: Array) -> Lanes:
    """Set `trial` from `point`. Returns the log of Hastings's factor."""
    ordered, size = items.ordered, tile_size(items.ordered, at)
    point, factor, white, move = ordered.point, ordered.factor, ordered.gradient, ordered.direction
    _approximate(items, at, occupied, prior, frame)
    _factorise(factor, size)
    for row in range(size + 1):  # the gradient becomes the mode less the centre, whitened
        value = load(white, (row, 0))
        for column in range(row):
            value -= load(factor, (row, column, 0)) * load(white, (column, 0))
        store(white, (row, 0), value / load(factor, (row, row, 0)))

    log_factor = single(0.0)
    for row in range(size, -1, -1):
        old, carried = -load(white, (row, 0)), single(0.0)
        for later in range(row, size + 1):
            offset = load(point, (later, 0)) - _centre(items, at, later)
            old += load(factor, (later, row, 0)) * offset
            if later > row:
                carried += load(factor, (later, row, 0)) * load(move, (later, 0))
        new = _CORRELATION * old + math.sqrt(1 - _CORRELATION**2) * normal(items.streams)
        new = where(_is_free(items, at, row), new, old)
        log_factor += 0.5 * (new * new - old * old)
        store(move, (row, 0), (new - old - carried) / load(factor, (row, row, 0)))
        store(ordered.trial, (row, 0), load(point, (row, 0)) + load(move, (row, 0)))
    return log_factor


@inline
def _is_free(items: Items, at: int, row: int) -> Lanes:
    return load(items.ordered.sizes, at) >= row if row else load(items.limits.free_a, at) > 0.0


@inline
def _centre(items: Items, at: int, row: int) -> Lanes:
    """It must not depend on what the step moves."""
    ordered = items.ordered
    return where(
        _is_free(items, at, row), load(ordered.centre, (row, at)), load(ordered.point, (row, 0))
    )


@step
def _approximate(items: Items, at: int, occupied: int, prior: Any, frame: Array) -> None:
    """At the centre: the conditional's `gradient`, and in `factor` its information, from scores."""
    ordered, size = items.ordered, tile_size(items.ordered, at)
    nudged, logs, factor, gradient = (
        ordered.nudged,
        ordered.nudged_logs,
        ordered.factor,
        ordered.gradient,
    )
    # nudged[size + 1] is the centre, and each other has one parameter nudged.
    at_centre = single(0.0)
    for which in range(size + 1, -1, -1):
        for row in range(size + 1):
            nudge = where(_is_free(items, at, row), _NUDGE * (row == which), 0.0)
            store(ordered.trial, (row, 0), _centre(items, at, row) + nudge)
        density = log_prior(ordered, ordered.trial, at, prior, frame, nudged[which])[0]
        if which > size:
            at_centre = density
        else:
            store(gradient, (which, 0), (density - at_centre) * (1 / _NUDGE))
    for row in range(size + 1):
        for column in range(row):
            store(factor, (row, column, 0), 0.0)
        # A log gap's prior counts as one more answer in its category.
        sd = single(1.0 if ordered.graded and row > 1 else ordered.step_sd)
        sd = sd if row else prior.a_sd * ordered.ratio
        store(factor, (row, row, 0), 1.0 / (sd * sd))
    for node in range(occupied):
        _add_scores(ordered, single(items.nodes[node]), ordered.counts[node], size, nudged, logs)


@inline
def _add_scores(
    ordered: Ordered, theta: Lanes, counts: Array, size: int, nudged: Array, logs: Array
) -> None:
    factor, gradient, scores = ordered.factor, ordered.gradient, ordered.direction
    for which in range(size + 2):
        log_categories(theta, nudged[which], size, ordered.graded, ordered.logistic, logs[which])
    for category in range(size + 1):
        for row in range(size + 1):
            rise = load(logs, (row, category, 0)) - load(logs, (size + 1, category, 0))
            store(scores, (row, 0), rise * (1 / _NUDGE))
            weighted = load(counts, (category, 0)) * load(scores, (row, 0))
            store(gradient, (row, 0), load(gradient, (row, 0)) + weighted)
            for column in range(row + 1):
                cell = (row, column, 0)
                store(factor, cell, load(factor, cell) + weighted * load(scores, (column, 0)))


@step
def _factorise(matrix: Array, size: int) -> None:
    """Cholesky's, in place in the lower triangle."""
    for row in range(size + 1):
        for column in range(row + 1):
            value = load(matrix, (row, column, 0))
            for earlier in range(column):
                value -= load(matrix, (row, earlier, 0)) * load(matrix, (column, earlier, 0))
            if column < row:
                store(matrix, (row, column, 0), value / load(matrix, (column, column, 0)))
            else:
                store(matrix, (row, row, 0), sqrt(maximum(value, 1e-4)))
