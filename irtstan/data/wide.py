"""Responses from a table with a row a person and a column an item."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.background import as_background, match_items
from irtstan.data.blanks import resolve_blanks
from irtstan.data.columns import (
    numbered_items,
)
from irtstan.data.items import drop_rules_if_scored, mark_items
from irtstan.data.layouts import advice_on_counts, advice_on_layout
from irtstan.data.limits import check_size
from irtstan.data.marking import Marking, Marks
from irtstan.data.persons import best_for_names, naming_columns, person_names
from irtstan.data.refusals import Unmarkable
from irtstan.data.responses import MISSING, Choices, Responses
from irtstan.data.selection import evident_items, with_doubts
from irtstan.data.table import Item, Table
from irtstan.errors import InputError, listing

_POINTS = re.compile(r"\d+\.\d+")


def from_wide(
    table: Table,
    marking: Marking,
    person: str | None,
    ignore: Sequence[str],
    patterns: Sequence[str],
    background: Collection[int],
) -> Responses:
    """`patterns` choose the items, if there are any. The columns at `background` never are."""
    if item_keys := marking.rules.item_keys:  # before the key decides which columns are items
        pairs = zip(table.names, table.columns, strict=True)
        keyed = [Item(name, name, column) for name, column in pairs if name in item_keys]
        marking = drop_rules_if_scored(keyed, marking)
    columns = sorted(set(table.unpadded()) - set(map(table.find, ignore)))
    chosen = set(match_items(patterns, table.names, table.source))
    free = [at for at in columns if at not in background]
    naming = [] if person is not None else naming_columns(table, columns, free, chosen, marking)
    table = _without_spacer_rows(table, labelled=person is not None or bool(naming))
    label = table.find(person) if person is not None else best_for_names(table, naming)
    others = {*columns, *background} - {label}
    candidates = [
        at for at in free if at != label and (at not in naming or table.columns[at].is_binary())
    ]
    if patterns:
        columns = [at for at in candidates if at in chosen]
    else:
        table, columns = evident_items(table, candidates, marking)
        table = with_doubts(table, columns, label, marking)
    check_size(table.length, len(columns))

    try:
        items = _items(table, columns)
        if not patterns and (counted := advice_on_counts(table, items, marking)):
            raise InputError(counted)
        marks = mark_items(table, items, marking)
    except Unmarkable as refusal:
        if patterns or not (better := advice_on_layout(table, candidates, marking)):
            raise
        raise InputError(f"{refusal.cell} {better}") from None
    persons, repeated = person_names(table, label)
    if len(repeated):
        table = table.with_note(f"Several rows have the same person: {listing(repeated)}.")
    responses = _assembled(table, items, marks, marking, persons)
    described = as_background(table.named(others.difference(columns)), responses.persons)
    return replace(responses, background=described)


def _without_spacer_rows(table: Table, *, labelled: bool) -> Table:
    """Without names, an empty row among the others may be a person, and has to keep its place."""
    if table.header_is_sure and not labelled:
        return table
    empty = table.empty_rows()
    if not labelled:
        empty = empty[empty == np.arange(table.length - len(empty), table.length)]
    return table.keep_rows(np.delete(np.arange(table.length), empty))


def _items(table: Table, columns: list[int]) -> list[Item]:
    headings = table.names
    names = [headings[at] for at in columns]
    if not any(headings):
        names = numbered_items(len(columns))
    elif "" in names:
        raise InputError(f"Column {columns[names.index('')] + 1} of {table.source} has no name.")
    elif len(names) > 1 and all(map(_POINTS.fullmatch, names)) and 1 not in np.diff([-1, *columns]):
        # Canvas gives a question two columns: its wording heads the answers, its points the marks.
        names = [f"{headings[at - 1]} /{headings[at]}" for at in columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Unmarkable(f"Item names must differ, but these repeat: {listing(repeated)}.")
    return [
        Item(name, headings[at] or str(at + 1), table.columns[at])
        for name, at in zip(names, columns, strict=True)
    ]


def _assembled(
    table: Table, items: list[Item], marks: Marks, marking: Marking, persons: pd.Index | None
) -> Responses:
    def matrix_of(by_level: list[Array]) -> Array:
        matrix = np.empty((len(items), table.length), by_level[0].dtype if items else np.int8)
        for row, item, values in zip(matrix, items, by_level, strict=True):
            if len(values) and (np.diff(values) == 1).all():  # adding is faster than a look-up
                np.add(item.cells.codes, values[0], out=row, dtype=row.dtype, casting="unsafe")
            else:
                row[:] = values.take(item.cells.codes)
        return matrix.T

    matrix, choices = matrix_of(marks.by_level), None
    if marks.chosen is not None:
        choices = Choices(matrix_of(marks.chosen)[matrix != MISSING], marks.options, marks.key)
    responses = Responses.from_matrix(
        matrix.clip(0) if marking.has_skips else matrix,
        [item.name for item in items],
        persons,
        marks.coding,
        notes=table.notes + marks.notes,
        choices=choices,
        rules=marks.rules,
    )
    if not marking.has_skips:
        return responses
    return resolve_blanks(responses, matrix.ravel(), marking, table.source)
