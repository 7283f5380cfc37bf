"""P(right) = c + (1 - c - d) * F(a * theta - b), where F is Phi or the logistic function."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from irtstan.arrays import Array
from irtstan.data.coding import Coding
from irtstan.errors import InputError, listing, show_range
from irtstan.model.families.base import Coordinates, Family, ItemSet
from irtstan.model.families.ogive.chain import OgiveChain, fill_rows
from irtstan.model.families.ogive.coordinates import to_coordinates
from irtstan.model.families.ogive.state import Limits
from irtstan.numerics.lanes import pad_to_lanes

LOGISTIC_SCALE = 1.702  # the logistic slope that matches a probit slope of one
LOGISTIC_LINK, FIXED_GUESSING = "fit logistic models", "fix guessing by item"
_ALL_FOUR = ("a", "b", "c", "d")
_STEPS = 8  # Metropolis steps on each item in a sweep
_NO_ORDERED_ITEMS: dict[str, Any] = {
    **dict.fromkeys(["N_ordered", "N_gaps", "graded", "ordered_logistic"], 0),
    **dict.fromkeys(["M", "link_ratio", "step_sd"], 1),
    **dict.fromkeys(
        ["ordered_item", "cut_count", "known_cuts", "pivot", "gap_owner", "gap_number"], ()
    ),
}


@dataclass(frozen=True)
class Ogive(Family):
    """The 2, 3 and 4 parameter models. Those without c or d have them at zero."""

    size: int
    logistic: bool

    def __post_init__(self) -> None:
        front = {2: "", 3: "c + (1 - c) * ", 4: "c + (1 - c - d) * "}[self.size]
        vars(self).update(
            name=f"{self.size}{'pl' if self.logistic else 'pno'}",
            parameters=_ALL_FOUR[: self.size],
            formula=f"P(correct) = {front}{'logistic' if self.logistic else 'Phi'}(a * theta - b)",
        )

    @property
    def unit(self) -> float:
        """The slope that matches a probit slope of one."""
        return LOGISTIC_SCALE if self.logistic else 1.0

    def needs(self, items: ItemSet) -> set[str]:
        fixes_guessing = (~items.free[2:3] & ~items.is_anchor).any()
        return {
            x
            for x, is_so in [(LOGISTIC_LINK, self.logistic), (FIXED_GUESSING, fixes_guessing)]
            if is_so
        }

    def blank(self, categories: Array) -> Array:
        values = super().blank(categories)
        values[0] = 1.0 if self.fixes_slopes else np.nan
        return values

    def curves(self, values: Array, theta: ArrayLike) -> Array:
        a, b, c, d = unpack(values[..., None], axis=-3)
        ogive = special.expit if self.logistic else special.ndtr
        return c + (1 - c - d) * ogive(a * np.asarray(theta) - b)

    def probabilities(self, values: Array, theta: ArrayLike) -> Array:
        right = self.curves(values, theta)
        return np.stack([1 - right, right], axis=-2)

    def at_least(self, values: Array, theta: ArrayLike) -> Array:
        return self.curves(values, theta)[None]

    def moments(self, values: Array, theta: ArrayLike) -> tuple[Array, Array]:
        right = self.curves(values, theta)
        return right, right * (1 - right)

    def fill_rows(self, table: Array, values: Array, theta: Array) -> None:
        count = values.shape[1]
        fill_rows(table, values, 2 * np.arange(count), np.ones(count, bool), theta, self.logistic)

    def rescale(self, values: Array, frames: Array) -> Array:
        values, mean, sd = values.copy(), frames[..., :1], frames[..., 1:]
        a, b, *_ = unpack(values)
        b -= a * mean
        a *= sd
        return values

    def steepness(self, values: Array) -> Array:
        return unpack(values)[0] / self.unit

    def difficulty(self, values: Array) -> Array:
        a, b, *_ = unpack(values)
        return b / a

    def typical_values(self, items: ItemSet, rng: np.random.Generator) -> Array:
        """As in the dissertation's studies."""
        lows = np.array([0.8 * self.unit, -3 * self.unit, 0, 0])
        highs = np.array([2.2 * self.unit, 3 * self.unit, 0.15 if self.size == 4 else 0.2, 0.05])
        values = rng.uniform(lows[:, None], highs[:, None], (4, len(items.names)))[: self.size]
        values[1] /= np.where(items.is_free("a"), 1, 1.5 * self.unit)  # a slope of 1 is gentler
        return np.where(items.free, values, items.fixed)

    def start(self, items: ItemSet, counts: Array, rng: np.random.Generator) -> Array:
        """Flat or steep, with much or little guessing, but matching the proportion correct."""
        (wrong, right), (max_guess, max_slip) = counts.T, asymptote_caps(items)
        p, fixed = (right + 1) / (right + wrong + 2), with_all_four(items.fixed)
        a = self.unit * np.exp(rng.uniform(-0.7, 0.9, len(p)))
        c = np.minimum(np.minimum(p, 0.35), max_guess) * rng.uniform(0.1, 0.9, len(p))
        d = np.minimum(np.minimum(1 - p, 0.2), max_slip) * rng.uniform(0.02, 0.7, len(p))
        c = np.where(items.is_free("c"), c, fixed[2])
        d = np.where(items.is_free("d"), np.minimum(d, (1 - c) / 2), fixed[3])
        b = -special.ndtri(np.clip((p - c) / (1 - c - d), 0.002, 0.998)) * np.hypot(self.unit, a)
        return np.where(items.free, [a, b, c, d][: self.size], items.fixed)

    def describe_fixed(self, items: ItemSet) -> dict[str, str]:
        names, text = np.array(items.names, object), {}
        if self.size > 2 and (held := ~items.is_anchor & ~items.is_free("c")).any():
            which = listing(names[held]) if items.is_free("c").any() else "every estimated item"
            text["c, where fixed"] = f"fixed at {show_range(items.fixed[2, held])} for {which}"
        if items.is_anchor.any():
            text["anchors"] = f"fixed at their known values: {listing(names[items.is_anchor])}"
        return text

    def coordinates(self, items: ItemSet, standard: Array, counts: Array) -> Coordinates:
        values = pad_to_lanes(with_all_four(standard))
        to_coordinates(values, _limits(items), self.unit**2)
        free = np.array([items.is_free(name) for name in _ALL_FOUR])
        return Coordinates(values[:, :, : len(items.names)].swapaxes(1, 2), free.T)

    def stan_data(self, items: ItemSet, counts: Array) -> dict[str, Any]:
        estimated, (max_guess, max_slip) = ~items.is_anchor, asymptote_caps(items)
        data = {
            "I": len(items.names),
            "logistic": int(self.logistic),
            "fixed": np.nan_to_num(with_all_four(items.fixed)),
            "max_guess": max_guess,
            "max_slip": max_slip,
        }
        for size, name, chosen in (
            ("N_free", "free", estimated),
            ("N_sloped", "sloped", items.is_free("a")[estimated]),
            ("N_guess", "guessing", items.is_free("c")[estimated]),
            ("N_slip", "slipping", items.is_free("d")[estimated]),
        ):
            data |= {size: chosen.sum(), name: np.flatnonzero(chosen) + 1}
        return data | _NO_ORDERED_ITEMS

    def new_chain(
        self,
        items: ItemSet,
        standard: Array,
        counts: Array,
        streams: Array,
        effort: int,
        categories: ArrayLike = 2,
    ) -> OgiveChain:
        """It leaves alone the curves of any items with more `categories` than two."""
        answers = counts.sum(1)
        coding = Coding.plain(np.broadcast_to(categories, len(answers)))
        limits = _limits(items, coding.categories == 2)
        free = np.array([limits.free_a, limits.estimated, limits.free_c, limits.free_d])
        # The first proposals are as wide as the prior for an item that nobody answered.
        widths = free * 5 / np.sqrt(25 + np.pad(answers, (0, free.shape[1] - len(answers))))
        return OgiveChain.new(
            values=pad_to_lanes(with_all_four(standard)),
            proposal=(np.eye(4)[:, :, None] * widths).astype(np.float32),
            streams=streams,
            limits=limits,
            first_codes=coding.first_codes.astype(np.int64),
            is_binary=coding.categories == 2,
            ordered=None,
            size=len(answers),
            parameters=self.size,
            logistic=self.logistic,
            link_variance=self.unit**2,
            has_asymptotes=bool(items.free[2:].any()),
            steps=_STEPS * effort,
        )

    def jump_slowness(self, items: ItemSet, values: Array | None) -> Array:
        can_jump = items.free[2:].any(0)
        if values is None:
            return can_jump.astype(float)
        shape = np.delete(values, 1, axis=-2)  # the threshold follows from the others
        shape[:, :, 0] = np.log(shape[:, :, 0])
        # Variance over mean squared step is about half the autocorrelation time, and is large for
        # chains that sit in different modes.
        steps = np.square(np.diff(shape, axis=1)).mean((0, 1))
        return (shape.var((0, 1)) / (steps + 1e-30)).max(0) * can_jump


