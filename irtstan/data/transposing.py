"""A table with a row an item, turned to have a row a person."""

import numpy as np
import pandas as pd

from irtstan.data.columns import ITEM_HEADING, numbered_items
from irtstan.data.limits import check_size
from irtstan.data.table import Column, Table
from irtstan.data.text import cell_text


def transposed(table: Table) -> Table:
    """The items' names become the header, and the header names the persons."""
    table = table.without_empty_rows()
    check_size(0, table.length)
    kept = table.unpadded()
    if table.labels is not None and not isinstance(table.labels, pd.RangeIndex):
        header = list(map(cell_text, table.labels))
    elif (naming := _naming_column(table, kept)) is not None:
        header = list(table.columns[naming].texts())
        kept.remove(naming)
    else:
        header = numbered_items(table.length)
    cells = Column.of(np.concatenate([[], *(table.columns[at].texts() for at in kept)]))
    has_names = any(table.header) and table.may_name_persons
    return Table(
        table.source,
        header,
        [cells.take(slice(row, None, table.length)) for row in range(table.length)],
        lambda row: f"column {kept[row] + 1}",
        pd.Index([table.header[at] for at in kept]) if has_names else None,
        may_name_persons=False,
        notes=table.notes,
    )


def _naming_column(table: Table, kept: list[int]) -> int | None:
    """One with a heading such as `item`, or else the first if its cells all differ."""
    headed = [at for at in kept if ITEM_HEADING.fullmatch(table.names[at])]
    first = [
        at
        for at in kept[: table.may_name_persons]
        if len(table.columns[at].levels) == table.length and not table.columns[at].is_binary()
    ]
    return next(iter(headed + first), None)
