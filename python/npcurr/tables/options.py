"""What the caller says about a table. Nothing heavy is imported here."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

STANDARD_INPUT = "-"
PARQUET = (".parquet", ".pq")


def is_standard_input(data: object) -> bool:
    return isinstance(data, str | PathLike) and str(data) == STANDARD_INPUT


@dataclass(frozen=True)
class Reading:
    """How a table is written.

    Args:
        separator: What parts the columns of a text file; by default what parts its header.
        decimal: The decimal mark, "." or ","; by default the one that a column's values show.
        thousands: The mark between groups of three digits.
        date_format: The form of dates that are not year-month-day, such as "%d/%m/%Y".
        encoding: A text file's encoding: any that Python knows.
        skip_rows: Lines above the header; by default all before the first with the wanted columns.
        missing: More texts or numbers that stand for a missing value, such as "-999".
        sheet: A workbook's sheet; by default the one that has the wanted columns.
    """

    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    date_format: str | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    missing: Sequence[str] = ()
    sheet: str | None = None


@dataclass(frozen=True)
class Columns:
    """What a table's columns are for.

    Args:
        id: The columns that tell series apart.
        x: The inputs: numbers, durations or dates.
        y: The columns to predict.
        group: Series that agree in these columns stay on one side of the split.
        window: Cut series into windows of this length in the first x, such as "24" or "7d".
        log_y: Model the logarithm of y.
        covariates: Numbers or categories that are known wherever y is wanted.
    """

    id: Sequence[str] = ()
    x: Sequence[str] = ()
    y: Sequence[str] = ()
    group: Sequence[str] = ()
    window: str | None = None
    log_y: bool = False
    covariates: Sequence[str] = ()
