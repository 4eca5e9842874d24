"""One column of a table as an Arrow array, with what an error needs to name a row."""

import datetime
import decimal
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from npcurr.errors import InputError
from npcurr.tables.options import Reading

_MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none")
_NUMBERS = (int, float, decimal.Decimal, np.floating, np.integer)
_NOT_NUMBERS = (bool, np.timedelta64)


def mask(values: pa.Array) -> np.ndarray:
    """Arrow's booleans as NumPy's, with False for null."""
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Which of the texts match `pattern` as a whole."""
    return mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


@dataclass(frozen=True)
class Column:
    table: str
    name: str
    """As the table spells it."""
    cells: pa.Array
    row_numbers: np.ndarray
    """Each cell's row in the user's table, where the first under the header is 1."""
    reading: Reading
    from_number: np.ndarray | None = None
    """Among cells of mixed types, which are held as text, those that were numbers."""
    separator: str | None = None
    beside_decimal_commas: bool = False

    @property
    def is_text(self) -> bool:
        return pa.types.is_large_string(self.cells.type)

    @property
    def is_numeric(self) -> bool:
        kind = self.cells.type
        return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)

    @property
    def was_number(self) -> np.ndarray:
        """Which cells the table holds as numbers, so that no mark in them is in doubt."""
        return (
            np.full(len(self.cells), self.is_numeric)
            if self.from_number is None
            else self.from_number
        )

    @property
    def period_frequency(self) -> str | None:
        is_period = getattr(self.cells.type, "extension_name", "") == "pandas.period"
        return self.cells.type.freq if is_period else None

    def take(self, rows: np.ndarray) -> "Column":
        return replace(
            self,
            cells=self.cells.take(pa.array(rows)),
            row_numbers=self.row_numbers[rows],
            from_number=None if self.from_number is None else self.from_number[rows],
        )

    def distinct(self) -> tuple["Column", np.ndarray]:
        """The first cell with each value, in order, and each cell's place among those."""
        if self.from_number is not None:
            return self, np.arange(len(self.cells))
        cells = self.cells.storage if self.period_frequency else self.cells
        codes = cells.dictionary_encode(null_encoding="encode").indices.to_numpy()
        # Codes are given in order of first appearance.
        highest = np.maximum.accumulate(codes)
        return self.take(np.searchsorted(highest, np.arange(codes.max(initial=-1) + 1))), codes

    def text(self) -> pa.Array:
        """The cells as text without surrounding spaces, and "" where there is nothing."""
        cells = self.cells
        if self.period_frequency or pa.types.is_temporal(cells.type):
            cells, _ = _mixed(cells.to_pandas().astype(object))
        return pc.utf8_trim_whitespace(cells.cast(pa.large_string())).fill_null("")

    def is_empty(self) -> np.ndarray:
        if self.is_text:
            return mask(pc.equal(self.text(), ""))
        return mask(self.cells.is_null(nan_is_null=True))

    def is_missing(self) -> np.ndarray:
        """Which cells are empty, or spell a missing value."""
        words = [*_MISSING, *(word.strip().lower() for word in self.reading.missing)]
        return mask(pc.is_in(pc.utf8_lower(self.text()), pa.array(words, pa.large_string())))

    def shown(self, row: int | np.integer) -> str:
        return self.take(np.array([row])).text()[0].as_py()

    def refuse(self, wrong: np.ndarray, problem: str) -> None:
        """Raise an error that names the first of the `wrong` cells, if there is one."""
        if wrong.any():
            row = int(wrong.argmax())
            value = repr(text[:60]) if (text := self.shown(row)) else "an empty value"
            raise InputError(
                f"{self.table}, data row {self.row_numbers[row]}, column {self.name!r}: "
                f"{value} {problem}"
            )


def as_arrow(values: pd.Series | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray | None]:
    """A column's `cells` and `from_number`. No value is rounded to fit the others' type."""
    if isinstance(values, pd.Series):
        # Arrow would give mixed categories one type, and older versions drop the zone of times.
        if (
            isinstance(values.dtype, pd.CategoricalDtype)
            and values.cat.categories.dtype.kind in "OM"
        ):
            values = values.astype(object)
        values = values.infer_objects()
        holds = pd.api.types.infer_dtype(values)
        if holds == "interval" or (values.dtype == object and holds != "string"):
            return _mixed(values)
        try:
            values = pa.table([pa.array(values, from_pandas=True)], ["cells"])[0]
        except (pa.ArrowException, TypeError):
            return _mixed(values)
    if pa.types.is_dictionary(values.type):
        values = values.cast(pa.dictionary(pa.int64(), _widened(values.type.value_type)))
        values = values.cast(values.type.value_type)
    kind = _widened(values.type)
    is_plain = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
    if is_plain or kind == pa.large_string() or hasattr(kind, "freq"):
        return values.cast(kind).combine_chunks(), None
    return _mixed(values.to_pylist())


def _widened(kind: pa.DataType) -> pa.DataType:
    if kind in (pa.string(), pa.string_view(), pa.null()):
        return pa.large_string()
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return pa.decimal128(kind.precision, kind.scale)
    return pa.float32() if kind == pa.float16() else kind


def _mixed(values: Any) -> tuple[pa.Array, np.ndarray]:
    values = list(values)
    texts = pa.array([_spelling(value) for value in values], pa.large_string())
    is_number = [
        isinstance(value, _NUMBERS) and not isinstance(value, _NOT_NUMBERS) for value in values
    ]
    return texts, np.array(is_number, bool)


def _spelling(value: Any) -> str | None:
    """Text from which the value can be read again."""
    if isinstance(value, str):
        return value
    if pd.isna(value) is True:
        return None
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return str(pd.Timedelta(value))
    if isinstance(value, datetime.datetime) and hasattr(value.tzinfo, "key"):
        return f"{value}[{value.tzinfo}]"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return format(value, "f") if isinstance(value, decimal.Decimal) else str(value)
