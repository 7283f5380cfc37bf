"""The marginal likelihood of sixteen candidate curves for one item, in one pass over persons."""

import numpy as np

from irtstan.arrays import Array
from irtstan.engine.likelihood import BATCH, lane_span, weigh_batch
from irtstan.engine.nodes import Persons
from irtstan.numerics.jit import step
from irtstan.numerics.lanes import WIDTH, Lanes, double, load, single, total
from irtstan.numerics.vector_maths import log


@step
def marginal_log_ratios(first_code: int, ratios: Array, persons: Persons) -> Lanes:
    """Each candidate's marginal log likelihood, less that of the curve now in the table.

    ratios[category, node] holds the candidates' probabilities over the current one. A person's
    likelihood changes by the mean of that ratio over their posterior.
    """
    patterns, windows, table = persons.patterns, persons.windows, persons.table
    nodes, weights, marks = table.shape[1], persons.weights[0], persons.row_marks
    # A row's mark is 1 + the category that it gives to the item, or 0 if it leaves the item out.
    for row in range(len(marks)):
        if row > patterns.weight_row:
            marks[row] = marks[patterns.parent[row]] + marks[patterns.answer[row]]
        else:
            marks[row] = 1 + row - first_code if 0 <= row - first_code < len(ratios) else 0

    sums, size = double(0.0), len(patterns.copies)
    for start in range(0, size, BATCH):
        stop, weighed = min(start + BATCH, size), False
        for pattern in range(start, stop):
            category = -1
            for at in range(patterns.offsets[pattern], patterns.offsets[pattern + 1]):
                category += int(marks[patterns.rows[np.uint64(at)]])
            if category < 0:
                continue
            if not weighed:
                weigh_batch(table, persons.normals, patterns, windows, start, stop, weights)
                weighed = True
            first, length = lane_span(windows, pattern, nodes)
            slot, mass = np.uint64(pattern - start), single(0.0)
            even, odd = single(0.0), single(0.0)  # two sums, so that neither waits for the other
            for offset in range(0, length, WIDTH):
                mass += load(weights, (slot, offset))
                for node in range(offset, offset + WIDTH, 2):
                    here = first + node
                    even += load(ratios, (category, here, 0)) * weights[slot, np.uint64(node)]
                    odd += (
                        load(ratios, (category, here + 1, 0)) * weights[slot, np.uint64(node + 1)]
                    )
            mean_ratio = (even + odd) * (np.float32(1) / total(mass))
            sums += double(log(mean_ratio) * patterns.copies[pattern])
    return single(sums)
