"""One area's booklets, from INEP's item file."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from irtstan.data.item_details import read_item_details
from irtstan.data.table import Table
from irtstan.data.text import as_answer
from irtstan.errors import InputError

_REQUIRED = "CO_PROVA", "CO_POSICAO", "SG_AREA", "CO_ITEM", "TX_GABARITO", "IN_ITEM_ABAN"
_OPTIONAL = "TP_LINGUA", "TP_VERSAO_DIGITAL", "CO_HABILIDADE", "TX_COR"  # some years lack these
_LANGUAGES = {"0": "English", "1": "Spanish"}


@dataclass(frozen=True, eq=False)
class Booklet:
    code: int
    rows: pd.DataFrame  # the item file's, with English first, then Spanish, then the rest

    @cached_property
    def items(self) -> list[str]:
        """Those that are scored."""
        return list(dict.fromkeys(self.rows["CO_ITEM"][self.rows["is_scored"]]))

    def in_language(self, language: str) -> pd.DataFrame:
        """A row for each answer of one who chose it. 2020's digital versions go by language."""
        rows, theirs = self.rows, ["", language]
        return rows[rows["TP_LINGUA"].isin(theirs) & rows["TP_VERSAO_DIGITAL"].isin(theirs)]

    @cached_property
    def is_ambiguous(self) -> bool:
        """Whether two items have one place, as in 2013, when two tests shared a booklet's code."""
        return bool(self.rows.duplicated(["CO_POSICAO", "TP_LINGUA", "TP_VERSAO_DIGITAL"]).any())


def read_booklets(table: Table, area: str) -> dict[int, Booklet]:
    held = [*_REQUIRED, *(name for name in _OPTIONAL if name in map(str.upper, table.names))]
    columns = {name: list(map(as_answer, table.columns[table.find(name)].texts())) for name in held}
    rows = pd.DataFrame(dict.fromkeys(_OPTIONAL, "") | columns, dtype=object)
    rows = rows[rows["SG_AREA"] == area]
    is_dropped = rows["IN_ITEM_ABAN"] == "1"
    # A dropped item needs no code, and in 2009 has none.
    for cells in (rows["CO_POSICAO"], rows["CO_PROVA"], rows["CO_ITEM"][~is_dropped]):
        if odd := [text for text in cells if not text.isdecimal()]:
            raise InputError(
                f"{cells.name} in {table.source} must hold whole numbers, not {odd[0]!r}."
            )
    has_key = rows["TX_GABARITO"].isin(list("ABCDE"))
    rows = rows.astype({"CO_POSICAO": int, "CO_PROVA": int}).assign(
        is_scored=has_key & ~is_dropped,
        lacks_key=~has_key & ~is_dropped,
        is_shared=rows["TP_LINGUA"] == "",
    )
    rows = rows.sort_values(["is_shared", "TP_LINGUA", "TP_VERSAO_DIGITAL", "CO_POSICAO"])
    return {int(code): Booklet(int(code), own) for code, own in rows.groupby("CO_PROVA")}


def describe_items(booklets: list[Booklet]) -> pd.DataFrame:
    """The `item_details` of all their items, each as the first booklet that has it does."""
    rows = pd.concat([booklet.rows for booklet in booklets])
    rows = rows[rows["is_scored"]].drop_duplicates("CO_ITEM")
    details = pd.DataFrame(
        {
            "item": rows["CO_ITEM"],
            "position": rows["CO_POSICAO"],
            "booklet": rows["CO_PROVA"],
            "colour": rows["TX_COR"].str.capitalize(),
            "skill": rows["CO_HABILIDADE"],
            "key": rows["TX_GABARITO"],
            "language": rows["TP_LINGUA"].map(_LANGUAGES),
        }
    )
    return read_item_details(details, list(details["item"]))
