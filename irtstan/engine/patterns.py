"""Responses recoded so that a person's log likelihood is the sum of a few table rows.

Row `code` of a table holds an answer's log probability at each grid node, and the weight row, next,
the nodes' log weights. Each later row is an earlier one plus one more answer: a tree of the partial
patterns that actually occur in each group of neighbouring items. Gaps cost nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from irtstan.arrays import Array, aligned_zeros
from irtstan.data.design import Design
from irtstan.data.responses import Responses
from irtstan.numerics.jit import kernel, managed_kernel
from irtstan.numerics.lanes import WIDTH, padded

# Building a row and folding its counts back costs about this many look-ups of it. Past 60 items it
# costs more, since a row spans the whole grid and a look-up only one person's window.
_ROW_COST = 6
_MANY = 50_000


class Patterns(NamedTuple):
    """The distinct response patterns. Pattern p sums rows[offsets[p]:offsets[p + 1]]."""

    weight_row: int  # also the number of codes
    copies: Array  # persons with each pattern
    offsets: Array
    rows: Array
    parent: Array  # for each table row, the earlier row that it extends
    answer: Array  # and the code that it adds
    example: Array  # a person with each pattern
    of_person: Array
    # With a design, a pattern's persons share a group and covariates too. Else these are empty.
    group: Array  # by pattern, in order
    group_starts: Array  # each group's first pattern, and the end
    group_sizes: Array  # in persons
    covariates: Array  # (terms, patterns), with spare lanes

    @property
    def pin_items_down(self) -> bool:
        """So many persons make the draws of the items alike, and a pass over them dear."""
        return min(len(self.copies), self.scale_persons) > _MANY

    @property
    def scale_persons(self) -> int:
        """Those in the reference group. Everyone's place on the scale is only as sure as theirs."""
        return max(int(self.group_sizes[0]), 1) if len(self.group_sizes) else len(self.of_person)


def find_patterns(responses: Responses) -> Patterns:
    offsets, codes, items = responses.offsets, responses.codes, len(responses.items)
    coding, keys = responses.coding, np.empty(len(responses.persons), np.uint64)
    categories = int(coding.categories.max())
    _sort_keys(offsets, codes, coding.item_of, coding.category_of, categories - 1, keys)
    of_person, example = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    order, described = _sorted(keys, responses.design)
    distinct = _merge_equal(offsets, codes, described, order, of_person, example)
    example = example[:distinct]

    # Bigger groups mean fewer look-ups but more rows. Gaps shift the balance, so try a few.
    complete = len(codes) == len(keys) * items
    row_cost = _ROW_COST * max(len(codes) / (60 * len(keys)), 1) ** 0.5
    # A group of k items has about 2^k rows; start where they cost a fraction of the look-ups.
    largest = np.clip(np.log2(1 + 6 * distinct / row_cost) - 5, 3, 9 if complete else 7)
    best_cost, best = np.inf, ()
    for size in range(max(int(largest / np.log2(categories)), 1), 0, -1):
        most_rows = 2 * (categories if complete else categories + 1) ** size
        groups = -(-items // size)
        group_of = coding.item_of.astype(np.int64) * groups // items
        room = min(len(codes), groups * most_rows)
        tree = _grow_tree(
            offsets, codes, example, group_of, coding.category_of, size * categories, room
        )
        cost = len(tree[1]) + row_cost * len(tree[2])
        if cost >= best_cost:
            break
        best_cost, best = cost, tree
        if row_cost * len(tree[2]) < 0.15 * cost:
            break
    copies, by_pattern = np.bincount(of_person), _by_pattern(responses.design, example)
    return Patterns._make([coding.size, copies, *best, example, of_person, *by_pattern])


def _sorted(keys: Array, design: Design | None) -> tuple[Array, Array]:
    """An order that puts equal persons together, and the bits of each one's row of the design."""
    if design is None:
        return np.argsort(keys), np.empty((len(keys), 0), np.uint32)
    bits = np.column_stack([design.group.astype(np.uint32), design.covariates.view(np.uint32)])
    mixed = bits @ np.random.default_rng(0).integers(2**32, size=bits.shape[1], dtype=np.uint32)
    return np.lexsort([keys ^ mixed, design.group]), np.ascontiguousarray(bits)


def _by_pattern(design: Design | None, example: Array) -> tuple[Array, Array, Array, Array]:
    if design is None:
        none = np.empty(0, np.int64)
        return none.astype(np.uint32), none, none, np.empty((0, 0), np.float32)
    group = design.group[example].astype(np.uint32)
    covariates = aligned_zeros((design.covariates.shape[1], padded(len(example)) + WIDTH))
    covariates[:, : len(example)] = design.covariates[example].T
    starts = np.searchsorted(group, np.arange(design.groups + 1))
    return group, starts, np.bincount(design.group, minlength=design.groups), covariates


@kernel
def _sort_keys(
    offsets: Array, codes: Array, item_of: Array, category_of: Array, highest: int, keys: Array
) -> None:
    """Order by first item and by score, so that neighbours read the same cache lines."""
    for person in range(len(keys)):
        start, stop = offsets[person], offsets[person + 1]
        score, digest = 0, np.uint64(0)
        for at in range(start, stop):
            score += int(np.int64(category_of[codes[at]]))
            digest = (digest + np.uint64(codes[at] + 1)) * np.uint64(0x9E3779B97F4A7C15)
        first = np.int64(item_of[codes[start]]) if stop > start else 0
        rank = first << 8 | 255 * score // max((stop - start) * highest, 1)
        keys[person] = np.uint64(rank) << np.uint64(40) | digest >> np.uint64(24)


@kernel
def _merge_equal(
    offsets: Array, codes: Array, described: Array, order: Array, of_person: Array, example: Array
) -> int:
    distinct, previous_start, previous_length = 0, 0, -1
    for person in order:
        start, length = offsets[person], offsets[person + 1] - offsets[person]
        same, at = length == previous_length, 0
        while same and at < length:
            same = codes[start + at] == codes[previous_start + at]
            at += 1
        for column in range(described.shape[1] * same):
            same &= described[person, column] == described[example[distinct - 1], column]
        if not same:
            example[distinct] = person
            distinct += 1
        of_person[person] = distinct - 1
        previous_start, previous_length = start, length
    return distinct


@managed_kernel
def _grow_tree(
    offsets: Array,
    codes: Array,
    persons: Array,
    group_of: Array,
    category_of: Array,
    group_codes: int,
    most_new_rows: int,
) -> tuple[Array, Array, Array, Array]:
    """Each pattern's offsets and rows, and each row's parent and answer."""
    groups, room = group_of[-1] + 1, len(group_of) + 1 + most_new_rows
    child = np.zeros((room, group_codes), np.uint32)
    parent, answer = np.zeros(room, np.uint32), np.zeros(room, np.uint32)
    starts = np.zeros(len(persons) + 1, np.int64)
    rows = np.empty(min(len(codes), len(persons) * groups), np.uint32)

    made, used = len(group_of) + 1, 0
    for pattern, person in enumerate(persons):
        group, row, first_code = -1, 0, 0
        for at in range(offsets[person], offsets[person + 1]):
            code: Any = np.int64(codes[at])
            if group_of[code] != group:
                group, row, first_code = group_of[code], code, code - np.int64(category_of[code])
                used += 1
            else:
                if not child[row, code - first_code]:
                    child[row, code - first_code] = made
                    parent[made], answer[made] = row, code
                    made += 1
                row = child[row, code - first_code]
            rows[used - 1] = row
        starts[pattern + 1] = used
    return starts, rows[:used].copy(), parent[:made].copy(), answer[:made].copy()
