"""A reflection and an adaptive walk in each item's slope and thresholds, given its counts."""

from typing import Any

from irtstan.arrays import Array
from irtstan.engine.nodes import Persons
from irtstan.model.families.ogive.state import Items
from irtstan.model.families.ogive.steps import adaptive_stretch
from irtstan.model.families.ordered.points import curve_at, log_prior, mean_threshold, set_point
from irtstan.model.families.ordered.reflection import propose_reflection
from irtstan.model.families.ordered.state import (
    Ordered,
    gather_counts,
    log_likelihood,
    set_curve,
    tile_size,
)
from irtstan.numerics.jit import kernel, step
from irtstan.numerics.lanes import WIDTH, Lanes, count, load, single, sqrt, store, where
from irtstan.numerics.streams import accepts, uniform

_FEWEST_WALKS, _WALKS_PER_PARAMETER, _LEAST_REFLECTION_RATE = 1, 4, 0.45


@kernel
def update_ordered(items: Items, persons: Persons, prior: Any, frame: Array, adapt: bool) -> None:
    ordered, point, trial = items.ordered, items.ordered.point, items.ordered.trial
    for at in range(0, items.size, WIDTH):
        sizes, size = load(ordered.sizes, at), tile_size(ordered, at)
        movable = (load(items.limits.estimated, at) > 0.0) & (sizes > 0.0)
        if not count(movable):
            continue
        tile_prior, occupied = prior.for_tile(at, False), gather_counts(items, persons, at)
        set_curve(ordered, at, load(items.values, (0, at)), load(items.values, (1, at)))
        set_point(ordered, at)
        density = log_prior(ordered, point, at, tile_prior, frame, ordered.curve)[0]
        likelihood = log_likelihood(items, size, occupied)
        # Reflections fail where the conditional is far from normal, and the walk must then mix.
        is_skewed = count(movable & (load(ordered.reflection_rate, at) < _LEAST_REFLECTION_RATE))
        walks = _WALKS_PER_PARAMETER * (size + 1) if is_skewed else _FEWEST_WALKS

        for number in range(1 + walks):
            log_ratio = single(0.0)
            if number:
                _propose(ordered, at, items.streams)
            else:
                log_ratio = propose_reflection(items, at, occupied, tile_prior, frame)
            new_density, is_valid = log_prior(ordered, trial, at, tile_prior, frame, ordered.curve)
            new_likelihood = log_likelihood(items, size, occupied)
            log_ratio += single(new_likelihood - likelihood) + new_density - density
            log_ratio = where(is_valid, log_ratio, -1e30)
            taken = movable & accepts(log_ratio, items.streams)
            if number:
                items.tally.accepted += count(taken)
                items.tally.proposed += count(movable)
                if adapt:
                    _adapt(ordered, at, adaptive_stretch(items.tally.adapted, log_ratio, movable))
            elif adapt:
                _adapt_reflection(ordered, at, taken, items.tally.adapted)
            for row in range(size + 1):
                store(point, (row, 0), where(taken, load(trial, (row, 0)), load(point, (row, 0))))
            likelihood = where(taken, new_likelihood, likelihood)
            density = where(taken, new_density, density)
        _keep_point(items, at, movable)


@step
def _adapt_reflection(ordered: Ordered, at: int, taken: Lanes, sweeps: float) -> None:
    """Running means, which soon forget the start."""
    gain, rate = min(6 / (5 + sweeps), 1.0), load(ordered.reflection_rate, at)
    store(ordered.reflection_rate, at, rate + min(gain, 0.05) * (single(taken) - rate))
    for row in range(tile_size(ordered, at) + 1):
        centre = load(ordered.centre, (row, at))
        store(ordered.centre, (row, at), centre + gain * (load(ordered.point, (row, 0)) - centre))


@step
def _propose(ordered: Ordered, at: int, streams: Array) -> None:
    """Along a random unit vector, which is left in `direction`."""
    sizes, size, direction = load(ordered.sizes, at), tile_size(ordered, at), ordered.direction
    squares = single(1e-20)
    for row in range(size + 1):
        part = where(sizes >= row, uniform(streams) - 0.5, 0.0)
        store(direction, (row, 0), part)
        squares += part * part
    scale = 1.0 / sqrt(squares)
    for row in range(size + 1):
        store(direction, (row, 0), load(direction, (row, 0)) * scale)
    for row in range(size + 1):
        move = single(0.0)
        for column in range(size + 1):
            move += load(ordered.proposal, (row, column, at)) * load(direction, (column, 0))
        store(ordered.trial, (row, 0), load(ordered.point, (row, 0)) + move)


@step
def _adapt(ordered: Ordered, at: int, stretch: Lanes) -> None:
    size, factor = tile_size(ordered, at), ordered.proposal
    for row in range(size + 1):
        move = stretch * (load(ordered.trial, (row, 0)) - load(ordered.point, (row, 0)))
        for column in range(size + 1):
            cell = (row, column, at)
            store(factor, cell, load(factor, cell) + move * load(ordered.direction, (column, 0)))


@step
def _keep_point(items: Items, at: int, movable: Lanes) -> None:
    """Write the tile's point back into the chain's values."""
    ordered = items.ordered
    curve_at(ordered, ordered.point, at, ordered.curve)
    sizes, size = load(ordered.sizes, at), tile_size(ordered, at)
    mean = mean_threshold(ordered.curve, sizes, size)
    for row, value in enumerate((load(ordered.curve, (0, 0)), mean)):
        kept = load(items.values, (row, at))
        store(items.values, (row, at), where(movable, value / ordered.ratio, kept))
    for row in range(size):
        new, kept = load(ordered.curve, (1 + row, 0)) - mean, load(ordered.steps, (row, at))
        store(ordered.steps, (row, at), where(movable & (sizes > row), new, kept))
