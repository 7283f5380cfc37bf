"""Ability is N(0, sd): slopes that are fixed at 1, as Rasch's are, set the unit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from irtstan.arrays import Array
from irtstan.data.design import Design
from irtstan.engine.nodes import Persons
from irtstan.model.families.base import Coordinates
from irtstan.model.populations.anchored import Anchored, frame_log_prior, walk_frame
from irtstan.model.populations.base import (
    Moments,
    ScaleChain,
    draw_normal_frame,
)
from irtstan.numerics.jit import inline, managed_step, with_kernel_methods


@with_kernel_methods
class CentredChain(ScaleChain):
    @managed_step
    def propose(
        self,
        items: Any,
        prior: Any,
        persons: Persons,
        moments: Moments,
        rng: Generator,
        adapt: bool,
    ) -> tuple[float, float]:
        """The stretch is the sd's. The mean cannot move, so the thresholds take the shift."""
        walk_frame(self, 0.0, items, prior, persons, rng, adapt)
        (shift, stretch), sd = draw_normal_frame(moments, rng), self.frame[1]
        log_ratio = items.log_prior(prior, -sd * shift, sd) - items.log_prior(prior, 0.0, sd)
        log_ratio += frame_log_prior(0.0, sd * stretch) - frame_log_prior(0.0, sd)
        return (shift, stretch) if log_ratio > -rng.standard_exponential() else (0.0, 1.0)

    @inline
    def follow(self, items: Any, prior: Any, shift: float, stretch: float) -> None:
        self.frame[1] *= stretch
        items.restate(shift, stretch)
        items.place_anchors(self.frame)


@dataclass(frozen=True)
class Centred(Anchored):
    name = "centred"
    needs = frozenset()
    needs_anchors = False

    @property
    def fixed(self) -> Array:
        return np.array([0.0, np.nan])

    def draw(self, rng: Generator) -> Array:
        return super().draw(rng) * [0, 1] + 0.0

    def describe(self) -> dict[str, str]:
        return {"theta": "Normal(0, group sd)", "log group sd": super().describe()["log group sd"]}

    def moved(self, values: Array, change: Array) -> tuple[Array, Array]:
        return values * [1, change[1]], np.array([values[1] * change[0], 1])

    def coordinates(self, values: Array) -> list[Coordinates]:
        return [Coordinates.one_block(np.log(values[:, 1:]))]

    def stan_data(self) -> dict[str, Any]:
        data = super().stan_data()
        return data | {"group_prior_sd": [0, data["group_prior_sd"][1]]}

    def new_chain(self, values: Array, persons: int, design: Design | None) -> ScaleChain:
        return CentredChain(*super().new_chain(values, persons, design))
