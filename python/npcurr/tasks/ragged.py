"""Tasks of unequal length as flat rows and offsets, so that memory follows the points."""

import hashlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from npcurr.errors import InputError
from npcurr.tasks.source import Observed, in_chunks

LARGEST = 1e30
"""Squares of larger values, summed over a task, could overflow."""


def places_within(lengths: np.ndarray) -> np.ndarray:
    """0, 1, 2 and so on within each of some runs of these lengths."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


class Ragged(NamedTuple):
    """NumPy or JAX arrays. A task's rows are together."""

    x: Any
    """[rows, x width]"""
    y: Any
    """[rows, y width], NaN where missing"""
    starts: Any
    lengths: Any

    @classmethod
    def of_lengths(cls, x: np.ndarray, y: np.ndarray, lengths: np.ndarray) -> Self:
        return cls(x, y, np.cumsum(lengths) - lengths, lengths)

    @property
    def owners(self) -> np.ndarray:
        """Each row's task."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def subset(self, which: np.ndarray) -> Self:
        lengths = self.lengths[which]
        starts = np.cumsum(lengths) - lengths
        rows = np.repeat(self.starts[which] - starts, lengths) + np.arange(lengths.sum())
        return type(self)(self.x[rows], self.y[rows], starts, lengths)

    def shuffled(self, rng: np.random.Generator) -> Self:
        """With each task's points in random order."""
        task = self.owners
        if np.ptp(self.lengths):
            rows = np.argsort(task + rng.random(len(task)))
        else:
            rows = rng.permuted(np.arange(len(task)).reshape(len(self.lengths), -1), axis=1).ravel()
        return self._replace(x=self.x[rows], y=self.y[rows])

    def padded(self, which: np.ndarray, points: int, skip: Any = 0) -> tuple[Any, Any]:
        """x and y, [tasks, points, width], from each task's row `skip` on; NaN past its end."""
        places = np.reshape(skip, (-1, 1)) + np.arange(points)
        real = places < self.lengths[which, None]
        rows = (self.starts[which, None] + places)[real]
        x, y = (np.full((*real.shape, part.shape[1]), np.nan) for part in (self.x, self.y))
        x[real], y[real] = self.x[rows], self.y[rows]
        return x, y

    def at(self, rows: np.ndarray) -> tuple[Any, Any]:
        """x and y at an array of rows, where y is NaN for a row of −1."""
        return self.x[rows], np.where((rows >= 0)[..., None], self.y[rows], np.nan)

    def observed(self, which: np.ndarray) -> Iterator[Observed]:
        """Every point of these tasks. Tasks of about one length go together."""
        sizes = 2 ** np.ceil(np.log2(self.lengths[which].clip(1))).astype(int)
        for size in np.unique(sizes):
            for places in in_chunks(np.flatnonzero(sizes == size), size):
                yield Observed(
                    places, *self.padded(which[places], self.lengths[which[places]].max())
                )

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for part in (*(np.nan_to_num(one, nan=np.inf) for one in self[:2]), self.lengths):
            digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()


def from_arrays(x: Any, y: Any) -> Ragged:
    """A caller's tasks, checked and copied, less the points that have no y.

    `ArrayTasks` describes the shapes.
    """
    even = even_readings(x, y)
    x_rows, y_rows, lengths = _rows(*even[0]) if even else _uneven_rows(x, y)
    if not (x_rows.size and y_rows.size):
        raise InputError("x and y hold no points")
    task = np.repeat(np.arange(len(lengths)), lengths)
    present = ~np.isnan(y_rows).all(1)
    for name, bad in [
        ("x", present & ~(np.abs(x_rows) < LARGEST).all(1)),
        ("y", (np.abs(y_rows) >= LARGEST).any(1)),
    ]:
        if bad.any():
            row = bad.argmax()
            value = (x_rows if name == "x" else y_rows)[row]
            raise InputError(
                f"{name} of task {task[row]}, point {row - lengths[: task[row]].sum()}, is "
                f"{value}; values must lie within ±{LARGEST:g}, and only y may be NaN, for missing"
            )
    kept = np.bincount(task[present], minlength=len(lengths))
    return Ragged.of_lengths(x_rows[present], y_rows[present], kept)


def _is_uneven(tasks: Any) -> bool:
    is_list = isinstance(tasks, list | tuple) or getattr(tasks, "dtype", None) == object  # noqa: E721
    try:
        return is_list and len({np.shape(task) for task in tasks}) > 1
    except ValueError as error:
        raise InputError(f"a task is not an array of numbers: {error}") from error


def _numbers(name: str, values: Any) -> np.ndarray:
    """float32 stays float32, which halves the memory of images. A masked value is NaN."""
    try:
        array = np.ma.asarray(values)
        if array.dtype.kind in "cMm":
            raise TypeError(f"it holds {array.dtype}")
        return np.ma.filled(
            array.astype(
                np.promote_types(array.dtype, np.float32)
                if array.dtype.kind in "fiub"
                else np.float64,
                copy=False,
            ),
            np.nan,
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of real numbers: {error}") from error


def even_readings(x: Any, y: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """The ways to read x as [1 or tasks, points, width] and y as [tasks, points, width], the
    likeliest first; none if lengths differ.

    The points' axes are those that x and y share. Either may lack its last axis, the width.
    """
    if _is_uneven(x) or _is_uneven(y):
        return []
    x, y = _numbers("x", x), _numbers("y", y)
    readings = [
        (
            x.reshape(*(own or (1,)), math.prod(points), -1 if x.size else 0),
            y.reshape(len(y), math.prod(points), *y_width),
        )
        for points, y_width in [(y.shape[1:-1], y.shape[-1:]), (y.shape[1:], (1,))]
        for own in (y.shape[:1], (1,), ())
        if points and (x.shape[:-1] == (*own, *points) or x.shape == (*own, *points))
    ]
    if not readings:
        raise InputError(
            f"x has shape {x.shape} and y has shape {y.shape}, but y must be [tasks, points, "
            "width], and x the same or [points, width] if it serves all tasks"
        )
    return readings


def _rows(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (tasks, points, y_width), x_width = y.shape, x.shape[-1]
    x_rows = np.broadcast_to(x, (tasks, points, x_width)).reshape(tasks * points, x_width)
    return x_rows, y.reshape(len(x_rows), y_width), np.full(tasks, points)


def _uneven_rows(x: Any, y: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if len(x) != len(y):
        raise InputError(f"x holds {len(x)} tasks but y holds {len(y)}")
    tasks = []
    for number, (task_x, task_y) in enumerate(zip(x, y, strict=True)):
        task_x, task_y = _numbers("x", task_x), _numbers("y", task_y)
        try:
            even = even_readings(task_x[None], task_y[None]) if task_y.size else []
            tasks.append(_rows(*even[0]) if even else None)
        except InputError:
            raise InputError(
                f"task {number} has x of shape {task_x.shape} but y of shape {task_y.shape}"
            ) from None
    filled = [task for task in tasks if task]
    if len(widths := {(task[0].shape[1], task[1].shape[1]) for task in filled}) != 1:
        raise InputError(f"all tasks need the same widths of x and y, but have {sorted(widths)}")
    x_rows, y_rows = (np.concatenate([task[part] for task in filled]) for part in (0, 1))
    return x_rows, y_rows, np.array([len(task[0]) if task else 0 for task in tasks])
