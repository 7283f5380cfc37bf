"""Ability is N(0, 1), which sets the scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from irtstan.arrays import Array
from irtstan.data.design import Design
from irtstan.engine.nodes import Persons
from irtstan.model.families.base import Coordinates
from irtstan.model.populations.base import Moments, Population, ScaleChain
from irtstan.numerics.jit import inline, managed_step, with_kernel_methods


@with_kernel_methods
class StandardChain(ScaleChain):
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
        return prior.draw_scale(items, moments, rng)

    @inline
    def follow(self, items: Any, prior: Any, shift: float, stretch: float) -> None:
        items.restate(shift, stretch)
        prior.restate(shift, stretch)

    @inline
    def record(self, row: Array, start: int) -> int:
        return start


@dataclass(frozen=True)
class Standard(Population):
    name = "standard"

    @property
    def start(self) -> Array:
        return np.empty(0)

    def frames(self, values: Array) -> Array:
        return np.tile([0.0, 1.0], (*values.shape[:-1], 1))

    def log_density(self, values: Array) -> Array:
        return np.zeros(values.shape[:-1])

    def draw(self, rng: Generator) -> Array:
        return self.start

    def describe(self) -> dict[str, str]:
        return {"theta": "Normal(0, sd 1)"}

    def coordinates(self, values: Array) -> list[Coordinates]:
        return []

    def new_chain(self, values: Array, persons: int, design: Design | None) -> StandardChain:
        return StandardChain(self.frames(values))
