"""Delimited text to a table: its separator, title lines and header."""

import csv
import io
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from irtstan.data.decoding import Text
from irtstan.data.limits import MAX_PERSONS, check_size
from irtstan.data.parsing import as_column, parse_columns
from irtstan.data.table import Column, Table
from irtstan.data.text import as_answer, as_number
from irtstan.errors import InputError, listing, spell

_SEPARATORS = [",", ";", "\t", "|", " "]
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}
_HEAD_ROWS = 50
_SAMPLE_BYTES = 3_000  # at each end; the detector's time grows with the square of a cell's length


class _Record(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


def _records(text: bytes, separator: str) -> Iterator[_Record]:
    """Each row that is not a blank line."""
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    reader, first = csv.reader(lines, delimiter=separator), 1
    for cells in reader:
        if len(cells) > 1 or "".join(cells).strip():
            yield _Record(first, reader.line_num, cells)
        first = reader.line_num + 1


def find_separator(text: bytes) -> str:
    from clevercsv import Detector  # slow to import, and only text files need it

    # The sample has no quoted text, which holds no separator, and reaches past a long header.
    plain = re.sub(rb'"[^"]*"|\0', b"x", text[:1_000_000])
    sample = plain[:_SAMPLE_BYTES] + plain[_SAMPLE_BYTES:][-_SAMPLE_BYTES:]
    dialect = Detector().detect(sample.decode(errors="ignore"), delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def from_text(decoded: Text, separator: str | None = None) -> Table:
    text, source, notes = decoded
    separator = _as_separator(separator) if separator else find_separator(text)
    if separator == " " and _is_aligned(text):
        text = _without_padding(text)
    table = _split(text, source, separator)
    if b'"' in text:
        _require_no_swallowed_rows(table, text, separator)
    return replace(table, notes=(*notes, *table.notes))


def _as_separator(given: str) -> str:
    if len((sign := _SEPARATOR_NAMES.get(given.lower(), given)).encode()) != 1 or sign in '"\r\n':
        raise InputError(
            f"{spell('separator')} must be one character, tab or space, not {given!r}."
        )
    return sign


def _is_aligned(text: bytes) -> bool:
    """Whether a run of spaces pads a cell. If not, two spaces in a row enclose an empty one."""
    rows = [record.cells for record in itertools.islice(_records(text, " "), _HEAD_ROWS)]
    as_gaps, as_padding = Counter(map(len, rows)), Counter(sum(map(bool, row)) for row in rows)
    return as_gaps != as_padding and max(as_padding.values()) >= max(as_gaps.values())


def _without_padding(text: bytes) -> bytes:
    """One space between cells, and none at the ends of a line. Quoted text stays as it is."""
    parts = text.split(b'"')
    bare = b'"'.join(parts[::2])
    while b"  " in bare:
        bare = bare.replace(b"  ", b" ")
    for end in (b"\r", b"\n"):
        bare = bare.replace(b" " + end, end).replace(end + b" ", end)
    parts[::2] = bare.strip(b" ").split(b'"')
    return b'"'.join(parts)


def _split(text: bytes, source: str, separator: str) -> Table:
    head = list(itertools.islice(_records(text, separator), _HEAD_ROWS))
    rows = [record.cells for record in head]
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError(f"{source} is empty.")
    width = max(statistics.multimode(map(len, rows)))
    check_size(0, width - 1)
    titles = _count_titles(rows, width)
    _, header_line, header = head[titles]
    if len(header) == width - 1 and not any(row[-1].strip() for row in rows[titles + 1 :]):
        header = [*header, ""]
    elif len(header) == width - 1:
        header = ["", *header]  # R's write.table gives the row names no heading
    while len(header) > width and not header[-1].strip():
        header.pop()

    def records(row: int) -> Iterator[_Record]:
        """From this row on, where the header is row -1."""
        return itertools.islice(_records(text, separator), titles + 1 + row, None)

    if len(header) != width:
        raise _ragged(source, separator, records(-1), width)
    if len(text) > MAX_PERSONS * width > 5 * MAX_PERSONS:  # a long table may have more rows
        check_size(max(text.count(b"\n"), text.count(b"\r")) - header_line - 1, 0)
    try:
        cells = head[titles + 1 :] and parse_columns(
            text, separator, width, range(width), header_line
        )
    except pa.ArrowInvalid:
        raise _ragged(source, separator, records(0), width) from None

    def place(row: int) -> str:
        return f"line {next(records(row)).first_line}"

    skipped = [line for line, _, row in head[:titles] if any(cell.strip() for cell in row)]
    notes = (f"Line {listing(skipped)} of {source} was taken for a title.",) if skipped else ()
    columns = list(map(as_column, cells)) or [Column(np.zeros(0, np.int32), [])] * width
    return Table(
        source, header, columns, place, header_is_sure=False, notes=notes, has_title=bool(skipped)
    )


def _count_titles(rows: list[list[str]], width: int) -> int:
    """Leading rows that hold no response, and are too short or too empty to be the header."""
    used = len({at for row in rows for at, cell in enumerate(row) if cell.strip()})
    has_header = any(len(row) == width and as_number(row[-1]) is None for row in rows[:10])
    for count, row in enumerate(rows):
        filled = [as_answer(cell) for cell in row if cell.strip()]
        # R gives row names no heading. Over two columns, a lone cell is more often a title.
        is_full = len(row) >= width - 1 and (len(row) > 1 or width != 2 or not has_header)
        if {"0", "1"} & set(filled) or (is_full and len(filled) >= used / 2):
            return count
    return 0


def _require_no_swallowed_rows(table: Table, text: bytes, separator: str) -> None:
    """A stray quotation mark makes one cell of all the rows up to the next mark."""
    in_row = len(table.columns) - 1

    def holds_rows(cell: str, at: int) -> bool:
        counts = [line.count(separator) for line in cell.splitlines() if line.strip()]
        if not in_row or counts[:2] not in ([in_row - at, in_row], [in_row - at, at]):
            return False
        # Two lines can have such counts by chance, and are then quoted as they should be.
        return len(counts) > 2 or b'"%b"' % cell.replace('"', '""').encode() not in text

    for at, (codes, levels) in enumerate(table.columns):
        for code, cell in enumerate(levels):
            if ("\n" in cell or "\r" in cell) and holds_rows(cell, at):
                raise InputError(
                    f"A quotation mark opens at {table.place(int((codes == code).argmax()))} of "
                    f"{table.source}, before {cell.split(separator)[0][:40]!r}, and takes in the "
                    "rows below it. Remove it."
                )


def _ragged(source: str, separator: str, records: Iterable[_Record], width: int) -> InputError:
    for line, _, row in records:
        if len(row) != width:
            return InputError(
                f"Line {line} of {source} has {len(row)} cells, but the other rows have {width}. "
                f"It starts with {row[0][:40]!r}."
                + f" Name the {spell('separator')} if it is not a space." * (separator == " ")
                + " Check its quotation marks." * any("\n" in cell for cell in row)
            )
    return InputError(f"{source} could not be split into rows. Check its quotation marks.")
