"""Classical statistics, which need no model: item-rest correlations and Cronbach's alpha.

Each answer is taken net of its item's mean, so that persons with different booklets can be pooled.
With no gaps that changes nothing, and the figures are the textbook's.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.data.responses import Responses, chunks

OMITTED = "(omitted)"


class RestTally(NamedTuple):
    """Sums of 1, the rest score and its square, each (items, an item's categories or options)."""

    counts: Array
    sums: Array
    squares: Array

    def correlations(self, values: Array) -> Array:
        """By item, of the rest score with the `values` of its columns. NaN if one is constant."""
        with np.errstate(invalid="ignore", divide="ignore"):
            size, total = self.counts.sum(1), self.sums.sum(1)
            centred = values - ((values * self.counts).sum(-1) / size)[..., None]
            own, rest = (centred**2 * self.counts).sum(-1), self.squares.sum(1) - total**2 / size
            spread = np.sqrt(np.where((own > 1e-9) & (rest > 1e-12), own * rest, np.nan))
            return (centred * self.sums).sum(-1) / spread


def minority(responses: Responses) -> Array:
    """For each item, the answers outside its commonest category."""
    return responses.item_counts.sum(1) - responses.item_counts.max(1)


def item_rest(responses: Responses) -> Array:
    """Each item's correlation with the rest of the score."""
    coding, shape = responses.coding, responses.item_counts.shape
    sums = np.zeros((3, *shape))
    sums[:, coding.item_of, coding.category_of] = _sum_rest(responses, responses.codes, coding.size)
    return RestTally(*sums).correlations(np.arange(shape[1]))


def _sum_rest(responses: Responses, cells: Array, size: int) -> Array:
    """(3, size): a `RestTally`'s sums, with each answer in one of `size` cells."""
    sums = np.zeros((3, size))
    for part, rest in rest_scores(responses):
        cell = cells[part].astype(np.intp)
        sums += [np.bincount(cell, x, size) for x in (None, rest, rest * rest)]
    return sums


def rest_scores(responses: Responses) -> Iterator[tuple[slice, Array]]:
    """Runs of answers, each with the person's mean on their other items."""
    for part, answered, surprises, totals in _surprises(responses):
        others = np.repeat(np.maximum(answered - 1, 1), answered)
        yield part, (np.repeat(totals, answered) - surprises) / others


def cronbach_alpha(responses: Responses) -> float:
    """With gaps, from the mean covariance of the pairs answered, for a test of the mean length."""
    squares = products = pairs = 0.0
    for _, answered, surprises, totals in _surprises(responses):
        own = float(surprises @ surprises)
        squares, products = squares + own, products + float(totals @ totals) - own
        pairs += float(answered @ (answered - 1.0))
    if not pairs:
        return np.nan
    length = len(responses.codes) / np.count_nonzero(responses.answered)
    variance, covariance = squares / len(responses.codes), products / pairs
    of_total = variance + (length - 1) * covariance
    return float(length * covariance / of_total) if of_total > 1e-12 else np.nan


def _surprises(responses: Responses) -> Iterator[tuple[slice, Array, Array, Array]]:
    """For runs of persons: their answers' place, number, departures from the mean, and sums."""
    coding = responses.coding
    by_code = coding.category_of - (responses.proportion_correct * coding.points)[coding.item_of]
    for _, part, answered in runs(responses):
        surprises = by_code.take(responses.codes[part])
        running = np.concatenate([[0], surprises.cumsum()])
        yield part, answered, surprises, np.diff(running[answered.cumsum()], prepend=0)


def runs(responses: Responses) -> Iterator[tuple[slice, slice, Array]]:
    """Persons, their answers and how many each gave, in runs that fit the processor's cache."""
    answered = responses.answered
    for rows in chunks(len(answered), 32 * int(answered.max(initial=1))):
        yield rows, slice(*responses.offsets[[rows.start, rows.stop]]), answered[rows]


class OptionTally(NamedTuple):
    """The options that each item has: those that somebody chose on it, and its key."""

    names: Array  # (items, columns); None past an item's last
    is_key: Array
    cells: Array  # for each answer, its option's place in the flattened `names`
    rest: RestTally

    @property
    def shares(self) -> Array:
        return self.rest.counts / np.maximum(self.rest.counts.sum(1, keepdims=True), 1)

    @property
    def point_biserials(self) -> Array:
        """(items, columns): the correlation of choosing the option with the rest of the score."""
        return self.rest.correlations(np.eye(self.names.shape[1])[:, None]).T


def tally_options(responses: Responses) -> OptionTally:
    choices, coding, count = responses.choices, responses.coding, len(responses.items)
    assert choices is not None
    names = np.array([*choices.options, OMITTED], object)  # an omitted answer is at -1
    seen = np.zeros((coding.size, len(names)), bool)
    for part in chunks(len(responses.codes)):
        seen[responses.codes[part], choices.chosen[part]] = True
    is_key = seen[coding.first_codes + 1] | (np.array(choices.key, object)[:, None] == names)
    has = is_key | seen[coding.first_codes]
    # Items may have different options, so each one's are packed to the left.
    width = max(int(has.sum(1).max()), 1)
    places = (has.cumsum(1) - 1 + width * np.arange(count)[:, None]).astype(np.int32)
    packed_names, packed_keys = np.full((count, width), None), np.zeros((count, width), bool)
    packed_names.flat[places[has]] = names[np.nonzero(has)[1]]
    packed_keys.flat[places[has]] = is_key[has]
    cells = places[responses.answer_items, choices.chosen]
    sums = _sum_rest(responses, cells, count * width).reshape(3, count, width)
    return OptionTally(packed_names, packed_keys, cells, RestTally(*sums))
