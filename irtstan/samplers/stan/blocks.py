"""Cut the persons into blocks that each need few items and few nodes, for `marginal.stan`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.data.limits import check_memory
from irtstan.data.recipe import Recipe
from irtstan.data.responses import Responses
from irtstan.engine.grid import Windows
from irtstan.engine.patterns import Patterns
from irtstan.engine.quadrature import Quadrature

# A gradient's cost, in units of one cell of X at one node.
_BLOCK_COST, _ROW_COST, _FEATURE_COST = 15_000, 30, 25
_MOST_ROWS = 512  # a bigger block falls out of cache
_BASE = 4
NO_BLOCKS: dict[str, Any] = dict.fromkeys("BNF", 0) | dict.fromkeys(
    [
        "X",
        "last_row",
        "width",
        "block_group",
        "feature",
        "answered_by_all",
        "first_node",
        "last_node",
        "copies",
    ],
    (),
)


class Block(NamedTuple):
    patterns: Array
    copies: int


class BlockedLikelihood:
    """Blocks for the current grid, whose windows then become the blocks' own."""

    def __init__(self, responses: Responses, quadrature: Quadrature) -> None:
        self.responses, self.patterns = responses, quadrature.patterns
        windows = quadrature.grid.windows_for(len(self.patterns.copies))
        self.blocks = make_blocks(responses, self.patterns, windows)
        self.spans, kept = block_windows(self.blocks, windows)
        self.grid = quadrature.grid = replace(quadrature.grid, windows=kept)

    def stan_data(self) -> dict[str, Any]:
        used = slice(self.spans.min(), self.spans.max())
        return block_data(self.responses, self.patterns, self.blocks) | {
            "Q": used.stop - used.start,
            "nodes": self.grid.nodes[used],
            "log_weight": self.grid.log_weights[used],
            "first_node": self.spans[:, 0] - used.start + 1,
            "last_node": self.spans[:, 1] - used.start,
        }


def make_blocks(responses: Responses, patterns: Patterns, windows: Windows) -> list[Block]:
    """No block holds two groups."""
    distinct = responses.take(patterns.example)
    starts = patterns.group_starts if responses.design else [0, len(patterns.copies)]
    return [
        Block(members, copies)
        for start, stop in pairwise(starts)
        for rows, copies in _weighted_rows(patterns.copies[start:stop])
        if len(rows)
        for members in _partition(distinct, windows, start + rows)[1]
    ]


