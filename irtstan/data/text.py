"""What a cell's text means, and how our own text stays text in a spreadsheet."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import pandas as pd

from irtstan.errors import InputError

BLANKS = {"", ".", "na", "n/a", "#n/a", "nan", "<na>", "nat", "null", "none"}
_WORDS = dict.fromkeys(["true", "yes", "verdadeiro", "sim", "correct", "right"], "1")
_WORDS |= dict.fromkeys(["false", "no", "falso", "não", "incorrect", "wrong"], "0")
NUMBER = r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?"
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FORMULA = r"'*[=+\-@\t\r]"


class DeclaredMissing(str):
    """An empty cell's text, for a `code` that an SPSS, Stata or SAS file declares missing."""

    code: str

    def __new__(cls, code: str = "") -> DeclaredMissing:
        text = super().__new__(cls, "")
        text.code = code
        return text


def cell_text(value: object) -> str:
    """A typed value as a spreadsheet shows it."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None or value is pd.NA or value != value else str(value)


def as_name(text: str) -> str:
    """An item's or person's name as typed, less stray spaces and our own formula guard."""
    if not text.isprintable():
        require_storable([text])
    text = unicodedata.normalize("NFC", text.strip())
    return text[1:] if text[:1] == "'" and re.match(_FORMULA, text[1:]) else text


def as_names(texts: list[str]) -> list[str]:
    """`as_name` for each, several times faster if none needs more than its spaces removed."""
    whole = "".join(texts)
    is_plain = whole.isascii() and whole.isprintable() and "'" not in whole
    return list(map(str.strip if is_plain else as_name, texts))


def require_storable(names: Iterable[object]) -> None:
    """Refuse a NUL, or what Python makes of undecodable bytes: a saved fit could hold neither."""
    for name in map(str, names):
        if not name.isprintable() and re.search("[\0\ud800-\udfff]", name):
            raise InputError(f"The name {name!r} holds a character that no file can store.")


def as_number(text: str) -> float | None:
    """The number that a cell spells, with either decimal mark; None if it spells none."""
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) if re.fullmatch(NUMBER, text) else None


@lru_cache(maxsize=4096)
def as_answer(text: str) -> str:
    """One spelling for each response: 1.0 and TRUE are "1", "b " is "B", and NA is ""."""
    text = unicodedata.normalize("NFKC", text).strip().lower()
    if text in BLANKS:
        return ""
    number = as_number(text)
    return _WORDS.get(text, text.upper()) if number is None else cell_text(number)


def as_option(text: str) -> str:
    """An option as typed, but 2.0 is "2" and TRUE is "True". 1,000 may be a thousand: it stays."""
    text = unicodedata.normalize("NFC", text).strip().replace("\N{MINUS SIGN}", "-")
    if text.lower() in _WORDS:
        return text.capitalize()
    number = as_number(text) if text.isascii() and not THOUSANDS.fullmatch(text) else None
    return text if number is None else cell_text(number)


def guard_formulas(texts: pd.Series) -> pd.Series:
    """Put an apostrophe before any text that a spreadsheet would run."""
    risky = texts.str.match(_FORMULA) & ~texts.str.fullmatch(NUMBER)
    return texts.mask(risky, "'" + texts) if risky.any() else texts
