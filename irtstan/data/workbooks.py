"""A sheet of an Excel or OpenDocument workbook as comma-separated text."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from irtstan.data.decoding import Text
from irtstan.data.limits import check_memory
from irtstan.data.text import cell_text
from irtstan.errors import InputError, listing, spell

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_BYTES_PER_CELL = 80
_FILLED_CELL = re.compile(rb'[<:]c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_VALUE = b"office:value-type"
# A sheet is loaded whole, empty cells included. A large one must be at least this full.
_LARGE_SHEET, _LEAST_FILLED = 2_000_000, 0.005


def read_sheet(path: Path, sheet: str | None) -> Text:
    from python_calamine import CalamineWorkbook

    check_memory(100.0 * path.stat().st_size, f"Reading {path}", "Save it as CSV.")
    if zipfile.is_zipfile(path):
        _require_no_stray_cell(path)
    with CalamineWorkbook.from_path(path) as workbook:
        if sheet is not None and sheet not in workbook.sheet_names:
            raise InputError(
                f"{path} has no sheet {sheet!r}. It has {listing(workbook.sheet_names)}."
            )
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in (workbook.sheet_names if sheet is None else [sheet])
        }
    filled = [name for name, cells in sheets.items() if cells.height and cells.width]
    tables = [name for name in filled if sheets[name].height > 2 and sheets[name].width > 1]
    if len(tables) > 1:
        raise InputError(
            f"{path} has several tables ({listing(tables)}). "
            f"Choose one, as in {spell('sheet', tables[0])}."
        )
    cells = sheets[(tables or filled or list(sheets))[0]]
    area = cells.total_height * cells.total_width
    check_memory(_BYTES_PER_CELL * area, f"Reading {path}", "Save it as CSV.")
    text = io.StringIO()
    csv.writer(text).writerows(
        map(cell_text, row) for row in cells.to_python(skip_empty_area=False)
    )
    return Text(text.getvalue().encode(), str(path))


def _require_no_stray_cell(path: Path) -> None:
    """Look at where the filled cells are, since loading would already take the memory."""
    with zipfile.ZipFile(path) as archive:
        for part in archive.infolist():
            is_open_document = part.filename == "content.xml"
            if not is_open_document and not part.filename.startswith("xl/worksheets/"):
                continue
            check_memory(8.0 * part.file_size, f"Reading {path}", "Save it as CSV.")
            extents = _open_document_extents if is_open_document else _excel_extents
            for height, width, filled in extents(archive.read(part)):
                if width * height > max(_LARGE_SHEET, filled / _LEAST_FILLED):
                    raise InputError(
                        f"A sheet of {path} reaches to row {height} and column {width}, but only "
                        f"{filled:,} cells are filled. Delete the stray ones far from the table."
                    )


def _excel_extents(xml: bytes) -> Iterator[tuple[int, int, int]]:
    """The sheet's last filled row and column, and its number of filled cells."""
    if filled := _FILLED_CELL.findall(xml):
        letters = max({column for column, _ in filled}, key=lambda x: (len(x), x))
        width = sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(letters[::-1]))
        yield int(filled[-1][1]), width, len(filled)


def _open_document_extents(xml: bytes) -> Iterator[tuple[int, int, int]]:
    """The same for each sheet. Here a cell has no address, but says how often it repeats."""

    def repeats(text: bytes, kind: bytes) -> int:
        return sum(int(n) - 1 for n in re.findall(rb'number-%b-repeated="(\d+)"' % kind, text))

    for sheet in xml.split(b"</table:table>"):
        rows = sheet.rpartition(_VALUE)[0].split(b"<table:table-row")
        cells = (row.rpartition(_VALUE)[0] for row in sheet.split(b"<table:table-row"))
        width = max(x.count(b"<table:table-cell") + repeats(x, b"columns") for x in cells)
        height = sum(1 + repeats(row, b"rows") for row in rows[1:])
        yield height, width, sheet.count(_VALUE)
