"""Columns that describe a series or a row: numbers, or categories. Any cell may be missing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from npcurr.tables.cells.column import Column, matches
from npcurr.tables.cells.keys import as_number, read_keys
from npcurr.tables.cells.numbers import try_numbers
from npcurr.tables.cells.times import read_quantities

UNKNOWN = -1
"""The code of a category that training did not have."""


@dataclass(frozen=True)
class Covariate:
    """What training found in a column, by which other tables' columns are then read.

    Args:
        name: The column's name.
        categories: Its sorted keys, or None if it holds numbers.
    """

    name: str
    categories: list[str] | None = None

    @classmethod
    def of(cls, name: str, column: Column, categorical: bool | None = None) -> "Covariate":
        """By default a column holds numbers if most of its values are, and none is like `007`.

        A word among numbers is then an error in `read`, and not a reason to call all categories.
        """
        if categorical is None:
            categorical = not _holds_numbers(column)
        return cls(name, _categories(column)[0] if categorical else None)

    def read(self, column: Column) -> np.ndarray:
        """Each cell's number, or its index into `categories`, or `UNKNOWN`; NaN where missing.

        For the rows of a `Rows`, give `raw.cells_at(name, rows.numbers)`.
        """
        if self.categories is None:
            return read_quantities(column)
        keys, places = _categories(column)
        # As with ids, a text such as 1.50 meets the number 1.5 where nothing meets it exactly.
        known = {as_number(key): code for code, key in enumerate(self.categories)}
        known |= {key: code for code, key in enumerate(self.categories)}
        codes = [known.get(key, known.get(as_number(key), UNKNOWN)) for key in keys]
        return np.array([*codes, np.nan])[places]


def _holds_numbers(column: Column) -> bool:
    if not column.is_text:
        return column.is_numeric or pa.types.is_duration(column.cells.type)
    text = column.text()
    if matches(text, r"0\d+|(?i:true|false)").any():
        return False
    values, unread = try_numbers(column)
    return bool(np.count_nonzero(~np.isnan(values)) >= np.count_nonzero(unread))


def _categories(column: Column) -> tuple[list[str], np.ndarray]:
    """The keys, and each cell's place among them or -1. As in ids, NA is a name like any other."""
    keys, places = read_keys(column)
    missing = {"", *(as_number(word.strip()).lower() for word in column.reading.missing)}
    given = [key for key in keys if as_number(key).lower() not in missing]
    return given, pd.Index(given, object).get_indexer(keys)[places]
