"""The coordinates in which `grid` moves an ordered item, and its prior density in them.

A partial-credit item's are its slope and thresholds. A graded item's thresholds must stay in order,
so its are the slope, their mean by the `pivot` weights, and the log of each gap between them.
"""

from typing import Any

from irtstan.arrays import Array
from irtstan.model.families.ogive.coordinates import slope_threshold_log_prior
from irtstan.model.families.ordered.curves import FAR
from irtstan.model.families.ordered.state import Ordered, tile_size
from irtstan.numerics.jit import inline, step
from irtstan.numerics.lanes import Lanes, load, maximum, single, store, where
from irtstan.numerics.vector_maths import exp, log


@step
def set_point(ordered: Ordered, at: int) -> None:
    """From the tile's `curve`."""
    curve, point, size = ordered.curve, ordered.point, tile_size(ordered, at)
    for row in range(size + 1):
        store(point, (row, 0), load(curve, (row, 0)))
    if ordered.graded:
        store(point, (1, 0), _pivot_mean(ordered, curve, at))
        for row in range(2, size + 1):
            gap = maximum(load(curve, (row, 0)) - load(curve, (row - 1, 0)), 1e-7)
            store(point, (row, 0), where(load(ordered.sizes, at) >= row, log(gap), 0.0))


@step
def curve_at(ordered: Ordered, point: Array, at: int, curve: Array) -> Lanes:
    """Fill `curve`, the reverse of `set_point`. Returns the log of the Jacobian."""
    sizes, size, log_jacobian = load(ordered.sizes, at), tile_size(ordered, at), single(0.0)
    for row in range(size + 1):
        store(curve, (row, 0), load(point, (row, 0)))
    if ordered.graded:
        for row in range(2, size + 1):
            log_gap = where(sizes >= row, load(point, (row, 0)), 0.0)
            store(curve, (row, 0), load(curve, (row - 1, 0)) + exp(log_gap))
            log_jacobian += log_gap
        shift = load(point, (1, 0)) - _pivot_mean(ordered, curve, at)
        for row in range(1, size + 1):
            store(curve, (row, 0), where(sizes >= row, load(curve, (row, 0)) + shift, FAR))
    return log_jacobian


@inline
def _pivot_mean(ordered: Ordered, curve: Array, at: int) -> Lanes:
    mean = single(0.0)
    for row in range(tile_size(ordered, at)):
        mean += load(ordered.pivot, (row, at)) * load(curve, (1 + row, 0))
    return mean


@inline
def mean_threshold(curve: Array, sizes: Lanes, size: int) -> Lanes:
    sums = single(0.0)
    for row in range(1, size + 1):
        sums += where(sizes >= row, load(curve, (row, 0)), 0.0)
    return sums / maximum(sizes, 1.0)


@step
def log_prior(
    ordered: Ordered, point: Array, at: int, prior: Any, frame: Array, curve: Array
) -> tuple[Lanes, Lanes]:
    """At a point, whose `curve` it fills. With it comes the mask of the valid curves."""
    log_jacobian = curve_at(ordered, point, at, curve)
    sizes, size, a = load(ordered.sizes, at), tile_size(ordered, at), load(curve, (0, 0))
    mean, squares, is_valid = mean_threshold(curve, sizes, size), single(0.0), a > 0.0
    for row in range(1, size + 1):
        threshold = load(curve, (row, 0))
        squares += where(sizes >= row, (threshold - mean) * (threshold - mean), 0.0)
        if ordered.graded and row > 1:  # a gap can be lost in rounding
            is_valid &= (sizes < row) | (threshold > load(curve, (row - 1, 0)))
    unit = 1 / ordered.ratio
    density = slope_threshold_log_prior(a * unit, mean * unit, prior, frame[0], frame[1])
    return density - squares * (0.5 / ordered.step_sd**2) + log_jacobian, is_valid
