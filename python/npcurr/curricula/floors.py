"""How low a task's loss could go, from its observed points alone."""

from typing import NamedTuple

import numpy as np

_LEAST_POINTS = 5
_LEAST_NOISE = 0.01
"""Of the pool's std. Models do not resolve less, and exact data would have no floor at all."""
_ORDERS = (2, 4)
_TIE = 1e-7
_QUERIES = 32
_ABSOLUTE_TO_STD = np.sqrt(np.pi / 2)
_RELATIVE_ERROR = np.sqrt(np.pi / 2 - 1)
"""Of one absolute value, as an estimate of their mean."""
_UNIT_NLL = 0.5 * np.log(2 * np.pi * np.e)


class Limits(NamedTuple):
    """Gaussian NLLs for each task; NaN where a task has too few points to tell."""

    floors: np.ndarray
    """Of the task's noise."""
    ceilings: np.ndarray
    """Of its std around its own mean, which is what ignoring x achieves."""


def noise_at(floors: np.ndarray) -> np.ndarray:
    return np.exp(floors - _UNIT_NLL)


def estimate_limits(x: np.ndarray, y: np.ndarray, pool_std: np.ndarray) -> Limits:
    """From x and y of [tasks, points, width], in which a NaN y is absent.

    `pool_std` is each output's standard deviation over all tasks, of which the noise is taken to
    be at least 1%.

    The noise is what neighbouring points fail to predict of each other. Means of absolute values
    stand for variances, so that a kink or an outlier sways them less.
    """
    totals, counts = np.zeros((2, len(x))), np.zeros(len(x))
    residuals_of = _along_a_line if x.shape[-1] == 1 else _among_neighbours
    for output, least in zip(np.moveaxis(y, -1, 0), _LEAST_NOISE * pool_std, strict=True):
        count = (~np.isnan(output)).sum(1)
        rows = np.flatnonzero(count >= _LEAST_POINTS)
        if not len(rows):
            continue
        values, count = output[rows].astype(np.float64), count[rows]
        values -= _mean(values)[:, None]
        std = _ABSOLUTE_TO_STD * _mean(np.abs(values)) * np.sqrt(count / (count - 1))
        noises = _ABSOLUTE_TO_STD * residuals_of(x[rows].astype(np.float64), values)
        noise, at_most = np.fmin(noises, std).clip(least)
        # The headroom leaves out the doubtful part, so that chance is not taken for structure.
        totals[:, rows] += count * np.log([noise, std.clip(least) * noise / at_most])
        counts[rows] += count
    return Limits(*(_UNIT_NLL + totals / np.where(counts, counts, np.nan)))


def _mean(values: np.ndarray) -> np.ndarray:
    """Of each row's numbers, or NaN if it has none."""
    present = ~np.isnan(values)
    count = present.sum(1)
    return values.sum(1, where=present) / np.where(count, count, np.nan)


def _mean_and_bound(residuals: np.ndarray, overlap: int) -> np.ndarray:
    """[2, tasks]: the mean, and that raised by about one standard error.

    `overlap` neighbouring residuals tell about as much as one.
    """
    independent = (~np.isnan(residuals)).sum(1).clip(1) / overlap
    mean = _mean(residuals)
    return np.stack([mean, mean * np.exp(_RELATIVE_ERROR / np.sqrt(independent))])


def _along_a_line(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Divided differences, scaled so that white noise keeps its size. One of order k is blind to
    polynomials of lower degree; the order that leaves least is taken."""
    x = np.where(np.isnan(y), np.nan, x[..., 0])
    order = np.argsort(x, axis=1, kind="stable")
    x, y = (np.take_along_axis(part, order, 1) for part in (x, y))
    x += _TIE * np.arange(x.shape[1])
    least = np.full(len(x), np.nan)
    for k in _ORDERS:
        spans = [slice(first, x.shape[1] - k + first) for first in range(k + 1)]
        total = squares = np.zeros(1)
        for own in spans:
            weight = 1 / np.prod([x[:, own] - x[:, span] for span in spans if span != own], axis=0)
            total, squares = total + weight * y[:, own], squares + weight**2
        least = np.fmin(least, _mean_and_bound(np.abs(total) / np.sqrt(squares), overlap=k))
    return least


def _nearest(
    x: np.ndarray, absent: np.ndarray, queries: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """[tasks, queries, count]: the places of each query's neighbours, and which are present."""
    task = np.arange(len(x))[:, None]
    # Around a point of the task's own, float32 ranks the distances well enough.
    x = (x - x[task, queries[:, :1]]).astype(np.float32)
    distances = -2 * x[task, queries] @ x.mT
    distances += np.where(absent, np.inf, np.square(x).sum(-1))[:, None]
    distances[task, np.arange(queries.shape[1]), queries] = np.inf
    nearest = np.argpartition(distances, count - 1, axis=-1)[..., :count].copy()
    return nearest, np.isfinite(np.take_along_axis(distances, nearest, -1))


def _among_neighbours(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Some of the points, each against the plane through its nearest neighbours."""
    absent = np.isnan(y)
    x = np.where(absent[..., None], 0, x)
    tasks, points, width = x.shape
    task = np.arange(tasks)[:, None]
    queries = np.argsort(absent, axis=1, kind="stable")[:, :_QUERIES]
    count = min(2 * width + 2, points - 1)
    nearest, usable = _nearest(x, absent, queries, count)
    # One flat index gathers several times as fast as two that broadcast.
    nearest += points * task[..., None]

    offsets = x.reshape(-1, width).take(nearest, axis=0) - x[task, queries][:, :, None]
    even = usable / usable.sum(-1, keepdims=True)
    centre = even[..., None, :] @ offsets
    offsets = (offsets - centre) * usable[..., None]
    scatter = offsets.mT @ offsets
    ridge = 1e-3 * np.trace(scatter, axis1=-2, axis2=-1)[..., None, None] + _TIE**2
    weights = even - (offsets @ np.linalg.solve(scatter + ridge * np.eye(width), centre.mT))[..., 0]
    predicted = (weights * np.where(usable, y.take(nearest), 0)).sum(-1)
    residuals = np.abs(y[task, queries] - predicted) / np.sqrt(1 + np.square(weights).sum(-1))
    return _mean_and_bound(residuals, overlap=1)
