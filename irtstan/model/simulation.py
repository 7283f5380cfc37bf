"""Simulated responses, drawn as in the dissertation's studies."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.coding import Coding
from irtstan.data.limits import MAX_VALUE, check_memory, check_size
from irtstan.data.responses import MISSING, Responses, Simulation, chunks, item_positions
from irtstan.errors import InputError, listed, require_count, spell
from irtstan.model.families import get_family
from irtstan.model.families.base import LACKING, Family, ItemSet

STUDIES = {1: (20, 500), 2: (40, 2_000), 3: (60, 10_000)}  # items, persons
_USUAL_CATEGORIES = 4


def simulate(
    *,
    study: int | None = None,
    items: int | None = None,
    persons: int | None = None,
    model: str = "3pno",
    seed: int | None = None,
    missing: float = 0.0,
    categories: int | Sequence[int] | None = None,
    groups: Mapping[str, float | tuple[float, float]] | None = None,
    covariates: Mapping[str, float] | None = None,
    dif: Mapping[str, float] | None = None,
) -> Simulation:
    """Simulate responses as in the dissertation's studies. Ability is N(0, 1) by default.

    Args:
        study: 1, 2 or 3, for 500 x 20, 2,000 x 40 or 10,000 x 60. Or give both of the next two.
        items: how many.
        persons: how many.
        model: as in `fit`.
        seed: the same seed gives the same data.
        missing: the share of cells that are left empty, at random.
        categories: how many, for an ordered model; by default 4. With two models, the last quarter
            of the items have them. Or a list, with a number for each item.
        groups: by name, each group's mean ability, or its mean and sd. They share the persons
            equally, and are in the background column `group`.
        covariates: by name, the coefficient of a standard normal background column.
        dif: by item name, how much harder it is, in ability, for every group but the first.

    Returns:
        `Responses` that also have `true_items` and `true_abilities`.

    Example:
        >>> irtstan.simulate(study=1, seed=1)
        Responses(500 persons x 20 items, 0% missing)
    """
    if study is not None:
        if study not in STUDIES or items is not None or persons is not None:
            raise InputError("Give study 1, 2 or 3, or else the numbers of items and persons.")
        items, persons = STUDIES[study]
    if items is None or persons is None:
        raise InputError("Give a study, or both the number of items and the number of persons.")
    require_count("items", items, 2)
    require_count("persons", persons, 1)
    require_count("seed", seed, 0)
    if not 0 <= missing < 1:
        raise InputError(f"missing must be a share in [0, 1), not {missing}.")
    check_size(persons, items)
    check_memory(5.0 * persons * items, "This simulation", "Ask for fewer persons.")

    family, rng = get_family(model), np.random.default_rng(seed)
    names = [f"item{number}" for number in range(1, items + 1)]
    coding = Coding.plain(_categories(family, categories, items))
    blank = ItemSet.plain(family, tuple(names), coding.categories)
    family, values = blank.family, blank.family.typical_values(blank, rng)
    theta, background = _population(persons, groups, covariates, rng)
    harder = pd.Series(0.0, names)
    if dif:
        if not groups or len(groups) < 2:
            raise InputError(f"{spell('dif')} needs two or more {spell('groups')}.")
        shifts = _numbers("dif", dif)
        harder.iloc[item_positions(list(shifts), names)] = [x[0] for x in shifts.values()]
        is_focal = (background["group"] != str(next(iter(groups)))).to_numpy()
    matrix = np.empty((persons, items), np.int8)
    for rows in chunks(persons, items * int(coding.points.max())):
        felt = theta[rows] - np.outer(harder, is_focal[rows]) if dif else theta[rows]
        chances = family.at_least(values, felt)
        matrix[rows] = (chances > rng.random(shape := chances.shape[:0:-1]).T).sum(0).T
        if missing:
            matrix[rows][rng.random(shape) < missing] = MISSING

    truth = pd.DataFrame(
        np.where(values == LACKING, np.nan, values).T,
        index=pd.Index(names, name="item"),
        columns=family.parameters,
    )
    truth.insert(0, "model", family.item_models(values))
    drawn = Responses.from_matrix(matrix, names, coding=coding)
    abilities = pd.Series(theta, index=drawn.persons.rename("person"), name="theta")
    return Simulation(
        drawn.items,
        drawn.persons,
        drawn.offsets,
        drawn.codes,
        drawn.coding,
        background=background.set_axis(abilities.index),
        true_items=truth,
        true_abilities=abilities,
    )


def _categories(family: Family, given: Any, items: int) -> Array:
    is_binary, each = family is family.core, listed(_USUAL_CATEGORIES if given is None else given)
    if is_binary and given is None:
        return np.full(items, 2)
    for count in each:
        require_count("categories", count, 2, optional=False)
    if len(each) not in (1, items) or max(each) > (2 if is_binary else MAX_VALUE + 1):
        raise InputError(
            f"{spell('categories')} must be one number, or one for each item: 2 for a "
            f"right-or-wrong model, and at most {MAX_VALUE + 1} for any other."
        )
    categories = np.resize(each, items)
    if "," in family.name and len(each) == 1:
        categories[: 3 * items // 4] = 2
    return categories


def _population(
    persons: int, groups: Any, covariates: Any, rng: np.random.Generator
) -> tuple[Array, pd.DataFrame]:
    """Abilities, and the background columns that they depend on."""
    theta, background = rng.standard_normal(persons), pd.DataFrame(index=range(persons))
    if groups:
        given = _numbers("groups", groups, most=2)
        means, sds = np.array([[*x, 1.0][:2] for x in given.values()]).T
        if (sds <= 0).any():
            raise InputError(f"Every sd in {spell('groups')} must be above 0.")
        group = np.arange(persons) * len(given) // persons
        theta = means[group] + sds[group] * theta
        background["group"] = pd.Categorical(np.array(list(given), object)[group])
    for name, (coefficient,) in _numbers("covariates", covariates or {}).items():
        if name in background:
            raise InputError(f"A covariate cannot be named {name!r}, as the groups' column is.")
        background[name] = rng.standard_normal(persons).round(4)
        theta += coefficient * background[name].to_numpy()
    return theta, background


def _numbers(option: str, given: Any, most: int = 1) -> dict[str, list[float]]:
    """For each name, from one to `most` finite numbers."""
    with suppress(AttributeError, TypeError, ValueError):
        found = {str(name): list(map(float, listed(value))) for name, value in given.items()}
        if all(0 < len(x) <= most and np.isfinite(x).all() for x in found.values()):
            return found
    wanted = "a number" if most == 1 else "a mean, or a mean and an sd"
    raise InputError(f"{spell(option)} must give each name {wanted}, not {given!r}.")
