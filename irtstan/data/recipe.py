"""How background columns become a design. It is saved with a fit, to code new persons alike."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.design import Design
from irtstan.data.table import find_name
from irtstan.data.text import cell_text
from irtstan.errors import InputError, listing

NO_VALUE = "missing"  # the name of the group, or of the term, for persons with an empty cell
_NO_LEVEL = ""
# A new covariate value may lie beyond the fitted range by the larger of these multiples of that
# range and of the term's scale. If a fit saved no range, the last multiple of the scale applies.
_RANGE_MARGIN, _SCALE_MARGIN, _SCALE_MARGIN_WITHOUT_RANGE = 2.0, 5.0, 25.0


@dataclass(frozen=True)
class Term:
    """One column of the design: (value - centre) / scale."""

    column: str
    kind: Literal["number", "level", "log weight"]  # only fits saved in format 2 have the last
    level: str = _NO_LEVEL  # the value is 1 for persons who have it; with none, for empty cells
    fill: float = 0.0  # the value for an empty cell
    centre: float = 0.0
    scale: float = 1.0
    minimum: float | None = None  # of a number, among the fitted persons
    maximum: float | None = None

    @property
    def name(self) -> str:
        if self.kind == "level":
            return f"{self.column}[{self.level or NO_VALUE}]"
        return self.column if self.kind == "number" else f"log({self.column})"

    def values(self, cells: pd.Series) -> Array:
        if self.kind == "level":
            return (as_levels(cells) == self.level if self.level else cells.isna()).astype(float)
        numbers = as_numbers(cells)
        if self.kind == "log weight":
            numbers = np.log(np.where(numbers > 0, numbers, np.nan))
        return np.nan_to_num(numbers, nan=self.fill)

    def require_in_range(self, cells: pd.Series) -> None:
        """Refuse new values of a number that lie far outside the fitted ones."""
        if self.minimum is None or self.maximum is None:
            low, high, margin = self.fill, self.fill, _SCALE_MARGIN_WITHOUT_RANGE * self.scale
        else:
            low, high = self.minimum, self.maximum
            margin = max(_RANGE_MARGIN * (high - low), _SCALE_MARGIN * self.scale)
        numbers = as_numbers(cells)
        if (is_outside := (numbers < low - margin) | (numbers > high + margin)).any():
            raise InputError(
                f"{describe_values(cells[is_outside])}, far outside the fitted values, whose mean "
                f"is {self.fill:.4g}. The fit accepts {low - margin:.4g} to {high + margin:.4g}. "
                "Correct the value or, if it is a code for a missing value, empty the cell."
            )


@dataclass(frozen=True)
class Recipe:
    group: str | None = None  # the column
    levels: tuple[str, ...] = (_NO_LEVEL,)  # of the groups, the reference first
    terms: tuple[Term, ...] = ()
    base_levels: tuple[tuple[str, str], ...] = ()  # by column, the category that has no term
    split: tuple[str, ...] = ()  # the items that have their own parameters in each group
    # A linked fit's groups and terms. They come first, so its reference group sets the scale.
    earlier_groups: tuple[str, ...] = ()
    earlier_terms: tuple[Term, ...] = ()
    links: int = 0

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Recipe:
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in saved.items()
        }
        fields |= {x: tuple(Term(**term) for term in saved[x]) for x in ("terms", "earlier_terms")}
        fields["base_levels"] = tuple(map(tuple, saved["base_levels"]))
        return cls(**fields)

    @property
    def own_groups(self) -> tuple[str, ...]:
        if self.group is None:
            return ("new" if self.links else "all",)
        return tuple(level or f"({NO_VALUE})" for level in self.levels)

    @property
    def group_names(self) -> tuple[str, ...]:
        return self.earlier_groups + self.own_groups

    @property
    def all_terms(self) -> tuple[Term, ...]:
        return self.earlier_terms + self.terms

    @property
    def term_names(self) -> tuple[str, ...]:
        return tuple(term.name for term in self.all_terms)

    @property
    def columns(self) -> list[str]:
        """Those that the population is conditioned on."""
        names = [self.group, *(term.column for term in self.terms)]
        return list(dict.fromkeys(name for name in names if name is not None))

    def check_new(self, background: pd.DataFrame) -> list[str]:
        """Refuse a missing column or an extreme value, and return notes on empty cells."""
        held = {name.lower() for name in background}
        if lacking := [name for name in self.columns if name.lower() not in held]:
            raise InputError(
                f"This fit's abilities depend on {listing(lacking)}, which the new responses "
                "lack as background. Add it. Only scores under one prior, the default, need none."
            )
        for term in self.terms:
            if term.kind == "number":
                term.require_in_range(column_of(background, term.column))
        expected = {term.column for term in self.terms if term.kind == "level" and not term.level}
        return [
            f"Column {name!r} is empty for {empty.sum():,} persons, who are given a typical value."
            for name in dict.fromkeys(
                term.column for term in self.terms if term.column not in expected
            )
            if (empty := column_of(background, name).isna()).any()
        ]

    def design(self, background: pd.DataFrame, persons: int) -> Design:
        group = np.zeros(persons, np.int64)
        if self.group is not None:
            group = _positions(column_of(background, self.group), self.levels, "group")
        for name, base in self.base_levels:
            known = [base, *(x.level for x in self.terms if x.column == name)]
            _positions(column_of(background, name).dropna(), tuple(known), "category")
        covariates = np.zeros((persons, len(self.all_terms)), np.float32)
        for at, term in enumerate(self.terms, len(self.earlier_terms)):
            values = term.values(column_of(background, term.column))
            covariates[:, at] = (values - term.centre) / term.scale
        group = len(self.earlier_groups) + group
        return Design(len(self.group_names), group, covariates, np.ones(persons))

    def drop_log_weights(self) -> Recipe:
        terms, earlier_terms = (
            tuple(term for term in terms if term.kind != "log weight")
            for terms in (self.terms, self.earlier_terms)
        )
        return replace(self, terms=terms, earlier_terms=earlier_terms)


def column_of(background: pd.DataFrame, name: str) -> pd.Series:
    at = find_name(name, list(background), "The table of responses", "background column")
    return background.iloc[:, at]


def describe_values(cells: pd.Series) -> str:
    """Return the start of an error message that names the column, its values and their persons."""
    values = listing(map(cell_text, cells.unique().tolist()), 4)
    return f"Column {cells.name!r} holds {values} for person {listing(cells.index, 4)}"


def as_levels(cells: pd.Series) -> pd.Categorical:
    """As text, in sorted order: numbers by value, and words by letter. An empty cell is last."""
    codes, levels = pd.factorize(cells, sort=True, use_na_sentinel=False)
    return pd.Categorical.from_codes(codes, [cell_text(level) for level in levels.tolist()])


def as_numbers(cells: pd.Series) -> Array:
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    if (strange := cells.notna().to_numpy() & ~np.isfinite(numbers)).any():
        raise InputError(
            f"Column {cells.name!r} must hold numbers, but it holds "
            f"{listing(map(repr, cells[strange].unique().tolist()), 4)}."
        )
    return numbers


def _positions(cells: pd.Series, known: tuple[str, ...], kind: str) -> Array:
    levels = as_levels(cells)
    places = pd.Index(known).get_indexer(levels.categories)
    if (places < 0).any():
        unknown = (repr(x) if x else "an empty cell" for x in levels.categories[places < 0])
        raise InputError(
            f"Column {cells.name!r} holds {listing(unknown)}, and the fit has no such {kind}. It "
            f"knows {listing(filter(None, known))}."
        )
    return places[levels.codes]
