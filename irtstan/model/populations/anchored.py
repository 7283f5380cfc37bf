"""Known items set the scale, and ability is N(mean, sd). See docs/derivations.md ("Anchors")."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from irtstan.arrays import Array, counters
from irtstan.data.design import Design
from irtstan.engine.nodes import Persons
from irtstan.model.families.base import Coordinates
from irtstan.model.layout import Variable
from irtstan.model.populations.base import (
    Moments,
    Population,
    ScaleChain,
    draw_normal_frame,
)
from irtstan.numerics.jit import inline, managed_step, with_kernel_methods

_MEAN_SD, _LOG_SD_SD = 3.0, 1.0  # of the normal priors, centred on zero, of the mean and the log sd
_WALK_STEPS, _TARGET_ACCEPTANCE = 4, 0.35


@with_kernel_methods
class AnchoredChain(ScaleChain):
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
        walk_frame(self, 1.0, items, prior, persons, rng, adapt)
        return _draw_frame(self.frame, moments, rng)

    @inline
    def follow(self, items: Any, prior: Any, shift: float, stretch: float) -> None:
        self.frame[0] += self.frame[1] * shift
        self.frame[1] *= stretch
        items.restate(shift, stretch)
        items.place_anchors(self.frame)


@inline
def frame_log_prior(mean: float, sd: float) -> float:
    """As a density of the mean and the log sd."""
    return -0.5 * ((mean / _MEAN_SD) ** 2 + (np.log(sd) / _LOG_SD_SD) ** 2)


@managed_step
def walk_frame(
    chain: Any,
    mean_step: float,
    items: Any,
    prior: Any,
    persons: Persons,
    rng: Generator,
    adapt: bool,
) -> None:
    """Given abilities and free items on the standard scale. With few anchors only this mixes.

    `mean_step` is 0 to hold the mean.
    """
    frame, tuning = chain.frame, chain.tuning
    tuning.adapted += adapt
    log_density = items.frame_log_density(persons, prior, frame[0], frame[1])
    log_density += frame_log_prior(frame[0], frame[1])
    for _ in range(_WALK_STEPS):
        mean = frame[0] + mean_step * tuning.step * rng.standard_normal()
        sd = frame[1] * math.exp(tuning.step * rng.standard_normal())
        new = items.frame_log_density(persons, prior, mean, sd) + frame_log_prior(mean, sd)
        taken = new - log_density > -rng.standard_exponential()
        if taken:
            frame[0], frame[1], log_density = mean, sd, new
        if adapt:
            tuning.step *= math.exp((taken - _TARGET_ACCEPTANCE) / math.sqrt(1 + tuning.adapted))
    items.place_anchors(frame)


@managed_step
def _draw_frame(frame: Array, moments: Moments, rng: Generator) -> tuple[float, float]:
    """Given abilities and items on the anchors' scale. Returns a shift and a stretch."""
    shift, stretch = draw_normal_frame(moments, rng)  # the proposal, which leaves only the prior
    mean, sd = frame[0] + frame[1] * shift, frame[1] * stretch
    if (
        frame_log_prior(mean, sd) - frame_log_prior(frame[0], frame[1])
        < -rng.standard_exponential()
    ):
        return 0.0, 1.0
    return shift, stretch


@dataclass(frozen=True)
class Anchored(Population):
    name = "anchored"
    variables = Variable.single("group", "mean"), Variable.single("group", "sd")
    needs = frozenset({"anchor items"})
    needs_anchors = True

    @property
    def start(self) -> Array:
        return np.array([0.0, 1.0])

    def frames(self, values: Array) -> Array:
        return values

    def log_density(self, values: Array) -> Array:
        mean, sd = np.moveaxis(values, -1, 0)
        return frame_log_prior.py_func(mean, sd) - np.log(sd)

    def draw(self, rng: Generator) -> Array:
        return np.array([rng.normal(0, _MEAN_SD), rng.lognormal(0, _LOG_SD_SD)])

    def describe(self) -> dict[str, str]:
        return {
            "theta": "Normal(group mean, group sd)",
            "group mean": f"Normal(0, sd {_MEAN_SD:g})",
            "log group sd": f"Normal(0, sd {_LOG_SD_SD:g})",
        }

    def moved(self, values: Array, change: Array) -> tuple[Array, Array]:
        return np.array([values[0], 0]) + values[1] * change, np.array([0.0, 1.0])

    def coordinates(self, values: Array) -> list[Coordinates]:
        mean, sd = values.T
        return [Coordinates.one_block(np.stack([mean, np.log(sd)], axis=1))]

    def stan_data(self) -> dict[str, Any]:
        return super().stan_data() | {"group_prior_sd": [_MEAN_SD, _LOG_SD_SD]}

    def new_chain(self, values: Array, persons: int, design: Design | None) -> ScaleChain:
        tuning = counters("step", "adapted")
        tuning.step = 2 / math.sqrt(persons)
        return AnchoredChain(values.copy(), tuning)
