"""A caller's arrays, checked and brought to [tasks, points, width] in the model's units."""

import datetime
from typing import Any, NamedTuple

import jax
import numpy as np

from npcurr.arithmetic import next_power_of_two
from npcurr.errors import InputError
from npcurr.models.distributions import backend_of
from npcurr.tasks.transforms import InputTransform, Scaling

MOST_CONTEXT_POINTS = 16_384
FARTHEST = 1e7
"""In the model's units. Past this, float32 holds nothing of the other values, or overflows."""


class Query(NamedTuple):
    """NumPy arrays, or JAX arrays if the caller gave those and asked to keep them."""

    x_context: Any
    y_context: Any
    x: Any
    shape: tuple[int, ...] = ()
    """The shape in which the caller expects y."""

    @classmethod
    def of(
        cls, x_context: Any, y_context: Any, x: Any, scaling: Scaling, keep_jax: bool = False
    ) -> "Query":
        (given_x, _), (given_y, y_rank), (asked, _) = parts = [
            in_model_units("x_context", x_context, scaling.x, keep_jax),
            in_model_units("y_context", y_context, scaling.y, keep_jax),
            in_model_units("x", x, scaling.x, keep_jax),
        ]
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
        _check_values(given_x, given_y, asked)

        tasks, y_width = max(counts), given_y.shape[-1]
        shape: tuple[int, ...] = (tasks, asked.shape[1], y_width)
        if max(rank for _, rank in parts) < 3:
            shape = shape[1:2] if y_width == 1 and y_rank < 2 else shape[1:]
        given_x, given_y, asked = (
            part if len(part) == tasks else backend_of(part).numpy.repeat(part, tasks, 0)
            for part in (given_x, given_y, asked)
        )
        return cls(given_x, given_y, asked, shape)

    @property
    def full_shape(self) -> tuple[int, ...]:
        """[tasks, targets, y width]"""
        return (*self.x.shape[:2], self.y_context.shape[-1])


def in_model_units(
    name: str, values: Any, transform: InputTransform, keep_jax: bool = False
) -> tuple[Any, int]:
    """[tasks, points, width], and how many axes the caller gave."""
    is_traced = keep_jax and any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values))
    array = jax.numpy.asarray(values) if is_traced else as_numbers(name, values)
    width, rank = len(transform.scale), array.ndim
    if rank < 2 and (width == 1 or not array.size):
        array = array.reshape(array.size, width)
    if array.ndim not in (2, 3) or array.shape[-1] != width:
        flat = "[points], " if width == 1 else ""
        raise InputError(
            f"{name} has shape {array.shape}, but this model takes {flat}[points, {width}] or "
            f"[tasks, points, {width}]"
        )
    with np.errstate(over="ignore"):
        return transform.to_model(array if array.ndim == 3 else array[None]), rank


def as_numbers(name: str, values: Any) -> np.ndarray:
    """Times become seconds, and a masked value NaN."""
    try:
        given = np.ma.asarray(values)
        array = np.asarray(given)
        if array.dtype.kind == "c":
            raise TypeError("it holds complex ones")
        if array.dtype.kind == "O":
            array = np.vectorize(_number, otypes=[float])(array)
        numbers = _seconds(array) if array.dtype.kind in "Mm" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from error
    return np.where(given.mask, np.nan, numbers)


def _seconds(times: np.ndarray | np.generic) -> np.ndarray:
    """Of a duration, or since 1970, as a table's columns are read."""
    durations = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times  # type: ignore[operator]
    return durations / np.timedelta64(1, "s")  # type: ignore[operator]


def _number(value: Any) -> float:
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, datetime.datetime) and value.tzinfo:
        return value.timestamp()
    if isinstance(value, datetime.date | np.datetime64 | np.timedelta64):
        is_date = isinstance(value, datetime.date)
        return float(_seconds(np.datetime64(value.isoformat()) if is_date else value))  # type: ignore[union-attr, arg-type]
    return np.nan if value is None else float(value)


def _check_values(x_context: Any, y_context: Any, x: Any) -> None:
    """JAX's arrays may have no values yet."""
    known = [part.ravel() for part in (x_context, y_context, x) if isinstance(part, np.ndarray)]
    if not known or np.abs(np.concatenate(known)).max(initial=0) <= FARTHEST:
        return
    if isinstance(x, np.ndarray):
        refuse_far("x", ~(np.abs(x) <= FARTHEST))
    if isinstance(y_context, np.ndarray):
        refuse_far("y_context", np.abs(y_context) > FARTHEST, "a missing one is NaN")
        if isinstance(x_context, np.ndarray):
            has_y = ~np.isnan(y_context).all(-1, keepdims=True)
            refuse_far("x_context", ~(np.abs(x_context) <= FARTHEST) & has_y)


def refuse_far(name: str, is_bad: np.ndarray, hint: str = "") -> None:
    if is_bad.any():
        task, point, _ = np.argwhere(is_bad)[0]
        place = f"point {point}" + (f" of task {task}" if len(is_bad) > 1 else "")
        raise InputError(
            f"{name}, at {place}, is {'' if hint else 'NaN, '}infinite or over {FARTHEST:g} "
            f"standard deviations from the training values{'; ' * bool(hint)}{hint}"
        )


def context_bucket(points: int) -> int:
    """Each new shape costs a compilation, so lengths are rounded up to a few."""
    return next((size for size in (16, 64) if points <= size), next_power_of_two(points))


def target_bucket(targets: int, context: int) -> int:
    """Every piece of the targets encodes the context again, so long runs take long pieces."""
    return max(context // 2, 32) if targets <= max(2 * context, 128) else max(2 * context, 512)


def padded(points: np.ndarray, length: int) -> np.ndarray:
    """[tasks, points, width] with NaN up to `length` points."""
    longer = np.full((len(points), length, points.shape[2]), np.nan, points.dtype)
    longer[:, : points.shape[1]] = points
    return longer
