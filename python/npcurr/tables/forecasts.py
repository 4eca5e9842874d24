"""From a table of context and a table of wanted rows to a table of predictions."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from npcurr.errors import InputError
from npcurr.inference.predictor import Predictor
from npcurr.models import Distribution
from npcurr.tables.batches import predict_rows
from npcurr.tables.cells.keys import as_number
from npcurr.tables.covariates import completed, count_unknown
from npcurr.tables.grid import grid_rows
from npcurr.tables.horizon import horizon_rows
from npcurr.tables.options import Reading, is_standard_input
from npcurr.tables.reader import RawTable
from npcurr.tables.results import EXTRAPOLATED, check_names, quantile_labels, threshold_labels
from npcurr.tables.schema import Rows, Schema
from npcurr.tables.seasons import usual_step
from npcurr.tables.series import Series
from npcurr.tables.suspects import refuse_far_values
from npcurr.tables.warp import Warp
from npcurr.tasks.transforms import Ranges

_log = logging.getLogger("npcurr")
_SERIES_NAMED = 3
_ROWS_AT_ONCE = 4096
_UNKNOWN = "missing, or a category that training lacked,"
_X_MARGIN, _Y_MARGIN = 0.05, 0.25
"""How far outside the training range, as a share of it, a value must lie to be flagged."""


class Question(NamedTuple):
    """What to predict. Exactly one of the first four says which rows; see `predict_table`."""

    at: Any = None
    grid: int | None = None
    horizon: int | None = None
    fill: bool = False
    quantiles: Sequence[float] = ()
    above: Sequence[float] = ()


class TablePrediction(NamedTuple):
    frame: pd.DataFrame
    context: Series
    """With an empty series after the last."""
    asked: Rows
    match: np.ndarray
    """For each of the asked keys, its series of the context."""


def predict_table(
    model: Predictor,
    schema: Schema,
    ranges: Ranges,
    step: float | None,
    context: Any,
    question: Question,
    reading: Reading,
) -> TablePrediction:
    """`step` is the usual one of training, if the model knows it."""
    if sum(choice is not None and choice is not False for choice in question[:4]) != 1:
        raise InputError("say which rows to predict with one of --at, --grid, --horizon and --fill")
    if is_standard_input(context) and is_standard_input(question.at):
        raise InputError("only one of --context and --at can be standard input")
    levels, thresholds = quantile_labels(question.quantiles), threshold_labels(question.above)
    names = schema.id + schema.x + schema.covariate_names
    check_names(names, schema.y, ["mean", "std", *levels, *thresholds])
    ranges = ranges._replace(x=ranges.x[:, : len(schema.x)])

    raw = RawTable(context, reading, schema.x + schema.y, schema.id, schema.covariate_names)
    written = schema.rows(raw)
    given = written.observed(raw.name, count_missing_y=not question.fill)
    refuse_far_values(raw, given, schema, ranges)
    wanted, asked, frame = _wanted_rows(
        schema, ranges, step, raw, written, given, question, reading
    )
    refuse_far_values(wanted, asked, schema, ranges)
    match = _match(schema, raw, given, wanted, asked)
    if schema.covariates:
        given, asked = _with_shared_covariates(schema, written, given, asked, match)
        if schema.window:
            given, asked = _shared_across_windows(schema, raw, written, given, wanted, asked)
        count_unknown(raw.name, schema.covariates, given.covariates, _UNKNOWN)
        count_unknown("the wanted rows", schema.covariates, asked.covariates, _UNKNOWN)

    # A series that the context lacks gets the empty series after the last.
    series = Series.of(given._replace(keys=[*given.keys, ()]))
    _name_series_without_context(schema, asked, series.lengths[match] == 0)
    found = predict_rows(model, series, match, asked)

    with np.errstate(over="ignore", invalid="ignore"):
        columns = _columns(found, levels, thresholds)
    if not (is_finite := np.isfinite(list(columns.values())).all((0, 2))).all():
        wanted.cells_at(schema.x[0], asked.numbers).refuse(
            np.asarray(~is_finite),
            "has no finite prediction; it or its context lies far from training's values",
        )
    for place, name in enumerate(schema.y):
        for suffix, values in columns.items():
            frame[f"{name}_{suffix}"] = values[:, place]
    strange = _outside(given.x, ranges.x, _X_MARGIN) | _outside(given.y, ranges.y, _Y_MARGIN)
    if isinstance(warp := model.scaling.y, Warp):
        strange |= ((given.y < warp.bounds[0]) | (given.y > warp.bounds[1])).any(1)
    strange_series = np.bincount(given.series[strange], minlength=len(given.keys) + 1) > 0
    frame[EXTRAPOLATED] = (
        _outside(asked.x, ranges.x, _X_MARGIN) | strange_series[match[asked.series]]
    )
    return TablePrediction(frame, series, asked, match)


def _columns(
    found: Distribution, levels: Mapping[str, float], thresholds: Mapping[str, float]
) -> dict[str, np.ndarray]:
    """Each is [rows, outputs]. A few rows at a time, since moments take much memory."""
    count, parts = len(jax.tree.leaves(found)[0]), []
    for start in range(0, max(count, 1), _ROWS_AT_ONCE):
        some = found.take(slice(start, start + _ROWS_AT_ONCE))
        columns = {"mean": some.mean, "std": some.std}
        columns |= {label: some.quantile(level) for label, level in levels.items()}
        parts.append(
            columns
            | {
                label: (1 - some.cdf(np.float64(value))).clip(0, 1)
                for label, value in thresholds.items()
            }
        )
    return {label: np.concatenate([part[label] for part in parts]) for label in parts[0]}


def _wanted_rows(
    schema: Schema,
    ranges: Ranges,
    step: float | None,
    raw: RawTable,
    written: Rows,
    given: Rows,
    question: Question,
    reading: Reading,
) -> tuple[RawTable, Rows, pd.DataFrame]:
    """The table that they come from; the rows; and the result's first columns."""
    if question.grid is not None:
        return raw, *grid_rows(schema, ranges, raw, written, question.grid)
    if question.fill:
        rows = np.flatnonzero(np.isnan(written.y).any(1) & ~np.isnan(written.x).any(1))
        asked = written.take(rows)._replace(y=np.empty((len(rows), 0)))
        return raw, asked, raw.frame([name for name in raw.header if name not in schema.y], rows)
    if question.horizon is not None:
        frame = horizon_rows(
            schema, raw, given, step or usual_step(Series.of(given)), question.horizon
        )
        wanted = RawTable(frame, Reading(), schema.x, schema.id)
        return wanted, schema.rows(wanted, with_y=False), frame
    wanted = RawTable(question.at, reading, schema.x, schema.id, schema.covariate_names)
    if len(wanted.blank_rows) and not wanted.is_file:
        raise InputError(
            f"{wanted.name}, data row {wanted.blank_rows[0]}: an empty row cannot be predicted at"
        )
    return wanted, schema.rows(wanted, with_y=False), wanted.frame(list(wanted.header))


