"""Answers of one character each with nothing between them, as BILOG, Winsteps and ConQuest take."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from irtstan.data.columns import numbered_items
from irtstan.data.decoding import Text
from irtstan.data.limits import check_memory, check_size
from irtstan.data.table import Column, Table
from irtstan.errors import InputError, listing, spell

_FEWEST_ITEMS = 3  # for strings to be recognised as answers
_ANSWER_SIGNS, _MOST_SIGNS = set("0123456789ABCDEFGHX.*- "), 8


def packed_positions(packed: object) -> range | None:
    """The positions, counted from 0, that FIRST-LAST names. None for anything else."""
    if not (ends := re.fullmatch(r"\s*(\d{1,9})\s*-\s*(\d{1,9})\s*", str(packed))):
        return None
    if not 1 <= int(ends[1]) <= int(ends[2]):
        raise InputError(f"{spell('packed')} counts from 1, as in '6-45', so {packed} is no range.")
    return range(int(ends[1]) - 1, int(ends[2]))


def from_packed_lines(text: Text, positions: range) -> Table:
    """A person is named by what stands before the answers, or else by what follows them."""
    every = [line.decode() for line in text.utf8.splitlines()]
    numbers = [number for number, line in enumerate(every, 1) if line.strip()]
    lines = [every[number - 1] for number in numbers]
    if positions.stop > (longest := max(map(len, lines), default=0)):
        raise InputError(
            f"The answers cannot end at position {positions.stop}: the longest line of "
            f"{text.source} has {longest} characters."
        )
    columns = _characters(
        [line[positions.start : positions.stop] for line in lines], len(positions)
    )
    header, notes = numbered_items(len(columns)), text.notes
    before = [line[: positions.start].strip(" \t,;") for line in lines]
    after = [line[positions.stop :].strip(" \t,;") for line in lines]
    if any(before) and any(after):
        notes += (f"What follows position {positions.stop} in {text.source} was left out.",)
    if any(names := before if any(before) else after):
        header, columns = ["person", *header], [Column.of(names), *columns]
    return Table(
        text.source,
        header,
        columns,
        lambda row: f"line {numbers[row]}",
        notes=notes,
        packed=range(len(header) - len(positions), len(header)),
    )


def unpacked(table: Table, name: str) -> Table:
    """With a column for each character of this one, in its place."""
    at = table.find(name)
    codes, levels = table.columns[at]
    strings = [level.rstrip() for level in levels]
    lengths = np.array([len(string) for string in strings])[codes]
    width = int(lengths.max(initial=0))
    # A spreadsheet drops the leading zeros of what it takes for a number.
    if (short := (lengths > 0) & (lengths < width)).any():
        row = int(short.argmax())
        raise InputError(
            f"The answers at {table.place(row)} of {table.source} are {lengths[row]} characters, "
            f"but others are {width}. Keep them as text, with '.' for no answer."
        )
    columns = [Column(x.codes[codes], x.levels) for x in _characters(strings, width)]
    return replace(
        table,
        header=[*table.header[:at], *numbered_items(len(columns)), *table.header[at + 1 :]],
        columns=[*table.columns[:at], *columns, *table.columns[at + 1 :]],
        header_is_sure=True,
        packed=range(at, at + width),
    )


def named_as_in_key(table: Table, names: Sequence[str]) -> Table:
    """Packed answers have no names, so they take the key's in its order."""
    start, stop = table.packed.start, table.packed.stop
    if len(names) != len(table.packed) or set(names) == set(table.header[start:stop]):
        return table
    table = replace(table, header=[*table.header[:start], *names, *table.header[stop:]])
    return table.with_note(f"The items were named in the key's order: {listing(names, 4)}.")


def _characters(strings: list[str], width: int) -> list[Column]:
    check_size(len(strings), width)
    check_memory(8.0 * len(strings) * width, "Unpacking the answers", "Use a sample.")
    points = np.array(strings, f"U{width}").view(np.uint32).reshape(len(strings), -1)
    coded = (pd.factorize(points[:, at]) for at in range(width))  # 0 pads a short string
    return [
        Column(codes.astype(np.min_scalar_type(len(signs))), [chr(x) if x else "" for x in signs])
        for codes, signs in coded
    ]


def find_packed(lines: Sequence[str]) -> range | None:
    """The last run of positions in which these lines look like answers, if there is one."""
    signs = [set(x) for x in itertools.zip_longest(*map(str.upper, lines), fillvalue=" ")]
    found, start = None, 0
    for fits, run in itertools.groupby(signs, _could_be_answers):
        varied = [len(column - {" "}) > 1 for column in run]
        if fits and len(varied) >= _FEWEST_ITEMS and sum(varied) > len(varied) / 2:
            found = range(start, start + len(varied))
        start += len(varied)
    return found


def _could_be_answers(signs: set[str]) -> bool:
    return signs != {" "} and signs <= _ANSWER_SIGNS and len(signs) <= _MOST_SIGNS
