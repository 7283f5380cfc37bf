"""Rows of a wide table that are no persons: headings, the key, and averages."""

import re

import numpy as np

from irtstan.data.columns import PERSON_HEADING
from irtstan.data.keys import Key
from irtstan.data.marking import Marking
from irtstan.data.table import Table
from irtstan.data.text import as_answer, as_number
from irtstan.errors import InputError

_KEY_LABEL = re.compile(r"(answer[ _]?)?key|(correct )?answers?|gabarito", re.IGNORECASE)
_SUMMARY_LABEL = re.compile(
    r"((overall|group|class) )?average|totals?|m[eé]dia( geral)?|points possible", re.IGNORECASE
)
_EDGE, _SAMPLED_ROWS = 3, 100  # such rows stand among the first or last few


def with_settled_header(table: Table, marking: Marking) -> Table:
    """A first row that looks like responses becomes one, and every heading is then empty."""
    if table.header_is_sure or not _header_is_data(table, marking):
        return table
    if table.has_title:
        raise InputError(
            f"{table.notes[-1]} No header follows it: remove the line, or complete it."
        )
    return table.with_header_as_data()


def _header_is_data(table: Table, marking: Marking) -> bool:
    header = [cell.strip() for cell in table.header]
    while len(header) > 2 and not header[-1]:
        header.pop()
    cells = header[1:] or header  # the first could be a person's name
    keyed = {name.casefold() for name in marking.key.items or ()} if marking.key else set()
    names_keyed_item = not keyed.isdisjoint(map(str.casefold, header))
    if names_keyed_item or (header[0] and PERSON_HEADING.fullmatch(header[0])):
        return False
    # Items may be numbered. So many answers in counting order would be a rare chance.
    numbers = header if header[0].isdigit() else cells
    if len(numbers) > 3 and any(
        numbers == list(map(str, range(x, x + len(numbers)))) for x in (0, 1)
    ):
        return False
    below = {as_answer(level) for column in table.columns[1:] for level in column.levels[:20]}
    known = marking.familiar | below
    familiar = [as_answer(cell) in known for cell in cells]
    repeats = len(set(cells)) < len(cells)
    return all(familiar) or (repeats and sum(familiar) > len(cells) / 2)


def without_other_rows(
    table: Table, marking: Marking, *, has_given_key: bool
) -> tuple[Table, Key | None]:
    """The persons' rows, with a note of each other row; and the key, if a row holds it."""
    other = dict.fromkeys(range(_count_heading_rows(table, marking)), "more headings")
    key, top = None, len(other)
    filled = np.delete(np.arange(table.length), table.empty_rows())[top:]
    for row in map(int, np.union1d(filled[:_EDGE], filled[-_EDGE:])):
        cells, label = table.row(row), _label(table, row)
        if _SUMMARY_LABEL.fullmatch(label):
            other[row] = f"a summary ({label})"
        elif key is None and _is_key_row(label, cells, marking):
            other[row] = "a key that the given one replaces" if has_given_key else "the key"
            key = _as_key(table, cells)
    for row, what in other.items():
        table = table.with_note(
            f"Took {table.place(row)} of {table.source} for {what}, not a person."
        )
    return table.keep_rows(np.delete(np.arange(table.length), list(other))), key


def _label(table: Table, row: int) -> str:
    """What a row calls itself: its index, or else its first word, if no other row has that."""
    if table.labels is not None and isinstance(table.labels[row], str):
        return str(table.labels[row])
    for cell, (codes, _) in zip(table.row(row), table.columns, strict=True):
        if cell and as_number(cell) is None:
            return cell if np.count_nonzero(codes == codes[row]) == 1 else ""
    return ""


def _count_heading_rows(table: Table, marking: Marking) -> int:
    """Leading rows with different words in each column that otherwise holds numbers or letters."""

    def is_wording(cell: str) -> bool:
        answer = as_answer(cell)
        return len(answer) > 1 and as_number(answer) is None and answer not in marking.familiar

    if table.length <= _EDGE or sum(map(is_wording, table.row(0))) < 2:
        return 0
    below = map(table.row, range(_EDGE, min(table.length, _SAMPLED_ROWS)))
    plain = [
        at
        for at, cells in enumerate(zip(*below, strict=True))
        if any(cells) and not any(map(is_wording, set(cells)))
    ]
    for count in range(_EDGE):
        row = table.row(count)
        cells = [row[at] for at in plain]
        if len(set(cells)) < 2 or not all(map(is_wording, cells)):
            return count
    return _EDGE


def _is_key_row(label: str, cells: list[str], marking: Marking) -> bool:
    """Key is a surname too. In that spelling, it counts only where the answers are options."""
    has_letters = any(len(cell) == 1 and cell.isalpha() for cell in cells)
    return bool(_KEY_LABEL.fullmatch(label) and (label != "Key" or has_letters or marking.key))


def _as_key(table: Table, cells: list[str]) -> Key:
    places = [at for at, cell in enumerate(cells) if cell and not _KEY_LABEL.fullmatch(cell)]
    names = tuple(table.names[at] for at in places) if any(table.header) else None
    return Key(tuple((cells[at],) for at in places), names)
