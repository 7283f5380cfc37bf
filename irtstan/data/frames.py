"""A table from typed columns: pandas, Arrow, xarray, Parquet, SPSS, Stata, SAS and JSON lines."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from irtstan.data.decoding import Text
from irtstan.data.limits import check_memory, check_size
from irtstan.data.table import Column, Table
from irtstan.data.text import DeclaredMissing, as_number, cell_text
from irtstan.errors import InputError

# By ending, the function of pyreadstat that reads it.
STATISTICAL = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_WITH_DECLARED_MISSING = (".sav", ".zsav", ".dta", ".sas7bdat")
_BYTES_PER_CELL = 12
_MOST_OTHER_COLUMNS = 200
_SAMPLE = "Use a sample."


def from_frame(frame: pd.DataFrame, source: str) -> Table:
    check_size(0, frame.shape[1] - 1)
    check_memory(_BYTES_PER_CELL * frame.size, f"Reading {source}", _SAMPLE)
    columns = []
    for _, series in frame.items():
        if getattr(series.dtype, "isnative", True) is False:  # as HDF5 and FITS files can give
            series = series.astype(series.dtype.newbyteorder())
        try:
            codes, levels = pd.factorize(series, use_na_sentinel=False)
        except TypeError as error:
            raise InputError(f"Column {series.name!r} must hold single values: {error}.") from None
        columns.append(Column(codes.astype(np.min_scalar_type(len(levels))), _as_texts(levels)))
    header = [cell_text(name) for name in frame.columns]
    return Table(source, header, columns, lambda row: f"row {row + 1}", frame.index)


def _as_texts(levels: pd.Index) -> list[str]:
    if levels.dtype.kind == "f" and np.modf(levels.dropna().to_numpy(float))[0].any():
        # A measurement has a level for each person, which Arrow spells much faster.
        return pa.array(levels, from_pandas=True).cast(pa.string()).fill_null("").to_pylist()
    return [cell_text(level) for level in levels.tolist()]


def _from_unindexed(frame: pd.DataFrame, source: str) -> Table:
    """For a source that need not have an index, so that a default one names nobody."""
    table = from_frame(frame, source)
    unlabelled = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    return replace(table, labels=None) if unlabelled else table


def from_arrow(table: Any, source: str) -> Table:
    # Whole numbers stay whole beside a gap, so that a long id keeps its digits.
    return _from_unindexed(pa.table(table).to_pandas(integer_object_nulls=True), source)


def from_xarray(array: Any, source: str) -> Table:
    if hasattr(array, "data_vars") and len(array.dims) != 1:
        raise InputError("A Dataset must have one dimension, and a variable for each column.")
    return _from_unindexed(array.to_pandas(), source)


def from_parquet(path: Path) -> Table:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(path)
    cells = metadata.num_rows * metadata.num_columns
    check_memory(2 * _BYTES_PER_CELL * cells, f"Reading {path}", _SAMPLE)
    return _from_unindexed(pd.read_parquet(path, dtype_backend="numpy_nullable"), str(path))


def from_feather(path: Path) -> Table:
    check_memory(_BYTES_PER_CELL * path.stat().st_size, f"Reading {path}", _SAMPLE)
    return _from_unindexed(pd.read_feather(path, dtype_backend="numpy_nullable"), str(path))


def from_statistical(
    path: Path, encoding: str | None, needed: Callable[[list[str]], list[str]]
) -> Table:
    """Codes, not their labels. A value that the file declares missing is a gap.

    A survey such as PISA has thousands of columns. Of so many, only the `needed` are loaded.
    """
    import pyreadstat

    read = getattr(pyreadstat, STATISTICAL[path.suffix.lower()])
    options: dict[str, Any] = {"encoding": encoding} if encoding else {}
    about = read(str(path), metadataonly=True, **options)[1]
    names, notes = needed(about.column_names), []
    if (others := len(about.column_names) - len(names)) > _MOST_OTHER_COLUMNS:
        notes.append(f"Left out {others:,} columns of {path} that no option names.")
    else:
        names = about.column_names
    rows = about.number_rows or path.stat().st_size // (8 * len(about.column_names))
    check_memory(
        4 * _BYTES_PER_CELL * rows * len(names),
        f"Reading {path}",
        "Name the items, or use a sample.",
    )
    if path.suffix.lower() in _WITH_DECLARED_MISSING:
        options["user_missing"] = True
    frame, about = read(str(path), usecols=names, **options)
    table = _from_unindexed(frame, str(path))
    columns = [
        _blank_declared_missing(
            column, about.missing_user_values.get(name, []), about.missing_ranges.get(name, [])
        )
        for name, column in zip(frame.columns, table.columns, strict=True)
    ]
    return replace(table, columns=columns, notes=tuple(notes))


def _blank_declared_missing(column: Column, codes: list[str], ranges: list[Any]) -> Column:
    """Stata and SAS declare letters as `codes`, and SPSS `ranges` of numbers or single strings."""

    def is_declared(text: str) -> bool:
        number = as_number(text)
        return text in codes or any(
            text == x["lo"]
            if isinstance(x["lo"], str)
            else number is not None and x["lo"] <= number <= x["hi"]
            for x in ranges
        )

    if not codes and not ranges:
        return column
    return Column(
        column.codes, [DeclaredMissing(x) if is_declared(x) else x for x in column.levels]
    )


def from_json_lines(text: Text) -> Table:
    """An object a line. One within it, as py-irt's `responses` is, gives a column for each key."""
    rows = []
    for number, line in enumerate(text.utf8.splitlines(), 1):
        try:
            fields = json.loads(line).items() if line.strip() else None
        except ValueError, AttributeError:
            raise InputError(f"Line {number} of {text.source} is not a JSON object.") from None
        if fields is not None:
            parts = (x if isinstance(x, dict) else {name: x} for name, x in fields)
            rows.append({name: value for part in parts for name, value in part.items()})
    cells = len(rows) * len(set().union(*rows))
    check_memory(2 * _BYTES_PER_CELL * cells, f"Reading {text.source}", "Give it in long form.")
    return _from_unindexed(pd.DataFrame(rows, dtype=object), text.source)
