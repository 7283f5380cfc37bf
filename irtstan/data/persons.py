"""The column of a wide table that names the persons, and their names."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from irtstan.data.columns import (
    PERSON_HEADING,
)
from irtstan.data.marking import Marking
from irtstan.data.table import Column, Table
from irtstan.data.text import as_answer, as_names, cell_text
from irtstan.errors import InputError


def naming_columns(
    table: Table, columns: list[int], free: list[int], chosen: set[int], marking: Marking
) -> list[int]:
    """The columns that could name the persons, by their heading or by what the first one holds."""
    key, names, has_header = marking.key, table.names, any(table.header)
    if not table.may_name_persons or (key and not key.items and len(key.entries) == len(free)):
        return []
    keyed = {name.casefold() for name in key.items or ()} if key else set()

    def names_persons(at: int) -> bool:
        is_first = at == columns[0]
        if has_header and (names[at] or is_first) and PERSON_HEADING.fullmatch(names[at]):
            return True
        return is_first and at not in table.packed and _looks_like_names(table.columns[at], marking)

    return [
        x for x in free if x not in chosen and names[x].casefold() not in keyed and names_persons(x)
    ]


def _looks_like_names(column: Column, marking: Marking) -> bool:
    familiar = marking.familiar
    strange = sum(as_answer(level) not in familiar for level in column.levels[:50])
    return strange >= 2 and len(column.levels) > 0.8 * int((~column.is_blank()).sum())


def best_for_names(table: Table, naming: list[int]) -> int | None:
    """The first, unless it has gaps or namesakes or is a time, and another is better."""

    def tells_apart(at: int) -> bool:
        column = table.columns[at]
        is_time = re.search("date|time", table.names[at], re.IGNORECASE)
        return len(column.levels) == table.length and not is_time and not column.is_blank().any()

    if len(naming) < 2:
        return next(iter(naming), None)
    return next(filter(tells_apart, naming), naming[0])


def person_names(table: Table, label: int | None) -> tuple[pd.Index | None, Sequence[object]]:
    """Their names, if the table has any, and the names that repeat."""
    if label is not None:
        column = table.columns[label]
        if (nameless := column.is_blank()).any():
            place = table.place(int(nameless.argmax()))
            raise InputError(f"The person at {place} of {table.source} has no name.")
        names, are_distinct = column.level_names()
        persons = names[column.codes]
        if are_distinct and len(names) == table.length:
            return persons, ()
    elif table.labels is None:
        return None, ()
    elif table.labels.dtype.kind in "iu" and not table.labels.hasnans:
        persons = table.labels.astype(np.int64)
    else:
        persons = pd.Index(as_names(list(map(cell_text, table.labels))), dtype="str")
    return persons, persons[persons.duplicated()].unique()
