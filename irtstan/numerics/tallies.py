"""Loops over every answer, for posterior predictive checks."""

from typing import Any

import numpy as np

from irtstan.arrays import Array
from irtstan.numerics.jit import inline, kernel

LEVELS = 64  # shares of the points are rounded to this many steps before grouping


@kernel
def simulate_answers(
    offsets: Array, items: Array, at_least: Array, nodes: Array, uniforms: Array, scores: Array
) -> None:
    """New answers in the same cells. at_least[k, node, item] is the chance of over k points."""
    for person in range(len(nodes)):
        start, stop, row = offsets[person], offsets[person + 1], at_least[0, nodes[person]]
        for at in range(start, stop):
            scores[np.uint64(at)] = uniforms[np.uint64(at)] < row[items[np.uint64(at)]]
        for point in range(1, len(at_least)):
            row = at_least[point, nodes[person]]
            for at in range(start, stop):
                scores[np.uint64(at)] += uniforms[np.uint64(at)] < row[items[np.uint64(at)]]


@kernel
def tally_answers(
    offsets: Array,
    items: Array,
    marks: Array,
    points: Array,
    group_of_level: Array,
    scores: Array,
    answers: Array,
) -> None:
    """Count persons by score, and answers by item, by category, and by group of the rest score."""
    for person in range(len(offsets) - 1):
        start, stop, score, highest = offsets[person], offsets[person + 1], 0, 0
        for at in range(start, stop):
            score += int(np.int64(marks[np.uint64(at)]))
            highest += points[items[np.uint64(at)]]
        scores[score] += 1
        # Right-or-wrong items share these two, which saves a division for each answer.
        if_wrong = group_of_level[_level(score, highest - 1)]
        change_if_right = group_of_level[_level(score - 1, highest - 1)] - if_wrong
        for at in range(start, stop):
            item, mark = items[np.uint64(at)], np.int64(marks[np.uint64(at)])
            group = if_wrong + mark * change_if_right
            if points[item] > 1:
                group = group_of_level[_level(score - mark, highest - points[item])]
            answers[item, np.uint64(mark), np.uint64(group)] += 1


@inline
def _level(score: int, highest: int) -> Any:
    return np.uint64(min(LEVELS * max(score, 0) // max(highest, 1), LEVELS))
