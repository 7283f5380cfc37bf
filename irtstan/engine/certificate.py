"""Certifying that a grid was fine enough. See docs/derivations.md ("The certificate")."""

from dataclasses import dataclass

import numpy as np

from irtstan.arrays import Array
from irtstan.engine.grid import Grid
from irtstan.engine.likelihood import Likelihood
from irtstan.engine.patterns import Patterns
from irtstan.engine.tables import Tabulator

# A constant error leaves the posterior as it is, so the bound is on the error's sd over draws.
TOLERANCE = 0.01
_CERTIFIED_DRAWS = 24


@dataclass(frozen=True)
class Certificate:
    """How far the grid's log likelihood is from that of a finer, wider grid with no windows."""

    nodes: int
    spacing: float
    low: float
    high: float
    error: float
    tolerance: float = TOLERANCE

    @property
    def holds(self) -> bool:
        return self.error <= self.tolerance


def certify(patterns: Patterns, grid: Grid, draws: Tabulator) -> Certificate:
    draws = draws.spread(_CERTIFIED_DRAWS)
    finer = Grid.covering(grid.low - 1, grid.high + 1, grid.spacing / 2)

    def errors_of(part: slice) -> Array:
        some = draws.take(part)
        return exact_totals(patterns, grid, some) - exact_totals(patterns, finer, some)

    # Eight draws understate an sd threefold once in 400 times, if the errors have light tails.
    errors = errors_of(slice(0, None, 3))
    if not (patterns.pin_items_down and len(errors) >= 8 and errors.std(ddof=1) < TOLERANCE / 3):
        errors = np.concatenate([errors, *(errors_of(slice(at, None, 3)) for at in (1, 2))])
    return Certificate(grid.size, grid.spacing, grid.low, grid.high, float(errors.std(ddof=1)))


def exact_totals(patterns: Patterns, grid: Grid, draws: Tabulator) -> Array:
    """Each draw's log likelihood, in double precision: rounding is multiplied by the persons."""
    return Likelihood(patterns, grid, np.float64).totals(draws)
