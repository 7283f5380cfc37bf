"""Rows that each stand for several persons, as in a table of response patterns."""

from dataclasses import replace

import numpy as np
import pandas as pd

from irtstan.data.limits import check_memory, check_size
from irtstan.data.responses import Responses
from irtstan.errors import InputError


def repeated(responses: Responses, column: str, source: str) -> Responses:
    """Each row as many times as this background column says, with the persons numbered."""
    cells = responses.background[column]
    counts = pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(float)
    if (is_odd := ~((counts >= 0) & (counts % 1 == 0))).any():
        row = int(is_odd.argmax())
        raise InputError(
            f"Column {column!r} of {source} must hold whole numbers of persons, but holds "
            f"{cells.iloc[row]} in row {responses.persons[row]}."
        )
    check_size(int(counts.sum()), 0)
    check_memory(24 * (counts @ responses.answered), f"Reading {source}", "Use smaller counts.")
    every = responses.take(np.repeat(np.arange(len(counts)), counts.astype(np.int64)))
    persons = pd.RangeIndex(1, len(every.persons) + 1)
    background = every.background.drop(columns=column).set_axis(persons.rename("person"))
    return replace(every, persons=persons, background=background, notes=responses.notes)
