"""`items.csv`: a row an item, with all that scoring from it needs."""

from typing import Any

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.coding import Coding
from irtstan.data.responses import Responses
from irtstan.model.families.base import LACKING, ItemSet
from irtstan.model.pooled import Pooled

_FARTHEST_DIFFICULTY = 7.0  # in sds of ability


def item_table(items: ItemSet, draws: Pooled, responses: Responses) -> pd.DataFrame:
    """A parameter that an item lacks is empty, and one that all items lack has no column."""
    table: dict[str, Any] = {
        "item": items.names,
        "model": items.family.item_models(items.fixed),
        "n": responses.item_counts.sum(1),
        "proportion_correct": responses.proportion_correct,
    }
    for name, fixed in zip(items.family.parameters, items.fixed, strict=True):
        if (has := fixed != LACKING).any():
            values = np.where(has, draws[name], np.nan)
            table[name] = np.where(np.isfinite(fixed), fixed, values.mean(0))
            table[f"{name}_sd"] = values.std(0, ddof=1) * np.isnan(fixed)
    table["difficulty"] = _difficulty(items, draws)
    return pd.DataFrame(table | coding_columns(responses.coding))


def _difficulty(items: ItemSet, draws: Pooled) -> Array:
    """Empty for an item so flat that its curve turns far beyond any person."""
    found = np.median(items.family.difficulty(draws.item_values), axis=0)
    mean, sd = draws.frames.mean(0)
    is_flat = items.is_free("a") & (np.abs(found - mean) > _FARTHEST_DIFFICULTY * sd)
    return np.where(is_flat, np.nan, found)


def coding_columns(coding: Coding) -> dict[str, Array]:
    """How the answers are typed, where that is anything but 0 and 1."""
    columns = {}
    if coding.lowest.any() or coding.categories.max() > 2:
        columns["lowest"] = coding.lowest
    if coding.is_reversed.any():
        columns["reversed"] = coding.is_reversed
    return columns
