"""Answer keys: the right option for each item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from irtstan.data.sources import is_delimited, is_table, read_table
from irtstan.data.table import Table
from irtstan.data.text import as_answer, as_name, cell_text
from irtstan.errors import InputError, listed, listing, spell
from irtstan.options.reading import ReadingOptions

_NO_ENTRY = {"", ".", "NA", "NaN", "nan"}


@dataclass(frozen=True)
class Key:
    entries: tuple[tuple[str, ...], ...]  # for each item, its right options as they were typed
    items: tuple[str, ...] | None  # None if the entries are in column order

    @cached_property
    def answers(self) -> set[str]:
        return {as_answer(text) for entry in self.entries for text in entry}

    def for_items(self, items: Sequence[str]) -> list[tuple[str, ...]]:
        if self.items is None and len(self.entries) != len(items):
            raise InputError(f"The key has {len(self.entries)} entries for {len(items)} items.")
        # Case matters only if two items differ by it.
        fold = str.casefold if len(set(map(str.casefold, items))) == len(items) else str
        known: dict[str, tuple[str, ...]] = {}
        for item, entry in zip(self.items or items, self.entries, strict=True):
            earlier = known.setdefault(fold(item), entry)
            if list(map(as_answer, earlier)) != list(map(as_answer, entry)):
                raise InputError(
                    f"The key gives item {item} both {listing(earlier)} and {listing(entry)}. If "
                    f"both are right, write them in one cell: {','.join(earlier + entry)}"
                )
        if lacking := [item for item in items if not known.get(fold(item))]:
            raise InputError(
                f"The key has no entry for {listing(lacking)}. "
                f"Add one, or say {spell('ignore', lacking[:8])} if that is no item."
            )
        return [known[fold(item)] for item in items]


def read_key(key: Any, encoding: str | None = None) -> Key:
    """From a mapping by item, a sequence in column order, or a table of either."""
    if is_table(key):
        how = ReadingOptions(encoding=encoding if is_delimited(key) else None)
        names, options = _from_table(read_table(key, how).without_empty_rows())
    elif isinstance(key, Mapping) or (isinstance(key, pd.Series) and _names_items(key.index)):
        names, options = list(key.keys()), list(dict(key).values())
    else:
        names, options = None, listed(key)
    if not options:
        raise InputError("The key is empty.")
    items = None if names is None else tuple(as_name(cell_text(name)) for name in names)
    typed = ([cell_text(option).strip() for option in listed(entry)] for entry in options)
    return Key(tuple(tuple(x for x in entry if x not in _NO_ENTRY) for entry in typed), items)


def _names_items(index: pd.Index) -> bool:
    """Anything but a count from 0 or 1, which only says that the options are in order."""
    return not any(index.equals(pd.RangeIndex(first, first + len(index))) for first in (0, 1))


def _from_table(table: Table) -> tuple[list[str] | None, list[str]]:
    columns = [
        [first, *column.texts()]
        for first, column in zip(table.header, table.columns, strict=True)
        if first.strip() or not column.is_blank().all()
    ]
    headings = [column[0].strip().lower() for column in columns]
    if "item" in headings and "key" in headings:
        return columns[headings.index("item")][1:], columns[headings.index("key")][1:]
    if len(columns) == 1 and table.labels is not None and _names_items(table.labels):
        return list(table.labels), columns[0][1:]
    if table.length == 0 and len(columns) == 1:  # packed, as BDACAB
        return None, list(columns[0][0].strip())
    if table.length == 0:
        return None, [column[0] for column in columns]
    if table.length == 1:
        return [column[0] for column in columns], [column[1] for column in columns]
    if len(columns) == 1:
        has_heading = len(as_answer(columns[0][0])) > max(len(as_answer(x)) for x in columns[0][1:])
        return None, columns[0][has_heading:]
    if len(columns) == 2:
        return columns[0], columns[1]  # a heading does no harm: it names no item
    raise InputError(f"{table.source} must have the columns 'item' and 'key'.")
