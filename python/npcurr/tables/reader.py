"""A user's table as columns of cells, without the rows that hold no data."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from npcurr.errors import InputError
from npcurr.tables.cells.column import Column, as_arrow, mask
from npcurr.tables.cells.numbers import try_numbers
from npcurr.tables.containers import read_container
from npcurr.tables.containers.header import Wanted
from npcurr.tables.options import Reading

_log = logging.getLogger("npcurr")
_TOTAL = r"(?i)(grand )?totals?:?|sum:?"
_NO_ID = r"|-+|[(\[].*"
_UNIT = r"\D*|[^\d<>]*[a-z]\^?-?\d[)\]]?"


class RawTable:
    """The wanted columns of a table, as they are written or held.

    Text stays text, so that `007` and `NA` survive, until a number or a date is asked for.

    Args:
        data: A file's path, "-" for standard input, a pandas DataFrame or an Arrow table.
        reading: How it is written.
        wanted: The columns that it must have.
        optional: Columns that it may lack if it has no others than `wanted`.
        spare: Columns that it may lack in any case.
    """

    def __init__(
        self,
        data: Any,
        reading: Reading,
        wanted: Sequence[str],
        optional: Sequence[str] = (),
        spare: Sequence[str] = (),
    ) -> None:
        if reading.decimal and reading.decimal == reading.thousands:
            raise InputError(f"--decimal and --thousands cannot both be {reading.decimal!r}")
        found = read_container(data, Wanted(list(dict.fromkeys(wanted)), optional, spare), reading)
        self.name, self.is_file, self._cells = found.name, found.is_file, found.cells
        self.has_decimal_commas = found.has_decimal_commas
        self.header = found.header
        """From each name asked for to its spelling in the table."""
        self.row_numbers = np.arange(1, len(found.cells) + 1)
        """Each row's number in the user's table, where the first under the header is 1."""
        self._columns = {}
        for name, spelling in self.header.items():
            cells, from_number = as_arrow(found.cells[spelling])
            self._columns[name] = Column(
                self.name,
                spelling,
                cells,
                self.row_numbers,
                reading,
                from_number,
                found.separator,
                found.has_decimal_commas,
            )
        self.blank_rows = self._leave_out(self._rows_where(Column.is_empty))
        """The numbers of the rows in which every wanted cell is empty."""
        if self.is_file:
            self._leave_out(self._rows_where(_repeats_header))

    def __getitem__(self, name: str) -> Column:
        return self._columns[name]

    def places(self, row_numbers: np.ndarray) -> np.ndarray:
        """Where the rows with these numbers stand in each column."""
        return np.searchsorted(self.row_numbers, row_numbers)

    def cells_at(self, name: str, row_numbers: np.ndarray) -> Column:
        return self[name].take(self.places(row_numbers))

    def frame(self, names: Sequence[str], rows: np.ndarray | None = None) -> pd.DataFrame:
        """These columns as the caller gave them, for every row or for `rows`."""
        places = (self.row_numbers if rows is None else self.row_numbers[rows]) - 1
        spellings = [self.header[name] for name in names]
        if isinstance(self._cells, pd.DataFrame):
            frame = self._cells[spellings].iloc[places]
            return frame.infer_objects().reset_index(drop=True) if self.is_file else frame.copy()
        # pandas takes rows from every type that Arrow has, which Arrow itself does not.
        whole = self._cells.select(spellings).to_pandas(integer_object_nulls=True)
        return whole.reindex(range(len(self._cells))).iloc[places].reset_index(drop=True)

    def suspect_decimal_commas(self) -> None:
        """Makes 1.234 ambiguous, as it is in a file that has a decimal comma somewhere."""
        self._columns = {
            name: replace(column, beside_decimal_commas=True)
            for name, column in self._columns.items()
        }

    def leave_out_annotations(self, ids: Sequence[str], values: Sequence[str]) -> None:
        """A file may have a row of units under its header, and one of totals at its end."""
        if not self.is_file or len(self.row_numbers) < 2 or len(self.header) < 2:
            return
        if (
            all(_names_no_series(self[name]) for name in ids)
            and all(re.fullmatch(_UNIT, self[name].shown(0)) for name in values)
            and not self[values[-1]].take(np.array([0])).is_missing()[0]
        ):
            self._leave_out_aloud(0, "units")
        last = len(self.row_numbers) - 1
        labels = [name for name in self.header if re.fullmatch(_TOTAL, self[name].shown(last))]
        sums = [self[name] for name in values if name not in labels and self[name].shown(last)]
        # A series may well be called Total, but its x is not the sum of the others'.
        if labels and sums and last > 2 and all(map(_ends_with_sum, sums)):
            self._leave_out_aloud(last, "totals")

    def _leave_out_aloud(self, row: int, content: str) -> None:
        (number,) = self._leave_out(np.array([row]))
        _log.warning("%s: skipped data row %d, which holds %s", self.name, number, content)

    def _rows_where(self, holds: Callable[[Column], np.ndarray]) -> np.ndarray:
        """The rows in which something `holds` of every cell."""
        first, *others = sorted(self._columns.values(), key=lambda column: column.is_text)
        rows = np.flatnonzero(holds(first))
        for column in others:
            rows = rows[holds(column.take(rows))]
        return rows

    def _leave_out(self, rows: np.ndarray) -> np.ndarray:
        numbers = self.row_numbers[rows]
        if len(rows):
            kept = np.delete(np.arange(len(self.row_numbers)), rows)
            self.row_numbers = self.row_numbers[kept]
            self._columns = {name: column.take(kept) for name, column in self._columns.items()}
        return numbers


def _repeats_header(column: Column) -> np.ndarray:
    """As where two exports were joined."""
    if not column.is_text:
        return np.zeros(len(column.cells), bool)
    names = pa.array([column.name, f"\ufeff{column.name}"], pa.large_string())
    return mask(pc.is_in(column.text(), names))


def _names_no_series(ids: Column) -> bool:
    """Of the first cell. Where a workbook merges it with the header's, it has the column's name."""
    return ids.shown(0) == ids.name or bool(re.fullmatch(_NO_ID, ids.shown(0)))


def _ends_with_sum(column: Column) -> bool:
    values, _ = try_numbers(column)
    return bool(values[-1] and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3, atol=0))
