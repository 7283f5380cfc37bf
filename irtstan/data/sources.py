"""Open a table, by the kind of object or the ending of the file."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from irtstan.data import frames
from irtstan.data.columns import needed_columns
from irtstan.data.decoding import read_text
from irtstan.data.delimited import from_text
from irtstan.data.packed import from_packed_lines, packed_positions
from irtstan.data.table import Table
from irtstan.data.workbooks import WORKBOOKS, read_sheet
from irtstan.errors import InputError, IrtstanError, spell, warn
from irtstan.options.reading import ReadingOptions

_PARQUET, _FEATHER = {".parquet", ".pq"}, {".feather", ".arrow"}
_JSON_LINES = {".jsonl", ".jsonlines", ".ndjson"}
_NOT_DELIMITED = {*WORKBOOKS, *_PARQUET, *_FEATHER, *_JSON_LINES, *frames.STATISTICAL}
_NOT_READ = {
    (".rds", ".rda", ".rdata"): "an R object. In R, save the table with write.csv",
    (".json",): "JSON. Save the table as CSV, or as JSON lines in a .jsonl file",
    ("-prm.txt",): "flexMIRT's or IRTPRO's list of parameters. Save them as a table with the "
    "columns item, a1 (the slope), d (the intercept) and g (guessing, as a probability and not a "
    "logit), which is the convention mirt",
}


def is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def is_delimited(source: Any) -> bool:
    """Whether this is a file that is read as lines of text."""
    return is_file(source) and Path(source).suffix.lower() not in _NOT_DELIMITED


def is_table(source: Any) -> bool:
    """Whether this is a file, or a table in memory whose columns have names."""
    if is_file(source) or isinstance(source, pd.DataFrame):
        return True
    if hasattr(source, "coords"):  # xarray, where only coordinates name anything
        return hasattr(source, "data_vars") or (
            source.ndim == 2 and source.dims[1] in source.coords
        )
    is_one_column = hasattr(type(source), "dtype") or hasattr(type(source), "type")
    is_arrow = hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__")
    return is_arrow and not is_one_column


def read_table(source: Any, options: ReadingOptions | None = None) -> Table:
    options = options or ReadingOptions()
    if not is_table(source):
        raise InputError(f"Expected a file or a table, not {type(source).__name__}.")
    ending = Path(source).suffix.lower() if is_file(source) else None
    for name, applies, reason in (
        ("sheet", ending in WORKBOOKS, "only a workbook has sheets"),
        ("separator", is_delimited(source), "only a text table has one"),
        ("encoding", ending not in (None, *WORKBOOKS, *_PARQUET, *_FEATHER), "this is Unicode"),
    ):
        if getattr(options, name) is not None and not applies:
            warn(f"{spell(name, getattr(options, name))} has no effect: {reason}.")
    if packed_positions(options.packed) and not is_delimited(source):
        raise InputError(f"Only text has character positions. Give {spell('packed')} a column.")
    if isinstance(source, pd.DataFrame):
        return frames.from_frame(source, "The table")
    if hasattr(source, "coords"):
        return frames.from_xarray(source, "The table")
    if ending is None:
        return frames.from_arrow(source, "The table")
    try:
        return _read_file(Path(source), ending, options)
    except IrtstanError:
        raise
    except MemoryError:
        raise InputError(f"Reading {source} needs more than the free memory.") from None
    except Exception as error:  # each library has errors of its own for a damaged file
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Could not read {source}: {cause}.") from error


def _read_file(path: Path, ending: str, options: ReadingOptions) -> Table:
    path.stat()  # one wording for a file that is absent, whichever library would have opened it
    for endings, what in _NOT_READ.items():
        if path.name.lower().endswith(endings):
            raise InputError(f"irtstan does not read {path}, which is {what}.")
    if ending in WORKBOOKS:
        return from_text(read_sheet(path, options.sheet), ",")
    if ending in _PARQUET:
        return frames.from_parquet(path)
    if ending in _FEATHER:
        return frames.from_feather(path)
    if ending in frames.STATISTICAL:
        return frames.from_statistical(
            path, options.encoding, lambda names: needed_columns(names, options, str(path))
        )
    text = read_text(path, options.encoding)
    if ending in _JSON_LINES:
        return frames.from_json_lines(text)
    if positions := packed_positions(options.packed):
        return from_packed_lines(text, positions)
    return from_text(text, options.separator)
