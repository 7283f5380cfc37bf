"""From the columns that the user named to a recipe, refusing any that could not be estimated."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.limits import MAX_GROUPS, MAX_TERMS, check_memory
from irtstan.data.outliers import find_outliers
from irtstan.data.recipe import (
    NO_VALUE,
    Recipe,
    Term,
    as_levels,
    as_numbers,
    column_of,
    describe_values,
)
from irtstan.data.roles import Roles
from irtstan.data.table import find_name
from irtstan.data.text import as_answer, as_number, cell_text
from irtstan.errors import InputError, listing, spell

_MOST_NUMBERED_CATEGORIES = 12  # with more, numbers among words are a measurement with typos
_COLLINEAR = 1e-6  # the share of a term's variance that those before it must leave
# A group cannot be the default reference if it has fewer persons than one of these counts, and
# less than the paired proportion of the largest group.
_SMALL_GROUP_LIMITS = (30, 0.5), (100, 0.1)


def write_recipe(
    background: pd.DataFrame, roles: Roles, reference: object, persons: int
) -> tuple[Recipe, list[str]]:
    """The recipe, and notes on what was done about empty cells."""
    columns = [column_of(background, name) for name in roles.model_columns]
    if repeated := [x for x, times in Counter(y.name for y in columns).items() if times > 1]:
        raise InputError(f"Column {listing(repeated)} is named twice. Give a column one role.")
    notes = [note for cells in columns for note in _coded_as_missing(cells, roles.missing_codes)]

    recipe = Recipe()
    if roles.group is not None:
        cells = column_of(background, roles.group)
        recipe = Recipe(str(cells.name), _groups(cells, reference))
        notes += _empty_cells(cells, f"They form the group ({NO_VALUE}).")
    terms: list[Term] = []
    for name in roles.covariates:
        cells = column_of(background, name)
        own, base = _terms(cells)
        terms += own
        if base is not None:
            recipe = replace(recipe, base_levels=(*recipe.base_levels, (str(cells.name), base)))
        if base is not None and any(as_number(x) is not None for x in cells.cat.categories):
            notes.append(
                f"Column {cells.name!r} is not all plain numbers, so its values are categories: "
                f"{listing(cells.cat.categories)}."
            )
        notes += _empty_cells(cells, f"They stay in, with the term {cells.name}[{NO_VALUE}].")
    if len(terms) > MAX_TERMS:
        raise InputError(
            f"The covariates make {len(terms):,} terms, past the limit of {MAX_TERMS}. A column of "
            "words has a term for each category but one."
        )
    needed = 24.0 * (persons + len(recipe.levels) * len(terms)) * len(terms)
    check_memory(needed, "The regression", "Use fewer covariates, or a sample.")
    return _with_terms(recipe, terms, background, persons), notes


def _coded_as_missing(cells: pd.Series, codes: frozenset[str]) -> list[str]:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        held = sorted(codes & set(map(as_answer, cells.cat.categories)))
    else:
        held = [code for code in sorted(codes) if (cells == as_number(code)).any()]
    note = (
        f"Column {cells.name!r} holds {listing(held)}, which {spell('missing')} names. That "
        "applies to items only: if it means no answer here too, empty those cells."
    )
    return [note] if held else []


def _empty_cells(cells: pd.Series, remedy: str) -> list[str]:
    if not (empty := cells.isna()).any():
        return []
    who = listing(cells.index[empty], 3)
    return [f"Column {cells.name!r} is empty for {empty.sum():,} persons ({who}). {remedy}"]


def _require_usable(cells: pd.Series) -> None:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        words = cells.cat.categories.astype(str)
        if len(alike := words[words.str.casefold().duplicated(keep=False)]):
            raise InputError(
                f"Column {cells.name!r} holds {listing(map(repr, alike))}, which differ only in "
                "case. Spell each category one way."
            )
    if cells.nunique() < 2:
        held = f"holds only {cell_text(cells.dropna().iloc[0])!r}" if cells.count() else "is empty"
        raise InputError(f"Column {cells.name!r} {held}, so it is constant. Leave it out.")


def _groups(cells: pd.Series, reference: object) -> tuple[str, ...]:
    _require_usable(cells)
    sizes = as_levels(cells).value_counts()
    if len(sizes) > MAX_GROUPS:
        raise InputError(
            f"Column {cells.name!r} has {len(sizes):,} different values, past the limit of "
            f"{MAX_GROUPS:,} groups. For a measurement, say {spell('covariates', cells.name)}."
        )
    if len(alone := sizes.index[sizes == 1]):
        which = listing(repr(level) if level else "an empty cell" for level in alone)
        raise InputError(
            f"In column {cells.name!r}, {which} makes a group of one person, which has no sd. "
            "Merge it with another, or delete the row."
        )
    levels = list(sizes.index)
    if reference is None:
        # Every interval on the scale inherits the sampling error of the reference group.
        min_size = max(min(count, part * sizes.max()) for count, part in _SMALL_GROUP_LIMITS)
        index = int((sizes >= min_size).argmax())
    else:
        index = find_name(cell_text(reference), levels, f"Column {cells.name!r}", "group")
    return (levels.pop(index), *levels)


def _terms(cells: pd.Series) -> tuple[list[Term], str | None]:
    """A covariate's terms and, if it is of words, the category that the others are set against."""
    _require_usable(cells)
    name = str(cells.name)
    for_empty = [Term(name, "level")] * cells.hasnans
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        numbers = as_numbers(cells)
        _require_no_outliers(cells, numbers)
        # Two sds of a measurement are then like the step between two categories.
        scale = np.ptp(numbers[cells.notna()]) if cells.nunique() == 2 else 2 * np.nanstd(numbers)
        term = Term(name, "number", fill=float(np.nanmean(numbers)), scale=float(scale))
        term = replace(term, minimum=float(np.nanmin(numbers)), maximum=float(np.nanmax(numbers)))
        return [term, *for_empty], None
    base, *others = levels = list(as_levels(cells.dropna()).categories)
    words = [x for x in levels if as_number(x) is None]
    if words and len(levels) - len(words) > _MOST_NUMBERED_CATEGORIES:
        raise InputError(
            f"Column {name!r} holds mostly numbers, but also {listing(map(repr, words), 4)}. Make "
            "each a plain number, or empty the cell."
        )
    return [*(Term(name, "level", level) for level in others), *for_empty], base


