"""The map between the caller's units and the model's."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from npcurr.tasks.batch import Tasks

_TAIL_SHARE = 0.005
_MOST_MISMATCH = 10
"""In standard deviations, and as a ratio of them: past this, data are in other units."""


class InputTransform(Protocol):
    """Of x, column by column. A frozen dataclass, which a run saves with its model."""

    @property
    def scale(self) -> np.ndarray:
        """For each column, the caller's units in one of the model's, at a typical value."""

    def to_model(self, values: Any, /) -> Any:
        """From a NumPy or JAX array of [..., columns] to float32. NaN stays NaN."""


class Transform(InputTransform, Protocol):
    """Of y, which also has to come back."""

    def restore(self, distribution: Any, /) -> Any:
        """From a `Distribution` in the model's units to one in the caller's."""


@dataclass(frozen=True, eq=False)
class Standardise:
    """A centre and a scale for each column."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def identity(cls, width: int) -> "Standardise":
        return cls(np.zeros(width), np.ones(width))

    @classmethod
    def fit(cls, values: np.ndarray) -> "Standardise":
        """Mean and standard deviation, with the outer 1% pulled in so that no value rules them."""
        columns = values.reshape(-1, values.shape[-1]).T
        return cls(*np.transpose([_centre_and_scale(column) for column in columns]))

    def to_model(self, values: Any) -> Any:
        # The centre comes off in float64: float32 cannot hold a small change on 1e9.
        return ((values - self.centre) / self.scale).astype(np.float32)

    def restore(self, distribution: Any) -> Any:
        return distribution.rescaled(self.centre, self.scale)


def spread(values: np.ndarray) -> float:
    """The standard deviation, or 0 where rounding alone makes it more, as for 0.1 repeated."""
    return float(values.std()) if np.ptp(values) > 4 * np.spacing(abs(values.max())) else 0.0


def _centre_and_scale(column: np.ndarray) -> tuple[float, float]:
    column = column[~np.isnan(column)].astype(np.float64, copy=False)
    if not len(column):
        return 0.0, 1.0
    # A short column has no outer 1%, so its two extremes stand for that.
    tail = max(_TAIL_SHARE, 1 / len(column)) if len(column) > 10 else 0
    inner = column.clip(*np.quantile(column, [tail, 1 - tail], method="nearest"))
    return inner.mean(), spread(inner) or spread(column) or 1.0


class Scaling(NamedTuple):
    x: InputTransform
    y: Transform
    y_bounds: np.ndarray | None = None
    """[2, y width]: the least and the greatest y. A prediction's mass beyond one lies on it."""

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray) -> "Scaling":
        return cls(Standardise.fit(x), Standardise.fit(y))

    @property
    def widths(self) -> tuple[int, int]:
        """Of x and of y."""
        return len(self.x.scale), len(self.y.scale)

    def to_model(self, tasks: Tasks) -> Tasks:
        return tasks._replace(x=self.x.to_model(tasks.x), y=self.y.to_model(tasks.y))

    @property
    def model_bounds(self) -> np.ndarray | None:
        """`y_bounds` in the model's units."""
        return None if self.y_bounds is None else self.y.to_model(self.y_bounds)

    def adapted_to(self, x: np.ndarray, y: np.ndarray) -> "Scaling":
        """For going on from a trained model, whose weights suit this scaling.

        It is kept unless the new values would be far from standard under it.
        """

        def adapted(transform: InputTransform, values: np.ndarray) -> Any:
            seen = Standardise.fit(transform.to_model(values))
            mismatch = np.max([np.abs(seen.centre), seen.scale, 1 / seen.scale])
            return transform if mismatch <= _MOST_MISMATCH else Standardise.fit(values)

        return self._replace(x=adapted(self.x, x), y=adapted(self.y, y))


class Ranges(NamedTuple):
    """The least and greatest values of training, each [2, width]."""

    x: np.ndarray
    y: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray) -> "Ranges":
        rows = (values.reshape(-1, values.shape[-1]) for values in (x, y))
        bounds = (
            np.transpose([(np.nanmin(one), np.nanmax(one)) for one in part.T]) for part in rows
        )
        return cls(*(part.astype(np.float64) for part in bounds))