def _weighted_rows(copies: Array) -> Iterator[tuple[Array, int]]:
    """Stan's GLM takes no weights, but a block can: write each count in base 4.

    A pattern with 9 copies is then one row at weight 1, and two at weight 4.
    """
    weight, numbers = 1, np.arange(len(copies))
    while (copies // _BASE).sum() * (_BASE - 1) > 64:
        yield np.repeat(numbers, copies % _BASE), weight
        copies, weight = copies // _BASE, weight * _BASE
    yield np.repeat(numbers, copies), weight


def _partition(distinct: Responses, windows: Windows, rows: Array) -> tuple[float, list[Array]]:
    """The cheaper of splitting these rows by ability, or first by the items they answered.

    Returns its cost and the blocks. A block needs a column for each answer above the lowest that
    someone in it gave, and another for each item that only some answered. So it pays to keep
    booklets apart.
    """
    part = distinct.take(rows)
    answers = part.item_counts.sum(1)
    partly = (answers > 0) & (answers < len(rows))
    width = int(np.count_nonzero(part.item_counts[:, 1:]) + partly.sum())
    width += part.design.covariates.shape[1] if part.design else 0
    by_ability = _split_by_ability(windows, rows, width)
    if not partly.any() or by_ability[0] < 4 * _BLOCK_COST:
        return by_ability

    # Find two sides that are both large: those who answered everything and the rest; or those
    # with and without the item that splits them most evenly; or, if gaps are scattered, any halves.
    share = answers / len(rows)
    pivot = np.abs(share - 0.5).argmin()
    complete = part.answered == np.count_nonzero(answers)
    if 0.2 < complete.mean() < 1:
        side = complete
    elif 0.1 < share[pivot] < 0.9:
        side = np.zeros(len(rows), bool)
        side[part.answer_persons[part.answer_items == pivot]] = True
    elif share[pivot] < 0.5:
        side = np.arange(len(rows)) < len(rows) // 2
    else:
        return by_ability
    if len(part.codes) > 0.5 * len(rows) * np.count_nonzero(answers) and len(rows) < 100:
        # Few rows that are mostly answered have little to gain.
        return by_ability
    halves = [_partition(distinct, windows, rows[chosen]) for chosen in (side, ~side)]
    by_items = halves[0][0] + halves[1][0], halves[0][1] + halves[1][1]
    return min(by_ability, by_items, key=lambda option: option[0])


def _split_by_ability(windows: Windows, rows: Array, width: int) -> tuple[float, list[Array]]:
    """Sort by ability, and try several numbers of equal blocks. Narrower ones need fewer nodes."""
    rows = rows[np.argsort(windows.first[rows] + windows.stop[rows], kind="stable")]
    first, stop = windows.first[rows], windows.stop[rows]
    best, fewest = (np.inf, np.zeros(1, int)), -(-len(rows) // _MOST_ROWS)
    for count in range(
        fewest, max(min(4 * fewest + 8, len(rows) // 8), fewest) + 1, -(-fewest // 2)
    ):
        starts = np.arange(count) * len(rows) // count
        nodes = np.maximum.reduceat(stop, starts) - np.minimum.reduceat(first, starts)
        per_node = len(rows) / count * (width + _ROW_COST) + _FEATURE_COST * width
        best = min(best, (count * _BLOCK_COST + nodes.sum() * per_node, starts), key=lambda b: b[0])
    return best[0], np.split(rows, best[1][1:])


def block_windows(blocks: list[Block], windows: Windows) -> tuple[Array, Windows]:
    """Each block's first and stop node, and the nodes that each pattern keeps in all its blocks."""
    spans = np.array([[windows.first[rows].min(), windows.stop[rows].max()] for rows, _ in blocks])
    kept = Windows(np.zeros_like(windows.first), np.full_like(windows.stop, spans.max()))
    for (rows, _), (first, stop) in zip(blocks, spans, strict=True):
        kept.first[rows] = np.maximum(kept.first[rows], first)
        kept.stop[rows] = np.minimum(kept.stop[rows], stop)
    return spans, kept


def block_data(responses: Responses, patterns: Patterns, blocks: list[Block]) -> dict[str, Any]:
    features, tables, answered_by_all = [], [], []
    design = responses.design or Recipe().design(responses.background, len(responses.persons))
    groups = design.group[[patterns.example[rows[0]] for rows, _ in blocks]]
    terms, categories = design.covariates.shape[1], range(1, responses.coding.categories.max())
    for (rows, _), group in zip(blocks, groups, strict=True):
        matrix = responses.take(patterns.example[rows]).matrix()
        answered = matrix >= 0
        answered_by_all.append(answered.all(0))
        table = np.hstack([answered & ~answered_by_all[-1], *(matrix == k for k in categories)])
        # Stan needs at least one column, even for persons who got nothing right.
        features.append(np.flatnonzero(table.any(0)) if table.any() else np.zeros(1, int))
        tables.append(table[:, features[-1]])
        if terms:
            features[-1] = np.append(
                features[-1], table.shape[1] + group * terms + np.arange(terms)
            )
            tables[-1] = np.hstack([tables[-1], design.covariates[patterns.example[rows]]])
    width, last_rows = max(map(len, features)), np.cumsum([len(table) for table in tables])
    check_memory(60.0 * last_rows[-1] * width, "nuts", "Use the grid sampler.")

    def widen(table: Array) -> Array:
        return np.pad(table, ((0, 0), (0, width - table.shape[1])))

    return {
        "B": len(blocks),
        "N": last_rows[-1],
        "F": width,
        "X": np.vstack([widen(table) for table in tables]).astype(np.float32 if terms else np.int8),
        "last_row": last_rows,
        "width": [len(columns) for columns in features],
        "feature": np.vstack([widen(columns[None]) for columns in features]) + 1,
        "answered_by_all": np.array(answered_by_all, np.int8),
        "copies": [block.copies for block in blocks],
        "block_group": groups + 1,
    }
