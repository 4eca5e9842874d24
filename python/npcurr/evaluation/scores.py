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

    def to_json(self) -> dict[str, float]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """JSON holds null for a number that is not finite."""
        values = (stored[field.name] for field in fields(cls))
        return cls(*(math.nan if value is None else value for value in values))
