"""INEP's microdata, read a block at a time and marked booklet by booklet."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.compute import ascii_trim_whitespace, ascii_upper, is_in

from irtstan.arrays import Array
from irtstan.data.decoding import find_encoding
from irtstan.data.delimited import find_separator
from irtstan.data.inep.booklets import Booklet
from irtstan.data.inep.files import MICRODATA, opened
from irtstan.data.parsing import parse_columns
from irtstan.data.table import find_name
from irtstan.data.text import as_answer
from irtstan.errors import InputError, listing
from irtstan.files import PathLike

_SAMPLE_BYTES, _BLOCK_BYTES = 1 << 20, 1 << 25
_IDS = "NU_INSCRICAO", "NU_SEQUENCIAL"
_SIGNS = np.isin(np.arange(256), list(b"ABCDE.*"))  # by byte; "." is blank and "*" a double mark


class Sheets(NamedTuple):
    """The examinees in a block who had the same items in the same order."""

    rows: Array
    items: list[str]
    marks: Array  # (rows, items) of 1 and 0


class Block(NamedTuple):
    """Those who were present, with an entry an examinee in all but `sheets`."""

    persons: pd.Index
    booklets: Array  # 0 for one who could not be marked
    is_blank: Array
    official: Array  # INEP's scores; NaN where the file has none
    kept: pd.DataFrame  # the background columns, as text
    sheets: list[Sheets]


@dataclass
class Microdata:
    """One area of a year's file. The tallies fill as `blocks` goes through it."""

    path: PathLike
    area: str
    booklets: Mapping[int, Booklet]
    keep: Sequence[str]
    unplaced: Counter[str] = field(default_factory=Counter)  # by booklet, unknown or ambiguous
    malformed: int = 0
    first_malformed: str = ""
    disputed: dict[int, list[str]] = field(default_factory=dict)  # by booklet, the items

    def blocks(self) -> Iterator[Block]:
        for rows, kept in self._present():
            count = len(rows)
            official = np.full(count, np.nan)
            if "official" in rows:
                official[:] = pd.to_numeric(rows["official"].str.replace(",", "."), errors="coerce")
            persons = pd.Index(rows["person"]).rename(None)
            block = Block(
                persons, np.zeros(count, np.int32), np.zeros(count, bool), official, kept, []
            )
            alike = rows.groupby([rows["booklet"], rows["language"], rows["answers"].str.len()])
            for (code, language, _), places in alike.indices.items():
                code = as_answer(code)
                booklet = self.booklets.get(int(code)) if code.isdecimal() else None
                if booklet is None or booklet.is_ambiguous:
                    self.unplaced[code or "none"] += len(places)
                else:
                    self._mark(block, rows.iloc[places], places, booklet, as_answer(language))
            yield block

    def _mark(
        self, block: Block, rows: pd.DataFrame, places: Array, booklet: Booklet, language: str
    ) -> None:
        items = booklet.in_language(language)
        letters = _own_letters(rows["answers"].tolist(), items, language)
        fits = _SIGNS[letters].all(1) & (letters.shape[1] == len(items))
        if not fits.all():
            row = rows.iloc[int(fits.argmin())]
            self.malformed += int((~fits).sum())
            self.first_malformed = self.first_malformed or (
                f"Examinee {row['person']} in {self.path} has the answers {row['answers']!r}, but "
                f"booklet {booklet.code} needs {len(items)} of A-E, '.' or '*'."
            )
        if not fits.any():
            return
        is_scored, places, letters = items["is_scored"].to_numpy(), places[fits], letters[fits]
        key = items["TX_GABARITO"][is_scored].to_numpy("S1").view(np.uint8)
        names = items["CO_ITEM"][is_scored]
        block.booklets[places], block.is_blank[places] = booklet.code, (letters == ord(".")).all(1)
        block.sheets.append(
            Sheets(places, list(names), (letters[:, is_scored] == key).view(np.int8))
        )
        theirs = _own_letters([rows["key"].iloc[0] if "key" in rows else ""], items, language)[0]
        if len(theirs) == len(items):
            known = self.disputed.setdefault(booklet.code, [])
            known += [name for name in names[theirs[is_scored] != key] if name not in known]

    def _present(self) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """The columns that marking needs, by their roles, and those to keep."""
        with opened(self.path, MICRODATA) as file:
            text = file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES)
            # INEP writes Latin-1, and a copy that was saved again may be UTF-8.
            is_utf8 = (find_encoding(text) or "").startswith("utf-8")
            separator = find_separator(text)
            header, text = re.split(rb"\r\n?|\n", text + b"\n", maxsplit=1)
            headings = header.decode("utf-8-sig", "replace").upper().split(separator)
            held = [name.strip(' "') for name in headings]
            roles = self._roles(held)
            keep = {held[at]: at for at in (find_name(x, held, str(self.path)) for x in self.keep)}
            wanted = list({*roles.values(), *keep.values()})
            while text:
                text = text.decode("latin-1").encode() if keep and not is_utf8 else text
                try:
                    cells = parse_columns(text + b"\n", separator, len(held), wanted)
                except pa.ArrowInvalid as error:
                    raise InputError(f"Could not read {self.path}: {str(error)[:200]}") from error
                columns = dict(zip(wanted, map(ascii_trim_whitespace, cells), strict=True))
                columns[roles["answers"]] = ascii_upper(columns[roles["answers"]])
                present = is_in(columns[roles["present"]], pa.array(["1", "1.0"]))
                rows, kept = (
                    pd.DataFrame(
                        {x: columns[at].filter(present).to_pandas() for x, at in y.items()}
                    )
                    for y in (roles, keep)
                )
                if len(rows):
                    yield rows if "language" in rows else rows.assign(language=""), kept
                text = file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)

    def _roles(self, held: list[str]) -> dict[str, int]:
        required = {
            "person": next((name for name in _IDS if name in held), _IDS[0]),
            "present": f"TP_PRESENCA_{self.area}",
            "booklet": f"CO_PROVA_{self.area}",
            "answers": f"TX_RESPOSTAS_{self.area}",
        }
        if not all(booklet.rows["is_shared"].all() for booklet in self.booklets.values()):
            required["language"] = "TP_LINGUA"
        if lacking := [name for name in required.values() if name not in held]:
            raise InputError(f"{self.path} is not INEP's microdata: it lacks {listing(lacking)}.")
        optional = {"official": f"NU_NOTA_{self.area}", "key": f"TX_GABARITO_{self.area}"}
        return {x: held.index(name) for x, name in (required | optional).items() if name in held}


def _own_letters(strings: list[str], items: pd.DataFrame, language: str) -> Array:
    """Strings of one length as bytes, less any places for the language that was not chosen."""
    joined = "".join(strings).encode("ascii", "replace")
    letters = np.frombuffer(joined, np.uint8).reshape(len(strings), len(strings[0]))
    foreign = int((~items["is_shared"]).sum())
    if not foreign or letters.shape[1] != len(items) + foreign:
        return letters
    return np.delete(letters, np.arange(foreign) + foreign * (language == "0"), axis=1)
