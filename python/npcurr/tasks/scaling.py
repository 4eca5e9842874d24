"""The map between the caller's units and the model's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from npcurr.tasks.batch import Tasks


def _thinned(rows: np.ndarray) -> np.ndarray:
    """Enough rows for statistics, unless thinning would lose a sparse column."""
    few = rows[:: 1 + len(rows) // 200_000]
    return few if np.isfinite(few).sum(0).min() >= 1000 else rows


def _inner_range(rows: np.ndarray) -> np.ndarray:
    """[2, width]: the bounds of each column's inner 99%, or of a short one less its extremes."""
    columns = [column[~np.isnan(column)] for column in _thinned(rows).T]
    levels = [max(0.005, 1 / len(column)) if len(column) > 10 else 0 for column in columns]
    return np.transpose(
        [np.quantile(c, [q, 1 - q], method="nearest") for c, q in zip(columns, levels, strict=True)]
    )


class Ranges(NamedTuple):
    """The least and greatest values of training, each [2, width]."""

    x: np.ndarray
    y: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray) -> "Ranges":
        rows = (values.reshape(-1, values.shape[-1]) for values in (x, y))
        return cls(*(np.stack([np.nanmin(part, 0), np.nanmax(part, 0)]) for part in rows))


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
        rows = _thinned(values.reshape(-1, values.shape[-1]))
        inner = rows.clip(*_inner_range(rows))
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

    def state_dict(self) -> dict[str, Any]:
        return {"x": self.x._asdict(), "y": self.y._asdict()}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Scaling":
        return cls(Axis(**state["x"]), Axis(**state["y"]))
