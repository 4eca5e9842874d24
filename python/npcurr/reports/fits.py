"""A picture of a few tasks: their points, and the model's mean and 90% band."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from npcurr.evaluation.predictor import Predictor
from npcurr.tasks import Tasks

GRID_POINTS = 128
_MOST_PANELS, _COLUMNS = 6, 3


def panels(count: int) -> tuple[Figure, list[Axes]]:
    count = min(count, _MOST_PANELS)
    rows, columns = -(-count // _COLUMNS), min(count, _COLUMNS)
    figure = Figure(figsize=(1 + 3.4 * columns, 0.5 + 2.9 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def draw_band(
    axes: Axes,
    x: np.ndarray,
    band: Sequence[np.ndarray],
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


def draw_fits(model: Predictor, tasks: Tasks, x_name: str = "x", y_name: str = "y") -> Figure:
    """Shows the first output. With x wider than 1, it is drawn against its observed value."""
    tasks = tasks.take(slice(_MOST_PANELS))
    x_context, x_target = tasks.context_of(tasks.x), tasks.targets_of(tasks.x)
    y_context = np.where(tasks.context_mask, tasks.context_of(tasks.y), np.nan)
    y_target = np.where(tasks.target_mask, tasks.targets_of(tasks.y), np.nan)[..., 0]
    is_curve = tasks.x.shape[-1] == 1
    x = np.linspace(tasks.x.min(1), tasks.x.max(1), GRID_POINTS, axis=1) if is_curve else x_target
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
        axes.set_xlabel(x_name if is_curve else f"observed {y_name}", parse_math=False)
        axes.set_ylabel(y_name if is_curve else f"predicted {y_name}", parse_math=False)
    return finish(figure)
