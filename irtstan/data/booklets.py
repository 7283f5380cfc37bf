"""Infer from the pattern of blanks which items each person was given.

A booklet design leaves the same items blank for many persons, and none of them answers even one of
those items. Skipped items are scattered.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from irtstan.arrays import Array
from irtstan.data.responses import MISSING, Responses, chunks
from irtstan.data.scoring_rules import Booklets

_MIN_EVIDENCE_PERSONS = 5  # fewer persons with the same blanks are no evidence of a design
_MAX_BOOKLETS = 200
_MAX_SKIPPED_PROPORTION = 1 / 3
_SAMPLED_CELLS = 10_000_000
_MAX_PAIRED_ITEMS = 2_000
_FALSE_EXCLUSION_RATE = 0.001
# A block of blanks looks planned if this proportion of the persons share it, and if they outnumber
# by this ratio those who answered one item of it.
_MIN_BLOCK_PROPORTION, _MIN_BLOCK_RATIO = 0.05, 5
# Fewer persons than this count also reach that ratio by chance, so they must be more of the class.
_SIGNIFICANT_COUNT, _CLASS_BLOCK_PROPORTION = 12, 0.15


class BookletDesign(NamedTuple):
    booklets: Array  # (booklets, items) of bool
    ambiguity: str | None  # why the blanks within the booklets may not all be skipped items

    @property
    def is_single_form(self) -> bool:
        return len(self.booklets) == 1 and self.ambiguity is None


class _Block(NamedTuple):
    items: Array
    person_count: int  # who left exactly these blank
    neighbour_count: int  # who answered one of them


def infer_design(responses: Responses) -> BookletDesign:
    """Return the booklets. If the blanks show none, one booklet holds every answered item."""
    item_count = len(responses.items)
    is_answered = responses.item_counts.sum(1) > 0
    if np.count_nonzero(responses.answered) < _MIN_EVIDENCE_PERSONS:
        return BookletDesign(np.ones((1, item_count), bool), None)
    if responses.answered[responses.answered > 0].min() == is_answered.sum():
        return BookletDesign(is_answered[None], None)
    sampled_answers = _SAMPLED_CELLS * len(responses.codes) // np.prod(responses.shape)
    sample = responses.take(responses.sample(int(sampled_answers)))
    answered = (sample.matrix() != MISSING)[sample.answered > 0]
    _, first_rows, counts = np.unique(
        np.packbits(answered, axis=1).view(f"V{-(-item_count // 8)}"),
        return_index=True,
        return_counts=True,
    )
    patterns, names = answered[first_rows], np.array(responses.items, object)
    booklets = _find_booklets(patterns, counts, is_answered)
    if booklets is not None:
        return BookletDesign(booklets, _find_planned_block(patterns, counts, booklets, names))
    ambiguity = (
        _find_exclusive_items(patterns, counts, names)
        or _find_planned_block(patterns, counts, is_answered[None], names)
        or _find_sparse_answers(patterns, counts, int(is_answered.sum()))
    )
    return BookletDesign(is_answered[None], ambiguity)


def match_booklets(answered: Array, booklets: Array) -> Array:
    """Return, as (persons, booklets), whether the booklet holds all that the person answered."""
    return answered.astype(np.float32) @ (~booklets).T.astype(np.float32) == 0


def restrict_booklets(booklets: Booklets, items: Sequence[str]) -> Array:
    """Return stored `booklets` over these `items`, without mere parts of another one."""
    masks = np.array([np.isin(items, booklet) for booklet in booklets])
    is_whole = masks.sum(1) == list(map(len, booklets))
    is_subset = match_booklets(masks, masks)
    is_part = (is_subset & ~is_subset.T).any(1) & ~is_whole
    masks = masks[~is_part]
    return masks[np.sort(np.unique(masks, axis=0, return_index=True)[1])]


def _find_booklets(patterns: Array, counts: Array, is_answered: Array) -> Array | None:
    """The maximal patterns, if each is repeated and lacks at least two items."""
    remaining = np.argsort(-patterns.sum(1), kind="stable")
    booklets: list[Array] = []
    while len(remaining):
        largest = patterns[remaining[0]]
        is_repeated, lacking_count = counts[remaining[0]] > 1, (is_answered & ~largest).sum()
        if not is_repeated or lacking_count < 2 or len(booklets) == _MAX_BOOKLETS:
            return None
        booklets.append(largest)
        remaining = remaining[patterns[remaining][:, ~largest].any(1)]
    return np.unique(booklets, axis=0)[::-1]  # by first item


def _find_exclusive_items(patterns: Array, counts: Array, names: Array) -> str | None:
    """Describe two items that nobody answered together, if chance cannot explain that."""
    answered = patterns[:, :_MAX_PAIRED_ITEMS].astype(np.float32)
    totals, person_count = counts @ answered, counts.sum()
    first, second = np.nonzero(np.triu(answered.T @ answered == 0, 1))
    # The hypergeometric probability that two sets of these sizes are disjoint.
    others = person_count - totals
    log_probability = (
        special.gammaln(others[first] + 1)
        + special.gammaln(others[second] + 1)
        - special.gammaln(others[first] - totals[second] + 1)
        - special.gammaln(person_count + 1)
    )
    if not len(first) or log_probability.min() > np.log(_FALSE_EXCLUSION_RATE / len(totals) ** 2):
        return None
    pair = log_probability.argmin()
    return f"nobody answered both {names[first[pair]]} and {names[second[pair]]}"


def _find_planned_block(
    patterns: Array, counts: Array, booklets: Array, names: Array
) -> str | None:
    """Describe a block of blanks that many persons share, as on a shorter form."""
    blanks = booklets[match_booklets(patterns, booklets).argmax(1)] & ~patterns
    min_count = max(
        np.clip(_CLASS_BLOCK_PROPORTION * counts.sum(), _MIN_EVIDENCE_PERSONS, _SIGNIFICANT_COUNT),
        _MIN_BLOCK_PROPORTION * counts.sum(),
    )
    candidates = chain(
        _count_blank_patterns(blanks, counts, min_count),
        _count_blank_runs(blanks, counts, min_count),
    )
    for items, count, neighbour_count in candidates:
        if len(items) > 1 and count >= _MIN_BLOCK_RATIO * neighbour_count:
            return (
                f"{count / counts.sum():.0%} of the persons left exactly the same {len(items):,} "
                f"items blank, from {names[items[0]]} to {names[items[-1]]}"
            )
    return None


def _count_blank_patterns(blanks: Array, counts: Array, min_count: float) -> Iterator[_Block]:
    sizes = blanks.sum(1)
    for index in np.flatnonzero(counts >= min_count):
        is_neighbour = (sizes == sizes[index] - 1) & ~blanks[:, ~blanks[index]].any(1)
        yield _Block(np.flatnonzero(blanks[index]), counts[index], counts[is_neighbour].sum())


def _count_blank_runs(blanks: Array, counts: Array, min_count: float) -> Iterator[_Block]:
    """Runs of adjacent blanks, which show even where skips make every whole pattern rare."""
    rows, edges = np.nonzero(np.diff(blanks, axis=1, prepend=False, append=False))
    run_counts = pd.Series(counts[rows[::2]]).groupby([edges[::2], edges[1::2]]).sum()
    for (start, stop), count in run_counts[run_counts >= min_count].to_dict().items():
        shorter_runs = (start + 1, stop), (start, stop - 1)
        yield _Block(np.arange(start, stop), count, sum(run_counts.get(x, 0) for x in shorter_runs))


def _find_sparse_answers(patterns: Array, counts: Array, item_count: int) -> str | None:
    """Describe persons who each seem to have been given part of an item bank."""
    sizes = patterns.sum(1)
    mean_size = np.average(sizes, weights=counts)
    is_fixed_length = sizes.max() < item_count - 1 and (
        counts[sizes == sizes.max()].sum() > counts.sum() / 2
    )
    if is_fixed_length or mean_size < (1 - _MAX_SKIPPED_PROPORTION) * item_count:
        return f"the average person answered {mean_size:,.0f} of the {item_count:,} items"
    return None


def assign_booklets(responses: Responses, booklets: Array) -> tuple[Array, Array]:
    """Return each person's booklet index, and whether their answers determine it.

    Where one booklet contains another, as a linked fit's may, the first that fits is taken.
    """
    is_subset = match_booklets(booklets, booklets)
    is_rival = ~(is_subset | is_subset.T)
    indexes = np.zeros(len(responses.persons), np.intp)
    is_unique = np.ones(len(indexes), bool)
    if len(booklets) > 1:
        for rows in chunks(*responses.shape):
            matches = match_booklets(responses.matrix(rows) != MISSING, booklets)
            indexes[rows] = matches.argmax(1)
            is_unique[rows] = matches.any(1) & ~(matches & is_rival[indexes[rows]]).any(1)
    return indexes, is_unique
