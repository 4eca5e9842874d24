"""How a task's points divide into context and targets. It works on NumPy and JAX arrays alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from npcurr.arithmetic import rounded_points
from npcurr.tasks.batch import Tasks

_SMALL_CONTEXT_SHARE = 0.4
"""Of the visits, those whose context's size is log-uniform. The others have a third or more."""
_POINTS_FOR_A_SPARE_TARGET = 12
_MOST_POINTS = 96


@dataclass(frozen=True)
class Split:
    """`context` and `targets` points, or for a shorter task as many in proportion."""

    context: int
    targets: int
    largest_context: int | None = None
    """If given, the context has any size from 0 to this."""

    @classmethod
    def for_tasks_of(cls, longest: int, context: int | None, targets: int | None) -> "Split":
        """The numbers that are given. By default two thirds of a task's points are context."""
        longest = longest if context or targets else rounded_points(longest)
        points = min(longest, _MOST_POINTS)
        if targets is None:
            left = longest - (context or 2 * points // 3)
            targets = int(np.clip(left, 1, _MOST_POINTS // 3))
        return cls(context or max(1, points - targets), targets)

    @property
    def points(self) -> int:
        return self.context + self.targets

    def varied(self) -> "Split":
        """With contexts from none to nearly all of the points."""
        spare = np.clip(self.points // _POINTS_FOR_A_SPARE_TARGET, 1, self.targets)
        return type(self)(self.context, self.targets, self.points - int(spare))

    def counts(self, uniform: Any, length: Any) -> tuple[Any, Any]:
        """Of context and of target points, for tasks of `length` points."""
        xp = uniform.__array_namespace__()
        if self.largest_context is None:
            context = xp.minimum(length, self.points) * self.context // self.points
        else:
            most = xp.minimum(length - 1, self.largest_context)
            small = (most + 2) ** uniform[:, 0] - 1
            large = most / 3 + uniform[:, 0] * (most + 1 - most / 3)
            size = xp.where(uniform[:, 1] < _SMALL_CONTEXT_SHARE, small, large)
            context = xp.minimum(size.astype(np.int32), most)
        return context, xp.minimum(xp.minimum(length, self.points) - context, self.targets)

    def tasks(
        self, uniform: Any, length: Any, points_at: Callable[[Any], tuple[Any, Any]]
    ) -> Tasks:
        """One batch.

        Args:
            uniform: Numbers in [0, 1), [tasks, 2].
            length: Each task's number of points, or one number for all.
            points_at: From each task's ranks, [tasks, points], to the x and y of the points that
                have those ranks in a random order. A NaN y is missing.
        """
        xp = uniform.__array_namespace__()
        context, targets = (
            xp.broadcast_to(count, (len(uniform),))[:, None]
            for count in self.counts(uniform, length)
        )
        # The context takes the first places and ranks, and the targets the last of both.
        place = np.arange(self.points)
        unused = self.points - xp.minimum(xp.reshape(xp.asarray(length), (-1, 1)), self.points)
        x, y = points_at(xp.where(place < context, place, xp.maximum(place - unused, 0)))
        known = ~xp.isnan(y)
        is_context = known & (place < context)[..., None]
        is_target = known & (place >= self.points - targets)[..., None]
        span = self.largest_context or self.context
        return Tasks(x, y, is_context[:, :span], is_target[:, -self.targets :])


def rows_at(x: Any, y: Any, places: Any) -> tuple[Any, Any]:
    """Of x and y of [tasks, points, width], each task's points at `places`."""
    task = np.arange(len(places))[:, None]
    return x[task, places], y[task, places]


def present_points(y: Any) -> Any:
    """Each task's number of points that have some y, given [tasks, points, width]."""
    return (~y.__array_namespace__().isnan(y)).any(-1).sum(-1)
