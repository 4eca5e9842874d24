"""Pictures of tasks whose x has width 2: the context, the prediction and samples, as images."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from npcurr.arithmetic import ceil_divide
from npcurr.inference import joint
from npcurr.inference.predictor import Predictor
from npcurr.inference.queries import Query

_SAMPLES = 3
_SPREAD = "standard deviation"
_UNKNOWN = "#a9c7e8"
_MOST_PIXELS = 128


def completions(
    model: Predictor, grid: np.ndarray, x_context: np.ndarray, y_context: np.ndarray
) -> dict[str, np.ndarray]:
    """By their titles, [tasks, rows, columns, y width], from a grid of [rows, columns, 2] and
    contexts of [tasks, points, width]."""
    x, shape = grid.reshape(1, -1, 2), (len(x_context), *grid.shape[:2], -1)
    given = np.full((len(x_context), x.shape[1], y_context.shape[-1]), np.nan)
    task, point = np.nonzero(~np.isnan(y_context).all(-1))
    scale = model.scaling.x.scale
    pixel = KDTree(x[0] / scale).query(x_context[task, point] / scale)[1]
    given[task, pixel] = y_context[task, point]

    prediction = model.predict(x_context, y_context, x)
    query = Query.of(x_context, y_context, x, model.scaling)
    samples = joint.sample(model, query, _SAMPLES, seed=0, autoregressive=True)
    found = {"context": given, "mean": prediction.mean, _SPREAD: prediction.std}
    found |= {f"sample {place}": sample for place, sample in enumerate(samples, start=1)}
    return {title: values.reshape(shape) for title, values in found.items()}


def thinned(images: np.ndarray) -> np.ndarray:
    """[..., rows, columns, width] with no more pixels than a small picture shows."""
    rows, columns = (ceil_divide(side, _MOST_PIXELS) for side in images.shape[-3:-1])
    return images[..., ::rows, ::columns, :]


def draw_images(figure: Figure, images: Mapping[str, np.ndarray], output: int | None) -> Figure:
    """A row for each task. With no `output`, three outputs are colours, or else the first shows."""
    tasks, rows, columns, width = images["mean"].shape
    height = np.clip(rows / columns, 0.4, 2)
    figure.set_size_inches(1.5 * len(images), 0.8 + 1.5 * height * tasks)
    figure.set_layout_engine("constrained")
    grid = figure.subplots(tasks, len(images), squeeze=False)
    in_colour = output is None and width == 3
    shown = {k: v if in_colour else v[..., output or 0] for k, v in images.items()}
    values = np.concatenate([v.ravel() for title, v in shown.items() if title != _SPREAD])
    limits = np.nanquantile(values, [0.001, 0.999])
    for column, (title, each) in zip(grid.T, shown.items(), strict=True):
        column[0].set_title(title, fontsize="medium")
        drawn = _draw_column(column, each, limits, title == _SPREAD)
        if title == _SPREAD or (title == "mean" and not in_colour):
            below = column[-1].inset_axes((0.1, -0.14, 0.8, 0.07))
            figure.colorbar(drawn, below, orientation="horizontal")
    return figure


def _draw_column(column: Sequence[Axes], images: np.ndarray, limits: Any, is_spread: bool) -> Any:
    if is_spread:
        images = images.mean(-1) if images.ndim == 4 else images
        limits = 0, images.max()
    elif images.ndim == 4:
        scaled = ((images - limits[0]) / (np.ptp(limits) or 1)).clip(0, 1)
        images = np.concatenate(
            [np.nan_to_num(scaled), ~np.isnan(scaled).all(-1, keepdims=True)], -1
        )
    for axes, image in zip(column, images, strict=True):
        axes.set(xticks=[], yticks=[], facecolor=_UNKNOWN)
        colours = colormaps["magma" if is_spread else "gray"]
        drawn = axes.imshow(image, colours, vmin=limits[0], vmax=limits[1], interpolation="nearest")
    return drawn
