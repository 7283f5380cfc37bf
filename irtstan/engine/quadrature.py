"""The one owner of a fit's grid: it is chosen, certified and refined here."""

from dataclasses import replace

from irtstan.data.responses import Responses
from irtstan.engine.certificate import Certificate, certify
from irtstan.engine.grid import Grid
from irtstan.engine.grid_choice import choose_grid, find_windows, first_grid, rough_grid
from irtstan.engine.patterns import find_patterns
from irtstan.engine.tables import Tabulator


class Quadrature:
    """The response patterns, and the grid on which their abilities are summed out now.

    A sampler may replace `grid` by one with wider windows. The certificate is then of that one.
    """

    def __init__(self, responses: Responses) -> None:
        self.patterns = find_patterns(responses)
        self.grid: Grid = first_grid(responses.answered.max())
        self.failures = 0

    def follow(self, draws: Tabulator) -> None:
        """Move cheaply to a grid that suits the latest draw, for the middle of warm-up."""
        self.grid = rough_grid(self.patterns, self.grid, draws)

    def adopt(self, grid: Grid, draws: Tabulator) -> None:
        """Take the grid that served a part of these persons, for the rest of warm-up."""
        grid = replace(grid, windows=None)
        self.grid = replace(grid, windows=find_windows(self.patterns, grid, draws.spread(3)))

    def choose(self, draws: Tabulator) -> None:
        """Move to the cheapest grid that should pass the certificate on draws like these."""
        self.grid = choose_grid(self.patterns, self.grid, draws, self.failures)

    def certify(self, draws: Tabulator) -> Certificate:
        return certify(self.patterns, self.grid, draws)

    def refine(self, draws: Tabulator) -> None:
        """Choose again, more strictly, after a failed certificate."""
        self.failures += 1
        self.choose(draws)
