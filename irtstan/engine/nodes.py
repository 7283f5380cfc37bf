"""Count the answers given at each node: by drawing each person's node, or in expectation."""

from typing import Any, NamedTuple

import numpy as np

from irtstan.arrays import Array, aligned_zeros
from irtstan.engine.grid import Grid, Windows
from irtstan.engine.likelihood import BATCH, lane_span, new_weights, weigh_batch
from irtstan.engine.normals import add_residual, new_normals, sum_by_group
from irtstan.engine.patterns import Patterns
from irtstan.numerics.jit import inline, kernel
from irtstan.numerics.lanes import (
    WIDTH,
    count,
    double,
    last,
    load,
    padded,
    running_total,
    store,
    total,
)
from irtstan.numerics.streams import uniform


class Persons(NamedTuple):
    """The data on a grid, with one chain's room to work on it."""

    patterns: Patterns
    windows: Windows
    first_person: Array  # for each pattern, where its persons' uniforms start
    nodes: Array
    log_weights: Array  # of the standard normal
    table: Array
    uniforms: Array
    counts: Array  # (threads, table rows, nodes)
    weights: Array  # (threads, batch, nodes + WIDTH)
    row_marks: Array  # a byte for each row of the table
    normals: Any  # `Normals`, or None
    residuals: Array  # (2, patterns): with a design, the sums of node less mean, and of its square
    group_sums: Array  # see `sum_by_group`


def new_persons(patterns: Patterns, grid: Grid, threads: int) -> Persons:
    table = aligned_zeros((len(patterns.parent), len(grid.nodes)))
    return Persons(
        patterns,
        grid.windows_for(len(patterns.copies)),
        patterns.copies.cumsum() - patterns.copies,
        grid.nodes.astype(np.float32),
        grid.log_weights.astype(np.float32),
        table,
        np.zeros(padded(len(patterns.of_person)), np.float32),
        aligned_zeros((threads, *table.shape)),
        aligned_zeros((threads, *new_weights(table).shape)),
        np.zeros(len(table), np.int8),
        new_normals(patterns, grid.nodes.astype(np.float32)),
        aligned_zeros((2, patterns.covariates.shape[1])),
        np.zeros((len(patterns.group_sizes), 2 + len(patterns.covariates))),
    )


@kernel
def draw_uniforms(persons: Persons, streams: Array) -> None:
    """One a person, drawn up front so that the split across threads changes nothing."""
    for at in range(0, len(persons.uniforms), WIDTH):
        store(persons.uniforms, at, uniform(streams))


@kernel
def draw_nodes(persons: Persons, thread: int) -> None:
    """Draw this thread's share of the persons, given the table, into its own counts."""
    patterns, windows, table = persons.patterns, persons.windows, persons.table
    counts, weights, nodes = persons.counts[thread], persons.weights[thread], table.shape[1]
    normals = persons.normals
    for row in range(len(counts)):
        for node in range(0, nodes, WIDTH):
            store(counts, (row, node), 0.0)
    size, threads = len(patterns.copies), len(persons.counts)
    end = size * (thread + 1) // threads
    for start in range(size * thread // threads, end, BATCH):
        stop = min(start + BATCH, end)
        weigh_batch(table, normals, patterns, windows, start, stop, weights)
        for pattern in range(start, stop):
            _accumulate(weights, pattern - start, lane_span(windows, pattern, nodes)[1])
        for pattern in range(start, stop):
            slot = pattern - start
            first, length = lane_span(windows, pattern, nodes)
            begin = persons.first_person[pattern]
            for person in range(begin, begin + patterns.copies[pattern]):
                level = persons.uniforms[np.uint64(person)] * weights[slot, length - 1]
                passed = first
                for offset in range(0, length, WIDTH):
                    passed += count(load(weights, (slot, offset)) < level)
                drawn = np.uint64(passed)
                counts[patterns.weight_row, drawn] += np.float32(1)
                for at in range(patterns.offsets[pattern], patterns.offsets[pattern + 1]):
                    counts[patterns.rows[np.uint64(at)], drawn] += np.float32(1)
                add_residual(normals, persons.residuals, pattern, drawn, person == begin)


@inline
def _accumulate(weights: Array, slot: int, length: int) -> None:
    carried = np.float32(0)
    for offset in range(0, length, WIDTH):
        sums = running_total(load(weights, (slot, offset))) + carried
        store(weights, (slot, offset), sums)
        carried = last(sums)


@kernel
def fold_counts(persons: Persons) -> float:
    """Leave the answers by node in counts[0, code], and the persons by node in the weight row.

    Returns the log probability of the responses and the nodes together.
    """
    patterns, counts = persons.patterns, persons.counts[0]
    rows, nodes = counts.shape
    for thread in range(1, len(persons.counts)):
        for row in range(rows):
            _add_row(counts, row, persons.counts[thread], row)
    fold_tree(counts, patterns)
    log_probability = double(0.0)
    for row in range(patterns.weight_row + 1):
        for node in range(0, nodes, WIDTH):
            log_probability += double(load(counts, (row, node)) * load(persons.table, (row, node)))
    of_normals = sum_by_group(persons.normals, patterns, persons.residuals, persons.group_sums)
    return total(log_probability) + of_normals


@kernel
def count_expected(patterns: Patterns, begin: int, posteriors: Array, counts: Array) -> None:
    """Add the posteriors of the patterns from `begin` on to the counts of their table rows."""
    for place in range(len(posteriors)):
        pattern = begin + place
        for node in range(0, counts.shape[1], WIDTH):
            expected = double(load(posteriors, (place, node))) * patterns.copies[pattern]
            for at in range(patterns.offsets[pattern], patterns.offsets[pattern + 1]):
                cell = (patterns.rows[np.uint64(at)], node)
                store(counts, cell, load(counts, cell) + expected)


@kernel
def fold_tree(counts: Array, patterns: Patterns) -> None:
    """Pass the counts of each partial pattern on to the answers that it is made of."""
    for row in range(len(counts) - 1, patterns.weight_row, -1):
        _add_row(counts, patterns.parent[row], counts, row)
        _add_row(counts, patterns.answer[row], counts, row)


@inline
def _add_row(target: Array, to: int, source: Array, row: int) -> None:
    for node in range(0, target.shape[1], WIDTH):
        store(target, (to, node), load(target, (to, node)) + load(source, (row, node)))
