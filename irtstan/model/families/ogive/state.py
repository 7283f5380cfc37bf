"""What the ogive's kernels work on. Items stand in lanes, sixteen to a tile."""

from typing import Any, NamedTuple

from irtstan.arrays import Array
from irtstan.numerics.jit import inline
from irtstan.numerics.lanes import Lanes, load, load_or_repeat, store, where

Four = tuple[Lanes, Lanes, Lanes, Lanes]  # a, b, c and d, or an item's four coordinates


class Limits(NamedTuple):
    """What is free, fixed and capped. Each has an entry an item, padded to whole tiles."""

    estimated: Array  # 0 for an anchor, else 1
    moving: Array  # estimated, and right or wrong
    free_a: Array
    free_c: Array
    free_d: Array
    follows_frame: Array  # right or wrong, with a slope that is fixed on the priors' scale
    fixed_a: Array
    fixed_b: Array  # 0 where the parameter is free
    fixed_c: Array
    fixed_d: Array
    max_guess: Array
    max_slip: Array


class Tile(NamedTuple):
    """The limits of sixteen items."""

    moving: Lanes  # this and the next three are masks
    free_a: Lanes
    free_c: Lanes
    free_d: Lanes
    fixed_c: Lanes
    fixed_d: Lanes
    max_guess: Lanes
    max_slip: Lanes


class Items(NamedTuple):
    """One chain's state."""

    values: Array  # (4, padded items): a, b, c and d on the standard scale
    proposal: Array  # (4, 4, padded items): a factor of each item's random-walk covariance
    streams: Array
    limits: Limits
    first_codes: Array
    is_binary: Array
    ordered: Any  # what an `OrderedChain` holds of the other items; else None
    size: int
    parameters: int  # how many of the four the family has
    logistic: bool
    link_variance: float
    has_asymptotes: bool  # any that are free
    steps: int  # Metropolis steps on each item in a sweep
    tally: Any  # `counters`
    # Room to work in.
    counts: Array  # (nodes, 2, WIDTH): a tile's wrong and right answers at its occupied nodes
    nodes: Array  # those nodes
    ratios: Array  # (2, nodes, WIDTH): candidate curves over the current one
    candidates: Array  # (4, WIDTH)


@inline
def read_tile(limits: Limits, at: int, alone: bool) -> Tile:
    """The sixteen items from `at` on or, if `alone`, item `at` in every lane."""
    return Tile(
        load_or_repeat(limits.moving, at, alone) > 0.0,
        load_or_repeat(limits.free_a, at, alone) > 0.0,
        load_or_repeat(limits.free_c, at, alone) > 0.0,
        load_or_repeat(limits.free_d, at, alone) > 0.0,
        load_or_repeat(limits.fixed_c, at, alone),
        load_or_repeat(limits.fixed_d, at, alone),
        load_or_repeat(limits.max_guess, at, alone),
        load_or_repeat(limits.max_slip, at, alone),
    )


@inline
def load_items(values: Array, at: int) -> Four:
    return (
        load(values, (0, at)),
        load(values, (1, at)),
        load(values, (2, at)),
        load(values, (3, at)),
    )


@inline
def store_items(values: Array, at: int, items: Four, mask: Lanes) -> None:
    for parameter in range(4):
        kept = load(values, (parameter, at))
        store(values, (parameter, at), where(mask, items[parameter], kept))
