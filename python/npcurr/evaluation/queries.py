"""A caller's arrays, checked and brought to [tasks, points, width]."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from npcurr.errors import InputError
from npcurr.tasks.scaling import Scaling

MOST_CONTEXT_POINTS = 16_384


class Query(NamedTuple):
    x_context: np.ndarray
    y_context: np.ndarray
    x: np.ndarray
    shape: tuple[int, ...]
    """The shape in which the caller expects y."""

    @classmethod
    def of(
        cls, x_context: ArrayLike, y_context: ArrayLike, x: ArrayLike, scaling: Scaling
    ) -> "Query":
        x_width, y_width = (len(axis.scale) for axis in scaling)
        given_x, given_y = (
            _points("x_context", x_context, x_width),
            _points("y_context", y_context, y_width),
        )
        asked = _points("x", x, x_width)
        if given_x.shape[1] != given_y.shape[1]:
            raise InputError(
                f"x_context has {given_x.shape[1]} points but y_context has {given_y.shape[1]}"
            )
        if given_x.shape[1] > MOST_CONTEXT_POINTS:
            raise InputError(
                f"a context has at most {MOST_CONTEXT_POINTS:,} points, got {given_x.shape[1]:,}"
            )
        counts = [len(part) for part in (given_x, given_y, asked)]
        if len(set(counts) - {1}) > 1 or 0 in counts:
            raise InputError(
                f"x_context, y_context and x must hold the same tasks, but hold {counts}"
            )
        if np.isinf(given_y).any():
            raise InputError("y_context holds an infinite value; mark a missing one with NaN")
        if (~np.isfinite(given_x).all(-1) & ~np.isnan(given_y).all(-1)).any():
            raise InputError("x_context is NaN or infinite at a point that has a y")
        if not np.isfinite(asked).all():
            raise InputError("x holds a value that is NaN or infinite")

        tasks, ranks = max(counts), [np.ndim(part) for part in (x_context, y_context, x)]
        shape: tuple[int, ...] = (tasks, asked.shape[1], y_width)
        if max(ranks) < 3:
            shape = shape[1:2] if y_width == 1 and ranks[1] < 2 else shape[1:]
        given_x, given_y, asked = (
            np.broadcast_to(part, (tasks, *part.shape[1:])) for part in (given_x, given_y, asked)
        )
        return cls(given_x, given_y, asked, shape)

    def restore(self, values: np.ndarray) -> np.ndarray:
        """[samples, tasks, points, y width] in the caller's shape, after the samples' axis."""
        return values.reshape(len(values), *self.shape)


def _points(name: str, values: ArrayLike, width: int) -> np.ndarray:
    try:
        if np.asarray(values).dtype.kind == "M":
            values = (np.asarray(values) - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        array = np.ma.filled(np.ma.asarray(values, np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from error
    if array.ndim < 2 and (width == 1 or not array.size):
        array = array.reshape(-1, width)
    if array.ndim not in (2, 3) or array.shape[-1] != width:
        flat = "[points], " if width == 1 else ""
        raise InputError(
            f"{name} has shape {array.shape}, but this model takes {flat}[points, {width}] or "
            f"[tasks, points, {width}]"
        )
    return array if array.ndim == 3 else array[None]


def context_bucket(points: int) -> int:
    """Each new shape costs a compilation, so lengths are rounded up to a few."""
    return next((size for size in (16, 64, 256) if points <= size), 1 << (points - 1).bit_length())


def target_bucket(targets: int, context: int) -> int:
    """Every piece of the targets encodes the context again, so long runs take long pieces."""
    return max(context // 2, 32) if targets <= max(2 * context, 128) else max(2 * context, 512)
