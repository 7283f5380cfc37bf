"""What is known of the items besides their answers, such as their position and skill."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from irtstan.data.background import as_background
from irtstan.data.item_sheet import ItemSheet
from irtstan.data.sources import is_file
from irtstan.errors import InputError, listing, warn
from irtstan.files import PathLike


def details_path(responses: PathLike) -> Path:
    """The file that goes with a file of responses: mt.item-details.csv for mt.csv or mt.csv.gz."""
    path = Path(responses)
    stem = Path(path.stem).stem if path.suffix.lower() in (".gz", ".bz2") else path.stem
    return path.parent / f"{stem}.item-details.csv"


def details_beside(source: Any) -> Path | None:
    with suppress(OSError):  # a name too long for a file
        if is_file(source) and details_path(source).is_file():
            return details_path(source)
    return None


def read_item_details(source: Any, items: Sequence[str]) -> pd.DataFrame:
    """A row for each of these items, with whole numbers, numbers or words in each column."""
    sheet = ItemSheet(source)
    if not sheet.names.is_unique:
        repeated = listing(sheet.names[sheet.names.duplicated()].unique())
        raise InputError(f"{sheet.source} has more than one row for {repeated}.")
    if not sheet.names.isin(items).any():
        warn(f"{sheet.source} is not used: its items ({listing(sheet.names, 4)}) are others.")
        return pd.DataFrame()
    places = [at for at, name in enumerate(sheet.columns) if name not in sheet.used]
    details = as_background(sheet.table.named(places), sheet.names).astype(object)
    return (
        details.reindex(pd.Index(items, name="item"))
        .dropna(axis=1, how="all")
        .infer_objects()
        .convert_dtypes()
    )
