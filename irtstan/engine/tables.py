"""The table of log probabilities, which is all that the engine knows of a model.

A column is a node. The first rows, one for each code, hold an answer's log probability. The weight
row, next, holds the population's log weights. The rest are sums of those, which the engine fills.
"""

from typing import Protocol, Self

from irtstan.arrays import Array
from irtstan.engine.patterns import Patterns
from irtstan.numerics.jit import kernel
from irtstan.numerics.lanes import WIDTH, load, store


class Tabulator(Protocol):
    """Draws of a model, each of which can fill a table."""

    def __len__(self) -> int: ...

    def take(self, which: Array | slice) -> Self: ...

    def spread(self, most: int) -> Self:
        """At most this many draws, evenly spaced."""

    @property
    def frames(self) -> Array:
        """(draws, 2): the mean and sd of ability. Node x stands for the ability mean + sd * x."""

    @property
    def steepness(self) -> Array:
        """For each draw, the steepest item's slope, in probits for each unit of the nodes."""

    def fill(
        self, rows: Array, index: int, nodes: Array, log_weights: Array, frame: Array | None
    ) -> None:
        """Fill the answers' rows and the weight row for a draw, in its own frame or in `frame`."""

    def normals(self, index: int, frame: Array | None) -> tuple[Array, Array, Array]:
        """Likewise each group's mean and sd, and the covariates' coefficients, in node units."""


@kernel
def extend_table(table: Array, patterns: Patterns) -> None:
    """Fill each row of a partial pattern, as an earlier row plus one more answer."""
    for row in range(patterns.weight_row + 1, table.shape[0]):
        parent, answer = patterns.parent[row], patterns.answer[row]
        for node in range(0, table.shape[1], WIDTH):
            store(table, (row, node), load(table, (parent, node)) + load(table, (answer, node)))
