"""A batch of tasks, as NumPy arrays on the host or JAX arrays on the device."""

from typing import Any, NamedTuple


class Tasks(NamedTuple):
    """Points, and which of their values are context and which are targets.

    The context lies among the first C points and the targets among the last T. The two spans may
    overlap, which packs tasks of varying sizes with little padding; no point is in both roles.
    Whatever lies under a false mask, NaN included, has no effect.
    """

    x: Any
    """[tasks, points, x width]"""
    y: Any
    """[tasks, points, y width]"""
    context_mask: Any
    """[tasks, C, y width], true where a value is given"""
    target_mask: Any
    """[tasks, T, y width], true where a value is asked for"""

    @classmethod
    def join(cls, x_context: Any, y_context: Any, x: Any, y: Any) -> "Tasks":
        """Tasks from separate context and targets, in which a NaN y is a missing value."""
        xp = y.__array_namespace__()
        return cls(
            xp.concatenate([x_context, x], axis=1),
            xp.concatenate([y_context, y], axis=1),
            ~xp.isnan(y_context),
            ~xp.isnan(y),
        )

    def context_of(self, points: Any) -> Any:
        """The context's span of an array of [tasks, points, ...]."""
        return points[:, : self.context_mask.shape[1]]

    def targets_of(self, points: Any) -> Any:
        """The targets' span of an array of [tasks, points, ...]."""
        return points[:, points.shape[1] - self.target_mask.shape[1] :]

    def point_masks(self) -> tuple[Any, Any]:
        """The context's and the targets' masks, each widened to [tasks, points, y width]."""
        pad, points = self.context_mask.__array_namespace__().pad, self.x.shape[1]
        after, before = points - self.context_mask.shape[1], points - self.target_mask.shape[1]
        return (
            pad(self.context_mask, ((0, 0), (0, after), (0, 0))),
            pad(self.target_mask, ((0, 0), (before, 0), (0, 0))),
        )

    def take(self, which: Any) -> "Tasks":
        """The tasks at a slice or an array of indices."""
        return Tasks(*(part[which] for part in self))

    def target_mean(self, values: Any) -> Any:
        """Each task's mean of [tasks, T, y width] over its targets; 0 for a task with none."""
        where = values.__array_namespace__().where
        count = self.target_mask.sum(axis=(1, 2))
        return where(self.target_mask, values, 0).sum(axis=(1, 2)) / count.clip(1)
