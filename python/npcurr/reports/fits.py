"""A picture of a few tasks: their points, and the model's mean and 90% band."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from npcurr.arithmetic import ceil_divide
from npcurr.errors import InputError
from npcurr.inference.predictor import Predictor
from npcurr.models import Distribution
from npcurr.tasks import Tasks
from npcurr.tasks.transforms import Ranges

GRID_POINTS = 128
_MAP_SIDE = 48
MOST_PANELS, _COLUMNS = 6, 3


def panels(count: int) -> tuple[Figure, list[Axes]]:
    count = min(count, MOST_PANELS)
    rows, columns = ceil_divide(count, _COLUMNS), min(count, _COLUMNS)
    figure = Figure(figsize=(1 + 3.4 * columns, 0.5 + 2.9 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def draw_band(
    axes: Axes,
    x: np.ndarray,
    band: Sequence[np.ndarray] | np.ndarray,
    context: Sequence[np.ndarray],
    centre: str,
) -> None:
    low, middle, high = band
    axes.fill_between(x, low, high, alpha=0.25, lw=0, label="90% band")
    axes.plot(x, middle, label=centre)
    axes.plot(*context, "k.", ms=5, label="context")


def finish(figure: Figure) -> Figure:
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=4,
        frameon=False,
    )
    return figure


def draw_fits(model: Predictor, tasks: Tasks) -> Figure:
    """Shows the first output. With x wider than 1, it is drawn against its observed value."""
    tasks = tasks.take(slice(MOST_PANELS))
    x_context, x_target = tasks.context_of(tasks.x), tasks.targets_of(tasks.x)
    y_context = np.where(tasks.context_mask, tasks.context_of(tasks.y), np.nan)
    y_target = np.where(tasks.target_mask, tasks.targets_of(tasks.y), np.nan)[..., 0]
    is_curve = tasks.x.shape[-1] == 1
    span = np.nanmin(tasks.x, 1), np.nanmax(tasks.x, 1)
    x = np.linspace(*span, GRID_POINTS, axis=1) if is_curve else np.nan_to_num(x_target)
    prediction = model.predict(x_context, y_context, x)
    band = np.stack([prediction.quantile(0.05), prediction.mean, prediction.quantile(0.95)], 1)[
        ..., 0
    ]

    figure, all_axes = panels(len(x))
    for task, axes in enumerate(all_axes):
        if is_curve:
            draw_band(
                axes, x[task, :, 0], band[task], (x_context[task], y_context[task, :, 0]), "mean"
            )
            axes.plot(x_target[task], y_target[task], "x", ms=4, color="C3", label="targets")
        else:
            low, mean, high = band[task]
            axes.vlines(y_target[task], low, high, alpha=0.4, label="90% band")
            axes.plot(y_target[task], mean, ".", label="mean")
            axes.axline((mean.mean(),) * 2, slope=1, color="grey", lw=0.5)
        axes.set_xlabel("x" if is_curve else "observed y")
        axes.set_ylabel("y" if is_curve else "predicted y")
    return finish(figure)


def draw_task(
    predict: Callable[[Any, Any, Any], Distribution],
    ranges: Ranges,
    x_context: Any,
    y_context: Any,
    x: Any,
    output: int,
    axes: Axes | None,
) -> Figure:
    """See `TrainedModel.plot`. The figure is pyplot's, so that a notebook or `show` displays it."""
    from matplotlib import pyplot

    width, y_width = ranges.x.shape[1], ranges.y.shape[1]
    if width > 2:
        raise InputError(f"a plot needs x of width 1 or 2, but this model's has width {width}")
    if output not in range(y_width):
        raise InputError(f"output must be from 0 to {y_width - 1}, got {output!r}")
    if predict(x_context, y_context, ranges.x if x is None else x).mean.ndim > 2:
        raise InputError("a plot shows one task, so give arrays of [points] or [points, width]")
    known_x, known_y = np.reshape(x_context, (-1, width)), np.reshape(y_context, (-1, y_width))
    if known_x.dtype.kind in "MmO":
        raise InputError("plot takes numbers as x; for dates, use predict_table(..., plot=FILE)")
    span = np.concatenate([known_x, ranges.x if x is None else np.reshape(x, (-1, width))])
    sides = np.linspace(
        np.nanmin(span, 0), np.nanmax(span, 0), GRID_POINTS if width == 1 else _MAP_SIDE
    )
    grid = np.stack(np.meshgrid(*sides.T), -1)
    found = predict(known_x, known_y, grid.reshape(-1, width))

    def shown(values: np.ndarray) -> np.ndarray:
        return values[:, output].reshape(grid.shape[:-1])

    all_axes: Any = [axes]
    if axes is None:
        size = (2 + 4 * width, 4)
        all_axes = pyplot.subplots(1, width, figsize=size, layout="constrained", squeeze=False)[1][
            0
        ]
    figure = all_axes[0].get_figure(root=True)
    if width == 1:
        band = [shown(part) for part in (found.quantile(0.05), found.mean, found.quantile(0.95))]
        draw_band(all_axes[0], sides[:, 0], band, (known_x[:, 0], known_y[:, output]), "mean")
        all_axes[0].set(xlabel="x", ylabel="y")
        all_axes[0].legend(frameon=False)
        return figure
    maps = {"mean": found.mean, "standard deviation": found.std}
    for one, (title, values) in zip(all_axes, maps.items(), strict=False):
        figure.colorbar(one.pcolormesh(*sides.T, shown(values)), ax=one)
        one.plot(*known_x.T, "o", color="black", mec="white", ms=5)
        one.set(title=title, xlabel="x1", ylabel="x2")
    return figure
