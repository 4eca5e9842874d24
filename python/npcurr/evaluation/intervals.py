"""Student's t intervals over seeds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


class Interval(NamedTuple):
    """Numbers, or arrays of one shape. With fewer than two seeds the bounds are NaN."""

    estimate: Any
    low: Any
    high: Any


def mean_interval(values: ArrayLike, comparisons: int = 1) -> Interval:
    """Of the mean along the first axis, such that `comparisons` of them hold together at 95%."""
    values = np.asarray(values, np.float64)
    count, unknown = len(values), np.full(values.shape[1:], np.nan)[()]
    if count < 2:
        return Interval(values[0] if count else unknown, unknown, unknown)
    # Bonferroni's correction needs no assumption about how the comparisons depend on each other.
    reach = stdtrit(count - 1, 1 - 0.025 / comparisons) * values.std(0, ddof=1) / np.sqrt(count)
    mean = values.mean(0)
    return Interval(mean, mean - reach, mean + reach)
