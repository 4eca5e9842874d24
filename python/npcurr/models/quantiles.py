"""Two ways to find where a cdf reaches a level, between two bounds."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy

_BISECTIONS = 50
_MOST_STEPS = 200
_TOLERANCE = 1e-11
"""In standard deviations."""


def by_bisection(cdf: Callable[[Any], Any], level: Any, low: Any, high: Any) -> jax.Array:
    """In JAX, where every element takes the same steps."""

    def halve(_: Any, bounds: tuple[Any, Any]) -> tuple[Any, Any]:
        middle = (bounds[0] + bounds[1]) / 2
        below = cdf(middle) < level
        return jnp.where(below, middle, bounds[0]), jnp.where(below, bounds[1], middle)

    return jax.lax.fori_loop(0, _BISECTIONS, halve, (low, high))[1]


def by_false_position(
    cdf: Callable[[np.ndarray, np.ndarray], np.ndarray],
    levels: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> np.ndarray:
    """The Illinois method on flat NumPy arrays. `cdf(which, y)` is that of some of the elements.

    On the scale of a Gaussian's quantiles most cdfs are nearly straight, so a few steps suffice.
    """
    goals = scipy.special.ndtri(levels)

    def miss(which: np.ndarray, y: np.ndarray) -> np.ndarray:
        return scipy.special.ndtri(cdf(which, y).clip(1e-300, 1 - 1e-16)) - goals[which]

    which, old, new = np.arange(len(levels)), low, high
    old_miss, new_miss = miss(which, old), miss(which, new)
    found, is_open = np.where(abs(old_miss) < abs(new_miss), old, new), old_miss * new_miss < 0
    for _ in range(_MOST_STEPS):
        if not is_open.any():
            break
        which, old, new, old_miss, new_miss = (
            part[is_open] for part in (which, old, new, old_miss, new_miss)
        )
        found[which] = guess = new - new_miss * (new - old) / (new_miss - old_miss)
        guess_miss = miss(which, guess)
        is_open = (abs(guess_miss) > _TOLERANCE) & (guess != new)
        crossed = guess_miss * new_miss < 0
        old, old_miss = np.where(crossed, new, old), np.where(crossed, new_miss, old_miss / 2)
        new, new_miss = guess, guess_miss
    return found
