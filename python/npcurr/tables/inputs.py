"""From a table's x and covariates to the columns that `Layout` describes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from npcurr.models.distributions import backend_of
from npcurr.tasks.transforms import Standardise


@dataclass(frozen=True, eq=False)
class Inputs:
    """The `InputTransform` of a table's x columns, followed by its covariates.

    A category is its level's number, and an unknown covariate is NaN. Any further columns pass
    through as they are.

    Args:
        standard: Of each of those columns; it leaves a category as it is.
        periods: The seasons' lengths, in the units of the first x.
        levels: For each covariate, its number of categories, or 0 for a number.
    """

    standard: Standardise
    periods: np.ndarray
    levels: tuple[int, ...]

    @classmethod
    def fit(cls, x: np.ndarray, periods: np.ndarray, levels: tuple[int, ...]) -> "Inputs":
        standard = Standardise.fit(x)
        is_category = np.array([0] * (x.shape[1] - len(levels)) + list(levels)) > 0
        standard.centre[is_category], standard.scale[is_category] = 0, 1
        return cls(standard, periods, levels)

    @property
    def scale(self) -> np.ndarray:
        return self.standard.scale

    def to_model(self, values: Any) -> Any:
        xp, columns = backend_of(values).numpy, len(self.scale)
        width = columns - len(self.levels)
        standard = self.standard.to_model(values[..., :columns])
        # Angles are taken in float64: far along a series, float32 would lose the time of day.
        angles = 2 * np.pi * (values[..., :1] / self.periods % 1)
        unknown = xp.isnan(standard[..., width:])
        covariates = xp.where(unknown, 0, standard[..., width:])
        # A number far from the others, such as a typing error, has only so much leverage.
        covariates = xp.where(
            np.array(self.levels) > 0, covariates, 2 * xp.arcsinh(covariates.clip(-9, 9) / 2)
        )
        parts = [standard[..., :width], angles, covariates, unknown, values[..., columns:]]
        return xp.concatenate([part.astype(np.float32) for part in parts], axis=-1)
