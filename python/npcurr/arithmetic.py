"""Roundings that array shapes need."""

from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import jax
    import numpy as np

Whole = TypeVar("Whole", int, "np.ndarray", "jax.Array")


def ceil_divide(count: Whole, size: "int | np.ndarray") -> Whole:
    """How many groups of `size` hold `count` items."""
    return (count + size - 1) // size


def next_power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def rounded_points(points: int) -> int:
    """Up to one of a few lengths, so that tasks of similar size share their compiled programs."""
    step = 4 if points <= 16 else 8
    return ceil_divide(points, step) * step
