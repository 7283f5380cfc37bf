"""Metropolis-Hastings II, section 2.4: no augmentation at all.

With slipping, c and d move together, each in its own uniform window.
"""

import math

from numpy.random import Generator

from irtstan.arrays import Array
from irtstan.numerics.jit import inline, managed_kernel, managed_step, step
from irtstan.numerics.lanes import WIDTH, load
from irtstan.numerics.vector_maths import log, ogive
from irtstan.samplers.dissertation import random_walk, state
from irtstan.samplers.dissertation.sampler import DissertationSampler
from irtstan.samplers.dissertation.state import Cells, ItemPriors, JointChain, Kept


@managed_kernel
def iterate(
    cells: Cells, chain: JointChain, priors: ItemPriors, rng: Generator, kept: Kept
) -> None:
    for iteration in range(len(kept.values) * kept.thin):
        tuning = random_walk.gain(chain) * kept.adapt
        random_walk.propose_slopes_and_thresholds(chain, rng, tuning)
        for tile in range(state.tile_count(cells)):
            _score_answers(cells, chain, tile)
            random_walk.walk_abilities(cells, chain, tile, False, tuning)  # block 1: theta
            state.close_tile(cells, chain, tile)
        random_walk.settle_slopes_and_thresholds(chain, priors, rng, tuning)  # block 2: (a, b)
        if cells.guessing:
            _walk_asymptotes(cells, chain, priors, rng, tuning)  # block 3: c, d
        state.record(chain, kept, iteration)


@step
def _score_answers(cells: Cells, chain: JointChain, tile: int) -> None:
    theta = load(chain.theta, tile * WIDTH)
    for cell in state.cells_of(cells, tile):
        item, sign = state.read_cell(cells, cell)
        p, underflow = random_walk.answer_chance(chain.values, item, sign, theta, False)
        random_walk.keep_chance(chain, item, sign, p, underflow)


@managed_step
def _walk_asymptotes(
    cells: Cells, chain: JointChain, priors: ItemPriors, rng: Generator, tuning: float
) -> None:
    values, proposal, reach = chain.values, chain.proposal, chain.item_scale[1]
    caps, rows = (priors.max_guess, priors.max_slip), range(2, 3 + cells.slipping)
    for item in range(len(reach)):
        for row in rows:
            low, width = _window(values[row, item], reach[item], caps[row - 2][item])
            proposal[row, item] = low + width * rng.random()
    _compare_asymptotes(cells, chain)

    target = random_walk.SEVERAL_DIMENSIONS if cells.slipping else random_walk.ONE_DIMENSION
    for item in range(len(reach)):
        log_ratio = chain.totals[item, random_walk.LOG_RATIO]
        log_ratio += _log_prior(proposal, cells, priors, item) - _log_prior(
            values, cells, priors, item
        )
        for row in rows:
            current_width = _window(values[row, item], reach[item], caps[row - 2][item])[1]
            proposed_width = _window(proposal[row, item], reach[item], caps[row - 2][item])[1]
            log_ratio += math.log(current_width / proposed_width)  # section 2.4 inverts this
        taken = log_ratio > -rng.standard_exponential()
        if taken:
            values[2, item], values[3, item] = proposal[2, item], proposal[3, item]
        chain.accepted[state.ASYMPTOTES] += taken
        if tuning:
            reach[item] = min(reach[item] * math.exp(tuning * (taken - target)), 1.0)


@step
def _compare_asymptotes(cells: Cells, chain: JointChain) -> None:
    for tile in range(state.tile_count(cells)):
        theta = load(chain.theta, tile * WIDTH)
        for cell in state.cells_of(cells, tile):
            item, sign = state.read_cell(cells, cell)
            height = ogive(sign * state.linear_predictor(chain.values, item, theta), False)[0]
            floor, span = state.asymptotes(chain.values, item, sign)
            new_floor, new_span = state.asymptotes(chain.proposal, item, sign)
            ratio = (new_floor + new_span * height) / (floor + span * height)
            state.add_to_item(chain, item, random_walk.LOG_RATIO, abs(sign) * log(ratio))
        state.close_tile(cells, chain, tile)


@inline
def _window(centre: float, reach: float, cap: float) -> tuple[float, float]:
    low = max(centre - reach, 0.0)
    return low, min(centre + reach, cap) - low


@inline
def _log_prior(values: Array, cells: Cells, priors: ItemPriors, item: int) -> float:
    c, d = values[2, item], values[3, item]
    if c + d >= 1 or c <= 0:
        return -math.inf
    density = (priors.guess_weight[item] - 1) * math.log(c) + (
        priors.ogive_weight[item] - 1
    ) * math.log(1 - c - d)
    return density + (priors.slip_weight[item] - 1) * math.log(d) if cells.slipping else density


class MetropolisTwo(DissertationSampler):
    iterate = staticmethod(iterate)
