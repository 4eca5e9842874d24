"""The map between the caller's units and the model's."""

from typing import NamedTuple

import numpy as np

from npcurr.tasks.batch import Tasks


class Axis(NamedTuple):
    """A centre and a scale for each column of x, or of y."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def identity(cls, width: int) -> "Axis":
        return cls(np.zeros(width), np.ones(width))

    @classmethod
    def fit(cls, values: np.ndarray) -> "Axis":
        """Mean and standard deviation, with the outer 1% pulled in so that no value rules them."""
        rows = values.reshape(-1, values.shape[-1])
        rows = rows[:: 1 + len(rows) // 200_000]
        inner = rows.clip(*np.nanquantile(rows, [0.005, 0.995], axis=0, method="nearest"))
        scale = np.nanstd(inner, axis=0)
        scale = np.where(scale > 0, scale, np.nanstd(rows, axis=0))
        return cls(np.nanmean(inner, axis=0), np.where(scale > 0, scale, 1.0))

    def to_model(self, values: np.ndarray) -> np.ndarray:
        # The centre comes off in float64: float32 cannot hold a small change on 1e9.
        return ((values - self.centre) / self.scale).astype(np.float32)


class Scaling(NamedTuple):
    x: Axis
    y: Axis

    def to_model(self, tasks: Tasks) -> Tasks:
        return tasks._replace(x=self.x.to_model(tasks.x), y=self.y.to_model(tasks.y))
