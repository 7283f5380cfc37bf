"""Gonçalves et al. (2018), section 2.2; with slipping, the extension of section 4.1.

Z says whether the answer was a guess, a slip or came from the ogive. Only the last has an X.
"""

from numpy.random import Generator

from irtstan.numerics.jit import managed_kernel, step
from irtstan.numerics.lanes import WIDTH, load, where
from irtstan.numerics.streams import positive_normal, uniform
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
        gibbs.draw_asymptotes(cells, chain, priors, rng)  # block 4: c, d
        state.record(chain, kept, iteration)


@step
def _draw_latents(cells: Cells, chain: JointChain, tile: int) -> None:
    theta = load(chain.theta, tile * WIDTH)
    for cell in state.cells_of(cells, tile):
        item, sign = state.read_cell(cells, cell)
        mean = sign * state.linear_predictor(chain.values, item, theta)
        above, below, _ = ogive(mean, False)
        floor, span = state.asymptotes(chain.values, item, sign)
        lapsed = uniform(chain.streams) * (floor + span * above) < floor
        gibbs.count_lapses(cells, chain, item, sign, lapsed)
        size = positive_normal(where(lapsed, 0.0, mean), above, below, chain.streams)
        gibbs.keep_latent(chain, item, sign * size, where(lapsed, 0.0, abs(sign)))


class Goncalves(DissertationSampler):
    iterate = staticmethod(iterate)
