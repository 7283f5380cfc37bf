"""The scale on which abilities are reported, and the cuts on it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.data.enem import SCALES
from irtstan.errors import InputError, listed, spell

Scale = tuple[float, float] | str | None  # a mean and an sd, or a name such as "enem:MT"
Cuts = float | Sequence[float] | None
_FARTHEST_CUT = 20.0  # in units of ability


class Reporting(NamedTuple):
    """Checked `ReportingOptions`. A fit records its own, which later calls take by default."""

    scale: Scale = None
    cuts: tuple[float, ...] = ()  # on that scale, in rising order
    title: str | None = None
    alike: bool = True
    # The mean and sd of theta that a scale's own mean and sd stand for.
    reference_moments: tuple[float, float] = (0.0, 1.0)

    def updated(
        self, scale: Scale = None, cut: Cuts = None, title: Any = None, alike: bool | None = None
    ) -> Reporting:
        """With whatever is given. Cuts that stay are carried over to a new scale."""
        if alike not in (None, True, False):
            raise InputError(f"{spell('alike')} must be True or False, not {alike!r}.")
        scale = self.scale if scale is None else scale
        centre, unit = check_scale(scale)
        result = self._replace(
            scale=scale if isinstance(scale, str | None) else (centre, unit),
            title=self.title if title is None else str(title).encode(errors="replace").decode(),
            alike=self.alike if alike is None else bool(alike),
        )
        if cut is None:
            is_same = result.transform == self.transform
            cut = self.cuts if is_same else result.reported(self.cut_abilities).round(9).tolist()
        return result._replace(cuts=_check_cuts(cut, centre, unit))

    def to_record(self) -> dict[str, Any]:
        """Return the arguments of `updated` that differ from the defaults, in JSON's types."""
        scale = list(self.scale) if isinstance(self.scale, tuple) else self.scale
        given = {"scale": scale, "cut": list(self.cuts), "title": self.title}
        record = {name: value for name, value in given.items() if value}
        return record if self.alike else record | {"alike": False}

    @property
    def transform(self) -> tuple[float, float]:
        """The intercept and slope that map theta to the reported scale. (0, 1) is theta itself."""
        mean, sd = check_scale(self.scale)
        theta_mean, theta_sd = (0, 1) if (mean, sd) == (0, 1) else self.reference_moments
        return mean - sd * theta_mean / theta_sd, sd / theta_sd

    @property
    def unit(self) -> float:
        return self.transform[1]

    @property
    def decimals(self) -> int:
        """Enough to show a hundredth of an sd."""
        return max(2 - math.floor(math.log10(check_scale(self.scale)[1])), 1)

    @property
    def cut_abilities(self) -> Array:
        centre, unit = self.transform
        return (np.array(self.cuts) - centre) / unit

    def reported(self, theta: Any) -> Any:
        centre, unit = self.transform
        return centre + unit * theta


def check_scale(scale: Scale) -> tuple[float, float]:
    """The reporting scale's mean and sd."""
    if isinstance(scale, str) and (area := enem_area(scale)) in SCALES:
        return SCALES[area]
    try:
        mean, sd = (0.0, 1.0) if scale is None else map(float, scale)
    except TypeError, ValueError:
        mean = sd = math.nan
    if isinstance(scale, str) or not (math.isfinite(mean) and 0 < sd < math.inf):
        raise InputError(
            f"{spell('scale')} must be a mean and a positive sd, or one of "
            f"{', '.join(f'enem:{area}' for area in SCALES)}, not {scale!r}."
        )
    return mean, sd


def enem_area(scale: str) -> str:
    """The area that a scale such as "enem:MT" names."""
    exam, _, area = scale.upper().partition(":")
    return area if exam == "ENEM" else ""


def _check_cuts(given: Cuts, centre: float, unit: float) -> tuple[float, ...]:
    try:
        cuts = sorted({float(x) + 0.0 for x in listed(given)})
    except TypeError, ValueError:
        raise InputError(f"A cut must be a number, not {given!r}.") from None
    for cut in cuts:
        if not abs(cut - centre) <= _FARTHEST_CUT * unit:
            raise InputError(
                f"The cut {cut:g} is far off the reported scale, whose mean is {centre:g} and sd "
                f"{unit:g}. A cut is an ability, not a raw score. If it is on another scale, give "
                f"{spell('scale', ...)}."
            )
    return tuple(cuts)


def chance_columns(cuts: Sequence[float]) -> list[str]:
    return [f"chance_{cut:.15g}" for cut in cuts]
