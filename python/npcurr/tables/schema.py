"""What a table's columns mean, and its rows in those terms."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from npcurr.errors import InputError
from npcurr.tables.options import Columns
from npcurr.tables.reader import RawTable

_log = logging.getLogger("npcurr")
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


class Rows(NamedTuple):
    """A table's rows that are not blank, in their order."""

    keys: list[tuple]
    """Each series' id, and the number of its window if there are windows; sorted."""
    series: np.ndarray
    """Each row's index into `keys`."""
    x: np.ndarray
    """[rows, x width]: dates as seconds, and measured from the window's start if there is one."""
    y: np.ndarray
    """[rows, y width]: NaN where missing, and logarithms if the schema says so."""

    def observed(self, table: str) -> "Rows":
        """The rows that have an x and some y. What is left out is counted aloud."""
        no_x = np.isnan(self.x).any(1)
        if count := no_x.sum():
            _log.warning("%s: left out %s rows with a missing x", table, f"{count:,}")
        if count := np.isnan(self.y[~no_x]).sum():
            _log.warning("%s: left out %s missing values of y", table, f"{count:,}")
        keep = ~no_x & ~np.isnan(self.y).all(1)
        return (
            self if keep.all() else Rows(self.keys, self.series[keep], self.x[keep], self.y[keep])
        )


@dataclass(frozen=True)
class Schema:
    id: list[str]
    x: list[str]
    y: list[str]
    dates: list[bool]
    """Whether each x is a date."""
    window: float | None = None
    """The length of a window along the first x."""
    log_y: bool = False

    @classmethod
    def of(cls, columns: Columns, raw: RawTable) -> "Schema":
        dates = [raw.holds_dates(name) for name in columns.x]
        window = _window_length(columns.window, dates[0]) if columns.window else None
        return cls(list(columns.id), list(columns.x), list(columns.y), dates, window, columns.log_y)

    @classmethod
    def plain(cls, x_width: int, y_width: int) -> "Schema":
        """For a model of synthetic tasks: id, x and y, or x1, x2 and so on."""

        def names(stem: str, width: int) -> list[str]:
            return [stem] if width == 1 else [f"{stem}{place + 1}" for place in range(width)]

        return cls(["id"], names("x", x_width), names("y", y_width), [False] * x_width)

    def rows(self, raw: RawTable, with_y: bool = True) -> Rows:
        x = [
            raw.dates(name) if is_date else raw.numbers(name)
            for name, is_date in zip(self.x, self.dates, strict=True)
        ]
        y = [raw.numbers(name) for name in self.y if with_y]
        for name, value in zip(self.y, y, strict=False):
            if self.log_y:
                raw.refuse(f"{value} <= 0", name, "is not positive, which --log-y needs")
        if not with_y:
            for name, value in zip(self.x, x, strict=True):
                raw.refuse(f"{value} IS NULL AND ({raw.filled})", name, "cannot be predicted at")

        ids = [name for name in self.id if name in raw.header]
        for name in ids:
            raw.refuse(f"{raw.is_empty(name)} AND ({raw.filled})", name, "is no id")
        window = None
        if self.window:
            # Without the allowance, 0.3 would fall just short of the fourth window of 0.1.
            window = f"coalesce(floor({x[0]} / {self.window!r}::DOUBLE + 1e-9), 0)"
            x[0] = f"{x[0]} - {window} * {self.window!r}::DOUBLE"
        found, series, values = by_key(raw, ids, x + y, window)
        y_values = values[:, len(x) :]
        return Rows(
            found, series, values[:, : len(x)], np.log(y_values) if self.log_y else y_values
        )


def by_key(
    raw: RawTable, columns: Sequence[str], values: list[str], window: str | None = None
) -> tuple[list[tuple], np.ndarray, np.ndarray]:
    """The sorted keys that `columns` and the window make; each row's key; and its `values`.

    Only the distinct spellings are tidied and sorted, which is most of the cost otherwise.
    """
    written = ", ".join([*map(raw.column, columns), "part"])
    key = ", ".join([*map(raw.key, columns), *(["part"] if window else [])]) or "''::VARCHAR"
    listed = "".join(f", {value} AS v{place}" for place, value in enumerate(values))
    raw.sql.execute(
        f"""CREATE OR REPLACE VIEW parsed AS
            SELECT rowid AS place, *, {window or 0} AS part FROM raw WHERE {raw.filled};
        CREATE OR REPLACE TABLE spellings AS
            SELECT *, dense_rank() OVER (ORDER BY {key}) - 1 AS code
            FROM (SELECT DISTINCT {written} FROM parsed)"""
    )
    places, codes, *found = raw.arrays(
        f"SELECT place, code{listed} FROM parsed JOIN spellings USING ({written})"
    )
    order = np.argsort(places, kind="stable")
    keys = raw.sql.sql(f"SELECT DISTINCT ON (code) {key} FROM spellings ORDER BY code").fetchall()
    return keys, codes[order], np.array([column[order] for column in found]).T


def _window_length(text: str, is_date: bool) -> float:
    number = text.rstrip("abcdefghijklmnopqrstuvwxyz ")
    unit = text[len(number) :].strip()
    try:
        length = float(number) * (_SECONDS[unit] if is_date else {"": 1}[unit])
    except (ValueError, KeyError):
        length = np.nan
    if not 0 < length < np.inf:
        form = (
            f"a number and a unit ({', '.join(_SECONDS)}), such as 7d"
            if is_date
            else "a positive number"
        )
        raise InputError(f"window must be {form}, in the units of the first x; got {text!r}")
    return length
