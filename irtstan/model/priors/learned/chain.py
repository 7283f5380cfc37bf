"""The learned prior's `PriorChain`."""

import math
from typing import Any

from numpy.random import Generator

from irtstan.arrays import Array
from irtstan.engine.nodes import Persons
from irtstan.model.populations.base import Moments, draw_normal_frame
from irtstan.model.priors.learned.given_items import update_given_items
from irtstan.model.priors.learned.state import (
    Learned,
    LearnedTile,
    current_tile,
    log_hyperprior,
    own_values,
)
from irtstan.model.priors.learned.with_items import carry_items
from irtstan.numerics.jit import inline, managed_step, step, with_kernel_methods


@with_kernel_methods
class LearnedChain(Learned):
    @inline
    def for_tile(self, at: int, alone: bool) -> LearnedTile:
        return current_tile(self)

    @managed_step
    def update(
        self, items: Any, persons: Persons, frame: Array, rng: Generator, adapt: bool
    ) -> None:
        self.tuning.adapted += adapt
        gain = adapt * 0.5 / math.sqrt(1 + self.tuning.adapted)
        update_given_items(self, items, frame, rng, gain)
        carry_items(self.guessing, 2, items, persons, rng, 3 * gain)  # it gets fewer tries to tune
        carry_items(self.slipping, 3, items, persons, rng, 3 * gain)

    @managed_step
    def draw_scale(self, items: Any, moments: Moments, rng: Generator) -> tuple[float, float]:
        """The prior moves with the items, so only the persons and the hyperpriors judge this."""
        slopes, line = self.slopes, self.thresholds.x
        # b_slope moves as an ability does, and has the same prior: it counts as one more person.
        joined = Moments(moments.size + 1, moments.first + line[1], moments.second + line[1] ** 2)
        shift, stretch = draw_normal_frame(joined, rng)
        earlier, log_mean, log_sd = log_hyperprior(slopes), slopes.x[0], slopes.x[1]
        slopes.x[0], slopes.x[1] = log_mean + math.log(stretch), log_sd + math.log(stretch)
        log_ratio = log_hyperprior(slopes) - earlier
        slopes.x[0], slopes.x[1] = log_mean, log_sd
        return (shift, stretch) if log_ratio > -rng.standard_exponential() else (0.0, 1.0)

    @step
    def restate(self, shift: float, stretch: float) -> None:
        self.slopes.x[0] += math.log(stretch)
        self.slopes.x[1] += math.log(stretch)
        self.thresholds.x[1] = (self.thresholds.x[1] - shift) / stretch

    @step
    def record(self, row: Array, start: int) -> int:
        a_mean, a_sd, b_mean, b_slope, b_sd, c_alpha, c_beta, d_alpha, d_beta = own_values(self)
        if self.has_slopes:
            for value in (a_mean, a_sd, b_mean, b_slope, b_sd):
                row[start], start = value, start + 1
        else:
            row[start], row[start + 1], start = b_mean, b_sd, start + 2
        if len(self.guessing.caps):
            row[start], row[start + 1], start = c_alpha, c_beta, start + 2
        if len(self.slipping.caps):
            row[start], row[start + 1], start = d_alpha, d_beta, start + 2
        return start
