"""From a table of context and a table of wanted rows to a table of predictions."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from npcurr.errors import InputError
from npcurr.evaluation.prediction import LogPrediction
from npcurr.evaluation.predictor import Predictor
from npcurr.tables.batches import predict_rows
from npcurr.tables.options import Reading
from npcurr.tables.reader import RawTable
from npcurr.tables.schema import Rows, Schema
from npcurr.tables.series import Series
from npcurr.tasks.scaling import Ranges

_log = logging.getLogger("npcurr")
_MOST_GRID_ROWS = 50_000_000
_X_MARGIN, _Y_MARGIN = 0.05, 0.25
"""How far outside the training range, as a share of it, a value must lie to be flagged."""


class TablePrediction(NamedTuple):
    frame: pd.DataFrame
    context: Rows
    asked: Rows


def predict_table(
    model: Predictor,
    schema: Schema,
    ranges: Ranges,
    context: Any,
    at: Any,
    grid: int | None,
    quantiles: Sequence[float],
    reading: Reading,
) -> TablePrediction:
    if (at is None) == (grid is None):
        raise InputError("give either the rows to predict at (--at) or a number of points (--grid)")
    raw = RawTable(context, reading, schema.x + schema.y, schema.id)
    written = schema.rows(raw)
    given = written.observed(raw.name)
    if grid is None:
        wanted = RawTable(at, reading, schema.x, schema.id)
        if len(given.x) and (wanted.header.keys() ^ raw.header.keys()) & set(schema.id):
            raise InputError(f"the id columns {schema.id} must be in both tables or in neither")
        if isinstance(at, pd.DataFrame):
            wanted.refuse(f"NOT ({wanted.filled})", schema.x[0], "cannot be predicted at")
            frame = at.rename(columns=str)[list(wanted.header.values())].copy()
        else:
            frame = wanted.frame()
        asked = schema.rows(wanted, with_y=False)
    else:
        asked, frame = _grid(schema, ranges, raw, written, grid)

    # Series are matched by key. One that the context lacks gets the empty series after the last.
    known = {key: index for index, key in enumerate(given.keys)}
    match = np.array([known.get(key, len(known)) for key in asked.keys], np.int64)
    series = Series.of(given._replace(keys=[*given.keys, ()]))
    if alone := np.count_nonzero(series.lengths[match] == 0):
        _log.warning(
            "%d of %d series have no context, and get the population's prediction",
            alone,
            len(match),
        )
    found = predict_rows(model, series, match, asked)
    found = LogPrediction(found.means, found.stds) if schema.log_y else found

    columns = {"mean": found.mean, "std": found.std}
    columns |= {f"q{100 * level:02g}": found.quantile(level) for level in quantiles}
    for place, name in enumerate(schema.y):
        for suffix, values in columns.items():
            frame[f"{name}_{suffix}"] = values[:, place]
    strange = _outside(given.x, ranges.x, _X_MARGIN) | _outside(given.y, ranges.y, _Y_MARGIN)
    strange_series = np.bincount(given.series[strange], minlength=len(known) + 1) > 0
    frame["extrapolated"] = (
        _outside(asked.x, ranges.x, _X_MARGIN) | strange_series[match[asked.series]]
    )
    return TablePrediction(frame, given, asked)


def _outside(values: np.ndarray, bounds: np.ndarray, margin: float) -> np.ndarray:
    low, high = bounds
    return ((values < low - margin * (high - low)) | (values > high + margin * (high - low))).any(1)


def _grid(
    schema: Schema, ranges: Ranges, raw: RawTable, given: Rows, count: int
) -> tuple[Rows, pd.DataFrame]:
    """Evenly spaced x over the training range, for each series of the context."""
    if len(schema.x) > 1:
        raise InputError("a grid needs a single x column; list the wanted rows with --at")
    if not given.keys:
        raise InputError(f"{raw.name} has no rows, so a grid has no series; use --at")
    if not 1 <= count * len(given.keys) <= _MOST_GRID_ROWS:
        raise InputError(f"grid must be at least 1, and give at most {_MOST_GRID_ROWS:,} rows")
    series = np.repeat(np.arange(len(given.keys)), count)
    x = np.tile(np.linspace(ranges.x[0, 0], ranges.x[1, 0], count), len(given.keys))
    _, first_rows = np.unique(given.series, return_index=True)
    ids = [raw.header[name] for name in schema.id if name in raw.header]
    frame = raw.frame()[ids].iloc[first_rows[series]].reset_index(drop=True)
    shown = (
        x + schema.window * np.array([key[-1] for key in given.keys])[series]
        if schema.window
        else x
    )
    frame[raw.header[schema.x[0]]] = (
        pd.to_datetime(shown.round(3), unit="s") if schema.dates[0] else shown
    )
    return Rows(given.keys, series, x[:, None], np.empty((len(x), 0))), frame
