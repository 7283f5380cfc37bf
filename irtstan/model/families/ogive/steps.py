"""Metropolis steps on each item, given its counts by node. See docs/derivations.md ("Items")."""

from typing import Any

import numpy as np

from irtstan.arrays import Array
from irtstan.engine.nodes import Persons
from irtstan.model.families.ogive.coordinates import (
    Context,
    curve_at,
    point_of,
    ridge_log_jacobian,
    slope_threshold_log_prior,
)
from irtstan.model.families.ogive.counts import gather_counts, log_likelihood
from irtstan.model.families.ogive.state import Four, Items, Tile, load_items, read_tile, store_items
from irtstan.numerics.jit import inline, kernel, step
from irtstan.numerics.lanes import WIDTH, Lanes, count, load, minimum, single, sqrt, store, where
from irtstan.numerics.streams import accepts, normal, uniform
from irtstan.numerics.vector_maths import exp

_TARGET_ACCEPTANCE = 0.3
# An adaptive walk in all coordinates; the asymptotes at constant strength; the slope alone.
_WALK, _RIDGE, _SLOPE = range(3)
_CYCLE = (_WALK, _RIDGE, _WALK, _SLOPE, _WALK, _RIDGE, _WALK, _WALK)


@inline
def context_of(items: Items, prior: Any, frame: Array, at: int, alone: bool) -> Context:
    tile, tile_prior = read_tile(items.limits, at, alone), prior.for_tile(at, alone)
    return Context(tile, tile_prior, frame[0], frame[1], items.link_variance, items.has_asymptotes)


@kernel
def update_items(items: Items, persons: Persons, prior: Any, frame: Array, adapt: bool) -> None:
    streams, link_variance = items.streams, items.link_variance
    for at in range(0, items.size, WIDTH):
        context = context_of(items, prior, frame, at, False)
        if not count(context.tile.moving):
            continue
        occupied = gather_counts(items, persons, at)
        likelihood = _step_as_wide_as_prior(items, context, at, occupied)
        point, movable = point_of(load_items(items.values, at), context.tile, link_variance)
        point, curve = curve_at(point, point[0], False, context)
        a, log_density, log_strength = curve.a, curve.log_density, curve.log_strength

        for number in range(items.steps):
            kind = _CYCLE[number % len(_CYCLE)]
            if (kind == _RIDGE and not items.has_asymptotes) or (
                kind == _SLOPE and not count(context.tile.free_a)
            ):
                continue
            direction = _direction(context.tile, streams)
            if kind == _WALK:
                move = _walk(items.proposal, at, direction)
            else:
                move = _move_of_any_size(kind, context.tile, streams)
            trial = point[0] + move[0], point[1] + move[1], point[2] + move[2], point[3] + move[3]
            trial, new = curve_at(trial, log_strength, kind == _RIDGE, context)
            proposed = new.a, new.b, new.c, new.d
            new_likelihood = log_likelihood(proposed, new.span, items, occupied)
            log_ratio = single(new_likelihood - likelihood) + new.log_density - log_density
            if kind == _RIDGE:
                log_ratio += ridge_log_jacobian(new.a, link_variance) - ridge_log_jacobian(
                    a, link_variance
                )

            taken = movable & accepts(log_ratio, streams)
            store_items(items.values, at, proposed, taken)
            point = _choose(taken, trial, point)
            a = where(taken, new.a, a)
            likelihood = where(taken, new_likelihood, likelihood)
            log_density = where(taken, new.log_density, log_density)
            log_strength = where(taken, new.log_strength, log_strength)
            if kind == _WALK:
                items.tally.accepted += count(taken)
                items.tally.proposed += count(movable)
                if adapt:
                    stretch = adaptive_stretch(items.tally.adapted, log_ratio, movable)
                    _adapt(items.proposal, at, direction, move, stretch)
    items.tally.adapted += adapt


@inline
def _choose(mask: Lanes, new: Four, old: Four) -> Four:
    return (
        where(mask, new[0], old[0]),
        where(mask, new[1], old[1]),
        where(mask, new[2], old[2]),
        where(mask, new[3], old[3]),
    )


@step
def _step_as_wide_as_prior(items: Items, context: Context, at: int, occupied: int) -> Lanes:
    """A step in (a, b) themselves. Returns the log likelihood after it.

    It mixes items that the data barely constrain, and alone reaches past the coordinates' limit.
    """
    prior, mean, sd = context.prior, context.mean, context.sd
    a, b, c, d = load_items(items.values, at)
    new_a = where(context.tile.free_a, abs(a + 0.8 * prior.a_sd * normal(items.streams)), a)
    new_b = b + 0.8 * prior.b_sd * normal(items.streams)
    old = log_likelihood((a, b, c, d), 1.0 - c - d, items, occupied)
    new = log_likelihood((new_a, new_b, c, d), 1.0 - c - d, items, occupied)
    log_ratio = single(new - old) + slope_threshold_log_prior(new_a, new_b, prior, mean, sd)
    log_ratio -= slope_threshold_log_prior(a, b, prior, mean, sd)
    taken = context.tile.moving & (new_a > 0.0) & accepts(log_ratio, items.streams)
    store_items(items.values, at, (new_a, new_b, c, d), taken)
    return where(taken, new, old)


@inline
def _direction(tile: Tile, streams: Array) -> Four:
    """A random unit vector. Steps of one length waste nothing on tiny moves."""
    first, second = uniform(streams) - 0.5, uniform(streams) - 0.5
    third = where(tile.free_c, uniform(streams) - 0.5, 0.0)
    fourth = where(tile.free_d, uniform(streams) - 0.5, 0.0)
    scale = 1.0 / sqrt(first * first + second * second + third * third + fourth * fourth + 1e-20)
    return first * scale, second * scale, third * scale, fourth * scale


@inline
def _row_times(factor: Array, row: int, at: int, direction: Four) -> Lanes:
    product = single(0.0)
    for column in range(4):
        product += load(factor, (row, column, at)) * direction[column]
    return product


@inline
def _walk(factor: Array, at: int, direction: Four) -> Four:
    return (
        _row_times(factor, 0, at, direction),
        _row_times(factor, 1, at, direction),
        _row_times(factor, 2, at, direction),
        _row_times(factor, 3, at, direction),
    )


@step
def _move_of_any_size(kind: int, tile: Tile, streams: Array) -> Four:
    """In the slope or in the asymptotes, keeping the proportion correct. It needs no tuning."""
    size, zero = exp(1.0 - 3.0 * uniform(streams)), single(0.0)
    first, second = size * normal(streams), size * normal(streams)
    if kind == _SLOPE:
        return where(tile.free_a, 0.7 * first, 0.0), zero, zero, zero
    return zero, zero, where(tile.free_c, first, 0.0), where(tile.free_d, second, 0.0)


@step
def adaptive_stretch(sweeps: float, log_ratio: Lanes, movable: Lanes) -> Lanes:
    """Vihola's (2012) robust adaptation stretches the proposal along moves that went well."""
    gain = min(0.8, 2.5 / np.sqrt(1 + sweeps) ** 1.2)
    acceptance = where(log_ratio > -50.0, exp(minimum(log_ratio, 0.0)), 0.0)
    return where(movable, gain * (acceptance - _TARGET_ACCEPTANCE), 0.0)


@step
def _adapt(factor: Array, at: int, direction: Four, move: Four, stretch: Lanes) -> None:
    for row in range(4):
        for column in range(4):
            cell = (row, column, at)
            store(factor, cell, load(factor, cell) + stretch * move[row] * direction[column])
