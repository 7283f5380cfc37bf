"""Background columns: what a table says of each person besides their answers."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd
import pyarrow as pa

from irtstan.arrays import Array
from irtstan.data.table import Column, find_name
from irtstan.data.text import BLANKS, NUMBER, as_name
from irtstan.errors import InputError, listing, spell
from irtstan.options.declaring import names

# Codes whose digits must stay as typed: with a leading zero, or longer than a float holds.
_CODE = r"0\d+|\d{16,}"
_THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"


def match_items(
    patterns: Sequence[str], known: Sequence[str], source: str, *, lenient: bool = False
) -> list[int]:
    """The sorted positions of the names that any pattern matches. Each must, unless `lenient`."""
    found: set[int] = set()
    for pattern in map(str, patterns):
        if not (places := _match(as_name(pattern), known)) and not lenient:
            if ":" in pattern and not set("*?") & set(pattern):
                for name in pattern.split(":", 1):
                    find_name(name, known, source)
            raise InputError(
                f"{spell('items', pattern)} matches nothing in {source}. It has "
                f"{listing(known, 12)}. Give a name, a glob such as 'Q*', or FIRST:LAST."
            )
        found.update(places)
    return sorted(found)


def _match(pattern: str, known: Sequence[str]) -> Sequence[int]:
    """By the first reading that finds anything. Case matters only if that changes what is found."""
    for fold in (str, str.lower):
        texts, wanted = list(map(fold, known)), fold(pattern)
        if wanted in texts:
            return [at for at, name in enumerate(texts) if name == wanted]
        for colon in re.finditer(":", wanted):
            ends = wanted[: colon.start()].strip(), wanted[colon.end() :].strip()
            if all(end in texts for end in ends):
                first, last = sorted(map(texts.index, ends))
                return range(first, last + 1)
        # Brackets stand for themselves in '*[Score]', and for a set of signs in 'q[1-5]'.
        for glob in (wanted.replace("[", "[[]"), wanted):
            if found := [at for at, name in enumerate(texts) if fnmatchcase(name, glob)]:
                return found
    parts = [_match(part, known) for part in names(pattern)] if "," in pattern else []
    return [at for part in parts for at in part] if all(parts) else []


def as_background(columns: Mapping[str, Column], persons: pd.Index) -> pd.DataFrame:
    """A column is of numbers if every cell is one or is blank, and otherwise of categories."""
    typed = {name: _typed(column) for name, column in columns.items()}
    return pd.DataFrame(typed, index=persons.rename("person"), copy=False)


def _typed(column: Column) -> Array | pd.Categorical:
    if (numbers := _as_numbers(list(column.levels))) is not None:
        is_whole = (numbers % 1 == 0).all() and np.abs(numbers).max(initial=0) < 2**53
        return (numbers.astype(np.int64) if is_whole else numbers)[column.codes]
    # Among words, "none" is an answer like any other.
    words = [as_name(text) for text in column.levels]
    codes, levels = pd.factorize(
        np.array([None if x.lower() in BLANKS - {"none"} else x for x in words], object), sort=True
    )
    return pd.Categorical.from_codes(codes[column.codes], levels)


def _as_numbers(levels: list[str]) -> Array | None:
    """`as_number` for a whole column, with NaN for a blank. None unless all are clearly numbers."""
    texts = pd.Series(levels, dtype="string[pyarrow]").str.strip().str.lower()
    texts = texts.mask(texts.isin(BLANKS)).str.replace("\N{MINUS SIGN}", "-")
    if (
        not texts.str.fullmatch(NUMBER.replace(r"\d", "[0-9]")).all()
        or texts.str.fullmatch(_CODE).any()
    ):
        return None
    if (has_comma := texts.str.contains(",", regex=False)).any():
        # In "950" and "1,250", the comma may or may not be a decimal mark.
        if not has_comma.all() and texts[has_comma].str.fullmatch(_THOUSANDS).all():
            return None
        texts = texts.str.replace(",", ".")
    return pa.array(texts).cast(pa.float64()).to_numpy(zero_copy_only=False)


def beside(table: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
    """A table with a row a person, and then their background columns."""
    clashes = {name: f"{name}_background" for name in background if name in table}
    return table.join(background.reset_index(drop=True).rename(columns=clashes))
