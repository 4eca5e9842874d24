"""From a table of context and a table of wanted rows to a table of predictions."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from npcurr.errors import InputError
from npcurr.inference.predictor import Predictor
from npcurr.tables.batches import predict_rows
from npcurr.tables.cells.keys import as_number
from npcurr.tables.grid import grid_rows
from npcurr.tables.logarithm import LogNormal
from npcurr.tables.options import Reading, is_standard_input
from npcurr.tables.reader import RawTable
from npcurr.tables.results import EXTRAPOLATED, check_names, quantile_labels
from npcurr.tables.schema import Rows, Schema
from npcurr.tables.series import Series
from npcurr.tables.suspects import refuse_far_values
from npcurr.tasks.transforms import Ranges

_log = logging.getLogger("npcurr")
_SERIES_NAMED = 3
_X_MARGIN, _Y_MARGIN = 0.05, 0.25
"""How far outside the training range, as a share of it, a value must lie to be flagged."""


class TablePrediction(NamedTuple):
    frame: pd.DataFrame
    context: Rows
    asked: Rows
    match: np.ndarray
    """For each of the asked keys, its index among the context's, or their count if it has none."""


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
    if is_standard_input(context) and is_standard_input(at):
        raise InputError("only one of --context and --at can be standard input")
    levels = quantile_labels(quantiles)
    check_names(schema.id + schema.x, schema.y, ["mean", "std", *levels])

    raw = RawTable(context, reading, schema.x + schema.y, schema.id)
    written = schema.rows(raw)
    given = written.observed(raw.name)
    refuse_far_values(raw, given, schema, ranges)
    if grid is None:
        wanted = RawTable(at, reading, schema.x, schema.id)
        asked, frame = _wanted_rows(schema, wanted)
        refuse_far_values(wanted, asked, schema, ranges)
        match = _match(schema, raw, given, wanted, asked)
    else:
        wanted, match = raw, np.arange(len(given.keys))
        asked, frame = grid_rows(schema, ranges, raw, written, grid)

    # A series that the context lacks gets the empty series after the last.
    series = Series.of(given._replace(keys=[*given.keys, ()]))
    _name_series_without_context(schema, asked, series.lengths[match] == 0)
    found = predict_rows(model, series, match, asked)
    found = LogNormal(found) if schema.log_y else found

    with np.errstate(over="ignore", invalid="ignore"):
        columns = {"mean": found.mean, "std": found.std}
        columns |= {label: found.quantile(level) for label, level in levels.items()}
    if not (is_finite := np.isfinite(list(columns.values())).all((0, 2))).all():
        wanted.cells_at(schema.x[0], asked.numbers).refuse(
            np.asarray(~is_finite),
            "has no finite prediction; it or its context lies far from training's values",
        )
    for place, name in enumerate(schema.y):
        for suffix, values in columns.items():
            frame[f"{name}_{suffix}"] = values[:, place]
    strange = _outside(given.x, ranges.x, _X_MARGIN) | _outside(given.y, ranges.y, _Y_MARGIN)
    strange_series = np.bincount(given.series[strange], minlength=len(given.keys) + 1) > 0
    frame[EXTRAPOLATED] = (
        _outside(asked.x, ranges.x, _X_MARGIN) | strange_series[match[asked.series]]
    )
    return TablePrediction(frame, given, asked, match)


def _wanted_rows(schema: Schema, wanted: RawTable) -> tuple[Rows, pd.DataFrame]:
    if len(wanted.blank_rows) and not wanted.is_file:
        raise InputError(
            f"{wanted.name}, data row {wanted.blank_rows[0]}: an empty row cannot be predicted at"
        )
    return schema.rows(wanted, with_y=False), wanted.frame(list(wanted.header))


def _match(schema: Schema, raw: RawTable, given: Rows, wanted: RawTable, asked: Rows) -> np.ndarray:
    """Series are matched by key. Where one table holds ids as numbers, 1.50 in the other is 1.5."""
    ids = schema.ids_in(wanted)
    if ids != schema.ids_in(raw):
        if len(given.x):
            raise InputError(f"the id columns {schema.id} must be in both tables or in neither")
        return np.full(len(asked.keys), len(given.keys))
    loose = {
        place
        for place, name in enumerate(ids)
        if raw[name].was_number.any() != wanted[name].was_number.any()
    }

    def by_value(keys: list[tuple]) -> list[tuple]:
        return (
            [
                tuple(as_number(part) if place in loose else part for place, part in enumerate(key))
                for key in keys
            ]
            if loose
            else keys
        )

    known: dict[tuple, int] = {}
    for index, key in enumerate(by_value(given.keys)):
        if known.setdefault(key, index) != index:
            both = " and ".join(series_name(schema, given.keys[i]) for i in (known[key], index))
            raise InputError(
                f"{raw.name} has the ids {both}, which {wanted.name} cannot tell apart; "
                "hold ids as text in both"
            )
    return np.array([known.get(key, len(known)) for key in by_value(asked.keys)], np.int64)


def series_name(schema: Schema, key: tuple) -> str:
    parts = [part for part in (key[:-1] if schema.window else key) if part]
    if schema.window:
        parts.append(f"from {schema.window_starts([key])[0]}")
    return ", ".join(parts)


def _name_series_without_context(schema: Schema, asked: Rows, is_alone: np.ndarray) -> None:
    is_asked = np.bincount(asked.series, minlength=len(asked.keys)) > 0
    if (alone := np.flatnonzero(is_alone & is_asked)).size:
        names = [
            repr(name)
            for i in alone[:_SERIES_NAMED]
            if (name := series_name(schema, asked.keys[i]))
        ]
        _log.warning(
            "%d of %d series have no context, and get the population's prediction%s",
            len(alone),
            is_asked.sum(),
            f": {', '.join(names)}{' and more' * (len(alone) > _SERIES_NAMED)}" if names else "",
        )


def _outside(values: np.ndarray, bounds: np.ndarray, margin: float) -> np.ndarray:
    low, high = bounds
    return ((values < low - margin * (high - low)) | (values > high + margin * (high - low))).any(1)
