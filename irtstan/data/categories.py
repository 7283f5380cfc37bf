"""Items with more than two ordered categories: which values are sound, and what each stands for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from irtstan.data.coding import Coding
from irtstan.data.marking import is_usual_missing_code
from irtstan.data.responses import ANSWERED, Responses, chunks
from irtstan.data.table import find_name
from irtstan.errors import InputError, listing, spell

_FEWEST_FOR_EVIDENCE = 3  # persons in a category, for it to be more than a slip of the hand
_USUAL_MISSING_CODES = range(7, 100)


def shows_categories(responses: Responses) -> bool:
    """Whether some item has three categories that are clearly in use."""
    return bool(((responses.item_counts >= _FEWEST_FOR_EVIDENCE).sum(1) > 2).any())


def require_no_strays(responses: Responses, source: str) -> None:
    """Refuse a 9 that stands apart from the other values, and a column of totals."""
    coding, is_used = responses.coding, responses.item_counts > 0
    for item, category in zip(*np.nonzero(is_used), strict=True):
        if (value := category + coding.lowest[item]) not in _USUAL_MISSING_CODES:
            continue
        if not is_used[:, category - 1].any() or not is_used[item, category - 3 : category].any():
            span = f"{coding.lowest[item]}-{coding.lowest[item] + is_used.shape[1] - 1}"
            name, code = responses.items[item], spell("missing", int(value))
            raise InputError(
                f"Item {name!r} of {source} holds {value}, which stands apart from the rest. Say "
                + f"{code} if it means no answer, " * is_usual_missing_code(str(value))
                + f"{spell('ignore', name)} if that is no item, or {spell('categories', span)} if "
                "every item is scored up to there."
            )
    widest = int(coding.categories.argmax())
    has_it = responses.answer_items == widest
    own, others = responses.answer_categories[has_it], len(responses.items) - 1
    totals = responses.scores[responses.answer_persons[has_it]]
    if others > 1 and coding.categories[widest] > 2 and (totals == 2 * own).all():
        name = responses.items[widest]
        raise InputError(
            f"Column {name!r} of {source} is the total of the others. Say "
            f"{spell('ignore', name)} to leave it out."
        )


def with_reversed(responses: Responses, names: Sequence[str]) -> Responses:
    """These items' highest value then stands for their lowest category."""
    is_reversed = responses.coding.is_reversed.copy()
    is_reversed[[find_name(name, responses.items, "The data", "item") for name in names]] = True
    return recoded(responses, replace(responses.coding, is_reversed=is_reversed))


def recoded(responses: Responses, coding: Coding) -> Responses:
    """The same values as typed, under another coding. A skipped item keeps the lowest credit."""
    old = responses.coding
    if coding.same_as(old):
        return responses
    counts = responses.drop_omissions().item_counts
    item = old.item_of
    category = old.value_of - coding.lowest[item]
    is_outside = (category < 0) | (category > coding.points[item])
    if len(outside := np.flatnonzero(is_outside & (counts[item, old.category_of] > 0))):
        ranges = (
            f"{responses.items[at]} holds {value}, but runs from {coding.lowest[at]} to "
            f"{coding.lowest[at] + coding.points[at]}"
            for at, value in zip(item[outside], old.value_of[outside], strict=True)
        )
        raise InputError(
            f"Item {listing(ranges, 3)}. Say "
            f"{spell('missing', int(old.value_of[outside[0]]))} if that means no answer."
        )
    category = np.where(coding.is_reversed[item], coding.points[item] - category, category)
    by_code = (coding.first_codes[item] + category * ~is_outside).astype(np.uint16)
    codes = np.empty_like(responses.codes)
    for part in chunks(len(codes)):
        codes[part] = by_code[responses.codes[part]]
    if responses.omissions is not None:
        is_skipped = responses.omissions != ANSWERED
        codes[is_skipped] = coding.first_codes[old.item(responses.codes[is_skipped])]
    return replace(responses, codes=codes, coding=coding)


def conformed(responses: Responses, items: Sequence[str], known: Coding) -> Responses:
    """Any of these `items` takes its `known` coding. One that the user reversed stays so."""
    places = pd.Index(items).get_indexer(responses.items)
    own, theirs, is_known = responses.coding, known.take(places), places >= 0
    coding = Coding(
        np.where(is_known, theirs.categories, own.categories),
        np.where(is_known, theirs.lowest, own.lowest),
        own.is_reversed | is_known & theirs.is_reversed,
    )
    return recoded(responses, coding)
