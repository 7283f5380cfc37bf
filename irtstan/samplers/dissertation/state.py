"""The layout and the state that the four samplers share.

Persons stand in lanes, sixteen to a tile, and a cell is one item in one tile. Given the items,
persons are independent. So a sampler runs its person blocks tile by tile while the numbers are in
cache, and adds up what the item blocks need. The draws are those of running each block in full.
"""

from typing import NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.data.responses import MISSING, Responses, chunks
from irtstan.numerics.jit import inline, kernel, step
from irtstan.numerics.lanes import WIDTH, Lanes, double, load, padded, single, store, total, where
from irtstan.numerics.vector_maths import chance, log

SUMS = 7  # the most totals that a sampler keeps for an item
_TILES_PER_FLUSH = 256  # single-precision sums stay accurate over this many tiles

# Entries of `accepted`.
THETA, SLOPE_THRESHOLD, ASYMPTOTES = range(3)


class ItemPriors(NamedTuple):
    """A `FixedPrior`'s settings, and the caps. Each has an entry an item."""

    a_mean: Array
    a_sd: Array
    b_mean: Array
    b_sd: Array
    guess_weight: Array
    ogive_weight: Array
    slip_weight: Array
    max_guess: Array
    max_slip: Array


class Cells(NamedTuple):
    """Tile t has cells offsets[t]:offsets[t + 1]; a cell nobody answered is left out."""

    offsets: Array
    item: Array
    sign: Array  # (cells, WIDTH): 1 right, -1 wrong, 0 missing
    wrong: Array  # answers to each item
    right: Array
    persons: int
    guessing: bool
    slipping: bool


class JointChain(NamedTuple):
    values: Array  # (4, items)
    theta: Array
    streams: Array
    scratch: Array  # (items, 5, WIDTH): for the cells of the current tile
    sums: Array  # (items, SUMS, WIDTH)
    totals: Array  # (items, SUMS): the sums over all persons
    # Only the Metropolis samplers use the rest.
    proposal: Array  # (4, items)
    theta_scale: Array
    item_scale: Array  # (3, items): of b, of the asymptotes' window, and of a relative to b
    accepted: Array
    adapted: Array  # how many iterations have tuned the scales


class Kept(NamedTuple):
    """Room for the last of every `thin` iterations."""

    values: Array
    theta: Array
    thin: int
    adapt: bool


def booklet_order(responses: Responses) -> Array:
    """Persons who saw the same items go side by side, which leaves whole cells empty."""
    items = np.append(responses.answer_items, 0)
    return np.lexsort([items[responses.offsets[1:] - 1], items[responses.offsets[:-1]]])


def lay_out(responses: Responses, order: Array, guessing: bool, slipping: bool) -> Cells:
    persons, items = responses.shape
    sizes, item, sign = [np.zeros(1, np.int64)], [], []
    for tiles in chunks(padded(persons) // WIDTH, WIDTH * items):
        matrix = responses.take(order[tiles.start * WIDTH : tiles.stop * WIDTH]).matrix()
        signs = np.zeros((padded(len(matrix)), items), np.int8)
        signs[: len(matrix)] = np.where(matrix == MISSING, 0, 2 * matrix - 1)
        tiled = signs.reshape(-1, WIDTH, items).transpose(0, 2, 1)
        present = tiled.any(2)
        sizes.append(present.sum(1))
        item.append(present.nonzero()[1].astype(np.uint32))
        sign.append(tiled[present])
    wrong, right = responses.item_counts.T.copy()
    layout = np.concatenate(sizes).cumsum(), np.concatenate(item), np.concatenate(sign)
    return Cells(*layout, wrong, right, persons, guessing, slipping)


@inline
def tile_count(cells: Cells) -> int:
    return len(cells.offsets) - 1


@inline
def cells_of(cells: Cells, tile: int) -> range:
    return range(cells.offsets[tile], cells.offsets[tile + 1])


@inline
def read_cell(cells: Cells, cell: int) -> tuple[int, Lanes]:
    return cells.item[np.uint64(cell)], single(load(cells.sign, (cell, 0)))


@inline
def linear_predictor(values: Array, item: int, theta: Lanes) -> Lanes:
    return single(values[0, item]) * theta - values[1, item]


@inline
def asymptotes(values: Array, item: int, sign: Lanes) -> tuple[Lanes, float]:
    """An answer's probability is floor + span * Phi(sign * eta). Returns the floor and span."""
    c, d = values[2, item], values[3, item]
    return where(sign > 0.0, c, d), np.float32(1) - c - d


@inline
def add_to_item(chain: JointChain, item: int, which: int, amount: Lanes) -> None:
    store(chain.sums, (item, which, 0), load(chain.sums, (item, which, 0)) + amount)


@step
def close_tile(cells: Cells, chain: JointChain, tile: int) -> None:
    """After the last tile, `totals` holds this pass's sums over all persons."""
    if (tile + 1) % _TILES_PER_FLUSH and tile + 1 < tile_count(cells):
        return
    for item in range(len(chain.sums)):
        for which in range(SUMS):
            earlier = chain.totals[item, which] if tile >= _TILES_PER_FLUSH else 0.0
            chain.totals[item, which] = earlier + total(double(load(chain.sums, (item, which, 0))))
            store(chain.sums, (item, which, 0), 0.0)


@step
def record(chain: JointChain, kept: Kept, iteration: int) -> None:
    chain.adapted[0] += kept.adapt
    if (iteration + 1) % kept.thin == 0:
        row = iteration // kept.thin
        for parameter in range(4):
            for item in range(chain.values.shape[1]):
                kept.values[row, parameter, item] = chain.values[parameter, item]
        for at in range(0, len(chain.theta), WIDTH):
            store(kept.theta, (row, at), load(chain.theta, at))


@kernel
def log_likelihoods(cells: Cells, kept: Kept, result: Array) -> None:
    """The first sum of equation 6, for each kept draw."""
    for row in range(len(result)):
        values, sums = kept.values[row], double(0.0)
        for tile in range(tile_count(cells)):
            theta, tile_sums = load(kept.theta, (row, tile * WIDTH)), single(0.0)
            for cell in cells_of(cells, tile):
                item, sign = read_cell(cells, cell)
                floor, span = asymptotes(values, item, sign)
                p, underflow = chance(
                    sign * linear_predictor(values, item, theta), floor, span, False
                )
                tile_sums += abs(sign) * (log(p) + underflow)
            sums += double(tile_sums)
        result[row] = total(sums)
