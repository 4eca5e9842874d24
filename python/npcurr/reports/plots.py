"""Figures of many runs. A variant keeps its colour, which follows its place among the groups."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter

from npcurr.arithmetic import ceil_divide
from npcurr.evaluation.intervals import mean_interval
from npcurr.experiments.runs.results import Groups, Result, any_result
from npcurr.reports.tables import HEADINGS

_AXIS_NAMES = HEADINGS | {"loss": "training loss", "seconds": "seconds of training"}
_BOXES_IN_A_ROW = 5


def _grid(
    groups: Groups, rows: int, columns: int, size: tuple[float, float]
) -> tuple[Figure, list]:
    """A figure with a legend of the strategies, and its axes row by row."""
    width = max(size[0] * columns, 6.0)
    across = max(1, int(width / (0.7 + 0.08 * max(map(len, groups)))))
    legend_height = 0.3 * ceil_divide(len(groups), across)
    figure = Figure(figsize=(width, legend_height + size[1] * rows), layout="constrained")
    patches = [Patch(color=f"C{place}") for place in range(len(groups))]
    labels = [label.replace("$", r"\$") for label in groups]
    figure.legend(patches, labels, loc="outside upper center", ncols=across, frameon=False)
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def _draw_means(axes: Axes, groups: Groups, points: Callable[[Result], Sequence]) -> None:
    """Each strategy's mean of the x and y that `points` gives, with a 95% band over seeds."""
    for place, runs in enumerate(groups.values()):
        if runs:
            curves = [np.array(points(run), np.float64) for run in runs.values()]
            # Runs that stop early have fewer points.
            shortest = min(curve.shape[1] for curve in curves)
            x, y = np.stack([curve[:, :shortest] for curve in curves], 1)
            mean, low, high = mean_interval(y)
            axes.plot(x.mean(0), mean, color=f"C{place}", marker="." if len(mean) < 20 else "")
            axes.fill_between(x.mean(0), low, high, color=f"C{place}", alpha=0.18, lw=0)
    axes.grid(alpha=0.3)


def draw_curves(groups: Groups, columns: Sequence[str], against: Sequence[str]) -> Figure:
    figure, all_axes = _grid(groups, len(columns), len(against), (5.0, 3.2))
    for axes, (y, x) in zip(all_axes, [(y, x) for y in columns for x in against], strict=True):
        _draw_means(axes, groups, lambda run, x=x, y=y: (run.curve(x), run.curve(y)))  # type: ignore[misc]
        axes.set(xlabel=_AXIS_NAMES.get(x, x), ylabel=_AXIS_NAMES[y])
        if x == "visits":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure


def draw_boxes(groups: Groups, suite: str, metrics: Sequence[str]) -> Figure:
    """A panel for each metric and row of the suite, with a point for each seed."""
    names = list(any_result(groups).suites[suite])
    panels = [(metric, row) for metric in metrics for row in range(len(names))]
    columns = min(len(names) if len(names) > 1 else len(metrics), _BOXES_IN_A_ROW)
    figure, all_axes = _grid(
        groups, ceil_divide(len(panels), columns), columns, (10 / max(columns, 3), 2.5)
    )
    for axes, (metric, row) in zip(all_axes, panels, strict=False):
        for place, runs in enumerate(groups.values()):
            values = np.array([run.scores(metric, suite)[row] for run in runs.values()])
            axes.boxplot(
                values[np.isfinite(values)],
                positions=[place],
                widths=0.6,
                showfliers=False,
                medianprops={"color": f"C{place}", "linewidth": 2},
            )
            axes.plot(np.full(len(values), place), values, ".", color=f"C{place}", alpha=0.7)
        axes.set(xticks=[], ylabel=HEADINGS[metric])
        axes.set_title(names[row] if len(names) > 1 else "", fontsize="medium", parse_math=False)
    for axes in all_axes[len(panels) :]:
        axes.remove()
    return figure


def draw_calibration(groups: Groups) -> Figure:
    def points(run: Result) -> tuple[np.ndarray, np.ndarray]:
        level, held = np.array(list(run.summary.calibration.items()), np.float64).T
        return 100 * level, 100 * (held - level)

    figure, (axes,) = _grid(groups, 1, 1, (7.0, 3.2))
    axes.axhline(0, color="black", lw=0.8)
    _draw_means(axes, groups, points)
    axes.set(
        xlabel="level of the central interval, %",
        ylabel="share of points inside, less the level, %",
    )
    return figure


def draw_fitness(groups: Groups) -> Figure:
    def points(run: Result) -> Any:
        rounds = run.summary.curriculum.rounds
        return np.array([(notes["step"], notes["mean_fitness"][-1]) for notes in rounds]).T

    figure, (axes,) = _grid(groups, 1, 1, (7.0, 3.0))
    _draw_means(axes, groups, points)
    axes.set(xlabel="step", ylabel="mean fitness")
    return figure
