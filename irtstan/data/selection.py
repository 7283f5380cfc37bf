"""Which columns of a wide table are items, when the user has not said."""

import re
from collections.abc import Sequence

import numpy as np

from irtstan.data.columns import (
    ITEM_HEADING,
    families,
    patterns_for,
)
from irtstan.data.layouts import advice_on_long
from irtstan.data.marking import MOST_LEVELS, Marking
from irtstan.data.table import Column, Item, Table
from irtstan.data.text import as_answer, as_number
from irtstan.errors import InputError, listing, spell

_INEP_HEADING = re.compile(r"(TP|IN|SG|CO|NU|NO)_\w+|Q\d{3}")
_TRAIT_HEADING = re.compile(r"(is_?)?(fe)?male|sexo?|gender|g[eê]nero|group|treat\w*", re.I)
_ITEM_NAME = re.compile(r"(q|item|question)[ _.]?\d+", re.IGNORECASE)


def evident_items(table: Table, columns: list[int], marking: Marking) -> tuple[Table, list[int]]:
    """Less the columns that are plainly background, with a note of those."""
    names = table.names
    if not any(names):
        return table, columns
    if long := advice_on_long(table, by_heading=True):
        raise InputError(f"{table.source} does not seem to have a row a person. {long}")
    if table.packed:
        return table, [at for at in columns if at in table.packed]
    # As `irtstan enem --keep` writes them: INEP's own columns, and items named by their codes.
    coded = [at for at in columns if not _INEP_HEADING.fullmatch(names[at])]
    if len(coded) > 1 and all(names[at].isdigit() for at in coded):
        columns = coded
    if marking.key and marking.key.items:
        apart, reason = _unkeyed(table, columns, marking.key.items), "is not in the key"
    else:
        apart = [at for at in columns if _is_remarks(table.columns[at], marking)]
        apart, reason = apart if len(columns) > 2 * len(apart) + 1 else [], "holds text"
    if apart:
        note = f"Column {listing(names[at] for at in apart)} {reason}, and was left out."
        table = table.with_note(note)
    return table, sorted(set(columns) - set(apart))


def _unkeyed(table: Table, columns: list[int], keyed: Sequence[str]) -> list[int]:
    """The columns with no key, unless some look like items whose key was forgotten."""
    names, known = table.names, set(map(str.casefold, keyed))
    items = [at for at in columns if names[at].casefold() in known]
    apart = sorted(set(columns) - set(items))
    if not items or not apart:
        return []
    options = {as_answer(x) for at in items for x in table.columns[at].levels[:MOST_LEVELS]} - {""}

    def holds_options(column: Column) -> bool:
        is_option = np.array([as_answer(x) in options for x in column.levels[:MOST_LEVELS]])
        return 1 < len(column.levels) <= MOST_LEVELS and is_option[column.codes].mean() > 0.5

    alike = {
        at for members in families(names, columns) if set(members) & set(items) for at in members
    }
    if forgotten := [at for at in apart if at in alike or holds_options(table.columns[at])]:
        raise InputError(
            f"The key has no entry for {listing(names[at] for at in forgotten)}. Add one, or say "
            f"{spell('items', patterns_for(table, [items]))} if that is no item."
        )
    return apart


def _is_remarks(column: Column, marking: Marking) -> bool:
    """Words, and no answer among them. Numbers or single letters could be a miscoded item."""
    if marking.key and any(len(x) > 1 and as_number(x) is None for x in marking.key.answers):
        return False
    texts, familiar = marking.scores(Item("", "", column)).distinct, marking.familiar
    worded = all(text not in familiar and as_number(text) is None for text in texts)
    return worded and any(len(text) > 1 for text in texts)


def with_doubts(table: Table, columns: list[int], label: int | None, marking: Marking) -> Table:
    """With a note if the rows look like items, or if an item looks like a trait of the persons."""
    names = table.names
    if label is not None:
        heading, labels = names[label], table.columns[label].levels[:50]
    elif table.labels is not None:
        heading, labels = str(table.labels.name), list(map(str, table.labels[:50]))
    else:
        heading, labels = "", []
    if ITEM_HEADING.fullmatch(heading) or (labels and all(map(_ITEM_NAME.fullmatch, labels))):
        return table.with_note(
            f"The rows of {table.source} were taken for persons, but are named like items "
            f"({heading or 'first column'}: {listing(labels[:3])}). Say "
            f"{spell('transpose', True)} if they are items."
        )
    if marking.key:  # which has said what the items are
        return table
    groups = families(names, columns)
    numbered = {at for members in groups for at in members}
    odd = [at for at in columns if at not in numbered and not re.search(r"\d", names[at])]
    if odd and len(numbered) >= max(2 * len(odd), 3) and len(odd) + len(numbered) == len(columns):
        remedy = spell("items", patterns_for(table, groups))
    elif odd := [at for at in columns if _TRAIT_HEADING.fullmatch(names[at])]:
        remedy = spell("ignore", [names[at] for at in odd])
    else:
        return table
    return table.with_note(
        f"Column {listing(names[at] for at in odd)} was taken for an item, but is not named like "
        f"one. Say {remedy} if it describes the persons."
    )
