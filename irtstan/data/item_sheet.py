"""A table with a row an item, such as one of parameters or of priors."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.sources import read_table
from irtstan.data.table import Table
from irtstan.data.text import as_answer, as_name, as_number
from irtstan.errors import InputError

NAME_COLUMNS = ("item", "co_item")


class ItemSheet:
    """Its headings match in any case."""

    def __init__(self, source: Any) -> None:
        table = source if isinstance(source, Table) else read_table(source)
        self.table = table.without_empty_rows()
        self.source = self.table.source
        self.columns = [as_name(name).lower() for name in self.table.header]
        self.used: set[str] = set()  # the columns that have been read
        labels = self.table.labels
        if self.has(*NAME_COLUMNS) or self.columns[0] == "":
            names = self.texts(*NAME_COLUMNS, "")
        elif labels is not None and not isinstance(labels, pd.RangeIndex):
            names = [as_name(str(label)) for label in labels]
        else:
            raise InputError(f"{self.source} needs an 'item' column: items are matched by name.")
        self.names = pd.Index(names, dtype=object)
        if not len(names):
            raise InputError(f"{self.source} has no items.")

    def has(self, *names: str) -> bool:
        return any(name in self.columns for name in names)

    def texts(self, *names: str) -> list[str]:
        name = next(filter(self.has, names), names[0])
        at = self.table.find(name) if name else self.columns.index("")
        self.used.add(name)
        return [as_name(text) for text in self.table.columns[at].texts()]

    def holds_numbers(self, name: str) -> bool:
        """Whether any cell starts as a number does, as 0.2 and 20% do."""
        cells = self.table.columns[self.columns.index(name)].levels
        return any(re.match(r"\W*\d", cell) for cell in cells)

    def numbers(self, *names: str, default: float | None = None) -> Array:
        if default is not None and not self.has(*names):
            return np.full(self.table.length, float(default))
        numbers = []
        for row, text in enumerate(self.texts(*names)):
            number = as_number(text)
            if (number is None and as_answer(text)) or number in (math.inf, -math.inf):
                place = self.table.place(row)
                raise InputError(
                    f"{names[0]} must be a number, but is {text!r} at {place} of {self.source}."
                )
            numbers.append(np.nan if number is None else number)
        return np.array(numbers)
