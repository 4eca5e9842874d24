"""A DataFrame as a file that is safe to open in a spreadsheet."""

import logging
import shutil
import tempfile
from pathlib import Path
from typing import IO

import duckdb
import pandas as pd

from npcurr import files
from npcurr.tables.reader import PARQUET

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


def write_table(frame: pd.DataFrame, file: IO[bytes], suffix: str) -> None:
    """Parquet or TSV if the suffix says so, and otherwise CSV."""
    is_parquet = suffix.lower() in PARQUET
    if not is_parquet:
        texts = {
            name: _as_text(column)
            for name, column in frame.items()
            if pd.api.types.is_string_dtype(column)
        }
        frame = frame.assign(**texts).set_axis(_as_text(frame.columns), axis=1)
    # DuckDB writes far faster than pandas, but only to a path.
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as sql:
        path = Path(folder, "table")
        if is_parquet:
            sql.from_df(frame).write_parquet(str(path))
        else:
            sql.from_df(frame).write_csv(str(path), sep="\t" if suffix.lower() == ".tsv" else ",")
        with path.open("rb") as written:
            shutil.copyfileobj(written, file)


def save_table(frame: pd.DataFrame, path: Path) -> None:
    with files.replacing(path) as file:
        write_table(frame, file, path.suffix)
