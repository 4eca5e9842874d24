"""A picture of the first few series that `predict` was asked about."""

import numpy as np
from matplotlib.figure import Figure

from npcurr.errors import InputError
from npcurr.inference.predictor import Predictor
from npcurr.reports.fits import GRID_POINTS, draw_band, finish, panels
from npcurr.tables.cells import zones
from npcurr.tables.cells.times import from_seconds
from npcurr.tables.forecasts import TablePrediction, series_name
from npcurr.tables.schema import Schema


def draw_predictions(model: Predictor, schema: Schema, found: TablePrediction) -> Figure:
    """A panel for each series and output."""
    if len(schema.x) > 1 or not found.asked.keys:
        raise InputError("a plot needs a single x column and at least one row")
    context, asked = found.context, found.asked
    kind = schema.kinds[0]
    has_zone = kind.zone not in (None, zones.OWN_OFFSETS)
    in_order = dict.fromkeys(asked.series[:100_000].tolist())
    shown = [(series, output) for series in in_order for output in range(len(schema.y))]
    figure, all_axes = panels(len(shown))
    for axes, (series, output) in zip(all_axes, shown, strict=False):
        key = asked.keys[series]
        own = context.series == found.match[series]
        x_context, y_context = context.x[own], context.y[own]
        span = np.concatenate([x_context, asked.x[asked.series == series]])
        x = np.linspace(span.min(0), span.max(0), GRID_POINTS)
        prediction = model.predict(x_context, y_context, x)

        start = key[-1] * schema.window if schema.window else 0
        x, x_context = (part[:, 0] + start for part in (x, x_context))
        if kind.is_dated:
            x, x_context = from_seconds(x), from_seconds(x_context)
            if has_zone and not schema.window:
                x, x_context = (zones.to_clock(part, str(kind.zone)) for part in (x, x_context))
            axes.tick_params("x", rotation=20, labelsize="x-small")
        undo = np.exp if schema.log_y else np.asarray
        low, middle, high = (
            undo(prediction.quantile(level)[:, output]) for level in (0.05, 0.5, 0.95)
        )
        draw_band(axes, x, (low, middle, high), (x_context, undo(y_context[:, output])), "median")
        # A dollar sign in a user's text must not start matplotlib's mathematics.
        axes.set_title(series_name(schema, key)[:40], parse_math=False)
        axes.set_xlabel(schema.x[0] + " (seconds)" * (kind.name == "duration"), parse_math=False)
        axes.set_ylabel(schema.y[output], parse_math=False)
    return finish(figure)
