"""Tables to files, in the format that the name promises. Text is safe to open in a spreadsheet."""

import csv
import io
import itertools
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from irtstan.data.item_details import details_path
from irtstan.data.responses import MISSING, Responses, Simulation, chunks
from irtstan.data.text import guard_formulas
from irtstan.errors import InputError, warn
from irtstan.files import PathLike
from irtstan.outputs.single import check_file, check_not_input, staged_file
from irtstan.outputs.stdout import is_stdout

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2"}
_PARQUET = (".parquet", ".pq")
_DETAILS = "item details"
_FORMATS = (".csv", ".tsv", *_COMPRESSIONS, *_PARQUET)


def check_table_file(path: PathLike, kind: str, *, overwrite: bool = False) -> None:
    """Refuse, before the work is done, a path that a table of this kind must not go to."""
    check_file(path, kind, _FORMATS, overwrite=overwrite)
    if Path(path).suffix.lower() in _COMPRESSIONS:
        inner = Path(Path(path).stem).suffix.lower()
        if inner not in ("", ".csv", ".tsv", ".txt", ".dat"):
            raise InputError(
                f"irtstan cannot write {kind} as {inner} and compress it. Use .csv.gz."
            )


def check_responses_file(
    path: PathLike, input_paths: Collection[PathLike], *, overwrite: bool = False
) -> None:
    """The same for responses that have item details, which go into a file beside them."""
    if is_stdout(path):
        return
    for output_path, kind in ((path, "responses"), (details_path(path), _DETAILS)):
        check_not_input(output_path, input_paths)
        check_table_file(output_path, kind, overwrite=overwrite)


def write_table(table: pd.DataFrame, path: PathLike, kind: str, *, overwrite: bool = False) -> None:
    """Write a table as a file of its own. A named index becomes the first column."""
    _write_file([_as_arrow(table)], path, kind, overwrite)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table into a result folder that is being staged."""
    _write_text([_as_arrow(table)], path, ",", None)


def write_responses(
    parts: Responses | Iterable[Responses],
    path: PathLike,
    *,
    persons: bool = True,
    overwrite: bool = False,
) -> None:
    """Write responses with a row a person: any background, then each item's value or nothing.

    Any item details go into NAME.item-details.csv beside it, where `read_responses` finds them.

    Args:
        parts: the responses, or parts with the same items, which are written as they come.
        path: a CSV file, or one that ends in .tsv, .gz, .bz2 or .parquet; "-" is stdout.
        persons: whether the first column, `person`, holds the persons' names.
        overwrite: replace an existing file even if it is not unchanged output of irtstan.
    """
    kind = "simulated responses" if isinstance(parts, Simulation) else "responses"
    rest = iter([parts] if isinstance(parts, Responses) else parts)
    first = list(itertools.islice(rest, 1))
    details = first[0].item_details if first else pd.DataFrame()
    write_details = details.size and not is_stdout(path)
    if write_details:
        check_table_file(details_path(path), _DETAILS, overwrite=overwrite)
    _write_file(_response_tables(itertools.chain(first, rest), persons), path, kind, overwrite)
    if write_details:
        write_table(details.rename_axis("item"), details_path(path), _DETAILS, overwrite=overwrite)
    elif details.size:
        warn("The item details were not written: they need an output file, not stdout.")


def _response_tables(parts: Iterable[Responses], persons: bool) -> Iterator[pa.Table]:
    items = None
    for part in parts:
        if part.items != (items := items or part.items):
            raise InputError("Every part must have the same items, in the same order.")
        for rows in chunks(*part.shape):
            marks = np.ascontiguousarray(part.values(rows).T)
            columns = [pa.array(part.persons[rows])] if persons else []
            columns += _as_arrow(part.background.iloc[rows].reset_index(drop=True)).columns
            columns += [pa.array(column, mask=column == MISSING) for column in marks]
            yield pa.table(columns, ["person"] * persons + [*part.background, *items])


def _as_arrow(table: pd.DataFrame) -> pa.Table:
    table = table.reset_index(drop=table.index.name is None)
    return pa.table(
        [pa.array(column, from_pandas=True) for _, column in table.items()], list(table)
    )


def _write_file(tables: Iterable[pa.Table], path: PathLike, kind: str, overwrite: bool) -> None:
    check_table_file(path, kind, overwrite=overwrite)
    ending = Path(path).suffix.lower()
    with staged_file(path, kind, _FORMATS, overwrite=overwrite) as scratch:
        if ending in _PARQUET:
            _write_parquet(tables, scratch)
        else:
            separator = "\t" if ".tsv" in map(str.lower, Path(path).suffixes) else ","
            _write_text(tables, scratch, separator, _COMPRESSIONS.get(ending))


def _write_parquet(tables: Iterable[pa.Table], path: Path) -> None:
    with ExitStack() as stack:
        writer = None
        for table in tables:
            writer = writer or stack.enter_context(pa.parquet.ParquetWriter(path, table.schema))
            writer.write_table(table)


def _write_text(
    tables: Iterable[pa.Table], path: Path, separator: str, compression: str | None
) -> None:
    with pa.output_stream(path, compression, buffer_size=1 << 16) as file:
        for number, table in enumerate(tables):
            if not number:
                header = io.StringIO()
                names = guard_formulas(pd.Series(table.column_names))
                csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
                file.write(header.getvalue().encode())
            columns, quoting = table.columns, "none"
            for at, column in enumerate(columns):
                if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
                    continue
                texts = guard_formulas(column.to_pandas().astype("string[pyarrow]").fillna(""))
                columns[at] = pa.array(texts)
                if texts.str.contains(f'["{separator}\r\n]').any():
                    quoting = "needed"  # Arrow quotes either all text or none of it
            options = pyarrow.csv.WriteOptions(
                include_header=False, delimiter=separator, quoting_style=quoting
            )
            pyarrow.csv.write_csv(pa.table(columns, table.column_names), file, options)
