"""Which rows each fold holds out."""

from typing import NamedTuple

import numpy as np

from npcurr import seeds
from npcurr.tasks.ragged import Ragged

LEAST_GROUPS = 8
MOST_POINTS = 64
"""A series with more is long: a visit sees a piece of it."""
_BLOCKS = 16
_END_SHARE = 0.15


def time_blocks(times: np.ndarray) -> np.ndarray:
    """For too few series to hold any out: stretches of time that have about as many values each."""
    edges = np.quantile(times, np.arange(1, _BLOCKS) / _BLOCKS, method="higher")
    return np.unique(np.searchsorted(edges, times, "right"), return_inverse=True)[1]


def ends_of(series: Ragged) -> np.ndarray:
    """Which rows are among the last of a long series."""
    ends = np.where(series.lengths > MOST_POINTS, np.ceil(_END_SHARE * series.lengths), 0)
    first_of_end = np.repeat(series.starts + series.lengths - ends, series.lengths)
    return np.arange(len(series.x)) >= first_of_end


class Folds(NamedTuple):
    """The arrays have a value for each row."""

    parts: int
    fold: np.ndarray
    unit: np.ndarray
    """The series, group or stretch of time that is held out as a whole."""
    is_end: np.ndarray
    """Whether the row is among the last of a long series."""
    by_time: bool

    @classmethod
    def of(cls, series: Ragged, groups: np.ndarray | None, count: int) -> "Folds":
        """`groups` numbers each series' group from 0; without it, stretches of time are held out.

        The folds are the same for every seed and strategy.
        """
        if groups is None:
            unit = time_blocks(series.x[:, 0])
            fold = unit
        else:
            unit = np.repeat(groups, series.lengths)
            fold = seeds.generator(0, "split").permutation(groups.max() + 1)[unit]
        count = min(count, unit.max() + 1)
        return cls(int(count), fold % count, unit, ends_of(series), groups is None)
