"""Columns that describe a series or a row: numbers, or categories. Any cell may be missing."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from npcurr.tables.cells.column import Column, matches
from npcurr.tables.cells.keys import as_number, read_keys
from npcurr.tables.cells.numbers import try_numbers
from npcurr.tables.cells.times import read_quantities
from npcurr.tables.reader import RawTable

_log = logging.getLogger("npcurr")
_MOST_CATEGORIES = 200
"""The time to fit the population grows with the cube of their number."""


@dataclass(frozen=True)
class Covariate:
    """What training found in a column, by which other tables' columns are then read.

    Args:
        name: The column's name.
        categories: Its sorted keys, or None if it holds numbers.
        varying: Whether it changes along any series.
        spans_windows: Whether the series are windows, and it never changes from one to the next.
    """

    name: str
    categories: list[str] | None = None
    varying: bool = True
    spans_windows: bool = False

    @classmethod
    def of(
        cls, name: str, column: Column, series: np.ndarray, uncut: np.ndarray | None = None
    ) -> "Covariate":
        """A column holds numbers if most of its values are, and none is like `007`.

        A word among numbers is then an error in `read`, and not a reason to call all categories.
        `series` is each cell's, and `uncut` the series that its window, if any, was cut from.
        """
        found = cls(name, None if _holds_numbers(column) else _commonest_categories(column))
        values = found.read(column)

        def varies(owners: np.ndarray) -> bool:
            least, most = _extremes(values, owners, owners.max(initial=-1) + 1)
            return bool((least < most).any())

        return cls(name, found.categories, varies(series), uncut is not None and not varies(uncut))

    def read(self, column: Column) -> np.ndarray:
        """Each cell's number, or its index into `categories`; NaN where missing or new."""
        if self.categories is None:
            return read_quantities(column)
        keys, places = _categories(column)
        # As with ids, a text such as 1.50 meets the number 1.5 where nothing meets it exactly.
        known = {as_number(key): code for code, key in enumerate(self.categories)}
        known |= {key: code for code, key in enumerate(self.categories)}
        codes = [known.get(key, known.get(as_number(key), np.nan)) for key in keys]
        return np.array([*codes, np.nan])[places]


def read_covariates(
    covariates: Sequence[Covariate], raw: RawTable, series: np.ndarray
) -> np.ndarray:
    """[rows, covariates]. One that is fixed for a series need only be written once."""
    found = np.full((len(series), len(covariates)), np.nan)
    for place, covariate in enumerate(covariates):
        if covariate.name in raw.header:
            found[:, place] = covariate.read(raw[covariate.name])
    return completed(covariates, found, series, found, series)


def completed(
    covariates: Sequence[Covariate],
    values: np.ndarray,
    series: np.ndarray,
    known: np.ndarray,
    known_series: np.ndarray,
) -> np.ndarray:
    """The values, with each missing one that is fixed for its series taken from `known` rows."""
    values, count = values.copy(), max(series.max(initial=0), known_series.max(initial=0)) + 1
    for place, covariate in enumerate(covariates):
        if not covariate.varying and (missing := np.isnan(values[:, place])).any():
            least, most = _extremes(known[:, place], known_series, count)
            values[missing, place] = np.where(least == most, least, np.nan)[series[missing]]
    return values


def count_unknown(
    table: str, covariates: Sequence[Covariate], values: np.ndarray, why: str
) -> None:
    for covariate, count in zip(covariates, np.isnan(values).sum(0), strict=True):
        if count:
            _log.warning(
                "%s: %r is %s in %s of %s rows, which count as less certain",
                table,
                covariate.name,
                why,
                f"{count:,}",
                f"{len(values):,}",
            )


def _extremes(values: np.ndarray, series: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Of each series; NaN for one without a value."""
    least, most = np.full((2, count), np.nan)
    np.fmin.at(least, series, values)
    np.fmax.at(most, series, values)
    return least, most


def _commonest_categories(column: Column) -> list[str]:
    keys, places = _categories(column)
    if len(keys) > _MOST_CATEGORIES:
        _log.warning(
            "%r has %s categories; all but the %d commonest count as unknown",
            column.name,
            f"{len(keys):,}",
            _MOST_CATEGORIES,
        )
    counts = np.bincount(places[places >= 0], minlength=len(keys))
    return [keys[place] for place in np.sort(np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES])]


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
