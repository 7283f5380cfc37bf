"""The conditional population's definition. docs/groups.md states the model.

Its values are each group's mean, each group's sd, and a coefficient for a unit of each term.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from irtstan.arrays import Array
from irtstan.data.design import Design
from irtstan.data.recipe import Recipe
from irtstan.model.families.base import Coordinates
from irtstan.model.layout import Variable
from irtstan.model.populations.anchored import Anchored
from irtstan.model.populations.base import Population, Structure
from irtstan.model.populations.centred import Centred
from irtstan.model.populations.conditional.chain import (
    COEFFICIENT_SD,
    LOG_SD_SD,
    MEAN_SD,
    ConditionalChain,
)
from irtstan.model.populations.standard import Standard

_WIDEST_BLOCK = 32  # coefficients that are whitened together


@dataclass(frozen=True)
class Conditional(Population):
    """The reference group sets the scale, and the priors of the rest are in its units."""

    name = "conditional"
    needs = frozenset({"fit groups, covariates or weights"})
    reference: ClassVar[Population] = Standard()
    recipe: Recipe = field()

    @property
    def variables(self) -> tuple[Variable, ...]:
        groups, terms = self.recipe.group_names, self.recipe.term_names
        owners = [f"(group {name})" for name in groups]
        if self.recipe.group is None:
            owners[-1] = "(group)"
        by_group = (
            Variable(f"group_{x}", x, tuple(owners), "group", groups) for x in ("mean", "sd")
        )
        by_term = tuple(f"(term {name})" for name in terms)
        coefficient = Variable("coefficient", "coefficient", by_term, "term", terms)
        return (*by_group, coefficient) if terms else (*by_group,)

    @cached_property
    def _groups(self) -> int:
        return len(self.recipe.group_names)

    @cached_property
    def _scales(self) -> Array:
        return np.array([term.scale for term in self.recipe.all_terms], float)

    @property
    def fixed(self) -> Array:
        fixed = super().fixed
        fixed[[0, self._groups]] = self.reference.frames(self.reference.fixed)
        return fixed

    @property
    def start(self) -> Array:
        return np.repeat([0.0, 1.0, 0.0], [self._groups, self._groups, len(self._scales)])

    def frames(self, values: Array) -> Array:
        return values[..., [0, self._groups]]

    def structure(self, values: Array) -> Structure:
        means, sds, coefficients = np.split(values, [self._groups, 2 * self._groups], axis=-1)
        return Structure(means, sds, coefficients * self._scales)

    def log_weights(self, values: Array, nodes: Array, standard: Array, frame: Array) -> Array:
        return standard + 0.5 * nodes**2

    def log_density(self, values: Array) -> Array:
        (means, sds, coefficients), frames = self._standard(values), self.frames(values)
        squares = (means / (MEAN_SD * sds)) ** 2 + (np.log(sds) / LOG_SD_SD) ** 2
        density = -(0.5 * squares + 2 * np.log(sds)).sum(-1)
        density -= 0.5 * ((coefficients / COEFFICIENT_SD) ** 2).sum(-1)
        density -= (values.shape[-1] - 2) * np.log(frames[..., 1])  # from the reference's units
        return density + self.reference.log_density(frames)

    def draw(self, rng: Generator) -> Array:
        sds = np.append(1, rng.lognormal(0, LOG_SD_SD, self._groups - 1))
        means = np.append(0, rng.normal(0, MEAN_SD * sds[1:]))
        standard = Structure(means, sds, rng.normal(0, COEFFICIENT_SD, len(self._scales)))
        mean, sd = self.reference.frames(self.reference.draw(rng))
        return self._flat(standard.restated(np.array([-mean / sd, 1 / sd])))

    def describe(self) -> dict[str, str]:
        names, terms = self.recipe.group_names, self.recipe.term_names
        text = self.reference.describe()
        text["theta"] = f"Normal(group mean{' + terms * coefficients' * bool(terms)}, group sd)"
        scale = self.reference.describe()["theta"]
        text["reference group"] = f"{names[0]}: {scale}. The priors below are in its units"
        if len(names) > 1:
            text["other groups' mean"] = f"Normal(0, sd {MEAN_SD:g} * group sd)"
            text["other groups' log sd"] = f"Normal(0, sd {LOG_SD_SD:g})"
        for name, unit in zip(terms, self._scales, strict=True):
            text[f"coefficient of {name}"] = f"Normal(0, sd {COEFFICIENT_SD / unit:.4g})"
        return text

    def moved(self, values: Array, change: Array) -> tuple[Array, Array]:
        own, frame = self.reference.moved(self.frames(values), change)
        values = self._flat(self.structure(values).restated(frame))
        values[[0, self._groups]] = self.reference.frames(own)
        return values, frame

    def coordinates(self, values: Array) -> list[Coordinates]:
        means, sds, coefficients = self._standard(values)
        by_group = np.stack([means, np.log(sds)], axis=-1)[:, 1:]
        starts = range(0, len(self._scales), _WIDEST_BLOCK)
        return [
            *self.reference.coordinates(self.frames(values)),
            Coordinates(by_group, np.ones(by_group.shape[1:], bool)),
            *(Coordinates.one_block(coefficients[:, at : at + _WIDEST_BLOCK]) for at in starts),
        ]

    def stan_data(self) -> dict[str, Any]:
        return self.reference.stan_data() | {
            "G": self._groups,
            "C": len(self._scales),
            "scales": self._scales,
            "spread_prior_sd": [MEAN_SD, LOG_SD_SD, COEFFICIENT_SD],
        }

    def new_chain(self, values: Array, persons: int, design: Design | None) -> ConditionalChain:
        assert design is not None
        scale = self.reference.new_chain(self.frames(values), persons, None)
        means, sds, coefficients = self._standard(values)
        return ConditionalChain(
            scale.frame, scale, means, sds, coefficients, design.products, self._scales
        )

    def _standard(self, values: Array) -> Structure:
        return self.structure(values).restated(self.frames(values))

    def _flat(self, structure: Structure) -> Array:
        means, sds, coefficients = structure
        return np.concatenate([means, sds, coefficients / self._scales])


@dataclass(frozen=True)
class AnchoredConditional(Conditional):
    """Known items set the scale, and the reference group's mean and sd are estimated too."""

    name = "anchored conditional"
    needs = Conditional.needs | Anchored.needs
    needs_anchors = True
    reference = Anchored()


@dataclass(frozen=True)
class CentredConditional(Conditional):
    """Fixed slopes set the unit, and the reference group's sd is estimated too."""

    name = "centred conditional"
    reference = Centred()
