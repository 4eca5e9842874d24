"""Values reported per task, and their running moments."""

from __future__ import annotations

from typing import TYPE_CHECKING

from npcurr import _core
from npcurr._bridge import Persistent, as_count, as_indices, as_reals

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray


class PerTask(Persistent):
    """Something that learns from values reported for tasks 0 to `len(self) - 1`."""

    def update(self, indices: ArrayLike, values: ArrayLike) -> None:
        """Report one value for each index. A repeated index takes its values in order.

        A bad index or value raises a `ValueError` that names its position; nothing is applied.
        """
        if self._core.update_if_plain(indices, values):
            return
        indices, values = as_indices(indices), as_reals(values)
        if indices.shape != values.shape and indices.squeeze().shape != values.squeeze().shape:
            raise ValueError(
                f"got indices of shape {indices.shape} but values of shape {values.shape}; "
                "each index needs one value"
            )
        self._core.update(indices.ravel(), values.ravel())

    def reset(self, indices: ArrayLike) -> None:
        """Forget what was reported for these tasks, as when new ones take their places."""
        self._core.reset(as_indices(indices).ravel())


class RunningVariance(PerTask):
    """A count, mean and sample variance for each of `size` tasks, by Welford's method.

    >>> store = RunningVariance(2)
    >>> store.update([0, 0, 1], [1e9 + 1, 1e9 + 3, 5.0])
    >>> store.variances()
    array([2., 0.])
    """

    _core_type = _core.RunningVariance
    _core: _core.RunningVariance

    def __init__(self, size: int) -> None:
        self._core = _core.RunningVariance(as_count("size", size))

    def counts(self) -> NDArray[np.int64]:
        """How many values each task has had."""
        return self._core.counts()

    def means(self) -> NDArray[np.float64]:
        """0 for a task with no value."""
        return self._core.means()

    def variances(self) -> NDArray[np.float64]:
        """0 for a task with fewer than two values."""
        return self._core.variances()

    def merge(self, other: RunningVariance) -> None:
        """Take in every value that `other`, a store of the same size, has seen."""
        if not isinstance(other, RunningVariance):
            raise TypeError(f"can only merge a RunningVariance, got {type(other).__name__}")
        self._core.merge(other._core)
