"""Responses from a table with a row an answer. It never becomes a persons x items matrix."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.background import as_background, match_items
from irtstan.data.blanks import resolve_blanks
from irtstan.data.items import mark_items
from irtstan.data.limits import check_size
from irtstan.data.marking import Marking
from irtstan.data.responses import MISSING, Choices, Responses
from irtstan.data.table import Column, Item, Table
from irtstan.errors import InputError, listing, spell


def from_long(
    table: Table,
    marking: Marking,
    names: Sequence[str],
    ignore: Sequence[str],
    patterns: Sequence[str],
    background: Collection[int],
) -> Responses:
    """Another column is background if it has one value a person, as those at `background` must."""
    if len(names) != 3 or len({table.find(name) for name in names}) != 3:
        raise InputError(
            f"{spell('long')} takes three different column names: PERSON,ITEM,RESPONSE."
        )
    table = table.without_empty_rows()
    person_at, item_at, answer_at = (table.find(name) for name in names)
    for at in (person_at, item_at):
        if (blank := table.columns[at].is_blank()).any():
            where = table.place(int(blank.argmax()))
            raise InputError(f"Column {table.header[at]!r} of {table.source} is empty at {where}.")
    person, persons = table.columns[person_at].names(ignore_case=marking.rules.ignore_case)
    others = set(range(len(table.columns))) - {person_at, item_at, answer_at}
    others = (others - set(map(table.find, ignore))).union(background)
    by_person = {
        name: values
        for name, at in zip(table.named(others), sorted(others), strict=True)
        if (values := _by_person(table, at, person, persons, at in background))
    }
    item, items = table.columns[item_at].names(ignore_case=marking.rules.ignore_case)
    if patterns:
        rows = np.flatnonzero(np.isin(item, match_items(patterns, list(items), table.source)))
        table, person = table.keep_rows(rows), person[rows]
        item, items = table.columns[item_at].names(ignore_case=marking.rules.ignore_case)
    check_size(len(persons), len(items))

    pair = person * len(items) + item
    order = np.argsort(pair, kind="stable")
    if len(repeats := np.flatnonzero(np.diff(pair[order]) == 0)):
        first, second = order[repeats[0] : repeats[0] + 2]
        raise InputError(
            f"Person {persons[person[first]]} answers item {items[item[first]]} twice in "
            f"{table.source}: at {table.place(first)} and at {table.place(second)}."
        )

    by_item = np.argsort(item.astype(np.uint16), kind="stable")
    rows_of = np.split(by_item, np.bincount(item, minlength=len(items)).cumsum()[:-1])
    answers, heading = table.columns[answer_at], table.names[answer_at]
    cells = [
        Item(x, heading, answers.take(rows), rows) for x, rows in zip(items, rows_of, strict=False)
    ]
    marked = mark_items(table, cells, marking)

    def by_row(by_level: list[Array]) -> Array:
        values = np.empty(table.length, by_level[0].dtype if cells else np.int8)
        for each, of_level in zip(cells, by_level, strict=True):
            values[each.rows] = of_level.take(each.cells.codes)
        return values

    marks, choices = by_row(marked.by_level), None
    order = order[marks[order] != MISSING]
    if marked.chosen is not None:
        choices = Choices(by_row(marked.chosen)[order], marked.options, marked.key)
    responses = Responses(
        tuple(items),
        persons,
        np.concatenate([[0], np.bincount(person[order], minlength=len(persons)).cumsum()]),
        (marked.coding.first_codes[item[order]] + marks[order].clip(0)).astype(np.uint16),
        marked.coding,
        (*table.notes, *marked.notes, *_namesakes(persons, "persons"), *_namesakes(items, "items")),
        choices,
        as_background(by_person, persons),
        rules=marked.rules,
    )
    if not marking.has_skips:
        return responses
    return resolve_blanks(responses, marks[order], marking, table.source, long_rows=order)


def _namesakes(names: pd.Index, kind: str) -> list[str]:
    lowered = names.str.lower()
    if lowered.is_unique:
        return []
    alike = names[lowered.duplicated(keep=False)].sort_values(key=lambda x: x.str.lower())
    return [
        f"{listing(alike)} differ only in case, and were taken for different {kind}. Say "
        f"{spell('ignore_case', True)} if they are the same."
    ]


def _by_person(
    table: Table, at: int, person: Array, persons: pd.Index, required: bool
) -> Column | None:
    """Each person's value in a column, which may be written on only some of their rows."""
    codes, levels = table.columns[at]
    tidy, texts = pd.factorize(np.array(["", *(text.strip() for text in levels)], object))
    codes, own = tidy[1:][codes], np.zeros(len(persons), np.int64)
    filled = np.flatnonzero(codes)
    own[person[filled]] = codes[filled]
    if not len(differing := filled[own[person[filled]] != codes[filled]]):
        return Column(own, list(texts)).take(slice(None)) if len(filled) or required else None
    if required:
        row = differing[0]
        raise InputError(
            f"Column {table.names[at]!r} of {table.source} must have one value for each person, "
            f"but {persons[person[row]]} has {texts[codes[row]]!r} at {table.place(row)} and "
            f"{texts[own[person[row]]]!r} later."
        )
    return None