def _require_no_outliers(cells: pd.Series, numbers: Array) -> None:
    if (is_outlier := np.isin(numbers, find_outliers(numbers))).any():
        others = numbers[~is_outlier]
        raise InputError(
            f"{describe_values(cells[is_outlier])}, but its other values run from "
            f"{np.nanmin(others):g} to {np.nanmax(others):g}. That outlier would determine the "
            "coefficient. If it is a code for a missing value, empty those cells. If it is real, "
            "cap the column or take its logarithm."
        )


def _with_terms(
    recipe: Recipe, terms: list[Term], background: pd.DataFrame, persons: int
) -> Recipe:
    """Centre each term on the reference group, and keep those that say something new."""
    is_reference = replace(recipe, base_levels=()).design(background, persons).group == 0
    shares = is_reference / is_reference.sum()
    terms = [replace(x, centre=float(shares @ x.values(background[x.column]))) for x in terms]
    products = replace(recipe, terms=tuple(terms)).design(background, persons).products
    sums, whole = products[:, 0, 1:], products[:, 1:, 1:].sum(0)
    within = whole - sums.T / products[:, 0, 0] @ sums

    kept: list[int] = []
    for at, term in sorted(enumerate(terms), key=lambda pair: not _is_users(pair[1])):
        fitted = np.linalg.solve(within[np.ix_(kept, kept)], within[kept, at])
        if within[at, at] - fitted @ within[kept, at] > _COLLINEAR * max(whole[at, at], 1e-3):
            kept.append(at)
        elif _is_users(term):
            raise _collinear(term, [terms[x] for x in kept], fitted, recipe.group)
    return replace(recipe, terms=tuple(terms[at] for at in sorted(kept)))


def _is_users(term: Term) -> bool:
    """The terms for empty cells are ours, and can be dropped without a word."""
    return term.kind == "number" or bool(term.level)


def _collinear(term: Term, earlier: list[Term], fitted: Array, group: str | None) -> InputError:
    others = [x.name for x, size in zip(earlier, fitted, strict=True) if abs(size) > 1e-3]
    return InputError(
        f"The covariate {term.name} is collinear with {listing(others or [group])}, so their "
        "effects cannot be told apart. Leave one of them out."
    )
