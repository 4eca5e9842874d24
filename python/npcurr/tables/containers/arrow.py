"""Parquet files, and tables in memory that speak Arrow, such as those of Polars."""

import struct
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from npcurr.errors import InputError
from npcurr.tables.containers.header import Contents, Wanted


def read_stream(data: Any, wanted: Wanted) -> Contents:
    name = f"the {type(data).__name__}"
    try:
        table = pa.RecordBatchReader.from_stream(data).read_all()
    except pa.ArrowException as error:
        raise InputError(f"cannot read {name} as a table: {error}") from error
    return _chosen(_with_range_index(table), wanted, name)._replace(is_file=False)


def read_parquet(path: Path, wanted: Wanted) -> Contents:
    """Arrow's reader keeps the zones, durations and Periods that DuckDB's would lose."""
    import pyarrow.parquet as pq

    # This makes pandas register its Period type, which would otherwise be read as integers.
    pa.array(pd.array([], "period[D]"))
    try:
        with path.open("rb") as opened, pq.ParquetFile(opened) as file:
            names = file.schema_arrow.names
            used = [name for name in names if wanted.count_in([name])]
            table = file.read(used)
            intervals = [c.path for c in file.schema if c.converted_type == "INTERVAL"]
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"cannot read {path} as Parquet: {error}") from error
    for name in set(intervals) & set(used):
        durations = pa.array(map(_interval, table[name].to_pylist()), pa.duration("ms"))
        table = table.set_column(table.column_names.index(name), name, durations)
    # The other columns' names still serve the messages, and the rule for an absent id.
    for name in (name for name in names if name not in used and not name.startswith("__index")):
        table = table.append_column(name, pa.nulls(len(table)))
    return _chosen(_with_range_index(table), wanted, str(path))


def _interval(packed: bytes | None) -> int | None:
    """Parquet's own kind of duration, in milliseconds. As for DuckDB, a month has 30 days."""
    if packed is None:
        return None
    months, days, milliseconds = struct.unpack("<3I", packed)
    return (30 * months + days) * 86_400_000 + milliseconds


def _with_range_index(table: pa.Table) -> pa.Table:
    """pandas stores a named index of evenly spaced integers as a description alone."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in (None, *table.column_names):
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == len(table):
                table = table.append_column(str(index["name"]), pa.array(values, pa.int64()))
    return table


def _chosen(table: pa.Table, wanted: Wanted, name: str) -> Contents:
    names = table.column_names
    places = wanted.places(names, name)
    cells = pa.table({names[place]: table.column(place) for place in places.values()})
    return Contents(name, {asked: names[place] for asked, place in places.items()}, cells)
