"""Béguin and Glas (2001), section 2.1; with slipping, Culpepper (2016).

Z says whether the person knows the answer, and every cell has a latent normal X with Z's sign.
"""

import math

from numpy.random import Generator

from irtstan.numerics.jit import managed_kernel, managed_step, step
from irtstan.numerics.lanes import WIDTH, load, where
from irtstan.numerics.streams import positive_normal, uniform
from irtstan.numerics.truncated import capped_dirichlet
from irtstan.numerics.vector_maths import ogive
from irtstan.samplers.dissertation import gibbs, state
from irtstan.samplers.dissertation.sampler import DissertationSampler
from irtstan.samplers.dissertation.state import Cells, ItemPriors, JointChain, Kept


@managed_kernel
def iterate(
    cells: Cells, chain: JointChain, priors: ItemPriors, rng: Generator, kept: Kept
) -> None:
    for iteration in range(len(kept.values) * kept.thin):
        for tile in range(state.tile_count(cells)):
            _draw_latents(cells, chain, tile)  # block 1: (Z, X)
            gibbs.draw_abilities(cells, chain, tile)  # block 2: theta
            state.close_tile(cells, chain, tile)
        gibbs.draw_slopes_and_thresholds(chain, priors, rng)  # block 3: (a, b)
        if cells.guessing:
            _draw_asymptotes(cells, chain, priors, rng)  # block 4: c, d
        state.record(chain, kept, iteration)


@step
def _draw_latents(cells: Cells, chain: JointChain, tile: int) -> None:
    theta = load(chain.theta, tile * WIDTH)
    for cell in state.cells_of(cells, tile):
        item, sign = state.read_cell(cells, cell)
        mean = sign * state.linear_predictor(chain.values, item, theta)
        above, below, _ = ogive(mean, False)
        floor, span = state.asymptotes(chain.values, item, sign)
        # Z disagrees with the answer after a lucky guess or a slip.
        lapsed = uniform(chain.streams) * (floor + span * above) < floor * below
        gibbs.count_lapses(cells, chain, item, sign, lapsed)
        size = positive_normal(
            where(lapsed, -mean, mean),
            where(lapsed, below, above),
            where(lapsed, above, below),
            chain.streams,
        )
        gibbs.keep_latent(chain, item, where(lapsed, -sign, sign) * size, abs(sign))


@managed_step
def _draw_asymptotes(cells: Cells, chain: JointChain, priors: ItemPriors, rng: Generator) -> None:
    values = chain.values
    for item, totals in enumerate(chain.totals):
        guesses, slips, weight = (
            totals[gibbs.GUESSES],
            totals[gibbs.SLIPS],
            priors.ogive_weight[item],
        )
        failed, knew = cells.wrong[item] - slips, cells.right[item] - guesses
        c = _capped_beta(
            priors.guess_weight[item] + guesses, weight + failed, priors.max_guess[item], rng
        )
        if not cells.slipping:
            values[2, item] = c
            continue
        # The two Betas are not conjugate to the Dirichlet prior: a Metropolis step corrects them.
        d = _capped_beta(
            priors.slip_weight[item] + slips, weight + knew, priors.max_slip[item], rng
        )
        if c + d < 1:
            log_ratio = _log_overlap(c, d) - _log_overlap(values[2, item], values[3, item])
            if (weight - 1) * log_ratio > -rng.standard_exponential():
                values[2, item], values[3, item] = c, d
                chain.accepted[state.ASYMPTOTES] += 1


@managed_step
def _capped_beta(alpha: float, beta: float, cap: float, rng: Generator) -> float:
    return capped_dirichlet(alpha, beta, 0.0, cap, 1.0, rng)[0]


@step
def _log_overlap(c: float, d: float) -> float:
    return math.log((1 - c - d) / ((1 - c) * (1 - d)))


class BeguinGlas(DissertationSampler):
    iterate = staticmethod(iterate)
