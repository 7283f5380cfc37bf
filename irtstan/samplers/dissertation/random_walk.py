"""The random-walk blocks for theta and (a, b). Their scales adapt during warm-up only."""

import math

from numpy.random import Generator

from irtstan.arrays import Array
from irtstan.numerics.jit import inline, managed_step, step
from irtstan.numerics.lanes import WIDTH, Lanes, count, lane_numbers, load, single, store, where
from irtstan.numerics.streams import accepts, normal
from irtstan.numerics.vector_maths import chance, exp, log
from irtstan.samplers.dissertation import state
from irtstan.samplers.dissertation.state import Cells, ItemPriors, JointChain

LOG_RATIO = 0  # an item's total: the log likelihood ratio of its proposal
ONE_DIMENSION, SEVERAL_DIMENSIONS = 0.44, 0.234  # target acceptance rates


@inline
def keep_chance(chain: JointChain, item: int, sign: Lanes, p: Lanes, underflow: Lanes) -> None:
    """Hand a cell's current probability to the next blocks. A sign of 0 leaves the answer out."""
    store(chain.scratch, (item, 0, 0), p)
    store(chain.scratch, (item, 1, 0), underflow)
    store(chain.scratch, (item, 2, 0), sign)


@inline
def answer_chance(
    values: Array, item: int, sign: Lanes, theta: Lanes, ogive_only: bool
) -> tuple[Lanes, Lanes]:
    """An answer's probability as `chance` gives it, or without the asymptotes."""
    floor, span = state.asymptotes(values, item, sign)
    mean = sign * state.linear_predictor(values, item, theta)
    return chance(
        mean, single(0.0) if ogive_only else floor, single(1.0 if ogive_only else span), False
    )


@inline
def _log_ratio(chain: JointChain, item: int, sign: Lanes, p: Lanes, underflow: Lanes) -> Lanes:
    old, old_underflow = load(chain.scratch, (item, 0, 0)), load(chain.scratch, (item, 1, 0))
    return abs(sign) * (log(p / old) + underflow - old_underflow)


@inline
def gain(chain: JointChain) -> float:
    return (10.0 + chain.adapted[0]) ** -0.6


@step
def walk_abilities(
    cells: Cells, chain: JointChain, tile: int, ogive_only: bool, tuning: float
) -> None:
    """A step on a tile's theta, then the tile's share of the ratio for the proposed (a, b)."""
    at, scratch = tile * WIDTH, chain.scratch
    theta, scale = load(chain.theta, at), load(chain.theta_scale, at)
    proposed = theta + scale * normal(chain.streams)
    log_ratio = 0.5 * (theta * theta - proposed * proposed)
    for cell in state.cells_of(cells, tile):
        item = cells.item[cell]
        sign = load(scratch, (item, 2, 0))
        p, underflow = answer_chance(chain.values, item, sign, proposed, ogive_only)
        log_ratio += _log_ratio(chain, item, sign, p, underflow)
        store(scratch, (item, 3, 0), p)
        store(scratch, (item, 4, 0), underflow)
    taken = accepts(log_ratio, chain.streams)
    theta = where(taken, proposed, theta)
    store(chain.theta, at, theta)
    chain.accepted[state.THETA] += count(taken & (lane_numbers() < cells.persons - at))
    if tuning:
        store(chain.theta_scale, at, scale * exp(tuning * (single(taken) - ONE_DIMENSION)))

    for cell in state.cells_of(cells, tile):
        item = cells.item[cell]
        for row in range(2):
            now = where(taken, load(scratch, (item, 3 + row, 0)), load(scratch, (item, row, 0)))
            store(scratch, (item, row, 0), now)
        sign = load(scratch, (item, 2, 0))
        p, underflow = answer_chance(chain.proposal, item, sign, theta, ogive_only)
        state.add_to_item(chain, item, LOG_RATIO, _log_ratio(chain, item, sign, p, underflow))


@managed_step
def propose_slopes_and_thresholds(chain: JointChain, rng: Generator, tuning: float) -> None:
    values, scale = chain.values, chain.item_scale
    for item in range(values.shape[1]):
        a, b = values[0, item], values[1, item]
        if tuning:
            # A slope acts through the abilities near the item, so the farther out, the less room.
            typical = math.sqrt((a * b / (1 + a * a)) ** 2 + 1 / (1 + a * a))
            scale[2, item] += tuning * (1 / typical - scale[2, item])
        chain.proposal[0, item] = a + scale[0, item] * scale[2, item] * rng.standard_normal()
        chain.proposal[1, item] = b + scale[0, item] * rng.standard_normal()
        chain.proposal[2, item], chain.proposal[3, item] = values[2, item], values[3, item]


@managed_step
def settle_slopes_and_thresholds(
    chain: JointChain, priors: ItemPriors, rng: Generator, tuning: float
) -> None:
    values, proposal = chain.values, chain.proposal
    for item in range(values.shape[1]):
        log_ratio = chain.totals[item, LOG_RATIO]
        log_ratio += _log_prior(proposal, priors, item) - _log_prior(values, priors, item)
        taken = proposal[0, item] > 0 and log_ratio > -rng.standard_exponential()
        if taken:
            values[0, item], values[1, item] = proposal[0, item], proposal[1, item]
        chain.accepted[state.SLOPE_THRESHOLD] += taken
        if tuning:
            chain.item_scale[0, item] *= math.exp(tuning * (taken - SEVERAL_DIMENSIONS))


@inline
def _log_prior(values: Array, priors: ItemPriors, item: int) -> float:
    a = (values[0, item] - priors.a_mean[item]) / priors.a_sd[item]
    b = (values[1, item] - priors.b_mean[item]) / priors.b_sd[item]
    return -0.5 * (a * a + b * b)
