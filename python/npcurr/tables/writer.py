"""A DataFrame as a file that is safe to open in a spreadsheet."""

import logging
import shutil
import tempfile
from pathlib import Path
from typing import IO

import duckdb
import pandas as pd

from npcurr import files
from npcurr.tables.options import PARQUET

SUFFIXES = ("", ".csv", ".txt", ".tsv", *PARQUET)
_log = logging.getLogger("npcurr")
_FORMULA = r"\s*[-+=@]"
_NUMBER = r"\s*[-+][\d.,]*([eE][-+]?\d+)?\s*"


def _as_text(values: pd.Series | pd.Index) -> pd.Series | pd.Index:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    runs = values.str.match(_FORMULA, na=False) & ~values.str.fullmatch(_NUMBER, na=False)
    if runs.any():
        _log.warning(
            "%d texts got a leading ' so that no spreadsheet runs them; "
            "Parquet output keeps them as they are",
            runs.sum(),
        )
    return values.where(~runs, "'" + values)


def _spelt(column: pd.Series) -> pd.Series:
    """As pandas prints it, which the reader takes back: with the offset of a time, for one."""
    return column.astype(object).map(str, na_action="ignore").astype("string")


def _for_csv(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biuf" or pd.api.types.is_datetime64_dtype(column):
        return column
    text = column if isinstance(column.dtype, pd.StringDtype) else _spelt(column)
    return text if column.dtype.kind == "m" else _as_text(text)


def _for_parquet(column: pd.Series) -> pd.Series:
    """A Parquet column has one type, so values of several become text."""
    is_mixed = pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer")
    return _spelt(column) if is_mixed else column


def write_table(frame: pd.DataFrame, file: IO[bytes], suffix: str) -> None:
    """Parquet or TSV if the suffix says so, and otherwise CSV."""
    if suffix.lower() in PARQUET:
        columns = {name: _for_parquet(column) for name, column in frame.items()}
        file.write(pd.DataFrame(columns).to_parquet(index=False))
        return
    names = _as_text(frame.columns)
    frame = pd.DataFrame({name: _for_csv(column) for name, column in frame.items()})
    # DuckDB writes far faster than pandas, but only to a path.
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as sql:
        path = Path(folder, "table")
        separator = "\t" if suffix.lower() == ".tsv" else ","
        sql.from_df(frame.set_axis(names, axis=1)).write_csv(str(path), sep=separator)
        with path.open("rb") as written:
            shutil.copyfileobj(written, file)


def save_table(frame: pd.DataFrame, path: Path) -> None:
    with files.replacing(path) as file:
        write_table(frame, file, path.suffix)
