"""Evenly spaced rows to predict at, written as the caller writes x."""

from typing import Any

import numpy as np
import pandas as pd

from npcurr.errors import InputError
from npcurr.tables import windows
from npcurr.tables.cells import zones
from npcurr.tables.cells.times import Kind, from_seconds, read_positions, to_seconds
from npcurr.tables.reader import RawTable
from npcurr.tables.schema import Rows, Schema
from npcurr.tasks.transforms import Ranges

MOST_ROWS = 50_000_000


def check_count(name: str, count: Any, schema: Schema) -> None:
    """Of the rows that a grid or a horizon makes up for each series."""
    if not isinstance(count, int | np.integer) or isinstance(count, bool) or count < 1:
        raise InputError(f"{name} must be a whole number, at least 1; got {count!r}")
    if len(schema.x) > 1:
        raise InputError(f"a {name} needs a single x column; list the wanted rows with --at")


def grid_rows(
    schema: Schema, ranges: Ranges, raw: RawTable, given: Rows, count: Any
) -> tuple[Rows, pd.DataFrame]:
    """`count` values of x over the training range, for each series of the context."""
    check_count("grid", count, schema)
    # A row without an x lies in no window.
    usable = np.flatnonzero(~np.isnan(given.x[:, 0]) | (not schema.window))
    if not len(usable):
        raise InputError(f"{raw.name} has no rows, so a grid has no series; use --at")
    # Each series' earliest row, so that the order of the rows changes nothing.
    usable = usable[np.lexsort([given.x[usable, 0], given.series[usable]])]
    earliest = usable[np.diff(given.series[usable], prepend=-1) > 0]
    if int(count) * len(earliest) > MOST_ROWS:
        raise InputError(f"a grid may have at most {MOST_ROWS:,} rows")

    sources = np.repeat(earliest, count)
    series = given.series[sources]
    x = np.tile(np.linspace(float(ranges.x[0, 0]), float(ranges.x[1, 0]), count), len(earliest))
    starts = np.array([key[-1] * schema.window if schema.window else 0 for key in given.keys])
    shown, x = _as_given(schema, raw, sources, x, starts[series])
    frame = raw.frame(schema.ids_in(raw), sources).reset_index(drop=True)
    frame[raw.header[schema.x[0]]] = shown
    unknown = np.full((len(x), len(schema.covariates)), np.nan)
    rows = Rows(
        given.keys, series, x[:, None], np.empty((len(x), 0)), given.numbers[sources], unknown
    )
    if isinstance(shown, pd.PeriodIndex):
        # Several points may fall in one period.
        is_new = (np.diff(x, prepend=np.nan) != 0) | (np.diff(series, prepend=-1) != 0)
        return rows.take(is_new), frame[is_new].reset_index(drop=True)
    return rows, frame


def _as_given(
    schema: Schema, raw: RawTable, sources: np.ndarray, x: np.ndarray, starts: np.ndarray
) -> tuple[Any, np.ndarray]:
    """x in the context's own kind and zone, and the x of what is then shown."""
    trained = schema.kinds[0]
    own = read_positions(raw[schema.x[0]], trained)
    if own.kind.name == "duration":
        return pd.to_timedelta(np.rint((x + starts) * 1e6), "us"), x
    if not trained.is_dated:
        return x + starts, x

    offsets = np.nan_to_num(np.broadcast_to(own.offsets, own.values.shape)[sources])
    seconds = x + starts
    if schema.window:
        seconds = _from_clock(seconds, offsets, trained, schema.window)
    shown = in_kind(from_seconds(seconds), own.kind, trained, offsets)
    if isinstance(shown, pd.PeriodIndex):
        clocks = shown.to_timestamp().as_unit("us").to_numpy()
        x = to_seconds(clocks) - starts - (0 if schema.window else offsets)
    return shown, x


def _from_clock(seconds: np.ndarray, offsets: np.ndarray, kind: Kind, window: float) -> np.ndarray:
    """The instants of times that are counted on the clock of the windows."""
    if zone := kind.single_zone:
        instants = zones.to_instants(from_seconds(seconds), zone, lenient=True)
        offsets = to_seconds(from_seconds(seconds)) - to_seconds(instants)
    return seconds - windows.shift(offsets, window)


def in_kind(instants: np.ndarray, own: Kind, trained: Kind, offsets: np.ndarray) -> Any:
    if own.zone is None:
        zone = trained.single_zone
        clocks = pd.DatetimeIndex(zones.to_clock(instants, zone) if zone else instants)
        return clocks.to_period(own.frequency) if own.frequency else clocks
    if own.zone != zones.OWN_OFFSETS:
        return zones.in_zone(instants, own.zone)
    shown = np.empty(len(instants), object)
    for offset in np.unique(offsets):
        shown[offsets == offset] = zones.in_zone(
            instants[offsets == offset], zones.fixed_zone(offset)
        )
    return shown
