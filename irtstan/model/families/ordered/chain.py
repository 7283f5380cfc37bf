"""The `ItemChain` of a test with ordered items: the ogive's, and then the thresholds' share."""

from typing import Any

from irtstan.arrays import Array, aligned_zeros
from irtstan.engine.nodes import Persons
from irtstan.model.families.ogive.chain import OgiveChain, in_frame
from irtstan.model.families.ordered.curves import fill_item
from irtstan.model.families.ordered.state import gather_counts, log_likelihood, set_curve, tile_size
from irtstan.model.families.ordered.steps import update_ordered
from irtstan.numerics.jit import step, with_kernel_methods
from irtstan.numerics.lanes import WIDTH, count, double, load, store, total, where

_tabulate_ogives, _update_ogives = OgiveChain.tabulate, OgiveChain.update
_frame_log_density, _record_ogives = OgiveChain.frame_log_density, OgiveChain.record


@with_kernel_methods
class OrderedChain(OgiveChain):
    def on_grid(self, persons: Persons) -> OgiveChain:
        counts = aligned_zeros((len(persons.nodes), *self.ordered.curve.shape))
        return super().on_grid(persons)._replace(ordered=self.ordered._replace(counts=counts))

    @step
    def tabulate(self, persons: Persons) -> None:
        _tabulate_ogives(self, persons)
        ordered, curve = self.ordered, self.ordered.curve
        for item in range(self.size):
            size = int(ordered.sizes[item])
            if size:
                store(curve, (0, 0), self.values[0, item] * ordered.ratio)
                for row in range(size):
                    threshold = self.values[1, item] * ordered.ratio + ordered.steps[row, item]
                    store(curve, (1 + row, 0), threshold)
                table, first, nodes = persons.table, self.first_codes[item], persons.nodes
                graded, logistic = ordered.graded, ordered.logistic
                fill_item(table, first, nodes, curve, size, graded, logistic, ordered.logs)

    @step
    def update(self, persons: Persons, prior: Any, frame: Array, adapt: bool) -> None:
        _update_ogives(self, persons, prior, frame, adapt)
        update_ordered(self, persons, prior, frame, adapt)

    @step
    def frame_log_density(self, persons: Persons, prior: Any, mean: float, sd: float) -> float:
        ordered, sums = self.ordered, double(0.0)
        for at in range(0, self.size, WIDTH):
            follows = (load(ordered.sizes, at) > 0.0) & (load(self.limits.free_a, at) <= 0.0)
            if count(follows):
                a, b = in_frame(self, at, mean, sd)
                set_curve(ordered, at, a, b)
                occupied, size = gather_counts(self, persons, at), tile_size(ordered, at)
                sums += where(follows, log_likelihood(self, size, occupied), 0.0)
        return total(sums) + _frame_log_density(self, persons, prior, mean, sd)

    @step
    def record(self, row: Array) -> int:
        """What an item lacks is written too, and is later replaced as a fixed value is."""
        ordered, start = self.ordered, _record_ogives(self, row)
        for item in range(self.size):
            if ordered.sizes[item]:
                row[item] *= ordered.ratio
        for steps in ordered.steps:
            for item in range(self.size):
                row[start + item] = self.values[1, item] * ordered.ratio + steps[item]
            start += self.size
        return start
