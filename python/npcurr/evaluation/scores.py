"""The record of a model's scores on some tasks."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class Scores:
    """Each is taken within a task, and then averaged over tasks. NaN is undefined or not finite."""

    nll: float
    rmse: float
    mse: float
    crps: float
    coverage_90: float
    worst_10_nll: float
    joint_nll: float | None = None
    """Of all of a task's targets together, for each target. Only `evaluate` takes it."""

    def to_json(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """JSON holds null for a number that is not finite."""
        values = (stored[field.name] for field in fields(cls) if field.name in stored)
        return cls(*(math.nan if value is None else value for value in values))