@dataclass(frozen=True)
class Rasch(Ogive):
    """The 2PL with every slope at 1, which leaves the sd of ability to be estimated."""

    size: int = 2
    logistic: bool = True
    fixes_slopes = True

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(name="rasch", formula=self.formula.replace("a * ", "", 1))

    def needs(self, items: ItemSet) -> set[str]:
        return {"fit rasch"}


def as_ogive(family: Family) -> Ogive:
    """For what is written for the ogives alone."""
    if not isinstance(family, Ogive):
        raise InputError(f"This works only for right-or-wrong items, not for {family.name}.")
    return family


def unpack(values: Array, axis: int = -2) -> tuple[Any, ...]:
    """Views of a, b, c and d, with 0 for those that the values lack."""
    return (*np.moveaxis(values, axis, 0), 0.0, 0.0)[:4]


def with_all_four(values: Array) -> Array:
    """(..., 4, items), with zeros for the asymptotes that the values lack."""
    return np.stack(np.broadcast_arrays(*unpack(values)), axis=-2)


def asymptote_caps(items: ItemSet) -> Array:
    """The caps on c and on d, (2, items). 1 is none."""
    return np.minimum([items.row(items.caps, name, 1.0) for name in "cd"], 1.0)


def _limits(items: ItemSet, is_binary: Array | bool = True) -> Limits:
    estimated = ~items.is_anchor
    free = [
        estimated,
        estimated & is_binary,
        *map(items.is_free, "acd"),
        ~items.is_free("a") & is_binary,
    ]
    known = np.nan_to_num(with_all_four(items.fixed))
    known[0] += items.is_free("a")  # unused, but it keeps the spare lanes' slopes positive
    masks = pad_to_lanes(np.array(free), 0)  # the spare lanes never move
    return Limits(*masks, *pad_to_lanes(np.vstack([known, asymptote_caps(items)])))
