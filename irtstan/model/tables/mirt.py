"""R mirt's columns, in which an intercept is the negative of a threshold."""

import re

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.item_sheet import ItemSheet
from irtstan.errors import InputError, listing
from irtstan.model.families.base import LACKING, Family
from irtstan.model.families.ogive.family import LOGISTIC_SCALE, as_ogive, with_all_four
from irtstan.model.families.ordered.family import OrderedFamily


def numbered_columns(sheet: ItemSheet, prefix: str, first: int) -> Array:
    """(columns, items): those such as d1, d2 and so on, as far as they go on."""
    numbers = [int(x[len(prefix) :]) for x in sheet.columns if re.fullmatch(rf"{prefix}\d\d?", x)]
    columns = [sheet.numbers(f"{prefix}{k}") for k in range(first, max(numbers, default=-1) + 1)]
    return np.array(columns).reshape(-1, len(sheet.names))


def read_mirt_thresholds(sheet: ItemSheet) -> tuple[str, Array]:
    """The kind of the ordered items, and (thresholds, items) with NaN for any that are lacking.

    A graded item has the intercepts d1, d2, ... Partial credit has d0 = 0 too, and each of its
    intercepts is the sum of the steps so far.
    """
    if sheet.has("b1"):
        raise InputError(
            f"{sheet.source} has the column 'b1', as mirt's grsm, grsmIRT, rsm, gpcmIRT and ggum "
            "items and IRTpars=TRUE do, each with another meaning. Give the slope 'a1' and the "
            "intercepts 'd1', 'd2', ... of graded or gpcm items."
        )
    intercepts, scoring = numbered_columns(sheet, "d", 1), numbered_columns(sheet, "ak", 0)
    if (odd := (np.abs(scoring - np.arange(len(scoring))[:, None]) > 1e-9).any(0)).any():
        raise InputError(
            f"In {sheet.source}, {listing(sheet.names[odd])} has ak other than 0, 1, 2 and so on. "
            "That is a nominal item, which irtstan does not score."
        )
    zeroth = sheet.numbers("d0", default=np.nan)
    is_partial, is_ordered = ~np.isnan(zeroth), (~np.isnan(intercepts)).sum(0) > 1
    if not is_partial.any():
        return "graded", -intercepts
    if (is_ordered & ~is_partial).any():
        raise InputError(f"{sheet.source} has both graded and partial-credit items. Use one kind.")
    return "gpcm", -np.diff(intercepts, axis=0, prepend=np.nan_to_num(zeroth)[None])


def to_mirt(family: Family, values: Array, names: tuple[str, ...]) -> pd.DataFrame:
    """A normal ogive has no exact logistic form, and the label says so."""
    ogive, is_binary = as_ogive(family.core), family.categories(values) == 2
    scale = np.full(len(names), LOGISTIC_SCALE / ogive.unit)
    if isinstance(family, OrderedFamily):
        scale[~is_binary] = LOGISTIC_SCALE / family.kind.binary.unit
    _, b, c, d = np.where(is_binary, with_all_four(values[: ogive.size]), np.nan)
    approximate = f"mirt (approximate: normal ogive x {LOGISTIC_SCALE})"
    table = {"item": names, "convention": np.where(scale == 1, "mirt", approximate)}
    columns = {"a1": scale * values[0]}
    if is_binary.any():
        columns |= {"d": -scale * b, "g": c, "u": 1 - d}
    if isinstance(family, OrderedFamily) and family.size:
        thresholds = values[ogive.size :]
        intercepts, first = np.where(thresholds == LACKING, np.nan, -scale * thresholds), 1
        if not family.kind.graded:
            intercepts, first = np.vstack([0 * intercepts[:1] + 0.0, intercepts.cumsum(0)]), 0
            columns |= {f"ak{k}": 0 * row + k for k, row in enumerate(intercepts)}
        columns |= {f"d{k}": row for k, row in enumerate(intercepts, first)}
    return pd.DataFrame(table | columns)
