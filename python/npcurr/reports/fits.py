"""A picture of a few tasks: their points, and the model's mean and 90% band."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from npcurr.evaluation.predictor import Predictor
from npcurr.tasks import Tasks

_ROWS, _COLUMNS = 2, 3
_GRID_POINTS = 128


def draw_fits(model: Predictor, tasks: Tasks) -> Figure:
    """Shows the first output. With x wider than 1, it is drawn against its observed value."""
    tasks = tasks.take(slice(_ROWS * _COLUMNS))
    x_context = tasks.context_of(tasks.x)
    y_context = np.where(tasks.context_mask, tasks.context_of(tasks.y), np.nan)
    y_target = np.where(tasks.target_mask, tasks.targets_of(tasks.y), np.nan)[..., 0]
    is_curve = tasks.x.shape[-1] == 1
    if is_curve:
        x = np.linspace(
            np.nanmin(tasks.x, axis=1), np.nanmax(tasks.x, axis=1), _GRID_POINTS, axis=1
        )
    else:
        x = np.nan_to_num(tasks.targets_of(tasks.x))
    prediction = model.predict(x_context, y_context, x)
    mean, low, high = (
        v[..., 0] for v in (prediction.mean, *map(prediction.quantile, (0.05, 0.95)))
    )

    figure = Figure(figsize=(11, 6))
    figure.subplots_adjust(left=0.06, right=0.98, bottom=0.09, top=0.92, wspace=0.22, hspace=0.25)
    for task in range(len(x)):
        axes = figure.add_subplot(_ROWS, _COLUMNS, task + 1)
        if is_curve:
            axes.fill_between(
                x[task, :, 0], low[task], high[task], alpha=0.25, lw=0, label="90% band"
            )
            axes.plot(x[task], mean[task], label="mean")
            axes.plot(x_context[task], y_context[task, :, 0], "k.", ms=5, label="context")
            axes.plot(
                tasks.targets_of(tasks.x)[task],
                y_target[task],
                "x",
                ms=4,
                color="C3",
                label="targets",
            )
        else:
            axes.vlines(y_target[task], low[task], high[task], alpha=0.4, label="90% band")
            axes.plot(y_target[task], mean[task], ".", label="mean")
            axes.axline((np.nanmean(mean[task]),) * 2, slope=1, color="grey", lw=0.5)
        _label(axes, task, ("x", "y") if is_curve else ("observed y", "predicted y"))
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="upper center", ncols=4, frameon=False
    )
    return figure


def _label(axes: Axes, task: int, labels: tuple[str, str]) -> None:
    if task >= (_ROWS - 1) * _COLUMNS:
        axes.set_xlabel(labels[0])
    if task % _COLUMNS == 0:
        axes.set_ylabel(labels[1])
