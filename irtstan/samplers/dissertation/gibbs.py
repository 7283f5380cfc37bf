"""The conjugate blocks. Given the latent normals X, theta and (a, b) are linear regressions."""

import math

from numpy.random import Generator

from irtstan.numerics.jit import inline, managed_step, step
from irtstan.numerics.lanes import WIDTH, Lanes, load, single, sqrt, store
from irtstan.numerics.streams import normal
from irtstan.numerics.truncated import capped_dirichlet, normal_above_zero
from irtstan.samplers.dissertation.state import Cells, ItemPriors, JointChain, add_to_item, cells_of

# An item's totals. The first five run over the cells that have an X.
WITH_X, THETAS, THETA_SQUARES, XS, X_THETAS, GUESSES, SLIPS = range(7)


@inline
def keep_latent(chain: JointChain, item: int, x: Lanes, present: Lanes) -> None:
    """Hand a cell's X to the next blocks. `present` is 1 where there is one, else 0."""
    store(chain.scratch, (item, 0, 0), x * present)
    store(chain.scratch, (item, 1, 0), present)


@inline
def count_lapses(cells: Cells, chain: JointChain, item: int, sign: Lanes, lapsed: Lanes) -> None:
    """Count answers that did not follow the ogive: right ones are guesses, wrong ones slips."""
    if cells.guessing:
        add_to_item(chain, item, GUESSES, single(lapsed & (sign > 0.0)))
    if cells.slipping:
        add_to_item(chain, item, SLIPS, single(lapsed & (sign < 0.0)))


@step
def draw_abilities(cells: Cells, chain: JointChain, tile: int) -> None:
    """Block 2 for a tile, and the tile's share of the sums for block 3."""
    precision, weighted = single(1.0), single(0.0)
    for cell in cells_of(cells, tile):
        item = cells.item[cell]
        a, b = chain.values[0, item], chain.values[1, item]
        x, present = load(chain.scratch, (item, 0, 0)), load(chain.scratch, (item, 1, 0))
        precision += present * (a * a)
        weighted += a * (x + present * b)  # sections 2.2 and 4.1 misprint this as X - b
    theta = (weighted + sqrt(precision) * normal(chain.streams)) / precision
    store(chain.theta, tile * WIDTH, theta)

    for cell in cells_of(cells, tile):
        item = cells.item[cell]
        x, present = load(chain.scratch, (item, 0, 0)), load(chain.scratch, (item, 1, 0))
        add_to_item(chain, item, WITH_X, present)
        add_to_item(chain, item, THETAS, present * theta)
        add_to_item(chain, item, THETA_SQUARES, present * (theta * theta))
        add_to_item(chain, item, XS, x)
        add_to_item(chain, item, X_THETAS, x * theta)


@managed_step
def draw_slopes_and_thresholds(chain: JointChain, priors: ItemPriors, rng: Generator) -> None:
    """Block 3: a from its truncated margin, then b given a."""
    for item, totals in enumerate(chain.totals):
        a_weight, b_weight = priors.a_sd[item] ** -2, priors.b_sd[item] ** -2
        aa, ab, bb = totals[THETA_SQUARES] + a_weight, -totals[THETAS], totals[WITH_X] + b_weight
        a_linear = totals[X_THETAS] + priors.a_mean[item] * a_weight
        b_linear = -totals[XS] + priors.b_mean[item] * b_weight
        margin = aa - ab * ab / bb
        a = normal_above_zero((a_linear - ab * b_linear / bb) / margin, 1 / math.sqrt(margin), rng)
        chain.values[0, item] = a
        chain.values[1, item] = (b_linear - ab * a + math.sqrt(bb) * rng.standard_normal()) / bb


@managed_step
def draw_asymptotes(cells: Cells, chain: JointChain, priors: ItemPriors, rng: Generator) -> None:
    """Block 4 when Z says guess, ogive or slip: a Beta, or with slipping a Dirichlet."""
    if not cells.guessing:
        return
    for item, totals in enumerate(chain.totals):
        on_ogive = cells.right[item] + cells.wrong[item] - totals[GUESSES] - totals[SLIPS]
        chain.values[2, item], chain.values[3, item] = capped_dirichlet(
            priors.guess_weight[item] + totals[GUESSES],
            priors.ogive_weight[item] + on_ogive,
            priors.slip_weight[item] + totals[SLIPS] if cells.slipping else 0.0,
            priors.max_guess[item],
            priors.max_slip[item],
            rng,
        )
