"""The background columns that options name: those of the model, and those of a survey's design."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any

from irtstan.data.background import match_items
from irtstan.errors import InputError, listed, listing, spell
from irtstan.options.declaring import given_names
from irtstan.options.reading import ReadingOptions

_REPLICATE_METHODS = "jk1", "jk2", "brr", "fay"


@dataclass(frozen=True)
class SurveyRoles:
    """The reading options of these names. A fit saves them under the same names."""

    weights: str | None = None
    clusters: str | None = None
    strata: str | None = None
    replicate_weights: str | None = None
    replicate_method: str | None = None
    fay_factor: float = 0.5
    jackknife_zones: tuple[str, ...] | None = None

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> SurveyRoles:
        roles = cls(**saved)
        return replace(
            roles, jackknife_zones=roles.jackknife_zones and tuple(roles.jackknife_zones)
        )

    @property
    def is_given(self) -> bool:
        return self != SurveyRoles()

    @property
    def has_clusters(self) -> bool:
        """Whether the variance allows for clusters, in any of the three ways."""
        return any((self.clusters, self.replicate_weights, self.jackknife_zones))

    @property
    def named_columns(self) -> list[str]:
        names = self.weights, self.clusters, self.strata, *(self.jackknife_zones or ())
        return [name for name in names if name is not None]

    def apply_options(self, options: ReadingOptions) -> SurveyRoles:
        given = {x.name: getattr(options, x.name) for x in fields(self)}
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() & {"weights", "clusters", "strata"}:
            given[name] = _parse_column_name(name, given[name])
        if "replicate_weights" in given:
            given["replicate_weights"] = ",".join(map(str, listed(given["replicate_weights"])))
        if "replicate_method" in given:
            given["replicate_method"] = str(given["replicate_method"]).lower()
        if "jackknife_zones" in given:
            given["jackknife_zones"] = tuple(given_names(given["jackknife_zones"]))
        roles = replace(self, **given)
        roles._validate(has_fay_factor="fay_factor" in given)
        return replace(roles, fay_factor=float(roles.fay_factor))

    def find_replicate_columns(self, names: Sequence[str], source: str) -> list[str]:
        """Return those of `names` that the pattern matches, but for the design's other columns."""
        if self.replicate_weights is None:
            return []
        others = {name.lower() for name in self.named_columns}
        matches = match_items([self.replicate_weights], names, source, lenient=True)
        columns = [names[index] for index in matches if names[index].lower() not in others]
        if len(columns) < 2:
            raise InputError(
                f"{spell('replicate_weights', self.replicate_weights)} must match at least two "
                f"columns of {source}, but it matches {listing(columns) or 'none'}."
            )
        return columns

    def _validate(self, *, has_fay_factor: bool) -> None:
        designs = {
            "clusters" if self.clusters else "strata": self.clusters or self.strata,
            "replicate_weights": self.replicate_weights,
            "jackknife_zones": self.jackknife_zones,
        }
        if len(given := [spell(name) for name, value in designs.items() if value]) > 1:
            raise InputError(f"{' and '.join(given)} each describe the whole design. Give one.")
        if self.jackknife_zones is not None and len(self.jackknife_zones) != 2:
            raise InputError(f"{spell('jackknife_zones')} takes two column names: ZONE,INDICATOR.")
        if self.replicate_weights is None and self.replicate_method is not None:
            raise InputError(
                f"{spell('replicate_method')} needs {spell('replicate_weights', ...)}."
            )
        if self.replicate_weights is not None and self.replicate_method not in _REPLICATE_METHODS:
            raise InputError(
                f"With replicate weights, {spell('replicate_method')} must be one of "
                f"{listing(_REPLICATE_METHODS)}. The survey's manual says which."
            )
        if has_fay_factor and self.replicate_method != "fay":
            raise InputError(f"{spell('fay_factor')} needs {spell('replicate_method', 'fay')}.")
        if not (isinstance(self.fay_factor, Real) and 0 <= self.fay_factor < 1):
            raise InputError(
                f"{spell('fay_factor')} must be at least 0 and below 1, not {self.fay_factor!r}."
            )


@dataclass(frozen=True)
class Roles:
    group: str | None = None
    covariates: tuple[str, ...] = ()
    survey: SurveyRoles = field(default_factory=SurveyRoles)
    missing_codes: frozenset[str] = frozenset()  # of the items, which a column may hold too

    def updated(self, options: ReadingOptions) -> Roles:
        """With any roles that the `options` give."""
        return Roles(
            self.group if options.group is None else _parse_column_name("group", options.group),
            self.covariates
            if options.covariates is None
            else tuple(given_names(options.covariates)),
            self.survey.apply_options(options),
            self.missing_codes,
        )

    @property
    def model_columns(self) -> list[str]:
        return [name for name in (self.group, *self.covariates) if name is not None]

    def find_columns(self, names: Sequence[str], source: str) -> list[str]:
        """Return every column with a role, given the `names` that a pattern may match."""
        replicates = self.survey.find_replicate_columns(names, source)
        return [*self.model_columns, *self.survey.named_columns, *replicates]


def _parse_column_name(option: str, value: Any) -> str:
    if len(names := listed(value)) != 1:
        raise InputError(f"{spell(option)} takes the name of one column.")
    return str(names[0])
