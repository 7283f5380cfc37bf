"""The item draws and quadrature nodes at which a fit scores every person, fitted or new."""

import math

import numpy as np

from irtstan.arrays import Array, evenly_spaced
from irtstan.engine.grid import Grid, Windows
from irtstan.engine.patterns import Patterns
from irtstan.model.pooled import Pooled
from irtstan.numerics.lanes import padded

_DEFAULT_DRAW_COUNT, _CANDIDATES_PER_DRAW = 48, 10
_ANSWER_BUDGET = 2e7  # answers times draws, for scoring the fitted persons
_MAX_COARSENING = 1.5  # how much wider than they need a fit's node spacing may be for new persons


def choose_scoring_draws(draws: Pooled, patterns: Patterns) -> Array:
    """Return the indexes of the draws that score every person, whether fitted or new.

    They depend on the fit alone, so that a score does not depend on who else is scored. Of each
    few candidates, the one is taken that points the running mean back to the posterior mean. That
    about halves the Monte Carlo error of evenly spaced draws.
    """
    # With many persons the items are known well, and a few draws are enough.
    person_count = min(len(patterns.copies), patterns.scale_persons)
    min_count = 4 + 12 * min(30_000 / person_count, 1) + 20_000 / (200 + person_count)
    affordable_count = min(_ANSWER_BUDGET / max(len(patterns.rows), 1), _DEFAULT_DRAW_COUNT)
    count = int(max(min_count, affordable_count))
    candidates = evenly_spaced(len(draws), count * _CANDIDATES_PER_DRAW)
    if len(candidates) <= count:
        return candidates

    sample = draws.take(candidates)
    values = np.hstack([sample.item_values.reshape(len(sample), -1), sample.population_values])
    values = values[:, np.isfinite(values).all(0) & (values != values[0]).any(0)]
    values = (values - values.mean(0)) / values.std(0)
    # Comparing directions alone favours no distance from the mean, which would bias the sds.
    directions = values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-9)
    chosen, total = [], np.zeros(values.shape[1])
    for group in np.array_split(np.random.default_rng(0).permutation(len(values)), count):
        chosen.append(group[(directions[group] @ total).argmin()])
        total += values[chosen[-1]]
    return candidates[np.sort(chosen)]


def align_grid(grid: Grid, fitted: Grid) -> Grid:
    """Return nodes that cover `grid` and continue those of `fitted`, unless they are too coarse."""
    spacing = fitted.spacing
    if spacing > _MAX_COARSENING * grid.spacing:
        return grid
    low = fitted.low + spacing * math.floor((grid.low - fitted.low) / spacing)
    size = padded(math.ceil((grid.high - low) / spacing) + 1)
    if grid.windows is None:
        return Grid(low, spacing, size)
    first, stop = ((grid.low + grid.spacing * index - low) / spacing for index in grid.windows)
    bounds = np.floor(first), np.minimum(np.ceil(stop), size)
    return Grid(low, spacing, size, Windows(*(x.astype(np.int32) for x in bounds)))
