"""Priors whose every setting is given, item by item. The defaults are the dissertation's."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy import special

from irtstan.arrays import Array
from irtstan.engine.nodes import Persons
from irtstan.errors import show_range
from irtstan.model.families.base import ItemSet
from irtstan.model.families.ogive.family import as_ogive, asymptote_caps, unpack, with_all_four
from irtstan.model.populations.base import Moments
from irtstan.model.priors.base import Prior
from irtstan.numerics.jit import inline, managed_step, with_kernel_methods
from irtstan.numerics.lanes import Lanes, load_or_repeat, pad_to_lanes
from irtstan.numerics.truncated import capped_dirichlet, normal_above_zero, variance_above_zero
from irtstan.numerics.vector_maths import log

_SCALE_STEPS = 8


@with_kernel_methods
class FixedTile(NamedTuple):
    a_mean: Lanes
    a_sd: Lanes
    b_mean: Lanes
    b_sd: Lanes
    guess_weight: Lanes
    ogive_weight: Lanes
    slip_weight: Lanes

    @inline
    def slope_threshold_term(self, a: Lanes, b: Lanes) -> Lanes:
        a_score, b_score = (a - self.a_mean) / self.a_sd, (b - self.b_mean) / self.b_sd
        return -0.5 * (a_score * a_score + b_score * b_score)

    @inline
    def guess_term(self, c: Lanes) -> Lanes:
        return (self.guess_weight - 1.0) * log(c)

    @inline
    def slip_term(self, d: Lanes) -> Lanes:
        return (self.slip_weight - 1.0) * log(d)

    @inline
    def span_term(self, log_span: Lanes) -> Lanes:
        return (self.ogive_weight - 1.0) * log_span


@with_kernel_methods
class FixedChain(NamedTuple):
    settings: FixedTile  # of arrays, with an entry an item

    @inline
    def for_tile(self, at: int, alone: bool) -> FixedTile:
        settings = self.settings
        return FixedTile(
            load_or_repeat(settings.a_mean, at, alone),
            load_or_repeat(settings.a_sd, at, alone),
            load_or_repeat(settings.b_mean, at, alone),
            load_or_repeat(settings.b_sd, at, alone),
            load_or_repeat(settings.guess_weight, at, alone),
            load_or_repeat(settings.ogive_weight, at, alone),
            load_or_repeat(settings.slip_weight, at, alone),
        )

    @inline
    def update(
        self, items: Any, persons: Persons, frame: Array, rng: Generator, adapt: bool
    ) -> None:
        pass

    @managed_step
    def draw_scale(self, items: Any, moments: Moments, rng: Generator) -> tuple[float, float]:
        """docs/derivations.md ("Location and scale") derives the density."""
        prior, (size, first, second) = self.settings, moments
        a_square, a_linear, b_square, b_linear = 0.0, 0.0, 0.0, 0.0
        for item in range(items.size):
            a, b = float(items.values[0, item]), float(items.values[1, item])
            a_square += (a / prior.a_sd[item]) ** 2
            a_linear += a * prior.a_mean[item] / prior.a_sd[item] ** 2
            b_square += (a / prior.b_sd[item]) ** 2
            b_linear += a * (b - prior.b_mean[item]) / prior.b_sd[item] ** 2

        # The shift is Gaussian given the stretch s, so it is summed out while log s walks.
        log_stretch, log_density, precision, linear = 0.0, -math.inf, 0.0, 0.0
        width = 2.4 / math.sqrt(2 * (size + items.size))
        for number in range(_SCALE_STEPS + 1):
            trial = log_stretch + (width * rng.standard_normal() if number else 0.0)
            s = math.exp(trial)
            new_precision, new_linear = size / s**2 + b_square, first / s**2 + b_linear
            new = (items.size - size) * trial - 0.5 * second / s**2
            new += s * (a_linear - 0.5 * s * a_square)
            new += 0.5 * (new_linear**2 / new_precision - math.log(new_precision))
            if new - log_density > -rng.standard_exponential():
                log_stretch, log_density, precision, linear = trial, new, new_precision, new_linear
        shift = (linear + math.sqrt(precision) * rng.standard_normal()) / precision
        return shift, math.exp(log_stretch)

    @inline
    def restate(self, shift: float, stretch: float) -> None:
        pass

    @inline
    def record(self, row: Array, start: int) -> int:
        return start


@dataclass(frozen=True, eq=False)
class FixedPrior(Prior):
    """a ~ N(a_mean, a_sd) above zero, and b ~ N(b_mean, b_sd).

    (c, 1 - c - d, d) is Dirichlet with the three weights, below the caps; without d, it is Beta.
    """

    name = "fixed"
    a_mean: Array
    a_sd: Array
    b_mean: Array
    b_sd: Array
    guess_weight: Array
    ogive_weight: Array
    slip_weight: Array

    @classmethod
    def default(cls, items: ItemSet) -> Self:
        unit, has_slipping = as_ogive(items.family).unit, "d" in items.family.parameters
        settings = unit, math.sqrt(3) * unit, 0, 2 * unit, 4, 12 - has_slipping, 1
        return cls(*(np.full(len(items.names), float(setting)) for setting in settings))

    def kind(self, items: ItemSet) -> str:
        is_default = np.array_equal([*vars(self).values()], [*vars(self.default(items)).values()])
        return "dissertation" if is_default else self.name

    def log_density(self, items: ItemSet, values: Array, own: Array) -> Array:
        (a, b, c, d), free_c, free_d = unpack(values), items.is_free("c"), items.is_free("d")
        terms = FixedTile.slope_threshold_term.py_func(self, a, b) * ~items.is_anchor
        terms += special.xlogy(free_c * (self.guess_weight - 1), c)
        terms += special.xlogy(free_d * (self.slip_weight - 1), d)
        terms += special.xlogy((free_c | free_d) * (self.ogive_weight - 1), 1 - c - d)
        return terms.sum(-1)

    def draw(self, items: ItemSet, rng: Generator) -> tuple[Array, Array]:
        values, (max_guess, max_slip) = with_all_four(items.fixed), asymptote_caps(items)
        for item in np.flatnonzero(~items.is_anchor):
            c, d = values[2:, item]
            ogive, slip = self.ogive_weight[item], self.slip_weight[item] * np.isnan(d)
            if np.isnan(c):
                caps = max_guess[item], max_slip[item]
                c, d = capped_dirichlet(self.guess_weight[item], ogive, slip, *caps, rng)
            elif np.isnan(d):
                d = (1 - c) * capped_dirichlet(
                    slip, ogive, 0.0, max_slip[item] / (1 - c), 1.0, rng
                )[0]
            a = normal_above_zero(self.a_mean[item], self.a_sd[item], rng)
            values[:, item] = a, rng.normal(self.b_mean[item], self.b_sd[item]), c, d
        return np.where(items.free, values[: len(items.fixed)], items.fixed), np.empty(0)

    def variances(self, items: ItemSet, own: Array) -> dict[str, Array]:
        return {"a": variance_above_zero(self.a_mean, self.a_sd), "b": self.b_sd**2}

    def describe(self, items: ItemSet) -> dict[str, str]:
        estimated, free_c, free_d = ~items.is_anchor, items.is_free("c"), items.is_free("d")
        c_cap, d_cap = describe_caps(items)

        def show(chosen: Array, *settings: Array, between: str = ", ") -> str:
            return between.join(show_range(setting[chosen]) for setting in settings)

        if not estimated.any():
            return {}
        text = {
            "a": f"Normal({show(estimated, self.a_mean, self.a_sd, between=', sd ')}), a > 0",
            "b": f"Normal({show(estimated, self.b_mean, self.b_sd, between=', sd ')})",
        }
        if not items.is_free("a").any():
            del text["a"]
        if (both := free_c & free_d).any():
            weights = show(both, self.guess_weight, self.ogive_weight, self.slip_weight)
            text["(c, 1 - c - d, d)"] = f"Dirichlet({weights}){c_cap}{d_cap}"
        elif free_c.any():
            text["c"] = f"Beta({show(free_c, self.guess_weight, self.ogive_weight)}){c_cap}"
        if (alone := free_d & ~free_c).any():
            weights = show(alone, self.slip_weight, self.ogive_weight)
            text["d / (1 - c), where c is fixed"] = f"Beta({weights}){d_cap}"
        return text

    def stan_data(self, items: ItemSet) -> dict[str, Any]:
        sizes = dict.fromkeys(["N_hyper", "N_c_caps", "N_d_caps"], 0)
        unused = "hyper_centre", "hyper_sd", "c_caps", "c_copies", "d_caps", "d_copies"
        return vars(self) | sizes | dict.fromkeys(unused, ())

    def new_chain(self, items: ItemSet, own: Array) -> FixedChain:
        return FixedChain(FixedTile(**{name: pad_to_lanes(x) for name, x in vars(self).items()}))


def describe_caps(items: ItemSet) -> list[str]:
    """For c and for d, such as ", c < 0.2", or nothing."""
    caps = (limit[items.is_free(x)] for x, limit in zip("cd", asymptote_caps(items), strict=True))
    return [
        f", {x} < {show_range(cap)}" if (cap < 1).any() else ""
        for x, cap in zip("cd", caps, strict=True)
    ]
