"""Tables of known item parameters, under a named convention. A table is never guessed at."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.categories import conformed
from irtstan.data.coding import Coding
from irtstan.data.item_sheet import ItemSheet
from irtstan.data.responses import Responses
from irtstan.data.text import as_answer
from irtstan.errors import InputError, listing, spell, warn
from irtstan.model.families import FAMILIES, get_family
from irtstan.model.families.base import Family
from irtstan.model.families.ogive.family import Ogive, as_ogive
from irtstan.model.families.ordered.family import OrderedFamily
from irtstan.model.populations.anchored import Anchored
from irtstan.model.tables.mirt import numbered_columns, read_mirt_thresholds

CONVENTIONS = {
    "inep": "c + (1 - c) / (1 + exp(-a (theta - b))), scored on INEP's 40 points",
    "mirt": "g + (u - g) / (1 + exp(-(a1 theta + d)))",
    "logistic": "c + (u - c) / (1 + exp(-a (theta - b)))",
    "logistic-1.7": "c + (u - c) / (1 + exp(-1.7 a (theta - b)))",
    "normal": "c + (u - c) Phi(a (theta - b))",
}
GROUP_COLUMNS = [variable.name for variable in Anchored().variables]
REFERENCE_COLUMNS = ["reference_mean", "reference_sd"]
_GUESSING = ("c", "g", "guess", "guessing", "nu_param_c")
# Columns that describe an item, and are known not to change its curve.
_DESCRIPTIVE = re.compile(
    r"|unnamed: 0|id|n|proportion_correct|model|convention|key|position|form|booklet|year"
    r"|(se|sd)[_.]?\w+|\w+[_.](se|sd)|(from_)?(co|sg|tx|tp|in)_\w+"
)
_OWN_COLUMNS = ("a_sd", "b_sd", "proportion_correct")
_FARTHEST_DIFFICULTY = 10.0  # in sds of ability, for the median item


@dataclass(frozen=True, eq=False)
class Parameters:
    """`values` has the family's parameters as columns, by item name. A dropped item's are NaN."""

    values: pd.DataFrame
    family: Family  # with both asymptotes, and with free slopes
    lowest: Array  # each item's lowest value as it is typed; NaN if the table does not say
    is_reversed: Array
    stated_group: tuple[float, float] | None
    lacks_rasch_sd: bool  # whether it is a table of mirt's that leaves out the estimated sd
    reference_moments: tuple[float, float]  # of theta, which a reported scale stands for
    areas: pd.Series | None  # by item, if INEP's table gives them
    booklets: Array | None  # INEP's codes, if it gives them

    @property
    def group(self) -> tuple[float, float] | None:
        """The mean and sd of ability, which scoring needs and anchoring does not. None if lost."""
        if self.lacks_rasch_sd:
            raise InputError(
                "Every slope a1 is 1, as in mirt's Rasch models, which estimate the sd of ability "
                "and leave it out of the item table. Add the columns group_mean and group_sd, from "
                "the means and the square root of cov in coef(fit, simplify = TRUE)."
            )
        return self.stated_group

    def conformed(self, responses: Responses) -> Responses:
        """With the categories that the table gives their items."""
        categories, own = (
            self.family.categories(self.values.fillna(0).to_numpy().T),
            responses.coding,
        )
        places = self.values.index.get_indexer(responses.items)
        is_ordered, lowest = (categories[places] > 2) & (places >= 0), int(own.lowest.max())
        is_unsaid = lowest and np.isnan(self.lowest[places][is_ordered]).any()
        # Only an answer in some item's top category would rule out a start at 0.
        if is_unsaid and not (own.categories >= categories[places])[is_ordered].any():
            span = f"{lowest}-{lowest + categories[places].max() - 1}"
            raise InputError(
                f"The answers do not show whether the categories start at 0 or at {lowest}, and "
                f"the table does not say. Give their range, as in {spell('categories', span)}, "
                "or a column 'lowest' in the table."
            )
        lowest *= bool(is_ordered.any())
        known = Coding(
            categories, np.nan_to_num(self.lowest, nan=lowest).astype(int), self.is_reversed
        )
        return conformed(responses, self.values.index, known)


def has_thresholds(source: Any) -> bool:
    """Whether a table has the columns of items with ordered categories."""
    return ItemSheet(source).has("b1", "d1", "lowest")


def read_parameters(source: Any, convention: str | None, items: Sequence[str]) -> Parameters:
    """Only the rows of `items` have to be sound: the rest of a large bank is not our concern."""
    if convention is not None and convention not in CONVENTIONS:
        raise InputError(
            f"Unknown convention {convention!r}. Choose from {', '.join(CONVENTIONS)}."
        )
    sheet = ItemSheet(source)
    family, values = _own_form(sheet) if convention is None else _translate(sheet, convention)
    group, table = _group(sheet), pd.DataFrame(values.T, sheet.names, family.parameters)
    if sheet.has("in_item_aban"):
        table.loc[sheet.numbers("in_item_aban", default=0) == 1] = np.nan
    table["lowest"] = sheet.numbers("lowest", default=np.nan)
    table["reversed"] = sheet.has("reversed") and [
        as_answer(x) == "1" for x in sheet.texts("reversed")
    ]
    reference = _read_moments(sheet, REFERENCE_COLUMNS) if sheet.has(*REFERENCE_COLUMNS) else None
    _require_no_unknown_parameter(sheet)
    if convention is not None and not sheet.has("a", "a1", "nu_param_a"):
        prior_note = " Scoring takes ability as N(0, 1) unless group_mean and group_sd are given."
        warn(f"{sheet.source} has no slopes, so each is 1, as in the Rasch model.{prior_note}")
    table = table.reset_index(names="item").drop_duplicates().set_index("item")
    used = table.loc[table.index.isin(items), list(family.parameters)]
    _require_sound(used, family, sheet.source, group or (0.0, 1.0))
    # INEP leaves a dropped item's parameters empty: it is known, but does not count.
    if convention != "inep" and len(incomplete := used.index[used.isna().any(axis=1)]):
        raise InputError(f"{sheet.source} has an empty parameter for {listing(incomplete)}.")
    areas = pd.Series(sheet.texts("sg_area"), sheet.names) if sheet.has("sg_area") else None
    booklets = sheet.numbers("co_prova") if sheet.has("co_prova") else None
    table = table[~table.index.duplicated()]
    lowest, is_reversed = table.pop("lowest").to_numpy(), table.pop("reversed").to_numpy()
    has_unit_slopes = convention == "mirt" and bool((table["a"].dropna() == 1).all())
    lacks_rasch_sd = has_unit_slopes and not sheet.has(*GROUP_COLUMNS)
    return Parameters(
        table,
        family,
        lowest,
        is_reversed,
        group,
        lacks_rasch_sd,
        reference or (0.0, 1.0),
        areas,
        booklets,
    )


def _own_form(sheet: ItemSheet) -> tuple[Family, Array]:
    """Other programs have a `model` column too, so only our own spelling marks a table as ours."""
    names = set(sheet.texts("model")) if sheet.has("model") else set()
    families = sorted((FAMILIES[x] for x in names if x in FAMILIES), key=lambda x: x is not x.core)
    if len(families) != len(names) or [x is x.core for x in families] not in (
        [True],
        [False],
        [True, False],
    ):
        raise InputError(
            f"{sheet.source} does not say what its parameters mean, and a wrong guess would shift "
            f"every score. Name its {spell('convention')}: {', '.join(CONVENTIONS)}."
        )
    family, ogive = families[-1], as_ogive(families[0].core)
    sheet.used.add("difficulty")
    thresholds = (
        np.empty((0, len(sheet.names)))
        if family is family.core
        else numbered_columns(sheet, "b", 1)
    )
    # Where no item is right or wrong, their columns may be absent.
    a, absent = (
        sheet.numbers("a", default=1 if family.fixes_slopes else None),
        np.nan if len(thresholds) else None,
    )
    rest = [sheet.numbers(x, default=absent) if x in ogive.parameters else 0.0 for x in "bcd"]
    return _with_thresholds(sheet, [a, *rest], ogive.logistic, family.name, thresholds)


def _with_thresholds(
    sheet: ItemSheet, of_ogive: list[Any], logistic: bool, kind: str, thresholds: Array
) -> tuple[Family, Array]:
    """The family and its values, from a, b, c and d and any thresholds. An empty cell is NaN."""
    values, ogive = np.array(np.broadcast_arrays(*of_ogive), float), Ogive(4, logistic)
    if not len(thresholds):
        return ogive, values
    # An item has thresholds as far as its last. An empty one before that stays a fault.
    sizes = (~np.isnan(thresholds) * np.arange(1, len(thresholds) + 1)[:, None]).max(0)
    if (has_both := (sizes > 0) & np.nan_to_num(values[1:]).any(0)).any():
        raise InputError(
            f"In {sheet.source}, {listing(sheet.names[has_both])} has numbered thresholds and also "
            "a value for b, c, d, g or u, which would be lost. Rating scale items (mirt's grsm, "
            "where c is a location) and nested logit items are not read. Add any location to each "
            "of the item's thresholds, and delete its column."
        )
    values[1:, sizes == 1] = thresholds[0, sizes == 1] * np.array([[1], [0], [0]])
    family = get_family(f"{ogive.name},{'gpcm' if kind == 'pcm' else kind}").for_categories(
        sizes + 1
    )
    blank = family.blank(np.maximum(sizes + 1, 2))
    return family, np.where(np.isnan(blank), np.vstack([values, thresholds])[: len(blank)], blank)


def _translate(sheet: ItemSheet, convention: str) -> tuple[Family, Array]:
    models = set(sheet.texts("model")) & set(FAMILIES) if sheet.has("model") else set()
    # Others write "3pl" too, so that name alone proves nothing.
    if models and (sheet.has(*_OWN_COLUMNS) or not any(x.endswith("pl") for x in models)):
        raise InputError(
            f"{sheet.source} is in irtstan's form, where b is a threshold, so it takes no "
            f"{spell('convention')}. If it comes from another program, delete its 'model' column."
        )
    logistic = convention != "normal"
    c, d = sheet.numbers(*_GUESSING, default=0), 1 - sheet.numbers("u", default=1)
    if convention == "mirt":
        kind, thresholds = read_mirt_thresholds(sheet)
        b = -sheet.numbers("d", default=np.nan if len(thresholds) else None)
        return _with_thresholds(sheet, [sheet.numbers("a1"), b, c, d], logistic, kind, thresholds)
    if sheet.has("d"):
        raise InputError(
            f"Column 'd' of {sheet.source} is ambiguous. Give the upper asymptote as 'u'."
        )
    a = sheet.numbers("a", "nu_param_a", default=None if convention == "inep" else 1)
    a *= 1.7 if convention == "logistic-1.7" else 1
    return Ogive(4, logistic), np.array([a, a * sheet.numbers("b", "nu_param_b"), c, d])


def _group(sheet: ItemSheet) -> tuple[float, float] | None:
    if not sheet.has(*GROUP_COLUMNS):
        has_anchors = sheet.has("model") and sheet.has("a_sd") and 0 in sheet.numbers("a_sd")
        return None if has_anchors else (0.0, 1.0)
    return _read_moments(sheet, GROUP_COLUMNS)


def _read_moments(sheet: ItemSheet, columns: list[str]) -> tuple[float, float] | None:
    mean, sd = (np.unique(sheet.numbers(name)) for name in columns)
    # A bank may be put together from several fits. It can then anchor, but has no one group.
    is_single = len(mean) == len(sd) == 1 and np.isfinite(mean[0]) and 0 < sd[0] < np.inf
    return (float(mean[0]), float(sd[0])) if is_single else None


def _require_no_unknown_parameter(sheet: ItemSheet) -> None:
    unknown = [
        name
        for name in dict.fromkeys(sheet.columns)
        if name not in sheet.used and not _DESCRIPTIVE.fullmatch(name)
    ]
    numeric = [name for name in unknown if sheet.holds_numbers(name)]
    if numeric:
        raise InputError(
            f"{sheet.source} has the column {listing(map(repr, numeric))}, which may be a "
            "parameter that would be lost. Rename it as the convention does, or delete it. "
            "Items load on one dimension only."
        )
    if unknown:
        warn(f"Column {listing(map(repr, unknown))} of {sheet.source} is not used.")


def _require_sound(
    table: pd.DataFrame, family: Family, source: str, group: tuple[float, float]
) -> None:
    if not table.index.is_unique:
        repeated = listing(table.index[table.index.duplicated()].unique())
        raise InputError(f"{source} gives different parameters for the same item: {repeated}.")
    values = table.to_numpy().T
    a, _, c, d = core = family.to_core(values)
    invalid = (a <= 0) | (c < 0) | (d < 0) | (c + d >= 1) | np.isinf(core).any(0)
    if isinstance(family, OrderedFamily) and family.kind.graded:
        earlier, later = values[4:-1], values[5:]
        if (unordered := ((later <= earlier) & np.isfinite(later)).any(0)).any():
            raise InputError(
                f"In {source}, the thresholds of {listing(table.index[unordered])} are out of "
                "order, which a graded item's cannot be."
            )
    if invalid.any():
        raise InputError(
            f"In {source}, {listing(table.index[invalid])} must have a positive slope, "
            "and asymptotes in order between 0 and 1."
        )
    difficulty = pd.Series(family.difficulty(values)).dropna()
    if ((difficulty - group[0]).abs() > _FARTHEST_DIFFICULTY * group[1]).mean() > 0.5:
        raise InputError(
            f"The difficulties in {source} run from {difficulty.min():.4g} to "
            f"{difficulty.max():.4g}, so they are not on the scale where ability has mean "
            f"{group[0]:.3g} and sd {group[1]:.3g}. If they are on a reporting scale, restate "
            "each difficulty as (difficulty - mean) / sd and each slope as slope * sd, and report "
            f"with {spell('scale', ...)}."
        )