def _with_shared_covariates(
    schema: Schema, written: Rows, given: Rows, asked: Rows, match: np.ndarray
) -> tuple[Rows, Rows]:
    """What is fixed for a series may stand in the context, in the wanted rows, or in both."""
    covariates, series = schema.covariates, match[asked.series]
    of_given = completed(covariates, given.covariates, given.series, asked.covariates, series)
    of_asked = completed(covariates, asked.covariates, series, written.covariates, written.series)
    return given._replace(covariates=of_given), asked._replace(covariates=of_asked)


def _shared_across_windows(
    schema: Schema, raw: RawTable, written: Rows, given: Rows, wanted: RawTable, asked: Rows
) -> tuple[Rows, Rows]:
    """The same again, with each series' windows taken as one."""
    whole, whole_given, whole_asked = schema.uncut(), given.uncut(), asked.uncut()
    match = _match(whole, raw, whole_given, wanted, whole_asked)
    shared = _with_shared_covariates(whole, written.uncut(), whole_given, whole_asked, match)
    of_given, of_asked = (rows.covariates for rows in shared)
    return given._replace(covariates=of_given), asked._replace(covariates=of_asked)


def _match(schema: Schema, raw: RawTable, given: Rows, wanted: RawTable, asked: Rows) -> np.ndarray:
    """Series are matched by key. Where one table holds ids as numbers, 1.50 in the other is 1.5."""
    if wanted is raw:
        return np.arange(len(given.keys))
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
