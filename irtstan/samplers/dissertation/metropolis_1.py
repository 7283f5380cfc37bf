"""Metropolis-Hastings I, section 2.3: Z as in `goncalves`, but no X."""

from numpy.random import Generator

from irtstan.numerics.jit import managed_kernel, step
from irtstan.numerics.lanes import WIDTH, load, single, where
from irtstan.numerics.streams import uniform
from irtstan.samplers.dissertation import gibbs, random_walk, state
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
            _draw_lapses(cells, chain, tile)  # block 1: Z
            random_walk.walk_abilities(cells, chain, tile, True, tuning)  # block 2: theta
            state.close_tile(cells, chain, tile)
        random_walk.settle_slopes_and_thresholds(chain, priors, rng, tuning)  # block 3: (a, b)
        gibbs.draw_asymptotes(cells, chain, priors, rng)  # block 4: c, d
        state.record(chain, kept, iteration)


@step
def _draw_lapses(cells: Cells, chain: JointChain, tile: int) -> None:
    theta = load(chain.theta, tile * WIDTH)
    for cell in state.cells_of(cells, tile):
        item, sign = state.read_cell(cells, cell)
        height, underflow = random_walk.answer_chance(chain.values, item, sign, theta, True)
        floor, span = state.asymptotes(chain.values, item, sign)
        lapsed = uniform(chain.streams) * (floor + span * height) < floor
        gibbs.count_lapses(cells, chain, item, sign, lapsed)
        random_walk.keep_chance(chain, item, where(lapsed, single(0.0), sign), height, underflow)


class MetropolisOne(DissertationSampler):
    iterate = staticmethod(iterate)
