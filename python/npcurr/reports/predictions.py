"""Pictures of a table's series: those that `predict` was asked about, and some held out."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from npcurr import files
from npcurr.arithmetic import ceil_divide
from npcurr.inference.predictor import Predictor
from npcurr.reports.fits import (
    GRID_POINTS,
    MOST_PANELS,
    draw_band,
    draw_completions,
    draw_fits,
    finish,
    panels,
)
from npcurr.tables.batches import predict_rows
from npcurr.tables.cells import zones
from npcurr.tables.cells.times import Kind, from_seconds
from npcurr.tables.folds import MOST_POINTS
from npcurr.tables.forecasts import TablePrediction, series_name
from npcurr.tables.schema import Rows, Schema
from npcurr.tasks import Source, Tasks
from npcurr.tasks.grids import GridSource

_MOST_WANTED, _MOST_BEFORE = 200, 100
"""Of a long series, a panel shows the first wanted rows, and this much context on each side."""


def _shown(schema: Schema, x: np.ndarray) -> np.ndarray:
    """Dates on the data's own clock, which windows already follow."""
    kind = schema.kinds[0]
    if not kind.is_dated:
        return x
    zone = None if schema.window else kind.single_zone
    return zones.to_clock(from_seconds(x), zone) if zone else from_seconds(x)


def _label(axes: Axes, schema: Schema, output: int) -> None:
    if schema.kinds[0].is_dated:
        locator = dates.AutoDateLocator(minticks=3, maxticks=6)
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    # A dollar sign in a user's text must not start matplotlib's mathematics.
    axes.set_xlabel(
        schema.x[0] + " (seconds)" * (schema.kinds[0].name == "duration"), parse_math=False
    )
    axes.set_ylabel(schema.y[output], parse_math=False)


def _curve(
    found: TablePrediction, series: int, x_scale: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The context to show, and the inputs to draw at: each has its nearest row's covariates."""
    asked = found.asked.take(np.flatnonzero(found.asked.series == series))
    wanted = np.hstack([asked.x, asked.covariates])[np.argsort(asked.x[:, 0])]
    x, y, *_ = found.context.subset(found.match[[series]])
    is_long = len(x) > _MOST_BEFORE
    wanted = wanted[:_MOST_WANTED] if is_long else wanted
    first, last = np.searchsorted(x[:, 0], wanted[[0, -1], 0])
    near = slice(max(first - _MOST_BEFORE, 0), min(last, first + _MOST_WANTED) + _MOST_BEFORE)
    rows = np.concatenate([wanted, x[near]])
    rows = rows[rows[:, 0] <= (x[near][-1, 0] if near.stop < len(x) else np.inf)]
    margin = 0 if np.ptp(rows[:, 0]) else x_scale / 10
    grid = np.linspace(rows[:, 0].min() - margin, rows[:, 0].max() + margin, GRID_POINTS)
    grid = np.unique(rows[:, 0]) if is_long else grid
    nearest = rows[[abs(rows[:, 0] - point).argmin() for point in grid]]
    return x[near, 0], y[near], np.column_stack([grid, nearest[:, 1:]])


def draw_predictions(model: Predictor, schema: Schema, found: TablePrediction) -> Figure:
    """A panel for each of the first few series and outputs."""
    most = ceil_divide(MOST_PANELS, len(schema.y))
    in_order = list(dict.fromkeys(found.asked.series[:100_000].tolist()))[:most]
    curves = [_curve(found, series, model.scaling.x.scale[0]) for series in in_order]
    inputs = np.concatenate([curve[2] for curve in curves])
    owners = np.repeat(np.arange(len(curves)), [len(curve[2]) for curve in curves])
    keys = [found.asked.keys[series] for series in in_order]
    rows = Rows(keys, owners, inputs[:, :1], inputs[:, :0], owners, inputs[:, 1:])
    prediction = predict_rows(model, found.context, found.match[in_order], rows)
    band = np.stack([prediction.quantile(level) for level in (0.05, 0.5, 0.95)])

    shown = [(series, output) for series in range(len(keys)) for output in range(len(schema.y))]
    figure, all_axes = panels(len(shown))
    for axes, (series, output) in zip(all_axes, shown, strict=False):
        (x_context, y_context, x), key = curves[series], keys[series]
        start = key[-1] * schema.window if schema.window else 0
        context = _shown(schema, x_context + start), y_context[:, output]
        draw_band(
            axes,
            _shown(schema, x[:, 0] + start),
            band[:, owners == series, output],
            context,
            "median",
        )
        axes.set_title(series_name(schema, key)[:40], parse_math=False)
        _label(axes, schema, output)
    return finish(figure)


def write_fits(folder: Path, model: Predictor, source: Source) -> None:
    """A run's picture of a few test tasks."""
    tasks, schema = next(source.test_batches()), source.metadata.get("schema")
    if schema:
        figure = _draw_held_out(model, Schema.from_state(schema), tasks)
    elif isinstance(source, GridSource):
        figure = draw_completions(model, source, tasks)
    else:
        figure = draw_fits(model, tasks)
    files.write_figure(folder / "fits.png", figure)


def _draw_held_out(model: Predictor, schema: Schema, tasks: Tasks) -> Figure:
    """The first output along the first x, at held-out series' own points."""
    if schema.window and schema.kinds[0].is_dated:
        schema = replace(schema, kinds=[Kind("duration")])
    useful = tasks.context_mask[..., 0].any(1) & (tasks.target_mask[..., 0].sum(1) > 1)
    tasks = tasks.take(np.argsort(~useful, kind="stable")[:MOST_PANELS])
    prediction = model.predict_tasks(tasks)
    band = np.stack([prediction.quantile(level)[..., 0] for level in (0.05, 0.5, 0.95)], 1)
    figure, all_axes = panels(len(band))
    for task, axes in enumerate(all_axes):
        x, y, given, asked = (part[task, :, 0] for part in tasks)
        # A piece of a long series also has a few rows from far away.
        reach = 2 * np.ptp(x[asked]) if asked.sum() > 1 and len(x) >= MOST_POINTS else np.inf
        given = given & (abs(x - np.median(x[asked] if asked.any() else x)) <= reach)
        low, middle, high = band[task][:, asked]
        x = _shown(schema, x)
        axes.vlines(x[asked], low, high, alpha=0.35, lw=3, label="90% interval")
        axes.plot(x[asked], middle, "_", color="C0", label="median")
        axes.plot(x[given], y[given], "k.", ms=5, label="context")
        axes.plot(x[asked], y[asked], "x", ms=4, color="C3", label="targets")
        _label(axes, schema, 0)
    return finish(figure)
