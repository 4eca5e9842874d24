"""What a table comes in: a text file, a workbook, Parquet, or a table in memory."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from npcurr.errors import InputError
from npcurr.tables.containers import arrow, frames, text, workbooks
from npcurr.tables.containers.header import Contents, Wanted
from npcurr.tables.options import PARQUET, Reading, is_standard_input


def read_container(data: Any, wanted: Wanted, reading: Reading) -> Contents:
    """The wanted columns of `data`, as they are held there."""
    if isinstance(data, str | os.PathLike):
        return _read_file(Path(data).expanduser(), wanted, reading)
    if isinstance(data, pd.DataFrame):
        return frames.read_frame(data, wanted)
    kind = type(data).__name__
    if hasattr(data, "__arrow_c_stream__") and kind != "Series":
        return arrow.read_stream(data, wanted)
    hint = {"Series": "; make it a table with to_frame()", "LazyFrame": "; call collect() first"}
    raise InputError(
        "a table must be a file's path, a pandas or Polars DataFrame or an Arrow table, "
        f"got {kind}{hint.get(kind, '')}"
    )


def _read_file(path: Path, wanted: Wanted, reading: Reading) -> Contents:
    # A run keeps its table's whole path, but messages are easier to read without it.
    if path.is_relative_to(Path.cwd()) and not is_standard_input(path.name):
        path = path.relative_to(Path.cwd())
    if not is_standard_input(path) and (path.is_dir() or not path.exists()):
        raise InputError(f"{path} is not a file")
    if path.suffix.lower() in workbooks.SUFFIXES:
        return workbooks.read_workbook(path, wanted, reading)
    if path.suffix.lower() in PARQUET:
        return arrow.read_parquet(path, wanted)
    return text.read_text(path, wanted, reading)
