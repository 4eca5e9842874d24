"""A picture of a few tasks: their points, and the model's mean and 90% band."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from npcurr.arithmetic import ceil_divide
from npcurr.experiments.trained import Trained
from npcurr.inference.predictor import Predictor
from npcurr.inference.queries import Query
from npcurr.models import Distribution
from npcurr.reports import images
from npcurr.tasks import Tasks
from npcurr.tasks.grids import GridSource

GRID_POINTS = 128
_MAP_SIDE, _IMAGES = 48, 4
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


def _context(tasks: Tasks) -> tuple[np.ndarray, np.ndarray]:
    y = np.where(tasks.context_mask, tasks.context_of(tasks.y), np.nan)
    return tasks.context_of(tasks.x), y


def draw_completions(model: Predictor, source: GridSource, tasks: Tasks) -> Figure:
    """Of the first test tasks, each beside its whole image."""
    grid = images.thinned(source.metadata["grid"])
    found = images.completions(model, grid, *_context(tasks.take(slice(_IMAGES))))
    return images.draw_images(
        Figure(), {"truth": images.thinned(source.test_images(_IMAGES))} | found, None
    )


def _predict_at(model: Predictor, tasks: Tasks, x: np.ndarray) -> Distribution:
    """At x of [tasks, points, 1], a few points at a time in the places of the tasks' own targets.
    Those shapes are compiled already."""
    is_target = tasks.target_mask.any(-1)
    counts = is_target.sum(1)
    pieces = ceil_divide(x.shape[1], counts)
    copies = tasks.take(np.repeat(np.arange(len(x)), pieces))
    copy, place = np.nonzero(np.repeat(is_target, pieces, 0))
    wanted = [np.resize(own, (size, 1)) for own, size in zip(x, pieces * counts, strict=True)]
    copies.targets_of(copies.x)[copy, place] = np.concatenate(wanted)
    shown = (np.cumsum(pieces * counts) - pieces * counts)[:, None] + np.arange(x.shape[1])
    return model.predict_tasks(copies).take((copy[shown], place[shown]))


def draw_fits(model: Predictor, tasks: Tasks) -> Figure:
    """Shows the first output. With x wider than 1, it is drawn against its observed value."""
    tasks = tasks.take(np.flatnonzero(tasks.target_mask.any((1, 2)))[:MOST_PANELS])
    (x_context, y_context), x_target = _context(tasks), tasks.targets_of(tasks.x)
    y_target = np.where(tasks.target_mask, tasks.targets_of(tasks.y), np.nan)[..., 0]
    is_curve = tasks.x.shape[-1] == 1
    x = np.linspace(np.nanmin(tasks.x, 1), np.nanmax(tasks.x, 1), GRID_POINTS, axis=1)
    prediction = _predict_at(model, tasks, x) if is_curve else model.predict_tasks(tasks)
    first = prediction.take(np.s_[:, :, 0])
    band = np.stack([first.quantile(0.05), first.mean, first.quantile(0.95)], 1)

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


def draw_task(model: Trained, query: Query, output: int | None, axes: Axes | None) -> Figure:
    """See `TrainedModel.plot`. The query is of one task, in the caller's units.

    The figure is pyplot's, so that a notebook or `show` displays it.
    """
    from matplotlib import pyplot

    span = np.concatenate([query.x_context[0], query.x[0]])
    low, high = np.nanmin(span, 0), np.nanmax(span, 0)
    if len(low) == 1:
        x, output = np.linspace(low, high, GRID_POINTS), output or 0
        found = model.predictor.predict(query.x_context, query.y_context, x)
        band = np.array([found.quantile(0.05), found.mean, found.quantile(0.95)])[:, 0, :, output]
        axes = axes or pyplot.subplots(figsize=(6, 4), layout="constrained")[1]
        context = query.x_context[0, :, 0], query.y_context[0, :, output]
        draw_band(axes, x[:, 0], band, context, "mean")
        axes.set(xlabel="x", ylabel="y")
        axes.legend(frameon=False)
    else:
        if has_grid := "grid" in model.metadata:
            # The images of training keep their way up.
            least, most = model.ranges.x
            shares = (images.thinned(model.metadata["grid"]) - least) / (most - least)
        else:
            steps = np.linspace(0, 1, _MAP_SIDE)
            shares = np.stack(np.meshgrid(steps, steps[::-1]), -1)
        grid = low + shares * (high - low)
        if axes is None:
            found_images = images.completions(model.predictor, grid, *query[:2])
            return images.draw_images(pyplot.figure(), found_images, output)
        mean = model.predictor.predict(*query[:2], grid.reshape(-1, 2)).mean[0, :, output or 0]
        extent = None if has_grid else (low[0], high[0], low[1], high[1])
        axes.imshow(mean.reshape(grid.shape[:2]), extent=extent)
    return cast(Figure, axes.get_figure(root=True))
